"""A logistic regression on the proportions of all SS3M's phenotypes."""

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.1, 0.7, 0.4)
SUPERVISED = True
VARIANCE = 6  # Of a phenotype's weight, as for a token's in `lsa_prior`.


def fit(task: Task) -> Scores:
    return {"all topics": task.regression("topics", lambda weights: VARIANCE * weights)}
