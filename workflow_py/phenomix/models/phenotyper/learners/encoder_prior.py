"""A logistic regression that expects much of the tokens that suit the name, and like weights of like tokens.

The prior covariance is VARIANCE * S (L + SYNONYMY * C) S, where the diagonal S has the tokens' suitability, L is the
LSA's smoothing and C has the encoder's cosines. One round of self-training follows.
"""

import numpy as np

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.features import TINY
from phenomix.models.phenotyper.learners.base import Prior, Task, enriched_weights
from phenomix.models.phenotyper.linking import suitability

PRIOR = Prior(0.6, 0.5, 0.4)
SUPERVISED = True

# Chosen on validation patients with 40 and 200 labels, where a factor of three in either changed little.
VARIANCE, SYNONYMY = 2, 0.3


def fit(task: Task) -> Scores:
    linker = task.encoder
    if linker is None:
        return {}
    scale = suitability(task.relevance)
    scale /= np.sqrt(np.mean(scale**2, axis=0)) + TINY

    def covariance(weights: np.ndarray) -> np.ndarray:
        scaled = scale * weights
        return VARIANCE * scale * (task.corpus.lsa_smoothed(scaled) + SYNONYMY * linker.smoothed(scaled))

    first = task.regression("tfidf", covariance)
    enrichment = task.corpus.log_enrichment(task.guesses(first) * (task.n_cases > 0))
    second = task.standardised("tfidf", (scale > 0) * enriched_weights(enrichment))
    return {"encoder prior": task.standardised("tfidf", first.weights + second.weights)}
