"""A posterior's modes, the order of their classes, and the choice among them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from phenomix.models.latent_class.design import LOADINGS
from phenomix.models.latent_class.joint_prior import ONE_SD, JointPrior
from phenomix.models.latent_class.posterior import PENALTY_SCALE, Posterior
from phenomix.models.latent_class.residuals import Residuals
from phenomix.models.latent_class.search import Mode, follows_rule, optimise, polish, relabel, search

# Modes further than this below the best, in log density, have no mass worth measuring.
NEGLIGIBLE = 15.0
# What known statuses or priors must gain, in log density, to overrule the rule that names the classes.
# Priors may do so only if no indicator tells the classes apart.
OVERRULE = 3.0
# A class of fewer patients is hardly told from outliers.
MIN_CASES = 10


@dataclass(eq=False)
class Fit:
    """One model at its modes: the chosen one, then the other solutions found, best first."""

    posterior: Posterior
    modes: list[Mode]

    @property
    def mode(self) -> Mode:
        return self.modes[0]

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.posterior, self.mode.theta)

    @cached_property
    def log_evidence(self) -> float:
        """Laplace's approximation to the marginal likelihood (Kass and Raftery 1995), summed over the modes."""
        log_volume = (self.posterior.size * np.log(2 * np.pi) + np.linalg.slogdet(self.mode.covariance)[1]) / 2
        return self.mode.log_density + self.posterior.prior.log_normaliser() + log_volume - np.log(self.mode.mass or 1)

    @cached_property
    def log_likelihood(self) -> float:
        """At the maximum nearest to the chosen mode."""
        posterior, mode = self.posterior, self.mode
        if not posterior.flat:
            unpenalised = posterior.varied(prior_weight=0, penalised=False)
            mode = optimise(unpenalised, mode.u, mode.covariance, tolerance=1e-3) or mode
        return posterior.log_likelihood(mode.theta)

    @property
    def n_parameters(self) -> int:
        """The common loading adds nothing where each column has its own."""
        return self.posterior.size - self.posterior.design.has(LOADINGS)


def has_statuses(posterior: Posterior) -> bool:
    return any(np.isfinite(posterior.patients.y[known.row]).any() for known in posterior.specification.of_kind("known"))


def is_steered(posterior: Posterior) -> bool:
    """Whether priors or known statuses say something of which class is which."""
    return has_statuses(posterior) or any("loading" not in text for text in posterior.prior.stated.values())


def find_modes(posterior: Posterior, rng: np.random.Generator, given: Iterable[Mode] = ()) -> Fit:
    return choose(posterior, search(posterior, is_steered(posterior), rng, given))


def choose(posterior: Posterior, found: list[Mode], exact: bool = True) -> Fit:
    """`found` is best first. Without `exact`, no Hessian is taken and the masses are rough."""
    # A class of tied values, held up only by the floor on its SD, is a last resort.
    floors = posterior.prior.floors.items()
    found = [mode for mode in found if all(mode.theta[slot] > floor + 0.3 for slot, floor in floors)] or found
    if posterior.design.n_classes != 2:
        return Fit(posterior, _weigh(posterior, _largest_first(posterior, found), exact))

    steered, has_indicators = is_steered(posterior), bool(posterior.indicators)
    following = [mode for mode in found if follows_rule(posterior, mode)]
    told_apart = has_indicators and abs(posterior.contrast(found[0].theta[None])[0]) > PENALTY_SCALE
    may_overrule = has_statuses(posterior) or (steered and not told_apart)
    if not following or (may_overrule and found[0].log_density > following[0].log_density + OVERRULE):
        return Fit(posterior, _weigh(posterior, found, exact))
    # Without indicators, priors and statuses may take the prevalence past a half.
    posterior = posterior.varied(penalised=not posterior.flat and (has_indicators or not steered))
    modes = _weigh(posterior, following, exact)
    passed_over = steered and found[0].log_density > modes[0].log_density + OVERRULE
    return Fit(posterior, modes + found[:1] * passed_over)


def _largest_first(posterior: Posterior, modes: list[Mode]) -> list[Mode]:
    """Unless a prior names a class, which then keeps its number."""
    if any("class" in text.partition("]")[0] for text in posterior.prior.stated.values()):
        return modes
    ordered = []
    for mode in modes:
        order = np.argsort(-posterior.shares(mode.theta[None])[0].round(6), kind="stable")
        matters = mode.log_density > modes[0].log_density - _window(posterior) and (np.diff(order) < 0).any()
        ordered.append((relabel(posterior, mode, order) or mode) if matters else mode)
    return sorted(ordered, key=lambda mode: -mode.log_density)


def _window(posterior: Posterior) -> float:
    """How far below the best a mode may be and still be worth a Hessian."""
    return 0.05 if posterior.flat else NEGLIGIBLE


def _weigh(posterior: Posterior, modes: list[Mode], exact: bool) -> list[Mode]:
    """The distinct ones, in order of mass."""
    distinct: list[Mode] = []
    for mode in modes:
        if any(other.holds(mode.u) for other in distinct if other.log_density < mode.log_density + 2):
            continue
        if exact and mode.log_density > modes[0].log_density - _window(posterior):
            mode = polish(posterior, mode)
            if any(other.holds(mode.u) for other in distinct):
                continue
        distinct.append(mode)
    log_mass = np.array([mode.log_density for mode in distinct])
    if not posterior.flat:
        log_mass += [np.linalg.slogdet(mode.covariance)[1] / 2 for mode in distinct]
    for mode, mass in zip(distinct, np.exp(log_mass - np.logaddexp.reduce(log_mass)), strict=True):
        mode.mass = mass
    return [distinct[i] for i in np.argsort(-log_mass, kind="stable")]


def with_one_sd_if_needed(fit: Fit, rng: np.random.Generator) -> Fit:
    """A bound on a shift or on the prevalence excludes a wrong solution, mostly a wide class that fits a skew.

    Such a class only gets wider and leans on the bound. With one SD for both classes it cannot.
    """
    posterior = fit.posterior
    if not (posterior.specification.biomarkers and _leans(fit)):
        return fit
    prior = JointPrior(posterior.patients, posterior.prior.statements, [*posterior.prior.preset, ONE_SD])
    tied = find_modes(Posterior(posterior.patients, prior, posterior.flat), rng)
    smallest = tied.posterior.shares(tied.mode.theta[None]).min() * posterior.n_patients
    return tied if tied.mode.converged and smallest >= MIN_CASES and not _leans(tied) else fit


def _leans(fit: Fit) -> bool:
    return any(fit.posterior.prior.densities[slot][0].name in ("shift", "prevalence") for slot in pressed_bounds(fit))


def pressed_bounds(fit: Fit) -> list[int]:
    """The parameters that a stated bound holds more than three SDs from where the data would put them."""
    posterior, mode, pressed, step = fit.posterior, fit.mode, [], 1e-5
    for i, slot in enumerate(posterior.prior.free):
        if posterior.bounded[i] and slot in posterior.prior.stated:
            outwards = np.sign(mode.u[i]) * posterior.embedding[i]
            slope, beyond = posterior.likelihood(mode.theta + np.outer([0, step], outwards), True)[1] @ outwards
            # The transform's Jacobian keeps a mode 1 / slope inside its bound.
            at_bound = slope * posterior.range[i] * expit(-abs(mode.u[i])) < 3
            if at_bound and slope > 3 * np.sqrt(abs(slope - beyond) / step):
                pressed.append(slot)
    return pressed
