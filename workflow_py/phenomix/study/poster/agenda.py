"""The poster's open questions, on its simulated cohort: variable selection, and what summing out the class gains."""

import time

import numpy as np
import pandas as pd
from scipy.special import logit

from phenomix.models.diagnostics import ess
from phenomix.models.latent_class.components.biomarker import MEAN, SHIFT, Biomarker
from phenomix.models.latent_class.inference import N_CHAINS
from phenomix.models.latent_class.model import LatentClassModel
from phenomix.models.latent_class.modes import find_modes
from phenomix.models.latent_class.posterior import Posterior
from phenomix.simulate.latent_class import OPTUM_COLUMNS, optum_like

N_NOISE_CODES, N_NOISE_LABS = 18, 3
COPIED = ("metformin", "insulin")
# Both samplers keep this many draws. Gibbs starts at the mode, so it needs little warm-up.
N_DRAWS, N_WARMUP = 4000, 100
# With one SD for both classes and this prior, every step of the Gibbs sampler is conjugate.
CONJUGATE = ["sd_ratio = 1", "control_variance ~ inverse_gamma(1, 1)"]


def selection(n_patients: int, seed: int) -> pd.DataFrame:
    """`truth` is what each column was made as: one of the poster's, a noisy copy of one, or noise."""
    table, rng = optum_like(n_patients, seed), np.random.default_rng([seed, 1])
    codes = {f"noise_code_{k + 1}": rng.random(n_patients) < rng.uniform(0.01, 0.3) for k in range(N_NOISE_CODES)}
    labs = {
        f"noise_lab_{k + 1}": np.where(rng.random(n_patients) < 0.5, rng.lognormal(0, 0.5, n_patients), np.nan)
        for k in range(N_NOISE_LABS)
    }
    copies = {f"{name}_refill": rng.random(n_patients) < np.where(table[name], 0.8, 0.002) for name in COPIED}
    biomarkers, indicators = [*OPTUM_COLUMNS["biomarkers"], *labs], [*OPTUM_COLUMNS["indicators"], *copies, *codes]
    model = LatentClassModel(biomarkers, indicators, random_state=seed)
    verdicts = model.select_columns(table.assign(**codes, **labs, **copies))
    truth = dict.fromkeys(copies, "redundant") | dict.fromkeys([*codes, *labs], "noise")
    return verdicts.assign(truth=[truth.get(name, "informative") for name in verdicts["variable"]])


def marginalisation(n_patients: int, seed: int) -> pd.DataFrame:
    """One posterior, without covariates, by a sampler that draws each class and by one that sums it out."""
    table, rows = optum_like(n_patients, seed), []
    for evidence, labs in {"labs and codes": OPTUM_COLUMNS["biomarkers"], "codes alone": []}.items():
        priors = CONJUGATE if labs else []
        model = LatentClassModel(labs, OPTUM_COLUMNS["indicators"], method="hmc", priors=priors, plain=True)
        model.set_params(n_draws=N_DRAWS, random_state=seed)

        start = time.process_time()
        posterior = model.posterior(table)
        theta = gibbs(posterior, np.random.default_rng(seed))
        seconds, prevalence = time.process_time() - start, posterior.shares(theta)[:, 1]
        fewest = ess(theta[:, posterior.prior.free].reshape(N_CHAINS, -1, posterior.size)).min()
        rows.append((evidence, "sampled", prevalence.mean(), *np.quantile(prevalence, [0.025, 0.975]), fewest, seconds))

        start = time.process_time()
        found = model.fit(table).summary_.loc[0, ["mean", "lower", "upper"]]
        rows.append((evidence, "summed out", *found, model.diagnostics_["ess"], time.process_time() - start))
    result = pd.DataFrame(rows, columns=["evidence", "classes", "prevalence", "lower", "upper", "ess", "cpu_seconds"])
    return result.assign(ess_per_second=result["ess"] / result["cpu_seconds"])


def gibbs(posterior: Posterior, rng: np.random.Generator, n_draws: int = N_DRAWS) -> np.ndarray:
    """Data augmentation (Diebolt and Robert 1994), chain after chain, for a plain model under `CONJUGATE` priors.

    It gets our kernel and our distinct rows, so that only the treatment of the classes differs.
    """
    patients, specification = posterior.patients, posterior.specification
    binary = specification.of_kind("availability", "indicator")
    rates = np.array([component.blocks["log_odds"].ravel() for component in binary]).T
    yes, no = (1.0 * (level == patients.y[[component.row for component in binary]].T) for level in (1, 0))
    mode, sizes, draws = find_modes(posterior, rng).mode.theta, patients.weights.astype(int), []
    for _ in range(N_CHAINS):
        theta = mode.copy()
        for step in range(N_WARMUP + n_draws // N_CHAINS):
            cases = rng.binomial(sizes, posterior.responsibilities(theta)[1].clip(0, 1))
            members = np.array([sizes - cases, cases], float)
            theta[specification.membership] = logit(rng.beta(1 + cases.sum(), 1 + members[0].sum()))
            theta[rates] = logit(rng.beta(1 + members @ yes, 1 + members @ no))
            for biomarker in specification.biomarkers:
                _draw_normal(posterior, biomarker, members, theta, rng)
            draws += [theta.copy()] * (step >= N_WARMUP)
    return np.array(draws)


def _draw_normal(
    posterior: Posterior, biomarker: Biomarker, members: np.ndarray, theta: np.ndarray, rng: np.random.Generator
) -> None:
    """The control mean and the shift given the variance, then the variance given them, on the scaled column."""
    values, means, log_sds = posterior.patients.y[biomarker.row], biomarker.blocks["mean"], biomarker.blocks["log_sd"]
    y = np.nan_to_num(values)
    n, total, squares = members @ ~np.isnan(values), members @ y, members @ (y * y)
    design, precision = np.array([[1, 0], [1, 1]]), np.exp(-2 * theta[log_sds[0]])
    covariance = np.linalg.inv(precision * design.T * n @ design + np.diag([MEAN**-2, SHIFT**-2]))
    theta[means] = covariance @ (precision * total @ design) + np.linalg.cholesky(covariance) @ rng.standard_normal(2)
    fitted, prior = design @ theta[means], posterior.prior.densities[log_sds[0]][1]
    rate = prior.rate / biomarker.part.scale**2 + np.sum(squares - 2 * fitted * total + n * fitted**2) / 2
    theta[log_sds] = -np.log(rng.gamma(n.sum() / 2 - prior.rise, 1 / rate)) / 2
