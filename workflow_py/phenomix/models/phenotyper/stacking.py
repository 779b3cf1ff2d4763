"""How far to trust each view: a logistic regression on out-of-fold scores, pooled over conditions.

    trust = scale * typical * exp(departure)      for a view of the condition itself, which can only count for it
    trust = scale * (typical + departure)         for the others, which may count either way

The log of the scale and each departure are the sum of two normal terms: one common to all conditions, and a
condition's own. So labels that show little make the scores timid, but leave the mix of views as it was.
Each condition has a free intercept, so the trust is the same however many of the labelled patients are cases.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from phenomix.models.phenotyper.learners.base import Prior

SCALE = Prior(1, 0.4, 0.25)


def fit_weights(priors: Sequence[Prior], scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The posterior mode, conditions by views. `scores` is patients by conditions by views."""
    from scipy.optimize import minimize

    scores, outcomes, weights = scores.transpose(1, 0, 2).copy(), outcomes.T, weights.T
    typical, common_sd, own_sd, signed = np.array([SCALE, *priors]).T
    cases, controls = (weights * outcomes).sum(axis=1), (weights * (1 - outcomes)).sum(axis=1)
    weights = weights * ((cases > 0) & (controls > 0))[:, None]
    n_conditions = len(cases)

    def unpack(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Intercepts; standard normal terms, the common ones in the first row; the scale; the trust."""
        terms = x[n_conditions:].reshape(1 + n_conditions, -1)
        departure = common_sd * terms[0] + own_sd * terms[1:]
        factors = np.where(signed, typical + departure, typical * np.exp(departure))
        return x[:n_conditions, None], terms, factors[:, :1], factors[:, :1] * factors[:, 1:]

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        intercepts, terms, scale, trust = unpack(x)
        log_odds = (scores @ trust[:, :, None])[:, :, 0] + intercepts
        residual = weights * (expit(log_odds) - outcomes)
        by_trust = (residual[:, None] @ scores)[:, 0]
        pull = np.column_stack([(by_trust * trust).sum(axis=1), by_trust * np.where(signed[1:], scale, trust)])
        gradient = terms + np.vstack([common_sd * pull.sum(axis=0), own_sd * pull])
        misfit = (weights * (np.logaddexp(0, log_odds) - outcomes * log_odds)).sum()
        return misfit + (terms**2).sum() / 2, np.r_[residual.sum(axis=1), gradient.ravel()]

    start = np.r_[np.log((cases + 0.5) / (controls + 0.5)), np.zeros((1 + n_conditions) * len(typical))]
    mode = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-20, 20)] * len(start), options={"ftol": 1e-7})
    return unpack(mode.x)[-1]
