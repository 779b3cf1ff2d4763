import pytest
from app.clinic import clinic


@pytest.fixture(scope="session")
def truth():
    return clinic()[1]


@pytest.fixture(scope="session")
def events(tmp_path_factory):
    path = tmp_path_factory.mktemp("clinic") / "events.parquet"
    clinic()[0].to_parquet(path)
    return path
