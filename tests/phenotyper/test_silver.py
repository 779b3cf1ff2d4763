"""Probabilities from seeds or a name, with no labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from phenomix import Cohort, Phenotyper, prepare
from phenomix.models.phenotyper import silver
from phenomix.models.phenotyper.silver_mixture import Records, fit_mixture, hurdle_log_pmf
from phenomix.records.labels import read_labels
from phenomix.simulate.hospital import simulate_hospital
from phenomix.simulate.notes import simulate_notes
from phenomix.simulate.silver import CONDITION, KINDS, simulate_phenome, simulate_silver


def fitted(cohort, seeds, **settings):
    return Phenotyper(n_sweeps=2, n_jobs=1, **settings).fit(cohort, seeds=seeds)


def seed_counts(cohort, seeds):
    vocabulary = cohort.vocabulary()
    return cohort.matrix(vocabulary) @ vocabulary["token"].isin(seeds["token"]).to_numpy()


def interval_width(model):
    return np.diff(logit(model.prevalence_[["lower", "upper"]].to_numpy(float))).item()


def cohort_of(**columns):
    counts = np.column_stack(list(columns.values())).astype(int)
    patients = [f"p{number:05}" for number in range(len(counts))]
    return Cohort(patients, {"diagnoses": csr_array(counts)}, {"diagnoses": list(columns)})


SEED = pd.DataFrame({"condition": [CONDITION], "token": ["code"]})


@pytest.mark.parametrize(("mean", "shape", "shift"), [(0.02, 1, 0), (7, 0.5, 0), (0.1, 3, 4), (20, 2, -1.5)])
def test_the_hurdle_moves_the_odds_of_any_count_and_leaves_the_rest_negative_binomial(mean, shape, shift):
    counts = np.arange(400.0)
    plain = stats.nbinom.pmf(counts, shape, shape / (shape + mean))
    any_count = expit(logit(1 - plain[0]) + shift)
    expected = np.r_[1 - any_count, any_count * plain[1:] / (1 - plain[0])]
    found = hurdle_log_pmf(counts, *np.array([[np.log(mean)], [np.log(shape)], [shift]]))
    np.testing.assert_allclose(np.exp(found), expected, rtol=1e-8, atol=1e-200)


def test_the_mixture_finds_the_exact_posterior_of_two_poisson_classes():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.where(rng.random(5000) < 0.2, 6, 0.3))
    mixture = fit_mixture(Records(counts * 1.0, np.zeros(5000), np.zeros(5000), np.ones(5000)))
    exact = expit(logit(0.2) + stats.poisson.logpmf(counts, 6) - stats.poisson.logpmf(counts, 0.3))
    assert np.abs(mixture.probabilities - exact).mean() < 0.015
    assert abs(mixture.logit_prevalence - logit(0.2)) < 3 * mixture.sd < 0.25


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("prevalence", [0.04, 0.65])
def test_seeds_alone_give_calibrated_probabilities_that_rank_better_than_their_count(kind, prevalence):
    cohort, seeds, labels = simulate_silver(kind, prevalence, 1500, seed=3)
    model, truth = fitted(cohort, seeds), labels[CONDITION]
    scores = model.predict_proba(cohort)[CONDITION]
    estimate = model.prevalence_.loc[CONDITION]
    assert estimate["lower"] < prevalence < estimate["upper"]
    assert abs(logit(scores.mean()) - logit(prevalence)) < (0.8 if kind == "once" else 0.35)
    assert np.mean((scores - truth) ** 2) < (0.85 if kind == "once" else 0.65) * truth.var()
    assert roc_auc_score(truth, scores) > roc_auc_score(truth, seed_counts(cohort, seeds))


def test_a_rare_condition_is_found_although_most_patients_have_a_seed():
    cohort, seeds, _ = simulate_silver("dense", 0.005, 6000, seed=3)
    assert (seed_counts(cohort, seeds) > 0).mean() > 0.6
    assert 0.0025 < fitted(cohort, seeds).prevalence_.loc[CONDITION, "prevalence"] < 0.01


def test_the_interval_is_wider_where_seeds_occur_once():
    dense, once = (interval_width(fitted(*simulate_silver(kind, 0.1, 1000)[:2])) for kind in ("dense", "once"))
    assert once > 1.5 * dense


def test_the_same_count_means_less_in_a_longer_record():
    rng = np.random.default_rng(0)
    visits = 1 + rng.poisson(rng.lognormal(3, 0.8, 2000))
    model = fitted(
        cohort_of(code=rng.poisson(visits * np.where(rng.random(2000) < 0.2, 0.4, 0.03)), visit=visits), SEED
    )
    short, long = model.predict_proba(cohort_of(code=[4, 4], visit=[10, 150]))[CONDITION]
    assert short > 0.7
    assert long < 0.2


def test_a_common_vague_seed_does_not_drown_a_specific_one():
    rng = np.random.default_rng(0)
    is_case = rng.random(1500) < 0.1
    drugs = {f"drug{number}": rng.poisson(np.where(is_case, 0.6, 0.15)) for number in range(6)}
    code, vague, visit = rng.poisson(np.where(is_case, 2.5, 0.02)), rng.poisson(2, 1500), 1 + rng.poisson(20, 1500)
    cohort = cohort_of(code=code, vague=vague, visit=visit, **drugs)
    scores = fitted(cohort, pd.DataFrame({"condition": CONDITION, "token": ["code", "vague"]})).predict_proba(cohort)
    assert roc_auc_score(is_case, scores[CONDITION]) > roc_auc_score(is_case, code)
    assert np.mean((scores[CONDITION] - is_case) ** 2) < 0.3 * is_case.var()


def test_the_words_of_a_seed_phrase_are_no_evidence_for_it():
    events, kinds = simulate_notes(600)
    cohort, seeds = (
        Cohort.from_events(events),
        pd.DataFrame({"condition": CONDITION, "token": ["diabetes", "glucose is high"]}),
    )
    model = fitted(cohort, seeds)
    assert not model.token_weights(CONDITION).set_index("token").loc[["glucose", "high"], "weight"].any()
    assert model.predict_proba(cohort)[CONDITION][kinds == "case"].mean() > 0.7


def test_a_sample_of_a_large_cohort_gives_what_all_of_it_does(monkeypatch):
    cohort, seeds, _ = simulate_silver("sparse", 0.05, 3000)
    whole = fitted(cohort, seeds).predict_proba(cohort)
    monkeypatch.setattr(silver, "STRATUM", 500)
    assert np.abs(fitted(cohort, seeds).predict_proba(cohort) - whole).to_numpy().mean() < 0.005


def test_a_condition_does_not_depend_on_the_others_in_the_fit():
    cohort, seeds, _ = simulate_phenome(3000, 6)
    together = fitted(cohort, seeds).predict_proba(cohort)["C0004"]
    alone = fitted(cohort, seeds[seeds["condition"] == "C0004"]).predict_proba(cohort)["C0004"]
    np.testing.assert_allclose(alone, together, atol=1e-4)


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(np.arange(300) == 0, id="one holder"),
        pytest.param(np.arange(300) > 0, id="all but one"),
        pytest.param(np.where(np.arange(300) < 30, 2_000_000, 0), id="huge counts"),
        pytest.param(np.where(np.arange(300) < 30, 3, 0), id="always three"),
    ],
)
def test_odd_seed_counts_still_rank_the_holders_first(code):
    cohort = cohort_of(code=code, visit=1 + np.random.default_rng(0).poisson(5, 300))
    scores = fitted(cohort, SEED).predict_proba(cohort)[CONDITION].to_numpy()
    assert roc_auc_score(code > 0, scores) == 1


def test_a_seed_that_everyone_has_once_says_little():
    cohort = cohort_of(code=np.ones(300), visit=1 + np.random.default_rng(0).poisson(5, 300))
    estimate = fitted(cohort, SEED).prevalence_.loc[CONDITION]
    assert estimate["upper"] - estimate["lower"] > 0.5


def test_a_name_alone_gets_a_level_near_the_truth_and_a_wide_interval(encoder):
    rng = np.random.default_rng(0)
    is_case = rng.random(1500) < 0.1
    related = {drug: rng.poisson(np.where(is_case, 1, 0.02)) for drug in ("metformin", "insulin", "glipizide")}
    others = [
        "aspirin",
        "fracture",
        "cough",
        "sertraline",
        "cataract",
        "amoxicillin",
        "migraine",
        "eczema",
        "ibuprofen",
    ]
    cohort = cohort_of(**related, **{token: rng.poisson(1, 1500) for token in others})
    model = Phenotyper(n_sweeps=2, n_jobs=1, encoder=encoder).fit(cohort, conditions=["diabetes"])
    scores = model.predict_proba(cohort)["diabetes"]
    assert 0.05 < scores.mean() < 0.2
    assert np.mean((scores - is_case) ** 2) < 0.6 * is_case.var()
    assert interval_width(model) > 3


@pytest.mark.parametrize(("name", "least_area", "most_brier"), [("komap", 0.95, 0.068), ("surelda", 0.918, 0.058)])
def test_the_peers_own_data(data, name, least_area, most_brier):
    """The limits are 0.005 from the best of the peers, or the seed count's AUROC where that is higher."""
    folder = data / "silver" / name
    cohort, labels = Cohort.from_events(folder / "events.parquet"), read_labels(folder / "labels.csv").dropna()
    scores = fitted(cohort, folder / "seeds.csv").predict_proba(cohort).loc[labels.index, labels.columns]
    assert roc_auc_score(labels.astype(int), scores) > least_area
    assert np.square(scores - labels.astype(int)).to_numpy().mean() < most_brier


def test_a_seed_that_is_coded_once_or_written_often_keeps_an_interval_that_says_something(tmp_path):
    simulate_hospital(tmp_path / "raw", 1000, 0, 250)
    prepare(tmp_path / "raw", "mimic3", tmp_path / "out", ccs=[108], threads=1)
    seeds = pd.DataFrame({"condition": ["hf"], "token": ["heart failure"]})
    model = Phenotyper(4, 1, n_jobs=1).fit(Cohort.from_events(tmp_path / "out" / "events.parquet"), seeds=seeds)
    _, lower, upper, _ = model.prevalence_.loc["hf"]
    assert 0.002 < lower < read_labels(tmp_path / "out" / "labels.csv").mean().item() < upper < 0.95
