"""A patient's probability on each of many dates, from what the record held by then."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, refuse
from phenomix.models.phenotyper.onset.visits import require_dates
from phenomix.models.protocol import Classifier
from phenomix.models.source_check import check_cohort, unchecked
from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_patients
from phenomix.records.timeline import window_bounds

BATCH_EVENTS, BATCH_DATES = 2_000_000, 5000  # The most that are scored at once, which bounds the memory.


def history_table(
    model: Classifier, cohort: Cohort, dates: Source, conditions: Sequence[str] | None = None
) -> pd.DataFrame:
    """`patient_id, date` and a probability for each condition: a row for each row of `dates`, in its order."""
    require_dates(cohort)
    cohort = cohort.read(model.reader_)
    asked = _read_dates(dates, cohort.patients)
    check_cohort(model, cohort)  # The whole records, as an early part of one may well lack a source.
    cohort, vocabulary = cohort.select(asked["patient_id"]), model.vocabulary_
    events = cohort.timeline(vocabulary)
    if n_undated := cohort.matrix(vocabulary).sum() - events["count"].sum():
        logging.getLogger(__name__).warning(
            "%s events have no time. They may come from after a date, so they are left out.", f"{n_undated:,}"
        )
    rows = cohort.patients.get_indexer(asked["patient_id"])
    starts = events["row"].searchsorted(rows)
    lengths = _events_through(events, rows, asked["date"]) - starts
    with unchecked(model):
        scores = [
            model.predict_proba(_as_cohort(events, starts[batch], lengths[batch], vocabulary), conditions)
            for batch in _batches(lengths)
        ]
    return pd.concat([asked, pd.concat(scores, ignore_index=True)], axis="columns")


def _read_dates(source: Source, patients: pd.Index) -> pd.DataFrame:
    table = read_patients(source, ("date",), patients=patients)
    if table.empty:
        raise InputError(f"{table.attrs['name']} has no rows. Give a patient_id and a date for each score.")
    dates = tables.dates(table, "date")
    refuse(table, dates.isna(), "the date is blank. Fill it in or remove the row.")
    return pd.DataFrame({"patient_id": table["patient_id"], "date": dates}).reset_index(drop=True)


def _events_through(events: pd.DataFrame, rows: np.ndarray, dates: pd.Series) -> np.ndarray:
    """For each patient's row and date, the place in `events` just past the last one by then, as `window` cuts them."""
    _, ends = window_bounds(None, dates, dates.index.astype(str))
    times = np.unique(ends)
    keys = events["row"].to_numpy(np.int64) * (len(times) + 1) + times.searchsorted(events["time"].to_numpy())
    return keys.searchsorted(rows * (len(times) + 1) + times.searchsorted(ends), "right")


def _batches(lengths: np.ndarray) -> Iterator[np.ndarray]:
    places = np.arange(len(lengths))
    group = lengths.cumsum() // BATCH_EVENTS + places // BATCH_DATES
    yield from np.split(places, np.flatnonzero(np.diff(group)) + 1)


def _as_cohort(events: pd.DataFrame, starts: np.ndarray, lengths: np.ndarray, vocabulary: pd.DataFrame) -> Cohort:
    """A cohort in which each run of `events` is one patient's whole record."""
    run = np.repeat(np.arange(len(starts)), lengths)
    taken = events.iloc[np.arange(len(run)) + (starts - lengths.cumsum() + lengths)[run]]
    counts = csr_array((taken["count"].to_numpy(np.int64), (run, taken["column"])), (len(starts), len(vocabulary)))
    columns = vocabulary.groupby("source").indices
    return Cohort(
        [f"{number:09}" for number in range(len(starts))],
        {source: counts[:, at] for source, at in columns.items()},
        {source: vocabulary["token"].iloc[at] for source, at in columns.items()},
    )
