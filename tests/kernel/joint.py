"""SS3M's joint distribution, restated from the paper's Algorithm 1, and ways to start the kernel's samplers in it."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from phenomix import _kernel
from phenomix.models.diagnostics import ess_mean

ON, OBSERVED = 1, 2


def log_dirichlet_multinomial(counts, prior):
    """The log probability of one sequence with these counts. Both vary along their last axis."""
    total = prior.sum(axis=-1)
    rising = (gammaln(prior + counts) - gammaln(prior)).sum(axis=-1)
    return rising + gammaln(total) - gammaln(total + counts.sum(axis=-1))


def records_of(counts, source_sizes=None):
    counts = csr_array(np.asarray(counts))
    sizes = [counts.shape[1]] if source_sizes is None else source_sizes
    return _kernel.Records(counts.indptr, counts.indices, counts.data, sizes)


def state_of(counts, n_phenotypes, **given):
    """A state that either sampler takes."""
    n_patients, n_tokens = np.shape(counts)
    return {
        "activations": np.zeros((n_patients, n_phenotypes), np.uint8),
        "strengths": np.r_[np.ones(n_phenotypes), 0.1],
        "logit_prevalences": np.zeros(n_phenotypes),
        "phi": np.full((n_tokens, n_phenotypes), 1 / max(n_tokens, 1)),
        "patient_counts": np.zeros((n_patients, n_phenotypes)),
        "z": np.zeros(np.sum(counts), np.uint16),
        "kept_counts": np.zeros((n_tokens, n_phenotypes)),
        "n_sweeps": 0,
    } | given


def sampler_of(kind, records, priors, gamma, state, seed=0, n_threads=1):
    if kind == "collapsed":
        return _kernel.CollapsedSampler(records, priors, gamma, state, seed)
    priors = None if "mc3m" in kind else priors
    if "sparse" in kind:
        state = {name: value for name, value in state.items() if name != "patient_counts"}
    return _kernel.BlockedSampler(records, priors, np.full(state["kept_counts"].shape, gamma), state, seed, n_threads)


def assert_means(draws, expected, expected_error=0):
    """Each mean is within 4.5 Monte Carlo errors, and the chain has mixed well enough for that to say something."""
    draws = np.asarray(draws, float)
    moving = draws.std(axis=0) > 1e-9
    effective = np.where(moving, ess_mean(draws[None]), len(draws))
    assert effective.min() > 100
    error = np.sqrt(draws.var(axis=0) / effective + np.square(expected_error)) + 1e-7
    assert np.abs((draws.mean(axis=0) - expected) / error).max() < 4.5
