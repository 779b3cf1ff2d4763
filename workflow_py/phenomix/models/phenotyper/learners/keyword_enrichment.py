"""Self-training from the keywords: each token weighs by its enrichment among the patients who have them."""

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.learners import keywords
from phenomix.models.phenotyper.learners.base import Prior, Task, enriched_weights, soft_labels

PRIOR = Prior(0.2, 0.7, 0.7)
SUPERVISED = False


def fit(task: Task) -> Scores:
    guesses = soft_labels(task.score(keywords)(task.corpus)) * task.keywords.any(axis=0)
    return {"keyword enrichment": task.standardised("tfidf", enriched_weights(task.corpus.log_enrichment(guesses)))}
