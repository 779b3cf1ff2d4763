"""The intervals and the guarantee under real use: looking early, adding charts, several targets, unsure answers."""

import numpy as np
import pytest
from charts.simulated import (
    answered,
    any_target,
    binormal,
    covers,
    draws,
    peeking,
    ranked,
    selected,
    true_accuracy,
)
from scipy.stats import binom

from phenomix import InputError, Validation
from phenomix.charts import sample
from phenomix.charts.findings import Findings

PEOPLE = binormal(1500, 0.3, 0.9)
N_REVIEWS = 700
# The share of N_REVIEWS that a true coverage of 92% reaches only one time in twenty.
TIGHT = (binom.ppf(0.95, N_REVIEWS, 0.92) + 1) / N_REVIEWS


def test_the_interval_holds_whenever_one_stops_or_extends():
    assert peeking(PEOPLE, N_REVIEWS, every=25).min() >= TIGHT


def test_that_test_fails_without_the_stricter_looks(monkeypatch):
    monkeypatch.setattr(sample, "INTERIM_ERROR", 0.05)
    assert peeking(PEOPLE, 150, every=25)["stopping early"] < 0.92


def test_a_sample_drawn_without_a_target_serves_all_of_them():
    assert any_target(PEOPLE, N_REVIEWS) >= TIGHT


def test_a_sample_drawn_for_one_target_serves_no_other():
    review = answered(Validation(PEOPLE["score"], "gout").draw(ppv=0.7), PEOPLE["case"])
    assert review.select().target == review.select(0.7).target == 0.7
    with pytest.raises(InputError, match=r"drawn to prove a PPV of 0\.7"):
        review.select(0.75)


def test_stopping_early_or_extending_never_gains_a_cohort():
    reviews, case = draws(PEOPLE, 12, ppv=0.75)
    for review in reviews:
        whole = answered(review, case)
        threshold = whole.select().threshold
        assert answered(whole.extend(100), case).select().threshold == threshold
        for upto in (100, 180, 195):
            early = selected(answered(review, case, upto), 0.75)
            assert early is None or early.threshold >= threshold


def test_an_unfinished_sheet_is_said_to_be_so_and_cannot_be_extended():
    review = answered(Validation(PEOPLE["score"], "gout").draw(ppv=0.75), PEOPLE["case"], upto=100)
    assert "The last 100 of the 200 charts were not read" in " ".join(Findings.of(review).notes())
    for action in (review.select, lambda: review.extend(10)):
        with pytest.raises(InputError, match="last 100 charts are unread"):
            action()


def test_the_charts_asked_for_are_about_enough_when_both_sides_are_thin():
    people = binormal(20_000, 0.1, 0.95)
    review = answered(Validation(people["score"], "gout").draw(ppv=0.6), people["case"])
    assert review.select().estimates()["estimate"].isna().sum() >= 3
    assert review.charts_needed() < 250
    assert answered(review.extend(), people["case"]).select().estimates()["estimate"].notna().all()


def test_validate_and_select_agree():
    reviews, case = draws(ranked(np.where(np.arange(2000) < 500, 0.85, 0.03)), 15)
    for review in reviews:
        review = answered(review, case)
        cohort = review.select(review.estimates().at["ppv", "lower"] - 1e-6)
        assert cohort.threshold <= review.threshold
        assert cohort.estimates().at["ppv", "lower"] >= cohort.target


def test_a_target_that_was_not_proved_is_within_the_interval():
    reviews, case = draws(ranked(np.where(np.arange(2000) < 500, 0.85, 0.03)), 20, ppv=0.8)
    findings = [Findings.of(answered(review, case)) for review in reviews]
    proved = [own.selection is not None for own in findings]
    assert 0 < sum(proved) < 20
    for own, found in zip(findings, proved, strict=True):
        lower = own.estimates().at["ppv", "lower"]
        assert lower >= 0.8 if found else lower <= 0.8


def test_with_every_chart_read_the_accuracy_is_exactly_the_cohorts():
    training = PEOPLE["case"][::10] * 1.0
    validation = Validation(PEOPLE["score"], "gout", training)
    cohort = answered(validation.draw(len(PEOPLE)), PEOPLE["case"]).select()
    assert set(cohort.patients.index) == set(PEOPLE.index[PEOPLE["case"]])
    assert cohort.estimates().to_numpy() == pytest.approx(np.repeat([[1], [1], [1], [1], [0.3]], 3, axis=1))


def test_the_accuracy_is_that_of_the_cohort_delivered():
    validation = Validation(PEOPLE["score"], "gout", PEOPLE["case"][::3] * 1.0)
    errors = []
    for seed in range(20):
        cohort = answered(validation.draw(random_state=seed), PEOPLE["case"]).select()
        truth = true_accuracy(PEOPLE.index.isin(cohort.patients.index), PEOPLE["case"])
        errors.append(cohort.estimates()["estimate"] - truth)
    assert (np.abs(np.mean(errors, axis=0)) < 3 * np.std(errors, axis=0) / np.sqrt(20)).all()


def test_patients_labelled_only_for_another_condition_can_enter_the_cohort():
    training = (PEOPLE["case"] * 1.0).where(np.arange(len(PEOPLE)) % 15 == 0)
    cohort = answered(Validation(PEOPLE["score"], "gout", training).draw(ppv=0.7), PEOPLE["case"]).select()
    unread = cohort.review.patients.query("label.isna()")
    assert cohort.flow()["eligible"] == 1400
    assert unread.index[unread["score"] >= cohort.threshold].isin(cohort.patients.index).all()


@pytest.mark.parametrize("word", ["?", "unsure", "U"])
def test_unsure_is_counted_and_widens_the_interval(word):
    review = Validation(PEOPLE["score"], "gout").draw()
    sheet = review.sheet.assign(gout=PEOPLE["case"].map({True: "yes", False: "no"}))
    hard = (sheet["gout"] == "no") & (PEOPLE["score"][sheet.index] >= review.threshold)
    hard.iloc[-20:] = True  # At the end of the sheet too, they were read.
    unsure = review.filled(sheet.mask(hard, word, axis=0))
    assert unsure.counts()["unsure"] == hard.sum() and unsure.counts()["read"] == 200
    whole, wider = review.filled(sheet).estimates(), unsure.estimates()
    assert (wider["lower"] <= whole["lower"]).all() and (wider["upper"] > whole["upper"]).any()
    assert covers(wider, true_accuracy(PEOPLE["score"] >= review.threshold, PEOPLE["case"])).all()
    assert f"unsure of {hard.sum()} of the 200 charts" in Findings.of(unsure).notes()[0]


def test_a_fitted_prevalence_that_the_charts_contradict_is_said():
    def notes(scores):
        return " ".join(Findings.of(answered(Validation(scores, "gout").draw(), PEOPLE["case"])).notes())

    assert "disagree" not in notes(PEOPLE["score"])
    assert "the probabilities are too low" in notes(PEOPLE["score"] / 2)
