"""A simulated table for the latent class model, like the poster's."""

import numpy as np
import pandas as pd
from scipy.special import expit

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
    """Simulate a table for the latent class model: children with obesity, about 3% of whom have type 2 diabetes.

    `true_class` is for checking, not for fitting.
    """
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
