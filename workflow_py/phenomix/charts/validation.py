"""Before a validation review: who may be sampled, how many charts it takes, and the draw."""

import logging
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from phenomix.charts.design import FEWEST_CHARTS, Design, design, half_widths
from phenomix.charts.intervals import MEASURES
from phenomix.charts.review import TRAINING, Review
from phenomix.charts.training import Labels, conditions_of, divide_labels, known_labels, labels_for, one_condition
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, booleans, name_of, refuse
from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_patients, require_once

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Validation:
    """Scores from 0 to 1 by patient id, to be checked against charts.

    `training` holds the labels of the patients whose charts shaped the scores. They are never sampled.
    """

    scores: pd.Series
    condition: str
    training: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))

    def __post_init__(self) -> None:
        scores = self.scores.astype(float).set_axis(self.scores.index.astype(str).rename("patient_id"))
        if not (scores.between(0, 1).all() and scores.index.is_unique):
            raise InputError("Each patient needs one score, from 0 to 1.")
        self.scores = scores.sort_index().sort_values(ascending=False, kind="stable")
        self.training = self.training.set_axis(self.training.index.astype(str))
        self._eligible = ~self.scores.index.isin(self.training.index)
        self._labels = self.training.reindex(self.scores.index).to_numpy(float)
        self._falling = self.scores.to_numpy()[self._eligible]
        if len(self._falling) < FEWEST_CHARTS:
            raise InputError(
                f"Only {len(self._falling)} patients were not used in training, too few to validate on. "
                "Add unlabelled patients to the events, or fit with --split."
            )

    @classmethod
    def of_model(
        cls,
        model: Any,
        cohort: Cohort,
        labels: Labels = None,
        condition: str | None = None,
        split: Source | None = None,
    ) -> Self:
        """A model's scores. `labels` and `split` must be those it was fitted with."""
        condition = one_condition(conditions_of(model), condition)
        seen, _ = divide_labels(model, cohort, labels, split)
        return cls(model.predict_proba(cohort)[condition], condition, labels_for(seen, condition))

    @classmethod
    def of_rule(cls, rule: Source, condition: str | None = None, labels: Labels = None) -> Self:
        """The 0/1 column `condition` of a table of patients. `labels` are any charts used to write the rule."""
        table = read_patients(rule)
        require_once(table)
        # The names are not quoted in a message: if the header is missing, they are a patient's row.
        columns = table.columns.drop("patient_id")
        if condition is None and len(columns) != 1:
            raise InputError(f"{name_of(table)} has {len(columns)} columns beside the id. Name one with --condition.")
        condition = one_condition(columns, condition, name_of(table))
        flags = booleans(table, condition)
        refuse(table, flags.isna(), f"{condition!r} is blank. A rule needs 1 or 0 for every patient.")
        if not flags.any():
            raise InputError(f"{name_of(table)}: the rule flags nobody, so it has no PPV. Check {condition!r}.")
        flags.index = pd.Index(table["patient_id"], dtype=str)
        return cls(flags, condition, labels_for(known_labels(labels, flags.index), condition))

    def plan(self, precision: float, threshold: float | None = None) -> pd.DataFrame:
        """By measure, the charts needed for an interval that reaches `precision` to either side.

        `expected` trusts the scores. `at_most` holds whatever the charts show; the sensitivity has no such limit
        short of reading everything, and a rule has no scores to trust.
        """
        if not 0 < precision < 0.5:
            raise InputError(f"The precision is half an interval's width, such as 0.05, not {precision:g}.")

        @cache
        def widths(n: int, trusting: bool) -> dict[str, float]:
            plan = self._design(n, threshold, None)
            means = np.add.reduceat(self._falling, plan.size.cumsum() - plan.size) / plan.size
            return half_widths(plan, means if trusting else np.full(len(means), 0.5))

        def charts(measure: str, trusting: bool) -> int:
            options = range(FEWEST_CHARTS, len(self._falling) + FEWEST_CHARTS, 10)
            enough = bisect_left(options, True, key=lambda n: widths(n, trusting)[measure] <= precision)
            return min(options[min(enough, len(options) - 1)], len(self._falling))

        columns = {
            "expected": {} if self._is_rule() else {measure: charts(measure, True) for measure in MEASURES},
            "at_most": {measure: charts(measure, False) for measure in ("ppv", "npv", "prevalence")},
        }
        return pd.DataFrame(columns, pd.Index(MEASURES, name="measure"), dtype="Int64")

    def draw(
        self, n: int = 200, threshold: float | None = None, ppv: float | None = None, random_state: int = 0
    ) -> Review:
        """Sample `n` charts, to measure the accuracy at `threshold`, or to let `select` prove a target `ppv`."""
        if n < FEWEST_CHARTS:
            raise InputError(f"A validation needs at least {FEWEST_CHARTS} charts, not {n}.")
        plan = self._design(n, threshold, ppv)
        if ppv is not None and not self._is_rule() and (best := self._falling[: n // 2].mean()) < ppv:
            log.warning(
                "The scores themselves expect a PPV of only %.2f among the top %d patients, so these charts are "
                "unlikely to prove %g. Before reading them, consider more training or a lower target.",
                *(best, min(n // 2, len(self._falling)), ppv),
            )
        random = np.random.default_rng(random_state)
        members = np.split(np.flatnonzero(self._eligible), plan.size.cumsum()[:-1])
        drawn = [random.choice(rows, charts, replace=False) for rows, charts in zip(members, plan.charts, strict=True)]
        stratum, place = np.full(len(self.scores), TRAINING), np.zeros(len(self.scores), int)
        stratum[self._eligible] = np.repeat(np.arange(len(plan.size)), plan.size)
        place[random.permutation(np.concatenate(drawn))] = 1 + np.arange(plan.charts.sum())
        columns = {"score": self.scores.to_numpy(), "stratum": stratum, "place": place, "label": self._labels}
        return Review(self.condition, plan.threshold, pd.DataFrame(columns, self.scores.index))

    def require_drawn(self, review: Review) -> None:
        """Refuse a review that says nothing about these scores."""
        if review.sheet.index.isin(self.training.index).any():
            raise InputError("The model was trained on charts of this validation sheet. Draw a new sample for it.")
        frozen = review.patients["score"]
        if not np.allclose(self.scores.reindex(frozen.index), frozen, rtol=0, atol=1e-4):
            raise InputError(
                "The validation sheet was drawn from other scores. Give the model and events that it was drawn with, "
                "or draw a new sample."
            )

    def _design(self, n: int, threshold: float | None, ppv: float | None) -> Design:
        if ppv is not None and not 0 < ppv < 1:
            raise InputError(f"The target PPV must be between 0 and 1, such as 0.8, not {ppv:g}.")
        return design(self._falling, n, 1 if self._is_rule() else threshold, ppv)

    def _is_rule(self) -> bool:
        return not (self._falling % 1).any()
