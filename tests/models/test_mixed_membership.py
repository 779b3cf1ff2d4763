import numpy as np
import pandas as pd
import pytest
from models.themes import CONDITIONS, simulate
from scipy.sparse import csr_array
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from phenomix import MC3M, SS3M, Cohort, InputError, load
from phenomix.records.labels import read_labels, read_split
from phenomix.study.ss3m.bars import grids, keep_labels, recovery, simulate_bars
from phenomix.study.ss3m.labelled import draw_labels

EVENTS, TRUTH = simulate()
COHORT, LABELS = Cohort.from_events(EVENTS), TRUTH[:40]
NEW_EVENTS, NEW_TRUTH = simulate(seed=1)
NEW = Cohort.from_events(NEW_EVENTS)


@pytest.fixture(scope="module", params=[SS3M, SS3M.published])
def model(request):
    return request.param(6, 200).fit(COHORT, LABELS)


def test_conditions_are_found_in_new_patients(model):
    scores = model.predict_proba(NEW)
    assert list(scores.columns) == CONDITIONS
    assert ((scores >= 0) & (scores <= 1)).all().all()
    # About one chain in six of the paper's procedure settles on the wrong phenotypes.
    refits = [clone(model).set_params(random_state=seed).fit(COHORT, LABELS) for seed in range(7)]
    worst = [roc_auc_score(NEW_TRUTH, refit.predict_proba(NEW), average=None).min() for refit in refits]
    assert {"blocked": min, "published": np.median}[model.procedure](worst) > 0.9


def test_phenotypes_are_distributions_with_the_labelled_first(model):
    notes = model.phenotypes_["notes"]
    assert list(notes.index) == [*sorted(CONDITIONS), "phenotype 4", "phenotype 5", "phenotype 6"]
    assert all(notes.loc[name].idxmax().startswith(name) for name in CONDITIONS)
    assert all(np.allclose(table.sum(axis=1), 1) for table in [*model.phenotypes_.values(), model.transform(NEW)])


def test_a_score_does_not_depend_on_who_else_is_scored(model):
    few = NEW.patients[[3, 77]]
    alone = Cohort.from_events(NEW_EVENTS[NEW_EVENTS["patient_id"].isin(few)])
    pd.testing.assert_frame_equal(model.predict_proba(alone), model.predict_proba(NEW).loc[few], check_exact=True)


def test_order_and_threads_change_nothing(model):
    shuffled = Cohort.from_events(EVENTS.sample(frac=1, random_state=0))
    again = clone(model).set_params(n_jobs=3).fit(shuffled, LABELS.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(again.predict_proba(NEW)[CONDITIONS], model.predict_proba(NEW), check_exact=True)
    assert not clone(model).set_params(random_state=1).fit(COHORT, LABELS).trace_.equals(model.trace_)


def test_another_hospitals_codes_are_refused(model):
    with pytest.raises(InputError, match="knows only 0%"):
        model.predict_proba(Cohort.from_events(NEW_EVENTS.assign(token="x" + NEW_EVENTS["token"])))


def test_notes_are_scored_as_they_were_read_in_fitting(tmp_path):
    def notes(texts):
        return Cohort.from_events(pd.DataFrame({"patient_id": range(len(texts)), "source": "notes", "text": texts}))

    cohort = notes(["Has a frozen shoulder today."] * 20 + ["No frozen shoulder today.", "Frozen food."] * 20)
    seeds = pd.DataFrame({"condition": ["capsulitis"], "token": ["frozen shoulder"]})
    SS3M(3, 20).fit(cohort, seeds=seeds).save(tmp_path / "model")
    model, new = load(tmp_path / "model"), notes(["A frozen shoulder.", "Denies frozen shoulder."])
    known = model.vocabulary_["token"].to_numpy()
    affirmed, negated = (set(known[row > 0]) for row in model.bags(new).counts.toarray())
    assert "frozen shoulder" in affirmed - negated


def test_the_score_is_not_the_records_length():
    scores = SS3M(6, 100).fit(COHORT, LABELS).predict_proba(NEW)
    well = NEW_TRUTH.sum(axis=1) == 0
    lengths = NEW_EVENTS.groupby("patient_id").size()
    assert all(spearmanr(scores[name][well], lengths[well]).statistic > -0.2 for name in CONDITIONS)


def test_one_long_record_does_not_stand_for_its_condition():
    case = LABELS.index[LABELS["gout"] == 1][0]
    rambling = pd.DataFrame({"patient_id": case, "source": "notes", "token": ["word1", "word2"] * 500})
    model = SS3M(6, 2).fit(Cohort.from_events(pd.concat([EVENTS, rambling])), LABELS)
    assert model.phenotypes_["notes"].loc["gout"].filter(like="gout").sum() > 0.5


def test_scores_follow_how_common_each_condition_is_among_the_labels():
    labels = pd.concat([TRUTH[TRUTH["gout"] == 0][:99], TRUTH[TRUTH["gout"] == 1][:1]])
    means = SS3M(6, 50).fit(COHORT, labels).predict_proba(NEW).mean()
    assert means["gout"] < means["sepsis"] / 3


def test_several_chains_agree():
    model = SS3M(4, 2000, 3).fit(COHORT, TRUTH)
    assert model.trace_.shape == (6000, 8)
    assert model.trace_.loc[0, "B*"].iloc[-1] != model.trace_.loc[1, "B*"].iloc[-1]
    assert model.convergence_.loc[["log_likelihood", "B[gout]", "C[gout]"], "r_hat"].max() < 1.1


def test_seeds_stand_in_for_labels():
    seeds = pd.DataFrame(
        {"condition": ["gout", "Sepsis"], "token": ["GOUT1", "sepsis drug"], "source": ["notes", None]}
    )
    scores = SS3M(5, 100).fit(COHORT, seeds=seeds).predict_proba(NEW)
    assert roc_auc_score(NEW_TRUTH[["sepsis", "gout"]], scores[["Sepsis", "gout"]], average=None).min() > 0.9


def test_a_condition_with_no_case_ranks_nobody():
    scores = SS3M(6, 20).fit(COHORT, LABELS.assign(gout=0, asthma=np.nan)).predict_proba(NEW)
    assert scores.nunique().to_dict() == {"sepsis": pytest.approx(300, abs=5), "asthma": 1, "gout": 1}


def test_mc3m_finds_the_conditions_unaided():
    shares = MC3M(6, 200).fit(COHORT).transform(NEW)
    assert all(max(roc_auc_score(NEW_TRUTH[name], shares[p]) for p in shares) > 0.9 for name in CONDITIONS)


@pytest.mark.parametrize("make", [SS3M, SS3M.published, MC3M])
@pytest.mark.parametrize("counts", [[[1]], [[0, 0], [5, 0]], [[100_000, 1], [0, 3], [0, 0]]])
@pytest.mark.parametrize("n_phenotypes", [1, 20])
def test_tiny_and_lopsided_cohorts(make, counts, n_phenotypes):
    counts = np.array(counts)
    names = {"labs": range(counts.shape[1]), "notes": []}
    cohort = Cohort(range(len(counts)), {"labs": counts, "notes": csr_array((len(counts), 0))}, names)
    model = make(n_phenotypes, 4, token_prior=1e-6).fit(cohort, pd.DataFrame({"a": [1]}, ["0"]))
    assert np.allclose(model.transform(cohort).sum(axis=1), 1)
    assert make is MC3M or model.predict_proba(cohort)["a"].between(0, 1).all()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: SS3M(2).fit(COHORT, LABELS), "3 conditions but only 2"),
        (lambda: SS3M(0).fit(COHORT), "n_phenotypes must be"),
        (lambda: SS3M(n_sweeps=1.5).fit(COHORT), "n_sweeps must be"),
        (lambda: SS3M(active_prior=(1, -1)).fit(COHORT), "active_prior must be"),
        (lambda: MC3M(phenotype_prior=0).fit(COHORT), "phenotype_prior must be"),
        (lambda: SS3M().fit(EVENTS), "Cohort.from_events"),
        (lambda: SS3M().predict_proba(COHORT), "not fitted"),
        (lambda: SS3M().fit(COHORT, LABELS.rename(index={"00003": "nobody"})), "not in the events"),
        (lambda: SS3M().fit(COHORT, seeds=pd.DataFrame({"condition": ["a"], "token": ["zz"]})), "no seed of 'a'"),
        (lambda: SS3M(coded=()).fit(COHORT.select(COHORT.patients[:5])), "No token is held by 11"),
        (lambda: SS3M(2000, 10_000_000, 1000).fit(COHORT), r"needs about [\d,.]+ GB"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


@pytest.mark.parametrize("percent", [1, 5])
def test_bars_are_recovered_in_order(percent):
    in_order = []
    for seed in range(20):
        cohort, truth = simulate_bars(seed)
        model = SS3M(10, random_state=seed, n_jobs=1).fit(cohort, keep_labels(truth, percent, seed))
        in_order.append(recovery(grids(model.phenotypes_)).in_order)
    assert in_order.count(10) >= 18


def test_few_labels_rank_real_patients(data):
    folder = data / "cohorts" / "eicu"
    cohort, labels = Cohort.from_events(folder / "events.parquet"), read_labels(folder / "labels.csv")
    split = read_split(folder / "split.csv")
    train, validation = (cohort.select(split.index[split == part]) for part in ("train", "validation"))
    model = SS3M().fit(train, draw_labels(labels.loc[train.patients], 25))
    assert roc_auc_score(labels.loc[validation.patients], model.predict_proba(validation)) > 0.67
