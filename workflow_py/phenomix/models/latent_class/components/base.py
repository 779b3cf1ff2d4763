"""What every component shares: named blocks of parameters, and dependence on the random effect and on other columns."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from phenomix import _kernel
from phenomix.models.latent_class.design import LOADINGS, RANDOM_EFFECT, LatentDesign, LatentPart
from phenomix.models.latent_class.priors import Density
from phenomix.models.latent_class.quantities import Quantity, effects, hidden

# The SD of the prior on a loading about the common one, or about zero for a lab. Loadings are on the probit scale,
# where 0.3 and 0.7 are correlations of 0.08 and 0.33. A continuous trait, with one class, needs far larger ones.
LOADING_SD, TRAIT_LOADING_SD = 0.3, 1.0
# Where a search starts. At zero the likelihood is level in the common loading.
START_LOADING = 0.4

Derived = dict[tuple[str, str], np.ndarray]


class Layout:
    """Gives out places in the vector of parameters. A place's key names the same parameter in a related model."""

    def __init__(self) -> None:
        self.keys: list[tuple] = []
        self.starts: list[float] = []

    def take(self, key: tuple, *shape: int, start: float = 0.0) -> np.ndarray:
        first = len(self.keys)
        self.keys += [(*key, *index) for index in np.ndindex(shape)]
        self.starts += [start] * (len(self.keys) - first)
        return np.arange(first, len(self.keys)).reshape(shape)


class Component:
    """`blocks` holds the places of each block of parameters. In all but `effects`, the first axis is the class."""

    LOCATION: ClassVar[str]  # The block that mostly tells the classes apart.

    def __init__(self, row: int, design: LatentDesign, parents: Sequence[int], layout: Layout, common: np.ndarray):
        """`row` is its place among the design's parts. `common` is the specification's `loading`."""
        self.row, self.design, self.parents, self.common, self._layout = row, design, list(parents), common, layout
        self.part: LatentPart = design.parts[row]
        self.column, self.n_classes = self.part.column, design.n_classes
        self.blocks: dict[str, np.ndarray] = {}
        self.allocate()
        self.take("effects", len(self.part.features))
        # Being measured, and a lab's value, need not rise with use of care as codes do.
        self.follows_common = self.part.kind not in ("availability", "biomarker")
        if self.part.kind != "known" and design.has(RANDOM_EFFECT if self.follows_common else LOADINGS):
            self.take("loading", self.n_classes, start=START_LOADING * self.follows_common)
        if parents:
            pairs = [layout.take(("association", *sorted((row, parent))), self.n_classes) for parent in parents]
            self.blocks["association"] = np.column_stack(pairs)

    def take(self, name: str, *shape: int, start: float = 0.0) -> None:
        self.blocks[name] = self._layout.take((self.row, name), *shape, start=start)

    def allocate(self) -> None:
        raise NotImplementedError

    def own_quantities(self) -> Iterator[Quantity]:
        raise NotImplementedError

    def association_quantities(self, pair: str, slots: list[int], parent: LatentPart) -> Iterator[Quantity]:
        raise NotImplementedError

    def kernel_part(self, values: np.ndarray, direction: int = 0) -> Any:
        raise NotImplementedError

    def estimate(self, values: np.ndarray, masses: np.ndarray, theta: np.ndarray, information: np.ndarray) -> None:
        """Fill in its parameters, and how much the data say of each, if `masses` were each class's patients."""
        raise NotImplementedError

    def profile(self, theta: np.ndarray) -> np.ndarray:
        """Draws by classes by a few numbers that describe a class, on scales where 1 is a large difference."""
        raise NotImplementedError

    def residuals(self, values: np.ndarray, predictor: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Classes by rows: how far each value is from its mean in the class, and its SD there."""
        raise NotImplementedError

    def response(self, theta: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Classes by nodes: the mean residual, in SDs, at each value of the random effect."""
        raise NotImplementedError

    def derived(self, theta: np.ndarray) -> Derived:
        """Rows of the summary that are not linear in the parameters, with a value for each draw."""
        return {}

    def quantities(self) -> Iterator[Quantity]:
        yield from self.own_quantities()
        part = self.part
        yield from effects(
            self.design, f"{part.kind}_effect", f"{part.column}:*", part.features, self.blocks["effects"], part.scale
        )
        if "loading" in self.blocks:
            yield from self._loading_quantities()
        for i, row in enumerate(self.parents):
            first, second = (self.design.parts[j].column for j in sorted((row, self.row)))
            slots = self.blocks["association"][:, i].tolist()
            yield from self.association_quantities(f"{first}, {second}", slots, self.design.parts[row])

    def permute(self, theta: np.ndarray, order: np.ndarray) -> None:
        """Renumber the classes of each draw in place, so that class k is the old `order[k]`."""
        for name, slots in self.blocks.items():
            if name != "effects":
                theta[:, slots] = theta[:, slots[order]]

    def loadings(self, theta: np.ndarray) -> np.ndarray:
        """With classes on the last axis."""
        absent = np.zeros((*theta.shape[:-1], self.n_classes))
        return theta[..., self.blocks["loading"]] if "loading" in self.blocks else absent

    def _in_kernel(self, kind: str, **settings: Any) -> Any:
        blocks = {name: slots.ravel().tolist() for name, slots in self.blocks.items()}
        return _kernel.LatentClassPart(
            kind, blocks=blocks, covariates=self.part.features, parents=self.parents, **settings
        )

    def _loading_quantities(self) -> Iterator[Quantity]:
        """A column's loading is the common one in each class plus one deviation, which is zero unless it is freed."""
        own, common = self.blocks["loading"].tolist(), self.common.tolist()
        by_column = self.design.has(LOADINGS)
        spread = Density.normal(0, LOADING_SD if self.n_classes > 1 else TRAIT_LOADING_SD)
        less_common = [{slot: -1.0} if self.follows_common else {} for slot in common]
        yield hidden({own[0]: 1.0} | less_common[0], spread if by_column else 0.0)
        for k in range(1, self.n_classes):
            yield hidden({own[k]: 1.0, own[0]: -1.0} | less_common[k], 0.0)
        if by_column:
            name = "availability_loading" if self.part.kind == "availability" else "column_loading"
            yield Quantity(name, self.column, "identity", {own[0]: 1})


def shrunk(
    name: str, variable: str, link: str, slots: list[int], classes: list[str], first: Density, spread: float
) -> Iterator[Quantity]:
    """A value for each class: the first has its own prior, and the others are normal about it with SD `spread`."""
    for k, slot in enumerate(slots):
        yield Quantity(name, f"{variable}:{classes[k]}", link, {slot: 1}, default=None if k else first)
        if k:
            yield hidden({slots[0]: -1, slot: 1}, Density.normal(0, spread))


def permute_contrasts(theta: np.ndarray, slots: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Renumber parameters that are differences from the first class, and return the new first class's old one."""
    values = np.concatenate([np.zeros((len(theta), 1, *slots.shape[1:])), theta[:, slots]], axis=1)[:, order]
    theta[:, slots] = values[:, 1:] - values[:, :1]
    return values[:, 0]
