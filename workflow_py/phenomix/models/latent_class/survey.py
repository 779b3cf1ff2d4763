"""Survey weights: a pseudo-likelihood (Skinner 1989), with intervals that follow the sampling design."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.models.latent_class.inference import Draws
from phenomix.models.latent_class.modes import Fit

# Curvature added in every direction, so that a rate of 0 or 1 under `mle` keeps the interval that it has.
RIDGE = 0.05


def read_weights(cells: pd.DataFrame, column: str, counts: np.ndarray) -> np.ndarray:
    """The weight of one patient of each row, scaled to sum to the effective sample size (Kish 1965).

    Priors and the evidence for extensions then count for as much as in a simple sample that is as informative.
    """
    weights = tables.numbers(cells, column).to_numpy()
    tables.refuse(
        cells, ~(weights >= 0), f"{column!r} must be a sampling weight of 0 or more. Write 0 to leave a row out."
    )
    if not counts @ weights:
        raise InputError(f"{tables.name_of(cells)}: every weight in {column!r} is 0. Give the sampling weights.")
    weights = weights / weights.max()
    return weights * (counts @ weights) / (counts @ weights**2)


@dataclass
class Survey:
    units: sparse.csr_array  # Primary sampling units by distinct rows: the weight of each row's patients in each unit.
    strata: np.ndarray  # Of each unit.
    copies: np.ndarray  # How many units are just like it.

    @classmethod
    def read(
        cls, cells: pd.DataFrame, weights: np.ndarray, counts: np.ndarray, places: np.ndarray, names: list[str | None]
    ) -> "Survey":
        """`names` are the columns of strata and of clusters. Without clusters, each patient is a sampling unit."""
        codes = []
        for name in names:
            if name:
                tables.refuse(cells, cells[name].isna(), f"{name!r} is blank. Give every row's place in the survey.")
            codes.append(pd.factorize(cells[name], sort=True)[0] if name else np.zeros(len(cells), int))
        strata, clusters = codes
        if names[1]:  # Surveys number their clusters afresh in each stratum.
            _, first, unit = np.unique(strata * (clusters.max() + 1) + clusters, return_index=True, return_inverse=True)
            strata, weights, copies = strata[first], weights * counts, np.ones(len(first))
        else:
            unit, copies = np.arange(len(cells)), counts * 1.0
        if copies.sum() < 2:
            raise InputError(f"{tables.name_of(cells)} has one cluster, and intervals need at least two.")
        fitted = places >= 0
        matrix = sparse.csr_array((weights[fitted], (unit[fitted], places[fitted])), (len(strata), places.max() + 1))
        return cls(matrix, strata, copies)

    def covariance(self, values: np.ndarray) -> np.ndarray:
        """Of the weighted totals of `values`, which are rows by quantities, between samples (Binder 1983).

        A stratum with one unit is measured from the overall mean, which errs on the wide side.
        """
        totals, sizes = self.units @ values, np.bincount(self.strata, self.copies)
        members = sparse.csr_array((self.copies, (self.strata, np.arange(len(self.strata)))))
        means = np.where(
            sizes[:, None] > 1, members @ totals / sizes.clip(1)[:, None], self.copies @ totals / sizes.sum()
        )
        deviations, factor = totals - means[self.strata], np.where(sizes > 1, sizes / (sizes - 1).clip(1), 1)
        return deviations.T * (self.copies * factor[self.strata]) @ deviations

    def adjust(self, fit: Fit, draws: Draws) -> Draws:
        """Stretch the draws about the mode until their covariance is the sandwich (Williams and Savitsky 2021)."""
        posterior, mode, ridge = fit.posterior, fit.mode, RIDGE * np.eye(fit.posterior.size)
        step = 1e-4 * np.sqrt(np.diag(mode.covariance).clip(max=1))
        above, below = (
            posterior.likelihood.pointwise(posterior.theta(mode.u + sign * np.diag(step))) for sign in (1, -1)
        )
        scores = (above - below).T / (2 * step)
        from_prior = posterior.varied(prior_weight=0).hessian(mode.u, step) - posterior.hessian(mode.u, step)
        root = _power(mode.precision + ridge, -0.5)
        stretch = root @ _power(root @ (self.covariance(scores) + from_prior + ridge) @ root, 0.5) @ np.linalg.inv(root)
        u = posterior.coordinates(draws.theta, margin=1e-12)
        return replace(draws, theta=posterior.theta(mode.u + (u - mode.u) @ stretch.T))

    def covariate_noise(self, fit: Fit, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Draws by classes: how the shares vary because another sample would have other covariates."""
        patients = fit.posterior.patients
        chances = replace(patients, y=np.full_like(patients.y, np.nan)).likelihood().probability(fit.mode.theta[None]).T
        influence = (chances - np.average(chances, axis=0, weights=patients.weights)) / patients.weights.sum()
        return rng.standard_normal((n_draws, chances.shape[1])) @ _power(self.covariance(influence), 0.5)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(1e-30) ** exponent @ vectors.T
