"""A validation review: the blinded sheet, the key kept apart from it, and what the answers show."""

import logging
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from phenomix.charts.intervals import MEASURES, Tally, accuracy
from phenomix.charts.selection import Selection, largest_cohort
from phenomix.charts.sheets import blank_sheet, require_new, write_sheet
from phenomix.io.errors import InputError
from phenomix.io.output import atomic_folder
from phenomix.io.readers import reading
from phenomix.io.tables import Source, booleans, name_of
from phenomix.records.labels import read_patients, require_known, require_once

log = logging.getLogger(__name__)

TRAINING = -1  # The stratum of patients whose charts shaped the scores.
KEY_COLUMNS = ["score", "stratum", "place", "label"]


def key_of(sheet: str | PathLike[str]) -> Path:
    return Path(sheet).with_suffix(".key.parquet")


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """`patients` runs from the top score down: score, stratum, place on the sheet (0 if not drawn) and label."""

    condition: str
    threshold: float
    patients: pd.DataFrame

    @property
    def sheet(self) -> pd.DataFrame:
        """The ids in random order, and a blank for each."""
        place = self.patients["place"]
        return blank_sheet(place[place > 0].sort_values().index, [self.condition])

    def write(self, sheet: str | PathLike[str]) -> None:
        """Write the sheet and, beside it, its key. The key freezes the scores, so a review outlives its model."""
        sheet = Path(sheet)
        require_new(sheet, key_of(sheet))
        key = self.patients.copy()
        key.attrs = {"condition": self.condition, "threshold": self.threshold}
        with atomic_folder(sheet.parent) as scratch:
            write_sheet(self.sheet, scratch / sheet.name)
            key.to_parquet(key_of(scratch / sheet.name))

    @classmethod
    def read(cls, sheet: str | PathLike[str], key: str | PathLike[str] | None = None) -> Self:
        """A filled-in sheet, with the key that was written beside it."""
        key = key_of(sheet) if key is None else Path(key)
        if not key.exists():
            raise InputError(
                f"{name_of(sheet)} has no key {key.name} beside it. If it was renamed or moved, give --key. "
                "Only a sheet drawn by `phenomix validate` is a random sample."
            )
        with reading(key.name):
            patients = pd.read_parquet(key)
        if list(patients.columns) != KEY_COLUMNS or not {"condition", "threshold"} <= patients.attrs.keys():
            raise InputError(f"{key.name} is not a key. Give the file that `phenomix validate` wrote beside the sheet.")
        return cls(patients.attrs["condition"], patients.attrs["threshold"], patients).filled(sheet)

    def filled(self, sheet: Source) -> Self:
        """This review with the answers on a sheet."""
        table = read_patients(sheet, (self.condition,))
        drawn = self.patients["place"] > 0
        require_known(table, self.patients.index[drawn], "the sample that was drawn")
        require_once(table)
        answers = booleans(table, self.condition).set_axis(pd.Index(table["patient_id"], dtype=str))
        if answers.isna().all():
            raise InputError(f"{name_of(table)} has no answers yet. Fill in {self.condition!r} with 1 or 0.")
        label = self.patients["label"].mask(drawn, answers.reindex(self.patients.index))
        review = replace(self, patients=self.patients.assign(label=label))
        tally = review.tally()
        undecided = (tally.read - tally.cases - tally.controls).sum()
        if undecided > 0.1 * tally.read.sum() and answers.nunique() == 1:
            raise InputError(
                f"{name_of(table)} has only one kind of answer, among {undecided} blanks. "
                "A blank means unknown: write 1 for each case and 0 for each patient who is not one."
            )
        if undecided:
            log.warning("%d charts were passed over. Intervals allow for either answer, so they are wider.", undecided)
        if unread := drawn.sum() - tally.read.sum():
            log.info("The last %d charts are blank, and count as not drawn.", unread)
        return review

    def tally(self) -> Tally:
        """Patients, charts read, cases and controls in each stratum."""
        strata = self._sampled("stratum")
        return Tally(np.bincount(strata), *(np.bincount(strata, row).astype(int) for row in self._marks()))

    def strata(self) -> pd.DataFrame:
        """The design and its counts, as a paper's supplement would give them."""
        falling, tally = self._sampled("score"), self.tally()
        ends = tally.size.cumsum()
        lowest, highest = falling[ends - 1], falling[ends - tally.size]
        counts = {"patients": tally.size, "charts": tally.read, "cases": tally.cases, "controls": tally.controls}
        return pd.DataFrame({"lowest": lowest, "highest": highest, "flagged": lowest >= self.threshold, **counts})

    def estimates(self) -> pd.DataFrame:
        """Accuracy at the threshold with 95% intervals, among the patients who were not used in training."""
        tally, flagged = self._answered(), self.strata()["flagged"].to_numpy()
        rows = accuracy(tally[flagged], tally[~flagged])
        return pd.DataFrame(rows, pd.Index(MEASURES, name="measure"), ["estimate", "lower", "upper"])

    def summary(self) -> str:
        """What was sampled and read, in words."""
        strata = self.strata()
        flagged = strata[strata["flagged"]]
        rule = "the rule" if self.patients["score"].isin((0, 1)).all() else f"a score of {self.threshold:g} or more"
        return (
            f"{self.condition}: {rule} flags {flagged['patients'].sum():,} of the {strata['patients'].sum():,} "
            f"patients not used in training. {strata['charts'].sum():,} charts were read in {len(strata)} strata, "
            f"{flagged['charts'].sum():,} of them flagged."
        )

    def select(self, ppv: float) -> Selection:
        """The largest cohort whose PPV is above `ppv` with 95% confidence. An InputError if there is none."""
        if not 0 < ppv < 1:
            raise InputError(f"The target PPV must be between 0 and 1, such as 0.8, not {ppv:g}.")
        falling, whole = self._sampled("score"), self._answered()
        found = largest_cohort(falling, whole, self._marks(), ppv)
        if found is None:
            raise InputError(
                f"No threshold qualifies: these charts do not show a PPV above {ppv:g} with 95% confidence. "
                f"Among the top {whole.size[0]:,} scores, {whole.cases[0]} of {whole.read[0]} charts were cases. "
                f"Train on more charts, then draw a new sample with `phenomix validate --ppv {ppv:g}`."
            )
        size = found.size.sum()
        # A chart that was read overrules its score, which can only raise the PPV.
        threshold = float(falling[size - 1])
        score, stratum, _, label = self.patients[KEY_COLUMNS].to_numpy().T
        chosen = (label == 1) | (np.isnan(label) & (stratum != TRAINING) & (score >= threshold))
        members = self.patients[chosen][["score"]].assign(basis=np.where(label[chosen] == 1, "chart", "score"))
        answered = found[found.cases + found.controls > 0]
        return Selection(members, ppv, threshold, int(size), answered.estimate() / answered.size.sum())

    def _sampled(self, column: str) -> np.ndarray:
        return self.patients[column].to_numpy()[self.patients["stratum"].to_numpy() != TRAINING]

    def _marks(self) -> np.ndarray:
        """Rows that say who was read, found a case and found a control.

        The sheet is in random order, so its blank end was simply not reached. An earlier blank may be a hard chart,
        and hard charts are no random sample: it counts as read and undecided.
        """
        place, label = self._sampled("place"), self._sampled("label")
        reached = place[~np.isnan(label)].max(initial=0)
        return np.array([(place > 0) & (place <= reached), label == 1, label == 0])

    def _answered(self) -> Tally:
        tally = self.tally()
        if not tally.read.any():
            raise InputError("This review has no answers yet. Pass the sheet to `filled` first.")
        return tally
