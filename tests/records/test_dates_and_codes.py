import numpy as np
import pandas as pd
import pytest

from phenomix import Cohort, InputError
from phenomix.io import readers
from phenomix.io.tables import write_table
from phenomix.records import cohort as module
from phenomix.records import timeline as timelines
from phenomix.records.events import patients_of


def dated_events(seed, n=500):
    rng = np.random.default_rng(seed)
    time = pd.Series(pd.Timestamp("2020-01-13") + pd.to_timedelta(rng.integers(0, 24 * 400, n), "h"))
    token = rng.choice(list("abcdef"), n)
    return pd.DataFrame(
        {
            "patient_id": rng.integers(0, 20, n).astype(str),
            "source": rng.choice(["labs", "diagnoses"], n),
            "token": token,
            "count": rng.integers(1, 4, n),
            "time": time.mask(rng.random(n) < 0.1),
            "code": np.char.upper(token),
            "system": "ICD10",
        }
    )


def same_counts(cohort, events, vocabulary):
    expected = Cohort.from_events(events[["patient_id", "source", "token", "count"]])
    return (cohort.select(expected.patients).matrix(vocabulary) != expected.matrix(vocabulary)).nnz == 0


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_window_holds_each_patients_own_days_and_their_undated_facts(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 97)
    events = dated_events(0)
    write_table(events, tmp_path / f"events{suffix}")
    cohort = Cohort.from_events(tmp_path / f"events{suffix}")
    ends = events.groupby("patient_id")["time"].median().dt.normalize().clip(lower=pd.Timestamp("2020-03-01"))
    inside = (events["time"] >= "2020-03-01") & (events["time"].dt.normalize() <= events["patient_id"].map(ends))
    cut = cohort.window("2020-03-01", ends)
    assert same_counts(cut, events[inside | events["time"].isna()], cohort.vocabulary())
    assert cut.timeline(cohort.vocabulary())["count"].sum() == events.loc[inside, "count"].sum()


@pytest.mark.parametrize("block", [7, 1 << 17])
def test_the_timeline_and_the_matrix_hold_the_events_whatever_the_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 190)
    monkeypatch.setattr(timelines, "BLOCK", block)
    events = dated_events(2, n=900).assign(count=lambda events: events["count"] * 80)  # Sums and times outgrow a byte.
    events.to_parquet(tmp_path / "events.parquet", row_group_size=600)
    cohort = Cohort.from_events(tmp_path / "events.parquet").select(["0", "11", "19", "7"])
    vocabulary = cohort.vocabulary().sample(9, random_state=0).reset_index(drop=True)
    rows = cohort.patients.get_indexer(events["patient_id"])
    placed = events.assign(row=rows)[rows >= 0].merge(vocabulary.reset_index(names="column"))
    summed = placed.pivot_table("count", "row", "column", "sum", fill_value=0)
    assert np.array_equal(cohort.matrix(vocabulary).toarray(), summed)
    expected = placed.dropna().sort_values(["row", "time", "column"])[["row", "column", "count", "time"]]
    assert cohort.timeline(vocabulary).to_numpy().tolist() == expected.to_numpy().tolist()


def test_a_window_is_never_left_open_for_want_of_a_date():
    cohort = Cohort.from_events(dated_events(0))
    with pytest.raises(InputError, match="19 patients have no date"):
        cohort.window(end=pd.Series({"3": "2020-05-01"}))
    with pytest.raises(InputError, match="starts after"):
        cohort.window("2021-01-01", "2020-01-01")
    with pytest.raises(InputError, match="no times"):
        Cohort.from_events(dated_events(0).drop(columns="time")).window(end="2020-05-01")


@pytest.mark.parametrize("limit", [100, 10_000])
def test_batches_keep_times_and_codes(monkeypatch, limit):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 100)
    monkeypatch.setattr(module, "IN_MEMORY_ROWS", limit)
    events = dated_events(1)
    vocabulary = Cohort.from_events(events).vocabulary()[::2]
    wanted = events.dropna().merge(vocabulary)
    for batch in Cohort.batches(events, 7):
        timeline = batch.timeline(vocabulary)
        found = zip(
            batch.patients[timeline["row"]], vocabulary["token"].iloc[timeline["column"]], timeline["time"], strict=True
        )
        rows = wanted.loc[wanted["patient_id"].isin(batch.patients), ["patient_id", "token", "time"]]
        assert sorted(found) == sorted(rows.itertuples(index=False, name=None))
        assert (batch.codes["code"] == batch.codes["token"].str.upper()).all() and len(batch.codes)


def test_an_earlier_chunk_tells_day_from_month(monkeypatch):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 1)
    events = pd.DataFrame({"patient_id": "1", "source": "labs", "token": "a", "time": ["31/01/2024", "01/02/2024"]})
    cohort = Cohort.from_events(events)
    assert cohort.timeline(cohort.vocabulary())["time"].dt.month.tolist() == [1, 2]
    with pytest.raises(InputError, match=r"row 1.*day first or month first"):
        Cohort.from_events(events[1:])


def test_codes_that_made_labels_are_out_of_sight_unless_asked_for():
    events = pd.DataFrame(
        {"patient_id": "1", "source": "diagnoses", "token": list("abc"), "defines": ["Gout|Arthritis", "Asthma", None]}
    )
    cohort = Cohort.from_events(events).select(["1"])
    assert list(cohort.tokens["diagnoses"]) == ["c"] and cohort.counts["diagnoses"].shape == (1, 1)
    assert cohort.vocabulary()["token"].tolist() == ["c"]
    assert cohort.vocabulary(hidden=["arthritis"])["token"].tolist() == ["b", "c"]
    assert cohort.matrix(cohort.vocabulary(hidden=[])).sum() == 3


def test_reading_some_patients_gives_what_selecting_them_does(monkeypatch):
    monkeypatch.setattr(readers, "CHUNK_ROWS", 20)
    events = dated_events(3)
    whole, some = Cohort.from_events(events), Cohort.from_events(events, patients=[7, "12", "7"])
    assert patients_of(events).equals(whole.patients) and some.patients.tolist() == ["12", "7"]
    assert some.timeline(whole.vocabulary()).equals(whole.select(some.patients).timeline(whole.vocabulary()))
    with pytest.raises(InputError, match="1 of the patients asked for"):
        Cohort.from_events(events, patients=["nobody"])
