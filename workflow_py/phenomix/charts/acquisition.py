"""Which charts to read next: those that teach the model to rank patients, and those that tell it the prevalence.

A round has three parts. A few charts are random. Some are spread over all scores, likely controls included, which
shows the level and slope of the probabilities. The rest are those that `optimal_design` expects to teach most.
"""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from phenomix.charts.optimal_design import covariance, most_informative
from phenomix.charts.scores import Events
from phenomix.charts.sheets import blank_sheet
from phenomix.charts.training import conditions_of, known_labels, labels_for, one_condition, training_patients
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, is_in
from phenomix.models.protocol import Classifier
from phenomix.records.cohort import Cohort
from phenomix.records.events import patients_of
from phenomix.records.labels import Labels, labels_digest, read_patients
from phenomix.records.sampling import BY_SCORE, RANDOM

log = logging.getLogger(__name__)

MOST_CHARTS = 1000  # On one sheet: the time grows with the cube of this.
MOST_CONDITIONS = 100  # On one sheet. Nobody reads a chart for more.
MOST_CANDIDATES = 50_000  # Of a larger cohort only a random sample is scored, which holds as many doubtful charts.
SHORTLIST = 300  # The most doubtful charts, among which the informative ones are sought.
MOST_READ = 1000  # Of the charts already read, those that the design takes into account.
# The parts of a round, chosen on validation patients for both ranking and prevalence.
RANDOM_SHARE, SPREAD_SHARE = 0.1, 0.4
LIKELY_CONTROL = 0.2  # A probability under this, or else the lower half of the scores.


def next_charts(
    model: Any,
    cohort: Events,
    labels: Labels = None,
    n: int = 20,
    condition: str | None = None,
    *,
    split: Source | None = None,
    skip: Sequence[Source] = (),
    random_state: int = 0,
) -> pd.DataFrame:
    """Pick the `n` charts most worth reading, for one condition or all of the model's, as a blank sheet.

    Its last column records how each chart was drawn. Nobody is offered who is already labelled, outside the training
    part of `split`, or in a table of `skip`. A model with no conditions gives random charts for `condition`.
    `cohort` may be a file of events, of which only a sample is then held in memory.
    """
    if not 1 <= n <= MOST_CHARTS:
        raise InputError(f"A sheet holds 1 to {MOST_CHARTS:,} charts, not {n:,}. Small rounds teach the model most.")
    trained = isinstance(model, Classifier) and bool(model.conditions_)
    conditions = _conditions(model, condition, trained)
    patients = cohort.patients if isinstance(cohort, Cohort) else patients_of(cohort)
    given = known_labels(labels, patients)
    known = np.column_stack([is_in(patients, labels_for(given, name).dropna().index) for name in conditions])
    training = training_patients(split, patients)
    offered = ~known.all(axis=1) & is_in(patients, training)
    for table in skip:
        offered &= ~is_in(patients, read_patients(table, patients=patients)["patient_id"])
    if not offered.any():
        raise InputError("Every patient is already labelled or set aside, so no chart is left to read.")
    if offered.sum() < n:
        n = int(offered.sum())
        log.info("Only %d charts are left to read.", n)

    # The labels enter the seed, or every round would shuffle the cohort in the same way.
    rng = np.random.default_rng([random_state, int(known.sum())])
    shuffled = rng.permutation(np.flatnonzero(offered))
    if not trained:
        return blank_sheet(patients[shuffled[:n]], conditions, [RANDOM] * n)
    if labels_digest(given[is_in(given.index, training)]) != model.labels_digest_:
        log.warning(
            "These are not the labels that the model was fitted on. If a round is left out, its charts may be picked "
            "again. If one is new, fit again first for better picks."
        )
    n_random = _rounded(RANDOM_SHARE * n, rng)
    rows = np.sort(np.r_[shuffled[n_random:MOST_CANDIDATES], np.flatnonzero(known.all(axis=1))[:MOST_CANDIDATES]])
    candidates = _selected(cohort, patients[rows]).read(model.reader_)
    picked = rows[_by_score(model, candidates, conditions, known[rows], n - n_random, rng)]
    designs = pd.Series([RANDOM] * n_random + [BY_SCORE] * len(picked), np.r_[shuffled[:n_random], picked])
    designs = designs.sample(frac=1, random_state=rng)  # So that a row's place says nothing about its score.
    return blank_sheet(patients[designs.index], conditions, designs)


def _conditions(model: Any, condition: str | None, trained: bool) -> list[str]:
    if condition is not None:
        return [one_condition(conditions_of(model), condition) if trained else condition]
    if not trained:
        raise InputError("This model has no conditions yet. Name one with --condition to get random charts for it.")
    if len(model.conditions_) > MOST_CONDITIONS:
        raise InputError(f"The model has {len(model.conditions_):,} conditions. Name one with --condition.")
    return conditions_of(model)


def _selected(events: Events, patients: pd.Index) -> Cohort:
    if isinstance(events, Cohort):
        return events.select(patients)
    return Cohort.from_events(events, dated=False, patients=patients)


def _by_score(
    model: Classifier, cohort: Cohort, conditions: list[str], known: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows of `cohort`: the charts spread over all scores, then the informative ones."""
    if n == 0:
        return np.zeros(0, int)
    scores = model.predict_proba(cohort, conditions).to_numpy()
    variance, read = scores * (1 - scores), known.all(axis=1)
    unread = rng.permutation(np.flatnonzero(~read))  # Ties fall at random, not by id.
    spread = unread[_spread(scores[unread], _rounded(SPREAD_SHARE / (1 - RANDOM_SHARE) * n, rng), rng)]

    unread_variance = variance * ~known
    shortlist = _top(unread_variance.sum(axis=1), unread[~np.isin(unread, spread)], SHORTLIST + 2 * n)
    seen = _top(variance.sum(axis=1), np.r_[np.flatnonzero(read), spread], MOST_READ)
    alike = covariance(cohort.matrix(model.vocabulary_), np.r_[shortlist, seen], rng)
    return np.r_[spread, shortlist[most_informative(alike, unread_variance[shortlist], n - len(spread))]]


def _spread(scores: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Evenly through the scores, at a rate that follows the label's SD: Neyman's allocation for a prevalence."""
    order = np.argsort(scores.mean(axis=1), kind="stable")
    sd = np.sqrt((scores * (1 - scores)).mean(axis=1))[order] + 1e-3  # Even a score of 0 or 1 can be drawn.
    steps = (np.arange(n) + rng.random()) / max(n, 1) * sd.sum()
    places = np.searchsorted(sd.cumsum(), steps).clip(max=len(order) - 1)
    if n and scores[order[places[0]]].mean() > LIKELY_CONTROL:
        places[0] = min(places[0], rng.integers(1 + len(order) // 2))
    return order[np.unique(places)]


def _rounded(number: float, rng: np.random.Generator) -> int:
    """Up or down at random, so that small rounds still have each part in its share."""
    return int(number + rng.random() - 1e-9)


def _top(values: np.ndarray, rows: np.ndarray, n: int) -> np.ndarray:
    return rows[np.argsort(-values[rows], kind="stable")[:n]]
