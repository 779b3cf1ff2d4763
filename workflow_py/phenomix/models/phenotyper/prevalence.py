"""The posterior of each condition's prevalence, given its labels and how they were drawn.

A patient is a case with chance p = ceiling * logistic(slope * score + intercept), and the prevalence is the mean of p
over the cohort. A label y has the likelihood

    p^y (1 - p)^(1 - y)                                          if the chart was drawn at random or by its record
    (p / prevalence)^y ((1 - p) / (1 - prevalence))^(1 - y)      if cases and controls were sought apart

(Lancaster and Imbens 1996). Under the second, the share of cases among the labels says nothing about the prevalence.
What does is how many unread patients score as the cases do.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from phenomix.models.phenotyper.accuracy import ranks_among
from phenomix.models.phenotyper.special import expit, log_expit, logit
from phenomix.records.sampling import CASE_CONTROL, RANDOM

LOG_ODDS = np.linspace(-11, 8, 951)  # The prevalences that a posterior is worked out for.
STEP = LOG_ODDS[1] - LOG_ODDS[0]
STRIDE = 10
COARSE = LOG_ODDS[::STRIDE]  # A log likelihood is smooth, so it is evaluated at these and interpolated.
N_BINS = 200  # Of scores.
# The rest were chosen on the validation patients of five real cohorts, and on simulations from 0.3% to 70%.
LOG_SLOPES, LOG_SLOPE_SD = np.linspace(-0.9, 0.9, 7), 0.35  # Few labels leave the scale of the scores this unsure.
# Of the Beta prior. With 1/3, the median is about the sample's own proportion however rare the condition (Kerman 2011).
SHAPES = 1 / 3, 3 / 4
SPREADS = np.array([0.6, 0.8, 1.1, 1.6, 2.4])  # Equally likely SDs of the log-odds of a study's conditions.
OUTLIERS = 0.1  # The chance that a condition is unlike the others.
# The estimate without labels may be far off, so it is a t distribution, scaled to about the normal's 95% interval.
TAIL, T_SCALE = 4, 0.8
# Not all who score like the surest cases of a rare condition are cases, and a few controls cannot show how many.
# The likeliest ceiling rises through CEILINGS as the cases' mean rank in the cohort rises through CASE_RANKS.
CASE_RANKS, CEILINGS, CEILING_FACTORS = (0.78, 0.92), (0.35, 1), np.array([0.7, 1, 1.4])
CEILING_FADE = 5  # The ceiling nears 1 as (1 - prevalence) to this power nears 0, so it is always above the prevalence.
# Charts that are not random tell the prevalence only through the logistic form, which is never exact.
MODELLED_WEIGHT, CASES_ALONE_WEIGHT = 0.7, 0.4
# Beside labels, the estimate without them is taken to be this much less precise, and this often beside the point.
SILVER_INFLATION, SILVER_FAILURES = 1.3, 0.15
# The stack was fitted to the same labels, so the interval comes from the posterior to this power. At 1 it covered 90%.
INTERVAL_POWER = 0.75


class Evidence(NamedTuple):
    """What is known of one condition. The scores are out of fold."""

    cohort: np.ndarray  # The scores of a random part of the cohort, or of all of it.
    scores: np.ndarray  # Those of labelled patients.
    labels: np.ndarray
    designs: np.ndarray  # How each was drawn.
    unscored: tuple[int, int]  # Further cases and controls, whose folds were left out.
    n_patients: int  # Of the whole cohort.


class Unlabelled(NamedTuple):
    """The estimate without labels, as log-odds, and the probability that it is of the condition at all."""

    log_odds: float
    sd: float
    belief: float = 1


class Bins(NamedTuple):
    scores: np.ndarray
    sizes: np.ndarray


def estimates(evidence: Sequence[Evidence], silvers: Sequence[Unlabelled]) -> np.ndarray:
    """For each condition, the posterior median and 95% interval. A study's conditions inform each other's prior."""
    doubted = [
        Unlabelled(each.log_odds, SILVER_INFLATION * each.sd, (1 - SILVER_FAILURES) * each.belief) for each in silvers
    ]
    likelihoods = np.array([log_likelihood(each) for each in evidence]) + [_log_silver(each) for each in doubted]
    rows = []
    for each, log_posterior in zip(evidence, likelihoods + _log_pooled_priors(likelihoods), strict=True):
        estimate = _counting_the_read(each, _quantiles(log_posterior)[0])
        _, lower, upper = _quantiles(INTERVAL_POWER * log_posterior)
        rows.append([estimate, min(lower, estimate), max(upper, estimate)])
    return np.array(rows)


def _counting_the_read(evidence: Evidence, prevalence: float) -> float:
    """The charts that were read count as their labels say, so that the estimate becomes a count as all are read."""
    cases = evidence.labels.sum() + evidence.unscored[0]
    n_read = len(evidence.labels) + sum(evidence.unscored)
    if not (evidence.designs == CASE_CONTROL).any():
        expected = expit(evidence.scores + intercepts(evidence.cohort, np.array(prevalence))).sum()
        prevalence += (cases - expected - prevalence * sum(evidence.unscored)) / evidence.n_patients
    least, most = cases / evidence.n_patients, 1 - (n_read - cases) / evidence.n_patients
    return np.clip(np.clip(prevalence, least, most), *expit(LOG_ODDS[[0, -1]]))


def without_labels(silver: Unlabelled) -> np.ndarray:
    """The same three numbers for a condition that has no label."""
    return _quantiles(_log_silver(silver) + _log_prior())


def _quantiles(log_density: np.ndarray) -> np.ndarray:
    posterior = softmax(log_density)
    return expit(np.interp([0.5, 0.025, 0.975], posterior.cumsum() - posterior / 2, LOG_ODDS))


def table(conditions: list[str], estimates: np.ndarray, bases: list[str], stated: Mapping[str, float]) -> pd.DataFrame:
    """`prevalence, lower, upper, basis` by condition. What the user has `stated` takes the place of an estimate."""
    rows = pd.DataFrame(estimates, conditions, ["prevalence", "lower", "upper"]).assign(basis=bases)
    for condition in stated.keys() & set(conditions):
        rows.loc[condition] = [*[stated[condition]] * 3, "stated"]
    return rows


def intercepts_of(scores: np.ndarray, prevalences: pd.Series) -> np.ndarray:
    """Each condition's intercept, given the cohort's scores as patients by conditions."""
    return np.array([intercepts(*pair) for pair in zip(scores.T, prevalences, strict=True)])


def intercepts(cohort: np.ndarray, prevalences: np.ndarray) -> np.ndarray:
    """For each prevalence, the b at which the mean of logistic(score + b) over the cohort equals it."""
    return _intercepts(binned(cohort), prevalences)


def _intercepts(cohort: Bins, prevalences: np.ndarray) -> np.ndarray:
    scores, sizes = cohort
    trials = np.linspace(-16 - scores.max(), 16 - scores.min(), 200)
    return np.interp(logit(prevalences), logit(expit(trials[:, None] + scores) @ sizes / sizes.sum()), trials)


def log_likelihood(evidence: Evidence) -> np.ndarray:
    """At each of LOG_ODDS, averaged over the slope and, for case-control labels, over the ceiling."""
    cohort, scores, labels, designs, unscored, n_patients = evidence
    modelled = MODELLED_WEIGHT if (labels == 0).any() else CASES_ALONE_WEIGHT
    case_control, weights = designs == CASE_CONTROL, np.where(designs == RANDOM, 1, modelled)
    cases, controls = (binned(scores[labels == label], weights[labels == label]) for label in (1, 0))
    ceilings = _ceilings(cohort, scores[labels == 1]) if case_control.any() else np.ones(1)
    slope_prior = -((LOG_SLOPES / LOG_SLOPE_SD) ** 2) / 2
    everyone = binned(cohort)
    by_slope = np.array([_of_labels(everyone, cases, controls, slope, ceilings) for slope in np.exp(LOG_SLOPES)])
    prospective = np.logaddexp.reduce(by_slope @ _interpolation() + slope_prior[:, None])
    sought = np.array([(labels[case_control] == label).sum() for label in (1, 0)])
    total = prospective - _log_binomial(*(modelled * sought))
    if (designs == RANDOM).all():
        total += _log_binomial(*unscored)
    # There are no fewer cases, or controls, than were found. A step's leeway leaves some of the grid if that is all.
    least, most = logit(np.array([sought[0], n_patients - sought[1]]) / n_patients).clip(*LOG_ODDS[[0, -1]])
    return np.where((least - STEP < LOG_ODDS) & (most + STEP > LOG_ODDS), total, -np.inf)


@cache
def _interpolation() -> np.ndarray:
    """The matrix that takes values at COARSE to their cubic spline at LOG_ODDS."""
    from scipy.interpolate import CubicSpline

    return CubicSpline(COARSE, np.eye(len(COARSE)), axis=1)(LOG_ODDS)


def _ceilings(cohort: np.ndarray, case_scores: np.ndarray) -> np.ndarray:
    """Three that are equally likely. They are low where the scores hardly tell patients apart."""
    rank = ranks_among(case_scores, cohort).mean() if len(case_scores) else 1
    return np.minimum(np.interp(rank, CASE_RANKS, CEILINGS) * CEILING_FACTORS, 1)


def _of_labels(cohort: Bins, cases: Bins, controls: Bins, slope: float, ceilings: np.ndarray) -> np.ndarray:
    """The log of prod p^y (1 - p)^(1 - y) at each of COARSE, averaged over `ceilings`."""
    prevalence = expit(COARSE)
    ceiling = 1 - (1 - ceilings[:, None]) * (1 - prevalence) ** CEILING_FADE
    shifts = _intercepts(Bins(slope * cohort.scores, cohort.sizes), prevalence / ceiling)[..., None]
    ceiling = ceiling[..., None]
    of_cases = (np.log(ceiling) + log_expit(shifts + slope * cases.scores)) @ cases.sizes
    of_controls = np.log(1 - ceiling + ceiling * expit(-shifts - slope * controls.scores) + 1e-300) @ controls.sizes
    return np.logaddexp.reduce(of_cases + of_controls)


def _log_binomial(cases: float, controls: float) -> np.ndarray:
    return cases * log_expit(LOG_ODDS) + controls * log_expit(-LOG_ODDS)


@cache
def _log_prior() -> np.ndarray:
    density = _log_binomial(*SHAPES)
    return density - logsumexp(density)


def _log_silver(silver: Unlabelled) -> np.ndarray:
    """What turns the prior into the estimate without labels."""
    if not np.isfinite(silver.sd):
        return np.zeros(len(LOG_ODDS))
    student = -(TAIL + 1) / 2 * np.log1p(((LOG_ODDS - silver.log_odds) / max(T_SCALE * silver.sd, STEP)) ** 2 / TAIL)
    ratio = np.exp(student - logsumexp(student) - _log_prior())
    return np.log(silver.belief * ratio + 1 - silver.belief + 1e-300)


def _log_pooled_priors(likelihoods: np.ndarray) -> np.ndarray:
    """Each condition's prior given all the others, if log-odds are normal about a common centre, with some outliers."""
    if len(likelihoods) == 1:
        return _log_prior()[None]
    components = _study_distributions()
    # Twenty cases can be sought only where there are twenty, so that much is no evidence about the other conditions.
    support = np.log(softmax(likelihoods, axis=1) @ components.T / (np.isfinite(likelihoods) @ components.T))
    others = support.sum(axis=0) - support + np.tile(_log_prior()[::STRIDE], len(SPREADS))
    return np.log(softmax(others, axis=1) @ components)


@cache
def _study_distributions() -> np.ndarray:
    """A row for each spread and centre: the distribution over LOG_ODDS of the conditions of such a study."""
    normals = softmax(-(((LOG_ODDS - COARSE[:, None]) / SPREADS[:, None, None]) ** 2) / 2, axis=2)
    return (1 - OUTLIERS) * normals.reshape(-1, len(LOG_ODDS)) + OUTLIERS * np.exp(_log_prior())


def binned(scores: np.ndarray, weights: np.ndarray | None = None, n_bins: int = N_BINS) -> Bins:
    """Many scores as the means and sizes of narrow bins."""
    weights = np.ones(len(scores)) if weights is None else weights
    if len(scores) <= n_bins:
        return Bins(scores, weights)
    bins = ((scores - scores.min()) * (n_bins / (np.ptp(scores) + 1e-9))).astype(int)
    sizes = np.bincount(bins, weights)
    return Bins(np.bincount(bins, weights * scores)[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0])
