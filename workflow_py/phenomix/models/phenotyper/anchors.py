"""Anchor learning (Halpern, Horng, Choi and Sontag 2016): the keywords stand in for labels to weight other tokens.

If other tokens are independent of the keywords given the condition, then those that predict the keywords, beyond what
the record's length explains, predict the condition. There are two ways to weight them. The context takes each token's
tf-idf on its own, as naive Bayes does, which suits a large vocabulary. The regression is a ridge on damped counts, like
PheNorm's (Yu et al. 2018), which suits a few tokens with dense counts.

Given folds, each gives a list of weights that leave out each fold in turn. Without, it is a list of one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from phenomix import _kernel
from phenomix.models import tfidf
from phenomix.models.phenotyper.classifier import dense
from phenomix.models.phenotyper.features import TINY, column_dots, is_largest, log_enrichment, standard
from phenomix.models.phenotyper.learners.base import Task, enriched_weights, soft_labels

CONTEXT_TOKENS = 1000  # For each condition, to keep a model small. With 300, ohsumed lost 0.003 of AUROC.
# Enrichment's share of the context where keywords are rare, falling to 0 where everyone has one. It gained up to 0.015
# of AUROC on real text, but a token cannot be much enriched in a common condition.
ENRICHMENT_SHARE = 0.7
REGRESSION_TOKENS = 100  # The cost grows with its square, and on dense counts 50 and 150 did equally well.
PENALTY = 10  # A token's coefficient is halved where its z statistic squared is this much over 1. 1 to 100 are alike.
# A rare condition's cases are the far tail of dense counts. Stretching it beyond 2 SDs added up to 0.004 of AUROC.
TAIL_START, TAIL_STRETCH = 2, 3
DENSE_SHARE = 0.05  # Where more of its entries than this are filled, a matrix is quicker to multiply as a dense one.
N_FOLDS = 5


class Anchor(NamedTuple):
    """The first three are arrays of patients by conditions."""

    counts: np.ndarray  # Of keywords, each times its weight.
    lengths: np.ndarray  # The log length of the rest of the record.
    targets: np.ndarray  # The log count, less its regression on that, with the upper tail stretched.
    others: np.ndarray  # Tokens by conditions: True for the rest of the record.

    @classmethod
    def of(cls, task: Task, weights: csc_array) -> Self:
        records = task.corpus.counts
        counts, unweighted = ((records @ each.astype(float)).toarray() for each in (weights, weights > 0))
        lengths = np.log1p(records.sum(axis=1)[:, None] - unweighted)
        excess = standard(beyond_length(np.log1p(counts), lengths))
        excess += TAIL_STRETCH * np.maximum(excess - TAIL_START, 0)
        return cls(counts, lengths, beyond_length(excess, lengths).astype(np.float32), _other_tokens(task))


class Association(NamedTuple):
    """Of each token with each condition's target, in some of the patients. The keywords themselves have none."""

    covariance: np.ndarray
    z: np.ndarray


def beyond_length(columns: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Standardised columns, less their regression on the same columns of `lengths`."""
    columns, lengths = standard(columns), standard(lengths)
    return columns - lengths * (column_dots(lengths, columns) / len(columns))


def held_out(
    task: Task, anchor: Anchor, block: str, weights: Callable[[Task, Anchor, Sequence[slice]], list[csc_array]]
) -> np.ndarray:
    """Standardised scores, patients by conditions, from weights that each patient's own keywords had no part in."""
    folds = [slice(first, None, N_FOLDS) for first in range(min(N_FOLDS, len(task.corpus)))]
    scores = np.zeros(anchor.targets.shape)
    for fold, fold_weights in zip(folds, weights(task, anchor, folds), strict=True):
        scores[fold] = standard(_kernel.product(task.corpus[block][fold], dense(fold_weights)))
    return scores


def context_weights(task: Task, anchor: Anchor, folds: Sequence[slice] = ()) -> list[csc_array]:
    """A blend of each token's enrichment, which favours rare and specific ones, and its signal, which is surer."""
    mean_square, variance = _moments(task, "tfidf")

    def scaled(weights: np.ndarray) -> np.ndarray:
        return weights / np.sqrt((weights**2 * mean_square).sum(axis=0) + TINY)

    share = ENRICHMENT_SHARE * (anchor.counts == 0).mean(axis=0)
    blends = []
    associations = _associations(task, "tfidf", anchor, folds)
    for (_, z), enrichment in zip(associations, _log_enrichments(task, anchor, folds), strict=True):
        blend = share * scaled(enriched_weights(enrichment) * anchor.others)
        blend += (1 - share) * scaled(_signal(np.maximum(z, 0)) / np.sqrt(variance))
        blends.append(csc_array(blend * is_largest(blend**2 * mean_square, CONTEXT_TOKENS), dtype=np.float32))
    return blends


def regression_weights(task: Task, anchor: Anchor, folds: Sequence[slice] = ()) -> list[csc_array]:
    """Adaptive ridge, allowing for length. The tokens' covariance involves no target, so all folds share it."""
    associations = _associations(task, "damped", anchor, folds)
    features, variance = task.corpus.damped_by_token, _moments(task, "damped")[1][:, 0]
    signals = np.array([_signal(z) * is_largest(np.abs(z), REGRESSION_TOKENS) for _, z in associations])
    weights = np.zeros(signals.shape, np.float32)
    for column in range(len(task.conditions)):
        tokens = np.flatnonzero(signals[:, :, column].any(axis=0))
        covariance = _partial_covariance(features[:, tokens].astype(float), anchor.lengths[:, column])
        for fold, association in enumerate(associations):
            kept = np.flatnonzero(signals[fold, tokens, column])
            rows = tokens[kept]
            system = covariance[np.ix_(kept, kept)] + np.diag(PENALTY * variance[rows] / signals[fold, rows, column])
            weights[fold, rows, column] = np.linalg.solve(system, association.covariance[rows, column])
    return [csc_array(fold_weights) for fold_weights in weights]


def _other_tokens(task: Task) -> np.ndarray:
    """Not the keywords, nor the words of one that is a phrase, which come with it whether or not the condition does."""
    others, row_of = task.keywords == 0, task.corpus.row_of
    names = list(row_of)
    for row, column in np.argwhere(~others):
        source, token = names[row]
        others[[row_of.get((source, word), row) for word in token.split()], column] = False
    return others


def _moments(task: Task, block: str) -> tuple[np.ndarray, np.ndarray]:
    """Each token's mean square and variance, as columns."""
    mean_square = task.corpus.mean_square(block)
    variance = np.maximum(mean_square - task.corpus.mean(block) ** 2, 1e-4 * mean_square)
    return mean_square[:, None] + TINY, variance[:, None] + TINY


def _associations(task: Task, block: str, anchor: Anchor, folds: Sequence[slice]) -> list[Association]:
    """Without each of the folds in turn or, if there are none, in all the patients."""
    features, (mean_square, variance) = task.corpus[block], _moments(task, block)
    means = task.corpus.mean(block)[:, None]

    def sums(rows: csr_array, target: np.ndarray) -> list[np.ndarray]:
        products = _kernel.transposed_product(rows, target) - means * target.sum(axis=0)
        squared_products = _kernel.transposed_product(tfidf.with_values(rows, rows.data**2), target**2)
        return [products, squared_products, (target**2).sum(axis=0), np.array(len(target))]

    def association(products: np.ndarray, squared: np.ndarray, total: np.ndarray, size: np.ndarray) -> Association:
        products = products * anchor.others
        # The sandwich variance (White 1980) keeps a token of one or two seeded patients from looking significant.
        z = products / np.sqrt(variance * np.maximum(np.maximum(total, squared / mean_square), 1e-6))
        return Association(products / np.maximum(size, 1), z)

    whole = sums(features, anchor.targets)
    parts = (map(np.subtract, whole, sums(features[fold], anchor.targets[fold])) for fold in folds)
    return [association(*part) for part in parts] or [association(*whole)]


def _log_enrichments(task: Task, anchor: Anchor, folds: Sequence[slice]) -> list[np.ndarray]:
    """As `Corpus.log_enrichment`, of the patients with many keywords for their length, without each fold in turn."""
    guesses = soft_labels(standard(beyond_length(np.log1p(anchor.counts), anchor.lengths))).astype(np.float32)
    presence, overall = task.corpus.presence, guesses.mean(axis=0)
    cases, frequency = _kernel.transposed_product(presence, guesses), task.corpus.document_frequency

    def without(fold: slice) -> np.ndarray:
        rows = presence[fold]
        return log_enrichment(
            cases - _kernel.transposed_product(rows, guesses[fold]), frequency - rows.sum(axis=0), overall
        )

    return [without(fold) for fold in folds] or [log_enrichment(cases, frequency, overall)]


def _signal(z: np.ndarray) -> np.ndarray:
    """z squared, less the 1 that chance gives."""
    return np.maximum(z**2 - 1, 0)


def _partial_covariance(features: csc_array, length: np.ndarray) -> np.ndarray:
    """The covariance of the columns, given length."""
    length = standard(length)
    means, slopes = np.array([np.ones(len(length)), length]) @ features / len(length)
    return _gram(features) / len(length) - np.outer(means, means) - np.outer(slopes, slopes)


def _gram(features: csc_array) -> np.ndarray:
    if features.nnz < DENSE_SHARE * np.prod(features.shape):
        return (features.T @ features).toarray()
    filled = features.toarray()
    return filled.T @ filled
