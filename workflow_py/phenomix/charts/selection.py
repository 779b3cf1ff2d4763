"""The lowest threshold whose PPV is above a target, allowing for having looked at many.

Thresholds are tested from high to low by Wiens's fallback procedure. Each has a share of the 5% error, fixed before
any label is seen; a threshold that passes hands on all it holds, and one that fails loses it. The chance of passing
any threshold whose PPV is too low is then at most 5%, whether or not PPV falls with the score.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenomix.charts.design import at_or_above, charts_to_prove
from phenomix.charts.intervals import CONFIDENCE, Tally
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, dates, name_of, read_table, refuse

SMALLEST = 10  # One or two top patients who were read and found to be cases say nothing for a threshold.
STEP = 1.02  # Each candidate cohort is this much larger than the last.
PERIOD = ("observation_period_start_date", "observation_period_end_date")


@dataclass(frozen=True, eq=False)
class Selection:
    """A cohort whose PPV is above `target` with 95% confidence."""

    patients: pd.DataFrame  # By id: the score, and whether the basis is the "score" or a "chart" that was read.
    target: float
    threshold: float
    n_flagged: int  # Patients at or above the threshold, apart from those used in training.
    ppv: float  # Theirs, estimated from the charts that also chose the threshold, so a little hopeful.

    def summary(self) -> str:
        return (
            f"{len(self.patients):,} patients, with a PPV above {self.target:g} at 95% confidence.\n"
            f"{self.n_flagged:,} patients not used in training score {self.threshold:.4g} or more, with an estimated "
            f"PPV of {self.ppv:.2f}. A chart that was read overrules its score: "
            f"{(self.patients['basis'] == 'chart').sum():,} of the cohort are confirmed cases."
        )

    def omop(self, observation_period: Source, cohort_definition_id: int = 1) -> pd.DataFrame:
        """An OMOP `cohort` table. A score has no date, so each patient belongs for their observation periods."""
        periods = read_table(observation_period, ("person_id", *PERIOD))
        periods = periods[periods["person_id"].isin(self.patients.index)]
        if missing := len(self.patients) - periods["person_id"].nunique():
            raise InputError(
                f"{name_of(periods)} has no period for {missing:,} of the cohort's {len(self.patients):,} patients. "
                "Give the observation_period table of the database that the events came from."
            )
        whole = periods["person_id"].map(lambda text: text.removeprefix("-").isdecimal() and abs(int(text)) < 2**63)
        refuse(periods, ~whole.astype(bool), "person_id is not a 64-bit integer, as OMOP requires.")
        table = pd.DataFrame(
            {"cohort_definition_id": cohort_definition_id, "subject_id": periods["person_id"].map(int)}
        )
        for column, name in zip(PERIOD, ("cohort_start_date", "cohort_end_date"), strict=True):
            days = dates(periods, column)
            refuse(periods, days.isna(), f"{column} is blank, which OMOP does not allow.")
            table[name] = days.dt.date
        return table.drop_duplicates().sort_values(["subject_id", "cohort_start_date"], ignore_index=True)


def largest_cohort(falling: np.ndarray, whole: Tally, marks: np.ndarray, ppv: float) -> Tally | None:
    """The tally of the top-scoring patients who qualify; None if no threshold does.

    `falling` holds the scores from high to low and `whole` their strata, in that order. `marks` has a column a
    patient, and rows that say who was read, found a case and found a control.
    """
    steps = np.arange(np.log(len(falling)) / np.log(STEP) + 1)
    ends = whole.size.cumsum()
    ranks = np.r_[np.round(STEP**steps).astype(int), ends].clip(SMALLEST, len(falling))
    sizes = np.unique(at_or_above(falling, falling[ranks - 1]))

    # The part of a stratum above a threshold is itself a stratum, sampled at random.
    starts = ends - whole.size
    stops = np.clip(sizes[:, None], starts, ends)
    running = np.pad(marks.cumsum(axis=1), ((0, 0), (1, 0)))
    parts = Tally(stops - starts, *(running[:, stops] - running[:, None, starts]))

    hopeful = (parts.size * parts.cases / np.maximum(parts.read, 1)).sum(axis=1) > ppv * sizes
    held, best = 0.0, None
    for index, share in enumerate(_shares(parts, falling.cumsum()[sizes - 1] / sizes, ppv)):
        held += share * (1 - CONFIDENCE)
        if hopeful[index] and parts[index].fewest(held) > ppv * sizes[index]:
            best = parts[index]
        else:
            held = 0.0
    return best


def _shares(parts: Tally, promised: np.ndarray, ppv: float) -> np.ndarray:
    """Most of the error goes to the first threshold with enough charts above it to stand a good chance.

    `promised` is each threshold's PPV according to the scores. If it is wrong, that costs power, not validity.
    """
    # Kish's effective number of charts: unequal weights count for fewer, and a large part of a group for more.
    size, unread = parts.size.sum(axis=1), parts.size - parts.read
    charts = size**2 / np.maximum((parts.size * unread / np.maximum(parts.read, 0.5)).sum(axis=1), size)
    enough = min(charts_to_prove(ppv), 0.95 * charts.max())
    shares = np.full(len(charts), 0.05 / len(charts))
    first = np.argmax(charts >= enough)
    # Waiting for more charts is no use once the scores expect the PPV to fall faster than the charts add up.
    expected_z = (promised - ppv) * np.sqrt(charts / (ppv * (1 - ppv)))
    shares[min(first, expected_z.argmax()) if expected_z.max() > 1.5 else first] += 0.85
    shares[np.argmax(charts >= enough / 3)] += 0.10  # For a few excellent scores above many poor ones.
    return shares
