"""Labels as people really have them, on simulated records."""

import numpy as np
import pandas as pd
import pytest
from phenotyper.labelling import pick

from phenomix import InputError, Phenotyper
from phenomix.study.ss3m.baselines import Baseline

SEEDS = pd.DataFrame({"condition": "middling", "token": ["w010", "w011", "w012"]})


def fit(split, labels=None, seeds=None, **settings):
    return Phenotyper(8, 20, n_jobs=1, **settings).fit(split.train, labels, seeds)


def auroc(split, model):
    return split.accuracy(model.predict_proba(split.test))[0, 0]


def obvious(split):
    return pick(split.labels[["middling"]], 20, 20, 0, pd.DataFrame({"middling": telling(split.train, 10, 20)}))


def telling(cohort, start, stop):
    return pd.Series(cohort.counts["notes"][:, start:stop].sum(axis=1), cohort.patients)


def test_a_random_sample_is_recognised_and_calibrated(split):
    labels = split.labels.sample(200, random_state=0)
    model = fit(split, labels)
    calibration = split.calibration(model.predict_proba(split.test))
    assert set(model.prevalence_["basis"]) == {"random sample"}
    assert calibration["ECE"] < 0.03 and calibration["Brier skill"] > 0.3 and calibration["factor off"] < 1.5
    assert auroc(split, model) > auroc(split, Baseline("logistic_tfidf").fit(split.train, labels))


def test_different_patients_for_different_conditions(split):
    labels = pd.DataFrame({name: split.labels[name].iloc[at::10] for at, name in enumerate(split.labels)})
    assert (labels.notna().sum(axis=1) == 1).all()
    model = fit(split, labels)
    assert auroc(split, model) > 0.88
    # Blanks taken for controls would cut every prevalence to a third.
    assert model.prevalence_.loc["common", "prevalence"] == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize(("cases", "controls", "least"), [(3, 3, 0.75), (3, 0, 0.75), (20, 0, 0.88)])
def test_a_few_cases_with_or_without_controls(split, cases, controls, least):
    model = fit(split, pick(split.labels, cases, controls, 0), sampling="case-control")
    assert auroc(split, model) > least
    assert (
        (model.prevalence_["lower"] < split.labels.mean()) & (split.labels.mean() < model.prevalence_["upper"])
    ).all()


def test_twenty_and_twenty_of_one_condition_that_three_percent_have(split, caplog):
    model = fit(split, pick(split.labels[["rare"]], 20, 20, 0))
    calibration = split.calibration(model.predict_proba(split.test))
    assert model.prevalence_.loc["rare", "basis"] == "case-control" and "State it" in caplog.text
    assert calibration["ECE"] < 0.05 and calibration["Brier skill"] > 0 and calibration["factor off"] < 1.5


def test_the_unlabelled_patients_tell_a_common_condition_from_a_rare_one(split):
    prevalence = fit(split, pick(split.labels, 20, 20, 0)).prevalence_["prevalence"]
    assert prevalence["common"] > 3 * prevalence["rare"]


def test_obvious_cases_rank_well_and_a_stated_prevalence_sets_the_level(split):
    estimated, stated = fit(split, obvious(split)), fit(split, obvious(split), prevalence={"Middling": 0.1})
    assert auroc(split, estimated) > 0.88 and estimated.prevalence_.loc["middling", "prevalence"] < 0.15
    assert stated.prevalence_.loc["middling", ["prevalence", "basis"]].tolist() == [0.1, "stated"]
    assert stated.predict_proba(split.test)["middling"].mean() == pytest.approx(0.1, abs=0.02)


def test_charts_picked_for_their_high_scores(split):
    read = telling(split.train, 10, 20).nlargest(300).sample(80, random_state=0).index
    read = read.union(split.labels.sample(20, random_state=0).index)
    model = fit(split, split.labels.loc[read, ["middling"]], sampling="by-score")
    assert model.prevalence_.loc["middling", "basis"] == "picked by score"
    assert split.calibration(model.predict_proba(split.test))["ECE"] < 0.05


def test_seeds_alone_beat_counting_them(split):
    model = fit(split, seeds=SEEDS)
    assert auroc(split, model) > split.accuracy(pd.DataFrame({"middling": telling(split.test, 10, 13)}))[0, 0] + 0.05
    assert model.prevalence_.loc["middling", "basis"] == "seeds"


def test_seeds_for_one_condition_and_labels_for_another(split):
    model = fit(split, split.labels[["common"]].head(100), SEEDS)
    assert model.conditions_ == ["common", "middling"] and auroc(split, model) > 0.85


def test_a_condition_with_controls_only_is_flagged(split, caplog):
    model = fit(split, split.labels.head(100).assign(rare=0))
    assert "'rare' has no case" in caplog.text
    assert model.predict_proba(split.test)["rare"].max() < 0.1


def test_with_nothing_to_go_on_there_are_still_phenotypes(split):
    model = fit(split)
    assert model.predict_proba(split.test).shape == (2000, 0) and model.prevalence_.empty
    assert np.allclose(model.transform(split.test).sum(axis=1), 1)


def test_a_labelled_patient_without_events_is_reported_by_file_and_row(split, tmp_path):
    (tmp_path / "read.csv").write_text(f"patient_id,rare\n{split.train.patients[0]},1\nstranger,0\n")
    with pytest.raises(InputError, match=r"read\.csv.*row 3") as error:
        fit(split, tmp_path / "read.csv")
    assert "stranger" not in str(error.value)


@pytest.mark.parametrize("prevalence", [0, 3, float("nan"), "3%", {"unheard of": 0.1}])
def test_an_impossible_prevalence_is_refused(split, prevalence):
    with pytest.raises(InputError, match="prevalence"):
        fit(split, split.labels, prevalence=prevalence)
