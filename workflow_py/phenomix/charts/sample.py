"""A stratified sample of charts, drawn in rounds, and how much error each look at it may spend.

Someone who looks at the intervals and then decides whether to read on gets several chances of a lucky one. So, after
Haybittle and Peto, the planned look has the usual 5%, and every other look is much stricter.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phenomix.charts.intervals import ERROR, Tally

TRAINING = -1  # The stratum of patients whose charts shaped the scores.
# No estimate rests on a side of the threshold with fewer charts than these, plain and effective, unless most of its
# patients were read. With fewer, one answer would move the side's rate by over 5 or 10 points.
ENOUGH_CHARTS, ENOUGH_EFFECTIVE_CHARTS, MOST = 20, 10, 0.8
LATER_ERROR = 0.01  # For the look after a first extension. It halves with each further one.
INTERIM_ERROR = 0.0002  # For a look at an unfinished sheet. A look after every chart then adds under 0.3% in all.
NEARLY_FINISHED = 0.05  # A blank end this short is counted as unsure, which costs less than an interim look.


@dataclass(frozen=True)
class Plan:
    """What was fixed before any chart was read, and each extension since."""

    rounds: tuple[int, ...]  # The length of the sheet after each round. The first is the planned sample.
    target: float | None = None  # The PPV to prove.
    seed: int = 0
    groups: str | None = None  # What the charts were spread evenly over.
    aim: str | None = None  # The regression coefficient that they were aimed at.
    recorded: bool = True  # False for a key of format 1, whose target is unknown.


@dataclass(frozen=True, eq=False)
class Sample:
    """Arrays by patient, from the top score down. `place` on the sheet is 0 for those not drawn."""

    risk: np.ndarray
    stratum: np.ndarray
    place: np.ndarray
    label: np.ndarray
    unsure: np.ndarray
    rounds: tuple[int, ...]

    @cached_property
    def eligible(self) -> np.ndarray:
        return self.stratum != TRAINING

    @cached_property
    def reached(self) -> int:
        """How far down the sheet the reviewer got.

        The sheet is in random order, so its blank end was simply not reached. An earlier blank may be a hard chart,
        and hard charts are no random sample: it counts as unsure.
        """
        last = int(self.place[self.eligible & (~np.isnan(self.label) | self.unsure)].max(initial=0))
        end = next(end for end in self.rounds if end >= last)
        return end if end - last <= NEARLY_FINISHED * end else last

    @cached_property
    def read(self) -> np.ndarray:
        return self.drawn(self.reached)

    @cached_property
    def decided(self) -> np.ndarray:
        return self.read & ~np.isnan(self.label)

    def drawn(self, upto: int) -> np.ndarray:
        return self.eligible & (self.place > 0) & (self.place <= upto)

    def total(self, members: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """By stratum, the number of `members` or the sum of their `values`."""
        members = members & self.eligible
        return np.bincount(self.stratum[members], None if values is None else values[members], self.stratum.max() + 1)

    def tally(self, members: np.ndarray) -> Tally:
        """The members of a stratum are a stratum too, sampled at random, if no answer decided who they are."""
        read = members & self.read
        counts = map(self.total, (members, read, read & (self.label == 1), read & (self.label == 0)))
        size, n_read, cases, controls = counts
        return Tally(size, n_read, cases, controls, self.error(members))

    def error(self, members: np.ndarray, extended: bool = False) -> float:
        """The error rate of this look at these patients, or of the look after one more extension."""
        if not extended and (members & self.drawn(self.rounds[-1]) & ~self.read).any():
            return INTERIM_ERROR
        size, looks, before = self.total(members), int(extended), 0
        for end in self.rounds:
            charts = self.total(members & self.drawn(end))
            looks += charts.sum() > before and has_enough_charts(Tally(size, charts, charts, charts))
            before = charts.sum()
        return ERROR if looks <= 1 else LATER_ERROR / 2 ** (looks - 2)

    def weights(self) -> np.ndarray:
        """How many patients each decided chart stands for; 0 for everyone else."""
        per_chart = self.total(self.eligible) / np.maximum(self.total(self.decided), 1)
        return np.where(self.decided, per_chart[self.stratum], 0)


def has_enough_charts(tally: Tally, charts: int = ENOUGH_CHARTS) -> bool:
    most = MOST * tally.size.sum()
    return bool(
        tally.read.sum() >= min(charts, most) and tally.effective_charts() >= min(ENOUGH_EFFECTIVE_CHARTS, most)
    )
