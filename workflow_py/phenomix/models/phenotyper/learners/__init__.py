"""The base learners. Every module here but `base` is one, so adding a learner is adding a file."""

from importlib import import_module
from pkgutil import iter_modules
from typing import cast

from phenomix.models.phenotyper.learners.base import BaseLearner


def all_learners() -> list[BaseLearner]:
    names = sorted(module.name for module in iter_modules(__path__) if module.name != "base")
    return [cast(BaseLearner, import_module(f"{__name__}.{name}")) for name in names]
