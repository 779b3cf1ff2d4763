"""From out-of-fold scores to a stacked classifier whose probabilities average to the prevalence.

The model without labels is the prior: it enters the stack as one more score, and gives the prevalence a prior.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit, logsumexp, softmax

from phenomix.models.phenotyper import prevalence
from phenomix.models.phenotyper.accuracy import auroc_with_interval
from phenomix.models.phenotyper.classifier import StackedClassifier
from phenomix.models.phenotyper.cross_validation import OutOfFold
from phenomix.models.phenotyper.learners.base import BaseLearner, Prior, Task
from phenomix.models.phenotyper.messages import ACCURACY_COLUMNS, SAMPLE_COLUMNS
from phenomix.models.phenotyper.randomness import contradict_random, ranks_among
from phenomix.models.phenotyper.silver import Silver
from phenomix.models.phenotyper.stacking import HeldOut, fit_weights
from phenomix.records.sampling import BY_SCORE, CASE_CONTROL, DESIGNS, RANDOM, Sample

# These were chosen on validation patients.
HALF_WAY_CASES = 4  # With this many cases, the prior gives half the stack to the learners that use labels.
SILVER_SDS = 0.4, 0.4  # Of the weight of the model without labels: common to all conditions, and each one's own.
PSEUDO_NEGATIVE_WEIGHT = 0.25  # In the stack, against their weight in the base learners.
ROUNDS = 3  # Of weighing the pseudo-negatives by their chance of being controls.
# The chances, equally likely, that a study's name or seeds point to the condition that its labels mean.
APT_SHARES = np.array([0.02, 0.7, 0.9, 0.98, 0.98])
NESTED_LABELS = 1000  # With fewer of some condition, the stack's own fit to them would flatter its accuracy.

BASES = {RANDOM: "random sample", BY_SCORE: "picked by score", CASE_CONTROL: "case-control"}


class Labelled(NamedTuple):
    """The labels of a task's conditions, by the rows of its corpus."""

    labels: pd.DataFrame
    representative: np.ndarray  # Whether each patient is in the cohort's random part, or only here for a label.
    n_patients: int  # Of the whole cohort.
    samples: Sequence[Sample]


class Calibrated(NamedTuple):
    classifier: StackedClassifier
    prevalence: pd.DataFrame
    samples: pd.DataFrame
    accuracy: pd.DataFrame


def calibrate(
    task: Task, labelled: Labelled, silver: Silver, out_of_fold: OutOfFold, stated: Mapping[str, float]
) -> Calibrated:
    """`stated` has the prevalences that the user gave."""
    names, labels, scored = list(out_of_fold.learners), labelled.labels.to_numpy(), out_of_fold.folds >= 0
    silver_weights = np.column_stack([silver.weights.get(name, np.zeros(len(task.conditions))) for name in names])
    silver_scores = _combined(out_of_fold.scores, silver_weights)
    belief = silver_belief(silver_scores[scored], labels[scored])
    priors = _priors(task, [out_of_fold.origins[name] for name in names], belief * np.isfinite(silver.sd))
    unlabelled = [prevalence.Unlabelled(*parts) for parts in zip(silver.log_odds, silver.sd, belief, strict=True)]

    def by_learner(weights: np.ndarray) -> np.ndarray:
        return weights[:, :-1] + weights[:, -1:] * silver_weights

    # The designs are judged under the prior's weights, which no label has had a chance to flatter.
    typical = np.column_stack([np.broadcast_to(prior.typical, len(belief)) for prior in priors])
    designs, samples = _designs(task, labelled, _combined(out_of_fold.scores, by_learner(typical)), out_of_fold.folds)

    bases = [" and ".join(BASES[DESIGNS[at]] for at in np.unique(column[column >= 0])) for column in designs.T]

    rows, outcomes, example_weights = task.examples.take(scored[task.examples.rows])
    read, reference = example_weights == 1, scored & labelled.representative
    data = HeldOut(np.dstack([out_of_fold.scores[rows], silver_scores[rows]]), outcomes, read, _groups(designs[rows]))
    chance = np.zeros_like(outcomes)
    for _ in range(ROUNDS if example_weights[~read].any() else 1):
        data = data._replace(weights=np.where(read, 1, PSEUDO_NEGATIVE_WEIGHT * example_weights * (1 - chance)))
        weights = by_learner(fit_weights(priors, data))
        scores = _combined(out_of_fold.scores, weights)
        evidence = [
            _evidence(*each, scored, reference, labelled.n_patients)
            for each in zip(scores.T, labels.T, designs.T, strict=True)
        ]
        table = prevalence.table(task.conditions, prevalence.estimates(evidence, unlabelled), bases, stated)
        chance = expit(scores[rows] + prevalence.intercepts_of(scores[reference], table["prevalence"]))

    classifier = StackedClassifier.of(out_of_fold.learners, pd.DataFrame(weights, task.conditions, names))
    # A labelled patient's own score is too good to be true, so the out-of-fold one takes its place.
    cohort = classifier.log_odds(task.corpus)
    cohort[rows] = np.where(example_weights > 0, scores[rows], cohort[rows])
    classifier.intercept = prevalence.intercepts_of(cohort[labelled.representative], table["prevalence"])
    accuracy = _accuracy(priors, data, out_of_fold.folds[rows], read, scores[rows])
    return Calibrated(classifier, table, samples, accuracy.set_axis(task.conditions))


def silver_belief(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each condition, the probability that its score without labels bears on its labels. A name may mislead."""
    log_factors = np.array([_log_bayes_factor(*pair) for pair in zip(scores.T, labels.T, strict=True)])
    apt, inapt = np.log(APT_SHARES)[:, None] + log_factors, np.log1p(-APT_SHARES)[:, None]
    return softmax(np.logaddexp(apt, inapt).sum(axis=1)) @ expit(apt - inapt)


def _log_bayes_factor(scores: np.ndarray, labels: np.ndarray) -> float:
    """Of some positive slope against none, with the intercept integrated out under a flat prior."""
    scores, labels = scores[np.isfinite(labels)][:2000], labels[np.isfinite(labels)][:2000]
    if len(set(labels)) < 2 or not np.ptp(scores):
        return 0.0
    slopes = np.array([0, 0.25, 0.5, 0.75, 1, 1.5])[:, None, None]
    shifts = logit(labels.mean()) + np.linspace(-8, 8, 65)[:, None]
    log_odds = shifts + slopes * (scores - scores.mean())
    none, *some = logsumexp(log_expit(log_odds * (2 * labels - 1)).sum(axis=2), axis=1)
    return logsumexp(some) - np.log(len(some)) - none


def _priors(task: Task, learners: list[BaseLearner], belief: np.ndarray) -> list[Prior]:
    """Each learner's, then that of the model without labels, which gives way to them as cases are found."""
    share = task.n_cases / (task.n_cases + HALF_WAY_CASES * belief + 1e-9)
    priors = []
    for learner in learners:
        needs_belief = not (learner.SUPERVISED or learner.PRIOR.signed)
        priors.append(learner.PRIOR._replace(typical=learner.PRIOR.typical * share * (belief if needs_belief else 1)))
    return [*priors, Prior((1 - share) * belief, *SILVER_SDS)]


def _combined(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("pcl,cl->pc", scores, weights.astype(np.float32)).astype(float)


def _designs(task: Task, labelled: Labelled, scores: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Each label's design as its place in DESIGNS, or -1; and the cases and controls of each sample and condition."""
    unread = labelled.labels.isna().to_numpy() & (labelled.representative & (folds >= 0))[:, None]
    designs, account = np.full(scores.shape, -1, np.int8), []
    for sample in labelled.samples:
        labels = sample.labels.dropna(axis="columns", how="all")
        rows, columns = (
            labelled.labels.index.get_indexer(labels.index),
            pd.Index(task.conditions).get_indexer(labels.columns),
        )
        taken = np.full(len(columns), sample.design, object)
        if sample.design is None:
            ranks = np.column_stack([ranks_among(scores[rows, at], scores[unread[:, at], at]) for at in columns])
            ranks[folds[rows] < 0] = np.nan
            sought = contradict_random(labels.to_numpy(), ranks, unread[:, columns].sum(axis=0))
            taken = np.where(sought, CASE_CONTROL, RANDOM)
        origin = "recorded" if sample.recorded else "stated" if sample.design else "inferred"
        for (name, values), column, design in zip(labels.items(), columns, taken, strict=True):
            designs[rows[values.notna()], column] = DESIGNS.index(design)
            account.append((sample.file, name, (values == 1).sum(), (values == 0).sum(), str(design), origin))
    return designs, pd.DataFrame(account, columns=SAMPLE_COLUMNS)


def _groups(designs: np.ndarray) -> np.ndarray:
    """Charts drawn by score share no intercept with sought ones or pseudo-negatives. Random ones may go with either."""
    by_score = designs == DESIGNS.index(BY_SCORE)
    return by_score | ((designs == DESIGNS.index(RANDOM)) & by_score.any(axis=0))


def _evidence(
    scores: np.ndarray,
    labels: np.ndarray,
    designs: np.ndarray,
    scored: np.ndarray,
    reference: np.ndarray,
    n_patients: int,
) -> prevalence.Evidence:
    used, unscored = scored & (designs >= 0), labels[~scored & (designs >= 0)]
    further = int(unscored.sum()), int((1 - unscored).sum())
    return prevalence.Evidence(
        scores[reference], scores[used], labels[used], np.array(DESIGNS)[designs[used]], further, n_patients
    )


def _accuracy(
    priors: list[Prior], data: HeldOut, folds: np.ndarray, read: np.ndarray, scores: np.ndarray
) -> pd.DataFrame:
    """The AUROC of each condition. With few labels, each fold is scored by a stack that was fitted to the others."""
    if read.sum(axis=0).min() < NESTED_LABELS:
        scores = np.zeros_like(scores)
        for fold in (folds == number for number in np.unique(folds)):
            weights = fit_weights(priors, HeldOut(*(part[~fold] for part in data)))
            scores[fold] = _combined(data.scores[fold], weights)
    rows = [
        auroc_with_interval(score[which], outcome[which])
        for score, outcome, which in zip(scores.T, data.outcomes.T, read.T, strict=True)
    ]
    return pd.DataFrame(rows, columns=ACCURACY_COLUMNS)
