"""What the base learners see of a record, and what the whole cohort tells about tokens. Nothing here uses a label."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from phenomix import _kernel
from phenomix.models import tfidf
from phenomix.models.checkpoint import NO_CHECKPOINT

LSA_RANK = 300  # The usual size of a latent semantic space (Landauer and Dumais 1997).
LSA_ENTRIES = 4_000_000  # Patients beyond this many distinct tokens in all hardly move the singular vectors.
# The prior variance along a strong singular vector, beyond a single token's 1. Chosen on validation patients.
LSA_VARIANCE = 4
# Average patients added to those with each token, so that a rare token's enrichment stays modest. Chosen likewise.
PSEUDO_PATIENTS = 4
TINY = 1e-20
TOKEN_BLOCKS = ("counts", "presence", "damped", "tfidf")  # Those with a column for each token.


class Features:
    """Blocks of features, each made on first use. A patient's row depends on that patient alone."""

    def __init__(
        self, counts: csr_array, vocabulary: pd.DataFrame, idf: np.ndarray, topic_proportions: Callable[[], np.ndarray]
    ) -> None:
        self.counts, self.vocabulary, self.idf = _with_short_indices(counts), vocabulary, idf
        self.topic_proportions = topic_proportions

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __getitem__(self, block: str) -> csr_array:
        return getattr(self, block)

    @cached_property
    def presence(self) -> csr_array:
        return tfidf.presence(self.counts)

    @cached_property
    def damped(self) -> csr_array:
        return tfidf.damped(self.counts)

    @cached_property
    def tfidf(self) -> csr_array:
        return tfidf.tfidf(self.counts, self.idf)

    @cached_property
    def lengths(self) -> csr_array:
        """log(1 + tokens) of the whole record, then of each source in alphabetical order."""
        membership = pd.get_dummies(self.vocabulary["source"], dtype=np.float32).to_numpy()
        by_source = self.counts.astype(np.float32) @ membership
        return csr_array(np.log1p(np.column_stack([by_source.sum(axis=1), by_source])))

    @cached_property
    def topics(self) -> csr_array:
        """The root evens out a proportion's noise. A sparse product, unlike BLAS, rounds a row alike in any batch."""
        roots = np.sqrt(self.topic_proportions(), dtype=np.float32)
        n_patients, n_topics = roots.shape
        columns, starts = np.tile(np.arange(n_topics, dtype=np.int32), n_patients), n_topics * np.arange(n_patients + 1)
        return csr_array((roots.ravel(), columns, starts.astype(np.int32)), roots.shape)


class Corpus(Features):
    """The training patients, labelled or not."""

    def __init__(self, counts: csr_array, vocabulary: pd.DataFrame, seed: int) -> None:
        no_topics = np.zeros((counts.shape[0], 0))
        super().__init__(counts, vocabulary, tfidf.inverse_document_frequency(counts), lambda: no_topics)
        self.moments: dict[tuple[str, int], np.ndarray] = {}
        self.document_frequency = self.presence.sum(axis=0)
        self.seed, self.checkpoint = seed, NO_CHECKPOINT

    def with_topics(self, proportions: np.ndarray) -> Self:
        """The same patients, as a fit of SS3M sees them."""
        for shared in ("damped", "tfidf", "lengths", "lsa_vectors"):
            getattr(self, shared)  # Made once, and not by each copy.
        other = copy(self)
        other.topic_proportions = lambda: proportions
        vars(other).pop("topics", None)
        return other

    def mean(self, block: str, power: int = 1) -> np.ndarray:
        """Of each token's feature, to this power."""
        if (block, power) not in self.moments:
            powers = tfidf.with_values(self[block], self[block].data ** power)
            self.moments[block, power] = powers.sum(axis=0) / len(self)
        return self.moments[block, power]

    def mean_square(self, block: str) -> np.ndarray:
        return self.mean(block, 2)

    @cached_property
    def damped_by_token(self) -> csc_array:
        return self.damped.tocsc()

    @cached_property
    def row_of(self) -> dict[tuple[str, str], int]:
        """The place in the vocabulary of each source and token."""
        names = zip(self.vocabulary["source"].tolist(), self.vocabulary["token"].tolist(), strict=True)
        return {name: row for row, name in enumerate(names)}

    def same_as(self, other: "Corpus") -> bool:
        return (
            self.seed == other.seed
            and self.vocabulary.equals(other.vocabulary)
            and len(self) == len(other)
            and not (self.counts != other.counts).nnz
        )

    @cached_property
    def lsa_vectors(self) -> np.ndarray:
        """Tokens by the leading singular vectors of tf-idf, each shortened by its share of noise."""
        return self.checkpoint.step("lsa", self._lsa_vectors)

    def _lsa_vectors(self) -> np.ndarray:
        some = self.tfidf[:: 1 + self.tfidf.nnz // LSA_ENTRIES]
        values, vectors = tfidf.singular_vectors(some, LSA_RANK, self.seed, self.checkpoint.within("lsa"))
        noise = np.divide(values.min(), values, out=np.ones_like(values), where=values > 0)
        return np.ascontiguousarray(vectors * np.sqrt(1 - noise**2))

    def lsa_smoothed(self, weights: np.ndarray) -> np.ndarray:
        """(I + LSA_VARIANCE V V') weights: each token's weight spills over to the tokens that occur with it."""
        return weights + LSA_VARIANCE * (self.lsa_vectors @ (self.lsa_vectors.T @ weights))

    def log_enrichment(self, soft_labels: np.ndarray) -> np.ndarray:
        """Tokens by conditions, given a probability for each patient."""
        cases = _kernel.transposed_product(self.presence, soft_labels)
        return log_enrichment(cases, self.document_frequency, soft_labels.mean(axis=0))


def log_enrichment(cases: np.ndarray, document_frequency: np.ndarray, prevalence: np.ndarray) -> np.ndarray:
    """log P(condition | token) / P(condition), from the `cases` with each token, as tokens by conditions."""
    overall = prevalence + TINY
    return np.log((cases + PSEUDO_PATIENTS * overall) / (document_frequency[:, None] + PSEUDO_PATIENTS) / overall)


def is_largest(values: np.ndarray, most: int) -> np.ndarray:
    """Marks no more than `most` entries of each column."""
    if len(values) <= most:
        return np.ones(values.shape, bool)
    return values > np.partition(values, -most - 1, axis=0)[-most - 1]


def standard(columns: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1. A column whose spread is only single precision's rounding stays near 0."""
    centred = columns - columns.mean(axis=0)
    centred /= np.sqrt(column_dots(centred, centred) / len(centred)) + 1e-6
    return centred


def column_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The dot product of each column of `a` with the same column of `b`."""
    return np.einsum("i...,i...->...", a, b)


def _with_short_indices(counts: csr_array) -> csr_array:
    """The kernel takes 32-bit indices, and would otherwise convert them for every product."""
    indices, starts = (each.astype(np.int32, copy=False) for each in (counts.indices, counts.indptr))
    return csr_array((counts.data, indices, starts), counts.shape)
