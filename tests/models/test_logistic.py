import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit, softmax
from sklearn.base import clone

from phenomix.io.errors import InputError
from phenomix.models.diagnostics import ess_mean
from phenomix.models.logistic import BayesianLogisticRegression, log_posterior, sample
from phenomix.models.store import load


def patients(n=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"glucose": rng.normal(100, 20, n), "age": rng.normal(50, 10, n)})
    return table, rng.random(n) < expit(-6 + 0.05 * table["glucose"])


@pytest.mark.parametrize("separated", [False, True])
def test_draws_match_the_posterior_by_quadrature(separated):
    """Twelve rows give a lopsided posterior, and separation one that only the prior holds."""
    x = np.column_stack([np.ones(12), np.linspace(-1.5, 1.5, 12)])
    y = np.array([0, 0, 0, 0, 0, 0, 0, 1, separated, 1, 1, 1], float)
    grid = np.stack(np.meshgrid(*[np.linspace(-20, 20, 301)] * 2), axis=-1).reshape(-1, 2)
    weights = softmax(log_expit(grid @ x.T * (2 * y - 1)).sum(axis=1) - (grid**2).sum(axis=1) / 20)

    chains = sample(x, y, seed=1, n_draws=2000)
    for power in (1, 2):
        values = chains**power
        error = values.mean(axis=(0, 1)) - weights @ grid**power
        assert (np.abs(error) < 4 * values.std(axis=(0, 1)) / np.sqrt(ess_mean(values))).all()


@pytest.mark.parametrize("seed", range(5))
def test_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    x, y, beta = rng.normal(size=(20, 3)), rng.integers(2, size=20), rng.normal(size=3) * 10.0 ** (seed - 1)
    slopes = [
        (log_posterior(beta + h, x, y, 2)[0] - log_posterior(beta - h, x, y, 2)[0]) / 2e-5 for h in 1e-5 * np.eye(3)
    ]
    np.testing.assert_allclose(log_posterior(beta, x, y, 2)[1], slopes, rtol=1e-5, atol=1e-6)


def test_summary_is_in_the_tables_own_units():
    model = BayesianLogisticRegression().fit(*patients(2000))
    summary = model.summary_.set_index("variable")
    assert (np.abs(summary["mean"] - [-6, 0.05, 0]) < 3 * summary["sd"]).all()
    assert summary.loc["glucose", "lower"] > 0.04
    assert (summary["r_hat"] < 1.02).all()


def test_units_do_not_change_the_probabilities():
    table, outcome = patients()
    converted = table.assign(glucose=table["glucose"] / 18e3, age=table["age"] * 365 + 1e6)
    first, second = (BayesianLogisticRegression().fit(t, outcome).predict_proba(t) for t in (table, converted))
    np.testing.assert_allclose(first, second, atol=0.01)


def test_row_order_cloning_and_saving_change_nothing(tmp_path):
    table, outcome = patients()
    model = BayesianLogisticRegression(n_draws=200).fit(table, outcome)
    clone(model).fit(table[::-1], outcome[::-1]).save(tmp_path / "model")
    pd.testing.assert_series_equal(
        load(tmp_path / "model").predict_proba(table[["age", "glucose"]]), model.predict_proba(table)
    )


def test_an_outcome_series_is_matched_to_rows_by_its_index():
    table, outcome = patients()
    first, second = (BayesianLogisticRegression(n_draws=200).fit(table, y) for y in (outcome, outcome[::-1]))
    pd.testing.assert_frame_equal(first.summary_, second.summary_)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, y: (t.assign(age=3), y), "'age' has the same value"),
        (lambda t, y: (t.assign(age=t["age"].mask(t.index == 4)), y), "'age' is not a number in row 5"),
        (lambda t, y: (t.assign(age="old"), y), "'age' is not a number in row 1"),
        (lambda t, y: (t, y + 1), "1 or 0"),
        (lambda t, y: (t, y[1:]), "300 rows"),
        (lambda t, y: (t, y.set_axis(y.index + 1)), "300 rows"),
        (lambda t, y: (t[:0], y[:0]), "0 rows"),
    ],
)
def test_bad_input_is_named(spoil, message):
    with pytest.raises(InputError, match=message):
        BayesianLogisticRegression().fit(*spoil(*patients()))


def test_predicting_needs_every_predictor():
    table, outcome = patients()
    with pytest.raises(InputError, match="lacks age"):
        BayesianLogisticRegression(n_draws=100).fit(table, outcome).predict_proba(table[["glucose"]])
