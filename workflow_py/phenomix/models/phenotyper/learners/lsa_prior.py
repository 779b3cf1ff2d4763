"""A logistic regression on tf-idf, under a prior that gives like weights to tokens that occur together."""

import numpy as np

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.15, 0.7, 0.4)
SUPERVISED = True
VARIANCE = 6  # Of a token's weight. Chosen on validation patients.
SEED_CASES = 5  # A user's seeds count for as much as this many cases. Chosen likewise.


def fit(task: Task) -> Scores:
    score = task.regression("tfidf", lambda weights: VARIANCE * task.corpus.lsa_smoothed(weights))
    if task.seeds.any():
        seeded = task.standardised("tfidf", task.corpus.lsa_smoothed(task.seeds))
        score = task.standardised("tfidf", np.sqrt(task.n_cases) * score.weights + np.sqrt(SEED_CASES) * seeded.weights)
    return {"lsa prior": score}
