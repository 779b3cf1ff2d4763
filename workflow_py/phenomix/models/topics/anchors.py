"""What sets a condition's cases apart, as a distribution over each source's tokens (docs/methods/ss3m.md).

It gives a labelled phenotype its start and the mean of its prior. Arrays are tokens by conditions unless they say so.
"""

import numpy as np
from scipy.sparse import csr_array

from phenomix import _kernel
from phenomix.models.topics.bags import Bags, normalised

# The weight of the whole cohort where it is added to keep a distribution positive. Any small value would serve.
SMOOTHING = 1e-3


def anchor_distributions(bags: Bags, cases: np.ndarray) -> np.ndarray:
    """Each token in proportion to its excess frequency among the cases, times the z-score of that excess.

    `cases` is patients by conditions: how much each patient counts as a case, from 0 to 1.
    """
    sizes, background = bags.source_sizes, bags.background
    # Repeats and long records are damped, or the one sickest case would stand for the condition.
    counts = bags.damped_counts
    cohort_frequency = normalised(counts.sum(axis=0)[:, None] + 1.0, sizes)
    case_counts = _length_weighted_totals(counts, cases) + SMOOTHING * cohort_frequency
    weights = _excess_times_z(case_counts, normalised(case_counts, sizes), cohort_frequency)
    weights = weights * background / cohort_frequency  # A phenotype has to explain the undamped counts.
    return normalised(weights + (SMOOTHING * weights.sum(axis=0) + 1e-12) * background, sizes)


def _length_weighted_totals(counts: csr_array, cases: np.ndarray) -> np.ndarray:
    """The cases' counts, each record divided by the root of its length: the centroid of Rocchio (1971)."""
    return _kernel.transposed_product(counts, cases / np.sqrt(1 + counts.sum(axis=1))[:, None])


def _excess_times_z(counts: np.ndarray, frequency: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """e * z for the excess e = max(frequency - reference, 0), where z is the Wald statistic of a Poisson rate.

    A frequency estimated from `counts` events has the standard error frequency / sqrt(counts).
    """
    excess = np.maximum(frequency - reference, 0)
    return excess * excess * np.sqrt(counts) / frequency
