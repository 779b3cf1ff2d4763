"""A table as the kernel takes it: scaled, with a row a variable, under one design."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from phenomix import _kernel
from phenomix.models.latent_class.components.base import Component
from phenomix.models.latent_class.design import LatentDesign, censoring_column
from phenomix.models.latent_class.specification import Specification


@dataclass(eq=False)
class Patients:
    design: LatentDesign
    x: np.ndarray  # Regressors.
    y: np.ndarray  # Outcomes, a row for each of the design's parts.
    weights: np.ndarray
    censoring: dict[int, np.ndarray] = field(default_factory=dict)  # By part: -1 below the value, 1 above it, or 0.
    resolutions: dict[int, float] = field(default_factory=dict)

    @classmethod
    def encode(cls, design: LatentDesign, columns: pd.DataFrame, weights: np.ndarray) -> "Patients":
        levels = {name: columns[name].cat.set_categories(kept) for name, kept in design.levels.items()}
        columns = columns.assign(**levels)
        x = np.array([feature.encode(columns) for feature in design.features]).reshape(-1, len(weights))
        censoring = {
            row: columns[censoring_column(part.column)].to_numpy(float)
            for row, part in enumerate(design.parts)
            if part.kind == "biomarker" and censoring_column(part.column) in columns
        }
        return cls(design, x, np.array([part.encode(columns) for part in design.parts]), weights, censoring)

    @cached_property
    def specification(self) -> Specification:
        return Specification(self.design)

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    def under(self, **changes: Any) -> "Patients":
        """The same patients under a design that differs in these fields."""
        return replace(self, design=replace(self.design, **changes))

    def likelihood(self, directions: Mapping[int, int] | None = None, refinement: int = 1) -> Any:
        """`directions` is for scoring: by part, the side on which disease lies, which makes its evidence monotone."""
        specification, design = self.specification, self.design
        slots = specification.membership
        blocks = {"intercept": slots[:, 0].tolist(), "effects": slots[:, 1:].ravel().tolist()}
        return _kernel.LatentClassLikelihood(
            self.x,
            self.y,
            self.weights,
            self.censoring,
            design.n_classes,
            *specification.quadrature(refinement),
            _kernel.LatentClassPart("membership", blocks=blocks, covariates=design.phenotype),
            design.half_width,
            [
                part.kernel_part(self.y[part.row], (directions or {}).get(part.row, 0))
                for part in specification.components
            ],
            specification.n_parameters,
            pack=directions is None,
        )

    def with_weights(self, weights: np.ndarray) -> "Patients":
        """Rows of no weight are left out."""
        [rows] = weights.nonzero()
        censoring = {part: sides[rows] for part, sides in self.censoring.items()}
        return replace(self, x=self.x[:, rows], y=self.y[:, rows], weights=weights[rows], censoring=censoring)

    def sample(self, size: int) -> "Patients":
        """A systematic sample of `size` patients, if there are more distinct rows than that."""
        if min(self.n_rows, self.weights.sum()) <= size:
            return self
        ends = np.cumsum(self.weights) * size / self.weights.sum()
        return self.with_weights(np.diff(np.floor(ends + 0.5), prepend=0))

    def resolution(self, row: int) -> float:
        """The smallest gap between two values of a biomarker: how its lab rounds. Samples share the whole table's."""
        if row not in self.resolutions:
            self.resolutions[row] = float(np.nanmin(np.diff(np.unique(self.y[row]))))
        return self.resolutions[row]

    def predictor(self, component: Component, theta: np.ndarray) -> np.ndarray:
        features = component.part.features
        return theta[component.blocks["effects"]] @ self.x[features] if features else np.zeros(1)
