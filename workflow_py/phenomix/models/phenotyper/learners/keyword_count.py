"""How often the record has a keyword. These scores are not standardised, so that they work for the rarest seed."""

import numpy as np
from scipy.sparse import csc_array

from phenomix.models.phenotyper.learners.base import LinearScore, Prior, Scores, Task

PRIOR = Prior(0.03, 0.7, 0.7)
SUPERVISED = False
# The stack takes the asinh of a score. That of 20 times a count is nearly a step from none to any. That of a quarter
# of it is linear up to 4 and then logarithmic. Between them they follow the likelihood ratio of any mixture we tried.
SCALES = {"any keyword": 20, "keyword count": 0.25}


def fit(task: Task) -> Scores:
    offset = np.zeros(len(task.conditions), np.float32)
    return {name: LinearScore("counts", scale * counted(task), offset) for name, scale in SCALES.items()}


def counted(task: Task) -> csc_array:
    """Tokens by conditions: 1 for every seed, or for the tokens that match a name at least half as well as any."""
    keywords = task.keywords
    return csc_array((keywords > 0) & (2 * keywords >= keywords.max(axis=0, initial=0)), dtype=np.float32)


def counts_and_lengths(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Patients by conditions: the count of keywords, and the log length of the rest of the record."""
    counts = (task.corpus.counts @ counted(task)).toarray().astype(float)
    return counts, np.log1p(np.maximum(task.corpus.counts.sum(axis=1)[:, None] - counts, 0))
