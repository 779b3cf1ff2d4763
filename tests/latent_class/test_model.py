import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from phenomix import LatentClassModel, load
from phenomix.models.latent_class import search
from phenomix.models.latent_class.settings import PLACES
from phenomix.simulate.latent_class import OPTUM_COLUMNS


def estimates(model):
    return model.summary_.set_index(["quantity", "variable"])


def failed(model):
    return {(check.check, check.variable) for check in model.checks_.itertuples() if not check.passed}


@pytest.mark.parametrize("method", ["vb", "cavi", "mle"])
def test_each_method_finds_the_cases(table, method):
    model = LatentClassModel(**OPTUM_COLUMNS, method=method).fit(table)
    assert model.method_ == method
    assert estimates(model).loc[("shift", "glucose"), "mean"] == pytest.approx(89.3, abs=7)
    assert model.predict_proba(table).corr(table["true_class"]) > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_simulated_truths_are_recovered_in_any_units(cohorts, seed):
    cohort = cohorts.varied(seed, n_patients=6000, strong=True)
    found = estimates(LatentClassModel(**cohort.columns).fit(cohort.table))
    for key, truth in cohort.truth.items():
        assert abs(found.loc[key, "mean"] - truth) < 4 * found.loc[key, "sd"], key


def test_row_order_changes_nothing(table, fitted):
    shuffled = table.sample(frac=1, random_state=0)
    model = clone(fitted).fit(shuffled)
    pd.testing.assert_frame_equal(model.summary_, fitted.summary_, check_exact=True)
    assert model.predict_proba(shuffled).sort_index().equals(fitted.predict_proba(table))


def test_weights_are_repeated_rows(table):
    model = LatentClassModel(indicators=OPTUM_COLUMNS["indicators"], n_draws=400)
    counts = table.value_counts(OPTUM_COLUMNS["indicators"]).reset_index()
    assert clone(model).fit(counts, sample_weight="count").summary_.equals(model.fit(table).summary_)


def test_units_change_only_the_units(table, fitted):
    other = table.assign(glucose=5 - table["glucose"] * 1e-6, age=table["age"] * 365)
    model = clone(fitted).fit(other)
    shift = estimates(fitted).loc["shift", "glucose"]
    assert estimates(model).loc[("shift", "glucose"), "mean"] * -1e6 == pytest.approx(shift["mean"], abs=shift.sd / 10)
    np.testing.assert_allclose(model.predict_proba(other), fitted.predict_proba(table), atol=0.02)


def test_cases_are_the_class_with_the_indicators_or_else_the_rarer():
    rng = np.random.default_rng(0)
    ill = rng.random(1000) < 0.8
    table = pd.DataFrame({"lab": rng.normal(5 * ill), "code": rng.random(1000) < 0.05 + 0.5 * ill})
    for model, prevalence in (
        (LatentClassModel(["lab"], ["code"]), 0.8),
        (LatentClassModel(["lab"]), 0.2),
        (LatentClassModel(["lab"], priors=["shift >= 2"]), 0.8),
    ):
        assert model.fit(table).summary_.loc[0, "mean"] == pytest.approx(prevalence, abs=0.04)


def test_covariates_enter_every_part():
    rng = np.random.default_rng(0)
    age, site = rng.normal(50, 10, 5000), rng.choice(["north", "south"], 5000, p=[0.7, 0.3])

    def happens(log_odds):
        return rng.logistic(size=5000) < log_odds

    ill = happens(-1.5 + 0.05 * (age - 50) + 0.7 * (site == "south"))
    lab = np.where(happens(0.5 - 0.04 * (age - 50) + ill), rng.normal(0.1 * age + 4 * ill), np.nan)
    table = pd.DataFrame({"age": age, "site": site, "lab": lab, "code": happens(-3 + 0.03 * (age - 50) + 4 * ill)})
    found = estimates(LatentClassModel(["lab"], ["code"], dict.fromkeys(PLACES, ("age", "site"))).fit(table))
    for key, truth in {
        ("covariate_effect", "age"): 0.05,
        ("covariate_effect", "site=south"): 0.7,
        ("availability_effect", "lab:age"): -0.04,
        ("biomarker_effect", "lab:age"): 0.1,
        ("indicator_effect", "code:age"): 0.03,
    }.items():
        assert abs(found.loc[key, "mean"] - truth) < 3.5 * found.loc[key, "sd"] < abs(truth), key


def test_a_few_blanks_or_a_rare_category_in_a_covariate_do_no_harm(table):
    few = np.arange(len(table)) < 2
    other = table.assign(age=table["age"].mask(few), rare=few)
    model = LatentClassModel(**OPTUM_COLUMNS | {"covariates": ["age", "rare"]}).fit(other)
    assert model.method_ == "vb"
    assert estimates(model).loc["covariate_effect", "sd"].to_dict().keys() == {"age", "rare"}
    assert estimates(model).loc[("covariate_effect", "rare"), "sd"] < 2.5


def test_labs_of_one_panel_do_not_make_a_class_of_those_who_had_it():
    rng = np.random.default_rng(0)
    ill, panel = rng.random((2, 4000)) < [[0.1], [0.5]]
    labs = {name: np.where(panel & (rng.random(4000) < 0.97), rng.normal(3 * ill), np.nan) for name in "abc"}
    table = pd.DataFrame(labs).assign(code=rng.random(4000) < 0.02 + 0.6 * ill)
    assert LatentClassModel(list(labs), ["code"]).fit(table).summary_.loc[0, "mean"] == pytest.approx(0.1, abs=0.02)


def test_known_statuses_are_kept_and_not_needed_for_scoring(table):
    read = table.assign(chart=table["true_class"].where(table.index < 200))
    model = LatentClassModel(**OPTUM_COLUMNS, known="chart").fit(read)
    scores = model.predict_proba(read)
    assert (scores[:200] == table["true_class"][:200]).all()
    np.testing.assert_allclose(model.predict_proba(table)[200:], scores[200:])


def test_a_low_glucose_is_no_evidence_although_cases_vary_more(table):
    wide = np.random.default_rng(0).normal(0, 50, len(table)) * table["true_class"]
    model = LatentClassModel(**OPTUM_COLUMNS).fit(table.assign(glucose=table["glucose"] + wide))
    new = table.iloc[[0] * 5].assign(glucose=[5, 40, 90, 130, 300], hba1c=np.nan, metformin=0)
    scores = model.predict_proba(new)
    assert scores.is_monotonic_increasing
    assert scores.iloc[0] < 0.01 < 0.99 < scores.iloc[-1]


def test_vb_moves_to_hmc_when_its_check_fails():
    table = pd.DataFrame({"a": [1, 1, 0, 0], "b": [1, 0, 1, 0]})
    priors = ["sensitivity[a] ~ beta(8, 4)", "specificity[a] ~ beta(30, 1)"]
    model = LatentClassModel([], ["a", "b"], priors=priors, n_draws=400).fit(table, sample_weight=[60, 15, 45, 180])
    assert model.method_ == "hmc"
    assert model.diagnostics_["importance_efficiency"] < 0.7 or model.diagnostics_["pareto_k"] > 0.7
    assert model.summary_["r_hat"].max() < 1.1


def test_a_search_in_a_sample_ends_at_the_same_mode(table, fitted, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_ROWS", 1000)
    assert clone(fitted).fit(table).log_likelihood_ == pytest.approx(fitted.log_likelihood_, abs=0.05)


def test_a_saved_model_scores_the_same(table, fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.predict_proba(table).equals(fitted.predict_proba(table))
    assert loaded.summary_.equals(fitted.summary_)


def test_the_checks_pass_when_the_model_is_right(fitted):
    assert not failed(fitted)


def test_the_checks_name_a_skew_and_a_dependence(table, fitted):
    model = clone(fitted).set_params(method="mle")
    skewed = table["glucose"] + np.random.default_rng(0).exponential(25, len(table))
    assert ("biomarker shape", "glucose") in failed(model.fit(table.assign(glucose=skewed)))
    copied = table["t2dm_code"] | table["endo_visit"]
    assert ("independence", "t2dm_code, endo_visit") in failed(model.fit(table.assign(t2dm_code=copied)))


def test_the_checks_name_a_bound_that_the_data_contradict(table):
    model = LatentClassModel(**OPTUM_COLUMNS, priors=["shift[glucose] <= 60"]).fit(table)
    assert ("bound", "glucose") in failed(model)


def test_one_lab_with_gaps_does_not_identify_the_prevalence(table):
    assert ("identification", "") in failed(LatentClassModel(["hba1c"], method="mle").fit(table))


@pytest.mark.parametrize("method", ["vb", "hmc", "cavi", "mle"])
def test_a_bound_picks_a_rare_disease_out_of_a_skewed_tail(method):
    rng = np.random.default_rng(0)
    ill = np.arange(8000) < 40
    table = pd.DataFrame({"hb": np.where(ill, rng.normal(8, 0.8, 8000), 14 - rng.gamma(2, 0.37, 8000))})
    table["count"] = np.where(ill, rng.normal(2.5, 0.2, 8000), rng.gamma(4, 0.2, 8000))
    model = LatentClassModel(["hb", "count"], method=method, n_draws=400, plain=True)
    assert ("biomarker shape", "hb") in failed(model.fit(table))
    assert model.summary_.loc[0, "mean"] > 0.05
    model.set_params(priors=["shift[hb] <= -3"]).fit(table)
    assert model.summary_.loc[0, "mean"] == pytest.approx(0.005, abs=0.002)
    assert ("bound", "") in failed(model)
