import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from phenomix.models.phenotyper import regression
from phenomix.models.phenotyper.learners import length, ridge, self_training
from phenomix.models.phenotyper.names import name_matches
from phenomix.models.phenotyper.prevalence import Evidence, estimate_prevalences, intercepts
from phenomix.models.phenotyper.stacking import fit_weights


def test_the_regression_finds_scikit_learns_mode(monkeypatch):
    monkeypatch.setattr(regression, "TOLERANCE", 1e-9)
    rng = np.random.default_rng(0)
    x, sd = rng.poisson(0.5, (300, 12)).astype(np.float32), rng.uniform(0.3, 2, 12).astype(np.float32)
    y = (rng.random((300, 2)) < expit(x[:, :2] - 2)).astype(np.float32)
    weights = rng.choice(np.float32([0, 0.3, 1]), (300, 2))
    found = regression.fit_logistic(csr_array(x), y, weights, lambda w: sd[:, None] ** 2 * w)
    for c in range(2):
        expected = LogisticRegression(tol=1e-8).fit(x * sd, y[:, c], weights[:, c]).coef_[0] * sd
        assert found[:, c] == pytest.approx(expected, abs=0.01)


def test_plenty_of_labels_give_the_true_trust_and_share_it_with_a_condition_that_has_none():
    rng = np.random.default_rng(0)
    scores, true = rng.normal(size=(6000, 5, 3)), np.array([1.2, 0, -0.5])
    outcomes = rng.random((6000, 5)) < expit(scores @ true - 1)
    trust = fit_weights(
        [ridge.PRIOR, self_training.PRIOR, length.PRIOR], scores, outcomes, np.ones((6000, 5)) * [1, 1, 1, 1, 0]
    )
    assert np.abs(trust[:4] - true).max() < 0.12  # three standard errors
    assert np.abs(trust[4] - true).max() < 0.35


def test_intercepts_hit_the_prevalence():
    scores, prevalences = np.random.default_rng(0).gamma(1, 2, 5000), np.array([0.001, 0.03, 0.9])
    assert expit(scores[:, None] + intercepts(scores, prevalences)).mean(axis=0) == pytest.approx(prevalences, rel=0.01)


@pytest.mark.parametrize("design", ["random sample", "picked by label", "picked by score"])
def test_each_design_is_recognised(design):
    rng = np.random.default_rng(0)
    cases = rng.random(20_000) < 0.1
    scores = 3 * rng.normal(3 * cases)  # the log likelihood ratio, but for a constant
    read = {
        "random sample": np.arange(200),
        "picked by label": np.r_[np.flatnonzero(cases)[:50], np.flatnonzero(~cases)[:50]],
        "picked by score": np.r_[np.arange(20), rng.choice(np.argsort(-scores)[:3000], 80, replace=False)],
    }[design]
    evidence = Evidence(scores, scores[read], cases[read] * 1.0, cases[read].sum(), (~cases[read]).sum())
    [(prevalence, basis)] = estimate_prevalences([evidence])
    assert basis == design and 0.1 / 1.5 < prevalence < 0.1 * 1.5


def test_names_hint_at_tokens_with_their_stems():
    hints = name_matches(["diabetic", "renin", "renal", "failure"], ["Diabetes", "Renal failure", "Heart failure"])
    assert hints.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0.5, 0.5]]
