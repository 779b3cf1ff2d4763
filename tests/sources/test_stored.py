"""Folders that earlier releases wrote."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from phenomix import Cohort, InputError

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("format", ["mimic3", "meds"])
def test_like_gives_new_patients_the_tokens_of_a_folder_of_version_1(run, format):
    earlier = STORED / "format1" / format
    expected = pd.read_parquet(earlier / "events.parquet").query("patient_id in ['1', '6']")
    # By themselves two patients would keep no word, and would have other limits.
    out = run(format, STORED / format, like=earlier, split=pd.DataFrame({"patient_id": ["1", "6"], "split": "test"}))
    summed = out.events.groupby(["patient_id", "source", "token"], as_index=False)["count"].sum()
    assert summed.to_numpy().tolist() == expected.to_numpy().tolist()
    assert (out.folder / "lab_limits.csv").read_bytes() == (earlier / "lab_limits.csv").read_bytes()


def test_a_folder_of_version_1_is_read_and_can_be_written_again(run, tmp_path):
    shutil.copytree(STORED / "format1/mimic3", tmp_path / "out")
    assert Cohort.from_events(tmp_path / "out/events.parquet").counts["medications"].sum() == 6
    out = run("mimic3", STORED / "mimic3", ccs=[108])
    assert (out.folder / "labels.csv").read_bytes() == (STORED / "format1/mimic3/labels.csv").read_bytes()
    assert "family_gout" in out.tokens("1", "notes")


def test_a_folder_of_a_later_version_is_refused(run, write):
    later = write("later/prepared.json", json.dumps({"version": 3})).parent
    with pytest.raises(InputError, match="later release"):
        run("mimic3", STORED / "mimic3", like=later)
