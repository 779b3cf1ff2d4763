"""Simulated tables whose truth is known, for the latent class model's benchmarks and tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit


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


def misfitting(kind: str, seed: int, n: int = 5000) -> Simulated:
    """A prevalence of 5% to 25%, and the faults named in `kind`: any of near-copies, use of care and skewed labs.

    Use of care acts on the log-odds, with its own strength for each test, and labs are log-normal, gamma or
    heavy-tailed. The model has a probit link and other families, so it matches few of these exactly.
    """
    rng = np.random.default_rng([seed, *kind.encode()])
    prevalence, n_tests = rng.uniform(0.05, 0.25), 3 if kind == "skewed labs" else 6
    case = rng.random(n) < prevalence
    use, nodes = rng.standard_normal(n), np.linspace(-6, 6, 121)
    strength = rng.uniform(0.4, 1.2) * ("use of care" in kind)
    table, rates = pd.DataFrame(index=range(n)), {}
    for k in range(n_tests):
        log_odds, slope = logit([rng.uniform(0.01, 0.1), rng.uniform(0.55, 0.9)]), strength * rng.uniform(0.8, 1.2)
        table[f"code{k}"] = 1 * (rng.random(n) < expit(log_odds[1 * case] + slope * use))
        rates[f"code{k}"] = np.average(
            expit(log_odds[:, None] + slope * nodes), axis=1, weights=np.exp(-(nodes**2) / 2)
        )
    if "near-copies" in kind:
        copied = rng.uniform(0.6, 0.95)
        table["code1"] = table["code1"].mask(rng.random(n) < copied, table["code0"])
        rates["code1"] = copied * rates["code0"] + (1 - copied) * rates["code1"]
    if "skewed labs" in kind:
        shift, family = rng.uniform(1.5, 3) * case, rng.choice(["log-normal", "log-normal", "gamma", "heavy-tailed"])
        table["lab0"] = {
            "log-normal": np.exp(rng.uniform(0.4, 0.9) * rng.normal(shift)),
            "gamma": rng.gamma(3, 1 + shift),
            "heavy-tailed": 50 + rng.standard_t(4, n) + 1.3 * shift,
        }[family]
    truth = {("prevalence", ""): prevalence}
    for name, (false_positive, sensitivity) in rates.items():
        truth["sensitivity", name], truth["specificity", name] = sensitivity, 1 - false_positive
    columns = {"biomarkers": list(table.filter(like="lab")), "indicators": list(rates)}
    return Simulated(table.assign(true_class=1 * case), columns, truth, strong=True)


def candidates(seed: int, n_columns: int = 30, n: int = 5000, n_copies: int = 0) -> pd.DataFrame:
    """Six informative indicators, code0 to code5; then near-copies of the first few; and the rest is noise."""
    rng = np.random.default_rng(seed)
    case = rng.random(n) < rng.uniform(0.05, 0.25)
    columns = {
        f"code{k}": rng.random(n) < np.where(case, rng.uniform(0.4, 0.9), rng.uniform(0.02, 0.15)) for k in range(6)
    }
    for k in range(n_copies):
        columns[f"copy{k}"] = np.where(rng.random(n) < 0.85, columns[f"code{k}"], rng.random(n) < 0.15)
    columns |= {f"noise{k}": rng.random(n) < rng.uniform(0.02, 0.5) for k in range(n_columns - len(columns))}
    return 1 * pd.DataFrame(columns)[rng.permutation(list(columns))]


def wide(n: int = 20_000, n_columns: int = 200) -> pd.DataFrame:
    """Many weak indicators of a condition with a prevalence of 10%."""
    rng = np.random.default_rng(0)
    case = rng.random((n, 1)) < 0.1
    rates = np.where(case, rng.uniform(0.1, 0.6, n_columns), rng.uniform(0.01, 0.1, n_columns))
    return pd.DataFrame(1 * (rng.random((n, n_columns)) < rates)).add_prefix("code")
