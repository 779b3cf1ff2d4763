"""The base learners. Every module here but `base` is one, so adding a learner is adding a file."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import cast

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners.base import BaseLearner, Task


@cache
def all_learners() -> list[BaseLearner]:
    names = sorted(module.name for module in iter_modules(__path__) if module.name != "base")
    return [cast(BaseLearner, import_module(f"{__name__}.{name}")) for name in names]


def fit_learners(task: Task, supervised: bool = True) -> Scores:
    """Every learner's scores or, without `supervised`, those of the learners that need no labels."""
    chosen = [learner for learner in all_learners() if supervised or not learner.SUPERVISED]
    return {name: score for learner in chosen for name, score in task.fitted(learner).items()}
