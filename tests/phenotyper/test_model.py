import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import hstack
from scipy.special import logit
from sklearn.base import clone

from phenomix import Cohort, InputError, Phenotyper, load
from phenomix.study.ss3m.ablation import PARTS, ladder
from phenomix.study.ss3m.baselines import Baseline
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit
from phenomix.study.ss3m.labelled import draw_labels


@pytest.fixture(scope="module")
def model(split):
    return Phenotyper(n_sweeps=20, n_jobs=1).fit(split.train, split.labels.head(200))


def test_phenotypes_are_readable(model):
    assert set(model.phenotypes_["notes"].loc["common"].nlargest(8).index) < {f"w02{digit}" for digit in range(10)}


def test_a_score_does_not_depend_on_who_else_is_scored(split, model):
    scores = model.predict_proba(split.test)
    for patients in (split.test.patients[7:8], split.test.patients[::13]):
        assert model.predict_proba(split.test.select(patients)).equals(scores.loc[patients])


def test_threads_and_the_order_of_labels_change_nothing(split, model):
    other = clone(model).set_params(n_jobs=3).fit(split.train, split.labels.head(200).iloc[::-1, ::-1])
    assert other.predict_proba(split.test)[model.conditions_].equals(model.predict_proba(split.test))


def test_contributions_add_up_and_point_at_the_telling_words(split, model):
    scores = model.predict_proba(split.test)["middling"]
    for patient in (scores.idxmin(), scores.idxmax()):
        rows = model.contributions(split.test, patient, "middling")
        assert rows["contribution"].sum() == pytest.approx(logit(scores[patient]), abs=1e-4)
    assert rows.dropna().nlargest(3, "contribution")["token"].str.startswith("w01").all()


def test_a_record_with_no_known_token_is_scored_and_explained(model):
    cohort = Cohort(["a"], {"notes": [[1]]}, {"notes": ["unheard"]})
    rows = model.contributions(cohort, "a", "rare")
    assert rows["contribution"].sum() == pytest.approx(logit(model.predict_proba(cohort).loc["a", "rare"]), abs=1e-4)


def test_another_hospitals_codes_are_refused(split, model):
    with pytest.raises(InputError, match="knows only"):
        model.predict_proba(Cohort(split.test.patients, split.test.counts, {"notes": "x" + split.test.tokens["notes"]}))


def test_a_model_file_has_no_rare_word_and_nothing_by_patient(split, tmp_path):
    cohort, labels = split.train.select(split.train.patients[:777]), split.labels.head(131)
    planted = cohort.patients.isin(labels.index[labels["common"] == 1][:10])[:, None]
    counts = hstack([cohort.counts["notes"], 5 * planted])
    cohort = Cohort(cohort.patients, {"notes": counts}, {"notes": [*cohort.tokens["notes"], "zebedee"]})
    model = Phenotyper(n_sweeps=4).fit(cohort, labels)
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        text = archive.read("model.json").decode()
        arrays = [name for name in archive.namelist() if name.endswith(".npy")]
        sizes = {n for name in arrays for n in np.load(archive.open(name)).shape}
    assert "w199" in text and "zebedee" not in text and not any(f'"{name}"' in text for name in cohort.patients)
    assert 200 in sizes and not sizes & {777, 131}
    assert load(tmp_path / "model").predict_proba(split.test).equals(model.predict_proba(split.test))


@pytest.mark.parametrize("seed", range(12))
def test_any_tiny_cohort_gets_probabilities(seed):
    rng = np.random.default_rng(seed)
    n, n_tokens = [1, 2, 3, 12][seed % 4], [1, 2, 9][seed % 3]
    counts = rng.poisson(0.7, (n, n_tokens))
    counts[0, 0] += 1
    cohort = Cohort(range(n), {"labs": counts}, {"labs": range(n_tokens)})
    labels = pd.DataFrame({"a": rng.choice([0, 1, np.nan], n), "b": 1.0, "c": np.nan}, cohort.patients)
    scores = Phenotyper(n_sweeps=2).fit(cohort, labels).predict_proba(cohort).to_numpy()
    assert ((scores > 0) & (scores < 1)).all()


def test_labels_that_mean_nothing_give_timid_scores(split):
    """Were any base learner, SS3M's included, judged on labels that it had seen, it would get a large weight."""
    cohort = split.train.select(split.train.patients[:300])
    noise = pd.DataFrame(np.random.default_rng(0).random((300, 8)) < 0.2, cohort.patients, list("abcdefgh"))
    scores = Phenotyper(n_sweeps=20).fit(cohort, noise).predict_proba(split.test)
    assert logit(scores).std().mean() < 0.3


def test_the_ablation_ends_at_phenotyper(split, model):
    steps = dict(ladder(split, split.labels.head(200), n_sweeps=20))
    assert list(steps)[2:] == list(PARTS)
    assert np.allclose(steps[list(PARTS)[-1]], model.predict_proba(split.test), atol=1e-4)
    assert not np.allclose(steps["with SS3M's topics"], steps["with record length"], atol=1e-2)


def test_it_beats_both_regressions_on_real_patients(data):
    split = BenchmarkSplit.read(data / "cohorts" / "eicu", "validation")
    labels = draw_labels(split.labels, 25)
    models = Phenotyper(), Baseline("logistic_tfidf"), Baseline("logistic_l1")
    ours, tfidf, l1 = (split.accuracy(each.fit(split.train, labels).predict_proba(split.test))[:, 0] for each in models)
    assert (ours > tfidf + 0.02).all() and (ours > l1 + 0.03).all()
