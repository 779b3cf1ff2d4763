"""Two spike-and-slab approximations to logistic regression, reimplemented from their published mathematics.

Effect j is 0, or with probability alpha_j it is N(mu_j, s_j^2), independently of the others. Both methods optimise
Jaakkola and Jordan's bound one effect at a time. They differ in the prior of a non-zero effect, the slab. The intercept
has a flat prior and is integrated out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import erf, exp, log, pi, sqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, rel_entr, softmax

from phenomix.models.latent_class.cavi import polya_gamma_mean
from phenomix.study.poster.variational import MAX_PASSES, N_DRAWS, Posterior

# Maximises linear * mu - precision * (mu^2 + s^2) / 2 - KL(N(mu, s^2), slab). Returns mu, s and that KL.
Slab = Callable[[float, float], tuple[float, float, float]]


def normal_slab(linear: float, precision: float, sd: float) -> tuple[float, float, float]:
    variance = 1 / (precision + sd**-2)
    mu = variance * linear
    return mu, sqrt(variance), ((mu**2 + variance) / sd**2 - 1 - log(variance / sd**2)) / 2


def laplace_slab(linear: float, precision: float, rate: float) -> tuple[float, float, float]:
    def best_mu(s: float) -> float:
        reach = (abs(linear) + rate) / precision
        return brentq(lambda mu: linear - precision * mu - rate * erf(mu / (s * sqrt(2))), -reach, reach)

    def height(mu: float, s: float) -> float:
        return sqrt(2 / pi) * exp(-((mu / s) ** 2) / 2)

    widest = precision**-0.5
    s = brentq(lambda s: 1 / s - precision * s - rate * height(best_mu(s), s), 0.5 / (1 / widest + rate), 2 * widest)
    mu = best_mu(s)
    mean_size = s * height(mu, s) + mu * erf(mu / (s * sqrt(2)))
    return mu, s, rate * mean_size - log(rate * s * sqrt(pi / 2)) - 0.5


@dataclass
class Approximation:
    alpha: np.ndarray
    mu: np.ndarray
    s: np.ndarray
    # Given the effects, the intercept is N(level - centre . effects, level_variance).
    level: float
    level_variance: float
    centre: np.ndarray
    bound: float  # On the log evidence, with the flat prior's density taken as 1.

    @property
    def effects(self) -> np.ndarray:
        return self.alpha * self.mu

    @property
    def variances(self) -> np.ndarray:
        return self.alpha * (self.s**2 + (1 - self.alpha) * self.mu**2)

    def moments(self) -> np.ndarray:
        """The means and the mean squares, intercept first."""
        mean = np.r_[self.level - self.centre @ self.effects, self.effects]
        variance = np.r_[self.level_variance + self.centre**2 @ self.variances, self.variances]
        return np.array([mean, variance + mean**2])

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        shape = (n, len(self.mu))
        effects = (rng.random(shape) < self.alpha) * rng.normal(self.mu, self.s, shape)
        return np.column_stack([rng.normal(self.level - effects @ self.centre, sqrt(self.level_variance)), effects])


def optimise(x: np.ndarray, y: np.ndarray, slab: Slab, inclusion: float) -> Approximation:
    """`x` has no intercept's column; `inclusion` is the prior probability that an effect is not 0."""
    alpha, mu, s, kl = np.zeros((4, x.shape[1]))
    xi, bound = np.ones(len(x)), -np.inf
    for _ in range(MAX_PASSES):
        w = polya_gamma_mean(xi)
        level, centre = (y - 0.5).sum() / w.sum(), w @ x / w.sum()
        centred = x - centre
        gram, xty = (centred.T * w) @ centred, (y - 0.5) @ centred
        for j, precision in enumerate(np.diag(gram)):
            linear = xty[j] - gram[j] @ (alpha * mu) + precision * alpha[j] * mu[j]
            mu[j], s[j], kl[j] = slab(linear, precision)
            alpha[j] = expit(logit(inclusion) + linear * mu[j] - precision * (mu[j] ** 2 + s[j] ** 2) / 2 - kl[j])

        q = Approximation(alpha, mu, s, level, 1 / w.sum(), centre, bound)
        mean_logit = level + centred @ q.effects
        xi = np.sqrt(mean_logit**2 + centred**2 @ q.variances + q.level_variance)
        q.bound = (
            (y - 0.5) @ mean_logit
            - np.logaddexp(xi / 2, -xi / 2).sum()
            + (1 + log(2 * pi * q.level_variance)) / 2
            - (alpha * kl + rel_entr(alpha, inclusion) + rel_entr(1 - alpha, 1 - inclusion)).sum()
        )
        if q.bound - bound < 1e-6:
            break
        bound = q.bound
    return q


def _averaged(fits: list[Approximation], seed: int) -> Posterior:
    rng = np.random.default_rng(seed)
    weights = softmax([q.bound for q in fits])
    mean, square = np.average([q.moments() for q in fits], axis=0, weights=weights)
    draws = [q.draw(n, rng) for q, n in zip(fits, rng.multinomial(N_DRAWS, weights), strict=True)]
    return Posterior(mean, np.sqrt(square - mean**2), np.concatenate(draws))


def varbvs(x: np.ndarray, y: np.ndarray, seed: int, slab_sd: float = 1.0) -> Posterior:
    """A normal slab, averaged over prior inclusion probabilities by their bounds (Carbonetto and Stephens 2012)."""
    slab = partial(normal_slab, sd=slab_sd)
    return _averaged([optimise(x[:, 1:], y, slab, inclusion) for inclusion in np.linspace(0.1, 0.9, 5)], seed)


def sparsevb(x: np.ndarray, y: np.ndarray, seed: int, slab_rate: float = 1.0, inclusion: float = 0.5) -> Posterior:
    """A Laplace slab, which shrinks large effects less (Ray, Szabo and Clara 2020)."""
    return _averaged([optimise(x[:, 1:], y, partial(laplace_slab, rate=slab_rate), inclusion)], seed)
