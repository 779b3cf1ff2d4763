"""Each patient's record as a sequence of visits. A visit is a day with an event that the model knows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix.io.errors import InputError
from phenomix.models.tfidf import presence
from phenomix.models.topics.bags import require_cohort
from phenomix.records.cohort import Cohort

# A token's history at a visit. Once recorded, a code or drug tends to be copied forward, so a repeat says less than a
# first mention. The record's first visit is apart, because it takes in whatever happened before the record began.
NEVER, EARLIER, RECENT, FIRST_VISIT = range(4)
N_HISTORIES = 4
RECENT_VISITS = 3  # A round value, not tuned.


@dataclass(eq=False)
class Visits:
    """Visits in order of patient and day. Every patient here has at least one."""

    patients: pd.Index
    patient: np.ndarray  # By visit: its place in `patients`.
    day: np.ndarray  # By visit: days since 1970.
    tokens: csr_array  # Visits by the vocabulary: 1 where the token was recorded.

    @classmethod
    def of(cls, cohort: Cohort, vocabulary: pd.DataFrame) -> Self:
        events = cohort.timeline(vocabulary)
        row, day = events["row"].to_numpy(), as_days(events["time"].to_numpy())
        opens = np.ones(len(row), bool)
        opens[1:] = (np.diff(row) != 0) | (np.diff(day) != 0)
        places = opens.cumsum() - 1, events["column"].to_numpy()
        tokens = csr_array((np.ones(len(row), np.float32), places), shape=(opens.sum(), len(vocabulary)))
        rows, patient = np.unique(row[opens], return_inverse=True)
        return cls(cohort.patients[rows], patient, day[opens], presence(tokens))

    def __len__(self) -> int:
        return len(self.day)

    @cached_property
    def n_visits(self) -> np.ndarray:
        return np.bincount(self.patient, minlength=len(self.patients))

    @cached_property
    def last(self) -> np.ndarray:
        """By patient: the place of the last visit."""
        return self.n_visits.cumsum() - 1

    @cached_property
    def first(self) -> np.ndarray:
        return self.last + 1 - self.n_visits

    @cached_property
    def number(self) -> np.ndarray:
        """By visit: how many of the patient's visits came before it."""
        return np.arange(len(self)) - self.first[self.patient]

    @cached_property
    def token_visits(self) -> csr_array:
        """Patients by the vocabulary: at how many visits each token was recorded."""
        shape = len(self.patients), len(self)
        return csr_array((np.ones(len(self), np.float32), (self.patient, np.arange(len(self)))), shape) @ self.tokens

    def select(self, chosen: np.ndarray) -> Self:
        """`chosen` is a mask of the patients."""
        kept = chosen[self.patient]
        patient = (chosen.cumsum() - 1)[self.patient[kept]]
        return type(self)(self.patients[chosen], patient, self.day[kept], self.tokens[kept])

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over each patient's visits."""
        return np.bincount(self.patient, values, len(self.patients))

    def running_total(self, values: np.ndarray) -> np.ndarray:
        """The sum over a patient's visits up to and including each. Other patients do not even affect its rounding."""
        return pd.Series(values).groupby(self.patient).cumsum().to_numpy()

    def outcomes(self, markers: np.ndarray) -> csr_array:
        """Visits by (marker, history, absent or present), one-hot. The commonest, NEVER and absent, is left out."""
        present = self.tokens[:, markers].toarray() > 0
        number = self.number.astype(np.int32)[:, None]
        visit = np.arange(len(self), dtype=np.int32)[:, None]
        latest = np.maximum.accumulate(np.where(present, visit, -1))
        since = visit - np.vstack([np.full_like(latest[:1], -1), latest[:-1]])
        history = np.where(since <= RECENT_VISITS, np.int8(RECENT), np.int8(EARLIER))
        history[since > number] = NEVER
        history[self.first] = FIRST_VISIT
        outcome = 2 * history + present
        rows, marker = np.nonzero(outcome)
        columns = 2 * N_HISTORIES * marker + outcome[rows, marker]
        starts = rows.searchsorted(np.arange(len(self) + 1))
        return csr_array((np.ones(len(rows)), columns, starts), shape=(len(self), 2 * N_HISTORIES * len(markers)))


def require_dates(cohort: Cohort) -> None:
    require_cohort(cohort)
    if not cohort.timelines:
        raise InputError(
            "These events have no dates. Add a column `time`, or run `phenomix prepare` again, which fills it."
        )


def as_days(times: np.ndarray) -> np.ndarray:
    """Days since 1970, NaN for NaT."""
    return (times.astype("datetime64[D]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def as_dates(days: np.ndarray) -> np.ndarray:
    return (np.datetime64(0, "D") + days * np.timedelta64(1, "D")).astype("datetime64[us]")
