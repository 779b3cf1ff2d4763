"""Sublinear tf-idf, and its leading singular vectors (latent semantic analysis; Deerwester et al. 1990)."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from phenomix import _kernel
from phenomix.models.checkpoint import NO_CHECKPOINT, Checkpoint

OVERSAMPLING = 10  # Further vectors that are carried along, as Halko, Martinsson and Tropp advise.
N_ITERATIONS = 3  # Six gave the same accuracy on validation patients.
NEGLIGIBLE = 1e-3  # A singular value under this share of the first is lost in single precision, and counts as 0.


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


def singular_vectors(
    matrix: csr_array, rank: int, seed: int, checkpoint: Checkpoint = NO_CHECKPOINT
) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their vectors as tokens by rank. A small matrix gives half its rank.

    By randomised subspace iteration (Halko, Martinsson and Tropp 2011), on the shorter side of the matrix.
    """
    rank = min(rank, (min(matrix.shape) + 1) // 2)
    wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T.tocsr() if wide else matrix
    basis = np.random.default_rng(seed).random((tall.shape[1], min(rank + OVERSAMPLING, tall.shape[1])), np.float32)
    basis -= 0.5
    for iteration in range(N_ITERATIONS):
        squares, basis = checkpoint.step(iteration, partial(_power_step, tall, basis))
    values, vectors = np.sqrt(squares[:rank]).astype(np.float32), basis[:, :rank]
    values[values < NEGLIGIBLE * values[0]] = 0
    if wide:
        vectors = _kernel.transposed_product(matrix, vectors)
        values = np.where(values > 0, np.linalg.norm(vectors, axis=0), 0)
        vectors /= np.where(values > 0, values, 1)
    return values, vectors * (values > 0)


def _power_step(matrix: csr_array, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The singular values and left vectors of A'A times `basis`, from its Gram matrix (Stathopoulos and Wu 2002)."""
    image = _kernel.transposed_product(matrix, _kernel.product(matrix, basis))
    eigenvalues, rotation = np.linalg.eigh((image.T @ image).astype(float))
    values = np.sqrt(np.abs(eigenvalues[::-1]))  # Rounding may leave the least of them negative.
    scaled = np.divide(rotation[:, ::-1], values, out=np.zeros_like(rotation), where=values > 1e-9 * values[0])
    return values, image @ scaled.astype(np.float32)
