"""For each condition, the scores of the others, weighted by their correlation with its own."""

import numpy as np

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners import adaptive_ridge, lsa_prior, ridge, self_training
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.08, 0.15, 0.1, signed=True)
SUPERVISED = True
LEAST_CORRELATION = 0.1  # Even unrelated conditions have being ill in common. Chosen on validation patients.


def fit(task: Task) -> Scores:
    if len(task.conditions) == 1:
        return {}
    parts = [task.score(learner).weights for learner in (ridge, lsa_prior, self_training, adaptive_ridge)]
    own = task.standardised("tfidf", np.sum(parts, axis=0))
    scores = own(task.corpus)
    correlation = np.maximum(scores.T @ scores / len(task.corpus), 0) + LEAST_CORRELATION
    np.fill_diagonal(correlation, 0)
    return {"related": task.standardised("tfidf", own.weights @ correlation)}
