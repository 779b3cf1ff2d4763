"""Naive Bayes on which tokens a record has, with a spike-and-slab prior: most tokens say nothing of the condition.

A token counts if the cases have it more often than the whole cohort does, or the controls less often. That needs no
pseudo-negatives, so it holds for a condition that most patients have. Tokens that go with the telling ones in the
unread records are then given a better chance of being telling too.
"""

from typing import NamedTuple

import numpy as np

from phenomix import _kernel
from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.features import TINY, Corpus
from phenomix.models.phenotyper.learners.base import Prior, Task
from phenomix.models.phenotyper.special import expit

PRIOR = Prior(0.3, 0.8, 0.9)
SUPERVISED = True

# The slab: equally likely shifts in the log-odds of having the token, among cases and among controls. They span
# what is plausible, and were not tuned.
CASE_SHIFTS = np.array([0.3, 0.7, 1.3, 2, 3, 4.5], np.float32)
CONTROL_SHIFTS = -np.array([0, 0, 0.5, 1.2, 2.5], np.float32)
N_TELLING = 15  # The tokens expected in the slab. From 5 to 20 did as well on validation patients.
POWER = 1.5  # A token's second chance grows as (1 + z squared) to this power. Chosen likewise.


class Slab(NamedTuple):
    """Tokens by conditions."""

    log_bayes_factor: np.ndarray  # Against no shift.
    shift: np.ndarray  # Its posterior mean.


def fit(task: Task) -> Scores:
    cases, controls = _slab(task, 1, CASE_SHIFTS), _slab(task, 0, CONTROL_SHIFTS)
    log_bayes_factor = cases.log_bayes_factor + controls.log_bayes_factor
    log_odds_ratio = (cases.shift - controls.shift) * (task.n_cases > 0)

    def posterior_mean(chance: np.ndarray) -> np.ndarray:
        return expit(np.log(N_TELLING * chance / chance.sum(axis=0)) + log_bayes_factor) * log_odds_ratio

    first = posterior_mean(np.ones_like(log_odds_ratio))
    z = np.maximum(_association(task.corpus, first), 0)
    return {"naive bayes": task.standardised("presence", posterior_mean((1 + z**2) ** POWER))}


def _slab(task: Task, outcome: int, shifts: np.ndarray) -> Slab:
    """From the binomial likelihood of each token among the patients who have this label."""
    corpus, (rows, outcomes, weights) = task.corpus, task.examples
    members = ((weights == 1) & (outcomes == outcome)).astype(np.float32)
    n, with_token = members.sum(axis=0), _kernel.transposed_product(corpus.presence[rows], members)
    # A longer record has more of every token, so the rate under no shift allows for the group's lengths.
    sizes = np.diff(corpus.presence.indptr)
    relative_size = (sizes[rows] @ members / sizes.mean() + 1) / (n + 1)
    rate = 1 - (1 - _frequencies(corpus)[:, None]) ** relative_size.astype(np.float32)
    log_ratios = np.array([with_token * shift - n * np.log1p(rate * np.expm1(shift)) for shift in shifts])
    peak = log_ratios.max(axis=0)
    ratios = np.exp(log_ratios - peak)
    total = ratios.sum(axis=0)
    return Slab(peak + np.log(total / len(shifts)), np.tensordot(shifts, ratios, 1) / total)


def _association(corpus: Corpus, weights: np.ndarray) -> np.ndarray:
    """The z statistic of each token's correlation with the other tokens' score, given the record's length."""
    n, sizes = len(corpus), np.diff(corpus.presence.indptr)
    length = ((sizes - sizes.mean()) / (sizes.std() + TINY)).astype(np.float32)
    scores = _kernel.product(corpus.presence, weights)
    scores -= scores.mean(axis=0) + np.outer(length, length @ scores / n)
    frequency = _frequencies(corpus)
    token_variance = np.maximum(frequency * (1 - frequency) - (corpus.presence.T @ length / n) ** 2, 1e-9)[:, None]
    covariance = _kernel.transposed_product(corpus.presence, scores) / n - weights * token_variance
    score_variance = np.maximum(scores.var(axis=0) - 2 * weights * covariance - weights**2 * token_variance, 1e-9)
    return np.sqrt(n) * np.clip(covariance / np.sqrt(token_variance * score_variance), -1, 1)


def _frequencies(corpus: Corpus) -> np.ndarray:
    return ((corpus.document_frequency + 0.5) / (len(corpus) + 1)).astype(np.float32)
