"""The posterior of each condition's prevalence, given its labels and how they were drawn.

A patient is a case with chance p = logistic(slope * score + intercept), and the prevalence is the mean of p over the
cohort. A label y has the likelihood

    p^y (1 - p)^(1 - y)                                          if the chart was drawn at random or by its record
    (p / prevalence)^y ((1 - p) / (1 - prevalence))^(1 - y)      if cases and controls were sought apart

(Lancaster and Imbens 1996). Under the second, the share of cases among the labels says nothing about the prevalence.
What does is how many unread patients score as the cases do.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit, logsumexp, softmax

LOG_ODDS = np.linspace(-11, 8, 951)  # The prevalences that a posterior is worked out for.
COARSE = LOG_ODDS[::10]  # A log likelihood is smooth, so it is evaluated at these and interpolated.
LOG_SLOPES, LOG_SLOPE_SD = np.linspace(-0.9, 0.9, 7), 0.35
SHAPES = 0.5, 0.5  # Jeffreys's Beta prior.
SPREADS = np.array([0.5, 0.75, 1.1, 1.6, 2.4])
OUTLIERS = 0.1
TAIL = 4  # The degrees of freedom of the estimate without labels, which may be far off.
N_BINS = 200


class Evidence(NamedTuple):
    """What is known of one condition. The scores are out of fold."""

    cohort: np.ndarray  # The scores of a random part of the cohort, or of all of it.
    scores: np.ndarray  # Those of labelled patients.
    labels: np.ndarray
    case_control: np.ndarray  # Whether each label was sought for what it is.
    unscored: tuple[int, int] = (0, 0)  # Further cases and controls of a random sample.


class Unlabelled(NamedTuple):
    """The estimate without labels, as log-odds, and the probability that it is of the condition at all."""

    log_odds: float
    sd: float
    belief: float = 1


def posteriors(evidence: Sequence[Evidence], silvers: Sequence[Unlabelled]) -> np.ndarray:
    """Conditions by LOG_ODDS. The conditions of one study inform each other's prior."""
    likelihoods = np.array([log_likelihood(each) for each in evidence])
    from_silver = np.array([_log_silver(silver) for silver in silvers])
    return softmax(likelihoods + from_silver + _log_pooled_priors(likelihoods + from_silver), axis=1)


def without_labels(silver: Unlabelled) -> np.ndarray:
    return softmax(_log_silver(silver) + _log_prior())


def summary(posterior: np.ndarray) -> np.ndarray:
    """The median and the 95% interval."""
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
    scores, sizes = _binned(cohort)
    trials = np.linspace(-16 - scores.max(), 16 - scores.min(), 200)
    return np.interp(logit(prevalences), logit(expit(trials[:, None] + scores) @ sizes / sizes.sum()), trials)


def log_likelihood(evidence: Evidence) -> np.ndarray:
    """At each of LOG_ODDS, averaged over the slope, which few labels leave unsure."""
    from scipy.interpolate import CubicSpline

    cohort, scores, labels, case_control, unscored = evidence
    (case_scores, n_cases), (control_scores, n_controls) = (_binned(scores[labels == label]) for label in (1, 0))
    by_slope = []
    for slope in np.exp(LOG_SLOPES):
        shifts = intercepts(slope * cohort, expit(COARSE))[:, None]
        of_cases = log_expit(shifts + slope * case_scores) @ n_cases
        by_slope.append(of_cases + log_expit(-shifts - slope * control_scores) @ n_controls)
    by_slope = CubicSpline(COARSE, by_slope, axis=1)(LOG_ODDS)
    prospective = logsumexp(by_slope - ((LOG_SLOPES / LOG_SLOPE_SD) ** 2 / 2)[:, None], axis=0)
    sought = (labels[case_control] == 1).sum(), (labels[case_control] == 0).sum()
    return prospective + _log_binomial(*np.subtract(unscored, sought))


def _log_binomial(cases: float, controls: float) -> np.ndarray:
    return cases * log_expit(LOG_ODDS) + controls * log_expit(-LOG_ODDS)


def _log_prior() -> np.ndarray:
    density = _log_binomial(*SHAPES)
    return density - logsumexp(density)


def _log_silver(silver: Unlabelled) -> np.ndarray:
    """What the estimate without labels multiplies the prior by. It averages to 1."""
    if not np.isfinite(silver.sd):
        return np.zeros(len(LOG_ODDS))
    step = LOG_ODDS[1] - LOG_ODDS[0]
    student = -(TAIL + 1) / 2 * np.log1p(((LOG_ODDS - silver.log_odds) / max(silver.sd, step)) ** 2 / TAIL)
    ratio = np.exp(student - logsumexp(student + _log_prior()))
    return np.log(silver.belief * ratio + 1 - silver.belief + 1e-300)


def _log_pooled_priors(likelihoods: np.ndarray) -> np.ndarray:
    """Each condition's prior given all the others, if log-odds are normal about a common centre, with some outliers."""
    prior = np.exp(_log_prior())
    if len(likelihoods) == 1:
        return np.log(prior)[None]
    normals = softmax(-(((LOG_ODDS - COARSE[:, None]) / SPREADS[:, None, None]) ** 2) / 2, axis=2)
    components = (1 - OUTLIERS) * normals.reshape(-1, len(LOG_ODDS)) + OUTLIERS * prior
    support = np.log(softmax(likelihoods, axis=1) @ components.T)
    others = support.sum(axis=0) - support + np.tile(_log_prior()[::10], len(SPREADS))
    return np.log(softmax(others, axis=1) @ components)


def _binned(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Many scores as the means and sizes of narrow bins."""
    if len(scores) <= N_BINS:
        return scores, np.ones(len(scores))
    bins = ((scores - scores.min()) * (N_BINS / (np.ptp(scores) + 1e-9))).astype(int)
    sizes = np.bincount(bins)
    return np.bincount(bins, scores)[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]
