"""The manual's examples, run as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from models.themes import simulate
from sources import formats

from phenomix import load, prepare
from phenomix.app import server
from phenomix.cli.main import main
from phenomix.records.labels import read_labels, read_seeds, read_split
from phenomix.simulate.hospital import simulate_hospital

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(page):
    """Write a page's tables under their names, run its `sh` and `python` blocks, and return the Python's names."""
    text, names = (ROOT / page).read_text(encoding="utf-8"), {}
    for name, content in re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
            continue
        for line in filter(None, block.replace("\\\n", "").splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("phenomix", 0), f"{line}\n{result.output}"
    return names


def test_every_page_with_an_example_is_followed():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    with_examples = {page for page in pages if re.search("```(sh|python)\n", page.read_text(encoding="utf-8"))}
    followed = re.findall(r'follow\("(\S+\.md)"\)', Path(__file__).read_text(encoding="utf-8"))
    assert with_examples == {ROOT / page for page in followed}


def test_the_quick_start_and_the_spreadsheets(monkeypatch):
    monkeypatch.setattr(server, "serve", lambda *arguments: None)  # tests/app drives the browser.
    follow("docs/quick-start.md")
    names = follow("docs/guides/spreadsheets.md")

    truth = read_labels("data/labels.csv").iloc[:, 0]
    cohort = pd.read_csv("cohort.csv", dtype=str)["patient_id"]
    assert truth[cohort].mean() > 0.6 and truth[cohort].sum() > 0.3 * truth.sum()
    read = pd.concat(map(read_labels, Path().glob("*.xlsx"))).index
    assert len(read) == len(read.unique()) == 200

    assert set(names["sheet"].index).isdisjoint(read)
    assert list(names["chosen"].patients.index) == list(cohort)
    assert Path("python/report.html").read_bytes() == Path("report.html").read_bytes()
    assert read_labels("python/check.xlsx").index.equals(read_labels("check.xlsx").index)


def test_a_whole_study_with_its_onsets_and_effects():
    names = follow("docs/guides/study.md")
    effect = pd.read_csv("effect.csv", index_col="term")
    assert effect.at["diuretic", "lower"] < np.log(2) < effect.at["diuretic", "upper"]
    width = effect["upper"] - effect["lower"]
    assert (width < effect["charts_only_upper"] - effect["charts_only_lower"]).all()
    assert names["effect"].to_numpy() == pytest.approx(effect.to_numpy())

    cohort = pd.read_csv("cohort.csv", index_col="subject_id", parse_dates=["cohort_start_date"])
    assert sorted(map(int, names["cohort"].patients.index)) == list(cohort.index)
    truth = pd.read_csv("study/truth.csv", index_col="patient_id", parse_dates=["onset"])
    observed = pd.read_csv("data/observation_periods.csv", index_col="patient_id", parse_dates=["start"])["start"]
    cohort = cohort.join(truth).join(observed)
    assert cohort["gout"].mean() > 0.8 and len(cohort) > 0.4 * truth["gout"].sum()
    assert ((cohort["cohort_start_date"] - cohort["start"]).dt.days >= 365).all()
    cases = cohort[cohort["gout"] == 1]
    assert (cases["onset"] > cases["start"]).mean() > 0.85
    assert (cases["cohort_start_date"] - cases["onset"]).dt.days.abs().median() < 200
    assert pd.read_csv("accuracy.csv").query("by == 'all'")["estimate"].notna().all()
    assert f"the cohort had {len(cohort)} patients" in Path("report.html").read_text(encoding="utf-8")

    names = follow("docs/guides/onset.md")
    assert len(names["onsets"]) == len(pd.read_csv("improved.csv")) == len(truth)
    assert pd.read_csv("history.csv")["gout"].to_numpy() == pytest.approx(names["history"]["gout"], abs=1e-4)

    follow("docs/guides/regression.md")
    assert pd.read_csv("interaction.csv")["term"].str.startswith("diuretic:sex").any()
    assert len(read_labels("aimed.xlsx")) == 200


def test_fitting_and_the_readme():
    simulate_hospital(Path("raw"), 300, 0, 100)
    prepare("raw", "mimic3", "data", ccs=[108], sources=["notes", "labs", "medications"])
    is_case = read_labels("data/labels.csv").iloc[:, 0] == 1

    scores = follow("README.md")["scores"]["heart failure"]
    assert scores[is_case].mean() > 2 * scores[~is_case].mean()

    names = follow("docs/guides/fit.md")
    by_command = pd.read_csv("scores.csv")["heart failure"]
    assert by_command.to_numpy() == pytest.approx(scores.to_numpy(), abs=1e-4)
    assert load("model").predict_proba(names["cohort"]).equals(names["scores"])


def test_ss3m():
    events, truth = simulate()
    events.to_csv("events.csv", index=False)
    truth[:60].to_csv("labels.csv")
    assert follow("docs/methods/ss3m.md")["scores"].shape == truth.shape


def test_the_latent_class_model():
    names = follow("docs/guides/latent-class.md")
    np.testing.assert_allclose(pd.read_csv("scores.csv")["probability"], names["probability"], atol=1e-12)


def test_preparing():
    names = follow("docs/guides/prepare.md")
    assert read_labels("prepared/labels.csv").shape == (200, 40)
    assert "demographics" in pd.read_csv("with_age/coverage.csv")["source"].tolist()
    assert list(read_labels("windowed/labels.csv").index) == ["10001", "10002"]
    assert pd.read_parquet("new/events.parquet").equals(pd.read_parquet("prepared/events.parquet"))
    assert names["report"].coverage.set_index("source").loc["diagnoses", "events"] > 0


def test_codes():
    follow("docs/guides/codes.md")
    assert (read_labels("by_codes/labels.csv").sum() > 0).to_dict() == {"Heart failure": True, "Pneumonia": True}


def test_a_database_and_fhir(tmp_path):
    hospital = formats.simulate(10, seed=0)
    formats.write_files(hospital, "omop", tmp_path / "omop")
    formats.write_files(hospital, "fhir", tmp_path / "export")
    formats.write_sqlite(tmp_path / "omop", tmp_path / "cdm.db")
    follow("docs/reference/hospitals.md")
    assert Path("prepared/labels.csv").read_bytes() == Path("prepared_fhir/labels.csv").read_bytes()


def test_file_formats():
    names = follow("docs/reference/formats.md")
    cohort = names["cohort"]
    assert list(cohort.tokens["notes"]) == ["ankles", "breath", "short", "swollen"]
    assert names["labels"].equals(read_labels("long.csv", cohort.patients))
    assert read_split("split.csv", cohort.patients).tolist() == ["train", "test"]
    assert len(read_seeds("seeds.csv")) == 3


def test_notes_and_cues():
    contexts = follow("docs/methods/notes.md")["found"].groupby("token")["context"].agg(list)
    assert contexts[["diabetes", "type 2", "asthma"]].tolist() == [["negated", "family"], ["family"], ["affirmed"]]
    assert "no_gout" in follow("docs/reference/cues.md")["cohort"].tokens["notes"]
