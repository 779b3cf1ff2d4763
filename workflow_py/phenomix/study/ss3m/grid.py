"""The study's models and the cells of its grid. The Snakefile reads this, so it imports nothing heavy."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any, NamedTuple, Self


class Model(NamedTuple):
    title: str
    module: str  # The code, or the package, that its jobs depend on.
    threaded: bool


MODELS = {
    "ss3m_published": Model("SS3M as published", "models.topics.ss3m", False),
    "ss3m": Model("SS3M", "models.topics.ss3m", True),
    "phenotyper": Model("Phenotyper", "models.phenotyper", True),
    "random_forest": Model("Random forest", "study.ss3m.baselines", True),
    "knn": Model("k-nearest neighbours", "study.ss3m.baselines", False),
    "logistic_l1": Model("L1 regression", "study.ss3m.baselines", False),
    "logistic_tfidf": Model("tf-idf regression", "study.ss3m.baselines", False),
    "mc3m": Model("MC3M", "models.topics.mc3m", True),
}
SAMPLERS = ("ss3m_published", "ss3m")  # The models that the grid runs at each number of phenotypes.
RESUMABLE = (*SAMPLERS, "phenotyper")  # Those whose fits take a checkpoint.


def estimator(model: str, **settings: Any) -> Any:
    """An unfitted model. It is imported by name, so that one model's code is no part of another's fingerprint."""
    package = import_module("phenomix")
    settings = {name: value for name, value in settings.items() if value is not None}
    if model in RESUMABLE:
        settings["check_sources"] = False  # A user's own split may differ on purpose, and the baselines check nothing.
    match model:
        case "ss3m_published":
            return package.SS3M.published(**settings)
        case "ss3m" | "mc3m":
            return getattr(package, MODELS[model].title)(**settings)
        case "phenotyper":  # The study's labels may come from codes, which no model may see, even without labels.
            return package.Phenotyper(defining_codes="hide", **settings)
    return import_module(f"phenomix.{MODELS[model].module}").Baseline(model, **settings)


class Cell(NamedTuple):
    """Named as its files are: `ss3m-P160-75`, or `knn-5`."""

    model: str
    n_phenotypes: int | None
    label_percent: int

    def __str__(self) -> str:
        phenotypes = f"-P{self.n_phenotypes}" if self.n_phenotypes else ""
        return f"{self.model}{phenotypes}-{self.label_percent}"

    @classmethod
    def parse(cls, name: str) -> Self:
        model, *phenotypes, percent = name.split("-")
        return cls(model, int(phenotypes[0][1:]) if phenotypes else None, int(percent))


def cells(
    models: Iterable[str], n_phenotypes: Iterable[int], label_percents: Iterable[int], names_alone: bool = False
) -> list[Cell]:
    """With `names_alone`, Phenotyper also has a cell at 0% of the labels, where it knows only the conditions' names."""
    return [
        Cell(model, phenotypes, percent)
        for model in MODELS
        if model in models
        for phenotypes in (sorted(n_phenotypes) if model in SAMPLERS else [None])
        for percent in sorted([*label_percents, 0] if names_alone and model == "phenotyper" else label_percents)
    ]
