"""The public raw folders, from their tables to scores."""

import pandas as pd
import pytest
from click.testing import CliRunner

from phenomix.cli.main import main
from phenomix.io.tables import read_table

FOLDERS = {
    "mimic3_demo": "mimic3",
    "mimic3_demo_quoted": "mimic3",
    "mimic4_demo": "mimic4",
    "omop_mimic4_demo": "omop",
    "omop_synthea27nj": "omop",
    "meds_mimic4_demo": "meds",
}


def phenomix(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("folder", FOLDERS)
def test_prepare_fit_predict(data, write, tmp_path, folder):
    # Synthea's diagnoses are in SNOMED, so its condition is a concept: hypertension.
    lists = write("lists.csv", "condition,code,system\nCase,428,icd9\nCase,I50,icd10\nCase,320128,concept\n")
    out, model, scores = tmp_path / "out", tmp_path / "model", tmp_path / "scores.csv"
    phenomix("prepare", data / folder, "--format", FOLDERS[folder], "--code-lists", lists, "--threads", 1, "-o", out)
    events, labels, split = (out / name for name in ("events.parquet", "labels.csv", "split.csv"))
    phenomix("fit", events, "--labels", labels, "--split", split, "--threads", 1, "-o", model)
    phenomix("predict", model, events, "-o", scores)
    scored, labelled = read_table(scores), read_table(labels)
    assert scored["patient_id"].tolist() == labelled["patient_id"].tolist()
    probability = scored["Case"].astype(float)
    assert labelled["Case"].notna().all()
    assert probability.between(0, 1).all()
    assert probability[labelled["Case"] == "1"].mean() > probability[labelled["Case"] == "0"].mean()


def test_omop_does_not_depend_on_row_order_file_type_or_threads(data, run, tmp_path):
    (tmp_path / "in").mkdir()
    for path in (data / "omop_synthea27nj").glob("*.csv*"):
        shuffled = pd.read_csv(path, dtype=str, keep_default_na=False).sample(frac=1, random_state=0)
        shuffled.to_parquet(tmp_path / "in" / f"{path.name.split('.')[0].lower()}.parquet", index=False)
    one, two = run("omop", data / "omop_synthea27nj", "one"), run("omop", "in", "two", threads=2)
    for path in set(one.folder.iterdir()) - {one.folder / "prepared.json"}:  # That names the unread files.
        assert path.read_bytes() == (two.folder / path.name).read_bytes()
