"""Coordinates in which the posterior is nearly a standard normal."""

import numpy as np
from scipy.special import ndtri

from phenomix import _kernel
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.search import Mode

# Where each axis is probed, in Laplace's SDs, and the normal quantiles at which the spline has its control points.
PROBES = np.array([-20, -9, -4.5, -2.5, -1.2, 1.2, 2.5, 4.5, 9, 20])
SPACING, REACH = 0.5, 7
FEW_PROBES = np.array([-5, -1.7, 1.7, 5])  # Enough for a large table, whose posterior is nearly normal.


class Reparameterised:
    """u = mode + h(x) axes, with x = centre + z spread.

    The axes whiten Laplace's approximation. A specificity near 1 is lopsided even so, and the monotone spline h bends
    each axis until the density along it is standard normal. `centre` and `spread` are left for the caller to fit.
    """

    def __init__(self, posterior: Posterior, mode: Mode, probes: np.ndarray = PROBES) -> None:
        self.posterior, self.mode, size = posterior, mode, posterior.size
        self.axes = whitening_axes(mode.covariance)
        heights = posterior(mode.u + (self.axes[:, None] * probes[:, None]).reshape(-1, size))[0].reshape(size, -1)
        self.knots = np.array([_quantiles(probes, mode.log_density - row) for row in heights])
        padded = np.pad(self.knots, ((0, 0), (1, 1)), "reflect", reflect_type="odd")  # Straight beyond the ends.
        curvature, slope = np.diff(padded, 2), (padded[:, 2:] - padded[:, :-2]) / 2
        self.pieces = np.stack([self.knots + curvature / 8, slope, curvature], axis=-1)
        self.centre, self.spread = np.zeros(size), np.eye(size)
        self.rescale(self.centre, self.spread)

    def __call__(self, z: np.ndarray, differentiate: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """As `Posterior`, but for a constant: the volume of `spread`."""
        return self.native(z, differentiate)

    def coordinates(self, z: np.ndarray) -> np.ndarray:
        return self.native.coordinates(z)

    def locate(self, u: np.ndarray) -> np.ndarray:
        """Roughly the `z` of one point."""
        wanted, far = np.linalg.solve(self.axes.T, u - self.mode.u), 80
        knots = np.pad(self.knots, ((0, 0), (1, 1)))
        knots[:, [0, -1]] = self.knots[:, [0, -1]] + self.pieces[:, [0, -1], 1] * [-far, far]
        grid = SPACING * np.r_[-REACH - far, -REACH : REACH + 1, REACH + far]
        x = [np.interp(target, curve, grid) for target, curve in zip(wanted, knots, strict=True)]
        return np.linalg.solve(self.spread.T, x - self.centre)

    def rescale(self, centre: np.ndarray, spread: np.ndarray) -> None:
        """Make standard what had this mean and this square root of its covariance."""
        self.centre, self.spread = self.centre + centre @ self.spread, spread @ self.spread
        self.native = _kernel.LatentClassReparameterised(
            self.posterior.native, self.mode.u, self.axes, self.pieces, SPACING, self.centre, self.spread
        )


def whitening_axes(covariance: np.ndarray) -> np.ndarray:
    """The square root of the covariance that is nearest to the parameters (ZCA-cor: Kessy, Lewin and Strimmer 2018)."""
    sd = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    return vectors * np.sqrt(values.clip(1e-15)) @ vectors.T * sd


def _quantiles(probes: np.ndarray, drops: np.ndarray) -> np.ndarray:
    """The points on an axis that match the normal quantiles, from how far the log density drops at the probes."""
    # The signed root of twice the drop is a straight line for a normal density, so it interpolates well. It is
    # kept rising, so that another mode on the axis is left to the checks.
    root = np.sqrt(2 * np.nan_to_num(drops, nan=np.inf).clip(0, 200))
    left, right = np.maximum.accumulate([root[len(root) // 2 - 1 :: -1], root[len(root) // 2 :]], axis=1)
    grid = np.linspace(probes[0], probes[-1], 1601)
    density = np.exp(-(np.interp(grid, np.insert(probes, len(left), 0), np.r_[-left[::-1], 0, right]) ** 2) / 2)
    below = (np.cumsum(density) - density / 2) / density.sum()
    return np.interp(SPACING * np.arange(-REACH, REACH + 1), ndtri(below.clip(1e-12, 1 - 1e-12)), grid)
