"""The outside programs are given the same posterior as our own samplers."""

import numpy as np
import pandas as pd
import pytest

from phenomix import LatentClassModel
from phenomix.models.diagnostics import ess
from phenomix.simulate.latent_class import optum_like
from phenomix.study.poster import pima_methods
from phenomix.study.poster.comparison import timed_fit
from phenomix.study.poster.comparison_cohort import reference_model
from phenomix.study.poster.peers import jags
from phenomix.study.poster.pima import load


def hubbard():
    return reference_model(), optum_like(400), None


def every_family():
    """A user's table: weights, blanks, and each kind of statement."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(50, 10, 150), "n": rng.integers(1, 3, 150)})
    case = rng.random(150) < 0.3
    table["lab"] = np.where(rng.random(150) < 0.8, rng.normal(100 + 60 * case, 10 + 5 * case).round(), np.nan)
    table["code"] = np.where(rng.random(150) < 0.9, rng.random(150) < 0.1 + 0.6 * case, np.nan)
    table["drug"] = 1 * (rng.random(150) < 0.05 + 0.5 * case)
    priors = ["sensitivity[code] ~ beta(20, 20)", "shift[lab] >= 60", "control_sd ~ uniform(5, 11)"]
    return LatentClassModel(["lab"], ["code", "drug"], ["age"], priors=[*priors, "specificity[drug] = 0.9"]), table, "n"


def indicators_alone():
    rng = np.random.default_rng(1)
    case = rng.random(300) < 0.3
    table = pd.DataFrame({name: 1 * (rng.random(300) < 0.05 + 0.8 * case) for name in "abc"})
    return LatentClassModel(indicators=list("abc")), table, None


@pytest.mark.parametrize("example", [hubbard, every_family, indicators_alone])
@pytest.mark.parametrize(("method", "home"), [("jags", "jags_home"), ("stan_nuts", "peers")])
def test_a_peer_samples_our_latent_class_posterior(example, method, home, request):
    home = request.getfixturevalue(home)
    summaries = []
    for fitter in (method, "hmc"):
        model, table, weights = example()
        assert timed_fit(model, fitter, table, weights, home) > 0
        summaries.append(model.summary_)
    theirs, ours = summaries
    free = ours["sd"] > 0
    np.testing.assert_allclose(theirs["mean"][~free], ours["mean"][~free], rtol=1e-5)  # JAGS prints six digits.
    noise = np.sqrt(1 / theirs["ess"] + 1 / ours["ess"])[free]
    assert ((theirs["mean"] - ours["mean"]).abs()[free] < 4.5 * ours["sd"][free] * noise).all()
    assert np.log(theirs["sd"] / ours["sd"])[free].abs().median() < 2 * noise.median()


@pytest.fixture(scope="module")
def regression():
    x, y = load()
    x = np.column_stack([np.ones(200), (x[:200, :3] - x[:200, :3].mean(axis=0)) / x[:200, :3].std(axis=0)])
    return x, y[:200], pima_methods.OWN["hmc"](x, y[:200], 0)


@pytest.mark.parametrize(("method", "home"), [("jags", "jags_home"), ("stan_nuts", "peers")])
def test_a_peer_samples_our_logistic_posterior(regression, method, home, request):
    x, y, ours = regression
    run = pima_methods.runner(pima_methods.METHODS[method].program, request.getfixturevalue(home))
    [(theirs, _)] = run(method, [pima_methods.Task(x, y, 0, {})])
    noise = np.sqrt(1 / ess(theirs.draws[None]) + 1 / ess(ours.draws[None]))
    assert (np.abs(theirs.mean - ours.mean) < 4 * ours.sd * noise).all()
    np.testing.assert_allclose(theirs.sd, ours.sd, rtol=4 * noise.max())


def test_a_model_that_jags_refuses_is_an_error_with_its_words(jags_home):
    with pytest.raises(ChildProcessError, match="dnowhere"):
        jags.gibbs(jags_home, "model { x ~ dnowhere(0) }", {"unused": 1}, {}, ["x"], 0, 10, 10)


def test_an_environment_without_the_program_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has no bin/jags.*envs/peers\.yaml"):
        jags.gibbs(tmp_path, "", {}, {}, [], 0, 10, 10)
