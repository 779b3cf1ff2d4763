"""The tokens that the text encoder links to the name, smoothed by LSA, and one round of self-training from them."""

import numpy as np
from scipy.sparse import csc_array

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.features import is_largest
from phenomix.models.phenotyper.learners.base import Prior, Task, soft_labels
from phenomix.models.phenotyper.linking import suitability, token_weights

PRIOR = Prior(0.7, 0.7, 0.5)
SUPERVISED = False

SELF_TRAINING_WEIGHT = 1.5  # Against the first score's 1. Anything from 0.7 to 3 did as well on validation patients.
N_WEIGHTS = 1000  # Stored for each condition. With 300, broad categories of disease lost 0.004 of AUROC.


def fit(task: Task) -> Scores:
    if task.encoder is None:
        return {}
    linked = token_weights(task.relevance)
    suited = suitability(task.relevance) * linked.any(axis=0)
    first = task.standardised("tfidf", (suited > 0) * task.corpus.lsa_smoothed(linked))
    enrichment = task.corpus.log_enrichment(soft_labels(first(task.corpus)))
    # Favouring the tokens that suit the name keeps self-training from drifting to whatever is common among the ill.
    second = task.standardised("tfidf", suited * np.maximum(enrichment, 0) ** 2)
    weights = first.weights + SELF_TRAINING_WEIGHT * second.weights
    return {"encoder": task.standardised("tfidf", csc_array(weights * is_largest(np.abs(weights), N_WEIGHTS)))}
