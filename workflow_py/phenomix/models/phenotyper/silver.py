"""Probabilities without labels: stacking weights and a prevalence, from the keywords as silver labels.

`silver_mixture` gives each patient a probability from two pieces of evidence: the count of keywords, and the rest of
the record. The weights are those with which the stack comes closest to these probabilities. A name without seeds
relies on the encoder's score instead, except as far as the tokens that spell it are what the encoder found too.
docs/methods/no-labels.md has the method, and docs/results/no-labels.md the cohorts on which the constants were chosen.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from phenomix import _kernel
from phenomix.models.phenotyper.anchors import (
    Anchor,
    beyond_length,
    context_weights,
    held_out,
    regression_weights,
)
from phenomix.models.phenotyper.classifier import dense
from phenomix.models.phenotyper.features import column_dots, standard
from phenomix.models.phenotyper.learners import encoder
from phenomix.models.phenotyper.learners.base import Task
from phenomix.models.phenotyper.learners.keyword_context import CONTEXT, REGRESSION, anchor_of
from phenomix.models.phenotyper.learners.keyword_count import ANY, COUNT
from phenomix.models.phenotyper.silver_mixture import Records, fit_mixture
from phenomix.models.phenotyper.special import expit
from phenomix.models.store import Stored

ENCODER = "encoder"
# The mixture's class is what the keywords mark, which is never quite the condition, so its log-odds are too steep.
# This factor cut the Brier score by up to 9% on six real cohorts, and raised it by 4% in simulations.
SHRINKAGE = 0.7
# For the same reason the prevalence is less sure than the mixture says. This is the further SD of its log-odds, where
# the keywords find every case and where they find none. It was set so that intervals cover on the real cohorts.
MISFIT_SD = 0.3, 1.3
# A score that was fitted to the keywords predicts them better than it does the condition. The encoder's was not, so
# its correlation with them is multiplied by this. It added 0.01 to 0.02 of AUROC on four cohorts.
ENCODER_CREDIT = 2
STRATUM = 5000  # A condition is fitted to at most twice this many patients, however large the cohort.

# The learners that stand in for the mixture, each with the weight that it keeps if too few have a keyword to tell.
STAND_INS = {
    ANY: 1,
    COUNT: 1,
    "keywords": 0,
    CONTEXT: 0.3,
    REGRESSION: 0.2,
    ENCODER: 0,
    "length": 0,
}
STAND_IN_PRECISION = 0.05  # Of the prior about those weights: less than one patient's worth.
# The least weights, where they are not 0. With few cases the cross-fitted context seems useless, yet in simulations at
# 0.5% the regression still ranked the patients without a keyword, for up to 0.04 of AUROC.
LEAST_WEIGHTS = {"length": -np.inf, REGRESSION: 0.3}

# For a name alone: the encoder's weight, and the bias and SD of the log-odds that its skewness gives. They are from
# regressions on the labels of seven cohorts, where the Brier score was flat for weights from 1.3 to 2.1.
NAME_WEIGHT, NAME_BIAS, NAME_SD = 1.7, 0.2, 1.0
# Tokens that spell a name go from counting for nothing to counting as seeds, between these correlations with the
# encoder's score. Most only share a word with the name, and a lower start cost up to 0.02 of AUROC.
AGREEMENT = 0.7, 0.95
# A name goes from absent to present as its nearest token's relevance rises between these. Of 31 conditions that their
# cohorts had, all reached 6.5; of 27 absent or meaningless names, 24 stayed under 6.
NEAREST_RELEVANCE = 5.5, 7
UNSURE_SD = 2  # Twice NAME_SD.
ABSENT_LOG_ODDS, ABSENT_SD = -5, 2.5  # Rare if it is there at all, and very unsure.
# Without an encoder a name has only the tokens that share a stem with it. Taken as seeds they cost 0.09 of AUROC on
# coded records, so they get these weights, and count only in part as seeds even where they spell the whole name.
SPELLING_WEIGHTS = {"keywords": 0.4, "keyword enrichment": 0.7, "length": 0.25}
SPELLING_BIAS, SPELLING_SD, SPELLED_SHARE = 0.6, 1.3, 0.5


@dataclass
class Silver(Stored):
    """log-odds = intercept + sum(weights[name] * scores[name]). Each array is by condition."""

    weights: dict[str, np.ndarray]
    log_odds: np.ndarray  # The posterior mean of the prevalence's log-odds,
    sd: np.ndarray  # and its SD, which is infinite where there is nothing to go on.


def fit_silver(task: Task, scores: Mapping[str, np.ndarray]) -> Silver:
    """`scores` has the asinh of each unsupervised learner's score, as patients by conditions."""
    by_keywords = _keyword_share(task, scores)
    first, second = _from_keywords(task, scores, by_keywords > 0), _from_name(task, scores)

    weights = {name: _mixed(by_keywords, first.weights[name], second.weights[name]) for name in scores}
    # Tokens that spell a name may leave the mixture far less sure of the prevalence than the name's own estimate is.
    by_keywords = np.where(task.seeds.any(axis=0) | (first.sd < UNSURE_SD), by_keywords, 0)
    log_odds = _mixed(by_keywords, first.log_odds, second.log_odds)
    variance = _mixed(by_keywords, *(part.sd**2 + (part.log_odds - log_odds) ** 2 for part in (first, second)))
    informed = task.keywords.any(axis=0) | _has_encoder(task, scores)
    return Silver(weights, log_odds, np.where(informed, np.sqrt(variance), np.inf))


def _mixed(share: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return share * first + (1 - share) * second


def _blank(task: Task, scores: Mapping[str, np.ndarray]) -> Silver:
    size = len(task.conditions)
    return Silver({name: np.zeros(size) for name in scores}, np.zeros(size), np.zeros(size))


def _has_encoder(task: Task, scores: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether the encoder drew anything for each condition."""
    return np.ptp(scores[ENCODER], axis=0) > 0 if ENCODER in scores else np.zeros(len(task.conditions), bool)


def _keyword_share(task: Task, scores: Mapping[str, np.ndarray]) -> np.ndarray:
    """By condition, from 0 to 1: how far the answer rests on the mixture of the keywords, and not on the name."""
    seeded = task.seeds.any(axis=0)
    share = np.where(seeded, 1, SPELLED_SHARE * (task.name_matches >= 1).any(axis=0))
    named = task.keywords.any(axis=0) & _has_encoder(task, scores) & ~seeded
    if named.any():
        spelled, encoded = (standard(np.sinh(scores[name][:, named])) for name in ("keywords", ENCODER))
        share[named] = np.interp((spelled * encoded).mean(axis=0), AGREEMENT, [0, 1])
    return share


def _from_name(task: Task, scores: Mapping[str, np.ndarray]) -> Silver:
    """The prevalence is that of a yes-or-no variable as skewed as the score, since skewness = -2 sinh(log-odds / 2)."""
    silver, encoded = _blank(task, scores), _has_encoder(task, scores)
    for name, weight in SPELLING_WEIGHTS.items():
        silver.weights[name][~encoded] = weight
    score = scores["keyword enrichment"]
    if ENCODER in scores:
        silver.weights[ENCODER][encoded] = NAME_WEIGHT
        score = np.where(encoded, scores[ENCODER], score)
    z = standard(np.sinh(score, dtype=float))
    skewness = column_dots(z**2, z) / len(z)
    silver.log_odds[:] = -2 * np.arcsinh(skewness / 2) + np.where(encoded, -NAME_BIAS, SPELLING_BIAS)
    silver.sd[:] = np.where(encoded, NAME_SD, SPELLING_SD)
    # Some token is always the nearest to a name, even to that of a disease which nobody here has.
    absent = absence(task)
    silver.log_odds[:] += absent * np.minimum(ABSENT_LOG_ODDS - silver.log_odds, 0)
    silver.sd[:] += absent * (ABSENT_SD - silver.sd)
    return silver


def absence(task: Task) -> np.ndarray:
    """By condition, from 0 to 1: how far the encoder finds nothing in the records that is near the name."""
    nearest = task.relevance.max(axis=0)
    unspelled = (nearest > 0) & ~(task.name_matches >= 1).any(axis=0)
    return unspelled * np.interp(nearest, NEAREST_RELEVANCE, [1, 0])


def _from_keywords(task: Task, scores: Mapping[str, np.ndarray], wanted: np.ndarray) -> Silver:
    silver = _blank(task, scores)
    if not wanted.any():
        return silver
    anchor, step = anchor_of(task), task.checkpoint.step
    context = step(CONTEXT, lambda: held_out(task, anchor, "tfidf", context_weights))
    regression = step(REGRESSION, lambda: held_out(task, anchor, "damped", regression_weights))
    counts, lengths, evidence = np.rint(anchor.counts), anchor.lengths, _evidence(task, anchor, context, regression)
    unflattered = {**scores, CONTEXT: np.arcsinh(context), REGRESSION: np.arcsinh(regression)}

    def fit_condition(column: int) -> tuple[dict[str, float], float, float]:
        rows, sizes = _stratified_sample(counts[:, column], evidence[:, column])
        mixture = fit_mixture(Records(counts[rows, column], lengths[rows, column], evidence[rows, column], sizes))
        stand_ins = {name: unflattered[name][rows, column] for name in STAND_INS if name in scores}
        sd = np.hypot(mixture.sd, np.interp(1 - mixture.sensitivity, [0, 1], MISFIT_SD))
        return _closest_weights(stand_ins, mixture.probabilities, sizes), mixture.logit_prevalence, sd

    for column in np.flatnonzero(wanted).tolist():
        weights, silver.log_odds[column], silver.sd[column] = step(("mixture", column), partial(fit_condition, column))
        for name, weight in weights.items():
            silver.weights[name][column] = SHRINKAGE * weight
    return silver


def _evidence(task: Task, anchor: Anchor, context: np.ndarray, regression: np.ndarray) -> np.ndarray:
    """One score of the record without its keywords. Each part counts by its squared correlation with them."""
    parts = [(context, 1), (beyond_length(regression, anchor.lengths), 1)]
    for score in task.fitted(encoder).values():
        rest = dense(score.weights) * anchor.others
        parts.append((_kernel.product(task.corpus[score.block], rest), ENCODER_CREDIT))
    total = np.zeros(context.shape)
    for part, credit in parts:
        tamed = np.arcsinh(standard(part))
        total += np.maximum(credit * (anchor.targets * tamed).mean(axis=0), 0) ** 2 * tamed
    return standard(total)


def _stratified_sample(counts: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All of the likeliest cases and an even spread of the rest, with the number of patients that each stands for."""
    order = np.argsort(-np.log1p(counts) - evidence / 4)
    likeliest, rest = order[:STRATUM], order[STRATUM:]
    step = 1 + len(rest) // STRATUM
    some = rest[step // 2 :: step]
    return np.r_[likeliest, some], np.r_[np.ones(len(likeliest)), np.full(len(some), len(rest) / max(len(some), 1))]


def _closest_weights(
    scores: Mapping[str, np.ndarray], probabilities: np.ndarray, sizes: np.ndarray
) -> dict[str, float]:
    """A logistic regression on soft labels, by Newton's method with bounds: more keywords never count against."""
    from scipy.optimize import lsq_linear

    design = np.column_stack([np.ones(len(probabilities)), *scores.values()])
    centre = np.array([0, *(STAND_INS[name] for name in scores)])
    lowest = np.array([-np.inf, *(LEAST_WEIGHTS.get(name, 0) for name in scores)])
    precision = STAND_IN_PRECISION * np.diag([1e-3, *np.ones(len(scores))])
    weights = np.maximum(lowest, 0)
    for _ in range(30):
        fitted = expit(design @ weights)
        gradient = design.T @ (sizes * (probabilities - fitted)) - precision @ (weights - centre)
        root = np.linalg.cholesky((design.T * (sizes * fitted * (1 - fitted))) @ design + precision)
        step = lsq_linear(root.T, np.linalg.solve(root, gradient), (lowest - weights, np.inf), "bvls").x
        weights += step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-3:
            break
    return dict(zip(scores, weights[1:], strict=True))
