import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from phenomix import LatentClassModel
from phenomix.simulate.latent_class import OPTUM_COLUMNS, optum_like


@pytest.fixture(scope="session")
def cohorts():
    """The benchmarks' simulated tables."""
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/latent_class_cohorts.py"))


@pytest.fixture(scope="session")
def table():
    """Simulated. Tests copy it before they change it."""
    return optum_like(4000, seed=1)


@pytest.fixture(scope="session")
def fitted(table):
    return LatentClassModel(**OPTUM_COLUMNS).fit(table)
