"""Real and reference data whose answers are known."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from phenomix import LatentClassModel
from phenomix.simulate.latent_class import OPTUM_COLUMNS

KEY = ["quantity", "variable"]


@pytest.fixture
def read(data):
    return lambda name: pd.read_csv(data / "latent_class" / name)


def reference_rows():
    """The summary's rows, in the order of reference_posterior.csv."""
    labs, codes, covariates = (OPTUM_COLUMNS[role] for role in ("biomarkers", "indicators", "covariates"))
    yield from (("covariate_effect", name) for name in covariates)
    for lab in labs:
        yield "availability_log_odds", lab
        yield from (("availability_effect", f"{lab}:{name}") for name in covariates)
        yield "availability_log_odds_ratio", lab
    yield from ((quantity, lab) for quantity in ("control_mean", "shift", "control_sd") for lab in labs)
    for quantity in ("control_log_odds", "log_odds_ratio", "sensitivity", "specificity"):
        yield from ((quantity, code) for code in codes)


@pytest.mark.parametrize("method", ["vb", "hmc"])
def test_the_reference_posterior(read, method):
    model = LatentClassModel(**OPTUM_COLUMNS, method=method, preset="hubbard", priors=["eta ~ uniform(-7, -2)"])
    model.fit(read("reference_cohort.csv.gz"))
    found, nuts = model.summary_.set_index(KEY).loc[list(reference_rows())], read("reference_posterior.csv")
    found = found.set_axis(nuts.index)
    assert model.method_ == method
    assert ((found["mean"] - nuts["mean"]).abs() / nuts["sd"]).max() < 0.15
    assert ((found["upper"] - found["lower"]) / (nuts["q97.5"] - nuts["q2.5"])).between(0.85, 1.15).all()


def test_nhanes_diabetes(read):
    table = read("nhanes_diabetes.csv.gz")
    model = LatentClassModel(["glucose", "hba1c"], ["metformin", "insulin"], ["age", "bmi", "high_risk_ethnicity"])
    table["score"] = model.fit(table).predict_proba(table)
    told = table.dropna(subset="told_diabetes")
    assert roc_auc_score(told["told_diabetes"], told["score"]) >= 0.93
    assert 0.10 <= model.summary_.loc[0, "mean"] <= 0.17
    low = table.query("glucose < 80 and metformin == 0 and insulin == 0 and not hba1c >= 6.5")
    assert len(low) > 100 and low["score"].max() < 0.5


def test_carcinoma(read):
    table = read("carcinoma.csv") - 1
    model = LatentClassModel(indicators=list(table), method="mle").fit(table)
    assert model.log_likelihood_ == pytest.approx(-317.2568, abs=1e-4)


def test_strongyloides(read):
    priors = [
        "sensitivity[stool] ~ beta(4.44, 13.31)",
        "specificity[stool] ~ beta(71.25, 3.75)",
        "sensitivity[serology] ~ beta(21.96, 5.49)",
        "specificity[serology] ~ beta(4.1, 1.76)",
    ]
    model = LatentClassModel(indicators=["stool", "serology"], priors=priors)
    summary = model.fit(read("strongyloides.csv"), sample_weight="freq").summary_
    assert summary["mean"][:5].tolist() == pytest.approx([0.77, 0.31, 0.89, 0.96, 0.69], abs=0.025)
    assert summary.loc[0, ["lower", "upper"]].tolist() == pytest.approx([0.52, 0.92], abs=0.04)


def test_sickle_cell(read):
    table, model = (
        read("sickle_cell.csv.gz"),
        LatentClassModel(["CBC", "RC"], covariates=["age", "highrisk"], plain=True),
    )
    assert {"biomarker shape", "rival modes"} <= set(model.fit(table).checks_.query("not passed")["check"])
    model.set_params(priors=["shift[CBC] <= -3"]).fit(table)
    assert 0.002 <= model.summary_.loc[0, "mean"] <= 0.004
    assert roc_auc_score(table["SCD"], model.predict_proba(table)) >= 0.99
