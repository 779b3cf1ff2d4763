"""Cross-validated accuracy: the area under the ROC curve, with an interval that holds for a handful of cases."""

import numpy as np

ACCURACY_COLUMNS = ["auroc", "lower", "upper"]
Z = 1.96


def auroc_with_interval(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float, float]:
    """The estimate and its 95% score interval (Newcombe 2006, method 5). NaN without a case and a control."""
    cases, controls = scores[labels == 1], scores[labels == 0]
    if not (len(cases) and len(controls)):
        return np.nan, np.nan, np.nan
    auroc = ranks_among(cases, controls).mean()
    true = np.linspace(0, 1, 1001)
    others = (len(cases) + len(controls)) / 2 - 1
    variance = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true)))
    compatible = np.r_[auroc, true[(auroc - true) ** 2 <= Z**2 * variance / (len(cases) * len(controls))]]
    return auroc, compatible.min(), compatible.max()


def ranks_among(scores: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The proportion of `reference` below each score, with ties counting a half. NaN if there is no reference."""
    if not len(reference):
        return np.full(len(scores), np.nan)
    ordered = np.sort(reference)
    return (ordered.searchsorted(scores) + ordered.searchsorted(scores, "right")) / (2 * len(ordered))
