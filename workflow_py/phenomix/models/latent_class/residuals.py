"""What a fit leaves unexplained within its classes. It guides the search for extensions, and the checks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from phenomix.models.latent_class.components.base import Component
from phenomix.models.latent_class.components.biomarker import Biomarker
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.specification import EVIDENCE

# In a sample of this many patients, chance is already far smaller than any misfit that matters.
MAX_ROWS = 100_000
# A smaller correlation within the classes is not counted as misfit, for in a large cohort everything is beyond chance.
MAX_CORRELATION = 0.05


class Shape(NamedTuple):
    """Of a biomarker's normal scores in one class."""

    n: float
    sd: float
    skewness: float
    excess_kurtosis: float
    distance: float  # Kolmogorov's, from a normal distribution with the same mean and SD.


class Dependence(NamedTuple):
    """Between the columns, beyond what the model implies: two matrices, then the same for the mean over all pairs."""

    correlation: np.ndarray
    z: np.ndarray
    mean_correlation: float
    mean_z: float


class Residuals:
    def __init__(self, posterior: Posterior, theta: np.ndarray) -> None:
        self.patients, self.theta = posterior.patients.sample(MAX_ROWS), theta
        self.specification = posterior.specification
        self.columns = self.specification.of_kind(*EVIDENCE)
        likelihood = posterior.likelihood if self.patients is posterior.patients else self.patients.likelihood()
        self.responsibilities = likelihood.probability(theta[None])
        self.masses = self.responsibilities * self.patients.weights

    def of(self, component: Component) -> tuple[np.ndarray, np.ndarray]:
        """Classes by rows: the residuals and their SDs, both zero for a blank."""
        values = self.patients.y[component.row]
        residuals, sd = component.residuals(values, self.patients.predictor(component, self.theta), self.theta)
        if isinstance(component, Biomarker):
            residuals = self._powers(component, residuals, 1)[0]
        seen = ~np.isnan(values)
        return np.where(seen, residuals, 0), seen * sd

    @cached_property
    def shapes(self) -> dict[str, list[Shape]]:
        """For each biomarker, in each class."""
        return {biomarker.column: self._shapes(biomarker) for biomarker in self.specification.biomarkers}

    @cached_property
    def dispersions(self) -> dict[str, tuple[float, float]]:
        """For each count: its variance within the classes over the model's, and the z of that ratio's excess over 1."""
        found = {}
        for count in self.specification.of_kind("count"):
            residuals, sd = self.of(count)
            excess = (self.responsibilities * (residuals**2 - sd**2) / sd.clip(1e-6) ** 2).sum(axis=0)
            weights = self.patients.weights * (sd[0] > 0)
            found[count.column] = 1 + excess @ weights / weights.sum(), excess @ weights / np.sqrt(excess**2 @ weights)
        return found

    @cached_property
    def dependence(self) -> Dependence:
        """Score statistics for a correlation within the classes. They ignore what the fit absorbed, so are cautious."""
        # Single precision halves the work of 200 columns, and these are only screens.
        residuals, spreads = np.empty((2, len(self.masses), len(self.columns), self.patients.n_rows), np.float32)
        for i, column in enumerate(self.columns):
            residuals[:, i], spreads[:, i] = self.of(column)
        nodes, weights = self.specification.quadrature()
        responses = np.array([column.response(self.theta, nodes) for column in self.columns])
        products, variances, scales = np.zeros((3, len(self.columns), len(self.columns)))
        for k, (residual, spread) in enumerate(zip(residuals, spreads, strict=True)):
            root, root_share = np.sqrt([self.masses[k], self.responsibilities[k]]).clip(1e-9).astype(np.float32)
            scale = _gram(spread * root)
            products += _gram(residual * root) - scale * (responses[:, k] * weights @ responses[:, k].T)
            scales += scale
            # A few coincidences of rare codes are far from normal; the larger of two variances allows for that.
            variances += np.maximum(_gram(spread**2 * root), _gram(residual.clip(-1e4, 1e4) ** 2 * (root * root_share)))
        open_pairs = np.triu(~self._linked(), 1)
        correlation = open_pairs * products / scales.clip(1e-12)
        z = open_pairs * products / np.sqrt(variances.clip(1e-12))
        n_pairs = max(open_pairs.sum(), 1)
        return Dependence(correlation, z, correlation.sum() / n_pairs, z.sum() / np.sqrt(n_pairs))

    def _linked(self) -> np.ndarray:
        """Which columns are a pair in the model, or are discrete and joined through others."""
        places = {column.row: i for i, column in enumerate(self.columns)}
        tree, linked = np.arange(len(places)), np.zeros((len(places), len(places)), bool)
        for i, column in enumerate(self.columns):
            for j in (places[row] for row in column.parents):
                linked[i, j] = linked[j, i] = True
                if not isinstance(column, Biomarker):
                    tree[tree == tree[i]] = tree[j]
        return linked | (tree[:, None] == tree)

    def _powers(self, biomarker: Biomarker, z: np.ndarray, n: int) -> list[np.ndarray]:
        """The first `n` powers of the standardised normal scores, or for a censored value their expectations."""
        if biomarker.parents:
            mean, variance = self.specification.score_moments(biomarker, self.theta[None])
            z = (z - mean.T) / np.sqrt(variance.T)
        z = z.clip(-1e4, 1e4)
        powers = [z, *([z * z, z * z * z, (z * z) ** 2] if n > 1 else [])]
        if (sides := self.patients.censoring.get(biomarker.row)) is not None:
            [rows] = sides.nonzero()
            for power, expected in zip(powers, truncated_moments(z[:, rows], sides[rows]), strict=False):
                power[:, rows] = expected
        return powers

    def _shapes(self, biomarker: Biomarker) -> list[Shape]:
        values, theta = self.patients.y[biomarker.row], self.theta
        scores = biomarker.normal_scores(values, theta, self.patients.predictor(biomarker, theta))
        seen = np.flatnonzero(~np.isnan(values))
        sides = self.patients.censoring.get(biomarker.row, np.zeros(len(values)))
        order = seen[np.lexsort([sides[seen], scores[0, seen]])]
        powers = np.array([power[:, order] for power in self._powers(biomarker, scores, 4)])
        rounding = self.patients.resolution(biomarker.row) / np.exp(theta[biomarker.blocks["log_sd"]])
        shapes = []
        for k, mass in enumerate(self.masses[:, order]):
            n = max(mass.sum(), 1e-9)
            mean, sd, skewness, kurtosis = standardised_moments(*(powers[:, k] @ mass / n))
            gaps = np.abs(np.cumsum(mass) / n - ndtr((powers[0, k] - mean) / sd))[sides[order] == 0]
            # Less what rounding alone would give.
            shapes.append(Shape(n, sd, skewness, kurtosis - 3, gaps.max(initial=0) - 0.2 * min(rounding[k], 1)))
        return shapes


def truncated_moments(limit: np.ndarray, side: np.ndarray) -> list[np.ndarray]:
    """E z to E z^4 for a standard normal below (`side` -1) or above (1) a limit, by parts."""
    limit = limit.clip(-30, 30)
    hazard = side * np.exp(-(limit**2) / 2 - np.log(2 * np.pi) / 2 - log_ndtr(-side * limit))
    return [hazard, 1 + limit * hazard, (limit**2 + 2) * hazard, 3 + (limit**3 + 3 * limit) * hazard]


def standardised_moments(first: float, second: float, third: float, fourth: float) -> tuple[float, float, float, float]:
    """The mean, SD, skewness and kurtosis, from the moments about zero."""
    variance = max(second - first**2, 1e-18)
    skewness = (third - 3 * first * second + 2 * first**3) / variance**1.5
    kurtosis = (fourth - 4 * first * third + 6 * first**2 * second - 3 * first**4) / variance**2
    return first, variance**0.5, skewness, kurtosis


def _gram(matrix: np.ndarray) -> np.ndarray:
    return matrix @ matrix.T
