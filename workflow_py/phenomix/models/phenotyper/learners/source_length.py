"""The length of each source's part of the record."""

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import Prior, Task
from phenomix.models.phenotyper.learners.length import length_score

PRIOR = Prior(0, 0.07, 0.1, signed=True)
SUPERVISED = False


def fit(task: Task) -> Scores:
    sources = sorted(set(task.corpus.vocabulary["source"]))
    if len(sources) == 1:
        return {}
    wanted = task.struck.sum(axis=0) == 0  # The length of a small source would bring a struck token back in.
    return {f"length of {source}": length_score(task, column, wanted) for column, source in enumerate(sources, 1)}
