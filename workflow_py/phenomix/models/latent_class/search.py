"""Local optimisation of a posterior, from one start or from many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from phenomix.io.errors import InputError
from phenomix.io.progress import progress
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.starts import UNKNOWN_INFORMATION, Start, informed_starts, random_starts

MAX_STEPS = 1000
# Twice the gain in log density that is too small for another step, in a search and for a maximum likelihood.
TOLERANCE, MLE_TOLERANCE = 1e-4, 1e-7
# The same for a large model's random starts, of which only the best are followed to the end.
ROUGH_TOLERANCE = 5e-3
# A table of twice as many rows is searched in a sample of this many, and the modes are then refined on all. So is one
# of many columns, in a sample of about this many cells, since its classes show in fewer rows.
SEARCH_ROWS, SEARCH_CELLS = 25_000, 600_000
# Maximum likelihood is first sought under this power of the prior. Without one, a rate can run off to 0 or 1 too early,
# where the gradient in its log-odds vanishes.
SEARCH_PRIOR_WEIGHT = 0.02
# Modes within this of the best under that prior are then freed of it, and at most this many modes are kept.
PROMISING, MAX_MODES = 3.0, 8
# Random starts take about this many nanoseconds for each gradient that a start needs, within these limits. They go on,
# up to the larger limit, until the best mode has been reached this often.
RANDOM_WORK, MIN_RANDOM, MAX_RANDOM, MIN_VISITS = 2.5e5, 8, 200, 5
MIRROR = np.array([1, 0])


@dataclass(eq=False)
class Mode:
    u: np.ndarray
    theta: np.ndarray
    log_density: float
    covariance: np.ndarray  # BFGS's estimate, until `polish` replaces it.
    converged: bool
    visits: int = 1
    mass: float = 0.0  # Its share of the posterior, by Laplace's approximation.
    polished: bool = False

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.pinv(self.covariance, hermitian=True)

    def holds(self, u: np.ndarray) -> bool:
        return bool((u - self.u) @ self.precision @ (u - self.u) < 2)


def optimise(
    posterior: Posterior, u: np.ndarray, covariance: np.ndarray, known: Sequence[Mode] = (), tolerance: float = 0.0
) -> Mode | None:
    """None if the density is not finite at the start, or if the way leads to a known mode."""
    tolerance = tolerance or (TOLERANCE if posterior.prior_weight else MLE_TOLERANCE)
    others = [(mode.u, mode.covariance, mode.log_density) for mode in known]
    u, covariance, value, gain, reached = posterior.native.optimise(u, covariance, others, tolerance, MAX_STEPS)
    if reached >= 0:
        known[reached].visits += 1
    if reached >= 0 or not (np.isfinite(value) and np.isfinite(covariance).all()):
        return None
    return Mode(u, posterior.theta(u[None])[0], value, covariance, converged=gain < 1e-2)


def optimise_from(
    posterior: Posterior, start: Start, known: Sequence[Mode] = (), tolerance: float = 0.0
) -> Mode | None:
    [u] = posterior.coordinates(start.theta[None])
    variances = 1 / (posterior.embedding**2 @ start.information * posterior.stretch(u) ** 2 + 1)
    return optimise(posterior, u, np.diag(variances), known, tolerance)


def continue_from(posterior: Posterior, source: Posterior, mode: Mode, known: Sequence[Mode] = ()) -> Mode | None:
    """Optimise from a mode of a related model, keeping what is known of the curvature in the parameters they share."""
    theta = posterior.specification.start.copy()
    here, there = posterior.specification.shared_with(source.specification)
    theta[here] = mode.theta[there]
    [u] = posterior.coordinates(theta[None], margin=1e-6)
    covariance = np.diag(1 / (UNKNOWN_INFORMATION * posterior.n_patients * posterior.stretch(u) ** 2 + 1))
    both = np.isin(here, posterior.prior.free) & np.isin(there, source.prior.free)
    new, old = np.searchsorted(posterior.prior.free, here[both]), np.searchsorted(source.prior.free, there[both])
    covariance[np.ix_(new, new)] = mode.covariance[np.ix_(old, old)] * (source.n_patients / posterior.n_patients)
    return optimise(posterior, u, covariance, known)


def polish(posterior: Posterior, mode: Mode) -> Mode:
    """With the Hessian in place of the search's rough curvature, and further on if that shows room."""
    for _ in range(0 if mode.polished else 3):
        scale = np.sqrt(np.diag(mode.covariance).clip(1e-300, 1))
        hessian = posterior.hessian(mode.u, 1e-4 * scale)
        if not np.isfinite(hessian).all():
            break
        values, vectors = np.linalg.eigh(-hessian)
        values = np.abs(values).clip(1e-2 if posterior.prior_weight else 1e-9)
        before, covariance = mode, vectors / values @ vectors.T
        mode = optimise(posterior, mode.u, covariance) or mode
        mode.covariance, mode.precision = covariance, vectors * values @ vectors.T
        mode.visits, mode.polished = before.visits, True
        if mode.log_density < before.log_density + 0.01:
            break
    return mode


def relabel(posterior: Posterior, mode: Mode, order: np.ndarray, known: Sequence[Mode] = ()) -> Mode | None:
    """The mode nearest to this one with its classes renumbered."""
    permuted = posterior.specification.permuted
    [u] = posterior.coordinates(permuted(mode.theta[None], order), margin=1e-9)
    # The curvature is carried over through the derivative of the renumbering, at the mode.
    moved = posterior.coordinates(permuted(posterior.theta(mode.u + 1e-4 * np.eye(len(u))), order), margin=1e-9)
    jacobian = ((moved - u) / 1e-4).clip(-10, 10)
    return optimise(
        posterior, u, jacobian.T @ mode.covariance @ jacobian + 1e-2 * np.eye(len(u)) / posterior.n_patients, known
    )


def follows_rule(posterior: Posterior, mode: Mode) -> bool:
    """With two classes, whether cases have more indicators than controls or, if there is none, are rarer."""
    return posterior.design.n_classes != 2 or bool(posterior.contrast(mode.theta[None])[0] >= 0)


def search(posterior: Posterior, steered: bool, rng: np.random.Generator, given: Iterable[Mode] = ()) -> list[Mode]:
    """Distinct modes, best first, beginning with those `given`. If priors or statuses steer, class labels matter."""
    patients, found = posterior.patients, list(given)
    if min(patients.n_rows, posterior.n_patients) > 2 * (size := min(SEARCH_ROWS, SEARCH_CELLS // len(patients.y))):
        sample = patients.sample(size)
        rough = posterior.related(sample.with_weights(sample.weights * posterior.n_patients / sample.weights.sum()))
        modes = search(rough, steered, rng)
        # A mode that trails by a tenth of a unit for each patient will not win on the whole table.
        for mode in (mode for mode in modes if mode.log_density > modes[0].log_density - 0.1 * posterior.n_patients):
            if follows_rule(rough, mode) or steered or mode is modes[0]:
                found += filter(None, [optimise(posterior, mode.u, mode.covariance, found)])
    elif posterior.flat:
        rough = posterior.varied(prior_weight=SEARCH_PRIOR_WEIGHT)
        modes = _multistart(rough, steered, rng, [])
        for mode in modes:
            freed = mode.log_density > modes[0].log_density - PROMISING
            mode.log_density = posterior(mode.u[None])[0][0]
            found += filter(None, [optimise(posterior, mode.u, mode.covariance) if freed else mode])
    else:
        found = _multistart(posterior, steered, rng, found)
    if not found:
        raise InputError("No fit has a finite likelihood. Check that the priors are in the table's units.")
    return _best_first(found)


def _multistart(posterior: Posterior, steered: bool, rng: np.random.Generator, found: list[Mode]) -> list[Mode]:
    patients, n_classes = posterior.patients, posterior.design.n_classes
    tolerance = ROUGH_TOLERANCE if n_classes > 2 and posterior.cost > RANDOM_WORK / 20 else TOLERANCE

    def try_from(start: Start) -> None:
        if not (mode := optimise_from(posterior, start, found[-50:] if n_classes == 2 else (), tolerance)):
            return
        if n_classes != 2 and (twins := [other for other in found if _alike(posterior, mode, other)]):
            twins[0].visits += 1
            return
        found.append(mode)
        if n_classes == 2 and (steered or not follows_rule(posterior, mode)):
            found.extend(filter(None, [relabel(posterior, mode, MIRROR, found)]))

    if n_classes == 1:
        try_from(next(random_starts(patients, rng)))
        return found
    for start in informed_starts(patients, rng):
        try_from(start)
    # Guesses at the cases serve two classes well, unless levels have no order or the very maximum is wanted.
    least = int(np.clip(RANDOM_WORK / posterior.cost, MIN_RANDOM, MAX_RANDOM))
    if n_classes == 2:
        wanted = posterior.specification.of_kind("item") or (posterior.flat and least > MIN_RANDOM)
        least = MIN_RANDOM * bool(wanted)
    starts = islice(random_starts(patients, rng), MAX_RANDOM if least else 0)
    for n_tried, start in enumerate(progress("Searching", starts, unit="starts", show=n_classes > 2), 1):
        try_from(start)
        if n_tried >= least and (n_classes == 2 or not found or _best_first(found)[0].visits >= MIN_VISITS):
            break
    return _best_first(found)[: MAX_MODES if n_classes > 2 else None]


def _alike(posterior: Posterior, mode: Mode, other: Mode) -> bool:
    """Whether they are one solution with the classes in another order. Priors can favour one order a little."""
    if (gap := abs(mode.log_density - other.log_density)) > 0.005 + 10 * posterior.prior_weight:
        return False
    shares = np.sort(posterior.shares(np.array([mode.theta, other.theta])))
    return gap < 0.005 or bool(np.abs(shares[0] - shares[1]).max() < 0.002)


def _best_first(modes: list[Mode]) -> list[Mode]:
    return sorted(modes, key=lambda mode: -mode.log_density)
