"""A continuous column: normal within a class, or normal after the steps of csrc/latent_class/normal_score.hpp."""

from collections.abc import Iterator
from math import log
from typing import Any

import numpy as np
from scipy.special import boxcox, inv_boxcox, softmax

from phenomix.models.latent_class.components.base import Component, Derived, permute_contrasts, shrunk
from phenomix.models.latent_class.design import SKEW, TAILS, LatentPart, moments
from phenomix.models.latent_class.priors import Density
from phenomix.models.latent_class.quantities import Quantity

# The default priors are normal about zero, with these SDs, for a column scaled to mean 0 and SD 1.
MEAN, SHIFT, LOG_SD, LOG_SD_RATIO = 2.0, 5.0, 1.5, 0.75
# Priors on the first class's shape, and the SDs of the other classes' differences from it. A skew of 1.5 is a skewness
# near 0.9, and a log tail of -1 is about as heavy as Student's t with 4 degrees of freedom.
SKEW_PRIOR, SKEW_SPREAD, LOG_TAIL_PRIOR, LOG_TAIL_SPREAD = Density.normal(0, 1.5), 0.5, Density.normal(0, 0.8), 0.25
WIDTH = 3.0  # Of the sinh-arcsinh transformation, as in the kernel.
# A power bends a column by power * SD / mean, so its prior SD is this many times mean / SD, and at least 1.
POWER_SD, POWER_SPREAD = 0.7, 0.25
# The prior on the slope of a normal score on a paired column: 1 is a correlation of 0.7.
ASSOCIATION, ASSOCIATION_SPREAD = Density.normal(0, 1.5), 0.75
# The normal scores at which a skewed class's mean and SD are summed, and the furthest value that counts, in SDs.
SCORES, FURTHEST = np.linspace(-4.5, 4.5, 37), 50.0


class Biomarker(Component):
    """The block `mean` holds the first class's mean, then the others' shifts from it. Under a skew they are medians."""

    LOCATION = "mean"

    def allocate(self) -> None:
        self.take("mean", self.n_classes)
        self.take("log_sd", self.n_classes)
        if self.design.has(SKEW, self.column):
            self.take("power", self.n_classes, start=1.0)
        if self.design.has(TAILS, self.column):
            self.take("skew", self.n_classes)
            self.take("log_tail", self.n_classes)

    @property
    def is_normal(self) -> bool:
        return not {"power", "skew"} & self.blocks.keys()

    def own_quantities(self) -> Iterator[Quantity]:
        centre, scale, classes = self.part.centre, self.part.scale, self.design.class_names
        (mean, *shifts), (sd, *sds) = self.blocks["mean"].tolist(), self.blocks["log_sd"].tolist()

        def quantity(name: str, k: int, link: str, weights: dict, offset: float, default: Any = None) -> Quantity:
            return Quantity(*self._named(name, k), link, weights, offset, default)

        for k, slot in enumerate(shifts, 1):
            yield quantity("shift", k, "identity", {slot: scale}, 0, Density.normal(0, SHIFT * scale))
        yield quantity("mean", 0, "identity", {mean: scale}, centre, Density.normal(centre, MEAN * scale))
        for k, slot in enumerate(shifts, 1):
            yield quantity("mean", k, "identity", {mean: scale, slot: scale}, centre)
        yield quantity("sd", 0, "log", {sd: 1}, log(scale), Density.normal(log(scale), LOG_SD))
        for k, slot in enumerate(sds, 1):
            yield quantity("sd", k, "log", {slot: 1}, log(scale))
            yield quantity("sd_ratio", k, "log", {sd: -1, slot: 1}, 0, Density.normal(0, LOG_SD_RATIO))
        yield Quantity(*self._named("variance", 0), "log", {sd: 2}, 2 * log(scale), shown=False)

        power_sd = max(1.0, -POWER_SD * self.part.origin)
        for block, name, link, first, spread in (
            ("power", "power", "identity", Density.normal(0.5, power_sd), POWER_SPREAD * power_sd),
            ("skew", "skew", "identity", SKEW_PRIOR, SKEW_SPREAD),
            ("log_tail", "tail_weight", "log", LOG_TAIL_PRIOR, LOG_TAIL_SPREAD),
        ):
            if block in self.blocks:
                yield from shrunk(name, self.column, link, self.blocks[block].tolist(), classes, first, spread)

    def association_quantities(self, pair: str, slots: list[int], parent: LatentPart) -> Iterator[Quantity]:
        return shrunk("pair_slope", pair, "identity", slots, self.design.class_names, ASSOCIATION, ASSOCIATION_SPREAD)

    def kernel_part(self, values: np.ndarray, direction: int = 0) -> Any:
        return self._in_kernel("biomarker", direction=direction, origin=self.part.origin)

    def estimate(self, values: np.ndarray, masses: np.ndarray, theta: np.ndarray, information: np.ndarray) -> None:
        size = masses @ ~np.isnan(values) + 1
        mean, sd = np.array([moments(values, of_class) for of_class in masses]).T
        sd = np.sqrt(sd**2 + 0.1 / size).clip(sd.max() / 3)
        theta[self.blocks["mean"]], theta[self.blocks["log_sd"]] = np.r_[mean[0], mean[1:] - mean[0]], np.log(sd)
        information[self.blocks["mean"]], information[self.blocks["log_sd"]] = size / sd**2, 2 * size
        information[self.blocks["effects"]] = np.sum(size / sd**2)

    def permute(self, theta: np.ndarray, order: np.ndarray) -> None:
        slots = self.blocks["mean"]
        means = theta[:, slots]
        super().permute(theta, order)
        theta[:, slots] = means
        theta[:, slots[0]] += permute_contrasts(theta, slots[1:], order)

    def medians(self, theta: np.ndarray) -> np.ndarray:
        """With classes on the last axis."""
        values = theta[..., self.blocks["mean"]]
        values[..., 1:] += values[..., :1]
        return values

    def profile(self, theta: np.ndarray) -> np.ndarray:
        return np.stack([self.medians(theta), theta[..., self.blocks["log_sd"]]], axis=-1) / 2

    def normal_scores(self, values: np.ndarray, theta: np.ndarray, predictor: np.ndarray | float = 0.0) -> np.ndarray:
        """Classes by values, for one draw."""
        median = self.medians(theta)[:, None]
        residual = values - median
        if "power" in self.blocks:
            size = median - self.part.origin
            residual = size * boxcox((1 + residual / size).clip(1e-12), self._by_class(theta, "power"))
        z = (residual - predictor) / np.exp(self._by_class(theta, "log_sd"))
        if "skew" not in self.blocks:
            return z
        skew, tail, offset, stretch = self._sinh_arcsinh(theta)
        return WIDTH * np.sinh(tail * np.arcsinh(offset + stretch * z) - skew)

    def values_at(self, scores: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """The inverse of `normal_scores`, with classes and scores on the last two axes."""
        if "skew" in self.blocks:
            skew, tail, offset, stretch = self._sinh_arcsinh(theta)
            scores = (np.sinh((np.arcsinh(scores / WIDTH) + skew) / tail) - offset) / stretch
        median, residual = self.medians(theta)[..., None], scores * np.exp(self._by_class(theta, "log_sd"))
        if "power" not in self.blocks:
            return median + residual
        size = median - self.part.origin
        ratio = inv_boxcox(residual / size, self._by_class(theta, "power"))
        beyond_range = np.isnan(ratio)
        ratio = np.where(beyond_range, np.where(residual > 0, np.inf, 0), ratio)
        return (self.part.origin + size * ratio).clip(max=median + FURTHEST)

    def residuals(self, values: np.ndarray, predictor: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.normal_scores(values, theta, predictor), np.ones((self.n_classes, 1))

    def response(self, theta: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        return np.outer(self.loadings(theta) / self.stretch(theta), nodes)

    def stretch(self, theta: np.ndarray) -> np.ndarray:
        """The kernel's, for a patient with every parent measured. Classes are on the last axis."""
        square = 1 + self.loadings(theta) ** 2
        for i, row in enumerate(self.parents):
            if self.design.parts[row].kind == "biomarker":
                square += theta[..., self.blocks["association"][:, i]] ** 2
        return np.sqrt(square)

    def class_moments(self, theta: np.ndarray, offset: np.ndarray, variance: np.ndarray) -> Derived:
        """Means and SDs in the table's units, where the normal score has this mean and variance in each class."""
        scores = offset[..., None] + np.sqrt(variance)[..., None] * SCORES
        values = self.part.centre + self.part.scale * self.values_at(scores, theta)
        weights = softmax(-(SCORES**2) / 2)
        mean, median = values @ weights, values[..., len(SCORES) // 2]
        sd = np.sqrt((values - mean[..., None]) ** 2 @ weights)
        rows: Derived = {}
        for k in range(self.n_classes):
            columns = {"mean": mean[:, k], "sd": sd[:, k], "median": median[:, k]}
            columns |= {"shift": mean[:, k] - mean[:, 0], "sd_ratio": sd[:, k] / sd[:, 0]} if k else {}
            rows |= {self._named(name, k): draws for name, draws in columns.items()}
        return rows

    def _named(self, name: str, k: int) -> tuple[str, str]:
        of_class = self.design.class_names[k]
        if self.n_classes != 2:
            return name, f"{self.column}:{of_class}"
        return name if name in ("shift", "sd_ratio") else f"{of_class}_{name}", self.column

    def _by_class(self, theta: np.ndarray, block: str) -> np.ndarray:
        return theta[..., self.blocks[block], None]

    def _sinh_arcsinh(self, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        skew, tail = self._by_class(theta, "skew"), np.exp(self._by_class(theta, "log_tail"))
        return skew, tail, np.sinh(skew / tail), np.cosh(skew / tail) / (tail * WIDTH)
