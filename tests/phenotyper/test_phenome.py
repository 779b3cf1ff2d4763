"""Many conditions from code lists, on simulated records."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.sparse import issparse

from phenomix import InputError, Phenotyper, load
from phenomix.cli.main import main
from phenomix.models.phenotyper import training
from phenomix.models.phenotyper.accuracy import ranks_among
from phenomix.simulate.silver import simulate_phenome

COHORT, SEEDS, TRUTH = simulate_phenome(6000, 12)
LISTS = SEEDS.rename(columns={"token": "code"})


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, limit in {"BLOCK": 5, "MOST_PHENOTYPES": 8, "MOST_PATIENTS": 4000}.items():
        monkeypatch.setattr(training, name, limit)


def fit(labels=None, **given):
    return Phenotyper(4, 2, n_jobs=2).fit(COHORT, labels, code_lists=LISTS, **given)


def test_each_list_is_a_silver_label_and_the_weights_are_sparse():
    model = fit()
    scores, truth = model.predict_proba(COHORT), TRUTH.sparse.to_dense()
    common = truth.columns[truth.sum() >= 30]
    for name in common:
        assert ranks_among(scores[name][truth[name] == 1], scores[name][truth[name] == 0]).mean() > 0.85
    assert np.abs(np.log(scores.mean() / truth.mean()))[common].median() < np.log(1.5)
    assert set(model.prevalence_["basis"]) == {"seeds"} and len(model.classifiers_) == 3
    of_tokens = [score for part in model.classifiers_ for score in part.learners.values() if score.block != "lengths"]
    assert all(issparse(score.weights) for score in of_tokens)


def test_the_parts_give_the_scores_of_the_whole():
    labels = TRUTH[["C0003"]].sparse.to_dense()[:500]
    parts = pd.concat([fit(labels, part=(number, 2)).predict_proba(COHORT) for number in (1, 2)], axis="columns")
    whole = fit(labels).predict_proba(COHORT)
    pd.testing.assert_frame_equal(parts[whole.columns], whole, check_exact=True)
    assert parts.shape == whole.shape
    with pytest.raises(InputError, match="no part 3 of 2"):
        fit(part=(3, 2))


def test_the_commands_write_the_long_form(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    vocabulary = COHORT.vocabulary()
    cells = COHORT.matrix(vocabulary).tocoo()
    events = vocabulary.iloc[cells.col][["source", "token"]].assign(
        patient_id=COHORT.patients[cells.row], count=cells.data
    )
    events.to_parquet("events.parquet")
    pd.concat([LISTS, pd.DataFrame({"condition": ["unseen"], "code": ["Z99.9"]})]).to_csv("lists.csv", index=False)
    for command in (
        "fit events.parquet --code-lists lists.csv --sweeps 2 -o model",
        "predict model events.parquet --above 0.5 -o long.csv",
    ):
        assert CliRunner().invoke(main, command.split()).exit_code == 0
    assert "1 of the 13 code lists match no patient" in caplog.text
    model = load("model")
    wide, long = model.predict_proba(COHORT).stack(), pd.read_csv("long.csv")
    assert list(long) == ["patient_id", "condition", "probability"]
    assert long.set_index(["patient_id", "condition"])["probability"].to_dict() == pytest.approx(
        wide[wide > 0.5].to_dict()
    )
    assert model.predict_proba(COHORT, ["c0007"])["C0007"].equals(wide.unstack()["C0007"])
