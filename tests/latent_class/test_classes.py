"""Any number of classes, items with several levels, counts, and survey weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from phenomix import InputError, LatentClassModel, load
from phenomix.models.latent_class.inference import _aligned
from phenomix.models.latent_class.modes import find_modes
from phenomix.report.latent_class import write_report

COLUMNS = {"biomarkers": ["lab"], "indicators": ["code", "site"], "ordinal": ["grade"], "counts": ["visits"]}
SITES = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.1, 0.7]])


def estimates(model):
    return model.summary_.set_index(["quantity", "variable"])


def draw(rng, probabilities):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)


@pytest.fixture(scope="module")
def three():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 2000)
    truth = draw(rng, softmax(np.array([0, -0.7, -1.6]) + np.outer(age - 50, [0, 0.05, -0.04]), axis=1))
    columns = {
        "lab": rng.normal(np.array([5, 8, 2])[truth]),
        "code": 1 + (rng.random(2000) < np.array([0.05, 0.8, 0.4])[truth]),
        "site": np.array(["east", "north", "west"])[draw(rng, SITES[truth])],
        "grade": 1 + draw(rng, softmax(np.outer(np.array([-0.8, 0.7, 0])[truth], range(4)), axis=1)),
        "visits": rng.poisson(np.array([1, 2, 6])[truth]),
    }
    return pd.DataFrame(columns).assign(age=age, truth=truth)


@pytest.fixture(scope="module")
def chosen(three):
    return LatentClassModel(**COLUMNS, covariates=["age"], n_classes="1-4", plain=True).fit(three)


def test_the_comparison_finds_three_classes(chosen):
    table = chosen.comparison_.set_index("classes")
    assert chosen.n_classes_ == table["bic"].idxmin() == 3 and chosen.bic_ == table.loc[3, "bic"]
    assert table["log_likelihood"].is_monotonic_increasing and table.loc[3, "entropy"] > 0.8
    assert (table["held_out_log_likelihood"] < table["log_likelihood"]).all()
    assert table.loc[3, "held_out_log_likelihood"] > table.loc[2, "held_out_log_likelihood"] + 100


def test_every_kind_of_column_is_recovered_with_the_largest_class_first(chosen, three):
    found = estimates(chosen)
    for key, truth in {
        ("prevalence", "class 1"): (three["truth"] == 0).mean(),
        ("shift", "lab:class 3"): -3,
        ("probability", "code:class 2"): 0.8,
        ("probability", "site=west:class 3"): 0.7,
        ("trend", "grade:class 2"): 1.5,
        ("mean_count", "visits:class 3"): 6,
        ("odds_ratio", "age:class 2"): np.exp(0.05),
    }.items():
        assert abs(found.loc[key, "mean"] - truth) < 3.5 * found.loc[key, "sd"] < abs(truth) / 2, key
    scores = chosen.predict_proba(three)
    assert list(scores) == ["class 1", "class 2", "class 3"] and np.allclose(scores.sum(axis=1), 1)
    assert (scores.to_numpy().argmax(axis=1) == three["truth"]).mean() > 0.93


def test_it_is_saved_and_reported(chosen, three, tmp_path):
    chosen.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.predict_proba(three).equals(chosen.predict_proba(three))
    write_report(loaded, tmp_path / "report.html")
    assert "3 (chosen)" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="Write one of east, north, west"):
        loaded.predict_proba(three.replace("west", "south"))


def test_draws_with_their_classes_exchanged_are_put_back(three):
    posterior = LatentClassModel(**COLUMNS, covariates=["age"], n_classes=3).posterior(three[:500])
    fit = find_modes(posterior, np.random.default_rng(0))
    exchanged = posterior.specification.permuted(fit.mode.theta[None], np.array([2, 0, 1]))
    assert posterior.log_likelihood(exchanged[0]) == pytest.approx(posterior.log_likelihood(fit.mode.theta))
    assert not np.allclose(exchanged, fit.mode.theta)
    np.testing.assert_allclose(_aligned(fit, exchanged)[0], fit.mode.theta, atol=1e-12)


def test_one_and_two_are_no_and_yes(table):
    model = LatentClassModel(indicators=["t2dm_code", "metformin", "insulin", "endo_visit"], method="mle")
    expected = model.fit(table).summary_
    pd.testing.assert_frame_equal(model.fit(table + 1).summary_, expected, rtol=0.02, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"n_classes": "many"}, {}, "a range such as 2-5"),
        ({"n_classes": "5-2"}, {}, "a range such as 2-5"),
        ({"n_classes": 3, "known": "truth"}, {}, "with two classes"),
        ({"n_classes": 3, "biomarkers": [], "counts": [], "ordinal": []}, {}, "cannot identify 3 classes"),
        ({"n_classes": 3, "method": "cavi"}, {}, "cavi fits only"),
        ({}, {"grade": {4: 9}}, "holds 9, which looks like a code for missing"),
        ({}, {"grade": {4: "high"}}, "must be whole numbers"),
        ({}, {"visits": {2: 2.5}}, "must be a whole number"),
        ({"pairs": [("code", "visits")]}, {}, "Cannot pair"),
        ({"pairs": [("code", "age")]}, {}, "must name two"),
        ({"skewed": ["code"]}, {}, "not among the biomarkers"),
        ({"survey_strata": "site"}, {}, "Give its weights"),
    ],
)
def test_a_mistake_gets_its_cause(three, settings, change, message):
    with pytest.raises(InputError, match=message):
        LatentClassModel(**COLUMNS | settings, plain=True).fit(three[:300].replace(change))


@pytest.fixture(scope="module")
def survey():
    """Every status is known, so the design-based variance of the prevalence has a closed form."""
    rng = np.random.default_rng(0)
    cluster = np.arange(1200) // 20
    case = rng.random(1200) < rng.beta(3, 9, 60)[cluster]
    code = rng.random(1200) < 0.1 + 0.6 * case
    return pd.DataFrame(
        {
            "case": case,
            "code": code,
            "w": rng.lognormal(8, 0.6, 1200) / (1 + case),
            "psu": cluster % 6,
            "stratum": cluster // 6,
        }
    )


@pytest.mark.parametrize("method", ["vb", "mle"])
@pytest.mark.parametrize("design", [{}, {"survey_strata": "stratum", "survey_clusters": "psu"}])
def test_survey_intervals_match_the_linearised_variance_of_a_weighted_mean(survey, design, method):
    model = LatentClassModel(indicators=["code"], known="case", method=method, survey_weights="w", **design).fit(survey)
    mean = np.average(survey["case"], weights=survey["w"])
    influence = survey["w"] * (survey["case"] - mean) / survey["w"].sum()
    totals = influence.groupby([survey["stratum"], survey["psu"]]).sum()
    variance = 6 * totals.groupby("stratum").var().sum() if design else 1200 * influence.var()
    assert model.n_patients_ == 1200
    assert model.summary_.loc[0, "mean"] == pytest.approx(mean, abs=0.002)
    assert model.summary_.loc[0, "sd"] == pytest.approx(variance**0.5, rel=0.05)


def test_survey_weights_given_as_frequencies_are_noticed(survey):
    model = LatentClassModel(indicators=["code"], known="case").fit(survey, sample_weight=survey["w"].round())
    assert "--survey-weights" in model.checks_.set_index("check").loc["weights", "message"]
