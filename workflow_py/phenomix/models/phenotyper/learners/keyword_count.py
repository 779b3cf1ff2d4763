"""How often the record has a keyword. These scores are not standardised, so that they work for the rarest seed."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from phenomix.models.phenotyper.anchors import Anchor, beyond_length, context_weights, held_out
from phenomix.models.phenotyper.classifier import LinearScore, Scores
from phenomix.models.phenotyper.features import standard
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.03, 0.7, 0.7)
SUPERVISED = False
# The stack takes the asinh of a score. That of 20 times a count is nearly a step from none to any. That of a quarter
# of it is linear up to 4 and then logarithmic. Together they approximate the likelihood ratio of a count.
ANY, COUNT = "any keyword", "keyword count"
SCALES = {ANY: 20, COUNT: 0.25}
LEAST_WEIGHT = 0.05  # The user asked for every seed, so each counts for something.
# Added to each keyword's own, so that a rare one does not set the standard for the others. Chosen in simulations.
PSEUDO_COUNT, PSEUDO_MENTIONS = 20, 10


def fit(task: Task) -> Scores:
    if not task.keywords.any():
        return {}
    # Every seed counts, and the tokens that match a name at least half as well as any.
    weights = csc_array((task.keywords > 0) & (2 * task.keywords >= task.keywords.max(axis=0)), dtype=np.float32)
    if np.diff(weights.indptr).max() > 1:
        weights.data[:] = _reliabilities(task, weights)
    offset = np.zeros(len(task.conditions), np.float32)
    return {name: LinearScore("counts", scale * weights, offset) for name, scale in SCALES.items()}


def _reliabilities(task: Task, keywords: csc_array) -> np.ndarray:
    """For each entry of `keywords`, a weight up to 1, so that a common, vague seed does not drown a specific one.

    The mean context score of a keyword's mentions grows with the share of them that are in cases. Its
    weight is that mean over the condition's best, with the benefit of any doubt: two standard errors on its own, and
    one off the best.
    """
    # The context is learned with an equal say for each keyword, or it would be the commonest one's.
    frequency = task.corpus.document_frequency[:, None] + PSEUDO_COUNT
    fewest = np.where(keywords.toarray() > 0, frequency, frequency.max()).min(axis=0)
    evened = Anchor.of(task, csc_array(keywords * (fewest / frequency)))
    context = np.arcsinh(held_out(task, evened, "tfidf", context_weights))
    context = standard(beyond_length(context, evened.lengths))
    mentions = task.corpus.counts[:, keywords.indices].astype(float).log1p().tocsc()
    weights = []
    for column, (start, stop) in enumerate(pairwise(keywords.indptr)):
        own = mentions[:, start:stop]
        total = own.sum(axis=0)
        covariance = context[:, column] @ own
        error = np.sqrt(np.maximum(own.power(2).sum(axis=0) - total**2 / len(context), 0))
        best = np.max((covariance - error) / (total + PSEUDO_MENTIONS), initial=0)
        mean_context = np.divide(covariance + 2 * error, total, out=np.full(len(total), best), where=total > 0)
        weights.append(np.clip(mean_context / best, LEAST_WEIGHT, 1) if best > 0 else np.ones(len(total)))
    return np.concatenate(weights)
