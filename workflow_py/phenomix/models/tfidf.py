"""Sublinear tf-idf, and its leading singular vectors (latent semantic analysis; Deerwester et al. 1990)."""

import numpy as np
from scipy.sparse import csr_array


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Other values in the same places, sharing the index arrays."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def damped(counts: csr_array) -> csr_array:
    """1 + log(count), so that the tenth mention of a word says less than the first."""
    return with_values(counts, 1 + np.log(counts.data, dtype=np.float32))


def presence(counts: csr_array) -> csr_array:
    return with_values(counts, np.ones(counts.nnz, np.float32))


def inverse_document_frequency(counts: csr_array) -> np.ndarray:
    """1 + log((1 + n) / (1 + df)) for each token, as in scikit-learn."""
    return 1 + np.log((1 + counts.shape[0]) / (1 + presence(counts).sum(axis=0)))


def tfidf(counts: csr_array, idf: np.ndarray) -> csr_array:
    """Damped counts times `idf`, with each patient's row scaled to length 1."""
    values = damped(counts).data * idf[counts.indices]
    norms = np.sqrt(with_values(counts, values**2).sum(axis=1))
    values /= np.repeat(norms, np.diff(counts.indptr))
    return with_values(counts, values)


def singular_vectors(matrix: csr_array, rank: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their vectors as tokens by rank. A small matrix gives half its rank."""
    from sklearn.utils.extmath import randomized_svd

    rank = min(rank, (min(matrix.shape) + 1) // 2)
    _, values, vectors = randomized_svd(matrix, rank, n_iter=4, random_state=seed)
    return values, vectors.T
