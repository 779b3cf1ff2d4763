"""Whether the classes still describe what the indicators share, and not merely the shape of the biomarkers.

Two flexible classes can fit a lab's distribution better by moving their boundary, as from diabetes to prediabetes. The
joint likelihood then rises while the labs predict the codes worse. A model that is nearer the truth cannot do that,
since the true one has the highest expected likelihood of any columns given any others (Gneiting and Raftery 2007).
"""

from dataclasses import replace
from itertools import product

import numpy as np

from phenomix.models.latent_class.components.discrete import Item
from phenomix.models.latent_class.modes import Fit

# A true model loses this much to a false one with a probability under exp(-MAX_LOSS), by Markov's inequality.
MAX_LOSS = 6.0
# Biomarkers that depend on discrete columns are summed over those columns' levels, up to this many combinations.
MAX_COMBINATIONS = 16


def loses_anchor(fit: Fit, other: Fit) -> bool:
    """Whether `fit` predicts the discrete columns from the biomarkers clearly worse than `other` does."""
    return bool(_conditional_log_likelihood(fit) < _conditional_log_likelihood(other) - MAX_LOSS)


def _conditional_log_likelihood(fit: Fit) -> float:
    """Of the discrete columns given the rest. It is NaN if there is none, or too many combinations to sum over."""
    patients, specification, theta = fit.posterior.patients, fit.posterior.specification, fit.mode.theta[None]
    discrete = specification.of_kind("indicator", "item", "ordinal", "count", "known")
    rows = {row for biomarker in specification.biomarkers for row in biomarker.parents}
    parents = [part for part in discrete if part.row in rows and isinstance(part, Item)]
    if not discrete or np.prod([float(part.n_levels) for part in parents]) > MAX_COMBINATIONS:
        return np.nan
    y, marginal = patients.y.copy(), np.full(patients.n_rows, -np.inf)
    y[[part.row for part in discrete]] = np.nan
    for levels in product(*(range(part.n_levels) for part in parents)):
        y[[part.row for part in parents]] = np.array(levels)[:, None]
        marginal = np.logaddexp(marginal, replace(patients, y=y).likelihood().pointwise(theta)[0])
    return float((fit.posterior.likelihood.pointwise(theta)[0] - marginal) @ patients.weights)
