"""Whatever the kernel is given, it answers with sound numbers or an exception, the same on any threads and path."""

import signal
import threading

import numpy as np
import pytest
from kernel.joint import OBSERVED, records_of, sampler_of, state_of

from phenomix import _kernel

PRIORS = (1, 9, 10, 0.5, 1, 0.05)
KINDS = ("blocked", "mc3m", "sparse", "sparse mc3m", "collapsed")


def random_job(rng):
    """Small, with empty patients, empty sources, one token, one phenotype, huge counts and extreme priors."""
    sizes = rng.choice([0, 1, 3, 70], rng.integers(1, 4))
    n_patients, n_phenotypes = rng.choice([0, 1, 2, 40]), rng.choice([1, 2, 16, 17, 200])
    counts = rng.poisson(rng.choice([0, 0.1, 2]), (n_patients, sizes.sum())) * rng.integers(2, size=(n_patients, 1))
    if counts.size and rng.random() < 0.2:
        counts[0, 0] = 30_000
    extreme = [1e-8, 1e-3, 1, 1e3, 1e6]
    state = state_of(
        counts,
        n_phenotypes,
        activations=rng.integers(4, size=(n_patients, n_phenotypes)),
        strengths=rng.choice(extreme, n_phenotypes + 1),
        phi=rng.random((sizes.sum(), n_phenotypes)).round(),
    )
    return counts, records_of(counts, sizes), rng.choice(extreme, 6), rng.choice([1e-6, 0.1, 1e6]), state


@pytest.mark.parametrize("kind", KINDS)
def test_odd_cohorts_give_sound_states(kind):
    for seed in range(80):
        counts, records, priors, gamma, start = random_job(np.random.default_rng(seed))
        sampler = sampler_of(kind, records, priors, gamma, start, seed, 1 + seed % 3)
        assert np.isfinite([sampler.sweep(keep=sweep == 3) for sweep in range(4)]).all()
        state = sampler.state()
        assert all(np.isfinite(values).all() for values in state.values())
        assert (state["kept_counts"].sum(axis=1) == counts.sum(axis=0)).all()
        held = start["activations"] & OBSERVED > 0
        assert (state["activations"][held] == start["activations"][held]).all()
        sampler_of(kind, records, priors, gamma, state)  # Any state that is reached can be resumed.


def test_odd_cohorts_warm_up_soundly():
    for seed in range(80):
        counts, records, _, gamma, state = random_job(np.random.default_rng(seed))
        state |= {"theta": np.ones(state["activations"].shape), "token_counts": state["phi"]}
        warm_up = _kernel.WarmUp(records, np.full(state["phi"].shape, gamma), state, 3, 1 + seed % 3)
        assert np.isfinite([warm_up.sweep() for _ in range(3)]).all()
        z = _kernel.draw_assignments(records, warm_up.state()["theta"], warm_up.phi(), seed, 2)
        assert len(z) == counts.sum() and (z < state["phi"].shape[1]).all()


def test_odd_cohorts_give_sound_scores():
    for seed in range(80):
        rng = np.random.default_rng(seed)
        counts, records, _, _, state = random_job(rng)
        phi, strengths = state["phi"], state["strengths"]
        prevalences = rng.choice([0, 0.2, 1], phi.shape[1])
        chances = _kernel.activation_probabilities(records, phi, strengths, prevalences, 3, seed, 2)
        assert ((chances >= 0) & (chances <= 1)).all()
        expected = _kernel.expected_counts(records, phi, strengths[:-1], 3, 2)
        assert expected.sum(axis=1) == pytest.approx(counts.sum(axis=1), rel=1e-4)


def test_the_longest_record():
    counts = [[_kernel.MAX_RECORD_LENGTH]]
    sampler = sampler_of("blocked", records_of(counts), PRIORS, 0.1, state_of([[0]], 3))
    assert np.isfinite(sampler.sweep(keep=True))
    assert sampler.state()["patient_counts"].sum() == _kernel.MAX_RECORD_LENGTH


def outcome(kind, n_threads, n_phenotypes, pause=None):
    counts = np.random.default_rng(0).poisson(0.2, (400, 200)) * (1 + 60 * (np.arange(200) == 0))
    records = records_of(counts, [130, 70])
    sampler = sampler_of(kind, records, PRIORS, 0.1, state_of(counts, n_phenotypes), 7, n_threads)
    trace = []
    for sweep in range(6):
        if sweep == pause:
            sampler = sampler_of(kind, records, PRIORS, 0.1, sampler.state(), 7, n_threads)
        trace.append(sampler.sweep(keep=sweep > 2))
    phi, strengths = sampler.kept_counts() / 1e6, sampler.strengths()
    return sampler.state() | {
        "trace": trace,
        "expected": _kernel.expected_counts(records, phi, strengths[:-1], 3, n_threads),
        "chances": _kernel.activation_probabilities(records, phi, strengths, sampler.prevalences(), 2, 0, n_threads),
    }


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_phenotypes", [5, 40, 210])
def test_one_seed_gives_one_result(kind, n_phenotypes, monkeypatch):
    expected = outcome(kind, 1, n_phenotypes)
    np.testing.assert_equal(outcome(kind, 5, n_phenotypes), expected)
    np.testing.assert_equal(outcome(kind, 2, n_phenotypes, pause=2), expected)
    for path in _kernel.vector_paths():
        monkeypatch.setenv("PHENOMIX_VECTOR_PATH", path)
        assert _kernel.vector_path() == path
        np.testing.assert_equal(outcome(kind, 1, n_phenotypes), expected)


@pytest.mark.parametrize(
    "arguments",
    [
        ([], [], [], [1]),
        ([1, 1], [0], [1], [1]),
        ([0, 2], [0], [1], [1]),
        ([0, 5, 1], [0], [1], [1]),
        ([0, 1], [1], [1], [1]),
        ([0, 1], [-1], [1], [1]),
        ([0, 1], [0], [-1], [1]),
        ([0, 1], [0], [1, 1], [1]),
        ([0, 2], [1, 0], [1, 1], [2]),
        ([0, 1], [0], [2**24 + 1], [1]),
        ([0, 1], [0], [1], [-1, 3]),
        ([0, 1], [0], [1], [2**31 - 1, 5]),
    ],
)
def test_bad_records_are_refused(arguments):
    with pytest.raises(ValueError, match=r"must|needs|may hold"):
        _kernel.Records(*arguments)


@pytest.mark.parametrize("kind", ["blocked", "sparse", "collapsed"])
def test_bad_states_are_refused(kind):
    counts = [[1, 2], [0, 3]]
    records, sound = records_of(counts), state_of(counts, 3)
    own = {"patient_counts": -1} if kind == "blocked" else {"z": 3}
    if kind != "collapsed":
        own |= {"phi": -1, "logit_prevalences": np.nan}
    for name, unlawful in {"activations": 4, "strengths": np.nan, **own}.items():
        for fault in (np.full(sound[name].shape, unlawful), sound[name][:-1], np.zeros((2, 2, 2)), "text"):
            with pytest.raises((ValueError, TypeError)):
                sampler_of(kind, records, PRIORS, 0.1, sound | {name: fault})
    with pytest.raises(ValueError, match="tokens by phenotypes"):
        sampler_of(kind, records, PRIORS, 0.1, sound | {"kept_counts": np.zeros((1, 3))})
    for priors, gamma in [((0, *PRIORS[1:]), 0.1), ((*PRIORS[:5], np.nan), 0.1), (PRIORS, 0), (PRIORS, np.inf)]:
        with pytest.raises(ValueError, match="must be from"):
            sampler_of(kind, records, priors, gamma, sound)


@pytest.mark.parametrize("change", [{"phi": np.ones((3, 2))}, {"prior": [1]}, {"n_iterations": 0}, {"n_threads": 0}])
def test_bad_scoring_is_refused(change):
    sound = {"phi": np.ones((2, 2)), "prior": [1, 1], "n_iterations": 1, "n_threads": 1}
    with pytest.raises(ValueError, match=r"must|needs"):
        _kernel.expected_counts(records_of([[1, 2]]), **sound | change)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_ctrl_c_ends_an_endless_job(n_threads):
    """The signal comes from a Python thread, which could not run if the kernel kept the GIL."""
    records = records_of(np.full((5, 1000), 10))
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        _kernel.expected_counts(records, np.ones((1000, 50)), np.ones(50), 2**31 - 1, n_threads)
