"""What a base learner is given, what it gives back, and the steps that several of them share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import csc_array, issparse

from phenomix import _kernel
from phenomix.models.checkpoint import NO_CHECKPOINT, Checkpoint
from phenomix.models.phenotyper.classifier import LinearScore, Scores, dense
from phenomix.models.phenotyper.features import TINY, TOKEN_BLOCKS, Corpus
from phenomix.models.phenotyper.linking import NameLinker
from phenomix.models.phenotyper.regression import fit_logistic
from phenomix.models.phenotyper.special import expit

# The prior variance of a typical patient's log-odds under `adaptive_regression`. Chosen on validation patients.
LOG_ODDS_VARIANCE = 2


class Prior(NamedTuple):
    """The prior of a learner's stacking weight: see `stacking`. Each was chosen on validation patients."""

    typical: float | np.ndarray  # The stack makes it one for each condition.
    common_sd: float  # Of the departure from `typical` that all conditions share.
    own_sd: float  # Of each condition's further departure.
    signed: bool = False  # Whether the score may count against a condition.


class BaseLearner(Protocol):
    """A module of this package."""

    __name__: str
    PRIOR: Prior
    SUPERVISED: bool  # If so, it is fitted again without each fold's labels.

    def fit(self, task: "Task") -> Scores:
        """Standardised scores by name: usually one, and none if there is nothing to learn from."""


class Examples(NamedTuple):
    """Some rows of the corpus, with arrays of those rows by conditions.

    A weight of 1 is a label, 0 a blank, and anything between a pseudo-negative.
    """

    rows: np.ndarray
    outcomes: np.ndarray
    weights: np.ndarray

    @classmethod
    def none(cls, n_conditions: int) -> Self:
        return cls(np.zeros(0, int), np.zeros((0, n_conditions), np.float32), np.zeros((0, n_conditions), np.float32))

    def take(self, which: np.ndarray) -> Self:
        return type(self)(*(array[which] for array in self))


@dataclass(eq=False)
class Task:
    """Some conditions to learn. Arrays of tokens by conditions are dense, so a phenome comes a block at a time."""

    corpus: Corpus
    conditions: list[str]
    seeds: np.ndarray  # 1 for a token that the user gave as a seed or in a code list.
    name_matches: np.ndarray  # How far each token spells the condition's name.
    struck: np.ndarray  # True for a token that the user has struck out.
    encoder: NameLinker | None
    examples: Examples
    phenotypes: np.ndarray | None = None  # Each condition's column among the topics, once SS3M has been fitted.
    checkpoint: Checkpoint = NO_CHECKPOINT
    done: dict[BaseLearner, Scores] = field(default_factory=dict)

    def fitted(self, learner: BaseLearner) -> Scores:
        """One learner may build on another, which is still fitted only once."""
        if learner not in self.done:
            self.done[learner] = self.checkpoint.step(learner.__name__, lambda: learner.fit(self))
        return self.done[learner]

    def score(self, learner: BaseLearner) -> LinearScore:
        """Of a learner that gives exactly one."""
        (score,) = self.fitted(learner).values()
        return score

    def with_examples(self, examples: Examples, corpus: Corpus, checkpoint: Checkpoint) -> Self:
        unsupervised = {learner: scores for learner, scores in self.done.items() if not learner.SUPERVISED}
        other = replace(self, corpus=corpus, examples=examples, checkpoint=checkpoint, done=unsupervised)
        other.relevance = self.relevance
        return other

    @cached_property
    def relevance(self) -> np.ndarray:
        """How near the encoder puts each token to each name. It is -inf for a struck token, and 0 with no encoder."""
        relevance = 0 * self.seeds
        if self.encoder:
            for column, name in enumerate(self.conditions):
                of_name = partial(self.encoder.relevance, [name])
                relevance[:, [column]] = self.checkpoint.step(("relevance", column), of_name)
        return np.where(self.struck, -np.inf, relevance)

    @cached_property
    def keywords(self) -> np.ndarray:
        """The seeds or, for a condition without any, the tokens that spell its name."""
        return np.where(self.seeds.any(axis=0), self.seeds, self.name_matches)

    @cached_property
    def n_cases(self) -> np.ndarray:
        return (self.examples.weights * self.examples.outcomes).sum(axis=0)

    @cached_property
    def guided(self) -> np.ndarray:
        """Whether each condition has a case or a seed. Controls alone do not say what it looks like."""
        return (self.n_cases > 0) | self.seeds.any(axis=0)

    def guesses(self, score: LinearScore) -> np.ndarray:
        """For self-training, patients by conditions: the label, or without one a soft label from `score`."""
        rows, outcomes, weights = self.examples
        guesses = soft_labels(score(self.corpus))
        guesses[rows] = np.where(weights == 1, outcomes, guesses[rows])
        return guesses

    def standardised(self, block: str, weights: np.ndarray | csc_array) -> LinearScore:
        """Mean 0 and variance 1 over the corpus, which makes learners, conditions and folds comparable."""
        if block in TOKEN_BLOCKS and self.struck.any():
            weights = csc_array(weights * ~self.struck) if issparse(weights) else weights * ~self.struck
        if block == "topics":  # A phenotype would bring a struck token back in.
            weights = weights * ~self.struck.any(axis=0)
        mean, mean_square = _kernel.product_sums(self.corpus[block], dense(weights)) / len(self.corpus)
        sd = np.sqrt(np.maximum(mean_square - mean**2, 0))
        scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-5 * np.abs(mean) + TINY)
        scaled = (weights * scale).astype(np.float32)
        return LinearScore(block, csc_array(scaled) if issparse(scaled) else scaled, (-mean * scale).astype(np.float32))

    def regression(self, block: str, covariance: Callable[[np.ndarray], np.ndarray]) -> LinearScore:
        """A logistic regression under a Gaussian prior. `covariance` multiplies weights by the prior's covariance."""
        rows, outcomes, weights = self.examples
        weights = weights * (self.n_cases > 0)
        return self.standardised(block, fit_logistic(self.corpus[block][rows], outcomes, weights, covariance))

    def adaptive_regression(self, block: str, relevance: np.ndarray) -> LinearScore:
        """Each feature's prior variance is in proportion to its `relevance` (adaptive ridge; Grandvalet 1998)."""
        variances = LOG_ODDS_VARIANCE * relevance / (self.corpus.mean_square(block) @ relevance + TINY)
        return self.regression(block, lambda weights: variances * weights)


def soft_labels(scores: np.ndarray) -> np.ndarray:
    """A probability that is even at two standard deviations. Only its order and rough shape matter."""
    return expit(1.5 * (scores - 2))


def enriched_weights(log_enrichment: np.ndarray) -> np.ndarray:
    """The cube of the positive part: a few telling tokens say more than many weak ones, and an absent one little."""
    positive = np.maximum(log_enrichment, 0)
    return positive**2 * positive  # A general power is ten times as slow.
