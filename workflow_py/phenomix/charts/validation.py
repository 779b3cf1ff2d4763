"""Before a validation review: who may be sampled, how many charts it takes, and the draw."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from phenomix.charts.design import (
    FEWEST_CHARTS,
    Design,
    are_probabilities,
    as_probabilities,
    design,
    half_widths,
    require_target,
)
from phenomix.charts.groups import as_groups, rule_flags
from phenomix.charts.intervals import MEASURES
from phenomix.charts.keys import ranked
from phenomix.charts.regression import expected_influence
from phenomix.charts.review import Review
from phenomix.charts.sample import TRAINING, Plan
from phenomix.charts.scores import Events, frozen_columns, keyword_rule_in_words, read_column
from phenomix.charts.strata import Chances
from phenomix.charts.training import (
    conditions_of,
    divide_labels,
    known_labels,
    labels_for,
    one_condition,
)
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, booleans, is_in, name_of
from phenomix.models.protocol import Classifier, TableModel
from phenomix.records.labels import Labels, read_patients

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Validation:
    """Scores that are to be checked against charts. Make one with `of_model`, `of_scores` or `of_rule`.

    `scores` are by patient id, and need a threshold unless they are probabilities.
    `training` holds this condition's labels that shaped the scores. Those patients are never sampled. `extras` are
    further columns for the key: the flags of the `rule`, which is described in words, and the onset dates.
    """

    scores: pd.Series
    condition: str
    training: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    _: KW_ONLY
    extras: pd.DataFrame | None = None
    rule: str | None = None

    def __post_init__(self) -> None:
        scores = self.scores.astype(float).set_axis(self.scores.index.astype(str).rename("patient_id"))
        if not (np.isfinite(scores).all() and scores.index.is_unique):
            raise InputError("Each patient needs one score.")
        self.training = self.training.set_axis(self.training.index.astype(str)).dropna()
        label = self.training.reindex(scores.index).astype(float)
        patients = pd.DataFrame({"score": scores, "label": label, "unsure": False, "training": label.notna()})
        self._patients = ranked(patients if self.extras is None else patients.join(self.extras))
        self.scores = self._patients["score"]
        self._eligible = ~self._patients["training"].to_numpy()
        self._falling = self.scores.to_numpy()[self._eligible]
        if len(self._falling) < FEWEST_CHARTS:
            raise InputError(
                f"Only {len(self._falling)} patients were not used in training, too few to validate on. "
                "Add unlabelled patients to the events, or fit with --split."
            )

    @classmethod
    def of_model(
        cls,
        model: Classifier | TableModel,
        cohort: Events,
        labels: Labels = None,
        condition: str | None = None,
        split: Source | None = None,
    ) -> Self:
        """Validate a model's scores of a cohort or a file of events. `labels` and `split` must be those of its fit.

        For a latent class model, `cohort` is its kind of table.
        """
        return cls.of_conditions(model, cohort, labels, [condition], split)[0]

    @classmethod
    def of_conditions(
        cls,
        model: Classifier | TableModel,
        cohort: Events,
        labels: Labels,
        conditions: Sequence[str | None],
        split: Source | None = None,
    ) -> list[Self]:
        """Do `of_model` for several conditions, in one pass over the events."""
        if isinstance(model, TableModel):
            return [cls._of_table_model(model, cohort, labels, name) for name in conditions]
        choices = conditions_of(model)
        names = list(dict.fromkeys(one_condition(choices, name) for name in conditions))
        columns = frozen_columns(model, cohort, names)
        seen, _ = divide_labels(model, columns[names[0]].index, labels, split)
        validations = []
        for name, own in columns.items():
            rule = keyword_rule_in_words(model, name) if "rule" in own else None
            validations.append(cls(own.pop("score"), name, labels_for(seen, name), extras=own, rule=rule))
        return validations

    @classmethod
    def of_rule(cls, rule: Source, condition: str | None = None, labels: Labels = None) -> Self:
        """Validate the 0/1 column `condition` of a table. `labels` are any charts that were used to write the rule."""
        flags = read_column(rule, condition, rule=True)
        if not flags.any():
            raise InputError(f"{name_of(rule)}: the rule flags nobody, so it has no PPV. Check {flags.name!r}.")
        return cls._of_column(flags, labels)

    @classmethod
    def of_scores(cls, scores: Source, condition: str | None = None, labels: Labels = None) -> Self:
        """Validate a column of scores from any program. `labels` are any charts that it was trained on."""
        return cls._of_column(read_column(scores, condition, rule=False), labels)

    @classmethod
    def _of_column(cls, scores: pd.Series, labels: Labels) -> Self:
        name = str(scores.name)
        return cls(scores, name, labels_for(known_labels(labels, scores.index), name))

    @classmethod
    def _of_table_model(cls, model: TableModel, source: Source, labels: Labels, condition: str | None) -> Self:
        known = model.known
        table = read_patients(source, (), [known] if known else [])
        ids, name = pd.Index(table["patient_id"], dtype=str), condition or "case"
        training = labels_for(known_labels(labels, ids), name)
        if known and known in table:
            training = booleans(table, known).set_axis(ids).combine_first(training)
        return cls(model.predict_proba(table).set_axis(ids), name, training)

    def with_rule(self, flags: pd.Series, name: str) -> Self:
        """Return the same scores with this rule beside them, in place of the model's: 1 or 0 for every patient."""
        extras = self._patients.drop(columns=["score", "label", "unsure", "training"])
        extras["rule"] = rule_flags(flags, self.scores.index)
        return type(self)(self.scores, self.condition, self.training, extras=extras, rule=name)

    def plan(self, precision: float, threshold: float | None = None) -> pd.DataFrame:
        """Give the charts that each measure needs for an interval that reaches `precision` to either side.

        `expected` trusts the scores. `at_most` holds whatever the charts show; the sensitivity has no such limit
        short of reading everything, and a rule has no scores to trust.
        """
        if not 0 < precision < 0.5:
            raise InputError(f"The precision is half an interval's width, such as 0.05, not {precision:g}.")

        @cache
        def widths(n: int, trusting: bool) -> dict[str, float]:
            plan, risk, _ = self._design(n, threshold, None)
            means = np.add.reduceat(risk, plan.size.cumsum() - plan.size) / plan.size
            return half_widths(plan, means if trusting else np.full(len(means), 0.5))

        def charts(measure: str, trusting: bool) -> int:
            options = range(FEWEST_CHARTS, len(self._falling) + FEWEST_CHARTS, 10)
            enough = bisect_left(options, True, key=lambda n: widths(n, trusting)[measure] <= precision)
            return min(options[min(enough, len(options) - 1)], len(self._falling))

        columns = {
            "expected": {measure: charts(measure, True) for measure in MEASURES} if self._can_be_trusted() else {},
            "at_most": {measure: charts(measure, False) for measure in ("ppv", "npv", "prevalence")},
        }
        return pd.DataFrame(columns, pd.Index(MEASURES, name="measure"), dtype="Int64")

    def influence(self, table: Source, formula: str, term: str, threshold: float | None = None) -> pd.Series:
        """Say how much each chart matters to one coefficient of `Review.regress`. Pass it to `draw` as `aim`."""
        scores = self.scores.to_numpy()
        risk = as_probabilities(scores, scores.mean() if threshold is None else threshold)
        return expected_influence(pd.Series(risk, self.scores.index), table, formula, term)

    def draw(
        self,
        n: int = 200,
        threshold: float | None = None,
        ppv: float | None = None,
        random_state: int = 0,
        *,
        by: pd.Series | None = None,
        aim: pd.Series | None = None,
    ) -> Review:
        """Sample `n` charts, to measure the accuracy at `threshold`, or to let `select` prove a target `ppv`.

        `by` gives each patient's group, and each group then gets as many charts. `aim` comes from `influence`.
        """
        return draw_together([self], n, threshold, ppv, random_state, by=by, aim=aim)[0]

    def require_drawn(self, review: Review) -> None:
        """Refuse a review that says nothing about these scores."""
        if review.patients.index[review.sample.drawn(review.plan.rounds[-1])].isin(self.training.index).any():
            raise InputError("The model was trained on charts of this validation sheet. Draw a new sample for it.")
        frozen = review.patients["score"]
        if not np.allclose(self.scores.reindex(frozen.index), frozen, rtol=0, atol=1e-4):
            raise InputError(
                "The validation sheet was drawn from other scores. Give the model and events that it was drawn with, "
                "or draw a new sample."
            )

    def _design(self, n: int, threshold: float | None, ppv: float | None) -> tuple[Design, np.ndarray, float]:
        """The design, the probabilities that guided it, and the threshold on the scale of the scores."""
        require_target(ppv)
        if are_probabilities(self.scores.to_numpy()):
            plan = design(self._falling, n, threshold if self._can_be_trusted() else 1, ppv)
            return plan, self._falling, plan.threshold
        if threshold is None or threshold > self._falling[0]:
            raise InputError(
                f"The scores run from {self._falling[-1]:.3g} to {self._falling[0]:.3g}, so they are not "
                "probabilities. Give the --threshold in that range from which a patient is flagged."
            )
        risk = as_probabilities(self.scores.to_numpy(), threshold)[self._eligible]
        return design(risk, n, 0.5, ppv), risk, threshold

    def _can_be_trusted(self) -> bool:
        """Whether the scores claim to be probabilities, as a rule's 1 and 0 do not."""
        return are_probabilities(self.scores.to_numpy()) and bool((self._falling % 1).any())

    def _warn_if_hopeless(self, n: int, ppv: float) -> None:
        top = self._falling[: n // 2]
        if self._can_be_trusted() and top.mean() < ppv:
            log.warning(
                "The scores themselves expect a PPV of only %.2f among the top %d patients, so these charts are "
                "unlikely to prove %g. Before reading them, consider more training or a lower target.",
                *(top.mean(), len(top), ppv),
            )


def draw_together(
    validations: Sequence[Validation],
    n: int = 200,
    threshold: float | None = None,
    ppv: float | None = None,
    random_state: int = 0,
    *,
    by: pd.Series | None = None,
    aim: pd.Series | None = None,
) -> list[Review]:
    """`Validation.draw` for several conditions at once: one sample of `n` charts, each to be read for all of them."""
    if n < FEWEST_CHARTS * len(validations):
        raise InputError(f"A validation needs at least {FEWEST_CHARTS} charts for each condition, not {n} in all.")
    if aim is not None and (ppv is not None or by is not None):
        raise InputError("A draw aimed at a coefficient cannot also be planned for --ppv or --by. Choose one purpose.")
    ids = validations[0].scores.index
    if any(len(other.scores.index.symmetric_difference(ids)) for other in validations[1:]):
        raise InputError("Conditions can share a sample only if they have scores for the same patients.")
    each = n // len(validations)
    designs = [validation._design(each, threshold, ppv) for validation in validations]
    if ppv is not None:
        for validation in validations:
            validation._warn_if_hopeless(each, ppv)

    eligible, strata, charts = _stratify(validations, designs, n, ppv is None, by, aim)
    stratum, place = np.full(len(ids), TRAINING), np.zeros(len(ids), int)
    stratum[eligible] = strata
    random = np.random.default_rng(random_state)
    drawn = [random.choice(np.flatnonzero(stratum == h), count, replace=False) for h, count in enumerate(charts)]
    place[random.permutation(np.concatenate(drawn))] = 1 + np.arange(charts.sum())

    shared = {"stratum": pd.Series(stratum, ids), "place": pd.Series(place, ids)}
    groups, term = (None if purpose is None else str(purpose.name or "group") for purpose in (by, aim))
    plan = Plan((int(charts.sum()),), ppv, int(random_state), groups, term)
    return [
        Review(validation.condition, float(cut), validation._patients.assign(**shared), plan, validation.rule)
        for validation, (_, _, cut) in zip(validations, designs, strict=True)
    ]


def _stratify(
    validations: Sequence[Validation],
    designs: Sequence[tuple[Design, np.ndarray, float]],
    n: int,
    even_sides: bool,
    by: pd.Series | None,
    aim: pd.Series | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Who may be drawn, in the first validation's order; their strata; and each stratum's charts."""
    first, rules = validations[0], [own._patients["rule"] for own in validations if "rule" in own._patients]
    if len(validations) == 1 and not rules and by is None and aim is None:
        plan = designs[0][0]
        return first._eligible, np.repeat(np.arange(len(plan.size)), plan.size), plan.charts

    ids = first.scores.index
    own_ids = [validation.scores.index[validation._eligible] for validation in validations]
    eligible = np.any([is_in(ids, own) for own in own_ids], axis=0)
    pool = ids[eligible]
    chances = Chances.together(
        [
            Chances.of(plan, risk, pool.get_indexer(own), len(pool))
            for (plan, risk, _), own in zip(designs, own_ids, strict=True)
        ]
    )
    if rules:
        chances = chances.with_rule(np.any([rule[pool] for rule in rules], axis=0))
    if aim is not None:
        chances = chances.aimed(aim.reindex(pool, fill_value=0).to_numpy())
    if by is not None:
        chances = chances.by_group(as_groups(by, ids).codes[eligible].astype(int), even_sides)
    return eligible, *chances.strata(min(n, len(pool)))
