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
    table["score"] = model.set_params(n_draws=400).fit(table).predict_proba(table)
    told = table.dropna(subset="told_diabetes")
    assert roc_auc_score(told["told_diabetes"], told["score"]) >= 0.953
    assert 0.10 <= model.summary_.loc[0, "mean"] <= 0.17
    low = table.query("glucose < 80 and metformin == 0 and insulin == 0 and not hba1c >= 6.5")
    assert "dependence between glucose and hba1c" in model.extensions_
    assert "predict the indicators worse" in model.checks_.set_index("variable").loc["hba1c", "message"]
    assert len(low) > 100 and (low["score"] < 0.1).mean() > 0.99
    assert low.query("told_diabetes != 1")["score"].max() < 0.5


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("name", "maxima"),
    [
        ("carcinoma", {2: -317.2568, 3: -293.705, 4: -289.2858}),
        ("gss82", {2: -2783.268, 3: -2754.545, 4: -2746.621}),
        ("election", {1: -18647.31, 2: -17344.92, 3: -16714.66}),
    ],
)
def test_published_maxima(read, name, maxima, seed):
    table = read(f"{name}.csv").iloc[:, :12].dropna()
    model = LatentClassModel(indicators=list(table), method="mle", n_classes=list(maxima), random_state=seed).fit(table)
    assert model.comparison_["log_likelihood"].tolist() == pytest.approx(list(maxima.values()), abs=0.01)
    if name == "carcinoma":
        assert model.bic_ == pytest.approx(697.14, abs=0.01)
        assert model.summary_["mean"][:3].tolist() == pytest.approx([0.445, 0.374, 0.182], abs=0.001)


def test_election_on_party(read):
    table = read("election.csv")
    items = list(table)[:12]
    model = LatentClassModel(indicators=items, covariates=["PARTY"], method="mle", n_classes=3)
    assert model.fit(table.dropna(subset=[*items, "PARTY"])).log_likelihood_ == pytest.approx(-16222.32, abs=0.01)


def test_dentistry(read):
    model = LatentClassModel(indicators=[f"V{i}" for i in range(1, 6)], method="mle")
    assert model.fit(read("dentistry.csv"), sample_weight="freq").bic_ == pytest.approx(15021.64, abs=0.01)
    model.set_params(random_effect=True).fit(read("dentistry.csv"), sample_weight="freq")
    assert [model.log_likelihood_, model.bic_] == pytest.approx([-7422.782, 14944.69], abs=0.01)
    found = model.summary_.groupby("quantity")["mean"].first()
    assert found[["prevalence", "loading"]].tolist() == pytest.approx([0.179, 0.704], abs=0.001)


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


def test_sickle_cell_told_nothing(read):
    table = read("sickle_cell.csv.gz")
    model = LatentClassModel(["CBC", "RC"], n_draws=1600).fit(table[::3])
    assert model.summary_.loc[0, "lower"] < table["SCD"].mean() < model.summary_.loc[0, "upper"] < 0.005
    assert roc_auc_score(table["SCD"], model.predict_proba(table)) >= 0.999


def test_sickle_cell_under_the_plain_model(read):
    table, model = (
        read("sickle_cell.csv.gz"),
        LatentClassModel(["CBC", "RC"], covariates=["age", "highrisk"], plain=True),
    )
    assert {"biomarker shape", "rival modes"} <= set(model.fit(table).checks_.query("not passed")["check"])
    model.set_params(priors=["shift[CBC] <= -3"]).fit(table)
    assert 0.002 <= model.summary_.loc[0, "mean"] <= 0.004
    assert roc_auc_score(table["SCD"], model.predict_proba(table)) >= 0.99
