"""Probabilities without labels: stacking weights and a prevalence, from the keywords as silver labels.

`silver_mixture` gives each patient a probability from two pieces of evidence: the count of keywords, and the rest of
the record. The weights are those with which the stack comes closest to these probabilities. Labels start from both.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from phenomix.models.phenotyper.learners import keyword_context, keyword_count
from phenomix.models.phenotyper.learners.base import Task
from phenomix.models.phenotyper.silver_mixture import MOST_HOLDERS, fit_mixture

CONTEXT_SLOPE = 1, 0.5  # The prior mean and SD of the log-odds for each unit of the keywords' context.
# The mixture's class is what the keywords mark, which is never quite the condition, so its log-odds are too steep.
# This factor cut the Brier score by 4% to 9% on five real cohorts, and raised it by 4% in simulations.
SHRINKAGE = 0.7
# For the same reason the prevalence is less sure than the mixture says. This is the further SD of its log-odds, where
# the keywords find every case and where they find none. It was set so that intervals cover on the real cohorts.
MISFIT_SD = 0.25, 1.25
# The learners that stand in for the mixture, each with the weight that it keeps if too few have a keyword to tell.
STAND_INS = {"any keyword": 1.0, "keyword count": 1.0, "keywords": 0.0, keyword_context.NAME: 0.5, "length": 0.0}
STAND_IN_PRECISION = 0.05
SIGNED = {"length"}


class Silver(NamedTuple):
    """log-odds = intercept + sum(weights[name] * scores[name]). Each array is by condition."""

    weights: dict[str, np.ndarray]
    log_odds: np.ndarray  # The posterior mean of the prevalence's log-odds,
    sd: np.ndarray  # and its SD, which is infinite where there is nothing to go on.


def fit_silver(task: Task, scores: Mapping[str, np.ndarray]) -> Silver:
    """`scores` has the asinh of each unsupervised learner's score, as patients by conditions."""
    n_conditions = len(task.conditions)
    weights = {name: np.zeros(n_conditions) for name in scores}
    silver = Silver(weights, np.zeros(n_conditions), np.full(n_conditions, np.inf))
    if not task.keywords.any():
        return silver

    counts, lengths = keyword_count.counts_and_lengths(task)
    context = np.arcsinh(keyword_context.held_out(task))
    honest = {**scores, keyword_context.NAME: context}
    for column in np.flatnonzero(task.keywords.any(axis=0)):
        mixture = fit_mixture(
            counts[:, column], lengths[:, column], context[:, [column]], np.array([CONTEXT_SLOPE]), MOST_HOLDERS
        )
        stand_ins = {name: honest[name][:, column] for name in STAND_INS}
        for name, weight in _closest_weights(stand_ins, expit(mixture.log_odds)).items():
            weights[name][column] = SHRINKAGE * weight
        silver.log_odds[column] = mixture.logit_prevalence
        silver.sd[column] = np.hypot(mixture.sd, np.interp(1 - mixture.sensitivity, [0, 1], MISFIT_SD))
    return silver


def _closest_weights(scores: Mapping[str, np.ndarray], probabilities: np.ndarray) -> dict[str, float]:
    """A logistic regression on soft labels, by Newton's method with bounds: more keywords never count against."""
    from scipy.optimize import lsq_linear

    design = np.column_stack([np.ones(len(probabilities)), *scores.values()])
    centre = np.array([0, *(STAND_INS[name] for name in scores)])
    lowest = [-np.inf, *(-np.inf if name in SIGNED else 0 for name in scores)]
    precision = STAND_IN_PRECISION * np.diag([1e-3, *np.ones(len(scores))])
    weights = np.zeros(len(centre))
    for _ in range(30):
        fitted = expit(design @ weights)
        gradient = design.T @ (probabilities - fitted) - precision @ (weights - centre)
        root = np.linalg.cholesky((design.T * (fitted * (1 - fitted))) @ design + precision)
        step = lsq_linear(root.T, np.linalg.solve(root, gradient), (lowest - weights, np.inf), "bvls").x
        weights += step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-3:
            break
    return dict(zip(scores, weights[1:], strict=True))
