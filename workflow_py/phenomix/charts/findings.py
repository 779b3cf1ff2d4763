"""What a review shows, as `validate`, `select`, the report and the app all tell it, so that they never disagree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from phenomix.charts.accuracy import Classification
from phenomix.charts.intervals import ERROR
from phenomix.charts.review import Review
from phenomix.charts.scores import listed
from phenomix.charts.selection import NoCohortError, Selection
from phenomix.io.tables import Source
from phenomix.records.cohort import MIN_PATIENTS

TOLERANCE = 1.05  # A fitted prevalence this near the validated interval agrees with it, as when every chart was read.
NAMES = {
    "ppv": "PPV",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "npv": "NPV",
    "prevalence": "prevalence",
    "calibration": "observed over expected cases",
    "ppv_at_prevalence": "PPV at the other prevalence",
    "npv_at_prevalence": "NPV at the other prevalence",
}


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The accuracy of the cohort that is delivered, if there is one, and otherwise that of the validated threshold."""

    review: Review
    selection: Selection | None = None
    target: float | None = None
    failure: str | None = None  # Why the target gave no cohort.

    @classmethod
    def of(
        cls,
        review: Review,
        ppv: float | None = None,
        washout: int | None = None,
        periods: Source | None = None,
        always_select: bool = False,
    ) -> Self:
        """The arguments are those of `Review.select`. With no target and no washout, only `always_select` calls it."""
        target = review.plan.target if ppv is None else ppv
        if target is None and washout is None and not always_select:
            return cls(review)
        try:
            return cls(review, review.select(ppv, washout, periods), target)
        except NoCohortError as error:
            return cls(review, None, target, str(error))

    @cached_property
    def classification(self) -> Classification:
        return self.selection.classification if self.selection else self.review.classification()

    @cached_property
    def charts_needed(self) -> int | None:
        """As `Review.charts_needed`, but 0 while the sheet is unfinished."""
        finished = self.review.sample.reached == self.review.plan.rounds[-1]
        return self.classification.charts_needed() if finished else 0

    def estimates(self, by: pd.Series | None = None, prevalence: float | None = None) -> pd.DataFrame:
        if self.selection:
            return self.selection.estimates(by, prevalence)
        table = self.review.estimates(by, prevalence)
        if by is None and self.target is not None and self.review.plan.target is not None:
            # This threshold was among those that failed, so its interval may not claim to clear the target.
            table.at["ppv", "lower"] = min(table.at["ppv", "lower"], self.target)
        return table

    def beside_rule(self, by: pd.Series | None = None, prevalence: float | None = None) -> pd.DataFrame:
        """`estimates`, with the rule's in columns that start with `rule_` if there is a rule."""
        table, rule = self.estimates(by, prevalence), self.review.rule_estimates(by, prevalence)
        return table if rule is None else table.join(rule.add_prefix("rule_"))

    def score_estimates(self) -> pd.DataFrame:
        """The accuracy of the score alone, with no chart overruling it: the fair comparison with the rule."""
        if not self.selection:
            return self.estimates()
        proven = self.target if self.selection.washout is None else None
        return replace(self.review.classification(self.selection.threshold), proven=proven).estimates()

    def summary(self) -> str:
        if not self.selection:
            return "\n".join(filter(None, [self.review.summary(), self.failure]))
        return f"{self.review.condition}: {self.review.counts()['read']:,} charts were read. {self.selection.summary()}"

    def notes(self, advice: bool = True) -> list[str]:
        """Whatever a reader of the estimates must be told, in whole sentences; with `advice`, what to do about it."""
        notes = self._unsure(), self._looks(), self._withheld(advice), self._prevalence(), self._onset()
        return list(filter(None, notes))

    def _unsure(self) -> str | None:
        counts, sample = self.review.counts(), self.review.sample
        if not counts["unsure"]:
            return None
        blank = f" ({counts['blank']:,} of them passed over with no answer)" if counts["blank"] else ""
        note = (
            f"The reviewer was unsure of {counts['unsure']:,} of the {counts['read']:,} charts{blank}. The estimates "
            "take these undecided charts to be like the decided ones of their stratum, and the intervals are widened "
            "to allow for either answer on each."
        )
        undecided = sample.read & ~sample.decided
        low, high = (
            replace(self.classification, sample=replace(sample, label=np.where(undecided, answer, sample.label)))
            .estimates()
            .at["ppv", "estimate"]
            for answer in (0, 1)
        )
        extremes = f" The PPV would be {low:.2f} if none of them was a case, and {high:.2f} if all were."
        return note + extremes * bool(low < high)

    def _looks(self) -> str | None:
        sample, rounds = self.review.sample, self.review.plan.rounds
        if unread := rounds[-1] - sample.reached:
            return (
                f"The last {unread:,} of the {rounds[-1]:,} charts were not read. The intervals are widened so that "
                "they hold whenever the reading stopped."
            )
        if len(rounds) == 1:
            return None
        flagged = self.classification.flagged
        stricter = min(sample.error(flagged), sample.error(~flagged)) < ERROR
        return (
            f"The planned sample of {rounds[0]:,} charts was extended to {rounds[-1]:,}."
            + " Intervals that had been seen before are widened to allow for the further look." * stricter
            + " The threshold rests on the planned charts alone." * (self.review.plan.target is not None)
        )

    def _withheld(self, advice: bool) -> str | None:
        table = self.estimates()
        names = [NAMES[name] for name in table.index[table["estimate"].isna() & table["lower"].notna()]]
        if not names:
            return None
        note = f"These charts are too few to estimate the {listed(names, 'or')}, so only intervals are given."
        needed = self.charts_needed if advice else 0
        if needed is None and self.review.counts()["unsure"]:
            return f"{note} More charts would not be enough unless the unsure ones are settled."
        fewer = ", or fewer if the unsure ones are settled" if self.review.counts()["unsure"] else ""
        return f"{note} That needs about {needed:,} more charts{fewer}." if needed else note

    def _prevalence(self) -> str | None:
        if not self.review.has_probabilities:
            return None
        fitted = self.review.sample.risk[self.classification.counted].mean()
        _, lower, upper = self.estimates().loc["prevalence"]
        if lower / TOLERANCE <= fitted <= upper * TOLERANCE:
            return None
        return (
            f"The fitted and the validated prevalence disagree: the scores average {fitted:.1%}, and the charts give "
            f"{lower:.1%} to {upper:.1%}. So the probabilities are too {'low' if fitted < lower else 'high'}. The "
            "accuracy reported here rests on the charts, and is not affected."
        )

    def _onset(self) -> str | None:
        errors = self.review.onset_errors()
        if errors is None:
            return None
        if errors["charts"] < MIN_PATIENTS:
            return (
                f"Fewer than {MIN_PATIENTS} cases have a reviewer's onset date, too few to measure the estimated ones."
            )
        covered = f", and {errors['coverage']:.0%} of the intervals held it" if errors["coverage"] >= 0 else ""
        return (
            f"In {errors['charts']:.0f} cases, weighted for the sampling, the estimated onset missed the reviewer's "
            f"date by {errors['mean_absolute_error']:.0f} days on average "
            f"(median {errors['median_absolute_error']:.0f}){covered}."
        )
