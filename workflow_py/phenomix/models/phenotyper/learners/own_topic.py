"""The proportion of the record that SS3M gives to the condition's own phenotype."""

import numpy as np

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.05, 1.0, 0.5)
SUPERVISED = True


def fit(task: Task) -> Scores:
    own = np.arange(task.corpus.topics.shape[1])[:, None] == task.phenotypes
    return {"own topic": task.standardised("topics", own * task.guided)}
