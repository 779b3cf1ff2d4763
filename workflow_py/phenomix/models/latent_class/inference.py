"""The four methods. Each turns a fit's posterior and modes into weighted draws of the model's parameters."""

import logging
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from phenomix.io.progress import progress
from phenomix.models import diagnostics
from phenomix.models.latent_class.cavi import MeanField
from phenomix.models.latent_class.modes import Fit
from phenomix.models.latent_class.reparameterisation import FEW_PROBES, PROBES, Reparameterised, whitening_axes
from phenomix.models.latent_class.variational import (
    antithetic_normals,
    efficiency,
    fit_normal,
    importance_sample,
    pareto_smooth,
)

# vb stands if its importance weights have a lighter tail and a larger effective share than these, and no other mode
# has more mass than this.
MAX_PARETO_K, MIN_EFFICIENCY, MAX_RIVAL_MASS = 0.7, 0.7, 0.02
NEARLY_EXACT = 0.93
# A table is large if its rows times its parameters pass this. Its posterior is then probed sparingly, and Laplace's
# approximation stands as it is if this share of a few draws is effective.
LARGE, N_PILOT, LAPLACE_EFFICIENCY = 3e6, 100, 0.97
# Past this, summarising the draws would take mle longer than the fit, so it takes fewer, and stratifies them.
MANY_PARAMETERS = 50
N_CHAINS, MAX_R_HAT, MIN_ESS = 4, 1.02, 400
# HMC's attempts, each in coordinates fitted to the one before: target acceptance, path length, thinning.
ATTEMPTS = ((0.8, np.pi / 2, 1), (0.85, 2.0, 1), (0.9, 3.0, 2))

log = logging.getLogger(__name__)


@dataclass
class Draws:
    method: str
    theta: np.ndarray  # HMC's are chain after chain.
    weights: np.ndarray | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)

    def resample(self, n: int) -> np.ndarray:
        weights = np.ones(len(self.theta)) if self.weights is None else self.weights
        return self.theta[np.searchsorted(np.cumsum(weights), (np.arange(n) + 0.5) / n * weights.sum())]


@dataclass(frozen=True)
class Effort:
    n_draws: int
    n_attempts: int = len(ATTEMPTS)  # Of HMC. With none, vb gives Laplace's approximation, unchecked.
    hmc_share: float = 1.0  # The share of `n_draws` that HMC takes when it stands in for vb.
    min_efficiency: float = MIN_EFFICIENCY


def is_large(fit: Fit) -> bool:
    return fit.posterior.patients.n_rows * fit.posterior.size > LARGE


def vb(fit: Fit, effort: Effort, rng: np.random.Generator) -> Draws:
    alone, large, n_draws = fit.mode.mass > 1 - MAX_RIVAL_MASS, is_large(fit), effort.n_draws
    if (large and alone) or not effort.n_attempts:
        draws = _laplace(fit, n_draws // 4, rng)
        if draws.diagnostics["importance_efficiency"] > LAPLACE_EFFICIENCY or not effort.n_attempts:
            return draws
    target = Reparameterised(fit.posterior, fit.mode, FEW_PROBES if large else PROBES)
    if not (large and efficiency(importance_sample(target, N_PILOT, rng)[1]) > MIN_EFFICIENCY + 0.1):
        fit_normal(target, rng)
    # Few draws serve if the fit is nearly exact. Otherwise it takes many to see what it misses.
    for n in (n_draws // 4, int(2 * n_draws * effort.hmc_share**0.5)):
        u, weights, k = importance_sample(target, n, rng)
        effective = efficiency(weights)
        good_enough = effective > (MIN_EFFICIENCY / 2 if large else NEARLY_EXACT) and k < MAX_PARETO_K
        if good_enough or effective < effort.min_efficiency:
            break
    measured = {"pareto_k": k, "importance_efficiency": effective}
    if k < MAX_PARETO_K and effective > effort.min_efficiency and alone:
        return Draws("vb", fit.posterior.theta(u[weights > 0]), weights[weights > 0], measured)
    log.info(
        f"Moving to HMC: variational Bayes failed its check (Pareto k {k:.2f}, {effective:.0%} of draws effective, "
        f"{1 - fit.mode.mass:.0%} of the mass in other modes)."
    )
    draws = _sample(fit, target, max(int(n_draws * effort.hmc_share), min(n_draws, 400)), effort.n_attempts, rng)
    draws.diagnostics |= measured
    return draws


def _laplace(fit: Fit, n_draws: int, rng: np.random.Generator) -> Draws:
    """Draws from the normal approximation at the mode. A few others show how much reweighting would change."""
    posterior, axes = fit.posterior, whitening_axes(fit.mode.covariance)
    z = antithetic_normals(N_PILOT, posterior.size, rng)
    log_ratios = posterior(fit.mode.u + z @ axes)[0] + (z**2).sum(axis=1) / 2
    weights, k = pareto_smooth(np.nan_to_num(log_ratios, nan=-np.inf, neginf=-np.inf))
    theta = posterior.theta(fit.mode.u + antithetic_normals(n_draws, posterior.size, rng) @ axes)
    return Draws("vb", theta, None, {"pareto_k": k, "importance_efficiency": efficiency(weights)})


def hmc(fit: Fit, effort: Effort, rng: np.random.Generator) -> Draws:
    target = Reparameterised(fit.posterior, fit.mode)
    fit_normal(target, rng)
    return _sample(fit, target, effort.n_draws, max(effort.n_attempts, 1), rng)


def _sample(fit: Fit, target: Reparameterised, n_draws: int, n_attempts: int, rng: np.random.Generator) -> Draws:
    posterior, size, length = fit.posterior, fit.posterior.size, n_draws // N_CHAINS
    for attempt, (acceptance, path, thin) in enumerate(ATTEMPTS[:n_attempts], 1):
        # A chain starts in each mode that matters, so that R-hat shows if they do not communicate.
        places = [target.locate(mode.u) for mode in fit.modes[1:N_CHAINS] if mode.mass > MAX_RIVAL_MASS]
        places += list(rng.standard_normal((N_CHAINS - len(places), size)))
        places = [place if np.isfinite(target(place[None])[0][0]) else target.locate(fit.mode.u) for place in places]
        starts = list(zip(places, rng.integers(2**63, size=N_CHAINS).tolist(), strict=True))
        chains = [
            target.native.hmc(place, 75 * attempt, length * thin, seed, acceptance, path)
            for place, seed in progress("Sampling", starts, unit="chains")
        ]
        z = np.concatenate([draws[::thin] for draws, _ in chains])
        theta = _aligned(fit, posterior.theta(target.coordinates(z)))
        moving = theta[:, posterior.prior.free].reshape(N_CHAINS, length, size)
        measured = {
            "r_hat": float(diagnostics.r_hat(moving).max()),
            "ess": float(diagnostics.ess(moving).min()),
            "divergences": sum(n_divergent for _, n_divergent in chains) / thin,
        }
        max_r_hat = MAX_R_HAT + 0.03 * (n_draws < 2000)  # Short chains give a noisier one.
        if measured["r_hat"] < max_r_hat and measured["ess"] > min(MIN_ESS, n_draws / 10):
            break
        covariance = np.atleast_2d(np.cov(z.T))
        target.rescale(z.mean(axis=0), np.linalg.cholesky((covariance + np.diag(np.diag(covariance) + 0.01)) / 2).T)
    return Draws("hmc", theta, None, measured)


def _aligned(fit: Fit, theta: np.ndarray) -> np.ndarray:
    """Each draw with its classes numbered to match the mode's: pivotal reordering (Marin, Mengersen and Robert 2005).

    Two classes need none, since the label-switching penalty keeps them apart.
    """
    specification = fit.posterior.specification
    if specification.n_classes <= 2:
        return theta
    agreements = np.einsum("km,djm->dkj", specification.profiles(fit.mode.theta), specification.profiles(theta))
    orders = np.array([linear_sum_assignment(agreement, maximize=True)[1] for agreement in agreements])
    for order in np.unique(orders, axis=0):
        alike = (orders == order).all(axis=1)
        theta[alike] = specification.permuted(theta[alike], order)
    return theta


def cavi(fit: Fit, effort: Effort, rng: np.random.Generator) -> Draws:
    mean_field = MeanField(fit.posterior, fit.mode.theta)
    n_sweeps = mean_field.converge()
    return Draws("cavi", mean_field.draw(effort.n_draws, rng), None, {"sweeps": n_sweeps})


def mle(fit: Fit, effort: Effort, rng: np.random.Generator) -> Draws:
    """Draws from the estimate's normal approximation, for Wald intervals."""
    posterior, u, precision = fit.posterior, fit.mode.u, fit.mode.precision
    if len(u) > MANY_PARAMETERS:
        z = antithetic_normals(effort.n_draws // 4, len(u), rng)
    else:
        z = rng.standard_normal((effort.n_draws, len(u)))
    # At a rate of 0 or 1, or at a bound, the likelihood is level outwards and Wald's interval is endless.
    # There the draws follow the signed root of the likelihood ratio, inwards only.
    edge = (np.diag(precision) < 0.05) & (np.abs(u) > 3)
    values, vectors = np.linalg.eigh(precision[~edge][:, ~edge])
    z[:, ~edge] = u[~edge] + z[:, ~edge] @ (vectors * values.clip(1e-2) ** -0.5).T
    for i in np.flatnonzero(edge):
        path = np.tile(u, (100, 1))
        path[1:, i] = np.sign(u[i]) * np.linspace(min(abs(u[i]), 18), -6, 99)
        drop = np.fmax.accumulate(fit.mode.log_density - posterior(path)[0]).clip(0)
        z[:, i] = np.interp(z[:, i], np.sqrt(2 * drop), path[:, i])
    return Draws("mle", posterior.theta(z))


METHODS = {"vb": vb, "hmc": hmc, "cavi": cavi, "mle": mle}
