"""Dated events as arrays, and each patient's window of time."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io import tables
from phenomix.io.errors import InputError

Dates: TypeAlias = str | date | np.datetime64 | pd.Series | None


class Timeline(NamedTuple):
    """One entry an event: its place in a matrix of patients by tokens, its count and its time."""

    row: np.ndarray
    column: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    time: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        empty = cls(*np.zeros((3, 0), np.int32), np.zeros(0, "datetime64[us]"))  # type: ignore[call-arg]
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def take(self, which: np.ndarray) -> Self:
        return type(self)(*(values[which] for values in self))

    def renumbered(self, row_of: np.ndarray | None = None, column_of: np.ndarray | None = None) -> Self:
        """The same events in another matrix, less those whose new row or column is -1."""
        row = self.row if row_of is None else row_of[self.row]
        column = self.column if column_of is None else column_of[self.column]
        moved, kept = self._replace(row=row, column=column), (row >= 0) & (column >= 0)
        return moved if kept.all() else moved.take(kept)

    def counted(self, shape: tuple[int, int]) -> sparse.csr_array:
        return sparse.csr_array((self.count, (self.row, self.column)), shape=shape)


def window_bounds(start: Dates, end: Dates, patients: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's first and last instant. NaT, which no time is before or after, leaves a side open."""
    first, last = _by_patient(start, patients, "start"), _by_patient(end, patients, "end")
    at_midnight = last == last.astype("datetime64[D]")
    last = np.where(at_midnight, last + np.timedelta64(1, "D") - np.timedelta64(1, "us"), last)
    if n_reversed := (first > last).sum():
        raise InputError(f"The window of {n_reversed:,} patients starts after it ends. Check the two dates.")
    return first, last


def _by_patient(dates: Dates, patients: pd.Index, side: str) -> np.ndarray:
    if dates is None:
        return np.full(len(patients), np.datetime64("NaT"), "datetime64[us]")
    if isinstance(dates, pd.Series):
        if not dates.index.is_unique:
            raise InputError(f"A patient has two dates for the window's {side}. Keep one.")
        cells = dates.set_axis(dates.index.astype(str)).reindex(patients)
    else:
        cells = pd.Series([dates])
    times = tables.dates(pd.DataFrame({side: cells.to_numpy()}, range(1, len(cells) + 1)), side).to_numpy()
    times = np.broadcast_to(times, len(patients))
    # An open side for these patients would let in what came after their index date.
    if n_undated := np.isnat(times).sum():
        raise InputError(f"{n_undated:,} patients have no date for the window's {side}. Give each a date.")
    return times
