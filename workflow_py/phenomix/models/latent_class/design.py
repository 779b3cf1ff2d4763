"""Which parts a model has and how each column is scaled: what is learned from the table before any fitting."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.models.store import Stored
from phenomix.records.cohort import MIN_PATIENTS

MAX_LEVELS = 30
# Labs whose gaps correlate more than this may have been ordered together, whatever the patient's class.
TOGETHER = 0.3
ORIGIN_STEP = 0.05  # In SDs.

PAIR, RANDOM_EFFECT, LOADINGS = "pair", "random effect", "loadings"
SKEW, TAILS, OVERDISPERSION = "skew", "tails", "overdispersion"
DESCRIPTIONS = {
    PAIR: "dependence between {} and {}",
    RANDOM_EFFECT: "a patient-level random effect",
    LOADINGS: "a loading on the random effect for each column",
    SKEW: "a Box-Cox transformation of {}",
    TAILS: "sinh-arcsinh tails for {}",
    OVERDISPERSION: "a negative binomial distribution for {}",
}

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
    """One outcome of the class. `kind` is availability, biomarker, indicator, item, ordinal, count or known."""

    kind: str
    column: str
    features: list[int]
    centre: float = 0.0
    scale: float = 1.0
    levels: list[str] = field(default_factory=list)  # As the table spells them, unless they are yes and no.
    origin: float = 0.0  # A scaled value below all of a biomarker's, from which Box and Cox's power is taken.

    def encode(self, columns: pd.DataFrame) -> np.ndarray:
        if self.levels:
            cells, places = columns[self.column].array, {level: i for i, level in enumerate(self.levels)}
            return np.array([*(places.get(level, np.nan) for level in cells.categories), np.nan])[cells.codes]
        values = columns[self.column].to_numpy(float)
        return 1.0 - np.isnan(values) if self.kind == "availability" else (values - self.centre) / self.scale


@dataclass(frozen=True, order=True)
class LatentExtension(Stored):
    """A way in which a model departs from the plain one. `kind` is one of the constants above."""

    kind: str
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        return DESCRIPTIONS[self.kind].format(*self.columns)


@dataclass
class LatentDesign(Stored):
    features: list[LatentFeature]
    phenotype: list[int]
    parts: list[LatentPart]
    levels: dict[str, list[str]]  # Of the covariates that are text.
    half_width: float = 0.0  # Of eta's range.
    n_classes: int = 2
    extensions: tuple[LatentExtension, ...] = ()

    @property
    def class_names(self) -> list[str]:
        return ["control", "case"] if self.n_classes == 2 else [f"class {k + 1}" for k in range(self.n_classes)]

    def has(self, kind: str, *columns: str) -> bool:
        return LatentExtension(kind, columns) in self.extensions


def censoring_column(biomarker: str) -> str:
    """The name of the column that is -1 where the biomarker is below its value, 1 where above, and otherwise 0."""
    return f"{biomarker}\0censored"


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean and SD of the values that are there."""
    seen = ~np.isnan(values)
    values, share = values[seen], weights[seen] / max(weights[seen].sum(), 1e-300)
    mean = values @ share
    return float(mean), float(np.sqrt((values - mean) ** 2 @ share))


def learn_design(
    columns: pd.DataFrame,
    weights: np.ndarray,
    counts: np.ndarray,
    roles: Mapping[str, str],
    covariates: Mapping[str, Sequence[str]],
) -> LatentDesign:
    """`counts` are each row's patients, which differ from its `weights` in a survey.

    `roles` gives each outcome's kind, where "indicator" stands for items too. `covariates` names the columns that enter
    the phenotype, availability, biomarkers and indicators.
    """
    names = list(dict.fromkeys(name for names in covariates.values() for name in names))
    _require_variation(columns, dict.fromkeys(names, "covariate") | dict(roles))
    design = LatentDesign([], [], [], {})
    for name in names:
        _add_covariate(design, columns[[name]], weights, counts)
    enters = {
        place: [i for i, feature in enumerate(design.features) if feature.column in names]
        for place, names in covariates.items()
    }
    design.phenotype = enters["phenotype"]
    labs = [name for name, role in roles.items() if role == "biomarker"]
    _add_availability(design, columns[labs], weights, enters["availability"])
    for name, role in roles.items():
        if role == "biomarker":
            design.parts.append(_biomarker(columns[name], weights, enters["biomarkers"]))
        elif columns[name].dtype == "category":
            design.parts.append(_item(columns, name, role, counts, enters["indicators"]))
        else:
            design.parts.append(LatentPart(role, name, enters["indicators"] if role == "indicator" else []))
    if recoded := [part.column for part in design.parts if part.kind == "indicator" and part.levels]:
        log.info(f"In {', '.join(recoded)}, 1 is read as no and 2 as yes.")
    return design


def _require_variation(columns: pd.DataFrame, roles: Mapping[str, str]) -> None:
    for name, role in roles.items():
        column, place = columns[name], f"{columns.attrs['name']}: {name!r}"
        # The head mostly settles it, and counting a million distinct values is slow.
        if role == "known" or column[:1000].nunique() > 2:
            continue
        if (n_values := column.nunique()) == 0:
            raise InputError(f"{place} is blank for every patient. Leave it out.")
        if n_values == 1:
            remedy = ", or if a blank means no, write 0 there" if role == "indicator" and column.hasnans else ""
            raise InputError(f"{place} is constant, so it cannot tell cases from controls. Leave it out{remedy}.")
        if n_values == 2 and role == "biomarker":
            raise InputError(f"{place} has only two values. Code it 1/0 and give it as an indicator, not a biomarker.")


def _biomarker(values: pd.Series, weights: np.ndarray, features: list[int]) -> LatentPart:
    centre, scale = moments(values.to_numpy(), weights)
    # Zero if that will do. Otherwise it is rounded down, so that it is no patient's own value.
    below_all = np.floor((values.min() - centre) / scale / ORIGIN_STEP - 0.2) * ORIGIN_STEP
    origin = -centre / scale if values.min() > 0 else float(below_all)
    return LatentPart("biomarker", str(values.name), features, centre, scale, origin=origin)


def _item(columns: pd.DataFrame, name: str, role: str, counts: np.ndarray, features: list[int]) -> LatentPart:
    cells = columns[name]
    sizes = np.bincount(cells.array.codes + 1, counts)[1:]
    levels, sizes = cells.array.categories[np.flatnonzero(sizes)].tolist(), sizes[sizes > 0]
    if levels == ["1", "2"] and role == "indicator":
        return LatentPart("indicator", name, features, levels=levels)
    if sizes.min() < MIN_PATIENTS and not all(level.lstrip("-").isdigit() for level in levels):
        raise InputError(  # A rare word could be a name, or a misspelling.
            f"{columns.attrs['name']}: {name!r} has a word that fewer than {MIN_PATIENTS} patients share. Check the "
            "spelling, merge rare levels, or number the levels."
        )
    return LatentPart("ordinal" if role == "ordinal" else "item", name, [], levels=levels)


def _add_covariate(design: LatentDesign, columns: pd.DataFrame, weights: np.ndarray, counts: np.ndarray) -> None:
    name = columns.columns[0]
    features = [LatentFeature(name)]
    if columns[name].dtype == "category":
        sizes = pd.Series(counts, columns.index).groupby(columns[name], observed=True).sum()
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
    if n_blank := counts @ columns[name].isna():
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
