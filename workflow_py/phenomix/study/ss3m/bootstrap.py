"""AUROC and AUPRC under many resamples of the patients at once.

A resample only changes the patients' weights, so the scores are sorted once. Both areas depend only on how much weight
lies at and between the cases' scores, which one sparse product gives for every resample.
"""

import numpy as np
from scipy.sparse import csr_array

BLOCK_SIZE = 1 << 17  # Weights at a time, to stay in the cache,
NARROWEST = 128  # but of at least this many resamples, to repay the pass over the patients.


def resamples(n_patients: int, n_resamples: int, seed: int) -> list[np.ndarray]:
    """Blocks of weights, patients by resamples. The very first column is the sample itself."""
    rng = np.random.default_rng(seed)
    # NumPy accumulates integers four times as fast as floats.
    weights = np.ones((n_resamples + 1, n_patients), dtype=np.int32)
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients)
    width = max(NARROWEST, BLOCK_SIZE // n_patients)
    return [weights[start : start + width].T.copy() for start in range(0, len(weights), width)]


def areas(truth: np.ndarray, scores: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """AUROC and average precision (2 by resamples), pooled over the columns of `truth` (1, 0 or NaN by patient).

    Both are NaN in a resample that lacks a case or a control.
    """
    case, control = np.nonzero(truth == 1), np.nonzero(truth == 0)
    levels, case_level = np.unique(-scores[case], return_inverse=True)
    # Slot 2k has the controls that score just above the k-th highest level, and slot 2k + 1 those tied with it.
    control_slot = levels.searchsorted(-scores[control], "left") + levels.searchsorted(-scores[control], "right")

    def tally(slot: np.ndarray, patient: np.ndarray, n_slots: int) -> csr_array:
        return csr_array((np.ones(len(slot), dtype=np.int32), (slot, patient)), shape=(n_slots, len(truth)))

    cases_at = tally(case_level, case[0], len(levels))
    controls_at = tally(control_slot, control[0], 2 * len(levels) + 1)
    return np.hstack([_areas_of_counts(cases_at @ block, controls_at @ block) for block in weights])


def _areas_of_counts(cases: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """From the cases at each level and the controls in each slot, with a column for each resample."""
    true_positives, controls = cases.cumsum(axis=0, dtype=np.int32), controls.cumsum(axis=0, dtype=np.int32)
    above, false_positives, cases = controls[:-1:2], controls[1::2], cases.astype(float)
    n_cases = np.where((true_positives[-1] > 0) & (controls[-1] > 0), true_positives[-1], np.nan)
    # A control that ties with a case counts as half of a pair in the wrong order.
    wrong_pairs = np.einsum("ij,ij->j", cases, above + false_positives) / 2
    precision = true_positives / np.maximum(true_positives + false_positives, 1)
    return np.array([1 - wrong_pairs / (n_cases * controls[-1]), np.einsum("ij,ij->j", cases, precision) / n_cases])


def interval(draws: np.ndarray) -> np.ndarray:
    """95% limits from a row of `areas`: the percentiles, allowing for bias.

    With few cases a sample's average precision overstates the population's, and a resample's overstates the sample's
    again. In a macro average the noise cancels and this does not, so plain percentiles can miss every time. They are
    moved back by the resamples' bias to centre them, and stretched by as much again towards the population's value.
    """
    resampled = draws[1:][~np.isnan(draws[1:])]
    if not len(resampled):
        return np.full(2, np.nan)
    bias = resampled.mean() - draws[0]
    return (np.percentile(resampled, [2.5, 97.5]) - bias - [max(bias, 0), min(bias, 0)]).clip(0, 1)
