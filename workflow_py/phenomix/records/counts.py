"""Events counted: a sparse matrix of patients by tokens for each source, and the dated events behind it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io.errors import InputError
from phenomix.records.events import MAX_COUNT, Events
from phenomix.records.timeline import Timeline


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
        timeline = None if self.timeline is None else self.timeline.renumbered(_places(rows, self.matrix.shape[0]))
        return type(self)(self.matrix[rows], self.tokens, timeline)

    def of_tokens(self, kept: np.ndarray) -> Self:
        columns = np.flatnonzero(kept)
        timeline = None if self.timeline is None else self.timeline.renumbered(None, _places(columns, len(kept)))
        return type(self)(self.matrix[:, columns], self.tokens[columns], timeline)

    def between(self, first: np.ndarray, last: np.ndarray) -> Self:
        """Without the events that are before each row's `first` or after its `last`."""
        if (timeline := self.timeline) is None:
            return self
        outside = (timeline.time < first[timeline.row]) | (timeline.time > last[timeline.row])
        matrix = self.matrix - timeline.take(outside).counted(self.matrix.shape)
        return type(self)(matrix, self.tokens, timeline.take(~outside))

    def plus(self, other: Self, source: str) -> Self:
        tokens = self.tokens.union(other.tokens).sort_values()
        total, timelines = sparse.csr_array((self.matrix.shape[0], len(tokens)), dtype=np.int64), []
        for part in (self, other):
            column_of = tokens.get_indexer(part.tokens).astype(np.int32)
            matrix = part.matrix
            total += sparse.csr_array((matrix.data, column_of[matrix.indices], matrix.indptr), shape=total.shape)
            timelines += [] if part.timeline is None else [part.timeline.renumbered(None, column_of)]
        return type(self)(whole_counts(total, source), tokens, Timeline.joined(timelines) if timelines else None)


class Tally:
    """Takes in events, a chunk at a time."""

    def __init__(self, patients: pd.Index | None = None) -> None:
        self.patients: dict[str, int] = (
            {} if patients is None else dict(zip(patients, range(len(patients)), strict=True))
        )
        self._tokens: dict[str, dict[str, int]] = defaultdict(dict)
        self._entries: dict[str, list[list[np.ndarray]]] = defaultdict(list)
        self._dated: dict[str, list[Timeline]] = defaultdict(list)

    def add(self, events: Events) -> None:
        """Rows of text only say that their patient exists."""
        sources: dict[str, int] = {}
        rows, source_of = events.patient.number(self.patients), events.source.number(sources)
        counted = (events.count > 0) & ~events.written
        for source, number in sources.items():
            at = np.flatnonzero((source_of == number) & counted)
            if len(at):
                new = rows[at], events.token[at].number(self._tokens[source]), events.count[at]
                self._entries[source].append([part.astype(np.min_scalar_type(part.max())) for part in new])
                if events.time is not None and (timed := ~np.isnat(events.time[at])).any():
                    self._dated[source].append(Timeline(*new, events.time[at]).take(timed))

    def counts(self) -> dict[str, Counts]:
        """By source, with a row for each of the sorted patients. This empties the tally."""
        row_of, found = _sorted_places(self.patients), {}
        for source, tokens in sorted(self._tokens.items()):
            column_of, dated = _sorted_places(tokens), self._dated.pop(source, None)
            found[source] = Counts(
                whole_counts(_counted(self._entries.pop(source), row_of, column_of), source),
                pd.Index(sorted(tokens), name="token").astype(str),
                Timeline.joined(dated).renumbered(row_of, column_of) if dated else None,
            )
        return found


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


def _places(kept: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` positions, its place among those `kept`, or -1."""
    places = np.full(size, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places


def _sorted_places(numbers: dict[str, int]) -> np.ndarray:
    """For each number, the place of its name among the sorted names."""
    return np.argsort([numbers[name] for name in sorted(numbers)]).astype(np.int32)


def _counted(entries: list[list[np.ndarray]], row_of: np.ndarray, column_of: np.ndarray) -> sparse.csr_array:
    """A matrix with sorted axes from parts of rows, columns and counts, put straight in place to save memory."""
    lengths = np.zeros(len(row_of), dtype=np.int64)
    for rows, _, _ in entries:
        np.add.at(lengths, row_of[rows], 1)
    starts = np.r_[0, np.cumsum(lengths)]
    free, index = starts[:-1].copy(), np.int32 if starts[-1] <= MAX_COUNT else np.int64
    total = sum(int(counts.sum(dtype=np.int64)) for _, _, counts in entries)  # Bounds any sum of duplicates.
    indices, data = np.empty(starts[-1], index), np.empty(starts[-1], np.int32 if total <= MAX_COUNT else np.int64)
    while entries:
        rows, columns, counts = entries.pop()
        order = np.argsort(rows, kind="stable")
        rows = row_of[rows[order]]
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        sizes = np.diff(firsts, append=len(rows))
        at = np.arange(len(rows)) + np.repeat(free[rows[firsts]] - firsts, sizes)
        indices[at], data[at] = column_of[columns[order]], counts[order]
        free[rows[firsts]] += sizes
    return sparse.csr_array((data, indices, starts.astype(index)), shape=(len(row_of), len(column_of)))
