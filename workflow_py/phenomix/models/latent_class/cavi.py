"""Coordinate ascent in closed form: the class, the coefficients, the variances and eta are taken as independent.

A logistic part with a Beta prior and no covariates is conjugate as it stands. The others become so under the bound of
Jaakkola and Jordan, which is Polya-Gamma augmentation (Durante and Rigon 2019). Any other prior on a coefficient,
and eta's, is replaced by the normal with its mean and variance.
"""

import numpy as np
from scipy.special import digamma, expit

from phenomix.io.errors import InputError
from phenomix.models.latent_class.components.base import Component
from phenomix.models.latent_class.posterior import Posterior

MAX_SWEEPS = 1000
# The shape and rate of the Gamma prior on a scaled biomarker's precision, unless one is stated.
PRECISION_PRIOR = (0.5, 0.005)


class MeanField:
    def __init__(self, posterior: Posterior, theta: np.ndarray) -> None:
        self.posterior, self.patients, self.prior = posterior, posterior.patients, posterior.prior
        self._require_conjugate()
        self.mean, self.covariance = theta.copy(), np.zeros((len(theta), len(theta)))
        self.of_case = posterior.responsibilities(theta)[1]
        self.eta_mean, self.eta_variance = np.zeros((2, 1))
        self.gammas: dict[int, tuple[float, float]] = {}
        self.betas: dict[int, tuple[float, float]] = {}
        self.prior_precision, self.prior_information = self._normal_prior()

    def converge(self) -> int:
        """Returns the number of sweeps."""
        for n_sweeps in range(1, MAX_SWEEPS + 1):
            before = np.r_[self.mean, self.of_case]
            self.sweep()
            if n_sweeps > 1 and np.abs(np.r_[self.mean, self.of_case] - before).max() < 2e-4:
                break
        return n_sweeps

    def sweep(self) -> None:
        """Update every factor once."""
        n = len(self.mean)
        self.precision, self.information = np.zeros((n, n)), np.zeros(n)
        mass = self.patients.weights * np.array([1 - self.of_case, self.of_case])
        log_odds = self._phenotype()
        for component in self.posterior.specification.components:
            seen = ~np.isnan(self.patients.y[component.row])
            y = np.nan_to_num(self.patients.y[component.row])
            if component.part.kind == "known":
                log_odds = np.where(seen, (y - 0.5) * 1e9, log_odds)
                continue
            if component.part.kind == "biomarker":
                control, case = self._normal(component, y, mass * seen)
            else:
                control, case = (self._beta if self._is_beta(component) else self._logistic)(component, y, mass * seen)
            log_odds = log_odds + seen * (case - control)
        if self.covariance.any():  # The first sweep has only a point to take expectations at.
            self.of_case = expit(log_odds)
        embedding, origin = self.posterior.embedding, self.posterior.origin
        covariance = np.linalg.inv(embedding @ self.precision @ embedding.T + self.prior_precision)
        free = covariance @ (embedding @ (self.information - self.precision @ origin) + self.prior_information)
        self.mean, self.covariance = free @ embedding + origin, embedding.T @ covariance @ embedding
        for slot, (shape, rate) in self.gammas.items():
            self.mean[slot] = np.log(rate / shape) / 2

    def draw(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        free = self.prior.free
        theta = np.tile(self.mean, (n_draws, 1))
        theta[:, free] = rng.multivariate_normal(self.mean[free], self.covariance[free][:, free], n_draws)
        for slot, (shape, rate) in self.gammas.items():
            theta[:, slot] = -np.log(rng.gamma(shape, 1 / rate, n_draws)) / 2
        for slot, (a, b) in self.betas.items():
            theta[:, slot] = np.log(rng.gamma(a, size=n_draws) / rng.gamma(b, size=n_draws))
        return theta.clip(self.prior.low, self.prior.high)[:, free] @ self.posterior.embedding + self.posterior.origin

    def _phenotype(self) -> np.ndarray:
        design, weights, excess = self.posterior.design, self.patients.weights, self.of_case - 0.5
        intercept, *effects = self.posterior.specification.membership[0].tolist()
        if not design.phenotype and self._has_beta_prior(intercept):
            yes, no = self._update_beta(intercept, weights @ self.of_case, weights @ (1 - self.of_case))
            return np.full(len(weights), yes - no)
        slots, z, mean, variance = self._predictor([intercept], design.phenotype, effects)
        omega = polya_gamma_mean(np.sqrt((mean + self.eta_mean) ** 2 + variance + self.eta_variance))
        if design.half_width:
            self.eta_variance = 1 / (3 / design.half_width**2 + omega)
            self.eta_mean = self.eta_variance * (excess - omega * mean)
        self._observe(slots, z, weights * omega, weights * (excess - omega * self.eta_mean))
        return mean + self.eta_mean

    # Each of these three updates a part from each class's mass, and returns its expected log-likelihood in each class.

    def _logistic(self, component: Component, y: np.ndarray, mass: np.ndarray) -> list[np.ndarray]:
        expected, effects = [], component.blocks["effects"].tolist()
        for d, own in enumerate(component.blocks["log_odds"].tolist()):
            slots, z, mean, variance = self._predictor(own, component.part.features, effects)
            xi = np.sqrt(mean**2 + variance)
            self._observe(slots, z, mass[d] * polya_gamma_mean(xi), mass[d] * (y - 0.5))
            expected.append((y - 0.5) * mean - xi / 2 - np.log1p(np.exp(-xi)))
        return expected

    def _beta(self, component: Component, y: np.ndarray, mass: np.ndarray) -> list[np.ndarray]:
        slots = component.blocks["log_odds"].ravel().tolist()
        return [np.where(y, *self._update_beta(slots[d], mass[d] @ y, mass[d] @ (1 - y))) for d in (0, 1)]

    def _normal(self, component: Component, y: np.ndarray, mass: np.ndarray) -> list[np.ndarray]:
        part = component.part
        means, log_sds, effects = (component.blocks[name].tolist() for name in ("mean", "log_sd", "effects"))
        predictors = [self._predictor(means[: 1 + d], part.features, effects) for d in (0, 1)]
        squares = np.array([(y - mean) ** 2 + variance for _, _, mean, variance in predictors])
        density = self.prior.densities[log_sds[0]][1]
        prior = (-density.rise, density.rate / part.scale**2) if density.rate else PRECISION_PRIOR
        data = np.column_stack([mass.sum(axis=1), (mass * squares).sum(axis=1)]) / 2
        shared = log_sds[1] in self.prior.fixed
        expected = []
        for d, (slots, z, _, _) in enumerate(predictors):
            shape, rate = self.gammas[log_sds[d]] = tuple(prior + (data.sum(axis=0) if shared else data[d]))
            self._observe(slots, z, mass[d] * shape / rate, mass[d] * shape / rate * y)
            expected.append((digamma(shape) - np.log(rate) - shape / rate * squares[d]) / 2)
        return expected

    def _update_beta(self, slot: int, yes: float, no: float) -> tuple[float, float]:
        quantity, density = self.prior.densities[slot]
        a, b = (density.rise, density.total - density.rise)[:: int(quantity.weights[slot])]
        a, b = self.betas[slot] = a + yes, b + no
        return digamma(a) - digamma(a + b), digamma(b) - digamma(a + b)

    def _predictor(
        self, own: list[int], features: list[int], effects: list[int]
    ) -> tuple[list[int], np.ndarray, np.ndarray, np.ndarray]:
        """Its parameters' places, regressors, mean and variance. Without covariates one column serves all."""
        slots, x = [*own, *effects], self.patients.x[features]
        z = np.vstack([np.ones((len(own), x.shape[1])), x]) if features else np.ones((len(own), 1))
        return slots, z, self.mean[slots] @ z, ((self.covariance[np.ix_(slots, slots)] @ z) * z).sum(axis=0)

    def _observe(self, slots: list[int], z: np.ndarray, precision: np.ndarray, information: np.ndarray) -> None:
        if z.shape[1] == 1:
            precision, information = precision.sum(keepdims=True), information.sum(keepdims=True)
        self.precision[np.ix_(slots, slots)] += z * precision @ z.T
        self.information[slots] += z @ information

    def _has_beta_prior(self, slot: int) -> bool:
        plain = slot not in self.prior.fixed and np.isinf(self.prior.low[slot])
        return bool(plain and self.prior.densities[slot][1].total)

    def _is_beta(self, component: Component) -> bool:
        slots = component.blocks["log_odds"].ravel().tolist()
        return not component.part.features and all(map(self._has_beta_prior, slots))

    def _normal_prior(self) -> tuple[np.ndarray, np.ndarray]:
        p = self.posterior
        mean, precision, rise, total, _ = p.densities.copy()
        for i, slot in enumerate(self.prior.free):
            if slot in self.prior.floors:
                precision[i] = 1  # A placeholder: SDs have their own factors.
            elif (p.bounded[i] and np.count_nonzero(p.to_forms[:, i]) == 1) or total[i]:
                low, high = (p.low[i], p.high[i]) if p.bounded[i] else (-30, 30)
                value = np.linspace(low, high, 20_001)
                t = value * p.to_forms[i, i] + p.form_offsets[i]
                height = rise[i] * t - precision[i] * (t - mean[i]) ** 2 / 2 - total[i] * np.logaddexp(0, t)
                share = np.exp(height - np.logaddexp.reduce(height))
                mean[i] = share @ t
                precision[i] = 1 / (share @ (t - mean[i]) ** 2)
        return p.to_forms * precision @ p.to_forms.T, p.to_forms @ (precision * (mean - p.form_offsets))

    def _require_conjugate(self) -> None:
        prior, design = self.prior, self.posterior.design
        others = self.posterior.specification.of_kind("item", "ordinal", "count")
        if design.n_classes != 2 or design.extensions or others or self.patients.censoring:
            raise InputError(
                "cavi fits only the plain model of two classes, with indicators and uncensored biomarkers. "
                "Use the method vb."
            )
        for slot, text in prior.stated.items():
            quantity, value = prior.fixed.get(slot, (None, None))
            shared = quantity is not None and quantity.name == "sd_ratio" and value == 0
            on_sd = slot in prior.floors and not (shared or prior.densities[slot][1].rate)
            if on_sd or (slot == 0 and prior.on_prevalence):
                raise InputError(f"cavi has no closed form under the prior {text!r}. Use the method vb.")


def polya_gamma_mean(xi: np.ndarray) -> np.ndarray:
    """E[w] for w ~ PG(1, xi) (Polson, Scott and Windle 2013): also the curvature of Jaakkola and Jordan's bound."""
    xi = np.maximum(xi, 1e-8)
    return np.tanh(xi / 2) / (2 * xi)
