"""The model of some conditions from their names and seeds alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from phenomix.models.phenotyper import prevalence
from phenomix.models.phenotyper.classifier import StackedClassifier
from phenomix.models.phenotyper.learners import fit_learners
from phenomix.models.phenotyper.learners.base import Task
from phenomix.models.phenotyper.silver import Silver, absence, fit_silver


class WithoutLabels(NamedTuple):
    silver: Silver
    classifier: StackedClassifier
    prevalence: pd.DataFrame
    probabilities: np.ndarray  # Of the corpus, as patients by conditions. They are 0 if there is nothing to go on.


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
    )
    table = prevalence.table(task.conditions, estimates, bases.tolist(), stated)

    classifier = StackedClassifier.of(learners, pd.DataFrame(silver.weights, task.conditions, dtype=float))
    log_odds = np.zeros((len(task.corpus), len(task.conditions)))
    for name in classifier.learners:
        log_odds += silver.weights[name] * scores[name]
    classifier.intercept = prevalence.intercepts_of(log_odds, table["prevalence"])
    probabilities = expit(log_odds + classifier.intercept, dtype=np.float32) * informed
    return WithoutLabels(silver, classifier, table, probabilities)
