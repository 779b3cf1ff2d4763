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
    dated_rows = np.zeros(len(cohort), bool)
    for timeline in cohort.timelines.values():
        dated_rows[timeline.row] = True
    chosen = {name: _cases_and_controls(scores[dated_rows]) for name, scores in probabilities.items()}
    needed = [*(group for groups in chosen.values() for group in groups), *(dates.index for dates in dated.values())]
    visits = Visits.of(cohort.select(cohort.patients[:0].append(needed)), vocabulary)
    for name, (cases, controls) in chosen.items():
        reviewed = visits.patients.isin(dated[name].index if name in dated else ())
        is_case = visits.patients.isin(cases) | reviewed
        if is_case.sum() >= MIN_PATIENTS:
            probability = np.where(reviewed, 1, probabilities[name].loc[visits.patients])[is_case]
            is_control = visits.patients.isin(controls) & ~is_case
            yield name, Sample(visits.select(is_case), probability, visits.select(is_control))


def _cases_and_controls(probability: pd.Series) -> tuple[pd.Index, pd.Index]:
    """As many likely cases as the probabilities add up to, from the top, and the patients well below them."""
    ranked = probability.sort_values(ascending=False, kind="stable").index
    n_cases = max(round(probability.sum()), MIN_PATIENTS)
    n_doubtful = int(DOUBTFUL * min(n_cases, max(len(ranked) - n_cases, 0)))
    if len(ranked) < 2 * MIN_PATIENTS:
        return ranked[:0], ranked[:0]
    return _thinned(ranked[:n_cases], MAX_CASES), _thinned(ranked[n_cases + n_doubtful :], MAX_CONTROLS)


def _thinned(patients: pd.Index, size: int) -> pd.Index:
    return patients[np.linspace(0, len(patients), min(size, len(patients)), endpoint=False).astype(int)]
