"""Simulated cohorts with silver labels: seed tokens whose counts are evidence of a condition, but not proof.

The counts are gamma-Poisson or Bernoulli, so they do not follow the model that `Phenotyper` fits to them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, hstack

from phenomix.records.cohort import Cohort

CONDITION = "condition"
N_BACKGROUND, N_THEMES, N_RELATED = 300, 8, 12


class Rates(NamedTuple):
    """The mean count of a seed in an average record."""

    control: float
    case: float


# For each kind of cohort, the rates of the condition's code and of its mention in notes.
KINDS = {
    "dense": (Rates(0.8, 10), Rates(1.5, 12)),  # Years of care, in which most controls gather a stray code or mention.
    "coded": (Rates(1, 14), Rates(1.5, 20)),  # The same, but everyone was picked for having the code once more.
    "sparse": (Rates(0.02, 1.5), Rates(0.05, 1.5)),  # A few visits.
    "once": (Rates(0.01, 0.7), Rates(0.02, 0.5)),  # One stay, in which a seed is recorded once or not at all.
}


class SilverCohort(NamedTuple):
    cohort: Cohort
    seeds: pd.DataFrame  # condition, token
    labels: pd.DataFrame  # the truth, by patient


def simulate_silver(kind: str, prevalence: float, n_patients: int, seed: int = 0) -> SilverCohort:
    """One condition with two seeds, a dozen related drugs, unrelated procedures, and a count of visits."""
    rng = np.random.default_rng(seed)
    is_case = rng.permutation(n_patients) < round(prevalence * n_patients)
    care = rng.lognormal(-0.3 + 0.2 * is_case, 0.75)  # about 1 on average, and a little more for cases

    # Some patients' records dwell on the condition, with or without cause, which ties the two seeds together.
    attention = care**0.8 * rng.gamma(3, 1 / 3, n_patients)
    code, mention = (
        _overdispersed(attention * np.where(is_case, rates.case, rates.control), rng) for rates in KINDS[kind]
    )
    if kind == "coded":
        code += 1
    if kind == "once":
        code, mention = np.minimum(code, 1), np.minimum(mention, 1)

    density = 3 if kind in ("dense", "coded") else 1
    rate_ratios = np.where(is_case[:, None], rng.uniform(2, 7, N_RELATED), 1)
    drugs = _overdispersed(density * care[:, None] * rng.uniform(0.01, 0.1, N_RELATED) * rate_ratios, rng)
    procedures = rng.poisson(20 * density * care[:, None] * _background(n_patients, rng))
    visits = 1 + rng.poisson(4 * density * care)

    patients = _patients(n_patients)
    counts = {"diagnoses": code, "notes": mention, "medications": drugs, "procedures": procedures, "visits": visits}
    tokens = {
        "diagnoses": ["code"],
        "notes": ["mention"],
        "medications": [f"drug{number:02}" for number in range(N_RELATED)],
        "procedures": [f"procedure{number:03}" for number in range(N_BACKGROUND)],
        "visits": ["visit"],
    }
    cohort = Cohort(patients, {source: csr_array(x.reshape(n_patients, -1)) for source, x in counts.items()}, tokens)
    seeds = pd.DataFrame({"condition": CONDITION, "token": ["code", "mention"]})
    return SilverCohort(cohort, seeds, pd.DataFrame({CONDITION: is_case.astype(int)}, patients))


def simulate_phenome(n_patients: int, n_conditions: int, seed: int = 0) -> SilverCohort:
    """Conditions from 0.1% to 10%, mostly rare, each with three codes as seeds and three drugs that others share.

    The labels are sparse columns, and nothing dense of patients by conditions is made.
    """
    rng = np.random.default_rng(seed)
    care = rng.lognormal(-0.3, 0.75, n_patients)
    prevalences = 0.001 * 100 ** (rng.random(n_conditions) ** 3)
    names = [f"C{number:04}" for number in range(n_conditions)]
    codes, drugs, truth = [], [], {}

    def column(rows: np.ndarray, counts: np.ndarray) -> csc_array:
        return csc_array(
            (counts.astype(np.int32), (rows.astype(np.int32), np.zeros(len(rows), np.int32))), (n_patients, 1)
        )

    for name, prevalence in zip(names, prevalences, strict=True):
        cases = rng.choice(n_patients, max(round(prevalence * n_patients), 1), replace=False)
        truth[name] = pd.arrays.SparseArray.from_spmatrix(column(cases, np.ones(len(cases))))
        attention = care[cases] ** 0.8 * rng.gamma(2, 1 / 2, len(cases)) * rng.uniform(1, 6)
        for share in (0.6, 0.3, 0.1):
            strays = rng.integers(n_patients, size=rng.poisson(0.4 * share * len(cases)))
            codes.append(column(np.r_[cases, strays], np.r_[rng.poisson(share * attention), np.ones(len(strays))]))
            drugs.append(column(cases, rng.poisson(share * care[cases])))

    n_drugs = max(n_conditions, 10)
    drug_of = csr_array(np.eye(n_drugs, dtype=np.int32))[rng.integers(n_drugs, size=len(drugs))]
    counts = {
        "diagnoses": hstack(codes),
        "medications": hstack(drugs) @ drug_of,
        "visits": csr_array(1 + rng.poisson(8 * care[:, None])),
    }
    tokens = {
        "diagnoses": [f"{name.lower()}.{digit}" for name in names for digit in range(3)],
        "medications": [f"drug{number:04}" for number in range(n_drugs)],
        "visits": ["visit"],
    }
    patients = _patients(n_patients)
    seeds = pd.DataFrame({"condition": np.repeat(names, 3), "token": tokens["diagnoses"]})
    return SilverCohort(Cohort(patients, counts, tokens), seeds, pd.DataFrame(truth, patients))


def _patients(n_patients: int) -> pd.Index:
    return pd.Index([f"p{number:07}" for number in range(n_patients)], name="patient_id")


def _overdispersed(means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Negative binomial counts of shape 2."""
    return rng.poisson(means * rng.gamma(2, 1 / 2, means.shape))


def _background(n_patients: int, rng: np.random.Generator) -> np.ndarray:
    """Each patient's distribution over the unrelated tokens: a mix of themes, each of which follows Zipf's law."""
    zipf = 1 / np.arange(1, N_BACKGROUND + 1)
    themes = np.array([rng.permutation(zipf / zipf.sum()) for _ in range(N_THEMES)])
    return rng.dirichlet(np.full(N_THEMES, 0.3), n_patients) @ themes
