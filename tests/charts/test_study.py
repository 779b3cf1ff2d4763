"""docs/guides/study.md, run as it is written."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def test_the_study_ends_in_an_incident_cohort_and_the_true_odds_ratio(follow):
    names = follow("guides/study.md")
    effect = pd.read_csv("effect.csv", index_col="term")
    assert effect.at["diuretic", "lower"] < np.log(2) < effect.at["diuretic", "upper"]
    width = effect["upper"] - effect["lower"]
    assert (width < effect["charts_only_upper"] - effect["charts_only_lower"]).all()
    assert names["effect"].to_numpy() == pytest.approx(effect.to_numpy())

    cohort = pd.read_csv("cohort.csv", index_col="subject_id", parse_dates=["cohort_start_date"])
    assert sorted(map(int, names["cohort"].patients.index)) == list(cohort.index)
    truth = pd.read_csv("study/truth.csv", index_col="patient_id", parse_dates=["onset"])
    observed = pd.read_csv("data/observation_periods.csv", index_col="patient_id", parse_dates=["start"])["start"]
    cohort = cohort.join(truth).join(observed)
    assert cohort["gout"].mean() > 0.8 and len(cohort) > 0.4 * truth["gout"].sum()
    assert ((cohort["cohort_start_date"] - cohort["start"]).dt.days >= 365).all()
    cases = cohort[cohort["gout"] == 1]
    assert (cases["onset"] > cases["start"]).mean() > 0.85
    assert (cases["cohort_start_date"] - cases["onset"]).dt.days.abs().median() < 200

    assert pd.read_csv("accuracy.csv").query("by == 'all'")["estimate"].notna().all()
    assert f"the cohort had {len(cohort)} patients" in Path("report.html").read_text(encoding="utf-8")
