import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from click.testing import CliRunner
from models.themes import simulate

from phenomix import MC3M, Cohort, Phenotyper, load
from phenomix.cli.main import main

EVENTS, TRUTH = simulate(200)
FIT = ("fit", "events.csv", "--labels", "labels.csv")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EVENTS.to_csv("events.csv", index=False)
    TRUTH[:60].to_csv("labels.csv")


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_the_commands_give_what_python_gives(monkeypatch, tmp_path):
    monkeypatch.setattr("phenomix.models.source_check.BATCH", 64)
    assert run(*FIT, "--seed", "3", "-o", "model").exit_code == 0
    assert run("predict", "model", "events.csv", "-o", "scores.parquet").exit_code == 0
    cohort = Cohort.from_events(EVENTS)
    expected = Phenotyper(random_state=3).fit(cohort, TRUTH[:60]).predict_proba(cohort)
    pd.testing.assert_frame_equal(pd.read_parquet("scores.parquet").set_index("patient_id"), expected, check_exact=True)
    assert {path.name for path in tmp_path.iterdir()} == {"events.csv", "labels.csv", "model", "scores.parquet"}


def test_a_split_hides_the_other_patients(tmp_path):
    training = TRUTH.index[::2]
    pd.Series("test", TRUTH.index, name="split").mask(TRUTH.index.isin(training), "train").to_csv("split.csv")
    run(*FIT, "--split", "split.csv", "-o", "first")
    EVENTS[EVENTS["patient_id"].isin(training)].to_csv("events.csv", index=False)
    TRUTH[:60:2].to_csv("labels.csv")
    run(*FIT, "-o", "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_stated_prevalence_is_used():
    run(*FIT, "--prevalence", "Gout=3%", "-o", "model")
    assert load("model").prevalence_.loc["gout", ["prevalence", "basis"]].tolist() == [0.03, "stated"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "events.csv", "--labels", "stranger.csv", "-o", "out"), "stranger.csv, row 2"),
        ((*FIT, "--prevalence", "many", "-o", "out"), "is not like 0.03"),
        ((*FIT, "--phenotypes", "2", "-o", "out"), "only 2 phenotypes"),
        ((*FIT, "-o", "labels.csv"), "is an input"),
        (("predict", "labels.csv", "events.csv", "-o", "out"), "not a phenomix model"),
        (("predict", "mc3m", "events.csv", "-o", "out"), "no conditions"),
    ],
)
def test_a_mistake_gets_one_message_and_loses_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.setattr("phenomix.models.checkpoint.INTERVAL", 0)
    (tmp_path / "stranger.csv").write_text("patient_id,gout\nnobody,1\n")
    (tmp_path / "out").write_text("earlier")
    MC3M(2, 2).fit(Cohort.from_events(EVENTS)).save("mc3m")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(*arguments)
    assert result.exit_code and message in result.output and "nobody" not in result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_checkpoint_stays_until_the_model_is_saved(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("phenomix.models.checkpoint.INTERVAL", 0)
    monkeypatch.setattr(Phenotyper, "save", full_disk)
    assert run(*FIT, "--sweeps", "4", "-o", "model").exit_code == 1
    assert list(tmp_path.glob("model.checkpoint/*.step"))


def test_names_designs_and_another_prevalence_from_the_command_line(caplog):
    run(
        *FIT, "--condition", "Word3 disease", "--sampling", "labels.csv=random", "--strike", "gout=gout1", "-o", "model"
    )
    assert "180 labels are a random sample, as you stated" in caplog.text and "cross-validated AUROC" in caplog.text
    assert load("model").conditions_ == ["sepsis", "asthma", "gout", "Word3 disease"]
    for name, more in {"here.csv": (), "there.csv": ("--prevalence", "gout=1%")}.items():
        run("predict", "model", "events.csv", "--condition", "GOUT", *more, "-o", name)
    assert (pd.read_csv("there.csv")["gout"] < pd.read_csv("here.csv")["gout"]).all()


def test_a_killed_fit_resumes_bit_for_bit(tmp_path):
    eager = (
        "from phenomix.models import checkpoint; checkpoint.INTERVAL = 0; checkpoint.OVERHEAD = 1;"
        "from phenomix.cli.main import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", eager, *FIT, "-o", "resumed"], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("resumed.checkpoint/*.step")):
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    again = subprocess.run([sys.executable, "-m", "phenomix", *FIT, "-o", "resumed"], capture_output=True, text=True)
    assert "Resuming" in again.stderr
    run(*FIT, "-o", "unbroken")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not (tmp_path / "resumed.checkpoint").exists()


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from phenomix.cli.main import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "predict" in loaded and not {"numpy", "pandas", "snakemake"} & set(loaded)


def test_scoring_loads_nothing_that_only_fitting_needs():
    run(*FIT, "--sweeps", "4", "-o", "model")
    arguments = ["predict", "model", "events.csv", "-o", "scores.csv"]
    code = f"from phenomix.cli.main import main; main({arguments}, standalone_mode=False)"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "scipy.sparse" in loaded
    assert not {"scipy.special", "sklearn", "duckdb", "phenomix.models.phenotyper.learners"} & set(loaded)
