"""A logistic regression on tf-idf with a ridge penalty."""

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.25, 0.7, 0.4)
SUPERVISED = True


def fit(task: Task) -> Scores:
    return {"ridge": task.regression("tfidf", lambda weights: weights)}
