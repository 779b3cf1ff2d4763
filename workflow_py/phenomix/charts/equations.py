"""Linear and logistic regression in which each patient counts twice: as a control, and as a case.

Weights have the shape (2, patients), in that order, and may be negative.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from phenomix.charts.formulas import Variables

MAX_STEPS = 50  # Newton's method takes under ten unless the coefficients are infinite.
LONGEST_STEP = 3.0  # In any patient's log-odds, so that a first step cannot overshoot.


def as_both(case: np.ndarray) -> np.ndarray:
    """The weights of patients who are cases with this probability."""
    return np.array([1 - case, case])


@dataclass(frozen=True, eq=False)
class Fit:
    variables: Variables
    weights: np.ndarray
    coefficients: np.ndarray
    mean: np.ndarray  # The fitted outcome, in the shape of the weights.
    bread: np.ndarray  # The inverse of the information matrix.

    @property
    def influence(self) -> np.ndarray:
        """2 by patients by terms: each one's pull on the coefficients as a control, and as a case."""
        return (self.variables.x @ self.bread) * (self.variables.y - self.mean)[..., None]

    def sandwich_variance(self) -> np.ndarray:
        """Huber's variance of each coefficient: what would remain if every patient's phenotype were known."""
        return np.einsum("sp,spt->t", self.weights, self.influence**2).clip(min=0)

    def bias(self, noise: np.ndarray) -> np.ndarray:
        """The coefficients' second-order bias if each patient's weight as a case has an error of variance `noise`.

        After Cox and Snell (1968): one term comes from the curvature of the equations, and the other from the
        information's moving with the errors.
        """
        x, mean, (as_control, as_case) = self.variables.x, self.mean, self.influence
        slope = mean * (1 - mean) if self.variables.logistic else np.ones_like(mean)
        curve = slope * (1 - 2 * mean) if self.variables.logistic else np.zeros_like(mean)
        swing = as_case - as_control
        spread = ((x @ ((swing.T * noise) @ swing)) * x).sum(axis=-1)
        curvature = np.einsum("sp,spt->t", self.weights * curve * spread / 2, x)
        moving = np.einsum("sp,spt->t", np.array([-noise, noise]) * slope * (x * swing).sum(axis=-1), x)
        return -self.bread @ (curvature + moving)


def solve(variables: Variables, weights: np.ndarray) -> Fit | None:
    """Newton's method for the weighted score equations. None if they have no solution."""
    used = weights != 0
    x, y, w, logistic = variables.x[used], variables.y[used], weights[used], variables.logistic
    link = expit if logistic else np.asarray
    coefficients = np.zeros(len(variables.terms))
    for _ in range(MAX_STEPS):
        mean = link(x @ coefficients)
        information = (x.T * (w * mean * (1 - mean) if logistic else w)) @ x
        scale = np.sqrt(np.abs(np.diag(information)))
        if not scale.all() or np.linalg.eigvalsh(information / np.outer(scale, scale))[0] < 1e-12:
            return None
        bread = np.linalg.inv(information)
        step = bread @ (x.T @ (w * (y - mean)))
        move = np.abs(x @ step).max()
        coefficients = coefficients + step * (LONGEST_STEP / max(move, LONGEST_STEP) if logistic else 1)
        if move < 1e-5 or not logistic:
            return Fit(variables, weights, coefficients, link(variables.x @ coefficients), bread)
    return None
