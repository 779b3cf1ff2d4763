"""The seeds, or the tokens that spell the condition's name."""

from scipy.sparse import csc_array

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.12, 0.7, 0.7)
SUPERVISED = False


def fit(task: Task) -> Scores:
    return {"keywords": task.standardised("tfidf", csc_array(task.keywords))}
