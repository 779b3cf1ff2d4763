"""Choosing the patients that a condition's model of onset learns from."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from phenomix.models.phenotyper.onset.estimation import Sample
from phenomix.models.phenotyper.onset.visits import Visits
from phenomix.records.cohort import MIN_PATIENTS, Cohort

# These bound the time, whatever the size of the cohort. A rate near 0.3 is then known to about 0.01.
MAX_CASES, MAX_CONTROLS = 500, 1500
DOUBTFUL = 0.5  # Below the likely cases, this many times as many are left out of the controls.


def samples(
    cohort: Cohort, vocabulary: pd.DataFrame, probabilities: pd.DataFrame, dated: dict[str, pd.Series]
) -> Iterator[tuple[str, Sample]]:
    """For each condition with enough likely cases: some of them, all whom a reviewer has `dated`, and some controls."""
    has_dates = np.zeros(len(cohort), bool)
    for timeline in cohort.timelines.values():
        has_dates[timeline.row] = True
    candidates = np.flatnonzero(has_dates)
    chosen = {name: _cases_and_controls(candidates, scores.to_numpy()) for name, scores in probabilities.items()}
    reviewed = {name: cohort.patients.get_indexer(dates.index) for name, dates in dated.items()}
    needed = np.concatenate([*(group for groups in chosen.values() for group in groups), *reviewed.values()])
    visits = Visits.of(cohort.select(cohort.patients[np.unique(needed)]), vocabulary)
    rows = cohort.patients.get_indexer(visits.patients)
    for name, (cases, controls) in chosen.items():
        is_reviewed = np.isin(rows, reviewed.get(name, ()))
        is_case = np.isin(rows, cases) | is_reviewed
        if is_case.sum() >= MIN_PATIENTS:
            probability = np.where(is_reviewed, 1, probabilities[name].to_numpy()[rows])[is_case]
            is_control = np.isin(rows, controls) & ~is_case
            yield name, Sample(visits.select(is_case), probability, visits.select(is_control))


def _cases_and_controls(rows: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of `rows`: as many likely cases as their probabilities add up to, from the top, and those well below them."""
    if len(rows) < 2 * MIN_PATIENTS:
        return rows[:0], rows[:0]
    ranked = rows[np.argsort(-probability[rows], kind="stable")]
    n_cases = max(round(probability[rows].sum()), MIN_PATIENTS)
    n_doubtful = int(DOUBTFUL * min(n_cases, len(rows) - n_cases))
    groups = (ranked[:n_cases], MAX_CASES), (ranked[n_cases + n_doubtful :], MAX_CONTROLS)
    # One random order serves every condition, so that they share patients and few records have to be read.
    turn = np.random.default_rng(0).permutation(len(probability))
    cases, controls = (group[np.argsort(turn[group])[:most]] for group, most in groups)
    return cases, controls
