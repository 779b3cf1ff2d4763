"""Which parts a model has and how each column is scaled: what is learned from the table before any fitting."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from phenomix import _kernel
from phenomix.io.errors import InputError
from phenomix.models.store import Stored
from phenomix.records.cohort import MIN_PATIENTS

MAX_LEVELS = 30
# Labs whose gaps correlate more than this may have been ordered together, whatever the patient's class.
TOGETHER = 0.3

log = logging.getLogger(__name__)


@dataclass
class LatentFeature(Stored):
    """A regressor: a covariate's value, one of its levels, or whether a column is blank."""

    column: str
    level: str | None = None
    blank: bool = False
    fill: float = 0.0
    centre: float = 0.0
    scale: float = 1.0

    @property
    def name(self) -> str:
        return self.column + ("=blank" if self.blank else f"={self.level}" if self.level else "")

    def raw(self, columns: pd.DataFrame) -> np.ndarray:
        cells = columns[self.column]
        if self.blank:
            return cells.isna().to_numpy(float)
        return ((cells == self.level).astype(float).mask(cells.isna()) if self.level else cells).to_numpy(float)

    def encode(self, columns: pd.DataFrame) -> np.ndarray:
        return (np.nan_to_num(self.raw(columns), nan=self.fill) - self.centre) / self.scale

    def learn(self, columns: pd.DataFrame, weights: np.ndarray) -> "LatentFeature":
        values = self.raw(columns)
        self.fill, sd = moments(values, weights)
        # Scaled by its SD, a rare category would get a prior so wide that its posterior were a plateau.
        self.centre, self.scale = (0.0, 0.5) if np.isin(values[~np.isnan(values)], (0, 1)).all() else (self.fill, sd)
        return self


@dataclass
class LatentPart(Stored):
    """One outcome of the class. `kind` is availability, biomarker, indicator or known."""

    kind: str
    column: str
    features: list[int]
    centre: float = 0.0
    scale: float = 1.0

    @property
    def normal(self) -> bool:
        return self.kind == "biomarker"

    @property
    def n_own(self) -> int:
        """Its parameters other than covariates' effects."""
        return 4 if self.normal else 2

    def encode(self, columns: pd.DataFrame) -> np.ndarray:
        values = columns[self.column].to_numpy(float)
        return 1.0 - np.isnan(values) if self.kind == "availability" else (values - self.centre) / self.scale


@dataclass
class LatentDesign(Stored):
    features: list[LatentFeature]
    phenotype: list[int]
    parts: list[LatentPart]
    levels: dict[str, list[str]]
    half_width: float = 0.0  # Of eta's range.

    def placed(self, *kinds: str) -> list[tuple[int, LatentPart, int]]:
        """Each part of these kinds, or of any, with its row of outcomes and the place of its first parameter."""
        firsts = np.cumsum([1 + len(self.phenotype), *(part.n_own + len(part.features) for part in self.parts)])
        return [(i, part, int(firsts[i])) for i, part in enumerate(self.parts) if not kinds or part.kind in kinds]

    @property
    def n_parameters(self) -> int:
        return 1 + len(self.phenotype) + sum(part.n_own + len(part.features) for part in self.parts)

    def encode(self, columns: pd.DataFrame, weights: np.ndarray) -> "Patients":
        columns = columns.assign(**{name: columns[name].cat.set_categories(kept) for name, kept in self.levels.items()})
        x = np.array([feature.encode(columns) for feature in self.features]).reshape(-1, len(weights))
        return Patients(self, x, np.array([part.encode(columns) for part in self.parts]), weights)


@dataclass
class Patients:
    """Scaled regressors `x` and outcomes `y`, a row a variable."""

    design: LatentDesign
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def likelihood(self, directions: Mapping[str, int] | None = None) -> Any:
        """With the side on which disease lies for each biomarker, its evidence is monotone, as scoring wants."""
        design = self.design
        parts = [(part.normal, part.features, (directions or {}).get(part.column, 0)) for part in design.parts]
        return _kernel.LatentClassLikelihood(self.x, self.y, self.weights, design.phenotype, design.half_width, parts)

    def thinned(self, step: int) -> "Patients":
        """Every `step`th row, with the weight of those skipped."""
        weights = np.add.reduceat(self.weights, np.arange(0, len(self.weights), step))
        return Patients(self.design, self.x[:, ::step], self.y[:, ::step], weights)

    def resolution(self, row: int) -> float:
        """The smallest gap between two values of a biomarker: how its lab rounds."""
        return float(np.nanmin(np.diff(np.unique(self.y[row]))))

    def predictor(self, features: list[int], theta: np.ndarray, first: int) -> np.ndarray:
        return theta[first : first + len(features)] @ self.x[features]


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean and SD of the values that are there."""
    seen = ~np.isnan(values)
    values, share = values[seen], weights[seen] / max(weights[seen].sum(), 1e-300)
    mean = values @ share
    return float(mean), float(np.sqrt((values - mean) ** 2 @ share))


def learn_design(
    columns: pd.DataFrame,
    weights: np.ndarray,
    biomarkers: Sequence[str],
    indicators: Sequence[str],
    known: str | None,
    covariates: Mapping[str, Sequence[str]],
) -> LatentDesign:
    """`covariates` names the columns that enter the phenotype, availability, biomarkers and indicators."""
    _require_variation(columns.drop(columns=[known] if known else []), biomarkers, indicators)
    design = LatentDesign([], [], [], {})
    for name in dict.fromkeys(name for names in covariates.values() for name in names):
        _add_covariate(design, columns[[name]], weights)
    enters = {
        place: [i for i, feature in enumerate(design.features) if feature.column in names]
        for place, names in covariates.items()
    }
    design.phenotype = enters["phenotype"]
    _add_availability(design, columns[list(biomarkers)], weights, enters["availability"])
    for name in biomarkers:
        centre, scale = moments(columns[name].to_numpy(), weights)
        design.parts.append(LatentPart("biomarker", name, enters["biomarkers"], centre, scale))
    design.parts += [LatentPart("indicator", name, enters["indicators"]) for name in indicators]
    design.parts += [LatentPart("known", known, [])] if known else []
    return design


def _require_variation(columns: pd.DataFrame, biomarkers: Sequence[str], indicators: Sequence[str]) -> None:
    for name, column in columns.items():
        place = f"{columns.attrs['name']}: {name!r}"
        if (n_values := column.nunique()) == 0:
            raise InputError(f"{place} is blank for every patient. Leave it out.")
        if n_values == 1:
            remedy = ", or if a blank means no, write 0 there" if name in indicators and column.hasnans else ""
            raise InputError(f"{place} is constant, so it cannot tell cases from controls. Leave it out{remedy}.")
        if n_values == 2 and name in biomarkers:
            raise InputError(f"{place} has only two values. Code it 1/0 and give it as an indicator, not a biomarker.")


def _add_covariate(design: LatentDesign, columns: pd.DataFrame, weights: np.ndarray) -> None:
    name = columns.columns[0]
    features = [LatentFeature(name)]
    if columns[name].dtype == "category":
        sizes = pd.Series(weights, columns.index).groupby(columns[name], observed=True).sum()
        # A rare level could be a name, so it counts as blank. The commonest is the reference.
        levels = design.levels[name] = list(
            sizes[sizes >= MIN_PATIENTS].sort_values(ascending=False, kind="stable").index
        )
        if not 2 <= len(levels) <= MAX_LEVELS:
            raise InputError(
                f"{columns.attrs['name']}: {name!r} is text, and {len(levels)} of its values are held by "
                f"{MIN_PATIENTS} patients or more. A covariate needs numbers or 2 to {MAX_LEVELS} such categories."
            )
        columns = columns.assign(**{name: columns[name].cat.set_categories(levels)})
        features = [LatentFeature(name, level) for level in levels[1:]]
    if n_blank := weights @ columns[name].isna():
        enough = bool(n_blank >= MIN_PATIENTS)
        own_effect = " and an effect of their own" * enough
        log.info(f"{name!r} is blank or rare for {n_blank:,.0f} patient(s), who get its mean{own_effect}.")
        features += [LatentFeature(name, blank=True)] * enough
    design.features += [feature.learn(columns, weights) for feature in features]


def _add_availability(design: LatentDesign, labs: pd.DataFrame, weights: np.ndarray, features: list[int]) -> None:
    """Labs of one panel go missing together. Taken as independent, they would make a class of those who had it."""
    earlier: dict[str, np.ndarray] = {}
    for name in sorted(labs.columns[labs.isna().any()]):
        blank = labs[name].isna().to_numpy(float)
        mean, sd = moments(blank, weights)
        score = (blank - mean) / sd * np.sqrt(weights / weights.sum())
        closeness = {other: abs(score @ scores) for other, scores in earlier.items()}
        if any(correlation > 1 - 1e-9 for correlation in closeness.values()):
            continue  # Its gaps repeat another's and add nothing.
        earlier[name], own = score, list(features)
        for other in [other for other, correlation in closeness.items() if correlation > TOGETHER]:
            own.append(len(design.features))
            design.features.append(LatentFeature(other, blank=True).learn(labs, weights))
        design.parts.append(LatentPart("availability", name, own))
    design.parts.sort(key=lambda part: list(labs).index(part.column))
