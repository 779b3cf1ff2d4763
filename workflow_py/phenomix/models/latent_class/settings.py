"""LatentClassModel's parameters, and what follows from them before any table is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import pandas as pd

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.models.estimator import Estimator
from phenomix.models.latent_class.inference import METHODS

PLACES = ("phenotype", "availability", "biomarkers", "indicators")
MAX_CLASSES = 20


@dataclass(eq=False, repr=False)
class LatentClassSettings(Estimator):
    biomarkers: Sequence[str] = ()
    indicators: Sequence[str] = ()
    covariates: Sequence[str] | Mapping[str, Sequence[str]] = ()
    known: str | None = None
    method: str = "vb"
    priors: Sequence[str] = ()
    preset: str | None = None
    n_draws: int = 4000
    random_state: int | None = 0
    n_classes: int | str | Sequence[int] = 2
    ordinal: Sequence[str] = ()
    counts: Sequence[str] = ()
    select: bool = False
    plain: bool = False
    random_effect: bool = False
    pairs: Sequence[Sequence[str]] = ()
    skewed: Sequence[str] = ()
    survey_weights: str | None = None
    survey_strata: str | None = None
    survey_clusters: str | None = None

    def _roles(self) -> dict[str, str]:
        """Each outcome's kind."""
        given = {"biomarker": self.biomarkers, "indicator": self.indicators, "ordinal": self.ordinal}
        given |= {"count": self.counts, "known": listed(self.known)}
        return {name: role for role, names in given.items() for name in listed(names)}

    def _places(self) -> dict[str, list[str]]:
        given = self.covariates if isinstance(self.covariates, Mapping) else dict.fromkeys(PLACES[:2], self.covariates)
        if unknown := [place for place in given if place not in PLACES]:
            raise InputError(f"covariates cannot enter {unknown[0]!r}. Use {', '.join(PLACES)}.")
        return {place: listed(given.get(place, ())) for place in PLACES}

    def _covariates(self) -> list[str]:
        return list(dict.fromkeys(name for names in self._places().values() for name in names))

    def _class_counts(self) -> list[int]:
        given: object = self.n_classes
        if isinstance(given, str) and (found := re.fullmatch(r"\s*(\d+)\s*(?:[-\u2013:]\s*(\d+)\s*)?", given)):
            given = range(int(found[1]), min(int(found[2] or found[1]), MAX_CLASSES + 1) + 1)
        counts = list(given) if isinstance(given, Sequence) else [given]
        valid = [int(k) for k in counts if isinstance(k, Integral) and 1 <= int(k) <= MAX_CLASSES]
        if not valid or len(valid) < len(counts):
            raise InputError(
                f"Cannot fit {self.n_classes!r} classes. Give a number from 1 to {MAX_CLASSES}, or a range such as 2-5."
            )
        return sorted(set(valid))

    def _is_plain(self) -> bool:
        """Whether the model is fitted as stated, with no search for extensions."""
        return bool(self.plain or self.preset or self.method in ("mle", "cavi"))

    def _require_valid(self, weights: str | None) -> None:
        if self.method not in METHODS:
            raise InputError(f"There is no method {self.method!r}. Use {', '.join(METHODS)}.")
        if self.preset not in (None, "hubbard"):
            raise InputError(f"There is no preset {self.preset!r}. Use 'hubbard', or none.")
        self._require_between("n_draws", 200, 1_000_000)
        if not self._roles():
            raise InputError("Nothing tells cases from controls. Name at least one biomarker or indicator.")
        if self._class_counts() != [2] and (self.known or self.preset):
            raise InputError("Known statuses and the preset describe cases and controls. Use them with two classes.")
        if self.select and (self.preset or max(self._class_counts()) == 1):
            raise InputError("Selection needs two classes or more, and no preset, whose columns are fixed.")
        if (self.survey_strata or self.survey_clusters) and not self.survey_weights:
            raise InputError("Strata and clusters belong to a survey. Give its weights too, or a column of ones.")
        outcomes = [*map(listed, (self.biomarkers, self.indicators, self.ordinal, self.counts, self.known, weights))]
        names = pd.Series([*(name for names in outcomes for name in names), *self._covariates()])
        for name in names[names.map(tables.key).duplicated()]:
            raise InputError(f"The column {name!r} is named twice. Give it one role.")


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)
