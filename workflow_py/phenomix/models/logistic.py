"""Bayesian logistic regression by the kernel's Hamiltonian Monte Carlo."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from phenomix import _kernel
from phenomix.io.errors import InputError
from phenomix.models.diagnostics import ess, r_hat
from phenomix.models.estimator import Estimator

log = logging.getLogger(__name__)

PRIOR_SD = 10**0.5  # Of the intercept and of each effect per SD of its predictor, as in Durante and Rigon (2019).
ROWS_AT_ONCE = 1000


def log_posterior(beta: np.ndarray, x: np.ndarray, y: np.ndarray, prior_sd: float) -> tuple[float, np.ndarray]:
    """The log density, up to a constant, and its gradient."""
    logit = x @ beta
    size = np.abs(logit)
    softplus = np.log1p(np.exp(-size)).sum() + (logit.sum() + size.sum()) / 2
    value = y @ logit - softplus - beta @ beta / (2 * prior_sd**2)
    return float(value), (y - expit(logit)) @ x - beta / prior_sd**2


def laplace(x: np.ndarray, y: np.ndarray, prior_sd: float) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's mode and a square root of the inverse curvature there, by damped Newton steps."""
    beta = np.zeros(x.shape[1])
    for _ in range(100):
        value, gradient = log_posterior(beta, x, y, prior_sd)
        p = expit(x @ beta)
        covariance = np.linalg.inv((x.T * (p * (1 - p))) @ x + np.eye(len(beta)) / prior_sd**2)
        step = covariance @ gradient
        if step @ gradient < 1e-8:
            break
        while log_posterior(beta + step, x, y, prior_sd)[0] < value:
            step /= 2
        beta += step
    return beta, np.linalg.cholesky(covariance)


def sample(
    x: np.ndarray, y: np.ndarray, seed: int, prior_sd: float = PRIOR_SD, n_chains: int = 4, n_draws: int = 1000
) -> np.ndarray:
    """Posterior draws as (chains, draws, coefficients). `x` holds the intercept's column."""
    mode, root = laplace(x, y, prior_sd)

    def whitened(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = log_posterior(mode + root @ z, x, y, prior_sd)
        return value, gradient @ root

    rng = np.random.default_rng(seed)
    chains = [
        _kernel.hmc(whitened, rng.normal(size=len(mode)), 200, n_draws, int(rng.integers(2**32)))["draws"]
        for _ in range(n_chains)
    ]
    return mode + np.array(chains) @ root.T


def predictive(x: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each row's probability, averaged over the draws."""
    blocks = np.array_split(x, len(x) // ROWS_AT_ONCE + 1)
    return np.concatenate([expit(block @ draws.T).mean(axis=1) for block in blocks])


def standardised(x: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The design matrix: the intercept's column, then each predictor in SDs from its mean."""
    return np.column_stack([np.ones(len(x)), (x - centre) / scale])


def _predictors(table: pd.DataFrame) -> np.ndarray:
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(faults := np.argwhere(~np.isfinite(values))):
        row, column = faults[0]
        raise InputError(
            f"Predictor {table.columns[column]!r} is not a number in row {row + 1}. Fill it in or leave the row out."
        )
    return values


@dataclass(eq=False, repr=False)
class BayesianLogisticRegression(Estimator):
    """Logistic regression with normal priors on standardised predictors, so that their units do not matter.

    After `fit`, `summary_` has a row for the intercept and each predictor, in the table's own units: `variable`,
    `mean`, `sd`, `lower` and `upper` (95%), `r_hat` and `ess`.
    """

    prior_sd: float = PRIOR_SD
    n_chains: int = 4
    n_draws: int = 1000
    random_state: int = 0

    def fit(self, table: Any, outcome: Any) -> Self:
        """`table` has a numeric column a predictor; `outcome` is 1 or 0 a row, matched by index if it has one."""
        self._require_between("prior_sd", 0.001, 1000.0)
        self._require_between("n_chains", 1, 100)
        self._require_between("n_draws", 4, 100_000)
        y = pd.Series(outcome)
        if isinstance(table, pd.DataFrame) and isinstance(outcome, pd.Series) and y.index.is_unique:
            y = y.reindex(table.index)
        table = pd.DataFrame(table).rename(columns=str)
        if len(y) != len(table) or not len(y) or not y.isin([0, 1]).all():
            raise InputError(f"Give one outcome, 1 or 0, for each of the table's {len(table)} rows.")
        rows = np.column_stack([_predictors(table), y.to_numpy(float)])
        rows = rows[np.lexsort(rows.T)]  # Rounding, and so the chains, would otherwise follow the row order.
        x = rows[:, :-1]
        if len(constant := table.columns[np.ptp(x, axis=0) == 0]):
            raise InputError(f"Predictor {constant[0]!r} has the same value in every row. Leave it out.")

        centre, scale = x.mean(axis=0), x.std(axis=0)
        design = standardised(x, centre, scale)
        chains = sample(design, rows[:, -1].copy(), self.random_state, self.prior_sd, self.n_chains, self.n_draws)
        chains[..., 1:] /= scale
        chains[..., 0] -= chains[..., 1:] @ centre

        self.predictors_ = list(table.columns)
        self.draws_ = np.concatenate(chains)
        lower, upper = np.quantile(self.draws_, [0.025, 0.975], axis=0)
        self.summary_ = pd.DataFrame(
            {
                "variable": ["intercept", *self.predictors_],
                "mean": self.draws_.mean(axis=0),
                "sd": self.draws_.std(axis=0),
                "lower": lower,
                "upper": upper,
                "r_hat": r_hat(chains),
                "ess": ess(chains),
            }
        )
        if (worst := self.summary_["r_hat"].max()) > 1.05:
            log.warning("The chains disagree (R-hat %.2f). Raise n_draws before trusting the result.", worst)
        return self

    def predict_proba(self, table: Any) -> pd.Series:
        """The posterior probability of the outcome for each row. Predictors are found by name."""
        self._require_fitted()
        table = pd.DataFrame(table).rename(columns=str)
        if missing := [name for name in self.predictors_ if name not in table]:
            raise InputError(f"The table lacks {', '.join(missing)}. It needs every predictor that was fitted.")
        x = np.column_stack([np.ones(len(table)), _predictors(table[self.predictors_])])
        return pd.Series(predictive(x, self.draws_), index=table.index, name="probability")
