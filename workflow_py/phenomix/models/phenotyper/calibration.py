"""From out-of-fold scores to a stacked classifier whose probabilities average to the prevalence.

The model without labels is the prior: it enters the stack as one more score, and gives the prevalence a prior.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from phenomix.models.checkpoint import Checkpoint
from phenomix.models.phenotyper import prevalence
from phenomix.models.phenotyper.accuracy import ACCURACY_COLUMNS, auroc_with_interval
from phenomix.models.phenotyper.classifier import StackedClassifier
from phenomix.models.phenotyper.cross_validation import OutOfFold
from phenomix.models.phenotyper.designs import designs_of
from phenomix.models.phenotyper.leakage import first_copies
from phenomix.models.phenotyper.learners.base import Prior, Task
from phenomix.models.phenotyper.priors import silver_belief, stacking_priors
from phenomix.models.phenotyper.silver import Silver
from phenomix.models.phenotyper.special import expit
from phenomix.models.phenotyper.stacking import HeldOut, fit_weights
from phenomix.records.sampling import BY_SCORE, CASE_CONTROL, DESIGNS, RANDOM, Sample

PSEUDO_NEGATIVE_WEIGHT = 0.25  # In the stack, against their weight in the base learners. Chosen on validation patients.
ROUNDS = 3  # Of weighing the pseudo-negatives by their chance of being controls, which has settled by then.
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
    reference = scored & labelled.representative
    silver_weights = np.column_stack([silver.weights.get(name, np.zeros(len(task.conditions))) for name in names])
    silver_scores = _combined(out_of_fold.scores, silver_weights)
    step = task.checkpoint.step
    belief = step("belief", partial(silver_belief, silver_scores[scored], labels[scored])) * np.isfinite(silver.sd)
    priors = stacking_priors([out_of_fold.origins[name] for name in names], task, belief)
    unlabelled = list(map(prevalence.Unlabelled, silver.log_odds, silver.sd, belief))

    def by_learner(weights: np.ndarray) -> np.ndarray:
        """The last column, that of the model without labels, goes to the learners which that model is made of."""
        return weights[:, :-1] + weights[:, -1:] * silver_weights

    # The designs are judged under the priors' weights, which have not been fitted to the labels.
    scores = _combined(out_of_fold.scores, by_learner(np.column_stack([prior.typical for prior in priors])))
    unfitted = pd.DataFrame(np.where(scored[:, None], scores, np.nan), labelled.labels.index, task.conditions)
    designs, samples = designs_of(labelled.samples, unfitted, np.isnan(labels) & reference[:, None])
    bases = [" and ".join(BASES[DESIGNS[at]] for at in np.unique(column[column >= 0])) for column in designs.T]

    rows, outcomes, example_weights = task.examples.take(scored[task.examples.rows])
    read, chance = example_weights == 1, np.zeros_like(outcomes)
    data = HeldOut(np.dstack([out_of_fold.scores[rows], silver_scores[rows]]), outcomes, read, _groups(designs[rows]))
    for number in range(ROUNDS if example_weights[~read].any() else 1):
        data = data._replace(weights=np.where(read, 1, PSEUDO_NEGATIVE_WEIGHT * example_weights * (1 - chance)))
        weights = by_learner(step(("weights", number), partial(fit_weights, priors, data)))
        scores = _combined(out_of_fold.scores, weights)
        evidence = list(_evidence(scores, labelled, designs, scored))
        estimates = step(("prevalences", number), partial(prevalence.estimates, evidence, unlabelled))
        table = prevalence.table(task.conditions, estimates, bases, stated)
        chance = expit(scores[rows] + prevalence.intercepts_of(scores[reference], table["prevalence"]))

    classifier = StackedClassifier.of(out_of_fold.learners, pd.DataFrame(weights, task.conditions, names))

    def intercepts() -> np.ndarray:
        # A labelled patient's own score is too good to be true, so the out-of-fold one takes its place.
        cohort = classifier.log_odds(task.corpus)
        cohort[rows] = np.where(example_weights > 0, scores[rows], cohort[rows])
        return prevalence.intercepts_of(cohort[labelled.representative], table["prevalence"])

    classifier.intercept = step("intercepts", intercepts)

    few = read.sum(axis=0).min() < NESTED_LABELS
    nested = _nested(priors, data, out_of_fold.folds[rows], task.checkpoint) if few else scores[rows]
    _, once = np.unique(first_copies(task.corpus.counts)[rows], return_index=True)  # A copy is no further evidence.
    accuracy = list(map(auroc_with_interval, nested[once].T, labels[rows[once]].T))
    return Calibrated(classifier, table, samples, pd.DataFrame(accuracy, task.conditions, ACCURACY_COLUMNS))


def _combined(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Patients by conditions, from scores with a third axis of learners and weights of conditions by learners."""
    return np.einsum("pcl,cl->pc", scores, weights.astype(np.float32)).astype(float)


def _groups(designs: np.ndarray) -> np.ndarray:
    """Charts drawn by score share no intercept with sought ones or pseudo-negatives. Random ones may go with either."""
    by_score = designs == DESIGNS.index(BY_SCORE)
    return by_score | ((designs == DESIGNS.index(RANDOM)) & by_score.any(axis=0))


def _evidence(
    scores: np.ndarray, labelled: Labelled, designs: np.ndarray, scored: np.ndarray
) -> Iterator[prevalence.Evidence]:
    for score, label, design in zip(scores.T, labelled.labels.to_numpy().T, designs.T, strict=True):
        used, unscored = scored & (design >= 0), label[~scored & (design >= 0)]
        yield prevalence.Evidence(
            cohort=score[scored & labelled.representative],
            scores=score[used],
            labels=label[used],
            designs=np.array(DESIGNS)[design[used]],
            unscored=(int(unscored.sum()), int((1 - unscored).sum())),
            n_patients=labelled.n_patients,
        )


def _nested(priors: list[Prior], data: HeldOut, folds: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
    """Each fold's scores from a stack that was fitted to the others."""
    scores = np.zeros(data.outcomes.shape)
    for number in np.unique(folds):
        fold = folds == number
        others = HeldOut(*(part[~fold] for part in data))
        weights = checkpoint.step(("nested", number), partial(fit_weights, priors, others))
        scores[fold] = _combined(data.scores[fold], weights)
    return scores
