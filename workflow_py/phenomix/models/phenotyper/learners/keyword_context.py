"""The rest of the record: the tokens that go with the keywords, beyond what the record's length explains.

If other tokens are independent of the keywords given the condition, then those that predict the keywords predict the
condition (anchor learning; Halpern, Horng, Choi and Sontag 2016). Each token is weighted on its own, as in naive Bayes.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from phenomix.models import tfidf
from phenomix.models.phenotyper.features import TINY
from phenomix.models.phenotyper.learners import keyword_count
from phenomix.models.phenotyper.learners.base import Prior, Scores, Task

PRIOR = Prior(0.1, 0.7, 0.7)
SUPERVISED = False
NAME = "keyword context"
MOST_TOKENS = 300  # For each condition, to keep a model small. With 60, ohsumed lost 0.02 of AUROC.
N_FOLDS = 5


class Sums(NamedTuple):
    """Over some patients, of each token's tf-idf x and each condition's target t."""

    products: np.ndarray  # x t, as tokens by conditions
    squared_products: np.ndarray  # (x t)^2
    squared_targets: np.ndarray  # t^2


def fit(task: Task) -> Scores:
    if not task.keywords.any():
        return {}
    return {NAME: task.standardised("tfidf", _weights(task, _sums(task.corpus.tfidf, _targets(task))))}


def held_out(task: Task) -> np.ndarray:
    """Standardised scores, patients by conditions, from weights that each patient's own keywords had no part in."""
    features, targets = task.corpus.tfidf, _targets(task)
    folds = [slice(first, None, N_FOLDS) for first in range(min(N_FOLDS, len(targets)))]
    whole = _sums(features, targets)
    scores = np.zeros(targets.shape)
    for fold in folds:
        rows = features[fold]
        others = Sums(*map(np.subtract, whole, _sums(rows, targets[fold])))
        scores[fold] = _standard((rows @ _weights(task, others)).toarray())
    return scores


def _targets(task: Task) -> np.ndarray:
    """The log count of keywords, less its regression on log length, as in PheNorm (Yu et al. 2018)."""
    counts, lengths = keyword_count.counts_and_lengths(task)
    targets, lengths = _standard(np.log1p(counts)), _standard(lengths)
    return (targets - lengths * (lengths * targets).mean(axis=0)).astype(np.float32)


def _sums(features: csr_array, targets: np.ndarray) -> Sums:
    squares = tfidf.with_values(features, features.data**2)
    return Sums(features.T @ targets, squares.T @ targets**2, (targets**2).sum(axis=0, dtype=float))


def _weights(task: Task, sums: Sums) -> csc_array:
    """A token's z statistic squared, less the 1 that chance gives, for each standard deviation of its tf-idf."""
    mean_square = task.corpus.mean_square("tfidf")[:, None]
    variance = np.maximum(mean_square - task.corpus.tfidf.mean(axis=0)[:, None] ** 2, 0) + TINY
    # The sandwich variance (White 1980) keeps a token that one or two seed holders have from looking significant.
    sandwich = sums.squared_products / (mean_square + TINY)
    z = sums.products / np.sqrt(variance * np.maximum(sums.squared_targets, sandwich) + TINY)
    z[task.keywords > 0] = 0
    if len(z) > MOST_TOKENS:
        z[z <= np.partition(z, -MOST_TOKENS - 1, axis=0)[-MOST_TOKENS - 1]] = 0
    return csc_array((np.maximum(z, 1) ** 2 - 1) / np.sqrt(variance), dtype=np.float32)


def _standard(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-9)
