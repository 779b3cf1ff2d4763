"""A two-class latent class regression (Dayton and Macready 1988) of the seeds' count on the rest of the record.

    P(case)        = logistic(intercept + slopes . evidence + length_slope * length)
    count | class  ~ a hurdle negative binomial (Mullahy 1986), whose log mean is linear in length

`evidence` scores the record without its seeds, and `length` is its log length without them. The model is conditional
on both, so it assumes nothing about their distributions. The hurdle adds a shift to the negative binomial's log-odds
of a count above zero. With no shift the counts are plain negative binomial. With a large one, a seed is recorded once
or not at all, or else everyone was picked for having it. So dense and sparse counts are one model.

Two things identify the classes: repeated seeds, and a share of seed holders that levels off as the evidence grows.
Where neither does, the priors decide, and the posterior is as wide as they are. docs/no-labels.md says which cohorts
guided them.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, gammaln, log_expit, logit

# The likelihood is tempered to count for no more seed holders than this (a power posterior; Miller and Dunson 2019).
# No model of counts is exact, and in a huge cohort its slightest misfit would outweigh every prior.
MOST_HOLDERS = 2000
# Patients are pooled in cells this wide in log count, length and evidence. Finer cells changed no figure.
COUNT_STEP, LENGTH_STEP, EVIDENCE_STEP = 0.2, 0.5, 0.4
STARTS = 0.6, 0.04  # The search starts with these shares of the seed holders as cases: most of them, and very few.
MAX_ITERATIONS, TOLERANCE = 60, 2e-3  # The tolerance is on the log posterior.
DIFFERENCE = 1e-6  # The step of the numerical derivatives.


class Parameters(NamedTuple):
    """Each is a column, with a row for each point of the parameter space that is being tried."""

    intercept: np.ndarray
    length_slope: np.ndarray
    log_means: np.ndarray  # This and the next three have two columns: for controls, and for cases.
    elasticities: np.ndarray  # The slopes of the log means in length.
    log_shapes: np.ndarray
    hurdle_shifts: np.ndarray
    slopes: np.ndarray  # A column for each piece of evidence.

    @classmethod
    def of(cls, points: np.ndarray) -> Self:
        return cls(*np.split(np.atleast_2d(points), [1, 2, 4, 6, 8, 10], axis=1))


class Records(NamedTuple):
    """Patients, or cells of like patients."""

    counts: np.ndarray
    lengths: np.ndarray  # Centred.
    evidence: np.ndarray  # Patients by scores, each about standard.
    sizes: np.ndarray  # The patients that each row stands for.

    @property
    def n_holders(self) -> float:
        return self.sizes @ (self.counts > 0)

    @property
    def holder_share(self) -> float:
        return (self.n_holders + 0.5) / (self.sizes.sum() + 1)


class Mixture(NamedTuple):
    log_odds: np.ndarray  # Of each patient being a case.
    logit_prevalence: float
    sd: float  # Of `logit_prevalence`, if the model holds.
    sensitivity: float  # The chance that a case of average length has a seed.


def fit_mixture(
    counts: np.ndarray, lengths: np.ndarray, evidence: np.ndarray, slope_prior: np.ndarray, most_holders: float
) -> Mixture:
    """The posterior mode, with Laplace's approximation. `slope_prior` has a mean and an SD for each score."""
    patients = Records(counts, lengths - lengths.mean(), evidence, np.ones(len(counts)))
    posterior = Posterior(_pooled(patients), slope_prior, most_holders)
    modes = [posterior.mode(_start(posterior.cells, share, slope_prior[:, 0])) for share in STARTS]
    mode = max(modes, key=posterior.log_density)

    nearby = _logit_prevalence(Parameters.of(_neighbours(mode)), posterior.cells)
    gradient = (nearby[1:] - nearby[0]) / DIFFERENCE
    variance = gradient @ np.linalg.solve(posterior.derivatives(mode)[1], gradient)

    parameters = Parameters.of(mode)
    controls, cases = _log_joint(parameters, patients)
    return Mixture((cases - controls)[0], nearby[0], np.sqrt(variance), expit(_logit_sensitivity(parameters)).item())


class Posterior:
    def __init__(self, cells: Records, slope_prior: np.ndarray, most_holders: float) -> None:
        self.cells, self.slope_prior = cells, slope_prior
        self.weights = cells.sizes * min(1, most_holders / max(cells.n_holders, 1))

    def terms(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each point, the log likelihood of each cell and the standard normal residual of each prior."""
        parameters = Parameters.of(points)
        likelihoods = np.logaddexp(*_log_joint(parameters, self.cells))
        return likelihoods, _prior_residuals(parameters, self.cells, self.slope_prior)

    def log_density(self, point: np.ndarray) -> float:
        likelihoods, residuals = self.terms(point)
        return likelihoods[0] @ self.weights - residuals[0] @ residuals[0] / 2

    def derivatives(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and the information as the outer product of the scores (Berndt, Hall, Hall, Hausman 1974)."""
        likelihoods, residuals = self.terms(_neighbours(point))
        scores, jacobian = ((values[1:] - values[0]) / DIFFERENCE for values in (likelihoods, residuals))
        information = (scores * self.weights) @ scores.T + jacobian @ jacobian.T
        return scores @ self.weights - jacobian @ residuals[0], information + 0.01 * np.eye(len(point))

    def mode(self, point: np.ndarray) -> np.ndarray:
        """Fisher scoring, with steps of at most 1 that are halved until they gain."""
        height = self.log_density(point)
        for _ in range(MAX_ITERATIONS):
            gradient, information = self.derivatives(point)
            step = np.linalg.solve(information, gradient)
            step /= max(1, np.abs(step).max())
            while not (gain := self.log_density(point + step) - height) > 0:
                step /= 2
                if not np.abs(step).max() > DIFFERENCE:
                    return point
            point, height = point + step, height + gain
            if gain < TOLERANCE:
                break
        return point


def hurdle_log_pmf(counts: np.ndarray, log_mean: np.ndarray, log_shape: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """A negative binomial truncated at zero, times the chance of any count, whose log-odds are moved by `shift`."""
    shape = np.exp(log_shape)
    log_odds = _logit_any(log_mean, log_shape)
    distinct, position = np.unique(counts, return_inverse=True)
    coefficient = (gammaln(distinct + shape) - gammaln(shape) - gammaln(distinct + 1))[..., position]
    truncated = coefficient + counts * log_expit(log_mean - log_shape) - log_odds
    return np.where(counts > 0, truncated + log_odds + shift, 0) + log_expit(-log_odds - shift)


def _logit_any(log_mean: np.ndarray, log_shape: np.ndarray) -> np.ndarray:
    """The log-odds that a negative binomial count is above zero."""
    log_none = np.exp(log_shape) * log_expit(log_shape - log_mean)
    return np.log(-np.expm1(log_none)) - log_none


def _class_log_odds(parameters: Parameters, records: Records) -> np.ndarray:
    """Of being a case, before the seeds are seen."""
    return parameters.intercept + parameters.length_slope * records.lengths + parameters.slopes @ records.evidence.T


def _log_joint(parameters: Parameters, records: Records) -> tuple[np.ndarray, np.ndarray]:
    """log P(class, count | length, evidence) as points by records, for controls and for cases."""

    def of_counts(column: list[int]) -> np.ndarray:
        log_mean = parameters.log_means[:, column] + parameters.elasticities[:, column] * records.lengths
        log_shape, shift = parameters.log_shapes[:, column], parameters.hurdle_shifts[:, column]
        return hurdle_log_pmf(records.counts, log_mean, log_shape, shift)

    log_odds = _class_log_odds(parameters, records)
    log_control = log_expit(-log_odds)
    return log_control + of_counts([0]), log_control + log_odds + of_counts([1])


def _logit_prevalence(parameters: Parameters, records: Records) -> np.ndarray:
    return logit(expit(_class_log_odds(parameters, records)) @ records.sizes / records.sizes.sum())


def _logit_sensitivity(parameters: Parameters) -> np.ndarray:
    return (_logit_any(parameters.log_means, parameters.log_shapes) + parameters.hurdle_shifts)[:, 1]


def _prior_residuals(parameters: Parameters, records: Records, slope_prior: np.ndarray) -> np.ndarray:
    """Points by priors. The log prior is minus half the sum of their squares."""
    share = records.holder_share
    control_mean, case_mean = parameters.log_means.T
    control_elasticity, case_elasticity = parameters.elasticities.T
    control_shape, case_shape = parameters.log_shapes.T
    control_shift, case_shift = parameters.hurdle_shifts.T
    usual_sensitivity = logit(share + 0.55 * (1 - share)) + np.logaddexp(0, case_mean)
    residuals = [
        # A condition is about as common as its seeds, though the data can say otherwise.
        _student((_logit_prevalence(parameters, records) - np.log(share)) / 0.7, 3),
        # A seed that occurs once finds a little over half of the cases, and one that is repeated finds more.
        _student((_logit_sensitivity(parameters) - usual_sensitivity) / 0.6, 6),
        # Cases have some twenty times as many seeds as controls, and seldom under eight times.
        (case_mean - control_mean - 3) / 3,
        np.logaddexp(0, (2.5 - case_mean + control_mean) / 0.4),
        # Length says little about the class, and counts grow more slowly than it does.
        parameters.length_slope[:, 0] / 0.3,
        (control_elasticity - 0.6) / 0.3,
        (case_elasticity - control_elasticity) / 0.2,
        # Counts are overdispersed, in both classes alike.
        (control_shape - 0.5) / 0.7,
        (case_shape - control_shape) / 0.5,
        # There is usually no hurdle, but it may be of any height. It comes from how records are kept, not from class.
        _student(control_shift / 0.7, 1),
        (case_shift - control_shift) / 0.2,
    ]
    return np.column_stack([*residuals, (parameters.slopes - slope_prior[:, 0]) / slope_prior[:, 1]])


def _student(deviation: np.ndarray, degrees_of_freedom: float) -> np.ndarray:
    """The residual at which a normal density has fallen as far as Student's t has at `deviation`."""
    return np.sign(deviation) * np.sqrt((degrees_of_freedom + 1) * np.log1p(deviation**2 / degrees_of_freedom))


def _neighbours(point: np.ndarray) -> np.ndarray:
    """The point itself, then a small step from it along each axis."""
    return np.vstack([point, point + DIFFERENCE * np.eye(len(point))])


def _pooled(patients: Records) -> Records:
    """Like patients as one row, so that the cost of a fit hardly grows with the cohort."""
    scaled = [
        np.log1p(patients.counts) / COUNT_STEP,
        patients.lengths / LENGTH_STEP,
        *patients.evidence.T / EVIDENCE_STEP,
    ]
    bins = np.rint(scaled).astype(int)
    bins -= bins.min(axis=1, keepdims=True)
    _, cell, sizes = np.unique(
        np.ravel_multi_index(bins, bins.max(axis=1) + 1), return_inverse=True, return_counts=True
    )
    counts, lengths, *evidence = (
        np.bincount(cell, column) / sizes for column in (patients.counts, patients.lengths, *patients.evidence.T)
    )
    return Records(np.rint(counts), lengths, np.column_stack(evidence), sizes)


def _start(cells: Records, case_share: float, slopes: np.ndarray) -> np.ndarray:
    """Rough moments, taking as cases that share of the seed holders who have the most seeds."""
    share = cells.holder_share
    order = np.argsort(-cells.counts, kind="stable")
    counts, sizes = cells.counts[order], cells.sizes[order]
    cases = np.clip(max(case_share * cells.n_holders, 2) - (np.cumsum(sizes) - sizes), 0, sizes)
    controls = sizes - cases

    repeats = np.maximum(counts - 1, 0)
    mean_repeats = sizes @ repeats / max(cells.n_holders, 1) + 0.02
    case_mean = np.log(cases @ repeats / cases.sum() + 0.05)
    control_mean = np.log(controls @ counts / max(controls.sum(), 1) + 0.1 * share)
    if share > 0.9:  # The hurdle must explain why so few have no seed,
        shift = max(logit(share) - np.log(mean_repeats), 0)
    else:  # or else why so few have two.
        shift = max(np.log(0.5 / mean_repeats), 0)
        control_mean -= shift
    log_means = min(control_mean, case_mean - 1.5), case_mean
    return np.r_[logit(case_share * share), 0, log_means, 0.6, 0.6, 0.5, 0.5, shift, shift, slopes]
