"""The extensions that a user asks for, and those that a fit's residuals suggest."""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import log, sqrt

import numpy as np

from phenomix.io.errors import InputError
from phenomix.io.tables import key
from phenomix.models.latent_class.components.base import Component
from phenomix.models.latent_class.components.discrete import Count, Item
from phenomix.models.latent_class.design import LOADINGS, OVERDISPERSION, PAIR, RANDOM_EFFECT, SKEW, TAILS, LatentDesign
from phenomix.models.latent_class.design import LatentExtension as Extension
from phenomix.models.latent_class.modes import MIN_CASES, Fit
from phenomix.models.latent_class.residuals import MAX_CORRELATION, Residuals
from phenomix.models.latent_class.specification import EVIDENCE, Specification

# Residuals suggest an extension if they pass both a z and a size. The bar is low, since the evidence then decides.
PAIR_Z, PAIR_CORRELATION, MEAN_Z, MEAN_CORRELATION = 1.5, 0.02, 0.7, 0.004
SHAPE_Z, SKEWNESS, KURTOSIS = 2.2, 0.06, 0.15
# The pairs tried in a step. Under this cost of a gradient, in nanoseconds, they are tried whatever their residuals.
N_PAIRS, CHEAP = 4, 6000
# The kernel tabulates every cell of a pair of items, in every class and at every node of the random effect.
MAX_PAIR_CELLS = 100


def stated_extensions(
    design: LatentDesign, random_effect: bool, pairs: Sequence[Sequence[str]], skewed: Sequence[str]
) -> tuple[Extension, ...]:
    """Those that the user asks for."""
    columns = Specification(design).of_kind(*EVIDENCE)
    places = {key(component.column): i for i, component in enumerate(columns)}
    labs, tree = {i for i, column in enumerate(columns) if column.part.kind == "biomarker"}, np.arange(len(columns))
    found = {Extension(RANDOM_EFFECT)} if random_effect else set()
    if random_effect and len(columns) - len(labs) < 2:
        found.add(Extension(LOADINGS))
    for name in skewed:
        if places.get(key(name)) not in labs:
            raise InputError(f"{name!r} cannot be skewed, since it is not among the biomarkers that are fitted.")
        found |= {Extension(kind, (columns[places[key(name)]].column,)) for kind in (SKEW, TAILS)}
    for pair in pairs:
        chosen = set() if isinstance(pair, str) else {places.get(key(name), -1) for name in pair}
        if len(chosen) != 2 or -1 in chosen:
            raise InputError(f"The pair {pair!r} must name two of the columns that are fitted.")
        i, j = sorted(chosen)
        if not can_pair(columns[i], columns[j]) or (tree[i] == tree[j] and not chosen & labs):
            raise InputError(
                f"Cannot pair {columns[i].column} with {columns[j].column}. Counts and indicators with covariates take "
                "no pairs, and pairs of indicators may not form a loop. Ask for a random effect instead."
            )
        if not chosen & labs:
            tree[tree == tree[i]] = tree[j]
        found.add(Extension(PAIR, (columns[i].column, columns[j].column)))
    return tuple(sorted(found))


def suggestions(fit: Fit) -> Iterator[Sequence[Extension]]:
    """Each is what to add to the model."""
    yield from ([extension] for extension in _distributions(fit))
    residuals, has_effect = fit.residuals, fit.posterior.design.has(RANDOM_EFFECT)
    if len(residuals.columns) < 2:
        return
    cheap = fit.posterior.cost < CHEAP * len(fit.posterior.specification.quadrature()[0])
    strongest, suspect = _pairs(residuals)
    for i, j in (strongest if cheap else suspect) + (_likeliest_copies(residuals) if suspect else []):
        yield [Extension(PAIR, (residuals.columns[i].column, residuals.columns[j].column))]

    # Between two discrete columns a random effect is a pair, and among labs alone it is the disease's own severity.
    identified = len(residuals.columns) - len(residuals.shapes) >= 3
    common = residuals.dependence.mean_z > MEAN_Z and residuals.dependence.mean_correlation > MEAN_CORRELATION
    if identified and (cheap or common or len(suspect) > 2):
        yield [Extension(RANDOM_EFFECT)]
    if identified and (has_effect or len(suspect) > 2):
        yield [Extension(RANDOM_EFFECT), Extension(LOADINGS)]


def _distributions(fit: Fit) -> Iterator[Extension]:
    residuals = fit.residuals
    for name, shapes in residuals.shapes.items():
        large = [shape for shape in shapes if shape.n >= MIN_CASES]
        skewed = any(abs(shape.skewness) > max(SKEWNESS, SHAPE_Z * sqrt(6 / shape.n)) for shape in large)
        tailed = any(abs(shape.excess_kurtosis) > max(KURTOSIS, SHAPE_Z * sqrt(24 / shape.n)) for shape in large)
        # With few other columns to anchor them, two classes can share out a lab's skew and leave no residual.
        if skewed or tailed or len(residuals.columns) < 3:
            yield from (Extension(SKEW, (name,)), Extension(TAILS, (name,)))
    yield from (Extension(OVERDISPERSION, (name,)) for name, (_, z) in residuals.dispersions.items() if z > 1)


def _pairs(residuals: Residuals) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The pairs with the largest residuals, and the largest of those that are beyond chance and of some size."""
    columns, correlation, z = residuals.columns, residuals.dependence.correlation, residuals.dependence.z
    # Among many pairs, the largest z of chance is about the root of twice the logarithm of their number.
    least_z = max(PAIR_Z, sqrt(2 * log(int(np.count_nonzero(z)) or 1)) - 0.5)
    # A slope of a lab on a code competes with the class for their association, so it takes a misfit that matters.
    is_lab = np.array([column.column in residuals.shapes for column in columns])
    least_correlation = np.where(is_lab[:, None] | is_lab, MAX_CORRELATION, PAIR_CORRELATION)

    def largest(eligible: np.ndarray) -> list[tuple[int, int]]:
        ranked = np.argwhere(eligible)[np.argsort(-np.abs(z[eligible]), kind="stable")].tolist()
        return list(islice(((i, j) for i, j in ranked if can_pair(columns[i], columns[j])), N_PAIRS))

    return largest(z != 0), largest((np.abs(z) > least_z) & (np.abs(correlation) > least_correlation))


def is_open(fit: Fit, extension: Extension) -> bool:
    """Whether the model can take it. A pair of discrete columns must not close a loop."""
    if extension.kind != PAIR:
        return True
    names = [column.column for column in fit.residuals.columns]
    return bool(fit.residuals.dependence.z[tuple(map(names.index, extension.columns))])


def can_pair(first: Component, second: Component) -> bool:
    if isinstance(first, Count) or isinstance(second, Count):
        return False
    if isinstance(first, Item) and isinstance(second, Item):
        return not (first.part.features or second.part.features) and first.n_levels * second.n_levels <= MAX_PAIR_CELLS
    return True


def _likeliest_copies(residuals: Residuals) -> list[tuple[int, int]]:
    """The two columns that tell the classes apart best. Near-copies can make a class, and then leave no residual."""
    gaps = [np.ptp(values, axis=0).mean() / max(sd.mean(), 1e-9) for values, sd in map(residuals.of, residuals.columns)]
    i, j = sorted(np.argsort(gaps)[-2:].tolist())
    return [(i, j)] if residuals.dependence.z[i, j] and can_pair(residuals.columns[i], residuals.columns[j]) else []
