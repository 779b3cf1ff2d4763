"""AUROC and AUPRC under many resamples of the patients at once.

A resample only changes the patients' weights, so the scores are sorted once. Both areas depend only on how much weight
lies at and between the cases' scores, which one sparse product gives for every resample.
"""

import numpy as np
from scipy.sparse import csr_array

BLOCK = 128  # Resamples at a time, to stay in the cache.


def resamples(n_patients: int, n_resamples: int, seed: int) -> list[np.ndarray]:
    """Blocks of weights, patients by resamples. The very first column is the sample itself."""
    rng = np.random.default_rng(seed)
    weights = np.ones((n_resamples + 1, n_patients), dtype=np.float32)
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients)
    return [weights[start : start + BLOCK].T.copy() for start in range(0, len(weights), BLOCK)]


def areas(truth: np.ndarray, scores: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """AUROC and average precision (2 by resamples), pooled over the columns of `truth` (1, 0 or NaN by patient).

    Both are NaN in a resample that lacks a case or a control.
    """
    case, control = np.nonzero(truth == 1), np.nonzero(truth == 0)
    levels, case_level = np.unique(-scores[case], return_inverse=True)
    # Slot 2k has the controls that score just above the k-th highest level, and slot 2k + 1 those tied with it.
    control_slot = levels.searchsorted(-scores[control], "left") + levels.searchsorted(-scores[control], "right")

    def tally(slot: np.ndarray, patient: np.ndarray, n_slots: int) -> csr_array:
        return csr_array((np.ones(len(slot), dtype=np.float32), (slot, patient)), shape=(n_slots, len(truth)))

    cases_at, controls_at = (
        tally(case_level, case[0], len(levels)),
        tally(control_slot, control[0], 2 * len(levels) + 1),
    )
    blocks = []
    for block in weights:
        cases = cases_at @ block
        true_positives = cases.cumsum(axis=0, dtype=float)
        controls = (controls_at @ block).cumsum(axis=0, dtype=float)
        above, false_positives = controls[:-1:2], controls[1::2]
        n_cases = np.where((true_positives[-1] > 0) & (controls[-1] > 0), true_positives[-1], np.nan)
        auroc = 1 - (cases * (above + false_positives)).sum(axis=0) / (2 * n_cases * controls[-1])
        auprc = (cases * true_positives / np.maximum(true_positives + false_positives, 1)).sum(axis=0) / n_cases
        blocks.append([auroc, auprc])
    return np.hstack(blocks)


def interval(draws: np.ndarray) -> np.ndarray:
    """95% limits from a row of `areas`: the percentiles, allowing for bias.

    With few cases a sample's average precision overstates the population's, and a resample's overstates the sample's
    again. In a macro average the noise cancels and this does not, so plain percentiles can miss every time. They are
    moved back by the resamples' bias to centre them, and stretched by as much again towards the population's value.
    """
    bias = np.nanmean(draws[1:]) - draws[0]
    return (np.nanpercentile(draws[1:], [2.5, 97.5]) - bias - [max(bias, 0), min(bias, 0)]).clip(0, 1)
