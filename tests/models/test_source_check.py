from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from models.themes import simulate

from phenomix import MC3M, SS3M, Cohort, InputError, Phenotyper, load
from phenomix.models.source_check import check_cohort, checked_batches, describe_sources

EVENTS, TRUTH = simulate(300)
IS_DRUG = EVENTS["source"] == "medications"
STORED = Path(__file__).parent / "stored"
CHANGED = {
    "seems to be called 'drugs'": EVENTS.replace({"source": {"medications": "drugs"}}),
    "'medications' is there for 0 of these 300": EVENTS[~IS_DRUG],
    "'medications' is there for [1-9]": EVENTS[~IS_DRUG | (EVENTS["patient_id"] < "00120")],
    "0% of the tokens in the source 'medications'": EVENTS.assign(token=EVENTS["token"].mask(IS_DRUG, "rx")),
    "0% of the tokens in these events": EVENTS[:60].assign(source="other", token=np.arange(60).astype(str)),
}


@pytest.fixture(scope="module", params=[SS3M, MC3M, Phenotyper])
def model(request):
    return request.param(4, 6).fit(Cohort.from_events(EVENTS), TRUTH[:60])


@pytest.fixture(scope="module")
def ss3m():
    return SS3M(4, 6).fit(Cohort.from_events(EVENTS), TRUTH[:60])


@pytest.mark.parametrize("message", CHANGED)
def test_a_changed_source_is_named(model, message):
    for method in [model.transform] + ([] if isinstance(model, MC3M) else [model.predict_proba]):
        with pytest.raises(InputError, match=message):
            method(Cohort.from_events(CHANGED[message]))


def test_the_user_may_go_on(ss3m, monkeypatch, caplog):
    monkeypatch.setattr(ss3m, "check_sources", False)
    assert len(ss3m.predict_proba(Cohort.from_events(EVENTS[~IS_DRUG]))) == 300
    assert len(list(checked_batches(ss3m, Cohort.batches(EVENTS[~IS_DRUG], 100)))) == 3
    assert caplog.text.count("'medications' is there for 0") == 1


def test_one_patient_without_notes_is_no_error_but_one_with_renamed_notes_is(ss3m, caplog):
    record = EVENTS[EVENTS["patient_id"] == EVENTS.loc[IS_DRUG, "patient_id"].iloc[0]]
    ss3m.predict_proba(Cohort.from_events(record[record["source"] != "notes"]))
    assert not caplog.text
    with pytest.raises(InputError, match="'notes' seems to be called 'letters'"):
        ss3m.predict_proba(Cohort.from_events(record.replace({"source": {"notes": "letters"}})))


def test_a_handful_of_patients_without_a_source_only_warn(ss3m, caplog):
    cohort = Cohort.from_events(EVENTS[IS_DRUG])
    assert len(ss3m.predict_proba(cohort.select(cohort.patients[:10]))) == 10
    assert "'notes' is there for 0 of these 10" in caplog.text


def test_a_new_source_is_ignored_aloud(ss3m, caplog):
    more = Cohort.from_events(pd.concat([EVENTS, EVENTS.assign(source="radiology")]))
    assert ss3m.predict_proba(more).equals(ss3m.predict_proba(Cohort.from_events(EVENTS)))
    assert "'radiology', and ignores it" in caplog.text


def test_batches_are_judged_together(ss3m):
    def score(events, size):
        return pd.concat(map(ss3m.predict_proba, checked_batches(ss3m, Cohort.batches(events, size))))

    on_drugs = EVENTS["patient_id"].isin(EVENTS.loc[IS_DRUG, "patient_id"])
    by_site = EVENTS.assign(patient_id=np.where(on_drugs, "a", "b") + EVENTS["patient_id"])
    assert len(score(by_site, 50)) == 300
    with pytest.raises(InputError, match="for 0 of these 300"):
        score(EVENTS[~IS_DRUG], 5)
    assert ss3m.check_sources


def test_patients_with_nothing_known_are_counted_once(ss3m, caplog):
    odd = pd.DataFrame({"patient_id": ["0", "z"], "source": "notes", "token": "unheard"})
    list(map(ss3m.predict_proba, checked_batches(ss3m, Cohort.batches(pd.concat([EVENTS, odd]), 100))))
    assert [record.getMessage()[:31] for record in caplog.records] == ["2 of 302 patients have no token"]


def test_a_model_of_format_1_is_checked_as_far_as_it_can_be(caplog):
    model, events = load(STORED / "format1" / "ss3m.model"), pd.read_csv(STORED / "events.csv", dtype=str)
    events = pd.concat([events.assign(patient_id=events["patient_id"] + copy) for copy in "abcd"])
    model.predict_proba(Cohort.from_events(events))
    assert not caplog.text
    model.predict_proba(Cohort.from_events(events[events["source"] == "notes"]))
    assert "None of these patients has the source 'medications'" in caplog.text
    with pytest.raises(InputError, match="seems to be called"):
        model.predict_proba(Cohort.from_events(events.replace({"source": {"notes": "letters"}})))
    with pytest.raises(InputError, match="knows only 0% of the tokens in the source 'notes'"):
        model.predict_proba(Cohort.from_events(events.replace({"token": {"^(?!oral)": "x"}}, regex=True)))


@pytest.mark.parametrize("name", ["eicu", "bpic2011"])
@pytest.mark.parametrize("n_fitted", [100, 800])
def test_samples_of_a_real_cohort_raise_no_alarm(data, name, n_fitted):
    cohort, rng = Cohort.from_events(data / "cohorts" / name / "events.parquet"), np.random.default_rng(0)
    fitted, others = np.split(rng.permutation(cohort.patients), [n_fitted])
    train = cohort.select(fitted)
    vocabulary = train.vocabulary()
    model = SimpleNamespace(vocabulary_=vocabulary, sources_=describe_sources(train, vocabulary), check_sources=True)
    for size in [1] * 20 + [2, 5, 20, 100] * 3 + [len(others)]:
        check_cohort(model, cohort.select(rng.choice(others, size, replace=False)))
    with pytest.raises(InputError):
        check_cohort(model, Cohort.from_events(EVENTS))
