import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from phenomix import LatentClassModel, load
from phenomix.cli.main import main
from phenomix.report.latent_class import write_report

CODE = "<script>$a$"
ROLES = ["--biomarkers", "glucose,hba1c", "--indicators", f"metformin,{CODE}", "--covariates", "age,site"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lca")
    site = np.where(table.index < 5, "Okonkwo", np.where(table.index % 2, "north", "south"))
    patients = table.rename(columns={"insulin": CODE}).assign(patient_id=[f"00771{i}" for i in table.index], site=site)
    patients.to_csv(folder / "t.csv", index=False)
    result = run("lca", folder / "t.csv", *ROLES, "-o", folder / "out")
    assert result.exit_code == 0 and "among 4,000 patients, by vb" in result.output
    return folder


def test_predict_gives_the_same_scores_with_the_ids_as_written(folder):
    assert run("predict", folder / "out/model.phenomix", folder / "t.csv", "-o", folder / "new.csv").exit_code == 0
    scores = (folder / "out/patients.csv").read_text()
    assert scores == (folder / "new.csv").read_text()
    assert re.match(r"patient_id,probability\s+007710,", scores)


def test_the_report_is_offline_and_keeps_names_as_text(folder):
    page = (folder / "out/report.html").read_text()
    assert "&lt;script&gt;$a$" in page and "<script" not in page
    assert re.findall(r'src="(\w+):', page) == ["data"] * 3


def test_only_patients_csv_says_anything_of_one_patient(folder):
    with zipfile.ZipFile(folder / "out/model.phenomix") as archive:
        texts = [archive.read("model.json").decode()]
        sizes = [np.load(archive.open(name)).shape[0] for name in archive.namelist() if name.endswith(".npy")]
    texts += [(folder / "out" / name).read_text() for name in ("summary.csv", "checks.csv", "report.html")]
    assert not any(re.search(r"okonkwo|\b00771\d", text, re.IGNORECASE) for text in texts)
    assert max(sizes) == 400  # The posterior draws.
    histograms = load(folder / "out/model.phenomix").histograms_
    for name, n_measured in pd.read_csv(folder / "t.csv")[["glucose", "hba1c"]].count().items():
        assert histograms[name]["patients"].min() >= 11
        assert histograms[name][["patients", "control"]].sum().tolist() == pytest.approx(
            [n_measured, n_measured - histograms[name]["case"].sum()]
        )


def test_a_mistake_is_one_message_and_no_output(folder):
    result = run("lca", folder / "t.csv", "--indicators", "metformin,endo_visit", "-o", folder / "none")
    assert result.exit_code == 1 and "cannot identify" in result.output
    assert not (folder / "none").exists()


def test_the_table_is_never_written_over(folder):
    (folder / "patients.csv").write_bytes((folder / "t.csv").read_bytes())
    assert run("lca", folder / "patients.csv", *ROLES, "-o", folder).exit_code == 2
    assert (folder / "patients.csv").read_bytes() == (folder / "t.csv").read_bytes()


def test_a_blank_row_is_named(table, tmp_path, caplog):
    lines = table[["metformin", "insulin", "endo_visit", "hba1c"]].to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join([*lines[:4], ",,,", *lines[4:]]))
    model = LatentClassModel(["hba1c"], ["metformin", "insulin", "endo_visit"], method="mle")
    assert len(model.fit_predict_proba(tmp_path / "t.csv")) == len(table)
    assert "blank throughout: row 5." in caplog.text


def test_a_model_of_format_1_still_gives_its_report(tmp_path):
    model = load(Path(__file__).parents[1] / "models/stored/format1/latent_class.model")
    write_report(model, tmp_path / "report.html")
    assert "The smaller class holds about 51 patients" in (tmp_path / "report.html").read_text()
