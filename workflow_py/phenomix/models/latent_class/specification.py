"""A design's parameters as named blocks: those of class membership, of the random effect, and of each component."""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np
from scipy.special import softmax

from phenomix.models.latent_class.components.base import START_LOADING, Component, Derived, Layout, permute_contrasts
from phenomix.models.latent_class.components.biomarker import Biomarker
from phenomix.models.latent_class.components.discrete import Binary, Count, Item, Ordinal
from phenomix.models.latent_class.design import PAIR, RANDOM_EFFECT, LatentDesign
from phenomix.models.latent_class.priors import Density
from phenomix.models.latent_class.quantities import FLAT, Quantity, effects, hidden

COMPONENTS: dict[str, type[Component]] = {
    "availability": Binary,
    "biomarker": Biomarker,
    "indicator": Binary,
    "item": Item,
    "ordinal": Ordinal,
    "count": Count,
    "known": Binary,
}
# The columns that users name as evidence.
EVIDENCE = ("biomarker", "indicator", "item", "ordinal", "count")
# The prior on the common loading, which leaves little mass where it would make no difference, and the SD of its
# difference between classes. A random effect of SD 1 on the log-odds is a loading of 0.4 to 0.6.
LOADING, LOADING_SPREAD = Density(mean=0.5, precision=0.3**-2, low=0), 0.15
# The random effect is summed on an even grid of at most this spacing, out to this many SDs. For so smooth an integrand
# that is more accurate than Gauss-Hermite quadrature with as many nodes (Trefethen and Weideman 2014).
NODE_SPACING, NODE_REACH = 0.7, 4.2


class Specification:
    def __init__(self, design: LatentDesign) -> None:
        self.design, self.n_classes, layout = design, design.n_classes, Layout()
        # For each class but the first: the intercept, then the covariates' effects.
        self.membership = layout.take(("membership",), design.n_classes - 1, 1 + len(design.phenotype))
        # The first class's common loading, then the others' differences from it. A large table fixes the differences
        # far more closely than the bounded first, so the loadings themselves would lie on a narrow, curved ridge.
        has_effect = design.has(RANDOM_EFFECT)
        self.loading = np.r_[
            layout.take(("loading",), int(has_effect), start=START_LOADING),
            layout.take(("loading_difference",), (design.n_classes - 1) * has_effect),
        ]
        parents = _parents(design)
        self.components = [
            COMPONENTS[part.kind](row, design, parents[row], layout, self.loading)
            for row, part in enumerate(design.parts)
        ]
        self.biomarkers = [component for component in self.components if isinstance(component, Biomarker)]
        self.keys, self.start, self.n_parameters = layout.keys, np.array(layout.starts), len(layout.keys)

    def of_kind(self, *kinds: str) -> list[Component]:
        return [component for component in self.components if component.part.kind in kinds]

    def quadrature(self, refinement: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights. Many columns pin a patient's random effect down, which takes a finer grid."""
        if not self.design.has(RANDOM_EFFECT):
            return np.zeros(1), np.ones(1)
        spacing = min(NODE_SPACING, 1.2 / sqrt(1 + 0.25 * len(self.components))) / sqrt(refinement)
        half = ceil(NODE_REACH * refinement**0.25 / spacing - 1e-9)
        nodes = spacing * np.arange(-half, half + 1)
        return nodes, softmax(-(nodes**2) / 2)

    def quantities(self) -> Iterator[Quantity]:
        design = self.design
        if self.n_classes == 2:
            yield Quantity("prevalence", "", "logit", {0: 1}, default=FLAT)
            shown = bool(design.phenotype) and not design.half_width
            yield Quantity("phenotype_log_odds", "", "identity", {0: 1}, shown=shown)
        for slots, of_class in zip(self.membership, design.class_names[1:], strict=True):
            if self.n_classes > 2:  # The kernel adds their prior, under which the shares are uniform.
                yield Quantity("class_log_odds", of_class, "identity", {int(slots[0]): 1}, default=Density())
            variable = "*" if self.n_classes == 2 else f"*:{of_class}"
            yield from effects(design, "covariate_effect", variable, design.phenotype, slots[1:])
        for k, slot in enumerate(self.loading.tolist()):
            weights, of_class = {int(self.loading[0]): 1.0, slot: 1.0}, design.class_names[k]
            yield Quantity("loading", of_class, "identity", weights, default=None if k else LOADING)
            if k:
                yield hidden({slot: 1}, Density.normal(0, LOADING_SPREAD), "loading_difference", of_class)
        for component in self.components:
            yield from component.quantities()

    def derived(self, theta: np.ndarray) -> Derived:
        """Rows of the summary that are not linear in the parameters. Some replace a quantity of the same name."""
        rows: Derived = {}
        for component in self.components:
            rows |= component.derived(theta)
        for biomarker in self.biomarkers:
            if not biomarker.is_normal or biomarker.parents:
                rows |= biomarker.class_moments(theta, *self.score_moments(biomarker, theta))
        return rows

    def score_moments(self, biomarker: Biomarker, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its normal score's mean and variance in each class: 0 and 1, unless it depends on a discrete column."""
        mean, variance = np.zeros((len(theta), self.n_classes)), np.ones((len(theta), self.n_classes))
        for i, row in enumerate(biomarker.parents):
            if isinstance(parent := self.components[row], Item):
                slope = theta[:, biomarker.blocks["association"][:, i]] / biomarker.stretch(theta)
                probabilities, levels = parent.probabilities(theta), np.arange(parent.n_levels)
                mean += slope * (probabilities @ levels)
                variance += slope**2 * (probabilities @ levels**2 - (probabilities @ levels) ** 2)
        return mean, variance

    def profiles(self, theta: np.ndarray) -> np.ndarray:
        """Draws by classes by numbers that describe a class."""
        return np.concatenate([component.profile(theta) for component in self.components], axis=-1)

    def permuted(self, theta: np.ndarray, order: np.ndarray) -> np.ndarray:
        """The same draws, in which class k is the old `order[k]`."""
        theta = theta.copy()
        permute_contrasts(theta, self.membership, order)
        if len(self.loading):
            theta[:, self.loading[0]] += permute_contrasts(theta, self.loading[1:], order)
        for component in self.components:
            if component.part.kind != "known":
                component.permute(theta, order)
        return theta

    def shared_with(self, other: "Specification") -> tuple[np.ndarray, np.ndarray]:
        """The places, here and there, of the parameters that both models have."""
        theirs = {key: slot for slot, key in enumerate(other.keys)}
        pairs = [(slot, theirs[key]) for slot, key in enumerate(self.keys) if key in theirs]
        here, there = np.array(pairs, int).reshape(-1, 2).T
        return here, there


def _parents(design: LatentDesign) -> list[list[int]]:
    """Of each pair, which column's density is conditional on the other.

    A biomarker may have several parents. A discrete column has at most one, so their pairs must form trees.
    """
    rows = {part.column: row for row, part in enumerate(design.parts) if part.kind in EVIDENCE}
    parents: list[list[int]] = [[] for _ in design.parts]
    neighbours: dict[int, list[int]] = {row: [] for row in rows.values()}
    for extension in design.extensions:
        if extension.kind != PAIR:
            continue
        first, second = sorted((rows[name] for name in extension.columns), key=lambda row: _order(design, row))
        if design.parts[second].kind == "biomarker":
            parents[second].append(first)
        else:
            neighbours[first].append(second)
            neighbours[second].append(first)

    def orient(row: int) -> None:
        for other in neighbours.pop(row, []):
            if other in neighbours:
                parents[other].append(row)
                orient(other)

    for root in list(neighbours):
        orient(root)
    return parents


def _order(design: LatentDesign, row: int) -> tuple[bool, int]:
    return design.parts[row].kind == "biomarker", row
