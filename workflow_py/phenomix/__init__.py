"""Find who has which disease in health records, from few labels or none."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts without numpy and pandas.
_HOMES = {
    "Cohort": "records.cohort",
    "InputError": "io.errors",
    "LatentClassModel": "models.latent_class.model",
    "MC3M": "models.topics.mc3m",
    "Phenotyper": "models.phenotyper.model",
    "Review": "charts.review",
    "SS3M": "models.topics.ss3m",
    "Validation": "charts.validation",
    "annotate": "text.reader",
    "explain": "charts.explanation",
    "load": "models.store",
    "next_charts": "charts.acquisition",
    "optum_like": "simulate.latent_class",
    "prepare": "sources.prepare",
    "write_report": "report.model",
    "write_sheet": "charts.sheets",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phenomix' has no attribute {name!r}")
    return getattr(import_module(f"phenomix.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
