import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

from phenomix import Cohort, InputError
from phenomix.records.labels import read_labels, read_split
from phenomix.study.ss3m.bars import simulate_bars
from phenomix.study.ss3m.baselines import BASELINES, Baseline
from phenomix.study.ss3m.bootstrap import areas, resamples
from phenomix.study.ss3m.labelled import draw_labels, labels_of, write_labelled
from phenomix.study.ss3m.tables import evaluate


@pytest.mark.parametrize("seed", range(8))
def test_each_resample_has_scikit_learns_areas_with_ties_and_blanks(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0, 1, np.nan], (60, 3), p=[0.6, 0.3, 0.1])
    scores = np.round(rng.normal(size=truth.shape) + np.nan_to_num(truth), seed % 3)
    weights = resamples(60, 130, seed)
    found, known = areas(truth, scores, weights), ~np.isnan(truth)
    for column in (0, 1, 130):
        weight = np.hstack(weights)[np.nonzero(known)[0], column]
        expected = [
            f(truth[known], scores[known], sample_weight=weight) for f in (roc_auc_score, average_precision_score)
        ]
        assert found[:, column] == pytest.approx(expected)
    assert found[0, 0] == pytest.approx(roc_auc_score(truth[known], scores[known]))


def test_the_labelled_patients_do_not_depend_on_how_the_table_lies_in_memory():
    cells = 1.0 * (np.random.default_rng(0).random((400, 12)) < 0.1)
    for seed in range(20):
        by_row, by_column = (pd.DataFrame(np.array(cells, order=order), copy=False) for order in "CF")
        assert draw_labels(by_row, 50, seed).equals(draw_labels(by_column, 50, seed))


def test_the_macro_intervals_cover_the_populations_areas():
    rng, prevalence, shift, runs = np.random.default_rng(0), 0.08, 1.5, 100
    cut = np.linspace(8, -6, 10_000)
    recall, fallout = norm.sf(cut - shift), norm.sf(cut)
    precision = prevalence * recall / (prevalence * recall + (1 - prevalence) * fallout)
    population = np.array([np.trapezoid(recall, fallout), np.trapezoid(precision, recall)])
    weights, covered = resamples(400, 127, 0), np.zeros(2)
    for _ in range(runs):
        truth = pd.DataFrame(rng.random((400, 20)) < prevalence, dtype=float)
        macro = evaluate(truth, shift * truth + rng.normal(size=truth.shape), weights)[0].loc["macro"]
        lower, upper = (
            macro[["auroc_lower", "auprc_lower"]].to_numpy(),
            macro[["auroc_upper", "auprc_upper"]].to_numpy(),
        )
        covered += (lower < population) & (population < upper)
    assert (covered / runs).min() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)  # Plain percentiles fail this for AUPRC.


def test_a_condition_without_a_case_on_either_side_is_left_out():
    truth = pd.DataFrame({"kept": [1, 0, 0, 1], "no test case": [0, 0, 0, np.nan], "not scored": [1, 0, 0, 0]})
    scores = pd.DataFrame({"kept": [0.9, 0.1, 0.5, 0.3], "no test case": 1.0})
    averages, each = evaluate(truth, scores, resamples(4, 50, 0))
    assert averages[["auroc", "n_conditions"]].to_numpy().tolist() == [[0.75, 1], [0.75, 1]]
    assert each["auroc"].notna().tolist() == [True, False, False]
    averages, each = evaluate(truth, scores[[]], resamples(4, 50, 0))
    assert averages["auroc"].isna().all() and len(each) == 3


@pytest.mark.parametrize("seed", range(3))
def test_the_labelled_patients_have_the_cohorts_prevalences_whatever_the_row_order(seed):
    _, truth = simulate_bars(seed)
    drawn = draw_labels(truth, 10, seed)
    assert len(drawn) == 100
    assert (drawn.sum() - 100 * truth.mean()).abs().max() < 1.5  # A random sample's SD is 2.7.
    assert drawn.equals(draw_labels(truth.sample(frac=1, random_state=0), 10, seed))
    assert not drawn.index.equals(draw_labels(truth, 10, seed + 1).index)
    assert draw_labels(truth, 100, seed).equals(truth)


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_take_blanks_and_conditions_without_a_case(name):
    cohort, truth = simulate_bars(0, 900)
    labels = truth.iloc[:600, :3].assign(absent=0.0)
    labels.iloc[::2, 0] = np.nan
    scores = Baseline(name).fit(cohort, labels).predict_proba(cohort).iloc[600:]
    assert roc_auc_score(truth.iloc[600:, :3], scores.iloc[:, :3], average=None).min() > 0.8
    assert (scores["absent"] == 0).all()


def test_the_forest_is_the_multilabel_classifier():
    cohort, truth = simulate_bars(0, 200)
    counts = cohort.matrix(cohort.vocabulary()).toarray()
    classifier = RandomForestClassifier(random_state=0).fit(counts[:150], truth[:150])
    expected = np.array(classifier.predict_proba(counts[150:]))[:, :, 1].T
    found = Baseline("random_forest", n_jobs=2).fit(cohort, truth[:150]).predict_proba(cohort)[150:]
    assert np.abs(found.to_numpy() - expected).mean() < 0.03  # Tied splits are broken differently.


@pytest.mark.parametrize(("name", "auroc"), [("logistic_l1", 0.713), ("logistic_tfidf", 0.827)])
def test_the_regressions_reach_their_known_accuracy_on_eicu(data, name, auroc):
    folder = data / "cohorts" / "eicu"
    cohort, labels = Cohort.from_events(folder / "events.parquet"), read_labels(folder / "labels.csv")
    train, test = (labels_of(part, labels, read_split(folder / "split.csv")) for part in ("train", "test"))
    scores = Baseline(name).fit(cohort.select(train.index), train).predict_proba(cohort.select(test.index))
    assert roc_auc_score(test, scores) == pytest.approx(auroc, abs=0.005)


@pytest.mark.parametrize(("rows", "part"), [("a,\nb,1\n", "train"), ("a,1\nb,\n", "test")])
def test_a_part_without_labels_is_refused_before_any_fit(tmp_path, rows, part):
    (tmp_path / "labels.csv").write_text("patient_id,asthma\n" + rows)
    (tmp_path / "split.csv").write_text("patient_id,split\na,train\nb,test\n")
    with pytest.raises(InputError, match=f"No {part} patient has a label"):
        write_labelled(tmp_path / "labels.csv", tmp_path / "split.csv", 100, 0, tmp_path / "kept.csv")
