"""Columns of yes and no, items with several levels, and counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, softmax

from phenomix.models.latent_class.components.base import Component, Derived, shrunk
from phenomix.models.latent_class.design import OVERDISPERSION, LatentPart
from phenomix.models.latent_class.priors import Density
from phenomix.models.latent_class.quantities import FLAT, Quantity, hidden

# The prior on a pair's log odds ratio, which is 4 to 7 for near-copies, and the SD of its difference between classes.
ASSOCIATION, ASSOCIATION_SPREAD = Density.normal(1, 2.5), 1.5
# A known status is an indicator that is never wrong: log-odds that no biomarker outweighs.
CERTAIN = 1e9
# The SDs of the priors on log-odds between neighbouring levels, and on a count's log mean.
ORDINAL_SD, LOG_MEAN_SD = 2.5, 3.0
# The prior on a count's log dispersion: the variance is mean + dispersion * mean^2.
LOG_DISPERSION, DISPERSION_SPREAD = Density.normal(-0.5, 1.5), 1.0


class Item(Component):
    """Levels without order. The parameters are continuation-ratio logits: the log-odds of passing each level."""

    LOCATION = "log_odds"

    @property
    def n_levels(self) -> int:
        return max(len(self.part.levels), 2)

    def allocate(self) -> None:
        self.take("log_odds", self.n_classes, self.n_levels - 1)

    def own_quantities(self) -> Iterator[Quantity]:
        # These Beta priors make the levels' probabilities uniform (Connor and Mosimann 1969).
        for (_, level), slot in np.ndenumerate(self.blocks["log_odds"]):
            yield hidden({int(slot): 1}, Density.beta(self.n_levels - 1 - level, 1))

    def association_quantities(self, pair: str, slots: list[int], parent: LatentPart) -> Iterator[Quantity]:
        return shrunk("pair_odds_ratio", pair, "log", slots, self.design.class_names, ASSOCIATION, ASSOCIATION_SPREAD)

    def kernel_part(self, values: np.ndarray, direction: int = 0) -> Any:
        return self._in_kernel("categorical", n_levels=self.n_levels)

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        """With classes and levels on the last two axes."""
        log_odds = theta[..., self.blocks["log_odds"]]
        ones = np.ones((*log_odds.shape[:-1], 1))
        reached = np.concatenate([ones, np.cumprod(expit(log_odds), axis=-1)], axis=-1)
        return reached * np.concatenate([expit(-log_odds), ones], axis=-1)

    def estimate(self, values: np.ndarray, masses: np.ndarray, theta: np.ndarray, information: np.ndarray) -> None:
        counts = self._counts(values, masses)
        passed = np.cumsum(counts[:, ::-1], axis=1)[:, -2::-1]
        reached = passed + counts[:, :-1]
        theta[self.blocks["log_odds"]] = logit(passed / reached)
        information[self.blocks["log_odds"]] = passed * counts[:, :-1] / reached
        information[self.blocks["effects"]] = information[self.blocks["log_odds"]].sum()

    def profile(self, theta: np.ndarray) -> np.ndarray:
        return 1 - np.cumsum(self.probabilities(theta), axis=-1)[..., :-1]

    def residuals(self, values: np.ndarray, predictor: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, sd = self._moments(self.probabilities(theta))
        return values - mean, sd

    def response(self, theta: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        probabilities, loadings = self.probabilities(theta), self.loadings(theta)[:, None, None]
        above = (1 - np.cumsum(probabilities, axis=1)[:, :-1, None]).clip(1e-12, 1 - 1e-12)
        mean, sd = self._moments(probabilities)
        return (ndtr(ndtri(above) * np.hypot(1, loadings) + loadings * nodes).sum(axis=1) - mean) / sd

    def derived(self, theta: np.ndarray) -> Derived:
        probabilities = self.probabilities(theta)
        return {
            ("probability", f"{self.column}={level}:{of_class}"): probabilities[:, k, i]
            for i, level in enumerate(self.part.levels)
            for k, of_class in enumerate(self.design.class_names)
        }

    def _counts(self, values: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """Shrunk towards the cohort's proportions, since the masses may have been guessed from this very column."""
        counts = np.column_stack([masses @ (values == level) for level in range(self.n_levels)]) + 0.5
        return 0.9 * counts + 0.1 * counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()

    @staticmethod
    def _moments(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        levels = np.arange(probabilities.shape[1])
        mean = probabilities @ levels
        return mean[:, None], np.sqrt((probabilities @ levels**2 - mean**2).clip(1e-12))[:, None]


class Binary(Item):
    """An indicator, whether a biomarker was measured, or a known status."""

    def own_quantities(self) -> Iterator[Quantity]:
        slots, column, kind = self.blocks["log_odds"].ravel().tolist(), self.column, self.part.kind
        if self.n_classes != 2:
            name = "availability" if kind == "availability" else "probability"
            for slot, of_class in zip(slots, self.design.class_names, strict=True):
                yield Quantity(name, f"{column}:{of_class}", "logit", {slot: 1}, default=FLAT)
            return
        control, case = slots
        if kind == "known":
            yield from (hidden({control: 1}, -CERTAIN), hidden({case: 1}, CERTAIN))
        elif kind == "indicator":
            yield Quantity("sensitivity", column, "logit", {case: 1}, default=FLAT)
            yield Quantity("specificity", column, "logit", {control: -1}, default=FLAT)
            yield Quantity("control_log_odds", column, "identity", {control: 1})
            yield Quantity("log_odds_ratio", column, "identity", {control: -1, case: 1})
        else:
            yield Quantity("control_availability", column, "logit", {control: 1}, default=FLAT)
            yield Quantity("case_availability", column, "logit", {case: 1}, default=FLAT)
            yield Quantity("availability_log_odds", column, "identity", {control: 1})
            yield Quantity("availability_log_odds_ratio", column, "identity", {control: -1, case: 1})

    def kernel_part(self, values: np.ndarray, direction: int = 0) -> Any:
        return self._in_kernel("logistic" if self.part.features else "categorical")

    def residuals(self, values: np.ndarray, predictor: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rate = expit(theta[self.blocks["log_odds"]] + predictor)
        return values - rate, np.sqrt(rate * (1 - rate)).clip(1e-6)

    def derived(self, theta: np.ndarray) -> Derived:
        return {}


class Ordinal(Item):
    """Ordered levels. A class adds one number to all the log-odds between neighbours (Agresti 2002, 7.4.1)."""

    def own_quantities(self) -> Iterator[Quantity]:
        first, *others = self.blocks["log_odds"].tolist()
        wide = Density.normal(0, ORDINAL_SD)
        yield from (hidden({slot: 1}, wide) for slot in first)
        for slots, of_class in zip(others, self.design.class_names[1:], strict=True):
            trend = {first[0]: -1.0, slots[0]: 1.0}
            yield Quantity("trend", f"{self.column}:{of_class}", "identity", trend, default=wide)
            for base, slot in zip(first[1:], slots[1:], strict=True):
                yield hidden({first[0]: 1, slots[0]: -1, base: -1, slot: 1}, 0.0)

    def kernel_part(self, values: np.ndarray, direction: int = 0) -> Any:
        return self._in_kernel("ordinal", n_levels=self.n_levels)

    def probabilities(self, theta: np.ndarray) -> np.ndarray:
        return softmax(np.cumulative_sum(theta[..., self.blocks["log_odds"]], axis=-1, include_initial=True), axis=-1)

    def estimate(self, values: np.ndarray, masses: np.ndarray, theta: np.ndarray, information: np.ndarray) -> None:
        super().estimate(values, masses, theta, information)
        log_odds = np.diff(np.log(self._counts(values, masses)), axis=1)
        theta[self.blocks["log_odds"]] = log_odds[0] + (log_odds - log_odds[0]).mean(axis=1, keepdims=True)


class Count(Item):
    """Poisson, or negative binomial if it is overdispersed."""

    LOCATION = "log_mean"

    def allocate(self) -> None:
        self.take("log_mean", self.n_classes)
        if self.design.has(OVERDISPERSION, self.column):
            self.take("log_dispersion", self.n_classes, start=-1.5)

    def own_quantities(self) -> Iterator[Quantity]:
        classes, default = self.design.class_names, Density.normal(0, LOG_MEAN_SD)
        for slot, of_class in zip(self.blocks["log_mean"].tolist(), classes, strict=True):
            yield Quantity("mean_count", f"{self.column}:{of_class}", "log", {slot: 1}, default=default)
        if "log_dispersion" in self.blocks:
            slots = self.blocks["log_dispersion"].tolist()
            yield from shrunk("dispersion", self.column, "log", slots, classes, LOG_DISPERSION, DISPERSION_SPREAD)

    def kernel_part(self, values: np.ndarray, direction: int = 0) -> Any:
        return self._in_kernel("count", n_levels=int(np.nanmax(values, initial=1)) + 1)

    def estimate(self, values: np.ndarray, masses: np.ndarray, theta: np.ndarray, information: np.ndarray) -> None:
        totals, sizes = masses @ np.nan_to_num(values) + 0.5, masses @ ~np.isnan(values) + 1
        theta[self.blocks["log_mean"]] = np.log(0.9 * totals / sizes + 0.1 * totals.sum() / sizes.sum())
        information[self.blocks["log_mean"]] = totals

    def profile(self, theta: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, theta[..., self.blocks["log_mean"], None]) / 2

    def residuals(self, values: np.ndarray, predictor: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(theta[self.blocks["log_mean"], None])
        dispersion = np.exp(theta[self.blocks["log_dispersion"], None]) if "log_dispersion" in self.blocks else 0
        return values - mean, np.sqrt(mean + dispersion * mean**2).clip(1e-6)

    def response(self, theta: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """As if the count were normal."""
        return np.outer(np.sin(np.arctan(self.loadings(theta))), nodes)

    def derived(self, theta: np.ndarray) -> Derived:
        return {}
