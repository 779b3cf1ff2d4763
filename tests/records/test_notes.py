"""One path from notes to scores, however the notes come."""

import shutil

import numpy as np
import pandas as pd
import pytest

import phenomix
from phenomix import Cohort, Phenotyper
from phenomix.records import cohort as cohort_module
from phenomix.simulate.notes import DISEASE, simulate_notes
from phenomix.text.reader import PLAIN, default_reader

SEEDS = pd.DataFrame({"condition": DISEASE, "token": [DISEASE, "glucose is high"]})


@pytest.fixture(scope="module")
def hospital():
    notes, kinds = simulate_notes(600)
    return notes.sample(frac=1, random_state=0), kinds


@pytest.fixture(scope="module")
def model(hospital, tmp_path_factory):
    fitted = Phenotyper(6, 5, n_jobs=1).fit(Cohort.from_events(hospital[0]), seeds=SEEDS)
    fitted.save(path := tmp_path_factory.mktemp("model") / "model")
    return phenomix.load(path)


@pytest.fixture
def prepared(hospital, tmp_path):
    (tmp_path / "in").mkdir()
    hospital[0].to_parquet(tmp_path / "in/events.parquet")
    (hospital[1] == "case").rename("case").to_csv(tmp_path / "in/labels.csv")
    phenomix.prepare(tmp_path / "in", "events", tmp_path / "out", threads=1)
    return tmp_path / "out/events.parquet"


def test_denials_and_relatives_score_like_other_controls(hospital, model):
    notes, kinds = hospital
    means = model.predict_proba(Cohort.from_events(notes))[DISEASE].groupby(kinds).mean()
    assert means["case"] > 10 * means.drop("case").max()
    assert (means.drop("case") - means["silent"]).abs().max() < 0.05


def test_streamed_and_prepared_notes_score_as_raw_text_does(hospital, model, prepared, monkeypatch):
    expected = model.predict_proba(Cohort.from_events(hospital[0]))
    assert "glucose is high" in set(model.vocabulary_["token"])
    for rows in (10**6, 50):
        monkeypatch.setattr(cohort_module, "IN_MEMORY_ROWS", rows)
        for events in (hospital[0], prepared):
            pd.testing.assert_frame_equal(pd.concat(map(model.predict_proba, Cohort.batches(events, 250))), expected)


def test_a_prepared_folder_finds_a_phrase_and_keeps_its_words(hospital, prepared):
    cohort = Cohort.from_events(prepared)
    more = cohort.learn(["glucose is high"])
    assert set(more.tokens["notes"]) - set(cohort.tokens["notes"]) == {"glucose is high"}
    assert more.learn(["glucose is high"]) is more and more.read(more.reader) is more
    patient, text = hospital[0].iloc[0][["patient_id", "text"]]
    assert cohort.notes_of(patient)["text"].tolist() == [text.strip()]


def test_tokens_without_their_text_are_not_scored_in_silence(model, prepared, tmp_path, caplog):
    model.predict_proba(Cohort.from_events(shutil.copy(prepared, tmp_path / "moved.parquet")))
    assert "keep notes.parquet beside the events" in caplog.text


def test_reading_again_keeps_tokens_counts_windows_and_patients():
    events = pd.DataFrame(
        [
            ("a", "notes", None, "No heart failure", 2, "2020-01-01"),
            ("a", "notes", None, "Heart failure", 1, "2021-01-01"),
            ("a", "notes", "heart", None, 4, "2020-01-01"),
            ("b", "notes", None, "Gout", 1, None),
            ("c", "notes", None, "Asthma", 0, None),
        ],
        columns=["patient_id", "source", "token", "text", "count", "time"],
    )
    early = Cohort.from_events(events).window(end="2020-06-01")
    vocabulary = pd.DataFrame({"source": "notes", "token": ["heart", "no_heart failure", "heart failure", "gout"]})
    sought = early.read(default_reader().seeking(["heart failure"]))
    assert sought.matrix(vocabulary).toarray().tolist() == [[4, 2, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]]
    assert sought.timeline(vocabulary)["count"].tolist() == [4, 2]
    assert np.array_equal(early.select(["a"]).read(PLAIN).matrix(vocabulary).toarray(), [[6, 0, 0, 0]])
    assert early.notes_of("a")["text"].tolist() == ["No heart failure"]
