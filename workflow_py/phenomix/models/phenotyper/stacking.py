"""The stacking weights: a logistic regression on out-of-fold scores (Wolpert 1992), pooled over conditions.

    weight = scale * typical * exp(departure)      for a score that can only count for its condition
    weight = scale * (typical + departure)         for a signed one

The log of the scale and each departure are the sum of two normal terms: one common to all conditions, and a
condition's own. So labels that show little make the scores timid, but leave the mix of learners as it was.
The intercepts are free, so the weights are the same however many of the labelled patients are cases
(Prentice and Pyke 1979).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phenomix.models.phenotyper.learners.base import Prior
from phenomix.models.phenotyper.special import expit, log_expit

SCALE = Prior(1, 0.4, 0.25)  # Chosen on validation patients.
LIMIT = 20  # On every parameter, which keeps the optimiser's trial steps from overflowing.


class HeldOut(NamedTuple):
    """Arrays of patients by conditions. `scores` has a third axis, of learners."""

    scores: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray
    groups: np.ndarray  # 0 or 1. Charts that were drawn in different ways have different intercepts.


def fit_weights(priors: Sequence[Prior], data: HeldOut) -> np.ndarray:
    """The posterior mode, as conditions by learners. A prior's `typical` may have an entry for each condition."""
    from scipy.optimize import Bounds, minimize

    scores, outcomes = data.scores.transpose(1, 0, 2).astype(float, order="C"), data.outcomes.T
    n_conditions = len(outcomes)
    in_group = np.stack([data.groups.T == 0, data.groups.T == 1])
    cases, controls = ((in_group * data.weights.T * part).sum(axis=2) for part in (outcomes, 1 - outcomes))
    weights = data.weights.T * (in_group & ((cases > 0) & (controls > 0))[..., None]).any(axis=0)
    typical = np.column_stack([np.broadcast_to(prior.typical, n_conditions) for prior in (SCALE, *priors)])
    common_sd, own_sd, signed = np.array([prior[1:] for prior in (SCALE, *priors)]).T

    def unpack(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Intercepts; standard normal terms, the common ones in the first row; the scale; the stacking weights."""
        terms = x[cases.size :].reshape(1 + n_conditions, -1)
        departure = common_sd * terms[0] + own_sd * terms[1:]
        factors = np.where(signed, typical + departure, typical * np.exp(departure))
        return x[: cases.size].reshape(2, -1, 1), terms, factors[:, :1], factors[:, :1] * factors[:, 1:]

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        intercepts, terms, scale, stacking = unpack(x)
        log_odds = (scores @ stacking[:, :, None])[:, :, 0] + np.where(in_group[0], *intercepts)
        residual = weights * (expit(log_odds) - outcomes)
        by_weight = (residual[:, None] @ scores)[:, 0]
        by_scale = (by_weight * stacking).sum(axis=1)
        by_departure = np.column_stack([by_scale, by_weight * np.where(signed[1:], scale, stacking)])
        by_term = terms + np.vstack([common_sd * by_departure.sum(axis=0), own_sd * by_departure])
        deviance = -(weights * (log_expit(-log_odds) + outcomes * log_odds)).sum()
        return deviance + (terms**2).sum() / 2, np.r_[(in_group * residual).sum(axis=2).ravel(), by_term.ravel()]

    start = np.r_[np.log((cases + 0.5) / (controls + 0.5)).ravel(), np.zeros((1 + n_conditions) * len(signed))]
    bounds = Bounds(-LIMIT, LIMIT)
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x)[-1]
