"""Learning a change point model from likely cases whose onsets are unknown, by EM (Dempster, Laird and Rubin 1977).

The constants were set by judgement, and checked on the simulations of benchmarks/onset.py.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from phenomix.models.phenotyper.onset.changepoint import (
    AFTER,
    AT_ONSET,
    BEFORE,
    GAPS_AVERAGED,
    ChangePoint,
    Gaps,
    Places,
    by_marker,
    count_outcomes,
    log_bernoulli,
)
from phenomix.models.phenotyper.onset.visits import Visits
from phenomix.models.tfidf import with_values

MAX_MARKERS = 30  # Bounds the time. Weaker tokens than the best 30 mostly repeat them.
MIN_Z = 3.5  # A marker's z-score between cases and controls. About 2 in 10,000 unrelated tokens pass.
MIN_GAIN = 5.0  # In log likelihood. A marker whose rates change by less marks who gets the condition, and not when.
PRIOR_VISITS = 10  # Each rate is shrunk towards a better-known one, as if by this many visits.
ONSET_PRIOR_VISITS = 1  # Less at the onset, so that a code which is always given there is learned as certain.
N_ITERATIONS = 20
REWEIGHT_EVERY = 5  # Iterations between updates of the markers' powers, which cost the most.
# A power of the whole likelihood, for what the model leaves out. At 1, intervals covered 88% where codes come late.
LEARNING_RATE = 0.8
CASE_LIMITS = 0.5, 0.98  # For the probability that a likely case is one, since the scores may be miscalibrated.
START_PREVALENT, PREVALENT_LIMITS = 0.1, (0.01, 0.9)
AT_VISIT_GRID = np.linspace(0.05, 0.9, 18)  # Short of 0 and 1, from which EM could never return.
MAX_P_AT_VISIT = 0.98
AT_VISIT_LEANING = 2.0  # A log prior per unit. Evenly spaced visits cannot tell, and then the visit's own day is given.


class Sample(NamedTuple):
    cases: Visits
    probability: np.ndarray  # That each is a case.
    controls: Visits


def fit_onset(sample: Sample) -> ChangePoint:
    """Without a reviewer's dates."""
    return fit_change_point(sample, enriched_tokens(sample))


def enriched_tokens(sample: Sample) -> np.ndarray:
    """The tokens that the cases have at more of their visits than the controls, best first by Welch's statistic."""
    (case_mean, case_error), (control_mean, control_error) = map(_mean_root_rate, (sample.cases, sample.controls))
    return strongest((case_mean - control_mean) / np.sqrt(case_error + control_error + 1e-12))


def strongest(z_scores: np.ndarray) -> np.ndarray:
    best = np.argsort(-z_scores, kind="stable")[:MAX_MARKERS]
    return best[z_scores[best] > MIN_Z]


def fit_change_point(sample: Sample, markers: np.ndarray, known: Places | None = None) -> ChangePoint:
    """`known` is 1 at the place of each onset that a reviewer has dated, and 0 throughout for the other patients."""
    cases, controls = sample.cases, sample.controls
    outcomes = cases.outcomes(markers)
    control_rates = _pooled_rates(count_outcomes(controls.outcomes(markers), np.ones(len(controls))))
    gaps = Gaps.of(cases, typical_gap := _typical_gap(cases))
    odds_against = 1 / sample.probability.clip(*CASE_LIMITS) - 1

    if known is None:
        rates = _starting_rates(cases, markers, outcomes, control_rates)
    else:
        rates = _rates(outcomes, known.phases(cases), control_rates)
    model = ChangePoint(markers, rates, np.ones(len(markers)), typical_gap, START_PREVALENT, AT_VISIT_GRID.mean())
    for iteration in range(1, N_ITERATIONS + 1):
        joint = model.joint(cases, gaps, outcomes)
        # A patient who is no case never changes, and so has the likelihood of an onset after the last visit.
        no_case = odds_against * model.prior(cases, gaps).total(cases) * joint.unseen / gaps.edge
        posterior = joint.over(joint.total(cases) + no_case, cases)
        p_at_visit = _best_p_at_visit(cases, posterior, model.p_at_visit)
        if known is not None:
            undated = posterior.over(np.where(known.total(cases) > 0, np.inf, 1), cases)
            posterior = Places(*map(np.add, undated, known))
        phases = posterior.phases(cases)
        p_prevalent = np.clip(posterior.prevalent.sum() / posterior.total(cases).sum(), *PREVALENT_LIMITS)
        rates = _rates(outcomes, phases, control_rates)
        powers = model.powers if iteration % REWEIGHT_EVERY else _powers(outcomes, phases, rates)
        model = ChangePoint(markers, rates, powers, typical_gap, p_prevalent, p_at_visit)
    kept = _changing(model.rates)
    # If every onset is at a visit, its gap is like the ones averaged before it, and the mode is only n / (n + 1).
    p_at_visit = min(model.p_at_visit * (GAPS_AVERAGED + 1) / GAPS_AVERAGED, MAX_P_AT_VISIT)
    powers = LEARNING_RATE * model.powers[kept]
    return ChangePoint(markers[kept], model.rates[:, kept], powers, typical_gap, model.p_prevalent, p_at_visit)


def _mean_root_rate(visits: Visits) -> tuple[np.ndarray, np.ndarray]:
    """By token: the mean over patients of the root of its rate a visit, and that mean's squared standard error."""
    counts, n = visits.token_visits, max(len(visits.patients), 1)
    rates = counts.data / np.repeat(visits.n_visits, np.diff(counts.indptr))
    mean, mean_square = (with_values(counts, values).sum(axis=0) / n for values in (np.sqrt(rates), rates))
    # One more patient at the mean rate of those who have it, or a token that all have alike would have no variance.
    return mean, (mean_square - mean**2 + mean_square / n).clip(min=0) / n


def _typical_gap(visits: Visits) -> float:
    """The mean days between visits, or a year if nobody came twice."""
    gaps = np.diff(visits.day)[visits.number[1:] > 0]
    return float(gaps.mean()) if len(gaps) else 365.0


def _shrunk(counts: np.ndarray, towards: np.ndarray, n_visits: float = PRIOR_VISITS) -> np.ndarray:
    """The posterior mean of each rate under a beta prior."""
    return (counts[..., 1] + n_visits * towards) / (counts.sum(axis=-1) + n_visits)


def _pooled_rates(counts: np.ndarray, n_visits: float = PRIOR_VISITS) -> np.ndarray:
    """Each history's rate, shrunk towards the marker's over all histories, which has Jeffreys's prior."""
    overall = counts.sum(axis=1, keepdims=True) + 0.5
    return _shrunk(counts, overall[..., 1] / overall.sum(axis=-1), n_visits)


def _starting_rates(cases: Visits, markers: np.ndarray, outcomes: csr_array, control_rates: np.ndarray) -> np.ndarray:
    """A case starts like a control, and ends like the cases as a whole. The onset leans to the best marker's debut.

    That start matters for a sign that occurs once and alone, whose likelihood is about the same as onset or as not.
    """
    overall = np.maximum(_pooled_rates(count_outcomes(outcomes, np.ones(len(cases)))), control_rates)
    best = cases.tokens[:, markers[:1]].sum(axis=1)
    at_debut = _pooled_rates(count_outcomes(outcomes, best * (cases.running_total(best) == 1)))
    return np.stack([control_rates, np.maximum((at_debut + overall) / 2, overall), overall])


def _rates(outcomes: csr_array, phases: np.ndarray, control_rates: np.ndarray) -> np.ndarray:
    """The M step. A marker may only rise at the onset, and it stays level unless the rise is clear."""
    counts = np.stack([count_outcomes(outcomes, weights) for weights in phases.T])
    before = _shrunk(counts[BEFORE], control_rates)
    after = np.maximum(_pooled_rates(counts[AFTER]), before)
    # Without this bound, dating every onset one visit too early would fit just as well.
    at_onset = np.maximum(_pooled_rates(counts[AT_ONSET], ONSET_PRIOR_VISITS), after)
    rates = np.stack([before, at_onset, after])
    level = _shrunk(counts.sum(axis=0), control_rates)
    gain = (counts * (log_bernoulli(rates) - log_bernoulli(level))).sum(axis=(0, 2, 3))
    return np.where(gain[:, None] > MIN_GAIN, rates, before)


def _powers(outcomes: csr_array, phases: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Each marker's weight in a composite likelihood: 1 over the sum of its correlations with all, given the phase.

    So k markers that always come together count as one.
    """
    covariance = np.eye(rates.shape[1])  # One imaginary visit, so that no variance is 0.
    for phase_rates, weights in zip(rates, phases.T, strict=True):
        residuals = by_marker(outcomes, np.stack([-phase_rates, 1 - phase_rates], axis=-1))
        covariance += (weights * residuals.T) @ residuals
    deviations = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(deviations, deviations)
    return 1 / (correlation @ _changing(rates)).clip(min=1)


def _changing(rates: np.ndarray) -> np.ndarray:
    return (rates != rates[BEFORE]).any(axis=(0, 2))


def _best_p_at_visit(visits: Visits, posterior: Places, current: float) -> float:
    """By its posterior mode. An onset that falls between visits tends to fall in a long gap, and one at a visit not."""
    in_gap, at_visit = visits.total(posterior.in_gap), visits.total(posterior.at_visit)
    grid = AT_VISIT_GRID[:, None]
    relative = 1 + at_visit * (grid / current - 1) + in_gap * ((1 - grid) / (1 - current) - 1)
    return float(AT_VISIT_GRID[np.argmax(np.log(relative).sum(axis=1) + AT_VISIT_LEANING * AT_VISIT_GRID)])
