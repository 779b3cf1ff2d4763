"""Each reimplementation against something known without it."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from phenomix.models.logistic import PRIOR_SD, laplace
from phenomix.study.poster import spike_and_slab, variational

SLABS = {
    "normal": (partial(spike_and_slab.normal_slab, sd=0.7), stats.norm(0, 0.7)),
    "laplace": (partial(spike_and_slab.laplace_slab, rate=2.0), stats.laplace(0, 0.5)),
}


def simulate(beta, n, seed=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), rng.normal(0.3, 1, size=(n, len(beta) - 1))])
    return x, (rng.random(n) < expit(x @ beta)).astype(float)


@pytest.mark.parametrize("seed", range(3))
def test_cavi_reaches_the_top_of_the_jaakkola_jordan_bound(seed):
    x, y = simulate([-0.5, 1.5], 40, seed)

    def negative_bound(values):
        mean, root = values[:2], np.array([[values[2], 0], values[3:]])
        xi = np.sqrt((x @ mean) ** 2 + ((x @ root) ** 2).sum(axis=1))
        likelihood = (y - 0.5) @ x @ mean + (log_expit(xi) - xi / 2).sum()
        return (mean @ mean + (root**2).sum()) / (2 * PRIOR_SD**2) - np.log(np.abs(np.diag(root))).sum() - likelihood

    best = minimize(negative_bound, [0, 0, 0.3, 0, 0.3]).x
    fit = variational.cavi(x, y, seed)
    np.testing.assert_allclose([*fit.mean, *fit.sd], [*best[:2], abs(best[2]), np.hypot(*best[3:])], atol=1e-4)


def test_bohnings_bound_is_centred_on_the_mode_and_is_narrower_than_cavi():
    x, y = simulate([-1, 1, 0.5], 200)
    fit = variational.cavi_murphy(x, y, 0)
    np.testing.assert_allclose(fit.mean, laplace(x, y, PRIOR_SD)[0], atol=1e-4)
    assert (fit.sd < variational.cavi(x, y, 0).sd).all()


def test_svi_converges_to_cavi():
    x, y = simulate([-1, 1, 0.5], 200)
    exact, stochastic = variational.cavi(x, y, 0), variational.svi(x, y, 0)
    assert (np.abs(stochastic.mean - exact.mean) < 0.3 * exact.sd).all()
    np.testing.assert_allclose(stochastic.sd, exact.sd, rtol=0.02)


@pytest.mark.parametrize(("name", "pull", "precision"), list(product(SLABS, [-40, 0, 1.5], [0.5, 100])))
def test_a_slabs_update_is_the_maximum_found_by_brute_force(name, pull, precision):
    update, prior = SLABS[name]
    normals = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)

    def divergence(mu, s):
        return -np.log(s * np.sqrt(2 * np.pi * np.e)) - prior.logpdf(mu + s * normals).mean()

    def objective(mu, s):
        return pull * mu - precision * (mu**2 + s**2) / 2 - divergence(mu, s)

    mu, s, kl = update(pull, precision)
    assert kl == pytest.approx(divergence(mu, s), abs=1e-3)
    for step_mu, step_s in [(0.02, 0), (-0.02, 0), (0, 0.02), (0, -0.02)]:
        assert objective(mu + step_mu * s, s + step_s * s) < objective(mu, s)


@pytest.mark.parametrize(("name", "effect"), list(product(SLABS, [0, 0.4, 1])))
def test_spike_and_slab_is_near_the_exact_posterior_and_its_bound_is_below_the_evidence(name, effect):
    update, prior = SLABS[name]
    x, y = simulate([-0.3, effect], 100)
    axis, step = np.linspace(-3, 3, 151, retstep=True)
    likelihood = log_expit((axis[:, None, None] + axis[:, None] * x[:, 1]) * (2 * y - 1)).sum(axis=-1)
    spike = logsumexp(likelihood[:, 75]) + np.log(0.7 * step)
    slab = logsumexp(likelihood + prior.logpdf(axis)) + np.log(0.3 * step**2)
    evidence = np.logaddexp(spike, slab)

    fit = spike_and_slab.optimise(x[:, 1:], y, update, inclusion=0.3)
    assert evidence - 0.5 < fit.bound < evidence
    assert fit.alpha[0] == pytest.approx(np.exp(slab - evidence), abs=0.06)


@pytest.mark.parametrize("method", [spike_and_slab.varbvs, spike_and_slab.sparsevb])
def test_spike_and_slab_drops_the_idle_predictors_and_its_draws_have_its_moments(method):
    truth = [-0.5, 1, 0, 0, -1, 0]
    fit = method(*simulate(truth, 1000), 0)
    np.testing.assert_allclose(fit.mean, truth, atol=0.2)
    assert list((fit.draws != 0).mean(axis=0) > 0.5) == [value != 0 for value in truth]
    assert (np.abs(fit.draws.mean(axis=0) - fit.mean) < 4 * fit.sd / np.sqrt(len(fit.draws))).all()
    np.testing.assert_allclose(fit.draws.std(axis=0), fit.sd, atol=0.005)
