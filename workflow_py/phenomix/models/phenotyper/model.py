"""SS3M with a calibrated read-out. docs/phenotyper.md has the method."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from phenomix.io.errors import InputError
from phenomix.io.memory import require_memory
from phenomix.io.tables import Source, key
from phenomix.models.estimator import Estimator, thread_count
from phenomix.models.phenotyper.classifier import StackedClassifier, calibrate
from phenomix.models.phenotyper.cross_validation import Trial, try_views
from phenomix.models.phenotyper.features import Corpus, Features
from phenomix.models.phenotyper.prevalence import BY_LABEL
from phenomix.models.topics.bags import Bags, require_cohort
from phenomix.models.topics.checkpoint import Folder, remove_checkpoints
from phenomix.models.topics.guidance import Guidance, Labels
from phenomix.models.topics.ss3m import SS3M
from phenomix.records.cohort import CODED, Cohort

log = logging.getLogger(__name__)

N_SWEEPS, FOLD_SWEEPS = 100, 10
FEWEST_FREE, MOST_FREE = 5, 120  # unlabelled phenotypes
ENOUGH_THEMES = 60


@dataclass(eq=False, repr=False)
class Phenotyper(Estimator):
    """The probability of each labelled or seeded condition, and a readable phenotype for it.

    `prevalence` is one number for all conditions, or a mapping for some of them. The rest are estimated, and
    `prevalence_` says how.
    """

    n_phenotypes: int | None = None
    n_sweeps: int | None = None
    _: KW_ONLY
    prevalence: float | Mapping[str, float] | None = None
    coded: Collection[str] = CODED
    random_state: int | None = 0
    n_jobs: int | None = None
    progress: bool = False

    @property
    def phenotypes_(self) -> dict[str, pd.DataFrame]:
        return self.ss3m_.phenotypes_

    @property
    def vocabulary_(self) -> pd.DataFrame:
        return self.ss3m_.vocabulary_

    @property
    def conditions_(self) -> list[str]:
        return self.ss3m_.conditions_

    @property
    def labels_digest_(self) -> str:
        return self.ss3m_.labels_digest_

    @property
    def prevalence_(self) -> pd.DataFrame:
        """By condition: the `prevalence` that the scores average to in the training cohort, and its `basis`."""
        return self.classifier_.prevalence.loc[self.conditions_]

    def fit(
        self, cohort: Cohort, labels: Labels = None, seeds: Source | None = None, checkpoint: Folder = None
    ) -> Self:
        """`labels` holds 1, 0 or NA by patient and condition; `seeds` has `condition, token` and perhaps `source`."""
        from threadpoolctl import threadpool_limits

        require_cohort(cohort)
        guidance = Guidance.read(cohort.patients, cohort.vocabulary(self.coded), labels, seeds)
        stated = self._stated(guidance.conditions)
        for name in guidance.labels.columns[~guidance.guided]:
            log.warning("%r has no case and no seed, so its scores are little more than a guess.", name)
        ss3m = SS3M(
            phenotypes_for(cohort, len(guidance.conditions)) if self.n_phenotypes is None else self.n_phenotypes,
            N_SWEEPS if self.n_sweeps is None else self.n_sweeps,
            coded=self.coded,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            progress=self.progress,
        )
        ss3m.check_parameters()
        require_memory(_bytes(cohort, guidance, ss3m.n_phenotypes), "Fit fewer conditions, or a sample of patients.")
        ss3m.fit(cohort, guidance, None, checkpoint, keep_checkpoint=True)
        idf, readout = np.ones(len(ss3m.vocabulary_), np.float32), StackedClassifier.empty()
        if guidance.conditions:
            with threadpool_limits(1, "blas"):  # Its rounding depends on its threads, and the folds have their own.
                idf, trial = self._try_views(cohort, guidance.sorted(), ss3m)
                readout = calibrate(trial, stated)
        if (readout.prevalence["basis"] == BY_LABEL).any():
            log.warning(
                "Cases and controls seem to have been picked apart, so the prevalence is a rough estimate, and too "
                "low if the cases were obvious ones. State it if you know it."
            )
        self.ss3m_, self.idf_, self.classifier_ = ss3m, idf, readout
        remove_checkpoints(checkpoint)
        return self

    def predict_proba(self, cohort: Cohort) -> pd.DataFrame:
        """Patients by conditions. A patient's score depends on that patient's record alone."""
        self._require_fitted()
        scores = expit(self.classifier_.log_odds(self._features(self._sampler().bags(cohort))))
        return pd.DataFrame(scores, cohort.patients, self.classifier_.weights.index)[self.conditions_]

    def transform(self, cohort: Cohort) -> pd.DataFrame:
        """Each phenotype's share of each patient's record."""
        self._require_fitted()
        return self._sampler().transform(cohort)

    def contributions(self, cohort: Cohort, patient_id: str, condition: str) -> pd.DataFrame:
        """`source, token, count, contribution`, adding up to the log-odds. Rows with no source are no tokens."""
        self._require_fitted()
        if condition not in self.conditions_:
            raise InputError(f"The model has no condition {condition!r}. It has: {', '.join(self.conditions_)}.")
        bags = Bags.of(cohort.select([patient_id]), self.vocabulary_)
        features = self._features(bags)
        baseline, parts = self.classifier_.split(features, self.classifier_.weights.index.get_loc(condition))
        held, counts = bags.counts.indices, bags.counts.data

        # A phenotype's part goes to the tokens that make up its share, and what the prior makes up to the baseline.
        through_shares = self.ss3m_.token_fractions(bags) @ parts["topics"]
        baseline += parts["topics"].sum() - through_shares.sum()

        tokens = self.vocabulary_.iloc[held][["source", "token"]]
        tokens = tokens.assign(count=counts, contribution=(parts["tfidf"] + parts["damped"])[held] + through_shares)
        others = {"token": ["(length of the record)", "(baseline)"], "contribution": [parts["lengths"].sum(), baseline]}
        return pd.concat([tokens, pd.DataFrame(others)], ignore_index=True)

    def _try_views(self, cohort: Cohort, guidance: Guidance, ss3m: SS3M) -> tuple[np.ndarray, Trial]:
        rng, bags = np.random.default_rng(self.random_state), ss3m.bags(cohort)
        corpus = Corpus(bags.counts, ss3m.vocabulary_, lambda: ss3m.topic_proportions(bags), int(rng.integers(2**32)))

        def refit(fewer: Guidance) -> np.ndarray:
            return ss3m.refit(bags, fewer, n_sweeps=min(ss3m.n_sweeps, FOLD_SWEEPS), progress=False).topic_proportions(
                bags
            )

        return corpus.idf, try_views(corpus, guidance, refit, rng, thread_count(self.n_jobs))

    def _sampler(self) -> SS3M:
        return self.ss3m_.set_params(n_jobs=self.n_jobs)

    def _features(self, bags: Bags) -> Features:
        return Features(bags.counts, self.vocabulary_, self.idf_, lambda: self.ss3m_.topic_proportions(bags))

    def _stated(self, conditions: list[str]) -> dict[str, float]:
        if self.prevalence is None:
            return {}
        given = self.prevalence if hasattr(self.prevalence, "items") else dict.fromkeys(conditions, self.prevalence)
        spelled = {key(name): name for name in conditions}
        for name, value in given.items():
            if key(name) not in spelled:
                raise InputError(f"A prevalence is given for {name!r}, which is not one of: {', '.join(conditions)}.")
            if not (isinstance(value, Real) and 1e-6 <= float(value) <= 1 - 1e-6):
                raise InputError(f"A prevalence must be a fraction between 0 and 1, such as 0.03, not {value!r}.")
        return {spelled[key(name)]: float(value) for name, value in given.items()}


def phenotypes_for(cohort: Cohort, n_conditions: int) -> int:
    """One for each condition, and as many more as the cohort can fill: half the square root of its size."""
    root = np.sqrt(len(cohort))
    # With too few in all, a lone labelled phenotype is drawn to some large theme that has none of its own.
    return int(max(n_conditions + np.clip(root / 2, FEWEST_FREE, MOST_FREE), min(root, ENOUGH_THEMES)))


def _bytes(cohort: Cohort, guidance: Guidance, n_phenotypes: int) -> float:
    """What the read-out needs: features and their copies, each fold's shares, and scores and weights by view."""
    entries = sum(counts.nnz for counts in cohort.counts.values())
    n_tokens, n_conditions = guidance.seeds.shape
    return 45 * entries + 50 * len(cohort) * n_phenotypes + (150 * len(cohort) + 300 * n_tokens) * n_conditions
