"""The real workflow, on a small configuration."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from phenomix import Cohort, Phenotyper
from phenomix.cli.workflow import workflow_folder
from phenomix.records.labels import read_labels, read_split
from phenomix.study.ss3m.grid import MODELS

SMALL = Path(__file__).with_name("small.yaml")


def workflow(folder, *arguments, check=True, where=("--cores", "2")):
    command = [sys.executable, "-m", "phenomix", "workflow", *arguments, "--configfile", SMALL, *where]
    run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (run.returncode == 0) == check, run.stdout
    return run.stdout


def rules_in(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a study")
    workflow(folder)
    return folder


@pytest.mark.parametrize("where", [("--cores", "2"), ("--profile", "slurm")])
def test_a_dry_run_works_before_anything_exists(tmp_path, where):
    assert {"prepare", "ss3m_cell", "report"} <= rules_in(workflow(tmp_path, "--dry-run", where=where))


def test_a_second_run_does_nothing(study):
    assert "Nothing to be done" in workflow(study)


def test_every_documented_target_exists(study):
    targets = re.findall(r"^\| `([^`]+)`", (workflow_folder() / "results" / "README.md").read_text(), re.MULTILINE)
    missing = {name for name in targets if not (study / "results" / name.replace("<cohort>", "synthetic")).exists()}
    on_request = ["review/figure3.png", "review/agreement.csv", "ablation.csv", "phenome.parquet"]
    assert missing == {f"<cohort>/{name}" for name in on_request}
    assert len(targets) > 12


def test_the_tables_have_every_cell_and_say_that_they_are_simulated(study):
    table2, table3 = (pd.read_csv(study / f"results/synthetic/table{number}.csv") for number in (2, 3))
    assert set(table2["model"]) == set(MODELS) - {"mc3m"}
    assert (len(table2), len(table3)) == (7 * 2 * 2, 7 * 2 * 40)
    assert table2.groupby("label_percent")["n_conditions"].nunique().eq(1).all()
    macro = table2[table2["average"] == "macro"].set_index(["model", "label_percent"])["auroc"]
    assert (table3.groupby(["model", "label_percent"])["auroc"].mean() - macro).abs().max(skipna=False) < 1e-3
    assert set(table2["data"]) == set(table3["data"]) == {"synthetic (simulated)"}


def test_only_training_patients_are_labelled(study):
    split = read_split(study / "results/synthetic/data/split.csv")
    assert read_labels(study / "results/synthetic/labelled/100.csv").index.equals(split.index[split == "train"])


def test_the_report_is_offline_and_claims_no_ratings(study):
    page = (study / "results/synthetic/report.html").read_text()
    assert "is simulated" in page and "No expert has rated" in page
    assert '<small class="paper">0.846</small>' in page  # The paper's L1 regression, with every label.
    links = set(re.findall('href="#(.+?)"', page))
    assert len(links) == 8 and all(f'id="{link}"' in page for link in links)
    assert all(source.startswith("data:") for source in re.findall('src="(.{5})', page))


def test_each_folder_records_where_its_files_came_from(study):
    entry = json.loads((study / "results/synthetic/provenance.json").read_text())["cells/ss3m-P42-10.parquet"]
    events = "results/synthetic/data/events.parquet"
    assert entry["inputs"][events] == hashlib.sha256((study / events).read_bytes()).hexdigest()
    assert entry["settings"]["seed"] == 0 and "--sweeps 20" in entry["command"] and "numpy" in entry["versions"]
    assert all((folder / "provenance.json").exists() for folder in (study / "results").iterdir())


@pytest.mark.parametrize(
    ("setting", "rules"),
    [
        ("bootstrap=200", {"tables", "accuracy"}),
        ("sweeps={mc3m: 30}", {"mc3m", "coherence", "wordclouds", "review_kit"}),
        ("bars={seeds: 3}", {"bars_cell", "recovery"}),
    ],
)
def test_a_setting_reruns_only_the_jobs_that_it_affects(study, setting, rules):
    assert rules_in(workflow(study, "--dry-run", "--config", setting)) == rules | {"report", "all"}


def test_a_misspelt_setting_stops_the_run_before_any_job(tmp_path):
    assert "Did you mean bootstrap?" in workflow(tmp_path, "--config", "bootstraps=100", check=False)
    assert not (tmp_path / "results").exists()


def test_shuffled_events_on_one_core_give_the_same_table(study, tmp_path):
    prepared, data = study / "results/synthetic/data", tmp_path / "Ann's data"
    data.mkdir()
    pd.read_parquet(prepared / "events.parquet").sample(frac=1, random_state=0).to_csv(data / "events.csv", index=False)
    for name in ("labels.csv", "split.csv"):
        shutil.copy(prepared / name, data)
    settings = [f"data={data}", "format=events", "cohort=mine", "models=[ss3m]", "label_percents=10"]
    workflow(tmp_path, "results/mine/table2.csv", "--config", *settings, where=("--cores", "1"))
    mine, built_in = (
        pd.read_csv(file) for file in (tmp_path / "results/mine/table2.csv", prepared.parent / "table2.csv")
    )
    expected = built_in.query("model == 'ss3m' and label_percent == 10").assign(data="mine").reset_index(drop=True)
    pd.testing.assert_frame_equal(mine, expected, check_dtype=False, check_exact=True)


def test_cells_with_more_conditions_than_phenotypes_are_left_out_and_reported(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    settings = ["models=[ss3m,knn]", "n_phenotypes=[8,42]", "showcase={n_phenotypes: 8}", "label_percents=100"]
    assert "1 cells of Table 2 have more conditions" in workflow(copy, "--config", *settings)
    results = copy / "results/synthetic"
    assert pd.read_csv(results / "left_out.csv").to_numpy().tolist() == [["ss3m", 8, 100, 40]]
    assert set(pd.read_csv(results / "table2.csv")["n_phenotypes"].dropna()) == {42}
    for page in ("report.html", "table2.md"):
        assert "left out: SS3M, P = 8 at 100% of the labels" in (results / page).read_text()


def test_the_encoder_adds_a_column_for_names_alone(study, encoder, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    settings = [f"encoder={encoder}", "models=[phenotyper,knn]", "label_percents=10"]
    workflow(copy, "results/synthetic/table2.md", "--config", *settings)
    names_alone = pd.read_csv(copy / "results/synthetic/table2.csv").query("label_percent == 0")
    assert set(names_alone["model"]) == {"phenotyper"} and names_alone["auroc"].between(0, 1).all()
    assert pd.read_csv(copy / "results/synthetic/labelled/0.csv").shape == (0, 41)
    assert pd.read_parquet(copy / "results/synthetic/cells/phenotyper-0.parquet").nunique().iloc[1:].max() > 10
    lines = (copy / "results/synthetic/table2.md").read_text().splitlines()
    assert "| 0% | 10% |" in lines[0] and {line.count("|") for line in lines} == {4}


def test_a_phenome_split_over_jobs_equals_one_fit(study, tmp_path):
    raw = study / "results/synthetic/raw"
    codes = pd.read_csv(raw / "DIAGNOSES_ICD.csv", dtype=str)["ICD9_CODE"].value_counts().index[:40]
    lists = pd.DataFrame({"condition": "code " + codes, "code": codes, "system": "icd9"})
    lists.to_csv(tmp_path / "lists.csv", index=False)
    settings = [f"data={raw}", "phenome={code_lists: lists.csv, parts: 3, above: 0.05}"]  # The third part is empty.
    workflow(tmp_path, "results/raw/phenome.parquet", "--config", *settings)
    cohort = Cohort.from_events(tmp_path / "results/raw/phenome/data/events.parquet")
    whole = Phenotyper(encoder="none").fit(cohort, code_lists=lists).predict_proba(cohort).stack().sort_index()
    split = pd.read_parquet(tmp_path / "results/raw/phenome.parquet").set_index(["patient_id", "condition"])
    assert len(split) > 500 and split["probability"].to_dict() == whole[whole > 0.05].to_dict()


def test_returned_ratings_add_figure3_to_the_report_and_refit_nothing(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    items = pd.read_csv(next(copy.glob("results/synthetic/review/keys/*.csv")))[["item"]]
    (copy / "returned").mkdir()
    for rater in (2, 3):  # Made up, to test the wiring.
        answers = {"coherence": 1 + items.index % rater, "granularity": "mixture"}
        sheet = items.assign(**answers, matches_phenotype="", matches_own_label="")
        sheet.to_csv(copy / f"returned/{rater}.csv", index=False)
    assert rules_in(workflow(copy, "--config", "ratings=returned")) == {"figure3", "report", "all"}
    page = (copy / "results/synthetic/report.html").read_text()
    assert "Cohen's" in page and "Mean coherence was" in page and "No expert has rated" not in page


@pytest.mark.parametrize(
    ("folder", "format"), [("mimic4_demo", "mimic4"), ("omop_mimic4_demo", "omop"), ("meds_mimic4_demo", "meds")]
)
def test_other_hospitals_formats_reach_table2(data, tmp_path, folder, format):
    settings = [f"data={data / folder}", f"format={format}", "models=[ss3m]", "label_percents=100"]
    workflow(tmp_path, f"results/{folder}/table2.csv", "--config", *settings)
    table = pd.read_csv(tmp_path / "results" / folder / "table2.csv")
    assert table["auroc"].between(0, 1).all() and table["n_conditions"].min() > 20
    assert set(table["data"]) == {folder}


def test_a_slurm_jobs_threads_follow_the_data_and_not_this_machine(tmp_path):
    (tmp_path / "large").mkdir()
    with (tmp_path / "large" / "NOTEEVENTS.csv").open("wb") as table:
        table.truncate(4 << 30)  # Sparse: it takes no room.
    arguments = ["results/large/data/events.parquet", "--dry-run", "--config", "data=large", "max_threads=300"]
    assert "threads: 300" in workflow(tmp_path, *arguments, where=("--profile", "slurm"))
