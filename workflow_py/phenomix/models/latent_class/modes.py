"""The posterior's modes, from several starts, and the choice among them of what is called a case."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from phenomix.io.errors import InputError
from phenomix.models.latent_class.posterior import WALL, Posterior
from phenomix.models.latent_class.starts import starts

MAX_STEPS = 300
# A table of twice as many rows is searched in a sample of about this many, and the modes are then refined on all.
SEARCH_ROWS = 100_000
# Modes further than this below the best, in log density, have no mass worth measuring.
NEGLIGIBLE = 15.0
# What known statuses or priors must gain, in log density, to overrule the rule that names the classes.
# Priors may do so only if no indicator tells the classes apart.
OVERRULE = 3.0
# A class of fewer patients is hardly told from outliers.
MIN_CASES = 10


@dataclass(eq=False)
class Mode:
    u: np.ndarray
    theta: np.ndarray
    log_density: float
    precision: np.ndarray
    follows_rule: bool
    converged: bool
    mass: float = 0.0  # Its share of the posterior, by Laplace's approximation.

    def holds(self, u: np.ndarray) -> bool:
        return bool((u - self.u) @ self.precision @ (u - self.u) < 2)


def solve(posterior: Posterior) -> tuple[Posterior, list[Mode]]:
    """The posterior to go on with, and its modes.

    A bound on a shift or on the prevalence is there to exclude a wrong solution, mostly a wide class that fits a skew.
    Such a class only gets wider and leans on the bound. With one SD for both classes it cannot.
    """
    modes = find_modes(posterior)
    if posterior.design.placed("biomarker") and _leans(posterior, modes[0]):
        tied = Posterior(posterior.patients, posterior.beliefs.with_one_sd(posterior.patients), posterior.flat)
        others = find_modes(tied)
        if _is_substantial(tied, others[0]) and not _leans(tied, others[0]):
            return tied, others
    return posterior, modes


def find_modes(posterior: Posterior) -> list[Mode]:
    """The chosen mode, then the other solutions found, best first. Also raises the posterior's wall, if it is due."""
    beliefs, has_indicators = posterior.beliefs, bool(len(posterior.rates))
    has_statuses = any(np.isfinite(posterior.patients.y[row]).any() for row, _, _ in posterior.design.placed("known"))
    steered = has_statuses or bool(beliefs.stated)
    found = _search(posterior, steered)

    # A class of tied values, held up only by the floor on its SD, is a last resort.
    floors = beliefs.floors.items()
    found = [mode for mode in found if all(mode.theta[slot] > floor + 0.3 for slot, floor in floors)] or found

    following = [mode for mode in found if mode.follows_rule]
    told_apart = has_indicators and abs(posterior.contrast(found[0].theta[None])[0]) > WALL
    may_overrule = has_statuses or (steered and not told_apart)
    if not following or (may_overrule and found[0].log_density > following[0].log_density + OVERRULE):
        return _weigh(posterior, found)
    # Without indicators, priors and statuses may take the prevalence past a half.
    posterior.walled = not posterior.flat and (has_indicators or not steered)
    modes = _weigh(posterior, following)
    passed_over = steered and found[0].log_density > modes[0].log_density + OVERRULE
    return modes + found[:1] * passed_over


def _search(posterior: Posterior, steered: bool) -> list[Mode]:
    found: list[Mode] = []
    if (step := len(posterior.patients.weights) // SEARCH_ROWS) > 1:
        sample = Posterior(posterior.patients.thinned(step), posterior.beliefs, posterior.flat)
        for rough in _search(sample, steered):
            found += filter(None, [climb(posterior, rough.u, np.linalg.pinv(rough.precision), found)])
        return sorted(found, key=lambda mode: -mode.log_density)

    def start_at(theta: np.ndarray, information: np.ndarray) -> Mode | None:
        [u] = posterior.coordinates(theta[None])
        variances = 1 / (posterior.embedding**2 @ information * posterior.stretch(u) ** 2 + 1)
        if mode := climb(posterior, u, np.diag(variances), found):
            found.append(mode)
        return mode

    for theta, information in starts(posterior.patients):
        if (mode := start_at(theta, information)) and (steered or not mode.follows_rule):
            start_at(posterior.mirror(mode.theta), np.minimum(information, np.abs(posterior.mirror(information))))
    if not found:
        raise InputError("No fit has a finite likelihood. Check that the priors are in the table's units.")
    return sorted(found, key=lambda mode: -mode.log_density)


def _weigh(posterior: Posterior, modes: list[Mode]) -> list[Mode]:
    """The distinct ones, in order of mass."""
    distinct: list[Mode] = []
    for mode in modes:
        if mode.log_density > modes[0].log_density - NEGLIGIBLE:
            _polish(posterior, mode)
        if not any(other.holds(mode.u) for other in distinct):
            distinct.append(mode)
    log_mass = np.array([mode.log_density for mode in distinct])
    if not posterior.flat:
        log_mass -= [np.linalg.slogdet(mode.precision)[1] / 2 for mode in distinct]
    for mode, mass in zip(distinct, np.exp(log_mass - np.logaddexp.reduce(log_mass)), strict=True):
        mode.mass = mass
    return [distinct[i] for i in np.argsort(-log_mass, kind="stable")]


def _is_substantial(posterior: Posterior, mode: Mode) -> bool:
    [prevalence] = posterior.prevalence(mode.theta[None])
    return mode.converged and min(prevalence, 1 - prevalence) * posterior.n_patients >= MIN_CASES


def _leans(posterior: Posterior, mode: Mode) -> bool:
    densities = posterior.beliefs.densities
    return any(densities[slot][0].name in ("shift", "prevalence") for slot in pressed_bounds(posterior, mode))


def pressed_bounds(posterior: Posterior, mode: Mode) -> list[int]:
    """The parameters that a stated bound holds more than three SDs from where the data would put them."""
    pressed, step = [], 1e-5
    for i, slot in enumerate(posterior.beliefs.free):
        if posterior.bounded[i] and slot in posterior.beliefs.stated:
            outwards = np.sign(mode.u[i]) * posterior.embedding[i]
            slope, beyond = posterior.likelihood(mode.theta + np.outer([0, step], outwards), True)[1] @ outwards
            # The transform's Jacobian keeps a mode 1 / slope inside its bound.
            at_bound = slope * posterior.range[i] * expit(-abs(mode.u[i])) < 3
            if at_bound and slope > 3 * np.sqrt(abs(slope - beyond) / step):
                pressed.append(slot)
    return pressed


def climb(posterior: Posterior, u: np.ndarray, covariance: np.ndarray, known: list[Mode]) -> Mode | None:
    """BFGS, written out so that it can give up on reaching a known mode, which halves the work of a search."""
    [value], [gradient] = posterior(u[None], True)
    if not np.isfinite(value):
        return None
    for _ in range(MAX_STEPS):
        if any(mode.holds(u) for mode in known):
            return None
        direction = covariance @ gradient
        if (gain := gradient @ direction) < (1e-7 if posterior.flat else 1e-4):
            break
        length = min(1, 1.5 / np.abs(direction).max())
        for _ in range(20):
            [new_value], [new_gradient] = posterior((u + length * direction)[None], True)
            if new_value > value + 1e-4 * length * gain:
                break
            length /= 3
        else:
            break
        step, change = length * direction, gradient - new_gradient
        if (curvature := step @ change) > 0:
            moved = np.outer(step, covariance @ change) / curvature
            covariance += (1 + change @ covariance @ change / curvature) * np.outer(step, step) / curvature
            covariance -= moved + moved.T
        else:
            covariance *= 2
        u, value, gradient = u + step, new_value, new_gradient
    theta = posterior.theta(u[None])
    follows_rule = bool(posterior.contrast(theta)[0] >= 0)
    return Mode(u, theta[0], float(value), np.linalg.pinv(covariance, hermitian=True), follows_rule, bool(gain < 1e-2))


def _polish(posterior: Posterior, mode: Mode) -> None:
    """Replace the search's rough curvature with the Hessian, and climb on if that shows room."""
    for _ in range(3):
        scale = np.diag(mode.precision).clip(1) ** -0.5
        values, vectors = np.linalg.eigh(-posterior.hessian(mode.u, 1e-4 * scale))
        precision = vectors * np.abs(values).clip(1e-9 if posterior.flat else 1e-2) @ vectors.T
        before = mode.log_density
        vars(mode).update(vars(climb(posterior, mode.u, np.linalg.inv(precision), []) or mode), precision=precision)
        if mode.log_density < before + 0.01:
            break
