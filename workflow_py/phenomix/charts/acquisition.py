"""Which charts to read next: those that will teach the model most about the patients it is unsure of.

Reading the most uncertain charts wastes the round on look-alikes and oddities. So the score is treated as a Gaussian
process over records, and each pick is the chart that most reduces the variance of all uncertain patients' scores,
given the charts read or picked before it (a greedy A-optimal design).
"""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.charts.sheets import blank_sheet
from phenomix.charts.training import Labels, conditions_of, known_labels, labels_for, one_condition, training_patients
from phenomix.io.errors import InputError
from phenomix.io.tables import Source
from phenomix.records.cohort import Cohort
from phenomix.records.labels import labels_digest, read_patients

log = logging.getLogger(__name__)

MOST_CHARTS = 1000  # On one sheet: the time grows with the cube of this.
SHORTLIST = 300
MOST_PATIENTS = 1000  # Of the charts already read, and of the patients who define the themes.
N_THEMES = 50
THEME_VARIANCE = 2  # Against about 1 for the tokens. With less, a rare condition is sought in too few kinds of patient.
NOISE = 1.5  # The variance of a label that has been read.
LEAST_DOUBT = 0.02  # A model with few labels is never as sure as it thinks.


def next_charts(
    model: Any,
    cohort: Cohort,
    labels: Labels = None,
    n: int = 20,
    condition: str | None = None,
    *,
    split: Source | None = None,
    skip: Sequence[Source] = (),
    random_state: int = 0,
) -> pd.DataFrame:
    """A blank sheet of the `n` charts most worth reading, for one condition or for all of the model's.

    Nobody is offered who is already labelled, outside the training part of `split`, or in a table of `skip`.
    A model with no conditions knows nothing yet, so the charts for `condition` are drawn at random.
    """
    if not 1 <= n <= MOST_CHARTS:
        raise InputError(f"A sheet holds 1 to {MOST_CHARTS:,} charts, not {n:,}. Small rounds teach the model most.")
    untrained = not getattr(model, "conditions_", None)
    if condition is not None:
        conditions = [condition if untrained else one_condition(conditions_of(model), condition)]
    elif untrained:
        raise InputError("This model has no conditions yet. Name one with --condition to get random charts for it.")
    else:
        conditions = conditions_of(model)
    given = known_labels(labels, cohort.patients).reindex(cohort.patients)
    known = np.column_stack([labels_for(given, name).notna() for name in conditions])
    training = cohort.patients.isin(training_patients(split, cohort.patients))
    offered = ~known.all(axis=1) & training
    for table in skip:
        offered &= ~cohort.patients.isin(read_patients(table, patients=cohort.patients)["patient_id"])
    if not offered.any():
        raise InputError("Every patient is already labelled or set aside, so no chart is left to read.")
    if offered.sum() < n:
        log.info("Only %d charts are left to read.", offered.sum())

    random = np.random.default_rng(random_state)
    if untrained:
        return blank_sheet(cohort.patients[random.permutation(np.flatnonzero(offered))[:n]], conditions)
    if labels_digest(given[training]) != model.labels_digest_:
        log.warning(
            "These are not the labels that the model was fitted on. If a round is left out, its charts may be picked "
            "again. If one is new, fit again first for better picks."
        )
    scores = model.predict_proba(cohort)[conditions].to_numpy()
    doubt = scores * (1 - scores)
    shortlist = _top((doubt * ~known).sum(axis=1), offered, SHORTLIST + 2 * n, random)
    read = _top(doubt.sum(axis=1), np.all(known, axis=1), MOST_PATIENTS, random)
    covariance = _covariance(cohort.matrix(model.vocabulary_), np.r_[shortlist, read], random)
    picks = shortlist[_most_informative(covariance, (doubt * ~known)[shortlist], min(n, len(shortlist)))]
    # In random order, so that a row's place says nothing about its score.
    return blank_sheet(cohort.patients[random.permutation(picks)], conditions)


def _top(values: np.ndarray, among: np.ndarray, n: int, random: np.random.Generator) -> np.ndarray:
    rows = random.permutation(np.flatnonzero(among))  # Ties fall at random, not by id.
    return rows[np.argsort(-values[rows], kind="stable")[:n]]


def _covariance(counts: sparse.csr_array, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """How alike these patients' records are, in their tokens (tf-idf) and in their themes (latent semantics)."""
    idf = 1 + np.log((1 + counts.shape[0]) / (1 + np.bincount(counts.indices, minlength=counts.shape[1])))
    typical = random.permutation(counts.shape[0])[:MOST_PATIENTS]
    tfidf = counts[np.r_[rows, typical]].astype(float)
    tfidf.data = (1 + np.log(tfidf.data)) * idf[tfidf.indices]
    tfidf = sparse.diags_array(1 / np.sqrt(tfidf.power(2).sum(axis=1) + 1e-12)) @ tfidf
    alike = (tfidf @ tfidf.T).toarray()

    own, others = slice(len(rows)), slice(len(rows), None)
    alike -= alike[others].mean(axis=0)  # Centred on the typical patient.
    alike -= alike[:, others].mean(axis=1, keepdims=True)
    power, directions = np.linalg.eigh(alike[others, others])
    themes = alike[own, others] @ directions[:, -N_THEMES:] / np.sqrt(power[-N_THEMES:].clip(1e-6))
    themes /= np.linalg.norm(themes, axis=1, keepdims=True) + 1e-6
    return alike[own, own] + THEME_VARIANCE * themes @ themes.T


def _most_informative(covariance: np.ndarray, doubt: np.ndarray, n: int) -> list[int]:
    """Pick among the first rows, which `doubt` weighs by condition. The later rows have been read."""
    new, old = slice(len(doubt)), slice(len(doubt), None)
    noisy = covariance[old, old] + NOISE * np.eye(len(covariance) - len(doubt))
    left = covariance[new, new] - covariance[new, old] @ np.linalg.solve(noisy, covariance[old, new])
    # As in a logistic regression, a label tells more where there is more doubt.
    most = doubt.max(axis=1, keepdims=True) + 1e-12
    stakes, noise = doubt / most @ doubt.T, 1 / (4 * most[:, 0].clip(LEAST_DOUBT))
    picks: list[int] = []
    for _ in range(n):
        gain = np.einsum("ij,ij,ij->i", left, left, stakes) / (left.diagonal() + noise)
        gain[picks] = -1
        picks.append(pick := int(gain.argmax()))
        left -= np.outer(left[pick], left[pick] / (left[pick, pick] + noise[pick]))
    return picks
