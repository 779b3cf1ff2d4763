"""What users read in the summary and state priors on. Each is, through a link, linear in the model's parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from phenomix.models.latent_class.design import LatentDesign
from phenomix.models.latent_class.priors import Density

FLAT = Density.beta(1, 1)
# The SDs of the default priors on a covariate's effect per SD, and on that of another lab's gap.
EFFECT, PANEL_EFFECT = 1.0, 5.0


@dataclass(frozen=True)
class Quantity:
    """link(quantity) = offset + sum of weight * parameter. A prior on it takes the place of its last parameter's."""

    name: str
    variable: str
    link: str
    weights: dict[int, float]
    offset: float = 0.0
    default: Density | float | None = None  # A number is a fixed value of link(quantity).
    shown: bool = True

    @property
    def slot(self) -> int:
        return max(self.weights)

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variable}]" if self.variable else self.name

    def linear(self, theta: np.ndarray) -> np.ndarray:
        return self.offset + np.sum([weight * theta[..., slot] for slot, weight in self.weights.items()], axis=0)

    def value(self, theta: np.ndarray) -> np.ndarray:
        t = self.linear(theta)
        return expit(t) if self.link == "logit" else np.exp(t) if self.link == "log" else t

    def row(self, n_parameters: int) -> np.ndarray:
        return np.bincount(list(self.weights), list(self.weights.values()), n_parameters)


def hidden(weights: dict[int, float], default: Density | float, name: str = "", variable: str = "") -> Quantity:
    """A combination of parameters that is there only to carry a prior or a constraint."""
    return Quantity(name, variable, "identity", weights, default=default, shown=False)


def effects(
    design: LatentDesign, name: str, variable: str, features: list[int], slots: np.ndarray, unit: float = 1.0
) -> Iterator[Quantity]:
    """Per unit of each feature. `variable` has a star where the feature's name goes, as its first or last letter."""
    labs = {part.column for part in design.parts}
    for slot, feature in zip(slots.tolist(), (design.features[i] for i in features), strict=True):
        per_unit = unit / feature.scale
        default = Density.normal(0, per_unit * (PANEL_EFFECT if feature.column in labs else EFFECT))
        label = variable[:-1] + feature.name if variable.endswith("*") else feature.name + variable[1:]
        yield Quantity(name, label, "identity", {slot: per_unit}, default=default)
