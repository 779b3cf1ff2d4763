"""Self-training: guess the label of every unread chart, and weigh each token by its enrichment among the cases."""

import numpy as np

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners import lsa_prior
from phenomix.models.phenotyper.learners.base import Prior, Task, enriched_weights, soft_labels

PRIOR = Prior(0.45, 0.5, 0.4)
SUPERVISED = True


def fit(task: Task) -> Scores:
    return {"self-training": task.standardised("tfidf", enriched_weights(log_enrichment(task)))}


def log_enrichment(task: Task) -> np.ndarray:
    rows, outcomes, weights = task.examples
    guesses = soft_labels(task.score(lsa_prior)(task.corpus))
    guesses[rows] = np.where(weights == 1, outcomes, guesses[rows])
    return task.corpus.log_enrichment(guesses * task.guided)
