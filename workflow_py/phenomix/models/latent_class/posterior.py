"""The log posterior in unbounded coordinates `u`, for a batch of points at a time."""

from copy import copy
from typing import Any

import numpy as np
from scipy.special import expit, logit

from phenomix import _kernel
from phenomix.models.latent_class.joint_prior import JointPrior
from phenomix.models.latent_class.patients import Patients

# How softly the label-switching penalty rises, on the scale of `contrast`.
PENALTY_SCALE = 0.1
# A maximum likelihood is quoted to more digits than a posterior needs, so its random effect gets a finer grid.
MLE_REFINEMENT = 2
# Past this many draws times rows, the classes' shares are computed from a sample of this many rows.
MAX_SHARE_WORK, SHARE_ROWS = 2e8, 20_000


class Posterior:
    """With `flat`, the likelihood alone, within the bounds and fixed values of the prior."""

    def __init__(self, patients: Patients, prior: JointPrior, flat: bool = False) -> None:
        self.patients, self.prior, self.flat = patients, prior, flat
        self.design, self.specification = patients.design, patients.specification
        self.likelihood = patients.likelihood(refinement=MLE_REFINEMENT if flat else 1)
        self.n_patients, self.size = patients.weights.sum(), len(prior.free)
        self.embedding, self.origin = prior.embedding()
        rows, offsets, self.densities = prior.forms()
        self.to_forms, self.form_offsets = self.embedding @ rows.T, offsets + rows @ self.origin
        self.low, self.high = prior.low[prior.free], prior.high[prior.free]
        self.bounded = np.isfinite(self.low)
        self.range = np.where(self.bounded, self.high - self.low, 1)
        self.indicators = self.specification.of_kind("indicator")
        self.prior_weight, self.penalised = 0.0 if flat else 1.0, False
        self.native = self._build()

    def __call__(self, u: np.ndarray, differentiate: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Log densities, and gradients if they are asked for. Too far out, they are not finite."""
        return self.native(u, differentiate)

    def varied(self, prior_weight: float | None = None, penalised: bool | None = None) -> "Posterior":
        """With the log prior multiplied by `prior_weight`, or with the label-switching penalty."""
        other = copy(self)
        other.prior_weight = self.prior_weight if prior_weight is None else prior_weight
        other.penalised = self.penalised if penalised is None else penalised
        other.native = other._build()
        return other

    def related(self, patients: Patients) -> "Posterior":
        """Under the same statements, for other patients or another design."""
        prior = self.prior if patients.design == self.design else self.prior.for_model(patients)
        return Posterior(patients, prior, self.flat)

    @property
    def cost(self) -> float:
        """About the nanoseconds of one gradient, as timed with AVX-512. It rations work without looking at a clock."""
        components = self.specification.components
        n_vectorised = sum(bool(c.part.features) or c.part.kind == "biomarker" for c in components)
        n_states = self.design.n_classes * len(self.specification.quadrature()[0])
        per_row = 1 + 0.5 * n_vectorised + 0.15 * (len(components) - n_vectorised)
        n_shaped = sum(len({"power", "skew"} & biomarker.blocks.keys()) for biomarker in self.specification.biomarkers)
        rows = self.patients.n_rows
        return n_states * (rows * per_row + 150 * len(components)) + 3 * n_shaped * self.design.n_classes * rows

    def theta(self, u: np.ndarray) -> np.ndarray:
        """The model's parameters."""
        return self.native.theta(u)

    def coordinates(self, theta: np.ndarray, margin: float = 1e-3) -> np.ndarray:
        """The inverse of `theta` for a batch, after moving what is out of bounds to just inside them."""
        if self.prior.on_prevalence:
            theta = np.column_stack([logit(self.shares(theta)[:, 1]), theta[:, 1:]])
        free = theta[:, self.prior.free]
        return np.where(self.bounded, logit(((free - self.low) / self.range).clip(margin, 1 - margin)), free)

    def stretch(self, u: np.ndarray) -> np.ndarray:
        """The derivative of each free parameter in its coordinate."""
        return np.where(self.bounded, self.range * expit(u) * expit(-u), 1)

    def hessian(self, u: np.ndarray, step: np.ndarray) -> np.ndarray:
        gradients = self(u + np.vstack([np.diag(step), 0 * step]), True)[1]
        differences = (gradients[:-1] - gradients[-1]) / step[:, None]
        return (differences + differences.T) / 2

    def shares(self, theta: np.ndarray) -> np.ndarray:
        """Draws by classes: the mean over the cohort of each patient's chance of the class, given their covariates."""
        if self.design.phenotype and len(theta) * self.patients.n_rows > MAX_SHARE_WORK:
            # A sample tells well enough how the shares vary about their value at the mean of the draws.
            sample, centre = self.patients.sample(SHARE_ROWS).likelihood(), theta.mean(axis=0, keepdims=True)
            return sample.shares(theta) + self.likelihood.shares(centre) - sample.shares(centre)
        if self.design.phenotype or self.design.half_width:
            return self.likelihood.shares(theta)
        odds = np.exp(np.pad(theta[:, self.specification.membership[:, 0]], ((0, 0), (1, 0))).clip(-300, 300))
        return odds / odds.sum(axis=1, keepdims=True)

    def responsibilities(self, theta: np.ndarray) -> np.ndarray:
        """Classes by rows: each row's probability of each class, at one point."""
        return self.likelihood.probability(theta[None])

    def log_likelihood(self, theta: np.ndarray) -> float:
        """In the table's units."""
        return float(self.likelihood(theta[None])[0][0]) + log_jacobian(self.patients)

    def contrast(self, theta: np.ndarray) -> np.ndarray:
        """From -1 to 1; positive where cases have more indicators than controls or, if there is none, are rarer."""
        return self.native.contrast(theta)

    def _build(self) -> Any:
        n_classes = self.design.n_classes
        rates = [slot for indicator in self.indicators for slot in indicator.blocks["log_odds"].ravel().tolist()]
        return _kernel.LatentClassPosterior(
            self.likelihood,
            self.low,
            self.high,
            self.embedding.T,
            self.origin,
            self.to_forms.T,
            self.form_offsets,
            self.densities.T,
            dirichlet=self.specification.membership[:, 0].tolist() if n_classes > 2 else [],
            on_prevalence=self.prior.on_prevalence,
            rates=rates if n_classes == 2 else [],
            prior_weight=self.prior_weight,
            penalty_scale=PENALTY_SCALE * self.penalised,
        )


def log_jacobian(patients: Patients) -> float:
    """What scaling the biomarkers added to their log density, with the sign reversed. Censored values have none."""
    total = 0.0
    for biomarker in patients.specification.biomarkers:
        exact = ~np.isnan(patients.y[biomarker.row]) & (patients.censoring.get(biomarker.row, 0) == 0)
        total -= patients.weights @ exact * np.log(biomarker.part.scale)
    return float(total)
