"""The model of some conditions from their names and seeds alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from phenomix.models.phenotyper import prevalence
from phenomix.models.phenotyper.classifier import Scores, StackedClassifier
from phenomix.models.phenotyper.learners import fit_learners
from phenomix.models.phenotyper.learners.base import Task
from phenomix.models.phenotyper.silver import Silver, absence, fit_silver
from phenomix.models.phenotyper.special import expit
from phenomix.models.store import Stored


@dataclass
class WithoutLabels(Stored):
    """Its conditions go unnamed, as a checkpoint may hold it."""

    silver: Silver
    learners: Scores  # Those that count for something.
    intercept: np.ndarray
    estimates: np.ndarray  # Of each prevalence, with its interval.
    bases: list[str]
    drawn: csc_array  # Tokens by conditions: what the encoder drew for each name.
    probabilities: np.ndarray  # Of the corpus, as patients by conditions. They are 0 if there is nothing to go on.

    def classifier(self, conditions: list[str]) -> StackedClassifier:
        weights = pd.DataFrame({name: self.silver.weights[name] for name in self.learners}, conditions, dtype=float)
        return StackedClassifier(self.learners, weights, self.intercept)


def fit_without_labels(task: Task, stated: Mapping[str, float]) -> WithoutLabels:
    """`stated` has the prevalences that the user gave."""
    learners = fit_learners(task, supervised=False)
    scores = {name: np.arcsinh(score(task.corpus)) for name, score in learners.items()}
    silver = fit_silver(task, scores)

    informed = np.isfinite(silver.sd)
    priors = map(prevalence.Unlabelled, silver.log_odds, silver.sd)
    estimates = np.array([prevalence.without_labels(prior) for prior in priors])
    bases = np.select(
        [task.seeds.any(axis=0), absence(task) > 0.5, informed], ["seeds", "weak name", "name"], "nothing"
    ).tolist()

    counting = {name: score for name, score in learners.items() if silver.weights[name].any()}
    log_odds = np.zeros((len(task.corpus), len(task.conditions)))
    for name in counting:
        log_odds += silver.weights[name] * scores[name]
    prevalences = prevalence.table(task.conditions, estimates, bases, stated)["prevalence"]
    intercept = prevalence.intercepts_of(log_odds, prevalences)
    probabilities = expit(log_odds + intercept).astype(np.float32) * informed
    drawn = task.encoder.drawn(task.relevance) if task.encoder else csc_array(task.seeds.shape, dtype=np.float32)
    return WithoutLabels(silver, counting, intercept, estimates, bases, drawn, probabilities)
