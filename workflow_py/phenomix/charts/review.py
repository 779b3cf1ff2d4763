"""A validation review: the blinded sheet, the key kept apart from it, and what the answers show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from phenomix.charts import dating
from phenomix.charts.accuracy import Classification
from phenomix.charts.design import are_probabilities, as_probabilities
from phenomix.charts.groups import as_groups, require_same_spelling, rule_flags
from phenomix.charts.intervals import Tally
from phenomix.charts.keys import ONSET, key_of, read_key, write_key
from phenomix.charts.regression import regress
from phenomix.charts.sample import TRAINING, Plan, Sample
from phenomix.charts.selection import NoCohortError, Selection, select
from phenomix.charts.sheets import blank_sheet, require_new, write_sheet
from phenomix.charts.training import one_condition
from phenomix.io.errors import InputError
from phenomix.io.output import atomic_folder
from phenomix.io.tables import Source, answers, name_of
from phenomix.records.labels import read_answers, read_patients, require_known, require_once

FilePath = str | PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """One condition's validation sample and its answers. `Validation.draw` and `Review.read` make one.

    `threshold` is the score from which a patient is flagged. `patients` runs from the top score down, with `score`,
    `stratum`, `place` on the sheet (0 if not drawn), `label`, `unsure` and `training`, and perhaps the flags of the
    `rule` and the `onset` dates. A review never changes: `filled` and `extend` give a new one.
    """

    condition: str
    threshold: float
    patients: pd.DataFrame
    plan: Plan
    rule: str | None = None  # What the rule beside the model is, in words.

    @property
    def sheet(self) -> pd.DataFrame:
        """The ids in random order, and a blank for each."""
        place = self.patients["place"]
        return blank_sheet(place[place > 0].sort_values().index, [self.condition])

    @cached_property
    def sample(self) -> Sample:
        score, stratum, place, label, unsure, training = (
            self.patients[name].to_numpy() for name in ("score", "stratum", "place", "label", "unsure", "training")
        )
        risk = as_probabilities(score, self.threshold)
        return Sample(risk, np.where(training, TRAINING, stratum), place, label, unsure, self.plan.rounds)

    @property
    def is_rule(self) -> bool:
        return bool(self.patients["score"].isin((0, 1)).all())

    @property
    def has_probabilities(self) -> bool:
        return not self.is_rule and are_probabilities(self.patients["score"].to_numpy())

    def write(self, sheet: FilePath) -> None:
        """Write the sheet and, beside it, its key. The key freezes the scores, so a review outlives its model."""
        write_reviews([self], sheet)

    @classmethod
    def read(cls, sheet: FilePath, key: FilePath | None = None, condition: str | None = None) -> "Review":
        """Read a filled-in sheet and the key beside it. Name the `condition` if the sheet has several."""
        reviews = {review.condition: review for review in read_blank(sheet, key)}
        return reviews[one_condition(reviews, condition, name_of(sheet))].filled(sheet, alone=len(reviews) == 1)

    def filled(self, sheet: Source, alone: bool = True) -> Self:
        """Return this review with the answers on a sheet (yes, no or unsure) in place of any that it had."""
        table, _ = read_answers(sheet, (self.condition,))
        patients, drawn = self.patients, self.patients["place"] > 0
        require_known(table, patients.index[drawn], "the sample that was drawn")
        require_once(table)
        ids = pd.Index(table["patient_id"], dtype=str)
        labels, unsure = (column.set_axis(ids) for column in answers(table, self.condition))
        if labels.isna().all():
            raise InputError(f"{name_of(table)} has no answers yet. Fill in {self.condition!r} with 1 or 0.")
        patients = patients.assign(
            label=patients["label"].where(patients["training"], labels.reindex(patients.index)),
            unsure=unsure.reindex(patients.index, fill_value=False),
        )
        if (onsets := dating.reviewed_onsets(table, self.condition, alone)) is not None:
            patients["reviewed_onset"] = onsets.set_axis(ids)
        review = replace(self, patients=patients)
        counts = review.counts()
        if counts["blank"] > 0.1 * counts["read"] and labels.nunique() == 1:
            raise InputError(
                f"{name_of(table)} has only one kind of answer, among {counts['blank']} blanks. "
                "A blank means unknown: write 1 for each case and 0 for each patient who is not one."
            )
        return review

    def with_rule(self, flags: pd.Series, name: str) -> Self:
        """Return this review with another rule to measure on the same charts: 1 or 0 for every patient."""
        return replace(self, patients=self.patients.assign(rule=rule_flags(flags, self.patients.index)), rule=name)

    def with_onset(self, onsets: Source) -> Self:
        """Return this review with the dates of `phenomix onset` in place of any in the key."""
        dated = dating.read_onsets(onsets, self.condition)
        require_same_spelling(pd.DataFrame({"patient_id": dated.index}), self.patients.index, name_of(onsets))
        return replace(self, patients=self.patients.drop(columns=ONSET, errors="ignore").join(dated))

    def counts(self) -> dict[str, int]:
        """The charts `drawn` and `read`, and of those the `cases`, `controls` and `unsure`, some perhaps `blank`."""
        sample = self.sample
        undecided = sample.read & ~sample.decided
        masks = {
            "drawn": sample.drawn(sample.rounds[-1]),
            "read": sample.read,
            "cases": sample.read & (sample.label == 1),
            "controls": sample.read & (sample.label == 0),
            "unsure": undecided,
            "blank": undecided & ~sample.unsure,
        }
        return {name: int(mask.sum()) for name, mask in masks.items()}

    def tally(self) -> Tally:
        """Patients, charts read, cases and controls in each stratum."""
        return self.sample.tally(self.sample.eligible)

    def strata(self) -> pd.DataFrame:
        """List the strata and their counts, as a paper's supplement would."""
        sample, tally = self.sample, self.tally()
        scores = self.patients["score"][sample.eligible].groupby(sample.stratum[sample.eligible])
        table = scores.agg(lowest="min", highest="max").rename_axis(None)
        table["flagged"] = table["lowest"] >= self.threshold
        counts = {"patients": tally.size, "charts": tally.read, "cases": tally.cases, "controls": tally.controls}
        return table.join(pd.DataFrame(counts))

    def classification(self, threshold: float | None = None) -> Classification:
        threshold = self.threshold if threshold is None else threshold
        return Classification(self.sample, self.patients["score"].to_numpy() >= threshold)

    def estimates(self, by: pd.Series | None = None, prevalence: float | None = None) -> pd.DataFrame:
        """Estimate the accuracy at the threshold, with 95% intervals, among the patients not used in training.

        An estimate that the charts cannot support is NaN. `by` gives each patient's group, and the rows are then by
        group and measure. With `prevalence`, PPV and NPV are also restated for a site that has it.
        """
        return self.accuracy_of(self.classification(), by, prevalence)

    def rule_estimates(self, by: pd.Series | None = None, prevalence: float | None = None) -> pd.DataFrame | None:
        """Give `estimates` for the keyword or code rule, from the same charts, or None if there is no rule."""
        if "rule" not in self.patients:
            return None
        table = self.accuracy_of(Classification(self.sample, self.patients["rule"].to_numpy(bool)), by, prevalence)
        return table[~table.index.get_level_values("measure").isin(["prevalence", "calibration"])]

    def accuracy_of(
        self, classification: Classification, by: pd.Series | None, prevalence: float | None
    ) -> pd.DataFrame:
        self._require_answers()
        if by is None:
            return classification.estimates(prevalence)
        return classification.by_group(as_groups(by, self.patients.index), self.has_probabilities, prevalence)

    def onset_errors(self) -> pd.Series | None:
        """Say how far, in days, the estimated onsets are from the reviewer's, or None without both."""
        return dating.onset_errors(self.patients, self.sample.weights())

    def charts_needed(self) -> int | None:
        """Say about how many more charts every estimate needs: 0 if none, and None if no number would do."""
        return self._reported().charts_needed()

    def extend(self, n: int | None = None) -> Self:
        """Return this review with `n` more charts at the end of its sheet; by default, as many as it needs."""
        sample, rounds = self.sample, self.plan.rounds
        if sample.reached < rounds[-1]:
            raise InputError(
                f"The last {rounds[-1] - sample.reached:,} charts are unread. Read them before adding more."
            )
        n = self.charts_needed() if n is None else n
        if not n or n < 0:
            raise InputError("Give the number of charts to add: no estimate is waiting for a certain number.")
        random, waiting = np.random.default_rng([self.plan.seed, len(rounds)]), self.patients["place"].to_numpy() == 0
        # Strata are shared with any other condition on the sheet, so the draw takes in this one's training patients.
        stratum, charts = self.patients["stratum"].to_numpy(), self._reported().extension(n)
        if not charts.any():
            raise InputError("Every patient's chart has been drawn, so there are none to add.")
        pools = [np.flatnonzero(waiting & (stratum == number)) for number in range(len(charts))]
        drawn = np.concatenate([random.choice(*pool, replace=False) for pool in zip(pools, charts, strict=True)])
        place = self.patients["place"].to_numpy().copy()
        place[random.permutation(drawn)] = rounds[-1] + 1 + np.arange(len(drawn))
        plan = replace(self.plan, rounds=(*rounds, rounds[-1] + len(drawn)))
        return replace(self, patients=self.patients.assign(place=place), plan=plan)

    def select(self, ppv: float | None = None, washout: int | None = None, periods: Source | None = None) -> Selection:
        """Select the largest cohort whose PPV is above `ppv` with 95% confidence, or raise InputError without one.

        `ppv` defaults to the draw's target; with neither, the cohort is that of the validated threshold. A `washout`
        keeps those whose onset follows that many days of one of their observation `periods`.
        """
        self._require_answers()
        return select(self, ppv, washout, periods)

    def regress(self, table: Source, formula: str) -> pd.DataFrame:
        """Fit a regression, such as "phenotype ~ exposure + age", that allows for the errors of the scores.

        By term: `estimate, lower, upper`, as log-odds if the outcome is 1 or 0. The same columns follow with the
        prefixes `naive_`, for the thresholded score, and `charts_only_`.
        """
        cohort = self._planned_cohort()
        threshold = cohort.threshold if cohort else self.threshold
        result = regress(self.sample, self.patients, self.classification(threshold).flagged, table, formula)
        result.attrs["threshold"] = threshold
        return result

    def flagging(self, threshold: float) -> str:
        """What flagged patients do, in words."""
        return "meet the rule" if self.is_rule and threshold > 0 else f"score {threshold:.4g} or more"

    def summary(self) -> str:
        """What was sampled and read, in words."""
        sample, counts, flagged = self.sample, self.counts(), self.classification().flagged
        what = "the rule" if self.is_rule else f"a score of {self.threshold:g} or more"
        return (
            f"{self.condition}: {what} flags {(flagged & sample.eligible).sum():,} of the {sample.eligible.sum():,} "
            f"patients not used in training. {counts['read']:,} charts were read in {len(self.strata())} strata, "
            f"{(flagged & sample.read).sum():,} of them flagged."
        )

    def _reported(self) -> Classification:
        cohort = self._planned_cohort()
        return cohort.classification if cohort else self.classification()

    def _planned_cohort(self) -> Selection | None:
        """The cohort that the draw's target delivers, if it has a target and meets it."""
        self._require_answers()
        try:
            return None if self.plan.target is None else self.select()
        except NoCohortError:
            return None

    def _require_answers(self) -> None:
        if not self.sample.decided.any():
            raise InputError("This review has no answers yet. Pass the sheet to `filled` first.")


def read_blank(sheet: FilePath, key: FilePath | None = None) -> list[Review]:
    """A review for each condition in a sheet's key, without the sheet's answers."""
    key = key_of(sheet) if key is None else Path(key)
    if not key.exists():
        raise InputError(
            f"{name_of(sheet)} has no key {key.name} beside it. If it was renamed or moved, give --key. "
            "Only a sheet drawn by `phenomix validate` is a random sample."
        )
    plan, parts = read_key(key)
    return [Review(patients=patients, plan=plan, **about) for about, patients in parts]


def read_reviews(sheet: FilePath, key: FilePath | None = None, conditions: Sequence[str] = ()) -> list[Review]:
    """A filled-in sheet's review of each of `conditions`; by default, of all that it has."""
    reviews = {review.condition: review for review in read_blank(sheet, key)}
    names = [one_condition(reviews, name, name_of(sheet)) for name in conditions] or reviews
    return [reviews[name].filled(sheet, alone=len(reviews) == 1) for name in names]


def extend_together(reviews: Sequence[Review], n: int | None = None) -> list[Review]:
    """Add charts to a sample of several conditions, where the one that needs most needs them."""
    neediest = max(reviews, key=lambda review: review.charts_needed() or 0).extend(n)
    place = neediest.patients["place"]
    return [replace(review, patients=review.patients.assign(place=place), plan=neediest.plan) for review in reviews]


def write_reviews(reviews: Sequence[Review], sheet: FilePath, earlier: Source | None = None) -> None:
    """Write one sample's sheet, with a column for each condition and the answers so far, and its key.

    A reviewer's own columns, such as notes and dates, are carried over from an `earlier` sheet.
    """
    sheet = Path(sheet)
    require_new(sheet, key_of(sheet))
    ids = reviews[0].sheet.index
    table = pd.DataFrame({review.condition: _written(review.patients.loc[ids]) for review in reviews})
    if earlier is not None:
        before = read_patients(earlier, list(table.columns)).set_index("patient_id")
        table = table.join(before.drop(columns=table.columns))
    parts = [
        ({"condition": review.condition, "threshold": review.threshold, "rule": review.rule}, review.patients)
        for review in reviews
    ]
    with atomic_folder(sheet.parent) as scratch:
        write_sheet(table, scratch / sheet.name)
        write_key(key_of(scratch / sheet.name), reviews[0].plan, parts)


def _written(patients: pd.DataFrame) -> pd.Series:
    labels = patients["label"].mask(patients["training"])
    return labels.map({1: "1", 0: "0"}).astype(object).mask(patients["unsure"], "unsure")
