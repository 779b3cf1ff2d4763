"""The samplers against a posterior that is small enough to sum."""

from itertools import product

import numpy as np
import pytest
from kernel.joint import OBSERVED, ON, assert_means, log_dirichlet_multinomial, records_of, sampler_of, state_of
from scipy import stats
from scipy.special import comb, softmax

from phenomix import _kernel

COUNTS = np.array([[2, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0]])
SOURCES = [slice(0, 2), slice(2, 4)]
ACTIVATIONS = np.array([[OBSERVED | ON, 0], [0, 0], [OBSERVED, OBSERVED], [0, OBSERVED]], np.uint8)
GAMMA = 0.4
# The paper's HMC moves log B by 0.015 a sweep, so it mixes only under narrow priors.
PRIORS = {
    "blocked": (0.7, 2.5, 3, 0.9, 2, 0.15),
    "collapsed": (0.7, 2.5, 900, 3 / 900, 900, 0.3 / 900),
    "mc3m": (1, 1, 1e6, 0.3e-6, 1e6, 0.3e-6),
    "sparse": (0.7, 2.5, 3, 0.9, 2, 0.15),
    "sparse, B often below B*": (0.7, 2.5, 3, 0.3, 3, 0.3),
    "sparse mc3m": (1, 1, 1e6, 0.3e-6, 1e6, 0.3e-6),
}


def quadrature(shape, scale):
    """Nodes and log weights for a Gamma prior, evenly spaced in log B."""
    nodes = np.geomspace(*stats.gamma.ppf([1e-7, 1 - 1e-7], shape, scale=scale), 22)
    return nodes, stats.gamma.logpdf(nodes, shape, scale=scale) + np.log(nodes)


def exact_means(priors):
    """Of A, of each token's count in each phenotype, of log B and log B*, and of C."""
    alpha = np.array(priors[:2])
    axes = [quadrature(*priors[2:4])] * 2 + [quadrature(*priors[4:])]
    strengths, log_prior = (np.array(list(product(*parts))) for parts in zip(*axes, strict=True))
    patients, tokens = (np.repeat(axis, COUNTS[COUNTS > 0]) for axis in np.nonzero(COUNTS))
    free, terms = ACTIVATIONS & OBSERVED == 0, {}

    def term(counts, active):
        if (key := (*counts, *active)) not in terms:
            terms[key] = log_dirichlet_multinomial(counts, np.where(active, strengths[:, :2], strengths[:, 2:]))
        return terms[key]

    log_weights, means = [], []
    for z, choice in product(product((0, 1), repeat=len(tokens)), product((0, 1), repeat=free.sum())):
        by_patient, by_token, active = np.zeros((4, 2)), np.zeros((4, 2)), (ACTIVATIONS & ON).astype(int)
        np.add.at(by_patient, (patients, z), 1)
        np.add.at(by_token, (tokens, z), 1)
        active[free] = choice
        tally = np.c_[active.sum(axis=0), 4 - active.sum(axis=0)]
        joint = log_prior.sum(axis=1) + sum(map(term, by_patient, active))
        weights = np.exp(joint - joint.max())
        log_weights.append(
            np.log(weights.sum())
            + joint.max()
            + log_dirichlet_multinomial(tally, alpha).sum()
            + sum(log_dirichlet_multinomial(by_token[source].T, np.full(2, GAMMA)).sum() for source in SOURCES)
        )
        log_strengths = weights @ np.log(strengths) / weights.sum()
        # The product of two counts tells whether tokens share a phenotype, which a symmetric mean cannot.
        pairs = by_token[0, 0] * by_token[1:, 0]
        means.append(
            [*by_token.flat, *pairs, *active.flat, *log_strengths, *(alpha[0] + tally[:, 0]) / (alpha.sum() + 4)]
        )
    return softmax(log_weights) @ np.array(means)


@pytest.mark.parametrize("kind", PRIORS)
def test_sampler_has_the_exact_posterior(kind):
    priors = PRIORS[kind]
    strengths = [priors[2] * priors[3]] * 2 + [priors[4] * priors[5]]
    state = state_of(COUNTS, 2, activations=ACTIVATIONS, strengths=strengths)
    sampler = sampler_of(kind, records_of(COUNTS, [2, 2]), priors, GAMMA, state)
    for _ in range(300):
        sampler.sweep(keep=False)
    draws, before = [], 0
    for _ in range(25_000):
        sampler.sweep(keep=True)
        state = sampler.state()
        counts, before = state["kept_counts"] - before, state["kept_counts"]
        pairs, active = counts[0, 0] * counts[1:, 0], state["activations"] & ON
        draws.append([*counts.flat, *pairs, *active.flat, *np.log(state["strengths"]), *sampler.prevalences()])
    compared = slice(11 if "mc3m" in kind else None)  # MC3M has the counts alone.
    assert_means(np.array(draws)[:, compared], exact_means(priors)[compared])


REPEATS = [[9, 3], [4, 7], [6, 5]]  # Enough for the collapsed step's envelope to have slack.
ALIKE = [[1, 0]] * 4 + [[0, 1]] * 4  # One batch of its proposals, which outdate one another through a token's counts.
APART = np.eye(8, dtype=int)  # Or through the totals alone.


@pytest.mark.parametrize(
    ("kind", "counts", "gamma"),
    [
        *((kind, REPEATS, GAMMA) for kind in ("collapsed", "sparse mc3m", "mc3m")),
        ("collapsed", ALIKE, GAMMA),
        ("collapsed", APART, 0.05),
    ],
)
def test_tokens_have_the_exact_posterior_given_the_activations(kind, counts, gamma):
    counts = np.array(counts)
    active = np.resize([1, 0, 0, 1, 1, 1], (len(counts), 2))
    priors, strengths = (1, 1, 1e6, 2e-6, 1e6, 0.7e-6), np.array([2, 2, 0.7])
    in_first = np.array(list(product(*map(range, counts.ravel() + 1)))).reshape(-1, *counts.shape)
    split = np.stack([in_first, counts - in_first], axis=-1)  # States by patients by tokens by phenotypes.
    log_weights = (
        np.log(comb(counts, in_first)).sum(axis=(1, 2))
        + log_dirichlet_multinomial(split.sum(axis=2), np.where(active, strengths[:2], strengths[2])).sum(axis=1)
        + log_dirichlet_multinomial(split.sum(axis=1).swapaxes(1, 2), np.full(counts.shape[1], gamma)).sum(axis=1)
    )

    def moments(by_token):
        return np.c_[by_token, by_token**2, (by_token.sum(axis=1) - counts.sum() / 2) ** 2]

    state = state_of(counts, 2, activations=OBSERVED | active, strengths=strengths)
    sampler, kept = sampler_of(kind, records_of(counts), priors, gamma, state), []
    for _ in range(100_000):
        sampler.sweep(keep=True)
        kept.append(sampler.kept_counts()[:, 0])
    assert_means(moments(np.diff(kept, axis=0)[100:]), softmax(log_weights) @ moments(in_first.sum(axis=1)))


@pytest.mark.parametrize("n_phenotypes", [40, 700])
def test_long_lists_of_phenotypes_have_the_exact_posterior(n_phenotypes):
    """Alike patients with two tokens and many active phenotypes, under a prior that holds Phi still."""
    rng = np.random.default_rng(0)
    phi, active = rng.dirichlet(np.ones(3), n_phenotypes).T, rng.random(n_phenotypes) < 0.5
    strengths = np.r_[rng.gamma(1, 2, n_phenotypes), 1] / n_phenotypes
    r = np.where(active, strengths[:-1], strengths[-1])
    joint = (r * phi[0])[:, None] * (r + np.eye(n_phenotypes)) * phi[1]

    counts = np.tile([1, 1, 0], (50, 1))
    state = state_of(counts, n_phenotypes, activations=np.tile(active, (50, 1)), strengths=strengths, phi=phi)
    del state["patient_counts"]
    sampler, draws = _kernel.BlockedSampler(records_of(counts), None, 1 + 9e5 * phi, state, 0, 1), []
    features = np.c_[phi.T, active, np.arange(n_phenotypes), np.arange(n_phenotypes) % 16]
    for _ in range(2000):
        sampler.sweep(keep=True)
        first, second = sampler.state()["z"].reshape(-1, 2).T
        draws.append(np.c_[features[first], features[second], first == second].mean(axis=0))
    expected = np.r_[joint.sum(axis=1) @ features, joint.sum(axis=0) @ features, joint.trace()] / joint.sum()
    assert_means(draws[100:], expected)


def test_tiny_strengths_are_not_lost_beside_a_count():
    counts, active = np.ones((2000, 1), int), np.tile([1, 0], (2000, 1))
    state = state_of(counts, 2, activations=active, strengths=[5e-8, 1, 1e-8])
    sampler = sampler_of("sparse mc3m", records_of(counts), None, 1, state)
    for _ in range(10):
        sampler.sweep(keep=False)
    sampler.sweep(keep=True)
    assert abs(sampler.kept_counts()[0, 0] / 2000 - 5 / 6) < 4.5 * np.sqrt(5 / 36 / 2000)


def test_collapsed_log_likelihood_is_that_of_the_tokens_given_their_phenotypes():
    counts = np.random.default_rng(0).poisson([1, 2, 40, 3], (6, 4))
    sampler = sampler_of("collapsed", records_of(counts, [2, 2]), PRIORS["collapsed"], GAMMA, state_of(counts, 3))
    found = sampler.sweep(keep=True)
    by_source = (sampler.kept_counts()[source].T.astype(float) for source in SOURCES)
    assert found == pytest.approx(sum(log_dirichlet_multinomial(n, np.full(2, GAMMA)).sum() for n in by_source))


def test_new_patient_has_the_exact_probability_of_activation():
    phi = np.array([[0.7, 0.1], [0.2, 0.3], [0.1, 0.6]])
    strengths, prevalences, tokens = np.array([2.0, 5.0, 0.2]), np.array([0.3, 0.15]), [0, 0, 2]
    states = list(product(product((0, 1), repeat=2), product((0, 1), repeat=3)))
    log_weights = [
        log_dirichlet_multinomial(np.bincount(z, minlength=2), np.where(active, strengths[:2], strengths[2]))
        + np.log(np.where(active, prevalences, 1 - prevalences)).sum()
        + np.log(phi[tokens, z]).sum()
        for active, z in states
    ]
    records = records_of([[2, 0, 1]])
    draws = [
        _kernel.activation_probabilities(records, phi, strengths, prevalences, 200, seed, 1)[0] for seed in range(400)
    ]
    assert_means(draws, softmax(log_weights) @ [active for active, _ in states])


@pytest.mark.parametrize("n_phenotypes", [1, 7, 16, 40, 250, 1000])
def test_tokens_are_allotted_in_proportion(n_phenotypes):
    rng = np.random.default_rng(n_phenotypes)
    counts, phi = [[400_000, 300_000]], rng.uniform(0.05, 1, (2, n_phenotypes))
    state = state_of(counts, n_phenotypes, phi=phi, strengths=np.full(n_phenotypes + 1, 1e6))  # Theta is level.
    sampler = sampler_of("mc3m", records_of(counts), None, 1, state)
    sampler.sweep(keep=True)
    phi /= phi.sum(axis=0)
    expected = phi / phi.sum(axis=1, keepdims=True) * np.transpose(counts)
    assert np.abs((sampler.kept_counts() - expected) / np.sqrt(expected + 1e-6 * expected**2)).max() < 4.5
    mean = _kernel.expected_counts(records_of(counts), phi, np.ones(n_phenotypes), 1, 1)
    assert mean[0] == pytest.approx(expected.sum(axis=0), rel=1e-5)


@pytest.mark.parametrize("shape", [0.01, 0.1, 0.5, 0.999, 1, 1.01, 12, 1e6])
def test_gamma_draws_have_their_distribution_above_the_floor(shape):
    draws, floor = _kernel.gammas(np.full(400_000, shape), 0).astype(float), 1e-17
    below, above = stats.gamma.cdf(floor, shape), draws[draws > floor]
    assert abs(1 - len(above) / len(draws) - below) <= 4.5 * np.sqrt(below * (1 - below) / len(draws))
    assert stats.kstest((stats.gamma.cdf(above, shape) - below) / (1 - below), "uniform").pvalue > 1e-4
    assert abs(draws.mean() - shape) < 4.5 * np.sqrt(shape / len(draws))


def test_phi_is_exact_where_its_gammas_underflow():
    """With no token and a tiny prior, each phenotype is nearly all one token, chosen in proportion to the prior."""
    counts, prior = np.zeros((1, 3), int), np.tile([[0.001], [0.002], [0.005]], 2000)
    sampler = _kernel.BlockedSampler(records_of(counts), None, prior, state_of(counts, 2000), 0, 1)
    sampler.sweep(keep=True)
    phi = sampler.state()["phi"].T.astype(float)
    phi /= phi.sum(axis=1, keepdims=True)
    shapes = prior[:, 0]
    squares = shapes * (shapes + 1) / (shapes.sum() * (shapes.sum() + 1))
    assert_means(np.c_[phi, phi**2], np.r_[shapes / shapes.sum(), squares])


@pytest.mark.parametrize("shape", [1e-6, 0.01, 0.3, 0.999, 1, 1.5, 12, 3000, 1e6])
def test_log_gamma_draws(shape):
    draws = _kernel.log_gammas(np.full(50_000, shape), 0).astype(float)
    assert stats.kstest(draws, stats.loggamma(shape).cdf).pvalue > 1e-4
    assert abs(stats.spearmanr(draws[1:], draws[:-1]).statistic) < 4.5 / np.sqrt(len(draws))
