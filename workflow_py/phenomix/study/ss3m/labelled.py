"""Which patients keep their labels (section 4.3 of the SS3M paper)."""

from pathlib import Path

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import write_table
from phenomix.records.labels import read_labels, read_split

SWAPS = 512  # Tried at each step of the search.


def draw_labels(labels: pd.DataFrame, percent: float, seed: int = 0) -> pd.DataFrame:
    """The rows of `percent` of the labelled patients (none, or at least two), with prevalences like the whole's.

    Starts from a random sample and swaps patients in and out for as long as that brings the prevalences closer.
    """
    labels = labels.dropna(how="all").sort_index()
    if percent == 0:
        return labels.iloc[:0]
    size = max(2, round(len(labels) * percent / 100))
    if size >= len(labels):
        return labels
    # Controls count as well as cases, since a blank is neither. In these units the distance is a chi-square.
    # The layout is fixed because it sets the order of the sums, whose rounding decides between equally good swaps.
    answers = np.asfortranarray(np.hstack([labels == 1, labels == 0]))
    answers = (answers - answers.mean(axis=0)) / np.maximum(answers.std(axis=0), 1e-9)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(labels))
    excess = answers[order[:size]].sum(axis=0)
    while True:
        leaving, joining = rng.integers(size, size=SWAPS), rng.integers(size, len(labels), size=SWAPS)
        trials = excess - answers[order[leaving]] + answers[order[joining]]
        best = np.square(trials).sum(axis=1).argmin()
        if np.square(trials[best]).sum() > np.square(excess).sum() - 1e-9:
            return labels.iloc[np.sort(order[:size])]
        excess = trials[best]
        order[[leaving[best], joining[best]]] = order[[joining[best], leaving[best]]]


def labels_of(part: str, labels: pd.DataFrame, split: pd.Series) -> pd.DataFrame:
    """The labels of the train, validation or test patients."""
    return labels.reindex(split.index[split == part])


def write_labelled(labels: Path, split: Path, percent: float, seed: int, output: Path) -> None:
    known, parts = read_labels(labels).dropna(how="all"), read_split(split)
    for part in ("train", "test"):  # Found here, before any fit has been paid for.
        if not (parts.reindex(known.index) == part).any():
            raise InputError(
                f"No {part} patient has a label in {labels}. Put a labels.csv in the data's folder, or, if its "
                "diagnoses have no ICD codes, a code_lists.csv."
            )
    write_table(draw_labels(labels_of("train", known, parts), percent, seed).astype("Int8"), output)
