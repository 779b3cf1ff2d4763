"""Events counted: a sparse matrix of patients by tokens for each source, and the dated events behind it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io.errors import InputError
from phenomix.records.events import MAX_COUNT, Events
from phenomix.records.timeline import NO_TIMES, Entries, Timeline, blocks, narrow


@dataclass(frozen=True)
class Counts:
    """One source. `tokens` names the matrix's columns, and is sorted. `timeline` is None if no event has a time."""

    matrix: sparse.csr_array
    tokens: pd.Index
    timeline: Timeline | None = None

    def n_patients(self) -> np.ndarray:
        """How many patients have each token."""
        totals = np.zeros(len(self.tokens), dtype=np.int64)
        np.add.at(totals, self.matrix.indices, 1)
        return totals

    def of_rows(self, rows: np.ndarray) -> Self:
        return type(self)(self.matrix[rows], self.tokens, self.timeline and self.timeline.of_rows(rows))

    def of_tokens(self, kept: np.ndarray) -> Self:
        timeline = self.timeline and self.timeline.renumbered(np.where(kept, np.cumsum(kept) - 1, -1))
        return type(self)(self.matrix[:, kept], self.tokens[kept], timeline)

    def between(self, first: np.ndarray, last: np.ndarray, source: str) -> Self:
        """Without the events that are before each row's `first` or after its `last`."""
        if (timeline := self.timeline) is None:
            return self
        outside = timeline.outside(first, last)
        matrix = self.matrix - _summed(timeline.take(outside), len(self.tokens), source)
        return type(self)(matrix, self.tokens, timeline.take(~outside))

    def plus(self, other: Self, source: str) -> Self:
        tokens = self.tokens.union(other.tokens).sort_values()
        total, timelines = sparse.csr_array((self.matrix.shape[0], len(tokens)), dtype=np.int64), []
        for part in (self, other):
            column_of = tokens.get_indexer(part.tokens).astype(np.int32)
            matrix = part.matrix
            total += sparse.csr_array((matrix.data, column_of[matrix.indices], matrix.indptr), shape=total.shape)
            timelines += [] if part.timeline is None else [part.timeline.renumbered(column_of)]
        return type(self)(whole_counts(total, source), tokens, Timeline.joined(timelines) if timelines else None)


class Tally:
    """Takes in events, a chunk at a time."""

    def __init__(self, patients: pd.Index | None = None) -> None:
        self.patients = {} if patients is None else {patient: row for row, patient in enumerate(patients.tolist())}
        self._tokens: dict[str, dict[str, int]] = defaultdict(dict)
        self._entries: dict[str, list[Entries]] = defaultdict(list)

    def add(self, events: Events) -> None:
        """Rows of text only say that their patient exists."""
        sources: dict[str, int] = {}
        rows, source_of = events.patient.number(self.patients), events.source.number(sources)
        counted = (events.count > 0) & ~events.written
        for source, number in sources.items():
            at = np.flatnonzero((source_of == number) & counted)
            if len(at):
                columns = events.token[at].number(self._tokens[source])
                row, column, count = map(narrow, (rows[at], columns, events.count[at]))
                self._entries[source].append(Entries(row, column, count, *_moments(events.time, at)))

    def counts(self) -> dict[str, Counts]:
        """By source, with a row for each of the sorted patients. This empties the tally."""
        row_of, found = _sorted_places(self.patients), {}
        for source, tokens in sorted(self._tokens.items()):
            column_of, parts = _sorted_places(tokens), self._entries.pop(source)
            for number, part in enumerate(parts):
                parts[number] = part._replace(row=row_of[part.row], column=column_of[part.column])
            events = Timeline.of(parts, len(row_of))
            is_time = ~np.isnat(events.times)
            found[source] = Counts(
                _summed(events, len(tokens), source),
                pd.Index(sorted(tokens), name="token").astype(str),
                events.take(is_time[events.moment]) if is_time.any() else None,
            )
        return found


def _moments(time: np.ndarray | None, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times at these positions, as `Entries` has them."""
    if time is None:
        return np.broadcast_to(np.uint8(0), len(at)), np.array(["NaT"], NO_TIMES.dtype)
    moments, distinct = pd.factorize(time[at].view(np.int64), size_hint=1)  # Times repeat, so a small table will do.
    return narrow(moments), distinct.view(time.dtype)


def added(first: Mapping[str, Counts], second: Mapping[str, Counts]) -> dict[str, Counts]:
    """The counts of both, by source."""
    both = {source: first[source].plus(second[source], source) for source in first.keys() & second.keys()}
    return dict(sorted({**first, **second, **both}.items()))


def whole_counts(matrix: sparse.csr_array, source: str) -> sparse.csr_array:
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    data = matrix.data
    if len(data) and not (
        data.min() > 0 and data.max() <= MAX_COUNT and (data.dtype.kind != "f" or not (data % 1).any())
    ):
        raise InputError(f"A patient's count of a {source!r} token must be a whole number up to {MAX_COUNT:,}.")
    return matrix.astype(np.int32, copy=False)


def side_by_side(
    matrices: Sequence[sparse.csr_array], taken: np.ndarray, places: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """Of the columns of all the matrices, those `taken`, at their `places` among `n_columns`."""
    starts = np.array([matrix.indptr for matrix in matrices], np.int64).sum(axis=0)

    def block(rows: slice) -> sparse.csr_array:
        held = sparse.hstack([matrix[rows] for matrix in matrices], format="csr")[:, taken]
        placed = sparse.csr_array((held.data, places[held.indices], held.indptr), shape=(held.shape[0], n_columns))
        placed.sort_indices()
        return placed

    most = starts[-1] * np.bincount(taken).max(initial=0)
    return _stacked(map(block, blocks(starts)), (len(starts) - 1, n_columns), most)


def _summed(events: Timeline, n_columns: int, source: str) -> sparse.csr_array:
    """The matrix of their counts."""

    def block(rows: slice) -> sparse.csr_array:
        own = events[rows]
        repeated = sparse.csr_array((own.count.astype(np.int64), own.column, own.starts), (own.n_rows, n_columns))
        return whole_counts(repeated, source)

    return _stacked(map(block, blocks(events.starts)), (events.n_rows, n_columns), len(events.count))


def _stacked(parts: Iterable[sparse.csr_array], shape: tuple[int, int], most: int) -> sparse.csr_array:
    """`sparse.vstack` in half the memory, for at `most` so many counts. Room that is never written takes none."""
    index = np.int32 if most <= MAX_COUNT else np.int64
    data, indices, starts = np.empty(most, np.int32), np.empty(most, index), np.zeros(shape[0] + 1, index)
    row = done = 0
    for part in parts:
        data[done : done + part.nnz], indices[done : done + part.nnz] = part.data, part.indices
        starts[row : row + len(part.indptr)] = part.indptr.astype(index) + done
        row, done = row + part.shape[0], done + part.nnz
    return sparse.csr_array((data[:done], indices[:done], starts), shape=shape)


def _sorted_places(numbers: dict[str, int]) -> np.ndarray:
    """For each number, the place of its name among the sorted names."""
    return narrow(np.argsort([numbers[name] for name in sorted(numbers)]))
