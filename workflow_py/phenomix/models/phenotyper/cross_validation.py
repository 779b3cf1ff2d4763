"""Scores of each patient from base learners that have not seen that patient's label."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.features import Features
from phenomix.models.phenotyper.leakage import first_copies
from phenomix.models.phenotyper.learners import fit_learners
from phenomix.models.phenotyper.learners.base import BaseLearner, Examples, Task

N_FOLDS = 5
ENOUGH_HELD_OUT = 4000  # Labels of each condition. Further folds would not change the stacking weights.
# Where a condition has fewer controls than this, so many random patients make up the difference between them.
# Both were chosen on validation patients.
ENOUGH_CONTROLS, PSEUDO_NEGATIVES = 80, 300
MOST_THREADS = 3  # Each copies the labelled patients' features, and three finish six fits in two turns.


class OutOfFold(NamedTuple):
    """It holds rows of patients, so it never enters a model."""

    learners: Scores  # Fitted to all the labels.
    origins: dict[str, BaseLearner]  # The learner that gave each score.
    folds: np.ndarray  # Each patient's fold, or -1 where folds were left out and the scores are 0.
    scores: np.ndarray  # Patients by conditions by learners.

    def only(self, names: Collection[str]) -> Self:
        kept = [name in names for name in self.learners]
        learners = {name: score for name, score in self.learners.items() if name in names}
        return self._replace(learners=learners, scores=self.scores[..., kept])


def examples_of(labels: np.ndarray, rng: np.random.Generator) -> Examples:
    """The labels and, where cases lack controls, unread patients who stand in for controls at a small weight."""
    weights = np.isfinite(labels).astype(np.float32)
    lacking = np.maximum(ENOUGH_CONTROLS - (labels == 0).sum(axis=0), 0) * (labels == 1).any(axis=0)
    chosen = rng.permutation(len(labels))[:PSEUDO_NEGATIVES]
    weights[chosen] = np.maximum(weights[chosen], lacking / PSEUDO_NEGATIVES)
    rows = np.flatnonzero(weights.any(axis=1))
    return Examples(rows, np.nan_to_num(labels[rows]).astype(np.float32), weights[rows])


def cross_validate(
    task: Task, topics_without: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator, threads: int
) -> OutOfFold:
    """`topics_without` gives the topic proportions that SS3M finds without the labels of some patients.

    Unread patients get a fold too. Under random sampling, the labelled patients' scores are then exactly like theirs.
    A resumed fit may not draw from `rng` here, so nothing must draw from it afterwards.
    """
    checkpoint = task.checkpoint
    folds = checkpoint.step("folds", partial(_folds, task, rng))
    numbers = range(folds.max() + 1)
    fit_learners(task, supervised=False)  # All the folds share these.

    def held_out(number: int) -> np.ndarray:
        inside = checkpoint.within(number)
        corpus = task.corpus.with_topics(inside.step("topics", partial(topics_without, folds == number)))
        examples = task.examples.take(folds[task.examples.rows] != number)
        learners = fit_learners(task.with_examples(examples, corpus, inside))
        return stacked_scores(learners, corpus, np.flatnonzero(folds == number))

    unfolded = task.with_examples(task.examples, task.corpus, checkpoint)  # A copy: the folds read `task` meanwhile.
    with ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
        whole = pool.submit(fit_learners, unfolded)
        parts = list(pool.map(lambda number: checkpoint.step(number, partial(held_out, number)), numbers))
    scores = np.zeros((len(folds), *parts[0].shape[1:]), np.float32)
    for number in reversed(numbers):
        scores[folds == number] = parts.pop()
    origins = {name: learner for learner, named in unfolded.done.items() for name in named}
    return OutOfFold(whole.result(), origins, folds, scores)


def stacked_scores(learners: Scores, features: Features, rows: np.ndarray | None = None) -> np.ndarray:
    """Patients by conditions by learners, as the stacked classifier takes them."""
    scores = np.dstack([score(features, rows) for score in learners.values()])
    return np.arcsinh(scores, out=scores)


def _folds(task: Task, rng: np.random.Generator) -> np.ndarray:
    """Patients are dealt out in order of their rarest condition, which spreads its cases. Copies stay together."""
    rows, outcomes, weights = task.examples
    n_conditions, read = outcomes.shape[1], weights == 1
    rarity = outcomes.sum(axis=0).argsort(kind="stable").argsort()
    stratum = np.full(len(task.corpus), n_conditions + 2)
    stratum[rows] = np.where(outcomes > 0, rarity, np.where(read, n_conditions, n_conditions + 1)).min(axis=1)
    folds = np.lexsort((rng.random(len(stratum)), stratum)).argsort() % N_FOLDS
    folds = folds[first_copies(task.corpus.counts)]
    needed = np.ceil(N_FOLDS * ENOUGH_HELD_OUT / read.sum(axis=0).min())
    return np.where(folds < needed, folds, -1)
