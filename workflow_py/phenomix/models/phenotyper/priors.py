"""The priors of the stacking weights, in which the model without labels gives way as cases are found."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from phenomix.models.phenotyper.learners.base import BaseLearner, Prior, Task
from phenomix.models.phenotyper.prevalence import binned
from phenomix.models.phenotyper.special import expit, log_expit, logit

# These were chosen on validation patients.
# With so many cases, half the stack goes to the learners that use labels: beside a name, and beside seeds.
HALF_WAY_CASES = 4, 12
SILVER_SDS = 0.4, 0.4  # Of the weight of the model without labels: common to all conditions, and each one's own.
# The equally likely shares of a study's names or seeds that point to the conditions which its labels mean.
INFORMATIVE_SHARES = np.array([0.02, 0.7, 0.9, 0.98, 0.98])
SLOPES = np.array([0.25, 0.5, 0.75, 1, 1.5])  # Equally likely, for the log-odds of a name that is informative.
ENOUGH_LABELS = 2000  # To settle whether it is.
N_BINS = 40  # Of the cases' scores, and of the controls'. The slopes are far coarser.


def stacking_priors(learners: Sequence[BaseLearner], task: Task, belief: np.ndarray) -> list[Prior]:
    """Each learner's, and last that of the model without labels. `belief` is by condition, from `silver_belief`."""
    discount = np.minimum(belief / INFORMATIVE_SHARES.mean(), 1)  # 1, until the labels speak against it.
    half_way = np.where(task.seeds.any(axis=0), HALF_WAY_CASES[1], HALF_WAY_CASES[0])
    share = task.n_cases / (task.n_cases + half_way * discount + 1e-9)
    priors = []
    for learner in learners:
        # A signed score, such as the record's length, is pooled over conditions and needs no case of this one.
        factor = np.ones(len(share)) if learner.PRIOR.signed else share if learner.SUPERVISED else share * discount
        priors.append(learner.PRIOR._replace(typical=learner.PRIOR.typical * factor))
    return [*priors, Prior((1 - share) * discount, *SILVER_SDS)]


def silver_belief(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each condition, the probability that its score without labels bears on its labels. A name may mislead."""
    log_factors = np.array([_log_bayes_factor(*pair) for pair in zip(scores.T, labels.T, strict=True)])
    informative, uninformative = (
        np.log(INFORMATIVE_SHARES)[:, None] + log_factors,
        np.log1p(-INFORMATIVE_SHARES)[:, None],
    )
    return softmax(np.logaddexp(informative, uninformative).sum(axis=1)) @ expit(informative - uninformative)


def _log_bayes_factor(scores: np.ndarray, labels: np.ndarray) -> float:
    """Of some positive slope against none, with the intercept integrated out under a flat prior."""
    known = np.flatnonzero(np.isfinite(labels))
    known = known[:: 1 + len(known) // ENOUGH_LABELS]
    scores, labels = scores[known], labels[known]
    if len(set(labels)) < 2 or not np.ptp(scores):
        return 0.0
    intercepts = logit(labels.mean()) + np.linspace(-8, 8, 65)[:, None]
    slopes, centred = np.r_[0, SLOPES][:, None, None], scores - scores.mean()
    cases, controls = (binned(centred[labels == label], n_bins=N_BINS) for label in (1, 0))
    log_likelihood = log_expit(intercepts + slopes * cases.scores) @ cases.sizes
    log_likelihood += log_expit(-intercepts - slopes * controls.scores) @ controls.sizes
    none, *some = np.logaddexp.reduce(log_likelihood, axis=1)
    return np.logaddexp.reduce(some) - np.log(len(some)) - none
