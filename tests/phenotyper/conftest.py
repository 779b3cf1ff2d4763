import numpy as np
import pandas as pd
import pytest

from phenomix import Cohort
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit

PREVALENCES = {"rare": 0.03, "middling": 0.1, "common": 0.25}


def simulate(n_patients, seed, prevalences=None):
    """Records of 200 words. A case tends to have some of its condition's ten: w000 to w009 for the first, and so on."""
    rng = np.random.default_rng(seed)
    truth = rng.random((n_patients, 3)) < (prevalences or list(PREVALENCES.values()))
    rates = np.full((n_patients, 200), 0.1)
    rates[:, :30] = 0.03 + 0.3 * np.repeat(truth * rng.gamma(5, 1 / 5, truth.shape), 10, axis=1)
    ids = pd.Index([f"{seed}{number:06}" for number in range(n_patients)], name="patient_id")
    cohort = Cohort(ids, {"notes": rng.poisson(rates)}, {"notes": [f"w{number:03}" for number in range(200)]})
    return cohort, pd.DataFrame(truth, ids, list(PREVALENCES), float)


@pytest.fixture(scope="session")
def split():
    return BenchmarkSplit(*simulate(2000, 1), *simulate(2000, 2))
