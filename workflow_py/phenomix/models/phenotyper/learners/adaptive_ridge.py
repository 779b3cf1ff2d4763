"""A logistic regression in which a token's prior variance is its log enrichment squared."""

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import Prior, Task
from phenomix.models.phenotyper.learners.self_training import log_enrichment

PRIOR = Prior(0.4, 0.5, 0.4)
SUPERVISED = True


def fit(task: Task) -> Scores:
    return {"adaptive ridge": task.adaptive_regression("tfidf", log_enrichment(task) ** 2)}
