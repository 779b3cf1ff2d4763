"""The posterior under each kind of column and extension, against a conjugate one or one summed on a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit, ndtr, ndtri, softmax

from phenomix import LatentClassModel

pytestmark = pytest.mark.parametrize("method", ["vb", "hmc"])


def assert_moments(model, key, mean, sd):
    """Within four Monte Carlo errors."""
    row = model.summary_.set_index(["quantity", "variable"]).loc[key]
    n = min(row.get("ess", 1000 * model.diagnostics_.get("importance_efficiency", 1)), 2000)
    assert row[["mean", "sd"]].tolist() == pytest.approx([mean, sd], abs=4 * sd / np.sqrt(n)), key


def assert_on_grid(model, log_density, values):
    weights = softmax(log_density)
    for key, value in values.items():
        mean = np.sum(weights * value)
        assert_moments(model, key, mean, np.sqrt(np.sum(weights * (value - mean) ** 2)))


def test_an_item_is_dirichlet(method):
    table = pd.DataFrame({"item": [1, 2, 3, 4], "n": [12, 1, 30, 5]})
    model = LatentClassModel(indicators=["item"], n_classes=1, method=method).fit(table, sample_weight="n")
    for level, n in table.itertuples(index=False):
        law = stats.beta(1 + n, 51 - n)
        assert_moments(model, ("probability", f"item={level}:class 1"), law.mean(), law.std())


def test_the_shares_of_three_distinct_classes_are_dirichlet(method):
    table = pd.DataFrame({"lab": np.random.default_rng(0).normal(np.repeat([0, 30, 60], [40, 20, 8]))})
    model = LatentClassModel(["lab"], n_classes=3, method=method, plain=True).fit(table)
    for k, n in enumerate([40, 20, 8], 1):
        law = stats.beta(1 + n, 70 - n)
        assert_moments(model, ("prevalence", f"class {k}"), law.mean(), law.std())


def test_an_ordinal_item(method):
    counts = np.array([15, 6, 3])
    model = LatentClassModel(ordinal=["grade"], n_classes=1, method=method)
    model.fit(pd.DataFrame({"grade": [1, 2, 3]}), sample_weight=counts)
    a, b = np.meshgrid(*[np.linspace(-7, 5, 150)] * 2)
    p = softmax([0 * a, a, a + b], axis=0)
    log_density = np.tensordot(counts, np.log(p), 1) - (a**2 + b**2) / 2 / 2.5**2
    assert_on_grid(model, log_density, {("probability", f"grade={i + 1}:class 1"): p[i] for i in range(3)})


def test_a_negative_binomial_count(method):
    visits = np.random.default_rng(0).negative_binomial(1, 0.2, 60)
    model = LatentClassModel(counts=["visits"], n_classes=1, method=method, n_draws=8000).fit(
        pd.DataFrame({"visits": visits})
    )
    log_mean, log_dispersion = np.meshgrid(np.linspace(0, 3, 80), np.linspace(-2.5, 2, 80))
    mean, size = np.exp(log_mean), np.exp(-log_dispersion)
    log_density = stats.nbinom.logpmf(visits[:, None, None], size, size / (size + mean)).sum(axis=0)
    log_density += stats.norm.logpdf(log_mean, 0, 3) + stats.norm.logpdf(log_dispersion, -0.5, 1.5)
    assert_on_grid(
        model, log_density, {("mean_count", "visits:class 1"): mean, ("dispersion", "visits:class 1"): 1 / size}
    )


def test_a_censored_skewed_biomarker(method):
    """With the median, scale and power fixed, the skew and the tail weight are left."""
    lab = np.random.default_rng(0).lognormal(1, 0.5, 80).round(3)
    table = pd.DataFrame({"lab": np.where(lab < 1.8, "<1.8", lab.astype(str))})
    priors = ["mean = 2.7", "sd = 1.3", "power = 0.5"]
    model = LatentClassModel(["lab"], n_classes=1, method=method, priors=priors, skewed=["lab"], plain=True).fit(table)
    skew, log_tail = np.meshgrid(np.linspace(-3, 5, 100), np.linspace(-2.5, 2.5, 100))
    tail = np.exp(log_tail)

    def cdf(y):
        r = 2.7 * ((y / 2.7) ** 0.5 - 1) / 0.5 / 1.3
        return ndtr(3 * np.sinh(tail * np.arcsinh(np.sinh(skew / tail) + r / 3 * np.cosh(skew / tail) / tail) - skew))

    log_density = sum(np.log((cdf(1.8) if y < 1.8 else cdf(y + 1e-4) - cdf(y - 1e-4)).clip(1e-300)) for y in lab)
    log_density += stats.norm.logpdf(skew, 0, 1.5) + stats.norm.logpdf(log_tail, 0, 0.8)
    assert_on_grid(model, log_density, {("skew", "lab:class 1"): skew, ("tail_weight", "lab:class 1"): tail})


def test_a_pair_of_biomarkers_is_bivariate_normal(method):
    labs = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 30)
    model = LatentClassModel(
        ["a", "b"], n_classes=1, method=method, priors=["mean = 0", "sd = 1"], pairs=[("a", "b")], plain=True
    )
    model.fit(pd.DataFrame(labs, columns=["a", "b"]))
    slope = np.linspace(-1, 3, 200)
    log_density = [
        stats.multivariate_normal([0, 0], [[1, r], [r, 1]]).logpdf(labs).sum() for r in slope / np.hypot(1, slope)
    ]
    assert_on_grid(model, log_density + stats.norm.logpdf(slope, 0, 1.5), {("pair_slope", "a, b:class 1"): slope})


PAIRS, COUNTS = pd.DataFrame({"a": [1, 1, 0, 0], "b": [1, 0, 1, 0]}), np.array([14, 9, 5, 40])


def test_a_pair_of_indicators(method):
    """Exact Dirichlet draws of the cells, reweighted by the prior on margins and odds ratio and by its Jacobian."""
    model = LatentClassModel(indicators=["a", "b"], n_classes=1, method=method, pairs=[("a", "b")], plain=True)
    model.fit(PAIRS, sample_weight=COUNTS)
    cells = np.random.default_rng(0).dirichlet(1 + COUNTS, 200_000).T
    log_ratio = [1, -1, -1, 1] @ np.log(cells)
    log_weights = stats.norm.logpdf(log_ratio, 1, 2.5) + np.log((1 / cells).sum(axis=0))
    assert_on_grid(model, log_weights, {("probability", "a:class 1"): cells[:2].sum(axis=0)})
    weights = softmax(log_weights)
    limits = model.summary_.set_index("quantity").loc["pair_odds_ratio", ["lower", "upper"]].to_numpy(float)
    assert [weights @ (log_ratio < np.log(limit)) for limit in limits] == pytest.approx([0.025, 0.975], abs=0.02)


def test_a_random_effect_is_a_tetrachoric_correlation(method):
    priors = ["probability[b:class 1] = 0.3"]
    model = LatentClassModel(
        indicators=["a", "b"], n_classes=1, method=method, priors=priors, random_effect=True, plain=True
    )
    model.fit(PAIRS, sample_weight=COUNTS)
    rate, loading = np.meshgrid(expit(np.linspace(logit(0.1), logit(0.7), 60)), np.linspace(0.01, 2.2, 60))
    # Plackett's (1954) identity: the derivative of the bivariate normal cdf in the correlation is its density.
    x, y, r = ndtri(rate), ndtri(0.3), loading**2 / (1 + loading**2) * (np.arange(50)[:, None, None] + 0.5) / 50
    density = np.exp(-(x**2 - 2 * r * x * y + y**2) / 2 / (1 - r**2)) / (2 * np.pi * np.sqrt(1 - r**2))
    both = 0.3 * rate + (density * 2 * r[0]).sum(axis=0)
    log_density = np.tensordot(COUNTS, np.log([both, rate - both, 0.3 - both, 0.7 - rate + both]), 1)
    log_density += np.log(rate * (1 - rate)) + stats.norm.logpdf(loading, 0.5, 0.3)
    assert_on_grid(model, log_density, {("loading", "class 1"): loading, ("probability", "a:class 1"): rate})
