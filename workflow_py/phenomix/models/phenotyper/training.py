"""The course of a fit: every condition without labels, then SS3M, then the learners that use labels and their stack."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from phenomix.io.errors import InputError
from phenomix.io.memory import require_memory
from phenomix.io.progress import progress
from phenomix.models.estimator import thread_count
from phenomix.models.phenotyper import prevalence
from phenomix.models.phenotyper.accuracy import ACCURACY_COLUMNS
from phenomix.models.phenotyper.calibration import Labelled, calibrate
from phenomix.models.phenotyper.classifier import StackedClassifier
from phenomix.models.phenotyper.cross_validation import OutOfFold, cross_validate, examples_of
from phenomix.models.phenotyper.features import Corpus
from phenomix.models.phenotyper.leakage import hidden_conditions
from phenomix.models.phenotyper.learners.base import Examples, Task
from phenomix.models.phenotyper.linking import NameLinker, drawn_tokens, load_linker
from phenomix.models.phenotyper.supervision import Strike, Supervision, stated_prevalences
from phenomix.models.phenotyper.without_labels import WithoutLabels, fit_without_labels
from phenomix.models.topics.bags import Bags, require_tokens, source_sizes
from phenomix.models.topics.checkpoint import Folder
from phenomix.models.topics.guidance import Guidance
from phenomix.models.topics.ss3m import SS3M
from phenomix.records.cohort import Cohort
from phenomix.records.sampling import SAMPLE_COLUMNS
from phenomix.text.encoder import MISSING, NONE

if TYPE_CHECKING:
    from phenomix.models.phenotyper.model import Phenotyper

log = logging.getLogger(__name__)

MOST_PATIENTS = 100_000  # A larger cohort is learned from a random sample of this size, and its labelled patients.
BLOCK = 32  # Conditions without labels that are fitted at a time. Only so many are ever dense.
MOST_PHENOTYPES = 250  # With more conditions than this, only the labelled ones get a phenotype of their own.
# The rest were chosen on validation patients.
N_SWEEPS = 100  # More settle the phenotypes, and hardly change the scores.
FOLD_SWEEPS = 10  # Enough for a phenotype to forget the labels of a fold.
FEWEST_FREE, MOST_FREE, ENOUGH_TOPICS = 5, 120, 60  # Of unlabelled phenotypes, and of all.
FEW_CASES = 3  # With fewer, a phenotype also starts from the patients that its name points to.


class Training:
    """One fit, whose `fit` methods are called in order. It has rows of patients, so no model file holds it."""

    def __init__(
        self, model: "Phenotyper", cohort: Cohort, given: Supervision, strike: Strike, part: tuple[int, int]
    ) -> None:
        earlier = model.last_training if model.warm_start else None
        self.rng = np.random.default_rng(model.random_state)
        self.stated = stated_prevalences(model.prevalence, given.conditions)
        self.hidden = hidden_conditions(cohort, given.samples, model.defining_codes)
        self.inputs = cohort, given.phrases  # A Cohort equals only itself.
        self.cohort: Cohort = (
            earlier.cohort if earlier and earlier.inputs == self.inputs else cohort.learn(given.phrases)
        )
        vocabulary = self.cohort.vocabulary(model.coded, self.hidden)
        require_tokens(vocabulary)
        keywords = given.keywords(self.cohort, vocabulary, strike)
        wanted = keywords.wanted()
        vocabulary = vocabulary.iloc[wanted].reset_index(drop=True)

        labels = given.labels.sort_index(axis="columns")
        self.sample, representative = _sample(self.cohort, labels.index, self.rng)
        self.conditions = _part(given.conditions, labels, *part)
        self.keywords = keywords.of_tokens(wanted).only(self.conditions)
        labels, samples = (labels, given.samples) if part[0] == 1 else (labels[[]], [])
        self.labelled = Labelled(labels.reindex(self.sample.patients), representative, len(cohort), samples)
        few = len(given.conditions) <= MOST_PHENOTYPES
        self.with_phenotypes = [name for name in self.conditions if few or name in labels]
        self.ss3m = _sampler(model, len(self.sample), len(self.with_phenotypes))

        self.corpus: Corpus = Corpus(self.sample.matrix(vocabulary), vocabulary, int(self.rng.integers(2**32)))
        self.encoder = model.encoder if given.conditions else NONE
        self.linker: NameLinker | None
        if earlier and earlier.encoder == self.encoder and earlier.corpus.same_as(self.corpus):
            self.corpus, self.linker = earlier.corpus, earlier.linker
        else:
            self.linker = self._linker()

        self.classifiers: list[StackedClassifier] = []
        self.prevalences = [prevalence.table([], np.zeros((0, 3)), [], {})]
        self.samples = pd.DataFrame(columns=SAMPLE_COLUMNS)
        self.accuracy = pd.DataFrame(columns=ACCURACY_COLUMNS, dtype=float)

    def fit_without_labels(self) -> None:
        """For a labelled condition this gives the prior, and for the others the model."""
        labels, names = self.labelled.labels, self.with_phenotypes
        require_memory(self._bytes(len(names)), "Fit fewer labelled conditions, or a sample of patients.")
        self.guesses = pd.DataFrame(np.zeros((len(self.corpus), len(names)), np.float32), columns=names)

        self.task = self._task(list(labels), examples_of(labels.to_numpy(np.float32), self.rng))
        if len(labels.columns):
            self.silver, _, _, probabilities = fit_without_labels(self.task, self.stated)
            believed = self.task.seeds.any(axis=0) | (self.task.n_cases < FEW_CASES)
            self.guesses[self.task.conditions] = probabilities * believed

        others = self.keywords.conditions.difference(labels.columns)
        blocks = _blocks(others)
        pool = ThreadPoolExecutor(thread_count(self.ss3m.n_jobs))
        try:
            with progress("Fitting", unit="conditions", total=len(others), show=self.ss3m.progress) as bar:
                for block, fitted in zip(blocks, pool.map(self._fit_block, blocks), strict=True):
                    self.classifiers.append(fitted.classifier)
                    self.prevalences.append(fitted.prevalence)
                    if block[0] in self.guesses:
                        self.guesses[block] = fitted.probabilities
                    bar.update(len(block))
        finally:
            pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for the whole phenome.

    def fit_topics(self, checkpoint: Folder) -> None:
        names = list(self.guesses)
        labels = self.labelled.labels.reindex(columns=names)
        self.guidance = Guidance(labels, self.keywords.of(names)[0], self.guesses.to_numpy())
        self.ss3m.fit(
            self.sample, self.guidance, None, checkpoint, keep_checkpoint=True, vocabulary=self.corpus.vocabulary
        )

    def fit_with_labels(self) -> None:
        if self.task.conditions:
            self.out_of_fold = self._cross_validate()
            calibrated = calibrate(self.task, self.labelled, self.silver, self.out_of_fold, self.stated)
            self.classifiers.append(calibrated.classifier)
            self.prevalences.append(calibrated.prevalence)
            self.samples, self.accuracy = calibrated.samples, calibrated.accuracy

    def name_tokens(self) -> pd.DataFrame:
        """What the encoder drew for each name."""
        names, struck = self.conditions, self.keywords.struck
        drawn = csc_array(struck.shape) if self.linker is None else self.linker.seeds(names, struck)
        return drawn_tokens(self.corpus.vocabulary, drawn, names)

    def _linker(self) -> NameLinker | None:
        corpus, threads = self.corpus, thread_count(self.ss3m.n_jobs)
        linker = load_linker(self.encoder, corpus.vocabulary, corpus.document_frequency, threads, self.ss3m.progress)
        if linker is None and self.encoder is None:
            log.warning(MISSING)
        return linker

    def _cross_validate(self) -> OutOfFold:
        ss3m, guidance = self.ss3m, self.guidance.sorted()
        bags = Bags(self.corpus.counts, source_sizes(self.corpus.vocabulary))

        def topics_without(patients: np.ndarray) -> np.ndarray:
            labels = guidance.labels.copy()
            labels.iloc[patients] = np.nan
            brief = {"n_sweeps": min(ss3m.n_sweeps, FOLD_SWEEPS), "progress": False}
            return ss3m.refit(bags, replace(guidance, labels=labels), **brief).topic_proportions(bags)

        self.task.corpus = self.corpus.with_topics(ss3m.topic_proportions(bags))
        self.task.phenotypes = ss3m.names_.get_indexer(self.task.conditions)
        return cross_validate(self.task, topics_without, self.rng, thread_count(ss3m.n_jobs))

    def _fit_block(self, conditions: list[str]) -> WithoutLabels:
        return fit_without_labels(self._task(conditions, Examples.none(len(conditions))), self.stated)

    def _task(self, conditions: list[str], examples: Examples) -> Task:
        return Task(self.corpus, conditions, *self.keywords.of(conditions), self.linker, examples)

    def _bytes(self, n_named: int) -> float:
        """Features and their copies; each fold's topics; and each labelled condition's scores and weights."""
        n_patients, n_tokens = self.corpus.counts.shape
        topics = n_patients * (50 * self.ss3m.n_phenotypes + 24 * n_named)
        return (
            45 * self.corpus.counts.nnz + topics + (200 * n_patients + 300 * n_tokens) * self.labelled.labels.shape[1]
        )


def _sample(cohort: Cohort, labelled: pd.Index, rng: np.random.Generator) -> tuple[Cohort, np.ndarray]:
    """The patients to learn from, and whether each is among them at random."""
    if len(cohort) <= MOST_PATIENTS:
        return cohort, np.ones(len(cohort), bool)
    drawn = cohort.patients[rng.choice(len(cohort), MOST_PATIENTS, replace=False)]
    sample = cohort.select(drawn.union(labelled))
    return sample, sample.patients.isin(drawn)


def _sampler(model: "Phenotyper", n_patients: int, n_conditions: int) -> SS3M:
    """By default with a phenotype for each condition, and as many more as the cohort can fill."""
    root = np.sqrt(n_patients)
    # With too few in all, a lone labelled phenotype is drawn to some large topic that has none of its own.
    enough = int(max(n_conditions + np.clip(root / 2, FEWEST_FREE, MOST_FREE), min(root, ENOUGH_TOPICS)))
    ss3m = SS3M(
        enough if model.n_phenotypes is None else model.n_phenotypes,
        N_SWEEPS if model.n_sweeps is None else model.n_sweeps,
        coded=model.coded,
        random_state=model.random_state,
        n_jobs=model.n_jobs,
        progress=model.progress,
    )
    ss3m.check_parameters()
    return ss3m


def _part(conditions: list[str], labels: pd.DataFrame, number: int, n_parts: int) -> list[str]:
    """Whole blocks go to each part in turn. The labelled conditions inform each other, so all are in the first."""
    if not 1 <= number <= n_parts:
        raise InputError(f"There is no part {number} of {n_parts}. Count the parts from 1.")
    blocks = _blocks(set(conditions).difference(labels))[number - 1 :: n_parts]
    kept = {name for block in blocks for name in block}.union(labels if number == 1 else ())
    return [name for name in conditions if name in kept]


def _blocks(conditions: Iterable[str]) -> list[list[str]]:
    ordered = sorted(conditions)
    return [ordered[start : start + BLOCK] for start in range(0, len(ordered), BLOCK)]
