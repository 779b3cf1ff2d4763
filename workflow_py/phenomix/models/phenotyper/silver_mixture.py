"""A two-class latent class regression (Dayton and Macready 1988) of the seeds' count on the rest of the record.

    P(case)        = logistic(intercept + slope * evidence + length_slope * length)
    count | class  ~ a hurdle negative binomial (Mullahy 1986), whose log mean is linear in length

`evidence` scores the record without its seeds, and `length` is its log length without them. The model is conditional
on both, so it assumes nothing about their distributions. The hurdle adds a shift to the negative binomial's log-odds
of a count above zero. With no shift the counts are plain negative binomial. With a large one, a seed is recorded once
or not at all, or else everyone was picked for having it. So dense and sparse counts are one model.

Two things identify the classes: repeated seeds, and a share of seeded patients that levels off as the evidence grows.
Where neither does, the priors decide, and the posterior is as wide as they are. The priors and other constants were
chosen on the cohorts and simulations that docs/results/no-labels.md names.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from phenomix.models.phenotyper.special import expit, log_expit, logit

# The likelihood is tempered to count for no more seeded patients than this (a power posterior; Miller and Dunson 2019).
# No model of counts is exact, and in a huge cohort its slightest misfit would outweigh every prior.
MOST_SEEDED = 2000
COUNT_STEP, LENGTH_STEP, EVIDENCE_STEP = 0.2, 0.5, 0.4  # Patients are pooled in cells this wide, on log scales.
STARTS = 0.6, 0.04  # The search starts with these shares of the seeded patients as cases: most of them, and very few.
MAX_ITERATIONS, TOLERANCE = 60, 2e-3  # The tolerance is on the log posterior.
DIFFERENCE = 1e-6  # The step of the numerical derivatives.


class Dependence(NamedTuple):
    """How far a control who resembles the cases gathers seeds too, as shares of the evidence's log-odds."""

    on_hurdle: float
    on_mean: float


# Controls who were investigated for a condition have its seeds and its context, and so do mild cases. The data hardly
# tell the two apart, and an estimated dependence swung between extremes. So the posterior is an even average of these.
DEPENDENCES = Dependence(0, 0.05), Dependence(0.25, 0.2)


class Parameters(NamedTuple):
    """Arrays with a row for each point that is being tried. The last four have a column for controls, then cases."""

    intercept: np.ndarray
    slope: np.ndarray
    length_slope: np.ndarray
    log_means: np.ndarray
    elasticities: np.ndarray  # The slopes of the log means in length.
    log_shapes: np.ndarray
    hurdle_shifts: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> Self:
        rows = np.atleast_2d(points)
        return cls(*(rows[:, start:stop] for start, stop in pairwise([0, 1, 2, 3, 5, 7, 9, 11])))


class Records(NamedTuple):
    """Patients, or cells of like patients."""

    counts: np.ndarray
    lengths: np.ndarray
    evidence: np.ndarray  # Standardised.
    sizes: np.ndarray  # The patients that each row stands for.

    @property
    def n_seeded(self) -> float:
        return self.sizes @ (self.counts > 0)

    @property
    def seeded_share(self) -> float:
        return (self.n_seeded + 0.5) / (self.sizes.sum() + 1)


class Mixture(NamedTuple):
    probabilities: np.ndarray  # Of each patient being a case.
    logit_prevalence: float
    sd: float  # Of `logit_prevalence`, if the model holds.
    sensitivity: float  # The chance that a case of average length has a seed.


class Expansion(NamedTuple):
    """The log posterior about a point, to second order."""

    point: np.ndarray
    log_density: float
    gradient: np.ndarray
    information: np.ndarray


def fit_mixture(patients: Records) -> Mixture:
    patients = patients._replace(lengths=patients.lengths - np.average(patients.lengths, weights=patients.sizes))
    cells = _pooled(patients)
    fits = [Posterior(cells, dependence).laplace(patients) for dependence in DEPENDENCES]
    probabilities, logits, sds, sensitivities = map(np.array, zip(*fits, strict=True))
    sd = np.sqrt(np.mean(sds**2) + logits.var())
    # A posterior that seems wider than the prior has a mode on a flat ridge, which says little, so the prior returns.
    centre, scale = _prevalence_prior(cells)
    kept = min(1, np.sqrt(3) * scale / sd)  # That is the SD of Student's t with three degrees of freedom.
    log_odds = centre + kept**2 * (logit(expit(logits).mean()) - centre)
    return Mixture(probabilities.mean(axis=0), log_odds, kept * sd, sensitivities.mean())


class Posterior:
    def __init__(self, cells: Records, dependence: Dependence) -> None:
        self.cells, self.dependence = cells, dependence
        self.weights = cells.sizes * min(1, MOST_SEEDED / max(cells.n_seeded, 1))

    def laplace(self, patients: Records) -> Mixture:
        """The estimates at the highest mode, and the prevalence's SD by the delta method."""
        modes = (self.mode(_start(self.cells, share)) for share in STARTS)
        mode = max(modes, key=lambda each: each.log_density)
        nearby = _logit_prevalence(Parameters.of(_neighbours(mode.point)), self.cells)
        gradient = (nearby[1:] - nearby[0]) / DIFFERENCE
        variance = gradient @ np.linalg.solve(mode.information, gradient)

        parameters = Parameters.of(mode.point)
        controls, cases = _log_joint(parameters, patients, self.dependence)
        sensitivity = expit(_logit_sensitivity(parameters)).item()
        return Mixture(expit(cases - controls)[0], nearby[0], np.sqrt(variance), sensitivity)

    def expansion(self, point: np.ndarray) -> Expansion:
        """The information is the outer product of the scores (Berndt, Hall, Hall and Hausman 1974)."""
        parameters = Parameters.of(_neighbours(point))
        likelihoods = np.logaddexp(*_log_joint(parameters, self.cells, self.dependence))  # Points by cells.
        residuals = _prior_residuals(parameters, self.cells)
        scores, jacobian = ((values[1:] - values[0]) / DIFFERENCE for values in (likelihoods, residuals))
        return Expansion(
            point,
            log_density=likelihoods[0] @ self.weights - residuals[0] @ residuals[0] / 2,
            gradient=scores @ self.weights - jacobian @ residuals[0],
            information=(scores * self.weights) @ scores.T + jacobian @ jacobian.T + 0.01 * np.eye(len(point)),
        )

    def mode(self, start: np.ndarray) -> Expansion:
        """Fisher scoring, with steps of at most 1 that are halved until they gain."""
        here = self.expansion(start)
        for _ in range(MAX_ITERATIONS):
            step = np.linalg.solve(here.information, here.gradient)
            step /= max(1, np.abs(step).max())
            while not (there := self.expansion(here.point + step)).log_density > here.log_density:
                step /= 2
                if not np.abs(step).max() > DIFFERENCE:
                    return here
            if there.log_density - here.log_density < TOLERANCE:
                return there
            here = there
        return here


def hurdle_log_pmf(counts: np.ndarray, log_mean: np.ndarray, log_shape: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """A negative binomial truncated at zero, times the chance of any count, whose log-odds are moved by `shift`."""
    shape = np.exp(log_shape)
    distinct, position = np.unique(counts, return_inverse=True)
    coefficient = (gammaln(distinct + shape) - gammaln(shape) - gammaln(distinct + 1))[..., position]
    against_none = coefficient + counts * log_expit(log_mean - log_shape) + shift * (counts > 0)
    return against_none + log_expit(-_logit_any(log_mean, log_shape) - shift)


def _logit_any(log_mean: np.ndarray, log_shape: np.ndarray) -> np.ndarray:
    """The log-odds that a negative binomial count is above zero."""
    log_none = np.exp(log_shape) * log_expit(log_shape - log_mean)
    return np.log(-np.expm1(log_none)) - log_none


def _class_log_odds(parameters: Parameters, records: Records) -> np.ndarray:
    """Of being a case, before the seeds are seen."""
    return parameters.intercept + parameters.slope * records.evidence + parameters.length_slope * records.lengths


def _log_joint(parameters: Parameters, records: Records, dependence: Dependence) -> tuple[np.ndarray, np.ndarray]:
    """log P(class, count | length, evidence) as points by records, for controls and for cases."""

    def of_counts(column: list[int], resemblance: np.ndarray | float) -> np.ndarray:
        log_mean = parameters.log_means[:, column] + parameters.elasticities[:, column] * records.lengths
        log_mean += dependence.on_mean * resemblance
        shift = parameters.hurdle_shifts[:, column] + dependence.on_hurdle * resemblance
        return hurdle_log_pmf(records.counts, log_mean, parameters.log_shapes[:, column], shift)

    log_odds = _class_log_odds(parameters, records)
    log_control = log_expit(-log_odds)
    controls, cases = of_counts([0], parameters.slope * records.evidence), of_counts([1], 0)
    return log_control + controls, log_control + log_odds + cases


def _logit_prevalence(parameters: Parameters, records: Records) -> np.ndarray:
    prevalence = expit(_class_log_odds(parameters, records)) @ records.sizes / records.sizes.sum()
    return logit(np.clip(prevalence, 1e-9, 1 - 1e-9))


def _logit_sensitivity(parameters: Parameters) -> np.ndarray:
    return (_logit_any(parameters.log_means, parameters.log_shapes) + parameters.hurdle_shifts)[:, 1]


def _prior_residuals(parameters: Parameters, records: Records) -> np.ndarray:
    """Points by priors. The log prior is minus half the sum of their squares."""
    control_mean, case_mean = parameters.log_means.T
    control_elasticity, case_elasticity = parameters.elasticities.T
    control_shape, case_shape = parameters.log_shapes.T
    control_shift, case_shift = parameters.hurdle_shifts.T
    usual_prevalence, scale = _prevalence_prior(records)
    share = records.seeded_share
    usual_sensitivity = logit(share + 0.65 * (1 - share)) + np.logaddexp(0, case_mean)
    residuals = [
        _student((_logit_prevalence(parameters, records) - usual_prevalence) / scale, 3),
        # A seed that occurs once finds about two thirds of the cases, and one that is repeated finds more.
        _student((_logit_sensitivity(parameters) - usual_sensitivity) / 0.6, 6),
        # Cases have some twenty times as many seeds as controls, and seldom under eight times.
        (case_mean - control_mean - 3) / 3,
        np.logaddexp(0, (2.5 - case_mean + control_mean) / 0.4),
        # The evidence is informative, and cases have somewhat longer records.
        (parameters.slope[:, 0] - 0.8) / 0.5,
        (parameters.length_slope[:, 0] - 0.25) / 0.3,
        # Counts grow more slowly than length does, and are overdispersed, most of all among controls.
        (control_elasticity - 0.6) / 0.3,
        (case_elasticity - control_elasticity) / 0.2,
        control_shape / 0.7,
        (case_shape - control_shape - 0.5) / 0.5,
        # There is usually no hurdle, but it may be of any height. It comes from how records are kept, not from class.
        _student(control_shift / 0.7, 1),
        (case_shift - control_shift) / 0.2,
    ]
    return np.column_stack(residuals)


def _prevalence_prior(records: Records) -> tuple[float, float]:
    """The centre and scale of its log-odds. A condition is about as common as a seed that occurs once.

    Where seeds are often repeated, having one means less, and the counts themselves say more.
    """
    share = records.seeded_share
    repeated = records.sizes @ (records.counts > 1) / max(records.n_seeded, 1)
    capped = share / (1 + share**3 * 2 / 3)  # The share itself while it is small, and 60% if everyone has a seed.
    return logit(capped) + 0.2 - 2 * repeated, 0.7 + 0.5 * repeated


def _student(deviation: np.ndarray, degrees_of_freedom: float) -> np.ndarray:
    """The residual at which a normal density has fallen as far as Student's t has at `deviation`."""
    return np.sign(deviation) * np.sqrt((degrees_of_freedom + 1) * np.log1p(deviation**2 / degrees_of_freedom))


def _neighbours(point: np.ndarray) -> np.ndarray:
    """The point itself, then a small step from it along each axis."""
    return np.vstack([point, point + DIFFERENCE * np.eye(len(point))])


def _pooled(patients: Records) -> Records:
    """Like patients as one row, which makes the likelihood several times cheaper."""
    scaled = np.log1p(patients.counts) / COUNT_STEP, patients.lengths / LENGTH_STEP, patients.evidence / EVIDENCE_STEP
    bins = np.rint(scaled).astype(int)
    bins -= bins.min(axis=1, keepdims=True)
    numbers = np.ravel_multi_index(tuple(bins), bins.max(axis=1) + 1)
    sizes = np.bincount(numbers, patients.sizes)
    sums = [np.bincount(numbers, patients.sizes * column) for column in patients[:3]]
    counts, lengths, evidence = np.array(sums)[:, sizes > 0] / sizes[sizes > 0]
    return Records(np.rint(counts), lengths, evidence, sizes[sizes > 0])


def _start(cells: Records, case_share: float) -> np.ndarray:
    """Rough moments, taking as cases that share of the seeded patients who have the most seeds."""
    share = cells.seeded_share
    order = np.argsort(-cells.counts, kind="stable")
    counts, sizes = cells.counts[order], cells.sizes[order]
    cases = np.clip(max(case_share * cells.n_seeded, 2) - (np.cumsum(sizes) - sizes), 0, sizes)
    controls = sizes - cases

    repeats = np.maximum(counts - 1, 0)
    mean_repeats = sizes @ repeats / max(cells.n_seeded, 1) + 0.02
    case_mean = np.log(cases @ repeats / cases.sum() + 0.05)
    control_mean = np.log(controls @ counts / max(controls.sum(), 1) + 0.1 * share)
    if share > 0.9:  # The hurdle must explain why so few have no seed,
        shift = max(logit(share) - np.log(mean_repeats), 0)
    else:  # or else why so few have two.
        shift = max(np.log(0.5 / mean_repeats), 0)
        control_mean -= shift
    log_means = min(control_mean, case_mean - 1.5), case_mean
    return np.r_[logit(case_share * share), 1, 0, log_means, 0.6, 0.6, 0.5, 0.5, shift, shift]
