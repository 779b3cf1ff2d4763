"""Under defaults, the model is extended as the data call for, and says when it cannot tell."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from phenomix import LatentClassModel
from phenomix.models.latent_class.checks import findings


def results(model):
    return dict(zip(model.checks_["check"], model.checks_["result"], strict=True))


def errors(model, truth):
    found = model.summary_.set_index(["quantity", "variable"]).loc[list(truth)]
    return (found["mean"] - list(truth.values())).abs() / found["sd"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("plain", []),
        ("near-copies", ["dependence between code0 and code1"]),
        ("use of care", ["a patient-level random effect"]),
        ("skewed labs", ["a Box-Cox transformation of lab0"]),
    ],
)
def test_each_fault_gets_its_extension_and_the_truth_back(cohorts, kind, expected):
    cohort = cohorts.misfitting(kind, 0)
    model = LatentClassModel(**cohort.columns).fit(cohort.table)
    assert model.extensions_ == expected and model.checks_["passed"].all()
    assert errors(model, cohort.truth).max() < 3.5
    model.set_params(plain=True).fit(cohort.table)
    assert model.extensions_ == [] and model.checks_["passed"].all() == (not expected)


def test_near_copies_are_found_behind_use_of_care(cohorts):
    """Here the random effect helps most at first, and lets the copies become the class."""
    cohort = cohorts.misfitting("near-copies, use of care", 12)
    model = LatentClassModel(**cohort.columns).fit(cohort.table)
    assert "dependence between code0 and code1" in model.extensions_ and errors(model, cohort.truth).max() < 3.5


def test_models_that_the_data_cannot_tell_apart_share_the_weight(cohorts):
    cohort = cohorts.misfitting("use of care", 3)
    weights = LatentClassModel(**cohort.columns).fit(cohort.table).models_["weight"]
    assert weights.sum() == pytest.approx(1) and weights.max() < 0.9


def test_a_rare_disease_is_found_in_the_tail_of_skewed_labs():
    rng = np.random.default_rng(0)
    ill = np.arange(8000) < 40
    table = pd.DataFrame({"hb": np.where(ill, rng.normal(8, 0.8, 8000), 14 - rng.gamma(2, 0.37, 8000))})
    table["count"] = np.where(ill, rng.normal(2.5, 0.2, 8000), rng.gamma(4, 0.2, 8000))
    model = LatentClassModel(["hb", "count"], n_draws=800).fit(table)
    assert model.summary_.loc[0, "mean"] == pytest.approx(0.005, abs=0.001)
    assert ((model.predict_proba(table) > 0.5) == ill).mean() > 0.999


def test_a_skewed_lab_is_summarised_by_its_means_and_scored_monotonely():
    rng = np.random.default_rng(0)
    ill = rng.random(4000) < 0.2
    table = pd.DataFrame({name: rng.random(4000) < 0.03 + 0.7 * ill for name in "ab"})
    table["lab"] = rng.lognormal(1.5 * ill, 0.5 + 0.3 * ill)
    model = LatentClassModel(["lab"], ["a", "b"]).fit(table)
    means = np.exp([0.5**2 / 2, 1.5 + 0.8**2 / 2])
    truth = {
        ("shift", "lab"): means[1] - means[0],
        ("control_mean", "lab"): means[0],
        ("case_median", "lab"): np.exp(1.5),
    }
    assert errors(model, truth).max() < 3.5
    scores = model.predict_proba(pd.DataFrame({"lab": [-1, 0, 0.01, 0.3, 1, 3, 30, 3000], "a": 0, "b": 0}))
    assert (np.diff(scores) > -1e-3).all() and scores.iloc[0] < 0.01 < 0.99 < scores.iloc[-1]


def test_censored_results_are_used_as_limits(tmp_path):
    rng = np.random.default_rng(1)
    ill = rng.random(3000) < 0.2
    lab = rng.normal(5.5 + 2.5 * ill, 0.5 + 0.7 * ill).round(2)
    table = pd.DataFrame({name: rng.random(3000) < 0.03 + 0.7 * ill for name in "ab"})
    table["lab"] = np.select([lab < 5.7, lab > 9], ["<5.7", "\N{GREATER-THAN OR EQUAL TO} 9"], lab.astype(str))
    table.to_csv(tmp_path / "t.csv", index=False)
    model = LatentClassModel(["lab"], ["a", "b"]).fit(tmp_path / "t.csv")
    assert model.extensions_ == [] and model.checks_["passed"].all()
    truth = {("prevalence", ""): 0.2, ("control_mean", "lab"): 5.5, ("shift", "lab"): 2.5, ("case_sd", "lab"): 1.2}
    assert errors(model, truth).max() < 3.5
    low, limit, high = model.predict_proba(pd.DataFrame({"lab": ["<5.7", "5.7", ">9"], "a": 0, "b": 0}))
    assert low < limit < 0.05 < 0.99 < high


def test_an_overdispersed_count_becomes_negative_binomial():
    rng = np.random.default_rng(0)
    ill = rng.random(3000) < 0.2
    table = pd.DataFrame({name: rng.random(3000) < 0.03 + 0.7 * ill for name in "abc"})
    table["visits"] = rng.poisson(rng.gamma(1.5, (2 + 6 * ill) / 1.5))
    model = LatentClassModel(indicators=list("abc"), counts=["visits"]).fit(table)
    assert model.extensions_ == ["a negative binomial distribution for visits"]
    assert errors(model, {("prevalence", ""): 0.2, ("dispersion", "visits:control"): 1 / 1.5}).max() < 3.5


def test_independent_columns_have_no_classes(caplog):
    table = pd.DataFrame(np.random.default_rng(0).random((5000, 5)) < 0.2, columns=list("abcde"))
    model = LatentClassModel(indicators=list(table)).fit(table)
    assert results(model)["one class"] == "failed"
    [warning] = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert warning.startswith("One class fits as well as two")


def test_a_continuous_trait_is_not_passed_off_as_classes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((5000, 5)) < expit(rng.normal(size=(5000, 1)) - 2), columns=list("abcde"))
    found = results(LatentClassModel(indicators=list(table), n_draws=800).fit(table))
    assert (found["one class"], found["continuous trait"]) == ("passed", "failed")


def test_three_indicators_cannot_be_tested(cohorts):
    model = LatentClassModel(indicators=["code0", "code1", "code2"]).fit(cohorts.misfitting("near-copies", 0).table)
    assert results(model)["independence"] == results(model)["continuous trait"] == "cannot be tested"
    assert not model.checks_.set_index("check").loc["independence", "passed"]


def test_related_warnings_are_merged_with_one_remedy(cohorts):
    cohort = cohorts.misfitting("near-copies, use of care", 0)
    checks = LatentClassModel(**cohort.columns, plain=True).fit(cohort.table).checks_.query("check == 'independence'")
    [finding] = findings(checks)
    assert finding["message"].count("are correlated") == len(checks) > 1 and finding["message"].count("Merge") == 1


def test_a_large_table_with_a_loading_for_each_column_needs_no_hmc():
    rng, n = np.random.default_rng(0), 400_000
    case, effect = rng.random((n, 1)) < 0.2, rng.normal(size=(n, 1))
    codes = pd.DataFrame(2.5 * case - 1.5 + np.linspace(0, 0.9, 8) * effect > rng.normal(size=(n, 8))).add_prefix("c")
    patterns = codes.value_counts().reset_index()
    model = LatentClassModel(indicators=list(codes)).fit(patterns, sample_weight="count")
    assert "a loading on the random effect for each column" in model.extensions_
    assert model.method_ == "vb" and model.diagnostics_["importance_efficiency"] > 0.6
    assert model.summary_.loc[0, "lower"] < case.mean() < model.summary_.loc[0, "upper"]
