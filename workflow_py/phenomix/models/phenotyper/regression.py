"""Logistic regressions for every condition at once, each under a Gaussian prior of its own.

Nonlinear conjugate gradients, preconditioned by the prior covariance S. Keeping v = S^-1 w beside the weights w
means that S is only ever multiplied by, and a step costs two sparse products whatever the number of conditions.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from phenomix import _kernel
from phenomix.models.phenotyper.features import TINY, column_dots
from phenomix.models.phenotyper.special import expit, logit

MAX_STEPS = 30
TOLERANCE = 1e-3  # of the squared gradient, relative to the first


def fit_logistic(
    features: csr_array, outcomes: np.ndarray, weights: np.ndarray, covariance: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The posterior mode, tokens by conditions, with a free intercept that is not returned.

    `outcomes` and `weights` are patients by conditions; `covariance` multiplies a tokens-by-conditions array by S.
    """
    share = np.clip((weights * outcomes).sum(0) / (weights.sum(0) + TINY), 1e-6, 1 - 1e-6)
    log_odds = np.tile(logit(share), (len(outcomes), 1))
    w, v, dw, dv, last = np.zeros((5, features.shape[1], outcomes.shape[1]), np.float32)
    first = size = np.zeros(outcomes.shape[1], np.float32)
    for _ in range(MAX_STEPS):
        p = expit(log_odds)
        residual, curvature = weights * (p - outcomes), weights * p * (1 - p)
        total = curvature.sum(0) + TINY
        drift = residual.sum(0) / total  # Newton's step for the intercept, which is profiled out
        log_odds -= drift
        residual -= curvature * drift

        gradient = _kernel.transposed_product(features, residual) + v
        natural = covariance(gradient)
        # The formula of Polak and Ribiere.
        momentum = np.maximum(column_dots(gradient - last, natural), 0) / np.where(size > 0, size, np.inf)
        size, last = column_dots(gradient, natural), gradient
        first = np.maximum(first, size)
        if (size <= TOLERANCE * first).all():
            break
        dw, dv = momentum * dw - natural, momentum * dv - gradient

        change = _kernel.product(features, dw)
        change -= column_dots(curvature, change) / total
        step = _line_search(log_odds, change, outcomes, weights, (column_dots(dw, v), column_dots(dw, dv)))
        w += step * dw
        v += step * dv
        log_odds += step * change
    return w


def _line_search(
    log_odds: np.ndarray, change: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, prior: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Newton's steps along `change`, kept inside a bracket. `prior` is the penalty's slope and bend along it."""
    slope, bend = prior
    step = low = np.zeros_like(slope)
    high = np.full_like(slope, np.inf)
    for _ in range(3):
        p = expit(log_odds + step * change)
        first = column_dots(weights * (p - outcomes), change) + slope + step * bend
        second = column_dots(weights * p * (1 - p), change**2) + bend + TINY
        low, high = np.where(first < 0, step, low), np.where(first > 0, step, high)
        step = step - first / second
        step = np.where((low <= step) & (step <= high), step, (low + high) / 2)
    return step
