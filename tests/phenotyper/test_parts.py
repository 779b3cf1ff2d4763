import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from phenomix import Phenotyper
from phenomix.models.phenotyper import regression
from phenomix.models.phenotyper.learners import length, ridge, self_training
from phenomix.models.phenotyper.prevalence import intercepts
from phenomix.models.phenotyper.stacking import HeldOut, fit_weights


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


def test_plenty_of_labels_give_the_true_weights_and_share_it_with_a_condition_that_has_none():
    rng = np.random.default_rng(0)
    scores, true = rng.normal(size=(6000, 5, 3)), np.array([1.2, 0, -0.5])
    outcomes = rng.random((6000, 5)) < expit(scores @ true - 1)
    weights = fit_weights(
        [ridge.PRIOR, self_training.PRIOR, length.PRIOR],
        HeldOut(scores, outcomes, np.ones((6000, 5)) * [1, 1, 1, 1, 0], np.zeros((6000, 5))),
    )
    assert np.abs(weights[:4] - true).max() < 0.12  # three standard errors
    assert np.abs(weights[4] - true).max() < 0.35


def test_intercepts_hit_the_prevalence():
    scores, prevalences = np.random.default_rng(0).gamma(1, 2, 5000), np.array([0.001, 0.03, 0.9])
    assert expit(scores[:, None] + intercepts(scores, prevalences)).mean(axis=0) == pytest.approx(prevalences, rel=0.01)


def test_a_folds_topics_do_not_depend_on_its_labels(split, monkeypatch):
    """The fitted phenotypes do, so nothing of them may reach a fold."""
    found, labels = [], split.labels[:200]

    def first_fifty(task, topics_without, *_):
        found.append(topics_without(np.arange(len(split.train)) < 50))
        raise StopIteration

    monkeypatch.setattr("phenomix.models.phenotyper.training.cross_validate", first_fifty)
    for turned in (slice(0), slice(50), slice(50, 100)):
        changed = labels.copy()
        changed[turned] = 1 - labels[turned]
        with pytest.raises(StopIteration):
            Phenotyper(6, 4, encoder="none").fit(split.train, changed)
    assert (found[0] == found[1]).all() and (found[0] != found[2]).any()
