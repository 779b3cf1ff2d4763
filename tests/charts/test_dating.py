"""Onset dates in a cohort."""

import numpy as np
import pandas as pd
import pytest
from charts.commands import run
from charts.simulated import answered, binormal

from phenomix import Review, Validation
from phenomix.io.tables import read_table, write_table

PEOPLE = binormal(1000, 0.3, 0.99)
START, END = pd.Timestamp("2015-01-01"), pd.Timestamp("2020-12-31")
ONSET = pd.Series(START + pd.to_timedelta(np.arange(1000) % 10 * 200 - 200, "D"), PEOPLE.index, name="onset")
SELECT = ["select", "check.csv", "--ppv", 0.7, "-o", "cohort.csv"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answered(Validation(PEOPLE["score"], "gout").draw(), PEOPLE["case"]).write("check.csv")
    month = pd.Timedelta(days=30)
    write_table(
        pd.DataFrame({"condition": "gout", "onset": ONSET, "lower": ONSET - month, "upper": ONSET + month}), "onset.csv"
    )
    write_table(pd.DataFrame({"start": START, "end": END}, PEOPLE.index), "periods.csv")


def entries():
    table = pd.read_csv("cohort.csv", dtype={"subject_id": str}, parse_dates=["cohort_start_date"])
    return table.set_index("subject_id")["cohort_start_date"]


def test_without_dates_no_start_is_invented():
    assert "--whole-periods" in run(*SELECT, "--omop", "periods.csv", fails=True)
    assert "no onset dates" in run(*SELECT, "--periods", "periods.csv", "--washout", 365, fails=True)
    run(*SELECT, "--omop", "periods.csv", "--whole-periods")
    assert (entries() == START).all()


def test_a_patient_enters_at_onset_but_not_before_being_observed():
    run(*SELECT, "--omop", "periods.csv", "--onset", "onset.csv")
    assert entries().to_dict() == ONSET[entries().index].clip(lower=START).to_dict()


def test_a_washout_keeps_incident_cases_and_counts_from_each_period():
    first = pd.DataFrame({"start": START, "end": START + pd.Timedelta(days=700)}, PEOPLE.index)
    second = pd.DataFrame({"start": START + pd.Timedelta(days=900), "end": END}, PEOPLE.index)
    write_table(pd.concat([first, second]), "periods.csv")
    run(*SELECT, "--periods", "periods.csv", "--onset", "onset.csv", "--washout", 400)
    cohort = pd.read_csv("cohort.csv", parse_dates=["onset"])
    assert set((cohort["onset"] - START).dt.days) == {400, 600, 1400, 1600}


def test_a_reviewers_dates_measure_the_estimates_and_overrule_them():
    sheet = read_table("check.csv").set_index("patient_id")
    late = np.where(np.arange(200) % 2, 10, 50)
    write_table(sheet.assign(**{"Onset date": ONSET[sheet.index] + pd.to_timedelta(late, "D")}), "check.csv")
    review = Review.read("check.csv").with_onset("onset.csv")
    weights = pd.Series(review.sample.weights(), review.patients.index)[sheet.index] * PEOPLE["case"][sheet.index]
    errors = review.onset_errors()
    assert errors["mean_absolute_error"] == -errors["mean_error"] == pytest.approx(np.average(late, weights=weights))
    assert errors["coverage"] == pytest.approx(np.average(late < 30, weights=weights))
    assert "missed the reviewer's date by" in run("validate", "--reviewed", "check.csv", "--onset", "onset.csv")

    copied = review.patients[["reviewed_onset"]].set_axis(["onset"], axis=1).dropna()
    assert review.with_onset(copied).onset_errors() is None

    cohort = review.select(0.7).patients
    moved = (cohort["onset"] - ONSET[cohort.index]).dt.days
    assert set(moved[cohort["basis"] == "chart"]) == {10, 50} and set(moved[cohort["basis"] == "score"]) == {0}
