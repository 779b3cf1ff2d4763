import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz
from scipy.signal import lfilter

from phenomix.models.diagnostics import ess, ess_mean, r_hat


def autoregressive(correlation, n=1000):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(4, n, 3)), axis=1)


CHAINS = {
    "independent": autoregressive(0),
    "slow": autoregressive(0.9),
    "antithetic": autoregressive(-0.5),
    "odd length": autoregressive(0.5, 101),
    "heavy tails": np.random.default_rng(1).standard_cauchy((4, 1000, 3)),
    "one narrow": autoregressive(0) * np.array([1 / 3, 1, 1, 1])[:, None, None],
    "one shifted": autoregressive(0.5) + np.array([1, 0, 0, 0])[:, None, None],
    "tied": autoregressive(0.5).round(),
}


@pytest.mark.parametrize("kind", CHAINS)
def test_diagnostics_match_arviz(kind):
    draws, axes = CHAINS[kind], {"chain_axis": 0, "draw_axis": 1}
    assert r_hat(draws) == pytest.approx(arviz.rhat(draws, **axes), rel=1e-9)
    # Where the autocorrelation never dies out, ArviZ leaves out the last few lags.
    assert ess(draws) == pytest.approx(arviz.ess(draws, **axes), rel=0.01)
    assert ess_mean(draws) == pytest.approx(arviz.ess(draws, method="mean", **axes), rel=0.01)


def test_diagnostics_match_theory():
    assert ess(autoregressive(0.8, 20_000)) == pytest.approx([80_000 * 0.2 / 1.8] * 3, rel=0.1)
    assert r_hat(CHAINS["independent"]).max() < 1.01 < 1.1 < r_hat(CHAINS["one narrow"]).min()


@pytest.mark.filterwarnings("error")
def test_chains_that_do_not_move():
    apart = np.zeros((4, 100, 1)) + np.array([0, 0, 0.1, 0.1])[:, None, None]
    assert r_hat(apart) == np.inf
    assert ess(apart) < 5
    for diagnostic in (r_hat, ess, ess_mean):
        assert np.isnan(diagnostic(np.full((4, 100, 1), 0.1)))
        assert np.isnan(diagnostic(autoregressive(0, 3))).all()
