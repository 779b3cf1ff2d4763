"""The course of a fit: every condition without labels, then SS3M, then the learners that use labels and their stack."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, hstack

from phenomix.io.errors import InputError
from phenomix.io.memory import require_memory
from phenomix.io.progress import progress
from phenomix.models.checkpoint import Checkpoint, Folder
from phenomix.models.estimator import thread_count
from phenomix.models.phenotyper import prevalence
from phenomix.models.phenotyper.accuracy import ACCURACY_COLUMNS
from phenomix.models.phenotyper.calibration import Labelled, calibrate
from phenomix.models.phenotyper.classifier import StackedClassifier
from phenomix.models.phenotyper.conditions import Strike, stated_prevalences
from phenomix.models.phenotyper.cross_validation import OutOfFold, cross_validate, examples_of
from phenomix.models.phenotyper.features import Corpus
from phenomix.models.phenotyper.fold_topics import FoldTopics, without_labels_of
from phenomix.models.phenotyper.leakage import hidden_conditions
from phenomix.models.phenotyper.learners.base import Examples, Task
from phenomix.models.phenotyper.linking import NameLinker, drawn_tokens, load_linker
from phenomix.models.phenotyper.onset.changepoint import ChangePoint
from phenomix.models.phenotyper.onset.estimation import fit_onset
from phenomix.models.phenotyper.onset.sampling import samples
from phenomix.models.phenotyper.special import expit
from phenomix.models.phenotyper.supervision import Supervision
from phenomix.models.phenotyper.without_labels import WithoutLabels, fit_without_labels
from phenomix.models.topics.bags import Bags, require_tokens, source_sizes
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
MOST_ONSETS = 100  # With more conditions than this, a model of onset is learned only when it is asked for.
# The rest were chosen on validation patients.
N_SWEEPS = 30  # More changed neither the scores nor the phenotypes' held-out likelihood.
FOLD_SWEEPS = 5  # Of the fit that the folds share, which needs only rough phenotypes.
FEWEST_FREE, MOST_FREE, ENOUGH_TOPICS = 5, 120, 60  # Of unlabelled phenotypes, and of all.
FEW_CASES = 3  # With fewer, a phenotype also starts from the patients that its name points to.


class Training:
    """One fit, whose `fit` methods are called in order. It has rows of patients, so no model file holds it."""

    def __init__(
        self,
        model: "Phenotyper",
        cohort: Cohort,
        given: Supervision,
        strike: Strike,
        part: tuple[int, int],
        checkpoint: Folder,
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
        labels, sampled = (labels, given.samples) if part[0] == 1 else (labels[[]], [])
        self.labelled = Labelled(labels.reindex(self.sample.patients), representative, len(cohort), sampled)
        self.unlabelled = sorted(set(self.conditions).difference(labels))
        few = len(given.conditions) <= MOST_PHENOTYPES
        self.with_phenotypes = [name for name in self.conditions if few or name in labels]
        self.ss3m = _sampler(model, len(self.sample), len(self.with_phenotypes))

        self.corpus: Corpus = Corpus(self.sample.matrix(vocabulary), vocabulary, int(self.rng.integers(2**32)))
        self.bags = Bags(self.corpus.counts, source_sizes(vocabulary))
        self.guidance = Guidance(
            self.labelled.labels.reindex(columns=self.with_phenotypes), self.keywords.of(self.with_phenotypes)[0]
        )
        self._check_job()

        self.encoder = model.encoder if given.conditions else NONE
        self.checkpoint = Checkpoint(checkpoint, self._fingerprint())
        self.linker: NameLinker | None
        if earlier and earlier.encoder == self.encoder and earlier.corpus.same_as(self.corpus):
            self.corpus, self.linker = earlier.corpus, earlier.linker
        else:
            self.linker = self._linker()
        self.checkpoint = self.corpus.checkpoint = self.checkpoint.within(self.linker and self.linker.encoder.name)

        self.classifiers: list[StackedClassifier] = []
        self.prevalences = [prevalence.table([], np.zeros((0, 3)), [], {})]
        self.drawn: list[csc_array] = []
        self.onsets: dict[str, ChangePoint] = {}
        self.samples = pd.DataFrame(columns=SAMPLE_COLUMNS)
        self.accuracy = pd.DataFrame(columns=ACCURACY_COLUMNS, dtype=float)

    def fit_without_labels(self) -> None:
        """For a labelled condition this gives the prior, and for the others the model."""
        labels, names = self.labelled.labels, self.with_phenotypes
        self.guesses = pd.DataFrame(np.zeros((len(self.corpus), len(names)), np.float32), columns=names)

        self.task = self._task(list(labels), examples_of(labels.to_numpy(np.float32), self.rng), "labelled")
        if len(labels.columns):
            prior = self.checkpoint.step("prior", lambda: fit_without_labels(self.task, self.stated))
            self.drawn.append(prior.drawn)
            believed = self.task.seeds.any(axis=0) | (self.task.n_cases < FEW_CASES)
            self.silver, self.guesses[self.task.conditions] = prior.silver, prior.probabilities * believed

        blocks = _blocks(self.unlabelled)
        pool = ThreadPoolExecutor(thread_count(self.ss3m.n_jobs))
        try:
            with progress("Fitting", unit="conditions", total=len(self.unlabelled), show=self.ss3m.progress) as bar:
                for block, fitted in zip(blocks, pool.map(self._fit_block, blocks), strict=True):
                    self.classifiers.append(fitted.classifier(block))
                    self.prevalences.append(prevalence.table(block, fitted.estimates, fitted.bases, self.stated))
                    self.drawn.append(fitted.drawn)
                    if block[0] in self.guesses:
                        self.guesses[block] = fitted.probabilities
                    bar.update(len(block))
        finally:
            pool.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for the whole phenome.

    def fit_topics(self) -> None:
        self.guidance = replace(self.guidance, guesses=self.guesses.to_numpy())
        self._fit_sampler(self.ss3m, self.guidance)

    def fit_with_labels(self) -> None:
        if self.task.conditions:
            self.out_of_fold = self._cross_validate()
            calibrated = calibrate(self.task, self.labelled, self.silver, self.out_of_fold, self.stated)
            self.classifiers.append(calibrated.classifier)
            self.prevalences.append(calibrated.prevalence)
            self.samples, self.accuracy = calibrated.samples, calibrated.accuracy

    def fit_onsets(self) -> None:
        """A model of onset for each condition, if the events are dated and hold enough likely cases."""
        if not self.sample.timelines or not 0 < len(self.conditions) <= MOST_ONSETS:
            return
        scores = [
            self.checkpoint.step(("scores", number), partial(classifier.log_odds, self.task.corpus))
            for number, classifier in enumerate(self.classifiers)
        ]
        names = [name for classifier in self.classifiers for name in classifier.conditions]
        probabilities = pd.DataFrame(expit(np.hstack(scores)), self.sample.patients, names)[self.conditions]
        for name, sample in samples(self.sample, self.corpus.vocabulary, probabilities, {}):
            dates = [(visits.patient, visits.day, visits.tokens) for visits in (sample.cases, sample.controls)]
            self.onsets[name] = self.checkpoint.step((name, dates), partial(fit_onset, sample))

    def name_tokens(self) -> pd.DataFrame:
        """What the encoder drew for each name."""
        drawn = hstack([csc_array((len(self.corpus.vocabulary), 0), dtype=np.float32), *self.drawn], format="csc")
        fitted = pd.Index([*self.task.conditions, *self.unlabelled])
        return drawn_tokens(self.corpus.vocabulary, drawn[:, fitted.get_indexer(self.conditions)], self.conditions)

    def _fingerprint(self) -> list[object]:
        """All that the fit depends on, but for the encoder."""
        corpus, keywords = self.corpus, self.keywords
        records = corpus.counts, corpus.vocabulary, corpus.seed
        words = self.conditions, self.with_phenotypes, keywords.seeds, keywords.names, keywords.struck
        labels, *others = self.labelled
        read = labels.notna().any(axis="columns").to_numpy()
        return [records, words, read, labels[read], others, self.stated, self.ss3m.n_phenotypes, self.ss3m.n_sweeps]

    def _linker(self) -> NameLinker | None:
        corpus, threads = self.corpus, thread_count(self.ss3m.n_jobs)
        linker = load_linker(
            self.encoder, corpus.vocabulary, corpus.document_frequency, threads, self.ss3m.progress, self.checkpoint
        )
        if linker is None and self.encoder is None:
            log.warning(MISSING)
        return linker

    def _cross_validate(self) -> OutOfFold:
        ss3m, bags = self.ss3m, self.bags
        topics = self.checkpoint.step("topics", lambda: ss3m.topic_proportions(bags).astype(np.float32))
        self.task.corpus = self.corpus.with_topics(topics)
        self.task.phenotypes = ss3m.names_.get_indexer(self.task.conditions)

        blind = replace(ss3m, n_sweeps=min(ss3m.n_sweeps, FOLD_SWEEPS), progress=False)
        self._fit_sampler(blind, without_labels_of(self.guidance, np.ones(len(bags), bool)))
        return cross_validate(self.task, FoldTopics(blind, bags, self.guidance), self.rng, thread_count(ss3m.n_jobs))

    def _fit_sampler(self, ss3m: SS3M, guidance: Guidance) -> None:
        ss3m.fit(self.sample, guidance, None, self.checkpoint, vocabulary=self.corpus.vocabulary, bags=self.bags)

    def _fit_block(self, conditions: list[str]) -> WithoutLabels:
        def fit() -> WithoutLabels:
            task = self._task(conditions, Examples.none(len(conditions)), conditions)
            fitted = fit_without_labels(task, self.stated)
            guessed = conditions[0] in self.with_phenotypes
            return fitted if guessed else replace(fitted, probabilities=fitted.probabilities[:0].copy())

        return self.checkpoint.step(conditions, fit)

    def _task(self, conditions: list[str], examples: Examples, step: object) -> Task:
        keywords, checkpoint = self.keywords.of(conditions), self.checkpoint.within(step)
        return Task(self.corpus, conditions, *keywords, self.linker, examples, checkpoint=checkpoint)

    def _check_job(self) -> None:
        """Refuse what is too large before any work, and so before a checkpoint is left behind."""
        self.ss3m.check_job(self.bags, self.guidance)
        n_patients, n_tokens = self.corpus.counts.shape
        features = 45 * self.corpus.counts.nnz  # Bytes, with their copies.
        topics = n_patients * (50 * self.ss3m.n_phenotypes + 24 * len(self.with_phenotypes))
        scores_and_weights = (200 * n_patients + 300 * n_tokens) * self.labelled.labels.shape[1]
        require_memory(
            features + topics + scores_and_weights, "Fit fewer labelled conditions, or a sample of patients."
        )


def _sample(cohort: Cohort, labelled: pd.Index, rng: np.random.Generator) -> tuple[Cohort, np.ndarray]:
    """The patients to learn from, and whether each is among them at random."""
    if len(cohort) <= MOST_PATIENTS:
        return cohort, np.ones(len(cohort), bool)
    drawn = np.zeros(len(cohort), bool)
    drawn[rng.choice(len(cohort), MOST_PATIENTS, replace=False)] = True
    rows = np.union1d(np.flatnonzero(drawn), cohort.patients.get_indexer(labelled))
    return cohort.select(cohort.patients[rows]), drawn[rows]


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
