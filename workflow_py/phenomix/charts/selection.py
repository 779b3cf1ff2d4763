"""The cohort that a review delivers, and its own accuracy."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from phenomix.charts import dating, thresholds
from phenomix.charts.accuracy import Classification
from phenomix.charts.design import require_target
from phenomix.charts.keys import ONSET
from phenomix.io.errors import InputError
from phenomix.io.tables import Source

if TYPE_CHECKING:
    from phenomix.charts.review import Review

log = logging.getLogger(__name__)


class NoCohortError(InputError):
    """The charts do not prove the target at any threshold."""


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The cohort that `Review.select` gives. If it has a `target`, its PPV is above that with 95% confidence.

    `patients` has each member's `score`, whether the `basis` is the score or a chart, and any onset.
    """

    patients: pd.DataFrame
    target: float | None
    threshold: float
    washout: int | None
    review: "Review"
    classification: Classification

    @property
    def n_flagged(self) -> int:
        """Patients chosen by their scores before any chart overruled one, apart from those used in training."""
        return int(self.classification.flagged.sum())

    @property
    def ppv(self) -> float:
        return float(self.estimates().at["ppv", "estimate"])

    def estimates(self, by: pd.Series | None = None, prevalence: float | None = None) -> pd.DataFrame:
        """Give `Review.estimates` for this very cohort, among all patients."""
        return self.review.accuracy_of(self.classification, by, prevalence)

    def flow(self) -> dict[str, int]:
        """How many patients each step took in or left out, for a flow diagram."""
        sample, flagged, members = self.review.sample, self.classification.flagged, self.classification.members
        assert members is not None
        above = sample.eligible & (self.review.patients["score"].to_numpy() >= self.threshold)
        masks = {
            "scored": np.ones_like(flagged),
            "training": ~sample.eligible,
            "never_sampled": ~sample.eligible & np.isnan(sample.label),
            "eligible": sample.eligible,
            "below": sample.eligible & ~above,
            "above": above,
            "washed_out": above & ~flagged,
            "overruled": flagged & ~members,
            "added_from_validation": members & ~flagged & sample.eligible,
            "added_from_training": members & ~sample.eligible,
            "cohort": members,
        }
        return {step: int(mask.sum()) for step, mask in masks.items()}

    def summary(self) -> str:
        """Describe the cohort in words."""
        flow, confirmed = self.flow(), (self.patients["basis"] == "chart").sum()
        promise = "" if self.target is None else f", with a PPV above {self.target:g} at 95% confidence"
        lines = [
            f"The cohort has {flow['cohort']:,} of the {flow['scored']:,} patients{promise}.",
            f"It holds {confirmed:,} cases that were confirmed by reading their charts, and "
            f"{flow['cohort'] - confirmed:,} other patients who {self.review.flagging(self.threshold)}.",
        ]
        if self.washout is not None:
            lines.append(
                f"{flow['washed_out']:,} more such patients were left out, because their onset does not follow "
                f"{self.washout:,} days of observation. The sensitivity counts such cases as missed."
            )
        if flow["never_sampled"]:
            lines.append(
                f"{flow['never_sampled']:,} patients are left out, because they were labelled only for other "
                "conditions and an earlier release did not sample those. Draw a new sample to take them in."
            )
        return "\n".join(lines)

    def omop(
        self, observation_period: Source, cohort_definition_id: int = 1, whole_periods: bool = False
    ) -> pd.DataFrame:
        """Give an OMOP `cohort` table. Each patient enters at onset or, with `whole_periods`, is in it throughout."""
        if whole_periods and self.washout is not None:
            raise InputError("A washout makes an incident cohort, and --whole-periods a prevalent one. Give only one.")
        onset = None if whole_periods else self.patients.get("onset")
        if not whole_periods and (onset is None or onset.isna().all()):
            raise InputError(f"{dating.NO_DATES} {dating.WHOLE_PERIODS}")
        periods = dating.read_periods(observation_period)
        table = dating.omop_cohort(self.patients.index, onset, periods, cohort_definition_id)
        if lost := len(self.patients) - table["subject_id"].nunique():
            log.warning("%d patients are not in the table: they have no onset date, or none while observed.", lost)
        return table


def select(review: "Review", ppv: float | None, washout: int | None, periods: Source | None) -> Selection:
    """See `Review.select`."""
    sample, patients = review.sample, review.patients
    scores, target = patients["score"].to_numpy(), _target(review, ppv)
    onset = _onsets(patients)
    # Who may be chosen by score must not depend on who was read, so only confirmed cases go by a reviewer's date.
    allowed = allowed_if_confirmed = np.ones(len(scores), bool)
    if washout is not None:
        if periods is None:
            raise InputError("A washout counts from the start of observation. Give --omop or --periods too.")
        if "onset" not in patients or patients["onset"].isna().all():
            raise InputError(dating.NO_DATES)
        observed = dating.read_periods(periods)
        allowed = dating.after_washout(patients["onset"], observed, washout)
        allowed_if_confirmed = dating.after_washout(onset["onset"], observed, washout)
    allowed = allowed & sample.eligible
    if allowed.sum() < thresholds.SMALLEST:
        raise NoCohortError(f"Only {allowed.sum()} patients' onsets follow the washout. Shorten it.")

    threshold = review.threshold if target is None else _proven(review, scores, allowed, target)
    flagged, confirmed = allowed & (scores >= threshold), sample.label == 1
    members = (confirmed & allowed_if_confirmed) | (flagged & np.isnan(sample.label))
    table = patients[["score"]].assign(basis=np.where(confirmed, "chart", "score")).join(onset)[members]
    return Selection(table, target, threshold, washout, review, Classification(sample, flagged, members, target))


def _target(review: "Review", ppv: float | None) -> float | None:
    planned = review.plan.target
    require_target(ppv)
    if None not in (ppv, planned) and ppv != planned:
        raise InputError(
            f"This sample was drawn to prove a PPV of {planned:g}, and trying {ppv:g} on it too would void the "
            f"guarantee. Keep to {planned:g}, or draw a new sample. One drawn without --ppv serves any target."
        )
    return planned if ppv is None else ppv


def _proven(review: "Review", scores: np.ndarray, allowed: np.ndarray, target: float) -> float:
    sample, plan = review.sample, review.plan
    if not plan.recorded:
        log.warning(
            "This key is from a release that kept no target. The guarantee needs %g to be the only one.", target
        )
    if plan.target is None and plan.recorded:
        bounds = thresholds.simultaneous_bounds(sample, scores, allowed, review.threshold)
        threshold = min(bounds.index[bounds > target], default=None)
    else:
        threshold = thresholds.for_fixed_target(sample, scores, allowed, target)
    if threshold is not None:
        return threshold

    top = sample.tally(allowed & (scores >= review.threshold))
    if unread := max(plan.rounds[0] - sample.reached, 0):
        remedy = f"The last {unread:,} charts are unread and count against it, so finish the sheet."
    else:
        remedy = f"Train on more charts, then draw a new sample with `phenomix validate --ppv {target:g}`."
    raise NoCohortError(
        f"No threshold qualifies: the {plan.rounds[0]:,} planned charts do not show a PPV above {target:g} with 95% "
        f"confidence. Among the top {top.size.sum():,} scores, {top.cases.sum()} of {top.read.sum()} charts were "
        f"cases. {remedy}"
    )


def _onsets(patients: pd.DataFrame) -> pd.DataFrame:
    """The estimated dates, overruled by a reviewer's. No columns if there are neither."""
    onsets = patients.filter(ONSET)
    if "reviewed_onset" in patients and "onset" in patients:
        known = patients["reviewed_onset"].where(patients["label"] == 1)
        return pd.DataFrame({name: known.fillna(estimated) for name, estimated in onsets.items()})
    return onsets
