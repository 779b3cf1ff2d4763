import numpy as np
import pandas as pd
import pytest

from phenomix import Cohort, InputError
from phenomix.io import readers
from phenomix.io.tables import write_table
from phenomix.records import cohort as module
from phenomix.records import database
from phenomix.records.events import read_events


def random_events(seed, n=600):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient_id": rng.choice([*map(str, range(30)), "007", "é", "Z"], n),
            "source": rng.choice(["notes", "labs"], n),
            "token": rng.choice(["na", "null", "007", "7", "<script>", "=1+1", "it's"], n),
            "count": rng.choice([1, 2, 300, 70_000], n),
        }
    )


def entries(*cohorts):
    found = {}
    for cohort in cohorts:
        for source, counts in cohort.counts.items():
            for row, column in zip(*counts.nonzero(), strict=True):
                found[cohort.patients[row], source, cohort.tokens[source][column]] = counts[row, column]
    return found


def summed(events):
    return events.groupby(["patient_id", "source", "token"])["count"].sum().to_dict()


@pytest.mark.parametrize("suffix", [None, ".csv", ".parquet", ".xlsx"])
def test_counts_are_sums_whatever_the_file_and_order(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 97)
    monkeypatch.setattr(readers, "BLOCK_BYTES", 2000)
    source = events = random_events(0)
    if suffix:
        write_table(events.sample(frac=1, random_state=1), source := tmp_path / f"events{suffix}")
    cohort = Cohort.from_events(source)
    assert entries(cohort) == summed(events)
    assert list(cohort.patients) == sorted(set(events["patient_id"]))
    assert all(counts.dtype == np.int32 and counts.has_canonical_format for counts in cohort.counts.values())


@pytest.mark.parametrize(
    ("limit", "size"),
    [
        (10_000, 1),
        (10_000, 5),
        (10_000, 6),
        (100, 1),
        (100, 5),
        (100, 6),
        (100, 7),
        (100, 11),
        (100, 100),
        (10_000, 8),
        (100, 8),
    ],
)
@pytest.mark.parametrize("order", ["none", "by id", "within chunks"])
def test_batches_hold_each_patient_once_and_whole(monkeypatch, limit, size, order):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 100)
    stream = database.stream
    monkeypatch.setattr(database, "stream", lambda db, query: stream(db, query, rows=53))
    monkeypatch.setattr(module, "IN_MEMORY_ROWS", limit)
    events = random_events(size)
    if order != "none":
        events = events.sort_values("patient_id").iloc[np.roll(range(600), 0 if order == "by id" else 300)]
    if order == "by id":
        monkeypatch.setattr(database, "sorted_on_disk", None)
    batches = list(Cohort.batches(events, size))
    assert [patient for batch in batches for patient in batch.patients] == sorted(set(events["patient_id"]))
    assert {len(batch) for batch in batches[:-1]} <= {size}
    assert len(batches) == 1 or size / 2 <= len(batches[-1]) < 1.5 * size
    assert entries(*batches) == summed(events)


def test_text_is_tokenised_beside_tokens_and_an_empty_note_keeps_its_patient(write):
    rows = "Patient_ID,Source,Token,Text\n1,Notes,,Fever and FEVER\n1,LABS, Blood\xa0 Glucose ,\n2,notes,,\n"
    cohort = Cohort.from_events(write("e.csv", rows))
    assert entries(cohort) == {("1", "notes", "fever"): 2, ("1", "labs", "blood glucose"): 1}
    assert list(cohort.patients) == ["1", "2"]


@pytest.mark.parametrize("null", ["NA", "NULL"])
def test_a_programs_blanks_hide_neither_text_nor_sodium(write, null):
    rows = f"patient_id,source,token,text\n1,notes,{null},Fever\n1,labs,NA,{null}\n"
    assert entries(Cohort.from_events(write("e.csv", rows))) == {("1", "notes", "fever"): 1, ("1", "labs", "na"): 1}


def test_ids_of_any_type_become_text():
    for ids in ([7], [7.0], pd.Categorical([7]), pd.array([7], "Int64")):
        assert list(Cohort.from_events(pd.DataFrame({"patient_id": ids, "source": "a", "token": 1})).patients) == ["7"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "e.csv has no events"),
        (",labs,a,1", "row 2: the patient_id is blank"),
        ("1,,a,1", "row 2: the source is blank"),
        ("1,labs,,1", "row 2: the token is blank"),
        ("1,labs,a,-1", "row 2: the count"),
        ("1,labs,a,1\n1,labs,a,1.5", "row 3: 'count' must be a whole number"),
        ("1,labs,a,3000000000", "row 2: the count"),
        ("1,labs,a,2000000000\n1,labs,a,2000000000", "up to 2,147,483,647"),
        ("1.74135E+18,labs,a,1", "row 2: the id was rounded"),
    ],
)
def test_bad_events(write, rows, message):
    with pytest.raises(InputError, match=message):
        Cohort.from_events(write("e.csv", f"patient_id,source,token,count\n{rows}"))


@pytest.mark.parametrize("checksums", [False, True])
def test_a_flipped_byte_in_parquet_is_an_input_error(tmp_path, checksums):
    events = pd.DataFrame({"patient_id": ["1"], "source": "labs", "token": "sodium"})
    events.to_parquet(path := tmp_path / "e.parquet", compression=None, write_page_checksum=checksums)
    path.write_bytes(path.read_bytes().replace(b"sodium", b"podium" if checksums else b"\xffodium"))
    with pytest.raises(InputError, match=r"e.parquet(, row 1:| is)"):
        Cohort.from_events(path)


def test_the_rule_of_eleven():
    held = {("notes", "common"): 11, ("notes", "surname"): 10, ("labs", "common"): 11, ("labs", "odd"): 1}
    rows = [(patient, *token, 50) for token, n in held.items() for patient in range(n)]
    cohort = Cohort.from_events(pd.DataFrame(rows, columns=["patient_id", "source", "token", "count"]))
    assert cohort.vocabulary().values.tolist() == [
        ["labs", "common", False],
        ["labs", "odd", True],
        ["notes", "common", False],
    ]
    assert cohort.select(range(1, 11)).vocabulary().values.tolist() == [["labs", "common", True]]


def test_the_matrix_follows_any_vocabulary():
    cohort = Cohort(["b", "a"], {"x": [[1, 2], [3, 0]], "y": [[4], [5]]}, {"x": ["v", "u"], "y": ["u"]})
    vocabulary = pd.DataFrame({"source": ["y", "x", "z", "x", "x"], "token": ["u", "v", "u", "new", "u"]})
    assert cohort.matrix(vocabulary).toarray().tolist() == [[5, 3, 0, 0, 0], [4, 1, 0, 0, 2]]
    with pytest.raises(InputError, match="1 of the patients"):
        cohort.select(["a", "c"])


def test_a_categorical_column_is_read_in_whole_chunks_that_keep_only_their_own_words(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 1000)
    monkeypatch.setattr(readers, "BLOCK_BYTES", 1 << 14)
    ids = [f"patient {number:05}" for number in range(5000)]
    events = pd.DataFrame({"patient_id": pd.Categorical(ids[::-1]), "source": "labs", "token": "urate"})
    events.to_parquet(tmp_path / "events.parquet")
    chunks = list(read_events(tmp_path / "events.parquet"))
    assert [len(chunk.patient.words) for chunk in chunks] == [1001] * 5
    assert Cohort.from_chunks(chunks).patients.tolist() == ids
