"""Could labels whose design nobody stated be a random sample? No prior on the prevalence enters the answer.

Whatever the prevalence, the out-of-fold scores of a random sample rank like the unread patients'. Sought-out cases
push the ranks up, and sought-out controls down. Exactly as many cases as controls is a second, independent sign.
"""

import numpy as np
from scipy.special import gammaln, ndtr

LEVEL = 0.002  # Of each of the two tests below, which each sign may set off: under 1% of random samples in all.
DOUBT = 0.25  # In a file that is not random as a whole, a condition is judged at this level.


def contradict_random(labels: np.ndarray, ranks: np.ndarray, n_unread: np.ndarray) -> np.ndarray:
    """Whether each condition's labels, all from one file, are clearly no random sample.

    `labels` and `ranks` are patients by conditions, and NaN where there is none. A rank is the proportion of the
    `n_unread` patients who score lower.
    """
    centred = np.nan_to_num(np.where(np.isfinite(labels), ranks - 0.5, 0))
    n_ranked = np.isfinite(labels + ranks).sum(axis=0)
    # Mann and Whitney (1947): the unread patients' own noise adds to the variance.
    inflation = 1 + n_ranked / np.maximum(n_unread, 1)
    balance = _log_chance_of_balance(labels)
    each = _p_value(centred.sum(axis=0), n_ranked / 12 * inflation) * np.exp(balance)

    # One patient's ranks for several conditions go together, so the patient is the unit.
    by_patient = centred.sum(axis=1)
    variance = max((by_patient**2).sum(), n_ranked.sum() / 12) * inflation.max()
    _, distinct = np.unique(np.isfinite(labels), axis=1, return_index=True)
    pooled = _p_value(by_patient.sum(), variance) * np.exp(_pooled_balance(balance[distinct]))

    cases_alone = (labels == 1).any(axis=0) & ~(labels == 0).any(axis=0)
    return cases_alone | (each < LEVEL / labels.shape[1]) | ((pooled < LEVEL) & (each < DOUBT))


def _p_value(total: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Two-sided, with most of the level on high ranks: it is nearly always cases that are sought."""
    z = total / np.sqrt(variance + 1e-12)
    return np.minimum(np.minimum(ndtr(-z) / 0.8, ndtr(z) / 0.2), 1)


def _log_chance_of_balance(labels: np.ndarray) -> np.ndarray:
    """For a condition with as many cases as controls, the most that any prevalence makes that likely. Otherwise 0."""
    cases, controls = (labels == 1).sum(axis=0), (labels == 0).sum(axis=0)
    return np.where(cases == controls, gammaln(2 * cases + 1) - 2 * gammaln(cases + 1) - 2 * cases * np.log(2), 0)


def _pooled_balance(balance: np.ndarray) -> float:
    """The same for all conditions together, less what it takes to choose which of them are balanced."""
    n, k = len(balance), np.count_nonzero(balance)
    return min(balance.sum() + gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1), 0)


def ranks_among(scores: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The proportion of `reference` below each score, with ties counting a half. NaN if there is no reference."""
    if not len(reference):
        return np.full(len(scores), np.nan)
    ordered = np.sort(reference)
    return (ordered.searchsorted(scores) + ordered.searchsorted(scores, "right")) / (2 * len(ordered))
