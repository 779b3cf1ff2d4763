"""A logistic regression on damped counts in which few tokens remain, as under an L1 penalty."""

from phenomix.models.phenotyper.classifier import Scores
from phenomix.models.phenotyper.features import TINY
from phenomix.models.phenotyper.learners import adaptive_ridge
from phenomix.models.phenotyper.learners.base import Prior, Task

PRIOR = Prior(0.12, 1.0, 0.7)
SUPERVISED = True
ROUNDS = 2  # Chosen on validation patients.


def fit(task: Task) -> Scores:
    """Each round sets a token's prior variance to its last weight squared (Grandvalet 1998)."""
    in_damped_units = task.corpus.mean_square("tfidf") / (task.corpus.mean_square("damped") + TINY)
    relevance = task.score(adaptive_ridge).weights ** 2 * in_damped_units[:, None]
    for _ in range(ROUNDS):
        score = task.adaptive_regression("damped", relevance)
        relevance = score.weights**2
    return {"sparse": score}
