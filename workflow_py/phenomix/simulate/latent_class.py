"""Simulated tables for the latent class model: one like the poster's, and varied ones whose truth is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

# Sensitivity and specificity, near the poster's JAGS column. It gives none for the type 1 code.
OPTUM_INDICATORS = {
    "t2dm_code": (0.15, 0.9975),
    "t1dm_code": (0.10, 0.9985),
    "endo_visit": (0.18, 0.988),
    "metformin": (0.40, 0.98),
    "insulin": (0.55, 0.998),
}
# Control mean, the poster's shift, SD, decimals; then the log-odds of being measured: intercept, covariates, class.
OPTUM_BIOMARKERS = {
    "glucose": (90, 89.3, 15, 1, (-1.7, 0.1, 0.05, 0.3, 0.65)),
    "hba1c": (5.4, 4.8, 0.6, 2, (-2.7, 0.2, 0.08, 0.5, 3.5)),
}
OPTUM_COLUMNS = {
    "biomarkers": list(OPTUM_BIOMARKERS),
    "indicators": list(OPTUM_INDICATORS),
    "covariates": ["highrisk", "age", "bmi_z"],
}


def optum_like(n_patients: int = 16_580, seed: int = 0) -> pd.DataFrame:
    """Children with obesity, about 3% of whom have type 2 diabetes. `true_class` is for checking, not for fitting."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "highrisk": rng.binomial(1, 0.4, n_patients),
            "age": rng.uniform(9, 18, n_patients).round(2),
            "bmi_z": (1.64 + rng.gamma(2, 0.27, n_patients)).round(3),  # From the 95th centile up.
        }
    )
    x = (table - table.mean() * [0, 1, 1]).to_numpy()
    case = rng.binomial(1, expit(x @ [0.5, 0.12, 0.6] + rng.uniform(-7, -2, n_patients)))
    for name, (mean, shift, sd, decimals, (intercept, *effects, of_class)) in OPTUM_BIOMARKERS.items():
        measured = rng.random(n_patients) < expit(intercept + x @ effects + of_class * case)
        table[name] = np.where(measured, rng.normal(mean + shift * case, sd).round(decimals), np.nan)
    for name, (sensitivity, specificity) in OPTUM_INDICATORS.items():
        table[name] = rng.binomial(1, np.where(case, sensitivity, 1 - specificity))
    return table.assign(true_class=case)


@dataclass
class Simulated:
    table: pd.DataFrame
    columns: dict[str, list[str]]  # The arguments of LatentClassModel.
    truth: dict[tuple[str, str], float]  # By the summary's quantity and variable.
    strong: bool


def varied(seed: int, n_patients: int | None = None, strong: bool | None = None) -> Simulated:
    """500 to 50,000 patients, prevalence 1% to 40%, strong or weak evidence, and arbitrary units."""
    rng = np.random.default_rng(seed)

    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def in_units(values: np.ndarray) -> tuple[np.ndarray, float]:
        unit = log_uniform(1e-3, 1e3)
        return (values + rng.uniform(0, 20)) * unit, unit

    n = n_patients or round(log_uniform(500, 50_000))
    strong = bool(rng.integers(2)) if strong is None else strong
    n_biomarkers, n_covariates = rng.integers(4), rng.integers(4)
    n_indicators = rng.integers(2 if n_biomarkers else 4, 7)
    table, truth = pd.DataFrame(index=range(n)), {}

    x, effects = rng.standard_normal((n, n_covariates)), rng.normal(0, 0.4, n_covariates)
    x[:, 1:2] = x[:, 1:2] > 0.3
    for c in range(n_covariates):
        table[f"x{c}"], unit = (x[:, c], 1) if c == 1 else in_units(x[:, c])
        truth["covariate_effect", f"x{c}"] = effects[c] / unit
    prevalence, risk = log_uniform(0.01, 0.4), x @ effects
    for _ in range(10):
        risk += logit(prevalence) - logit(expit(risk).mean())
    truth["prevalence", ""] = expit(risk).mean()
    case = rng.binomial(1, expit(risk))

    for j in range(n_biomarkers):
        shift = rng.choice([-1, 1]) * (rng.uniform(2.5, 6) if strong else rng.uniform(0.8, 2))
        values, unit = in_units(rng.normal(shift * case, np.where(case, log_uniform(0.8, 2), 1)))
        asked = rng.uniform(-1.5, 1.5) + x @ rng.normal(0, 0.3, n_covariates) + rng.uniform(0, 2) * case
        table[f"lab{j}"] = np.where((rng.random(n) < expit(asked)) | (rng.random() < 0.25), values, np.nan)
        truth["shift", f"lab{j}"] = shift * unit
    for k in range(n_indicators):
        sensitivity = rng.uniform(0.4, 0.95) if strong else rng.uniform(0.2, 0.6)
        false_positive = log_uniform(0.003, 0.05) if strong else log_uniform(0.02, 0.15)
        table[f"code{k}"] = rng.binomial(1, np.where(case, sensitivity, false_positive))
        truth["sensitivity", f"code{k}"], truth["specificity", f"code{k}"] = sensitivity, 1 - false_positive

    roles = {"biomarkers": "lab", "indicators": "code", "covariates": "x"}
    columns = {role: [name for name in table if name.startswith(stem)] for role, stem in roles.items()}
    return Simulated(table.assign(true_class=case), columns, truth, strong)
