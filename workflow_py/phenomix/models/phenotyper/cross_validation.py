"""Every view fitted to all the labels, and tried on labels that it has not seen."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from phenomix.models.phenotyper.features import Corpus
from phenomix.models.phenotyper.learners import all_learners
from phenomix.models.phenotyper.learners.base import Examples, Prior, Scores, Task
from phenomix.models.phenotyper.names import name_matches
from phenomix.models.topics.guidance import Guidance

N_FOLDS = 5
ENOUGH_HELD_OUT = 4000  # patients a condition; further folds would not change the blend
PRESUMED_PATIENTS, ENOUGH_CONTROLS = 300, 80
MOST_THREADS = 3  # Each copies the labelled patients' features, and three finish six fits in two turns.


class Trial(NamedTuple):
    """The scores are patients by conditions by views. This holds rows of patients, so it never enters a model."""

    views: Scores
    priors: dict[str, Prior]
    labels: pd.DataFrame
    whole: np.ndarray  # of the cohort, from `views`
    held_out: np.ndarray  # of the `examples`, each from the fit without it
    examples: Examples

    def only(self, names: Collection[str]) -> Self:
        kept = [name in names for name in self.views]
        views = {name: view for name, view in self.views.items() if name in names}
        return self._replace(views=views, whole=self.whole[..., kept], held_out=self.held_out[..., kept])


def try_views(
    corpus: Corpus, guidance: Guidance, refit: Callable[[Guidance], np.ndarray], rng: np.random.Generator, threads: int
) -> Trial:
    """`refit` gives the shares that SS3M finds when it is guided by fewer labels."""
    labels, seeds = guidance.labels, guidance.seeds
    examples = _examples(labels.to_numpy(np.float32), rng)
    task = Task(corpus, guidance.conditions, seeds, name_matches(corpus.vocabulary["token"], labels.columns), examples)
    views = _fit_all(task)
    priors = {name: learner.PRIOR for learner, scores in task.done.items() for name in scores}
    folds = _folds(examples, rng)

    def shares_without(fold: np.ndarray) -> np.ndarray:
        # A phenotype absorbs its own cases' tokens, so their shares in it are no test of it.
        hidden = labels.copy()
        hidden.iloc[examples.rows[fold]] = np.nan
        return refit(Guidance(hidden, seeds)).astype(np.float32)

    def out_of_fold(fold: np.ndarray, shares: np.ndarray) -> np.ndarray:
        seen = corpus.with_topics(shares)
        return _scores(_fit_all(task.with_examples(examples.take(~fold), seen)), seen, examples.rows[fold])

    shares = [shares_without(fold) for fold in folds]  # Before the pool starts, as each takes every thread.
    with ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
        held_out = list(pool.map(out_of_fold, folds, shares))
    scores = _scores(views, corpus)
    order = np.array([row for fold in folds for row in np.flatnonzero(fold)], int)
    return Trial(
        views, priors, labels, scores, np.concatenate([scores[:0], *held_out], dtype=float), examples.take(order)
    )


def _fit_all(task: Task) -> Scores:
    return {name: score for learner in all_learners() for name, score in task.fitted(learner).items()}


def _scores(views: Scores, corpus: Corpus, rows: np.ndarray | None = None) -> np.ndarray:
    scores = np.dstack([view(corpus, rows) for view in views.values()])
    return np.arcsinh(scores, out=scores)


def _examples(known: np.ndarray, rng: np.random.Generator) -> Examples:
    """The labels, and where cases lack controls, some unread patients who stand in for them at a small weight."""
    weights = np.isfinite(known).astype(np.float32)
    lacking = np.maximum(ENOUGH_CONTROLS - (known == 0).sum(axis=0), 0) * (known == 1).any(axis=0)
    presumed = rng.permutation(len(known))[:PRESUMED_PATIENTS]
    weights[presumed] = np.maximum(weights[presumed], lacking / PRESUMED_PATIENTS)
    rows = np.flatnonzero(weights.any(axis=1))
    return Examples(rows, np.nan_to_num(known[rows]), weights[rows])


def _folds(examples: Examples, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks of the examples to hold out in turn. Dealing them in order of their rarest condition spreads its cases."""
    labelled = (examples.weights == 1).sum(axis=0)
    if not labelled.any():
        return []
    cases = examples.outcomes.sum(axis=0)
    rarest = np.where(examples.outcomes > 0, cases.argsort(kind="stable").argsort(), len(cases)).min(axis=1)
    fold = np.lexsort((rng.random(len(rarest)), rarest)).argsort() % N_FOLDS
    needed = np.ceil(N_FOLDS * ENOUGH_HELD_OUT / labelled[labelled > 0].min())
    return [fold == number for number in range(int(min(needed, N_FOLDS, len(fold))))]
