"""Geweke's (2004) test: a chain that redraws the data after each sweep must keep the prior."""

import numpy as np
import pytest
from kernel.joint import assert_means, sampler_of
from scipy.special import logit

from phenomix import _kernel

LENGTHS, N_TOKENS, N_PHENOTYPES, GAMMA = np.array([1, 4, 9]), 3, 3, 0.6
PATIENTS = np.repeat(np.arange(len(LENGTHS)), LENGTHS)
PRIORS = {
    "blocked": (1.2, 2.5, 4, 0.6, 3, 0.1),
    "sparse": (1.2, 2.5, 4, 0.3, 3, 0.2),  # B is often below B*.
    "collapsed": (1.2, 2.5, 900, 2 / 900, 900, 0.3 / 900),
}


def from_prior(rng, priors, n):
    prevalences = rng.beta(*priors[:2], (n, 1, N_PHENOTYPES))
    active = rng.random((n, len(LENGTHS), N_PHENOTYPES)) < prevalences
    strengths = np.c_[rng.gamma(*priors[2:4], (n, N_PHENOTYPES)), rng.gamma(*priors[4:], n)]
    theta = rng.gamma(np.where(active, strengths[:, None, :-1], strengths[:, None, -1:])) + 1e-300
    counts = rng.multinomial(LENGTHS, theta / theta.sum(axis=2, keepdims=True))
    return active, strengths, counts, prevalences[:, 0]


def statistics(active, strengths, counts):
    log_b = np.log(strengths)
    by_patient = [active, active * counts, counts**2, counts == 0, active * log_b[:, None, :-1]]
    return np.hstack([log_b, log_b**2, active.all(axis=1), *(values.sum(axis=2) for values in by_patient)])


def counted(rows, columns, n_columns):
    return np.bincount(rows * n_columns + columns, minlength=len(LENGTHS) * n_columns).reshape(-1, n_columns)


@pytest.mark.parametrize("kind", PRIORS)
def test_sampler_keeps_the_joint_distribution(kind):
    rng, priors = np.random.default_rng(0), PRIORS[kind]
    active, strengths, counts, prevalences = from_prior(rng, priors, 100_000)
    expected = statistics(active, strengths, counts)
    state = {
        "activations": active[0],
        "strengths": strengths[0],
        "logit_prevalences": logit(prevalences[0]),
        "patient_counts": counts[0],
        "kept_counts": np.zeros((N_TOKENS, N_PHENOTYPES)),
        "n_sweeps": 0,
    }
    # Every record lists every token, some with a count of zero.
    starts, tokens = N_TOKENS * np.arange(len(LENGTHS) + 1), np.tile(np.arange(N_TOKENS), len(LENGTHS))
    draws = []
    for _ in range(12_000):
        if "phi" not in state:  # The collapsed sampler has summed it out.
            state["phi"] = rng.dirichlet(np.full(N_TOKENS, GAMMA), N_PHENOTYPES).T
        z = np.repeat(np.tile(np.arange(N_PHENOTYPES), len(LENGTHS)), state["patient_counts"].ravel())
        phi = state["phi"] / state["phi"].sum(axis=0)
        w = (rng.random(len(z)) > phi.cumsum(axis=0)[:-1, z]).sum(axis=0)
        state["z"] = z[np.lexsort((rng.random(len(z)), w, PATIENTS))]
        records = _kernel.Records(starts, tokens, counted(PATIENTS, w, N_TOKENS).ravel(), [N_TOKENS])
        sampler = sampler_of(kind, records, priors, GAMMA, state)
        sampler.sweep(keep=True)
        state = sampler.state()
        if "z" in state:
            state["patient_counts"] = counted(PATIENTS, state["z"], N_PHENOTYPES)
        draws.append((state["activations"], state["strengths"], state["patient_counts"]))
    found = statistics(*map(np.array, zip(*draws, strict=True)))
    assert_means(found, expected.mean(axis=0), expected.std(axis=0) / np.sqrt(len(expected)))
