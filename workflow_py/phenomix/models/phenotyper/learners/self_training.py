"""Self-training: guess the label of every unread chart, and weigh each token by its enrichment among the cases."""

import numpy as np

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners import lsa_prior
from phenomix.models.phenotyper.learners.base import Prior, Task, enriched_weights

PRIOR = Prior(0.45, 0.5, 0.4)
SUPERVISED = True


def fit(task: Task) -> Scores:
    return {"self-training": task.standardised("tfidf", enriched_weights(log_enrichment(task)))}


def log_enrichment(task: Task) -> np.ndarray:
    return task.corpus.log_enrichment(task.guesses(task.score(lsa_prior)) * task.guided)
