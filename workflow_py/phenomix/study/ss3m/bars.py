"""The SS3M paper's simulation (section 4.1): ten phenotypes that are the rows and columns of a 5 x 5 grid."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix.io.output import atomic
from phenomix.records.cohort import Cohort
from phenomix.study.ss3m.grid import estimator

SOURCES = ("labs", "medications", "notes")
TOKENS = pd.Index([f"r{row}c{column}" for row in range(5) for column in range(5)])
CONDITIONS = pd.Index([f"bar {number:02}" for number in range(1, 11)])
BARS = np.vstack([np.repeat(np.eye(5), 5, axis=1), np.tile(np.eye(5), 5)]) / 5  # Phenotypes by tokens, in each source.
B, B_STAR, PREVALENCE_PRIOR = 10.0, 0.01, (100, 1000)  # The paper's.
CASES_PER_PERCENT = 1.4  # The paper's 5% is 7 cases a phenotype.
TOLERANCE = 0.15  # In total variation. The paper judges by eye, and any two bars are at least 0.8 apart.


def simulate_bars(seed: int, n_patients: int = 1000, tokens_per_source: int = 30) -> tuple[Cohort, pd.DataFrame]:
    """A cohort drawn from SS3M itself, and its true activations."""
    rng = np.random.default_rng(seed)
    active = rng.random((n_patients, len(BARS))) < rng.beta(*PREVALENCE_PRIOR, size=len(BARS))
    theta = np.array([rng.dirichlet(row) for row in np.where(active, B, B_STAR)])
    patients = pd.Index([f"{number:06}" for number in range(n_patients)], name="patient_id")
    counts = {source: csr_array(rng.multinomial(tokens_per_source, theta @ BARS), dtype=np.int32) for source in SOURCES}
    cohort = Cohort(patients, counts, dict.fromkeys(SOURCES, TOKENS))
    return cohort, pd.DataFrame(active, index=patients, columns=CONDITIONS, dtype=float)


def n_cases(percent: float) -> int:
    """Labelled cases, and controls, of each phenotype: 7 at 5%, and rounding up, 2 at 1%."""
    return math.ceil(round(CASES_PER_PERCENT * percent, 6))


def keep_labels(truth: pd.DataFrame, percent: float, seed: int) -> pd.DataFrame:
    """Blank all but a few random cases of each phenotype and as many controls."""
    rng = np.random.default_rng([seed, 1])
    kept = np.zeros(truth.shape, dtype=bool)
    for column, values in enumerate(truth.to_numpy().T):
        for value in (1, 0):
            kept[rng.permutation(np.flatnonzero(values == value))[: n_cases(percent)], column] = True
    return truth.where(kept).dropna(how="all")


def grids(phenotypes: dict[str, pd.DataFrame]) -> np.ndarray:
    """A model's `phenotypes_` as an array of phenotypes by sources by tokens, in the truth's order."""
    tables = [phenotypes[source].reindex(index=CONDITIONS, columns=TOKENS, fill_value=0) for source in SOURCES]
    return np.stack(tables, axis=1)


@dataclass(frozen=True)
class Recovery:
    recovered: int  # True phenotypes with a fitted one within TOLERANCE, whichever label it carries.
    in_order: int  # Those whose own label's phenotype is within it.
    worst_distance: float  # Of a labelled phenotype from its own truth.


def recovery(fitted: np.ndarray) -> Recovery:
    """Compare `grids(...)` with the truth by total variation distance, in the source where it is largest."""
    distance = np.abs(fitted[:, None] - BARS[None, :, None]).sum(axis=3).max(axis=2) / 2
    close = distance <= TOLERANCE  # The bars are 0.8 apart or more, so no fitted phenotype is close to two.
    return Recovery(int(close.any(axis=0).sum()), int(close.diagonal().sum()), float(distance.diagonal().max()))


def fit_bars(model: str, percent: int, seeds: range, n_patients: int, output: Path, **settings: Any) -> None:
    """Simulate and fit once for each seed, and save the stack of `grids`. The model is told neither B nor B*."""
    fitted = []
    for seed in seeds:
        cohort, truth = simulate_bars(seed, n_patients)
        fit = estimator(model, n_phenotypes=len(BARS), random_state=seed, n_jobs=1, **settings)
        fitted.append(grids(fit.fit(cohort, keep_labels(truth, percent, seed)).phenotypes_))
    with atomic(output) as draft:
        np.save(draft, fitted)
