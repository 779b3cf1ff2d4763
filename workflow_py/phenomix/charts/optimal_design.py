"""The charts that will teach a model most about the patients it is unsure of.

Reading the most uncertain charts wastes the round on look-alikes and oddities. So the score is treated as a Gaussian
process over records, and each pick is the chart that most reduces the variance of all uncertain patients' scores,
given the charts read or picked before it (a greedy A-optimal design; Cohn, Ghahramani and Jordan 1996).
"""

import numpy as np
from scipy.sparse import csr_array

from phenomix.models import tfidf

# These were chosen on the training and validation patients of eicu and ohsumed.
LSA_PATIENTS, LSA_RANK = 1000, 50
LSA_VARIANCE = 2  # Against about 1 for the tokens. With less, a rare condition is sought in too few kinds of patient.
NOISE = 1.5  # The variance of a label that has been read.
LEAST_VARIANCE = 0.02  # A model with few labels is never as sure as it thinks.


def covariance(counts: csr_array, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How alike these patients' records are, in tf-idf and in its latent semantic space, about the average record."""
    idf = tfidf.inverse_document_frequency(counts)
    own, typical = (tfidf.tfidf(counts[part], idf) for part in (rows, rng.permutation(counts.shape[0])[:LSA_PATIENTS]))
    average = typical.mean(axis=0)
    towards_average = own @ average
    of_tokens = (own @ own.T).toarray() - towards_average - towards_average[:, None] + average @ average
    _, vectors = tfidf.singular_vectors(typical, LSA_RANK, int(rng.integers(2**32)))
    latent = own @ vectors - average @ vectors
    latent /= np.linalg.norm(latent, axis=1, keepdims=True) + 1e-6
    return (of_tokens + LSA_VARIANCE * latent @ latent.T).astype(float)


def most_informative(covariance: np.ndarray, variances: np.ndarray, n: int) -> list[int]:
    """Pick among the first rows, whose labels have these `variances` by condition. The later rows have been read."""
    new, old = slice(len(variances)), slice(len(variances), None)
    noisy = covariance[old, old] + NOISE * np.eye(len(covariance) - len(variances))
    left = covariance[new, new] - covariance[new, old] @ np.linalg.solve(noisy, covariance[old, new])
    # As in a logistic regression, a label tells more where it is less certain.
    most = variances.max(axis=1, keepdims=True) + 1e-12
    importance, noise = variances / most @ variances.T, 1 / (4 * most[:, 0].clip(LEAST_VARIANCE))
    picks: list[int] = []
    for _ in range(n):
        gain = np.einsum("ij,ij,ij->i", left, left, importance) / (left.diagonal() + noise)
        gain[picks] = -1
        picks.append(pick := int(gain.argmax()))
        left -= np.outer(left[pick], left[pick] / (left[pick, pick] + noise[pick]))
    return picks
