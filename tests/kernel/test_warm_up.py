"""The passes of expected counts, against the same steps in NumPy."""

import numpy as np
import pytest
from kernel.joint import records_of

from phenomix import _kernel

SIZES = [45, 0, 25]


def job(n_patients, n_phenotypes):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.4, (n_patients, sum(SIZES)))
    state = {
        "activations": rng.integers(4, size=(n_patients, n_phenotypes)),
        "strengths": np.r_[np.full(n_phenotypes, 2), 0.1],
        "theta": rng.uniform(0.1, 2, (n_patients, n_phenotypes)),
        "token_counts": rng.gamma(1, size=(sum(SIZES), n_phenotypes)),
        "n_sweeps": 0,
    }
    return counts, np.full(state["token_counts"].shape, 0.05), state


def phi_of(token_counts, prior):
    return np.vstack([rows / rows.sum(axis=0) for rows in np.split(token_counts + prior + 0.1, [SIZES[0]])])


def test_a_pass_over_one_minibatch_is_a_step_of_em():
    counts, prior, state = job(20, 19)
    theta, phi = state["theta"], phi_of(state["token_counts"], prior)
    for _ in range(2):
        log_likelihood = (counts * np.log(theta @ phi.T / theta.sum(axis=1, keepdims=True))).sum()
        expected = theta * ((counts / (theta @ phi.T)) @ phi)
        theta = np.where(state["activations"] & 1, 2, 0.1) + expected**2 / (expected + 1)
    token_counts = phi * ((counts / (theta @ phi.T)).T @ theta)

    warm_up = _kernel.WarmUp(records_of(counts, SIZES), prior, state, 1, 1)
    assert warm_up.sweep() == pytest.approx(log_likelihood, rel=1e-5)
    assert warm_up.state()["theta"] == pytest.approx(theta, rel=1e-4)
    assert warm_up.phi() == pytest.approx(phi_of(token_counts, prior), rel=1e-4)


def outcome(n_threads, n_phenotypes, pause=None):
    counts, prior, state = job(600, n_phenotypes)
    records, trace = records_of(counts, SIZES), []
    warm_up = _kernel.WarmUp(records, prior, state, 4, n_threads)
    for number in range(4):
        if number == pause:
            warm_up = _kernel.WarmUp(records, prior, warm_up.state(), 4, n_threads)
        trace.append(warm_up.sweep())
    state = warm_up.state()
    return state | {"trace": trace, "z": _kernel.draw_assignments(records, state["theta"], warm_up.phi(), 0, n_threads)}


@pytest.mark.parametrize("n_phenotypes", [5, 210])
def test_minibatches_give_one_result(n_phenotypes, monkeypatch):
    expected = outcome(1, n_phenotypes)
    assert expected["trace"][-1] > expected["trace"][0]
    np.testing.assert_equal(outcome(5, n_phenotypes, pause=2), expected)
    for path in _kernel.vector_paths():
        monkeypatch.setenv("PHENOMIX_VECTOR_PATH", path)
        np.testing.assert_equal(outcome(1, n_phenotypes), expected)


@pytest.mark.parametrize("name", ["activations", "strengths", "theta", "token_counts"])
def test_bad_states_are_refused(name):
    counts, prior, sound = job(3, 4)
    for fault in (np.full(sound[name].shape, 4 if name == "activations" else np.nan), sound[name][:-1]):
        with pytest.raises(ValueError, match="must"):
            _kernel.WarmUp(records_of(counts, SIZES), prior, sound | {name: fault}, 1, 1)
