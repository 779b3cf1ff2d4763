import numpy as np
import pandas as pd
import pytest
from phenotyper.conftest import simulate

from phenomix import MC3M, Phenotyper, next_charts
from phenomix.records.labels import DRAW, read_label_files
from phenomix.records.sampling import samples_of

COHORT, TRUTH = simulate(600, 0)
TRUTH = TRUTH[["middling"]]


@pytest.fixture(scope="module")
def model():
    return Phenotyper(4, 4, n_jobs=1).fit(COHORT, TRUTH[:150])


def test_a_round_is_unread_and_has_doubtful_charts_likely_controls_and_random_ones(model):
    scores = model.predict_proba(COHORT)["middling"]
    doubt = scores * (1 - scores)
    for seed in range(5):
        sheet = next_charts(model, COHORT, TRUTH[:150], 20, skip=[TRUTH[150:200]], random_state=seed)
        assert list(sheet) == ["middling", DRAW] and sheet["middling"].isna().all()
        assert len(sheet) == 20 and sheet.index.is_unique and sheet.index.isin(TRUTH.index[200:]).all()
        assert doubt[sheet.index].mean() > 1.5 * doubt.mean()
        random, by_score = samples_of(read_label_files(sheet.assign(middling=0)))
        assert (random.design, len(random.labels), by_score.design) == ("random", 2, "by-score")
        assert (scores[by_score.labels.index] < 0.1).sum() >= 2
        assert sheet[DRAW].is_unique  # Or the reviewer could tell the random charts.


@pytest.mark.parametrize(("n", "n_left"), [(1, 300), (2, 1), (20, 3), (50, 50)])
def test_small_rounds_and_the_last_charts(model, n, n_left):
    for seed in range(4):
        sheet = next_charts(model, COHORT, TRUTH[n_left:], n, random_state=seed)
        assert len(sheet) == min(n, n_left) == sheet.index.nunique() and sheet.index.isin(TRUTH.index[:n_left]).all()


def test_a_file_of_events_gives_the_picks_of_the_whole_cohort(model, tmp_path, monkeypatch):
    monkeypatch.setattr("phenomix.charts.acquisition.MOST_CANDIDATES", 200)
    vocabulary = COHORT.vocabulary()
    counts = COHORT.matrix(vocabulary).tocoo()
    events = vocabulary.iloc[counts.col].assign(patient_id=COHORT.patients[counts.row], count=counts.data)
    events.sample(frac=1, random_state=0).to_csv(tmp_path / "events.csv", index=False)
    from_file, in_memory = (next_charts(model, cohort, TRUTH[:150]) for cohort in (tmp_path / "events.csv", COHORT))
    pd.testing.assert_frame_equal(from_file, in_memory)


def test_the_first_charts_for_a_new_condition_are_random():
    blank = MC3M(2, 1).fit(COHORT)
    first, second = (next_charts(blank, COHORT, n=30, condition="gout", random_state=seed) for seed in (0, 1))
    assert len(first.index.union(second.index)) > 50
    assert [sample.design for sample in samples_of(read_label_files(first.assign(gout=np.arange(30) % 2)))] == [
        "random"
    ]


def test_a_forgotten_round_is_noticed(model, caplog):
    next_charts(model, COHORT, TRUTH[:150])
    assert "not the labels" not in caplog.text
    next_charts(model, COHORT, TRUTH[:40])
    assert "not the labels" in caplog.text
