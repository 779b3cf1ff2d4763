"""Every file is read once, or named as unread."""

import json
from decimal import Decimal

import pandas as pd
import pytest

from phenomix import InputError
from phenomix.io.tables import files_read, refuse
from phenomix.sources.files import name_unread
from phenomix.sources.tables import find, raw_table

CONDITIONS = "person_id,condition_concept_id,condition_source_value\n"


def read(folder, name="note", columns=("person_id",)):
    with files_read() as files:
        table = raw_table(find(folder, name), columns)
    return table, name_unread(folder, files, folder / "out")


@pytest.mark.parametrize(
    "names",
    [
        ["note_000000000000.csv", "note_000000000001.csv"],
        ["NOTE_0_0_0.csv.gz", "NOTE_0_1_0.csv.gz"],
        ["note0000_part_00.csv", "note0001_part_00.csv"],
        ["note-00000-of-00002.csv", "note-00001-of-00002.csv"],
        ["note.part1.txt", "note.part2.txt"],
        ["note.csv.0.gz", "note.csv.1.gz"],
        ["note_2019.csv", "note_2021.csv"],
        ["cdm/note.csv/part-0.csv", "cdm/note.csv/part-1.csv"],
        ["note/year=2020/part-0.csv", "note/year=2021/part-0.csv"],
    ],
)
def test_every_shard_is_read_and_a_refusal_gives_its_row(write, tmp_path, names):
    for number, name in enumerate(names):
        write(name, f"person_id\n{number}\n")
    write("note_nlp.csv", "person_id\n9\n")
    table, unread = read(tmp_path)
    assert table["person_id"].tolist() == ["0", "1"] and unread == ["note_nlp.csv"]
    with pytest.raises(InputError, match=f"row 2 of .*{names[1][-10:]}"):
        refuse(table, [False, True], "")


def test_copies_are_named_and_not_read(write, tmp_path, caplog):
    copies = [
        "note/.ipynb_checkpoints/part-0-checkpoint.csv",
        "note/_temporary/0/part-0.csv",
        "note/part-0 (1).csv",
        "note/part-0.csv.gz",
        "note/tmp/part-0.csv",
        "old/note.csv",
    ]
    for name in ["note/part-0.csv", "note/_SUCCESS", "out/events.csv", *copies]:
        write(name, "person_id\n1\n")
    (tmp_path / "note/latest").symlink_to(tmp_path / "note")
    table, unread = read(tmp_path)
    assert len(table) == 1 and sorted(unread) == copies
    assert all(name in caplog.text for name in copies)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["note.csv", "note_1.csv"], "may repeat its rows"),
        (["note_2024-01-31.csv", "note_2024-06-30.csv"], "two exports"),
        (["note_000.csv", "note_002.csv"], "2 of 3 numbered files"),
        (["note-00000-of-00002.csv"], "1 of 2 numbered files"),
        (["a/note/0.csv", "b/note/0.csv"], "holds note twice"),
        (["note/0.csv", "note/_delta_log/0.json"], "deleted rows"),
    ],
)
def test_files_that_may_repeat_or_lack_rows_are_refused(write, tmp_path, names, message):
    for name in names:
        write(name, "person_id\n1\n")
    with pytest.raises(InputError, match=message):
        find(tmp_path, "note")


def test_a_folder_named_key_and_value_supplies_only_a_column_that_the_file_lacks(write, tmp_path):
    write("note/person_id=7/kind=a%20b/0.csv", "kind,text\nown,x\n")
    write("note/person_id=8/kind=a%20b/0.csv", "text\ny\n")
    table, _ = read(tmp_path, columns=("person_id", "kind", "text"))
    assert table.values.tolist() == [["7", "own", "x"], ["8", "a b", "y"]]


def test_decimal_ids_are_whole_numbers(write, tmp_path):
    ids = ["0", "0", "120", "-4406053801395356975"]
    write("a/note.csv", "person_id\n0E-10\n.000\n120.0\n-4406053801395356975.0000000000\n")
    (tmp_path / "b").mkdir()
    decimals = [Decimal(f"{number}.0000000000") for number in ids]
    pd.DataFrame({"person_id": decimals}).to_parquet(tmp_path / "b/note.parquet")
    assert read(tmp_path / "a")[0]["person_id"].tolist() == read(tmp_path / "b")[0]["person_id"].tolist() == ids


@pytest.mark.parametrize("mark", [",", ".", " "])
def test_grouped_digits_in_an_id_are_one_number(write, tmp_path, mark):
    rows = "".join(f"123.456;{item:,}\n".replace(",", mark) for item in (50912, 51000, 7, 2000000001))
    write("note.csv", f"person_id;itemid\n{rows}")
    table, _ = read(tmp_path, columns=("person_id", "itemid"))
    assert table["itemid"].tolist() == ["50912", "51000", "7", "2000000001"]
    assert set(table["person_id"]) == {"123.456"}


@pytest.mark.parametrize(
    ("cells", "ids"), [("7 1,000", "7 1000"), ("7 2.000", "7 2000"), ("7.000 NULL 2000.000", "7 2000")]
)
def test_round_thousands_are_decimals_only_if_every_id_has_them(write, tmp_path, cells, ids):
    write("note.csv", "text;hadm_id\n" + "".join(f"a;{cell}\n" for cell in cells.split()))
    assert read(tmp_path, columns=("hadm_id",))[0]["hadm_id"].tolist() == ids.split()


def test_among_keeps_the_wanted_rows(write, tmp_path):
    parts = [write("concept.csv", "concept_id,name\n1.0,a\n2,b\n3,c\n")]
    assert raw_table(parts, ["concept_id", "name"], among=("concept_id", {"1", "3"}))["name"].tolist() == ["a", "c"]
    assert raw_table(parts, ["concept_id"], among=("concept_id", set())).empty


def test_prepare_reads_shards_and_names_what_it_did_not_read(write, run, caplog):
    for number, code in enumerate(["I50.9", "J45.909"]):
        write(f"in/condition_occurrence_00{number}.csv", f"{CONDITIONS}{number},0,{code}\n")
    write("in/condition_occurrence_old.csv", f"{CONDITIONS}1,0,I50.9\n")
    out = run("omop", ccs=[108])
    assert list(out.answers.values()) == ["10"] and "Not read: condition_occurrence_old.csv." in caplog.text
    assert json.loads((out.folder / "prepared.json").read_text())["unread"] == ["condition_occurrence_old.csv"]
    assert list(run("omop", ccs=[108], patients=pd.DataFrame({"patient_id": ["1"]})).answers.values()) == ["0"]


def test_a_code_for_missing_among_a_labs_results_is_refused_until_it_is_declared(write, run, caplog):
    results = {"hba1c": [5, 6, 7, 8, 9.5, 11, -9, -9], "base excess": [-12, -10, -9, -9, -4, 0, 3]}
    rows = [[patient, 0, lab, value, 4, 6] for lab, values in results.items() for patient, value in enumerate(values)]
    header = "person_id,measurement_concept_id,measurement_source_value,value_as_number,range_low,range_high"
    write("in/measurement.csv", [header.split(","), *rows])
    with pytest.raises(InputError, match=r"measurement: 2 results are -9, .* give --missing -9"):
        run("omop")
    assert run("omop", missing=[-9]).tokens("7") == {"hba1c": 1}
    write("in/measurement.csv", [header.split(","), *rows, *[[0, 0, "sodium", 140, 135, 145]] * 3000])
    out = run("omop")
    assert out.tokens("7") == {"hba1c": 1} and "base excess low" in out.tokens("2")
    assert "2 results are -9" in caplog.text
