"""A stack of base learners, SS3M among them, with calibrated probabilities. See docs/methods/phenotyper.md."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from phenomix.io.tables import Source
from phenomix.models.checkpoint import Folder, remove_checkpoints
from phenomix.models.estimator import Estimator, thread_count
from phenomix.models.phenotyper.classifier import StackedClassifier
from phenomix.models.phenotyper.conditions import Strike, spelled_as, stated_prevalences
from phenomix.models.phenotyper.features import Features
from phenomix.models.phenotyper.onset.changepoint import ChangePoint
from phenomix.models.phenotyper.special import expit, logit
from phenomix.models.topics.bags import Bags, require_cohort
from phenomix.models.topics.ss3m import SS3M
from phenomix.records.cohort import CODED, Cohort
from phenomix.records.labels import Labels
from phenomix.records.sampling import Sampling
from phenomix.text.reader import Reader

if TYPE_CHECKING:
    from phenomix.models.phenotyper.training import Training


@dataclass(eq=False, repr=False)
class Phenotyper(Estimator):
    """Learns each condition from its name, seeds, codes or labels, and gives each patient a probability of it.

    - `n_phenotypes`: SS3M's phenotypes, labelled or not. By default there is one for each condition, plus half the
      square root of the number of patients (5 to 120), and in all at least the whole root, up to 60.
    - `n_sweeps`: sweeps of SS3M's sampler, 30 by default. More hardly change the scores.
    - `prevalence`: a known prevalence for all conditions, or a mapping for some. The rest are estimated.
    - `sampling`: how the labelled charts were chosen: "random", "case-control" or "by-score". A mapping gives a design
      to each file, by its name or its position among the labels.
    - `encoder`: the folder of a text encoder, or "none". The default is the one from `phenomix download`.
    - `defining_codes`: "hide" or "use" the codes that `prepare` made labels from. "auto" hides them if the labels may
      have come from them.
    - `coded`: the sources whose rare codes and drugs the model may keep, since they cannot be names.
    - `check_sources`: refuse to score events in which a source is renamed, missing or mostly unknown.
    - `warm_start`: let another fit of the same cohort reuse what does not depend on labels. The result is the same.

    After `fit`:

    - `prevalence_`: each condition's `prevalence`, its 95% interval `lower` to `upper`, and its `basis`.
    - `accuracy_`: each labelled condition's cross-validated `auroc`, with `lower` and `upper`. It is measured on the
      charts that were read, so charts that were picked for being hard make it look low.
    - `samples_`: the `cases`, `controls` and `design` of each file and condition, and how that design is known.
    - `keywords_`, `name_tokens_`: what the seeds and names matched, and what the encoder linked to the names.
    - `stacking_weights_`: the weight of each base learner for each condition.
    - `hidden_`, `encoder_`: the conditions whose defining codes were hidden, and the encoder's name and checksum.
    - `phenotypes_`, `ss3m_`: for each source a table of phenotypes by tokens, and the topic model itself.
    - `reader_`, `sources_`: how the model reads notes, and what scoring expects of each source.
    """

    n_phenotypes: int | None = None
    n_sweeps: int | None = None
    _: KW_ONLY
    prevalence: float | Mapping[str, float] | None = None
    sampling: Sampling = None
    encoder: str | PathLike[str] | None = None
    defining_codes: str = "auto"
    coded: Collection[str] = CODED
    random_state: int | None = 0
    n_jobs: int | None = None
    progress: bool = False
    check_sources: bool = True
    warm_start: bool = False

    def __post_init__(self) -> None:
        self.last_training: Training | None = None  # Kept for `warm_start`. It has rows of patients, and is not saved.

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one file, which `phenomix.load` reads."""
        from phenomix.text.encoder import NONE

        portable = copy(self)  # Without this machine's paths: `encoder_` and `samples_` say enough.
        portable.encoder = NONE if str(self.encoder).lower() == NONE else None
        portable.sampling = None if isinstance(self.sampling, Mapping) else self.sampling
        Estimator.save(portable, path)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"last_training": None}

    @property
    def phenotypes_(self) -> dict[str, pd.DataFrame]:
        return self.ss3m_.phenotypes_

    @property
    def vocabulary_(self) -> pd.DataFrame:
        return self.ss3m_.vocabulary_

    @property
    def reader_(self) -> Reader:
        return self.ss3m_.reader_

    @property
    def sources_(self) -> pd.DataFrame:
        return self.ss3m_.sources_

    @property
    def labels_digest_(self) -> str:
        return self.ss3m_.labels_digest_

    @property
    def stacking_weights_(self) -> pd.DataFrame:
        """Conditions by base learners."""
        weights = [classifier.weights for classifier in self.classifiers_]
        return pd.concat([pd.DataFrame(), *weights]).fillna(0).loc[self.conditions_]

    @property
    def keywords_(self) -> pd.DataFrame:
        """`condition, source, token, rare, kind`: the tokens of `keyword_rule`, each a "seed" or from the "name"."""
        rows, columns = self.keyword_matrices_.rule().nonzero()
        kinds = np.where(self.keyword_matrices_.seeds.sum(axis=0) > 0, "seed", "name")
        tokens = self.vocabulary_.iloc[rows].reset_index(drop=True)
        tokens.insert(0, "condition", self.keyword_matrices_.conditions[columns])
        return tokens.assign(kind=kinds[columns]).sort_values("condition", kind="stable", ignore_index=True)

    def fit(
        self,
        cohort: Cohort,
        labels: Labels = None,
        seeds: Source | None = None,
        checkpoint: Folder = None,
        *,
        conditions: str | Sequence[str] = (),
        code_lists: Source | None = None,
        strike: Strike = (),
        split: Source | None = None,
        part: tuple[int, int] = (1, 1),
        keep_checkpoint: bool = False,
    ) -> Self:
        """Learn each condition that `conditions`, `labels`, `seeds` or `code_lists` names.

        `labels` holds 1, 0 or NA by patient and condition; `seeds` has `condition, token` and perhaps `source`.
        `strike` lists tokens that must not count, for every condition or by condition. With `split`, only its training
        patients are used. `part` (3, 20) fits the third of 20 parts of the conditions, with the scores that a fit of
        all would give. With a `checkpoint` folder, a broken fit resumes.
        """
        from threadpoolctl import threadpool_limits

        from phenomix.models.phenotyper.leakage import training_cohort
        from phenomix.models.phenotyper.messages import warn_of_weak_labels
        from phenomix.models.phenotyper.supervision import Supervision
        from phenomix.models.phenotyper.training import Training
        from phenomix.text.encoder import encoder_folder

        require_cohort(cohort)
        encoder_folder(self.encoder)  # A wrong folder is refused before any work.
        training_part = cohort if split is None else training_cohort(cohort, split)
        given = Supervision.read(cohort.patients, training_part, labels, self.sampling, seeds, code_lists, conditions)
        with threadpool_limits(1, "blas"):  # Its rounding depends on its threads, and the folds have their own.
            training = Training(self, training_part, given, strike, part, checkpoint)
            training.fit_without_labels()
            training.fit_topics()
            training.fit_with_labels()
            training.fit_onsets()
        self.last_training = training if self.warm_start else None
        self.conditions_, self.keyword_matrices_, self.hidden_ = training.conditions, training.keywords, training.hidden
        self.ss3m_, self.classifiers_, self.idf_ = training.ss3m, training.classifiers, training.corpus.idf
        self.prevalence_ = pd.concat(training.prevalences).loc[self.conditions_]
        self.samples_, self.accuracy_ = training.samples, training.accuracy
        self.encoder_ = training.linker.encoder.name if training.linker else None
        self.name_tokens_ = training.name_tokens()
        self.onsets_: dict[str, ChangePoint] = training.onsets
        warn_of_weak_labels(self.prevalence_, self.samples_, self.accuracy_)
        if not keep_checkpoint:
            remove_checkpoints(checkpoint)
        return self

    def predict_proba(
        self,
        cohort: Cohort,
        conditions: Sequence[str] | None = None,
        prevalence: float | Mapping[str, float] | None = None,
    ) -> pd.DataFrame:
        """Give each patient (rows) a probability of each condition (columns), from that patient's record alone.

        With `prevalence`, the odds are rescaled for a population in which the condition is that common.
        """
        names = self._named(conditions)
        features = self._features(self._sampler().bags(cohort))
        scores, column_of = np.empty((len(cohort), len(names))), {name: at for at, name in enumerate(names)}
        shifts = np.zeros(len(names))
        for name, share in stated_prevalences(prevalence, self.conditions_).items():
            if name in column_of:  # Bayes's rule, if cases and controls each look the same there (Saerens et al. 2002).
                shifts[column_of[name]] = logit(share) - logit(self.prevalence_.at[name, "prevalence"])

        def fill(whole: StackedClassifier) -> None:
            classifier = whole.only(column_of)
            if columns := [column_of[name] for name in classifier.conditions]:
                scores[:, columns] = expit(classifier.log_odds(features) + shifts[columns])

        with ThreadPoolExecutor(thread_count(self.n_jobs)) as pool:
            list((pool.map if len(self.classifiers_) > 1 else map)(fill, self.classifiers_))
        return pd.DataFrame(scores, cohort.patients, names, copy=False)

    def predict_onset(
        self, cohort: Cohort, conditions: Sequence[str] | None = None, dates: Source | Sequence[Source] | None = None
    ) -> pd.DataFrame:
        """Estimate when each condition began, as `patient_id, condition, probability, onset, lower, upper`.

        A reviewer's `dates` improve the estimates, and `attrs["accuracy"]` of the result says how far off they were.
        """
        from phenomix.models.phenotyper.onset.table import onset_table

        self._require_fitted()
        return onset_table(self, self.onsets_, cohort, conditions, dates)

    def predict_history(self, cohort: Cohort, dates: Source, conditions: Sequence[str] | None = None) -> pd.DataFrame:
        """Score each `patient_id, date` of `dates` from the events up to the end of that day."""
        from phenomix.models.phenotyper.onset.history import history_table

        self._require_fitted()
        return history_table(self, cohort, dates, conditions)

    def transform(self, cohort: Cohort) -> pd.DataFrame:
        """Give the proportion of each patient's record (rows) that each phenotype (columns) accounts for."""
        self._require_fitted()
        return self._sampler().transform(cohort)

    def keyword_rule(self, cohort: Cohort, conditions: Sequence[str] | None = None) -> pd.DataFrame:
        """Say whether each patient (rows) has a seed of each condition (columns) or, without seeds, its name."""
        names = self._named(conditions)
        rule = self.keyword_matrices_.rule()[:, self.keyword_matrices_.conditions.get_indexer(names)]
        return pd.DataFrame((self._bags(cohort).counts @ rule).toarray() > 0, cohort.patients, names)

    def token_weights(self, condition: str) -> pd.DataFrame:
        """List each token's `weight`: the log-odds that one mention adds to a record of usual length.

        `share` is roughly the proportion of training patients who have the token.
        """
        share = np.exp(1 - self.idf_)
        usual_norm = np.sqrt(share @ self.idf_**2)
        weights = self._classifier(condition).token_weights(self.idf_ / usual_norm)
        return self.vocabulary_.assign(weight=weights, share=share)

    def contributions(self, cohort: Cohort, patient_id: str, condition: str) -> pd.DataFrame:
        """Split a patient's log-odds into rows of `source, token, count, contribution`.

        Rows with no source hold the baseline and the record's length.
        """
        bags = self._bags(cohort.select([patient_id]))
        baseline, parts = self._classifier(condition).split(self._features(bags))
        present, length = bags.counts.indices, parts.pop("lengths", np.zeros(1)).sum()
        by_token = np.zeros(len(present))
        if "topics" in parts:
            # A phenotype's part goes to the tokens that make up its proportion, and the prior's share to the baseline.
            by_token = self.ss3m_.token_fractions(bags) @ parts["topics"]
            baseline += parts.pop("topics").sum() - by_token.sum()
        by_token += sum(part[present] for part in parts.values())
        tokens = self.vocabulary_.iloc[present][["source", "token"]].assign(
            count=bags.counts.data, contribution=by_token
        )
        others = {"token": ["(length of the record)", "(baseline)"], "contribution": [length, baseline]}
        return pd.concat([tokens, pd.DataFrame(others)], ignore_index=True)

    def _named(self, conditions: Sequence[str] | None) -> list[str]:
        self._require_fitted()
        if conditions is None:
            return self.conditions_
        asked = [conditions] if isinstance(conditions, str) else conditions
        return list(dict.fromkeys(spelled_as(self.conditions_, asked, "A score is asked for")))

    def _classifier(self, condition: str) -> StackedClassifier:
        (name,) = self._named([condition])
        return next(classifier for classifier in self.classifiers_ if name in classifier.conditions).only([name])

    def _sampler(self) -> SS3M:
        return self.ss3m_.set_params(n_jobs=self.n_jobs, check_sources=self.check_sources)

    def _bags(self, cohort: Cohort) -> Bags:
        return Bags.of(cohort.read(self.reader_), self.vocabulary_)

    def _features(self, bags: Bags) -> Features:
        return Features(bags.counts, self.vocabulary_, self.idf_, lambda: self._sampler().topic_proportions(bags))
