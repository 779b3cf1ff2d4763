"""Each method against posteriors that are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import betaln, gammaln, softmax

from phenomix import LatentClassModel
from phenomix.models.latent_class.settings import PLACES
from phenomix.models.latent_class.variational import pareto_smooth


def effective_draws(model, row):
    return row.get("ess", 1000 * model.diagnostics_.get("importance_efficiency", 1))


def assert_posterior(model, exact):
    """The mean and both ends of the interval, each within four Monte Carlo errors."""
    for key, law in exact.items():
        row = model.summary_.set_index(["quantity", "variable"]).loc[key]
        # HMC's draws can be better than independent for a mean, but not for a tail.
        n = min(effective_draws(model, row), 2000)
        assert abs(row["mean"] - law.mean()) < 4 * law.std() / np.sqrt(n), key
        tails = law.cdf([row["lower"], row["upper"]]) - [0.025, 0.975]
        assert np.abs(tails).max() < 4 * np.sqrt(0.025 * 0.975 / n), key


@pytest.mark.parametrize("method", ["vb", "hmc", "cavi"])
def test_known_statuses_give_beta_posteriors(method):
    table = pd.DataFrame({"status": [1, 1, 0, 0], "code": [1, 0, 1, 0], "n": [14, 6, 1, 179]})
    model = LatentClassModel(indicators=["code"], known="status", method=method, priors=["sensitivity ~ beta(3, 7)"])
    model.fit(table, sample_weight="n")
    assert model.method_ == method
    exact = {
        ("prevalence", ""): stats.beta(21, 181),
        ("sensitivity", "code"): stats.beta(17, 13),
        ("specificity", "code"): stats.beta(180, 2),
    }
    assert_posterior(model, exact)


@pytest.mark.parametrize("method", ["vb", "hmc"])
def test_a_bounded_shift_is_a_truncated_normal(method):
    lab = np.random.default_rng(0).normal(100, 10, 50) + np.repeat([0, 20], [40, 10])
    table = pd.DataFrame({"lab": lab, "status": np.repeat([0, 1], [40, 10])})
    priors = ["control_mean = 100", "control_sd = 10", "sd_ratio = 1", "shift ~ normal(15, 5)", "shift >= 17"]
    model = LatentClassModel(["lab"], known="status", method=method, priors=priors, plain=True).fit(table)
    variance = 1 / (1 / 25 + 10 / 100)
    mean, sd = variance * (15 / 25 + (lab[40:] - 100).sum() / 100), np.sqrt(variance)
    assert_posterior(model, {("shift", "lab"): stats.truncnorm((17 - mean) / sd, np.inf, mean, sd)})


@pytest.mark.parametrize("method", ["vb", "hmc"])
def test_two_tests_match_the_sum_over_every_split_of_the_counts(method):
    counts, results = np.array([20, 3, 15, 22]), np.array([[1, 1], [1, 0], [0, 1], [0, 0]])
    cases = np.indices(counts + 1).reshape(4, -1).T
    controls = counts - cases
    betas = {("prevalence", ""): (1 + cases.sum(1), 1 + controls.sum(1))}
    for name, yes in zip("ab", results.T, strict=True):
        betas["sensitivity", name] = 8 + cases @ yes, 4 + cases @ (1 - yes)
        betas["specificity", name] = 18 + controls @ (1 - yes), 2 + controls @ yes
    weights = softmax(sum(betaln(*beta) for beta in betas.values()) - gammaln([cases + 1, controls + 1]).sum((0, 2)))

    priors = ["sensitivity ~ beta(8, 4)", "specificity ~ beta(18, 2)"]
    model = LatentClassModel(indicators=["a", "b"], method=method, priors=priors)
    summary = model.fit(pd.DataFrame(results, columns=["a", "b"]), sample_weight=counts).summary_
    for key, (a, b) in betas.items():
        row = summary.set_index(["quantity", "variable"]).loc[key]
        mean = weights @ (a / (a + b))
        sd = np.sqrt(weights @ (a * (a + 1) / (a + b) / (a + b + 1)) - mean**2)
        error = 4 * sd / np.sqrt(min(effective_draws(model, row), 2000))
        assert row[["mean", "sd"]].tolist() == pytest.approx([mean, sd], abs=error)


def test_a_prior_on_prevalence_is_on_the_cohort_and_not_the_intercept():
    """The code is a coin, so the posterior is the prior."""
    table = pd.DataFrame({"code": np.arange(60) % 2, "age": np.arange(60.0)})
    priors = ["sensitivity = 0.5", "specificity = 0.5", "prevalence ~ beta(4, 16)", "covariate_effect ~ normal(.1,.02)"]
    model = LatentClassModel([], ["code"], ["age"], priors=priors).fit(table)
    assert_posterior(model, {("prevalence", ""): stats.beta(4, 16), ("covariate_effect", "age"): stats.norm(0.1, 0.02)})


def test_mle_gives_the_proportions_and_a_likelihood_ratio_interval_at_the_edge():
    table = pd.DataFrame({"status": [1, 1, 0], "code": [1, 0, 0], "n": [30, 20, 150]})
    model = LatentClassModel(indicators=["code"], known="status", method="mle", n_draws=40_000)
    summary = model.fit(table, sample_weight="n").summary_
    assert summary["mean"][:3].tolist() == pytest.approx([0.25, 0.6, 1], abs=1e-4)
    assert 1 - summary.loc[2, "lower"] == pytest.approx(1 - np.exp(-(1.96**2) / 2 / 150), rel=0.06)


@pytest.mark.parametrize("indicators", [["insulin", "metformin"], []])
@pytest.mark.parametrize("prior", ["prevalence ~ beta(2, 9)", "eta ~ uniform(-3, 3)"])
def test_the_posterior_gradient_matches_finite_differences(table, indicators, prior):
    priors = [prior, "shift[glucose] >= 5", "control_variance[hba1c] ~ inverse_gamma(2, 1)", "sd_ratio[glucose] = 2"]
    model = LatentClassModel(["glucose", "hba1c"], indicators, dict.fromkeys(PLACES, "age"), priors=priors)
    posterior = model.posterior(table[:400]).varied(penalised=True)
    points = np.random.default_rng(1).normal(0, 0.5, (6, posterior.size))
    assert set(np.sign(posterior.contrast(posterior.theta(points)))) == {-1, 1}
    steps = 1e-5 * np.eye(posterior.size)
    for u in points:
        differences = (posterior(u + steps)[0] - posterior(u - steps)[0]) / 2e-5
        np.testing.assert_allclose(posterior(u[None], True)[1][0], differences, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("k", [0.2, 0.9])
def test_pareto_smoothing_finds_the_tail(k):
    weights, found = pareto_smooth(np.log(stats.genpareto(k).rvs(40_000, np.random.default_rng(0))))
    assert weights.sum() == pytest.approx(1)
    assert found == pytest.approx(k, abs=3 * (1 + k) / np.sqrt(600))
