import csv
import gzip
import os
import signal
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import phenomix
from phenomix.io.tables import read_table

# No such folder: a test uses an encoder only if it asks for one, whatever this user has downloaded.
os.environ["PHENOMIX_ENCODER"] = str(Path(__file__).parent / "no-encoder-here")

# A background job ignores Ctrl-C, and the tests that interrupt an endless loop would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

if other_build := os.environ.get("PHENOMIX_TEST_KERNEL"):  # Set by kernel/test_builds.py.
    assert "phenomix._kernel" not in sys.modules, "An import above has loaded the usual kernel, so it would be tested."
    spec = spec_from_file_location("phenomix._kernel", other_build)
    sys.modules[spec.name] = phenomix._kernel = module_from_spec(spec)
    spec.loader.exec_module(phenomix._kernel)


@pytest.fixture(scope="session")
def data():
    """The folder of real and reference data."""
    if "PHENOMIX_TEST_DATA" not in os.environ:
        pytest.skip("PHENOMIX_TEST_DATA is not set")
    return Path(os.environ["PHENOMIX_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def encoder(request):
    """The default encoder's folder, fetched once into pytest's cache. Its files appear whole, so workers may race."""
    from phenomix.text.encoder_download import download_encoder

    folder = request.config.cache.mkdir("encoder")
    download_encoder(folder)
    return folder


@pytest.fixture
def write(tmp_path):
    """Write a file under tmp_path from text, or from rows as a database exports them."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with (gzip.open if name.endswith(".gz") else open)(path, "wt", encoding="utf-8", newline="") as file:
            file.write(content) if isinstance(content, str) else csv.writer(file).writerows(content)
        return path

    return write


@pytest.fixture
def run(tmp_path):
    """Prepare a folder, by default tmp_path/in, and read back what was written."""
    from phenomix.records.labels import read_labels, read_split

    def run(format, folder="in", output="out", threads=1, **choices):
        out = tmp_path / output
        prepared = phenomix.prepare(tmp_path / folder, format, out, threads=threads, **choices)
        events = pd.read_parquet(out / "events.parquet")

        def tokens(patient, source):
            rows = events[(events["patient_id"] == patient) & (events["source"] == source)]
            return dict(zip(rows["token"], rows["count"], strict=True))

        return SimpleNamespace(
            folder=out,
            events=events,
            tokens=tokens,
            labels=read_labels(out / "labels.csv") if read_table(out / "labels.csv").shape[1] > 1 else None,
            split=read_split(out / "split.csv"),
            dropped=prepared.attrition.set_index(["table", "step"])["dropped"].to_dict(),
            coverage=prepared.coverage.set_index("source"),
        )

    return run
