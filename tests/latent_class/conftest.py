import pytest

from phenomix import LatentClassModel
from phenomix.simulate.latent_class import OPTUM_COLUMNS, optum_like


@pytest.fixture(scope="session")
def table():
    """Simulated. Tests copy it before they change it."""
    return optum_like(4000, seed=1)


@pytest.fixture(scope="session")
def fitted(table):
    return LatentClassModel(**OPTUM_COLUMNS).fit(table)
