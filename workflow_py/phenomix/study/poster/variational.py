"""Three Gaussian approximations to logistic regression, reimplemented from their published mathematics.

Each replaces the likelihood by a quadratic bound, so the approximation has precision I / prior_sd^2 + X' diag(w) X.
They differ in the curvature w, and in how much of the data a step sees.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from phenomix.models.latent_class.cavi import polya_gamma_mean
from phenomix.models.logistic import PRIOR_SD

N_DRAWS = 4000
MAX_PASSES = 1000
TOLERANCE = 1e-7


@dataclass
class Posterior:
    """What every method of the Pima benchmark returns. The moments are exact where the method has them."""

    mean: np.ndarray
    sd: np.ndarray
    draws: np.ndarray

    @classmethod
    def of(cls, draws: np.ndarray) -> Self:
        return cls(draws.mean(axis=0), draws.std(axis=0), draws)

    @classmethod
    def normal(cls, mean: np.ndarray, covariance: np.ndarray, seed: int) -> Self:
        draws = np.random.default_rng(seed).multivariate_normal(mean, covariance, N_DRAWS, method="cholesky")
        return cls(mean, np.sqrt(np.diag(covariance)), draws)


def _data_precision(x: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """With the bound touching at each row's root mean square logit, where it is tightest."""
    xi = np.sqrt((x @ mean) ** 2 + ((x @ covariance) * x).sum(axis=1))
    return (x.T * polya_gamma_mean(xi)) @ x


def cavi(x: np.ndarray, y: np.ndarray, seed: int) -> Posterior:
    """Coordinate ascent on the Polya-Gamma form of the model (Durante and Rigon 2019)."""
    prior = np.eye(x.shape[1]) / PRIOR_SD**2
    mean, covariance = np.zeros(len(prior)), np.zeros_like(prior)
    for _ in range(MAX_PASSES):
        covariance = np.linalg.inv(prior + _data_precision(x, mean, covariance))
        before, mean = mean, covariance @ ((y - 0.5) @ x)
        if np.abs(mean - before).max() < TOLERANCE:
            break
    return Posterior.normal(mean, covariance, seed)


def cavi_murphy(x: np.ndarray, y: np.ndarray, seed: int) -> Posterior:
    """Coordinate ascent on Bohning's bound, whose curvature is fixed at 1/4 (Murphy 2012, chapter 21).

    The poster does not say which of Murphy's bounds it took. Jaakkola and Jordan's would repeat `cavi` exactly.
    """
    covariance = np.linalg.inv(np.eye(x.shape[1]) / PRIOR_SD**2 + x.T @ x / 4)
    mean = np.zeros(len(covariance))
    for _ in range(MAX_PASSES):
        logit = x @ mean
        before, mean = mean, covariance @ ((y + logit / 4 - expit(logit)) @ x)
        if np.abs(mean - before).max() < TOLERANCE:
            break
    return Posterior.normal(mean, covariance, seed)


def svi(
    x: np.ndarray, y: np.ndarray, seed: int, batch: int = 64, forgetting: float = 0.75, n_steps: int = 3000
) -> Posterior:
    """`cavi` by natural-gradient steps of size t^-forgetting on random batches (Durante and Rigon 2019)."""
    prior = np.eye(x.shape[1]) / PRIOR_SD**2
    precision, information = prior.copy(), np.zeros(len(prior))
    mean, covariance = np.zeros(len(prior)), np.zeros_like(prior)
    for t, rows in enumerate(np.random.default_rng(seed).integers(len(x), size=(n_steps, batch)), start=1):
        step, weight, seen = t**-forgetting, len(x) / batch, x[rows]
        precision += step * (prior + weight * _data_precision(seen, mean, covariance) - precision)
        information += step * (weight * (y[rows] - 0.5) @ seen - information)
        covariance[:] = np.linalg.inv(precision)
        mean = covariance @ information
    return Posterior.normal(mean, covariance, seed)
