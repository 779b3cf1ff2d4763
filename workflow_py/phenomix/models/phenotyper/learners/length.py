"""The length of the record: those who are ill are seen more."""

import numpy as np

from phenomix.models.phenotyper.classifier import LinearScore, Scores
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.08, 0.15, 0.1, signed=True)
SUPERVISED = False


def fit(task: Task) -> Scores:
    return {"length": length_score(task, 0)}


def length_score(task: Task, column: int, wanted: np.ndarray | bool = True) -> LinearScore:
    weights = np.zeros((task.corpus.lengths.shape[1], len(task.conditions)))
    weights[column] = wanted
    return task.standardised("lengths", weights)
