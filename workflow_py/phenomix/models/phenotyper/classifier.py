"""The read-out: views of a record, blended by out-of-fold trust and shifted to the prevalence.

    log-odds = intercept + sum over views of trust * asinh(view)

asinh leaves ordinary scores alone and tames the long tail of a record that is full of telling tokens.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from phenomix.models.phenotyper.cross_validation import Trial
from phenomix.models.phenotyper.features import Features
from phenomix.models.phenotyper.learners.base import LinearScore
from phenomix.models.phenotyper.prevalence import Evidence, estimate_prevalences, intercepts
from phenomix.models.phenotyper.stacking import fit_weights
from phenomix.models.store import Stored

PRESUMED_IN_BLEND = 0.25
ROUNDS = 2


@dataclass(eq=False)
class StackedClassifier(Stored):
    learners: dict[str, LinearScore]
    weights: pd.DataFrame  # conditions by views
    intercept: np.ndarray
    prevalence: pd.DataFrame

    @classmethod
    def empty(cls) -> Self:
        return cls({}, pd.DataFrame(), np.zeros(0), pd.DataFrame(columns=["prevalence", "basis"]))

    def log_odds(self, features: Features) -> np.ndarray:
        """Patients by conditions."""
        terms = (
            self.weights[name].to_numpy() * np.arcsinh(view(features), dtype=float)
            for name, view in self.learners.items()
        )
        return sum(terms, np.tile(self.intercept, (len(features), 1)))

    def split(self, features: Features, condition: int) -> tuple[float, dict[str, np.ndarray]]:
        """One patient's log-odds as that of an empty record, plus a part for each feature of each block."""
        baseline = self.intercept[condition]
        parts = {block: np.zeros(features[block].shape[1]) for block in ("tfidf", "damped", "lengths", "topics")}
        for name, view in self.learners.items():
            trust, empty = self.weights[name].iloc[condition], float(view.offset[condition])
            terms = features[view.block].toarray()[0].astype(float) * view.weights[:, condition]
            # What a view adds is shared out in proportion: by the slope of the chord of asinh.
            rise = np.arcsinh(empty + terms.sum()) - np.arcsinh(empty)
            slope = rise / terms.sum() if abs(terms.sum()) > 1e-9 else 1 / np.hypot(1, empty)
            baseline += trust * np.arcsinh(empty)
            parts[view.block] += trust * slope * terms
        return baseline, parts


def calibrate(trial: Trial, stated: Mapping[str, float]) -> StackedClassifier:
    """`stated` has the prevalences that the user gave."""
    views, priors, labels, whole, held_out, (rows, outcomes, weights) = trial
    names = list(views)
    read = weights == 1
    chance = np.zeros_like(outcomes)
    # A presumed control counts only as far as it is unlikely to be a case, which the previous round tells.
    for _ in range(ROUNDS if weights[~read].any() else 1):
        trust = fit_weights(
            [priors[name] for name in names],
            held_out,
            outcomes,
            np.where(read, 1, PRESUMED_IN_BLEND * weights * (1 - chance)),
        )
        # A labelled patient's own score is too good to be true, so the out-of-fold one takes its place.
        cohort = np.einsum("pcv,cv->pc", whole, trust)
        cohort[rows] = np.where(weights > 0, np.einsum("pcv,cv->pc", held_out, trust), cohort[rows])
        evidence = [
            Evidence(scores, scores[rows[which]], outcome[which], (label == 1).sum(), (label == 0).sum())
            for scores, outcome, which, label in zip(cohort.T, outcomes.T, read.T, labels.to_numpy().T, strict=True)
        ]
        prevalence = pd.DataFrame(estimate_prevalences(evidence), labels.columns, ["prevalence", "basis"])
        for condition, value in stated.items():
            prevalence.loc[condition] = [value, "stated"]
        intercept = np.array([intercepts(*pair) for pair in zip(cohort.T, prevalence["prevalence"], strict=True)])
        chance = expit(cohort[rows] + intercept)
    return StackedClassifier(views, pd.DataFrame(trust, labels.columns, names), intercept, prevalence)
