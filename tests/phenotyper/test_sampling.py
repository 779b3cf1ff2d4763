"""How the charts were drawn, and what that makes of the prevalence. The records are simulated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from phenotyper.conftest import simulate
from phenotyper.labelling import pick, review
from scipy.stats import binom

from phenomix import InputError, Phenotyper, write_sheet
from phenomix.models.phenotyper import prevalence
from phenomix.models.phenotyper.accuracy import auroc_with_interval, ranks_among
from phenomix.models.phenotyper.designs import contradict_random
from phenomix.records.labels import DRAW, read_labels

SEEDS = pd.DataFrame({"condition": "common", "token": ["w020", "w021"]})
NOTHING = prevalence.Unlabelled(0, np.inf)


def small(**settings):
    return Phenotyper(4, 4, n_jobs=1, **settings)


def population(share, rng, size=4000, separation=2):
    """Log likelihood ratios, and who is a case."""
    cases = rng.random(size) < share
    return separation * rng.normal(separation * cases), cases


@pytest.mark.parametrize(("share", "n", "n_conditions"), [(0.003, 40, 1), (0.5, 40, 1), (0.5, 40, 8), (0.7, 2000, 3)])
def test_a_random_sample_is_rarely_taken_for_anything_else(share, n, n_conditions):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(600):
        labels = 1.0 * (rng.random((3000, n_conditions)) < share)
        scores = labels + rng.normal(size=labels.shape) + rng.normal(size=(3000, 1))
        ranks = np.column_stack([ranks_among(column[:n], column[n:]) for column in scores.T])
        alarms += contradict_random(labels[:n], ranks, np.full(n_conditions, 3000 - n)).any()
    assert alarms <= binom.ppf(0.95, 600, 0.01)


@pytest.mark.parametrize(("share", "n"), [(0.003, 40), (0.05, 40), (0.3, 200), (0.7, 40), (0.1, 3000)])
def test_random_labels_beat_their_own_proportion_and_the_interval_covers(share, n):
    rng, rows = np.random.default_rng(1), []
    for _ in range(120):
        scores, cases = population(share, rng)
        evidence = prevalence.Evidence(scores, scores[:n], 1.0 * cases[:n], np.full(n, "random"), (0, 0), len(cases))
        rows.append([cases.mean(), cases[:n].mean(), *prevalence.estimates([evidence], [NOTHING])[0]])
    truth, proportion, estimate, lower, upper = np.transpose(rows)
    assert np.abs(estimate - truth).mean() <= np.abs(proportion - truth).mean()
    assert np.mean((lower <= truth) & (truth <= upper)) >= 0.92


def test_twenty_and_twenty_find_a_prevalence_of_three_in_a_thousand():
    rng, ratios = np.random.default_rng(2), []
    for _ in range(20):
        scores, cases = population(0.003, rng, 30_000, separation=3.5)
        read = np.r_[np.flatnonzero(cases)[:20], np.flatnonzero(~cases)[:20]]
        designs = np.full(40, "case-control")
        evidence = prevalence.Evidence(scores, scores[read], 1.0 * cases[read], designs, (0, 0), len(cases))
        ratios.append(prevalence.estimates([evidence], [NOTHING])[0, 0] / cases.mean())
    assert np.mean(np.abs(np.log(ratios)) < np.log(2)) >= 0.9


def test_a_census_is_a_count(split):
    labels = split.labels.head(300)
    model = small().fit(split.train.select(labels.index), labels)
    assert model.prevalence_["prevalence"].to_numpy() == pytest.approx(labels.mean().to_numpy())


def test_a_condition_that_most_patients_have():
    (train, labels), (test, truth) = (simulate(2000, seed, [0.7, 0.1, 0.1]) for seed in (1, 2))
    scores = small(sampling="case-control").fit(train, pick(labels[["rare"]], 20, 20, 0)).predict_proba(test)["rare"]
    assert ((scores - truth["rare"]) ** 2).mean() < 0.75 * truth["rare"].var()


@pytest.fixture(scope="module")
def loop(split):
    model = small(warm_start=True)
    return model, review(model, split.train, split.labels[["common"]], SEEDS)


def test_the_tutorials_loop_keeps_the_prevalence(loop):
    model, sheets = loop
    share, lower, upper, basis = model.prevalence_.loc["common"]
    assert 0.25 / 1.25 < share < 0.25 * 1.25 and lower < 0.25 < upper and basis == "random sample and picked by score"
    assert set(model.samples_["origin"]) == {"recorded"}
    assert all(sheet["common"].nunique() == 2 for sheet in sheets)


def test_a_warm_start_changes_no_score(split, loop):
    model, sheets = loop
    assert small().fit(split.train, sheets, SEEDS).predict_proba(split.test).equals(model.predict_proba(split.test))


def test_the_design_survives_sorting_saving_and_merging(split, loop, tmp_path):
    model, sheets = loop
    write_sheet(pd.concat(sheets), tmp_path / "sheet.xlsx")
    resaved = pd.read_excel(tmp_path / "sheet.xlsx", dtype=str).sort_values("common")
    resaved[[DRAW, "common", "patient_id"]].to_csv(tmp_path / "other name.csv", sep=";", index=False)
    for labels in (tmp_path / "other name.csv", read_labels(sheets)):
        again = small(sampling="case-control").fit(split.train, labels, SEEDS)
        pd.testing.assert_frame_equal(again.prevalence_, model.prevalence_)


def test_a_sheet_with_only_its_cases_filled_in_does_not_make_everyone_a_case(split, loop, caplog):
    sheet = pd.concat(loop[1])
    model = small().fit(split.train, sheet.assign(common=sheet["common"].where(sheet["common"] == 1)), SEEDS)
    assert model.prevalence_.loc["common", "prevalence"] < 0.4 and "only cases of 'common'" in caplog.text


def test_a_warm_model_pickles_without_its_patients(loop):
    assert pickle.loads(pickle.dumps(loop[0])).last_training is None


def test_sheets_that_record_no_design_are_not_taken_for_case_control(split):
    """The doubtful charts alone, as phenomix 0.1 picked them."""
    scores = small().fit(split.train, seeds=SEEDS).predict_proba(split.train)["common"]
    labels = split.labels.loc[(scores - 0.5).abs().nsmallest(60).index, ["common"]]
    model = small().fit(split.train, [labels[:20], labels[20:40], labels[40:]], SEEDS)
    assert 0.25 / 1.5 < model.prevalence_.loc["common", "prevalence"] < 0.25 * 1.5


def test_files_of_different_designs_combine(split, tmp_path):
    labels = split.labels[["middling"]]
    random, sought = labels[:150], pick(labels[150:], 40, 0, 0)
    random.to_csv(tmp_path / "random.csv")
    sought.to_csv(tmp_path / "registry.csv")
    files = [tmp_path / "random.csv", tmp_path / "registry.csv"]
    model = small(sampling={files[0]: "Random", "registry.csv": "case control"}).fit(split.train, files)
    assert model.samples_[["file", "design", "origin"]].to_numpy().tolist() == [
        ["random.csv", "random", "stated"],
        ["registry.csv", "case-control", "stated"],
    ]
    assert model.prevalence_.loc["middling", "prevalence"] == pytest.approx(0.1, abs=0.03)
    pd.testing.assert_frame_equal(small().fit(split.train, files).prevalence_, model.prevalence_)


def test_a_file_of_controls_goes_with_its_file_of_cases(split):
    labels = split.labels[["common"]]
    model = small().fit(split.train, [pick(labels, 20, 0, 0), pick(labels, 0, 60, 0)])
    assert set(model.samples_["design"]) == {"case-control"}


@pytest.mark.parametrize(
    ("sampling", "message"), [("stratified", "no sampling design"), ({"x.csv": "random"}, "x.csv")]
)
def test_an_unknown_design_or_file_is_refused(split, sampling, message):
    with pytest.raises(InputError, match=message):
        small(sampling=sampling).fit(split.train, split.labels)


def test_few_labels_give_a_wide_interval(split):
    few, many = (small().fit(split.train, split.labels[["common"]][:n]).prevalence_.iloc[0] for n in (8, 800))
    assert few["upper"] - few["lower"] > 0.35 and many["upper"] - many["lower"] < 0.08


def test_scores_are_rescaled_for_another_population(split):
    model = small().fit(split.train, split.labels[["common"]][:600])
    elsewhere, _ = simulate(3000, 3, [0.03, 0.1, 0.05])
    assert model.predict_proba(elsewhere).mean().item() > 0.1
    assert model.predict_proba(elsewhere, prevalence=0.05).mean().item() == pytest.approx(0.05, abs=0.012)


def test_the_interval_of_the_auroc_covers():
    rng, labels = np.random.default_rng(0), np.repeat([1, 0], [6, 60])
    _, lower, upper = np.transpose([auroc_with_interval(rng.normal(labels * 2**0.5), labels) for _ in range(400)])
    assert np.mean((lower < 0.8413) & (upper > 0.8413)) > 0.93 and np.mean(upper - lower) < 0.45
