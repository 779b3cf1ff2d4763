"""Dated events as compact arrays, and each patient's window of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from phenomix.io import tables
from phenomix.io.errors import InputError

Dates: TypeAlias = str | date | np.datetime64 | pd.Series | None

BLOCK = 1 << 17  # Events worked on at a time. Their temporary arrays then stay in the processor's cache.
NO_TIMES = np.zeros(0, "datetime64[us]")


def narrow(values: np.ndarray) -> np.ndarray:
    """Whole numbers from 0 up, in the smallest type that holds them. Arithmetic on the result may overflow."""
    return values.astype(np.min_scalar_type(values.max(initial=0)), copy=False)


class Entries(NamedTuple):
    """Events in any order. An event's `moment` is the position of its time in `times`, which may hold NaT."""

    row: np.ndarray
    column: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    moment: np.ndarray
    times: np.ndarray


@dataclass(frozen=True, eq=False)
class Timeline:
    """`Entries` in order of row, as in a CSR matrix: row r has the events from `starts[r]` up to `starts[r + 1]`.

    A cohort may have a hundred million events, so each takes about 7 bytes.
    """

    starts: np.ndarray
    column: np.ndarray
    count: np.ndarray
    moment: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, parts: list[Entries], n_rows: int) -> Self:
        """A counting sort by row, which empties `parts` as it goes. A row's events keep their order."""
        lengths = np.zeros(n_rows, np.int64)
        for part in parts:
            np.add.at(lengths, part.row, 1)
        starts = np.r_[0, np.cumsum(lengths)]
        times = np.concatenate([NO_TIMES, *(part.times for part in parts)])
        column = np.empty(starts[-1], np.result_type(np.uint8, *{part.column.dtype for part in parts}))
        count = np.empty(starts[-1], np.result_type(np.uint8, *{part.count.dtype for part in parts}))
        moment = np.empty(starts[-1], np.min_scalar_type(len(times)))
        ends, first_time = starts[1:].copy(), len(times)
        while parts:  # From the last, so each row fills from its end.
            part = parts.pop()
            first_time -= len(part.times)
            places = _take_places(part.row, ends)
            column[places], count[places] = part.column, part.count
            moment[places] = part.moment.astype(moment.dtype) + first_time
        return cls(starts, column, count, moment, times)

    @classmethod
    def joined(cls, timelines: Sequence[Self]) -> Self:
        """The events of several timelines of the same rows."""
        parts = [Entries(own.row, own.column, own.count, own.moment, own.times) for own in timelines]
        return cls.of(parts, timelines[0].n_rows)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def row(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_rows, dtype=np.int32), np.diff(self.starts))

    @property
    def time(self) -> np.ndarray:
        return self.times[self.moment]

    def __getitem__(self, rows: slice) -> Self:
        """These rows, numbered from 0, without a copy."""
        starts = self.starts[rows.start : rows.stop + 1]
        return self._only(slice(starts[0], starts[-1]), starts - starts[0])

    def of_rows(self, rows: np.ndarray) -> Self:
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.r_[0, np.cumsum(lengths)]
        events = np.repeat(self.starts[rows] - starts[:-1], lengths)
        events += np.arange(len(events))
        return self._only(events, starts)

    def take(self, kept: np.ndarray) -> Self:
        """The events at which `kept` is true."""
        if kept.all():
            return self
        filled = np.flatnonzero(np.diff(self.starts))
        lengths = np.zeros(self.n_rows, np.int64)
        lengths[filled] = np.add.reduceat(kept, self.starts[filled], dtype=np.int32)
        return self._only(kept, np.r_[0, np.cumsum(lengths)])

    def renumbered(self, column_of: np.ndarray) -> Self:
        """The same events in other columns, less those whose new column is -1."""
        kept = self.take((column_of >= 0)[self.column])
        return replace(kept, column=narrow(np.maximum(column_of, 0))[kept.column])

    def outside(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Whether each event is before its row's `first` or after its `last`."""
        found = [np.zeros(0, bool)]
        for rows in blocks(self.starts):
            time, lengths = self[rows].time, np.diff(self[rows].starts)
            found.append((time < np.repeat(first[rows], lengths)) | (time > np.repeat(last[rows], lengths)))
        return np.concatenate(found)

    def _only(self, events: np.ndarray | slice, starts: np.ndarray) -> Self:
        return type(self)(starts, self.column[events], self.count[events], self.moment[events], self.times)


def blocks(starts: np.ndarray) -> Iterator[slice]:
    """Runs of whole rows with about BLOCK events each. `starts` is where each row starts and the last ends."""
    cuts = np.flatnonzero(np.diff(starts[:-1] // BLOCK)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *cuts, len(starts) - 1]))


def in_order_of_time(timelines: Sequence[Timeline], n_rows: int) -> pd.DataFrame:
    """The `row, column, count, time` of all their events, by row, then by time and then by column."""
    starts = sum((own.starts for own in timelines), np.zeros(n_rows + 1, np.int64))
    table = {name: np.empty(starts[-1], np.int32) for name in ("row", "column", "count")}
    table["time"] = np.empty(starts[-1], NO_TIMES.dtype)
    for rows in blocks(starts) if timelines else ():
        block = {name: np.concatenate([getattr(own[rows], name) for own in timelines]) for name in table}
        time_rank = pd.factorize(block["time"], sort=True)[0]
        order = np.lexsort([narrow(key) for key in (block["column"], time_rank, block["row"])])  # A radix sort.
        block["row"] += rows.start
        for name, values in block.items():
            table[name][starts[rows.start] : starts[rows.stop]] = values[order]
    return pd.DataFrame(table, copy=False)


def _take_places(rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A place for each event just before its row's entry in `ends`, which moves back by as many."""
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    firsts = np.flatnonzero(np.r_[True, rows[1:] != rows[:-1]][: len(rows)])
    sizes = np.diff(firsts, append=len(rows))
    ends[rows[firsts]] -= sizes
    places = np.empty(len(rows), np.int64)
    places[order] = np.arange(len(rows)) + np.repeat(ends[rows[firsts]] - firsts, sizes)
    return places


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
