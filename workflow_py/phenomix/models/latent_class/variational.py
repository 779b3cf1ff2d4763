"""Full-rank variational Bayes after a reparameterisation, corrected and checked by importance sampling."""

import numpy as np
from scipy.special import ndtri

from phenomix.models.latent_class.reparameterisation import Reparameterised

MAX_STEPS = 8


def fit_normal(target: Reparameterised, rng: np.random.Generator) -> None:
    """Natural-gradient ascent of the evidence lower bound, until a standard normal is the best fit to `target`."""
    size = target.posterior.size
    # Fixed draws with exactly the right mean and covariance: only what is not normal about the target adds noise.
    half = np.linalg.qr(rng.standard_normal((max(3 * size, 60), size)))[0]
    z = np.vstack([half, -half]) * np.sqrt(len(half))
    for _ in range(MAX_STEPS):
        gradients = target(z, True)[1]
        if not np.isfinite(gradients).all():
            target.rescale(np.zeros(size), np.eye(size) / 2)
            continue
        curvature = -z.T @ gradients / len(z)  # Stein's identity.
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        values = values.clip(0.5, 4)
        step = (vectors / values @ vectors.T @ gradients.mean(axis=0)).clip(-1, 1)
        target.rescale(step, vectors * values**-0.5 @ vectors.T)
        if step @ step / 2 + np.sum(np.log(values) ** 2) / 4 < 0.03:  # About what the step gained.
            break


def importance_sample(
    target: Reparameterised, n_draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Draws, their Pareto-smoothed weights, and the Pareto k."""
    z = antithetic_normals(n_draws, target.posterior.size, rng)
    log_ratios = np.nan_to_num(target(z)[0] + (z**2).sum(axis=1) / 2, nan=-np.inf, neginf=-np.inf)
    return target.coordinates(z), *pareto_smooth(log_ratios)


def antithetic_normals(n_draws: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Mirrored pairs from a Latin hypercube: each axis gets its due share of the tails, which set the intervals."""
    shape = (n_draws // 2, size)
    strata = (rng.random(shape).argsort(axis=0) + 1 - rng.random(shape)) / shape[0]
    half = ndtri(strata / 2) * rng.choice([-1, 1], shape)
    return np.vstack([half, -half])


def efficiency(weights: np.ndarray) -> float:
    """The effective share of the draws, for weights that sum to 1 (Kish 1965)."""
    return float(1 / (weights @ weights) / len(weights))


def pareto_smooth(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights that sum to 1, the largest replaced by a fitted tail's quantiles, and its shape (Vehtari et al. 2024)."""
    weights = np.exp(log_ratios - log_ratios.max())
    n = int(min(len(weights) / 5, 3 * np.sqrt(len(weights))))
    order = np.argsort(weights)
    threshold = weights[order[-n - 1]]
    excess = weights[order[-n:]] - threshold
    if not excess[n // 4] > 0:
        return weights / weights.sum(), np.inf
    # The generalised Pareto fit of Zhang and Stephens (2009): a posterior mean over a grid of b = -k / scale.
    m = 30 + int(np.sqrt(n))
    grid = 1 / excess[-1] + (1 - np.sqrt(m / (np.arange(m) + 0.5))) / (3 * excess[n // 4])
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    fit = n * (np.log(-grid / shapes) - shapes - 1)
    b = grid @ np.exp(fit - np.logaddexp.reduce(fit))
    k = np.log1p(-b * excess).mean()
    scale, k = -k / b, (n * k + 5) / (n + 10)
    tail = scale * np.expm1(-k * np.log1p(-(np.arange(n) + 0.5) / n)) / k
    weights[order[-n:]] = np.minimum(threshold + tail, 1)
    return weights / weights.sum(), float(k)
