"""Patients as one sparse count matrix a source, with the dates and codes that their events came with."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key
from phenomix.records.events import CODE_COLUMNS, MAX_COUNT, SEPARATOR, Events, by_patient, in_order, read_events
from phenomix.records.timeline import Dates, Timeline, window_bounds

CODED = ("labs", "medications", "diagnoses", "procedures", "treatments")  # Sources whose tokens cannot be names.
MIN_PATIENTS = 11  # A token that fewer patients hold might identify them.
IN_MEMORY_ROWS = 1 << 19  # `batches` streams longer tables, through a sort on disk if they need one.
NO_CODES = pd.DataFrame(columns=["source", "token", *CODE_COLUMNS], dtype=object)


class Cohort:
    """`counts[source]` has a row for each of `patients` and a column for each of `tokens[source]`. All are sorted.

    They leave out the codes that labels were made from, which would give those labels away. `all_counts` and
    `all_tokens` have them too. `codes` lists source, token, code, system, and the conditions that the code `defines`.
    """

    def __init__(
        self,
        patients: Iterable[Any],
        counts: Mapping[str, Any],
        tokens: Mapping[str, Iterable[Any]],
        codes: pd.DataFrame | None = None,
    ) -> None:
        self.patients, rows = _sorted(patients, "patient_id")
        self.codes = NO_CODES if codes is None else codes
        self.timelines: dict[str, Timeline] = {}  # For each source that has dated events.
        self.all_counts: dict[str, sparse.csr_array] = {}
        self.all_tokens: dict[str, pd.Index] = {}
        for source in sorted(counts):
            self.all_tokens[source], columns = _sorted(tokens[source], "token")
            matrix = sparse.csr_array(counts[source])
            if matrix.shape != (len(self), len(self.all_tokens[source])):
                raise InputError(f"The counts of {source!r} need a row for each patient and a column for each token.")
            matrix = matrix if rows is None else matrix[rows]
            self.all_counts[source] = _whole_counts(matrix if columns is None else matrix[:, columns], source)

    @cached_property
    def counts(self) -> dict[str, sparse.csr_array]:
        unmarked = self._unmarked(None)
        return {
            source: matrix if unmarked[source].all() else matrix[:, unmarked[source]]
            for source, matrix in self.all_counts.items()
            if source in self.tokens
        }

    @cached_property
    def tokens(self) -> dict[str, pd.Index]:
        unmarked = self._unmarked(None).items()
        return {source: self.all_tokens[source][kept] for source, kept in unmarked if kept.any() or not len(kept)}

    @cached_property
    def definitions(self) -> pd.DataFrame:
        """`source, token, condition`: the tokens that `prepare` made each condition's labels from."""
        marked = self.codes.dropna(subset="defines")
        conditions = [[name.strip() for name in names.split(SEPARATOR)] for names in marked["defines"]]
        marked = marked[["source", "token"]].assign(condition=conditions)
        return marked.explode("condition").drop_duplicates(ignore_index=True)

    def __len__(self) -> int:
        return len(self.patients)

    def __repr__(self) -> str:
        sources = "".join(f", {source}: {counts.sum():,} tokens" for source, counts in self.counts.items())
        return f"Cohort({len(self):,} patients{sources})"

    @classmethod
    def from_events(cls, events: Source, dated: bool = True) -> "Cohort":
        """Count a table of `patient_id, source, token` (or `text`) and optionally `count, time, code, system`.

        Without `dated` the times are left unread, which saves their memory.
        """
        return cls.from_chunks(read_events(events, dated))

    @classmethod
    def from_chunks(cls, chunks: Iterable[Events]) -> "Cohort":
        patients: dict[str, int] = {}
        tokens: dict[str, dict[str, int]] = defaultdict(dict)
        entries: dict[str, list[list[np.ndarray]]] = defaultdict(list)
        dated: dict[str, list[Timeline]] = defaultdict(list)
        codes: set[tuple[str | None, ...]] = set()
        for events in chunks:
            sources: dict[str, int] = {}
            rows, source_of = events.patient.number(patients), events.source.number(sources)
            for source, number in sources.items():
                at = np.flatnonzero((source_of == number) & (events.count > 0))
                if len(at):
                    new = rows[at], events.token[at].number(tokens[source]), events.count[at]
                    entries[source].append([part.astype(np.min_scalar_type(part.max())) for part in new])
                    if events.time is not None and (timed := ~np.isnat(events.time[at])).any():
                        dated[source].append(Timeline(*new, events.time[at]).take(timed))
            if events.codes:
                codes.update(events.distinct_codes())
        row_of, column_of = _places(patients), {source: _places(words) for source, words in tokens.items()}
        cohort = cls(
            sorted(patients),
            {source: _counted(entries.pop(source), row_of, column_of[source]) for source in tokens},
            {source: sorted(words) for source, words in tokens.items()},
            pd.DataFrame(sorted(codes, key=str), columns=NO_CODES.columns, dtype=object) if codes else None,
        )
        for source in sorted(dated):
            cohort.timelines[source] = Timeline.joined(dated.pop(source)).renumbered(row_of, column_of[source])
        return cohort

    @classmethod
    def batches(cls, events: Source, size: int, dated: bool = True) -> Iterator["Cohort"]:
        """Cohorts of `size` patients, in order of id, in memory that does not grow with the table.

        A last one of under half that size joins the one before, so that a few odd patients are never judged alone.
        """
        chunks, head, n_rows = read_events(events, dated), [], 0
        for chunk in chunks:
            head.append(chunk)
            n_rows += len(chunk.count)
            if n_rows > IN_MEMORY_ROWS:
                from phenomix.records.database import sorted_on_disk

                whole: Iterator[Events] = chain(head, chunks)
                whole = whole if in_order(events) else sorted_on_disk(whole, chunk.schema)
                yield from map(cls.from_chunks, by_patient(whole, size))
                return
        cohort = cls.from_chunks(head)
        for start, stop in pairwise([0, *range(size, len(cohort) - (size - 1) // 2, size), len(cohort)]):
            yield cohort.select(cohort.patients[start:stop])

    def select(self, ids: Iterable[Any]) -> "Cohort":
        """These patients, sorted, with the same columns."""
        rows = self.patients.get_indexer(_index(ids).unique())
        if (rows < 0).any():
            raise InputError(f"{(rows < 0).sum():,} of the patients asked for are not in the events. Check their ids.")
        rows = np.sort(rows)
        counts = {source: matrix[rows] for source, matrix in self.all_counts.items()}
        chosen = Cohort(self.patients[rows], counts, self.all_tokens, self.codes)
        row_of = np.full(len(self), -1, np.int32)
        row_of[rows] = np.arange(len(rows))
        chosen.timelines = {source: timeline.renumbered(row_of) for source, timeline in self.timelines.items()}
        return chosen

    def window(self, start: Dates = None, end: Dates = None) -> "Cohort":
        """The same patients, with their events from `start` to `end`, both included, and those that have no time.

        Each is one date for everybody, or a Series by patient. A bare date as `end` takes in the whole of that day.
        """
        if not self.timelines:
            raise InputError("These events have no times, so they cannot be cut to a window. Add a column `time`.")
        first, last = window_bounds(start, end, self.patients)
        counts, timelines = dict(self.all_counts), {}
        for source, timeline in self.timelines.items():
            outside = (timeline.time < first[timeline.row]) | (timeline.time > last[timeline.row])
            counts[source] = counts[source] - timeline.take(outside).counted(counts[source].shape)
            timelines[source] = timeline.take(~outside)
        cut = Cohort(self.patients, counts, self.all_tokens, self.codes)
        cut.timelines = timelines
        return cut

    def vocabulary(self, coded: Collection[str] = CODED, hidden: Collection[str] | None = None) -> pd.DataFrame:
        """The tokens that a model may learn. A `rare` one is from a coded source and must never be shown.

        The codes that define one of the conditions in `hidden` are left out. None stands for every condition.
        """
        coded = {source.lower() for source in ([coded] if isinstance(coded, str) else coded)}
        parts = []
        for source, unmarked in self._unmarked(hidden).items():
            n_patients = np.zeros(len(unmarked), dtype=np.int64)
            np.add.at(n_patients, self.all_counts[source].indices, 1)
            kept = unmarked & (n_patients >= (1 if source.lower() in coded else MIN_PATIENTS))
            tokens, rare = self.all_tokens[source][kept], n_patients[kept] < MIN_PATIENTS
            parts.append(pd.DataFrame({"source": source, "token": tokens, "rare": rare}))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["source", "token", "rare"])

    def matrix(self, vocabulary: pd.DataFrame) -> sparse.csr_array:
        """Counts of patients by the rows of `vocabulary`. Other tokens are left out."""
        total = sparse.csr_array((len(self), len(vocabulary)), dtype=np.int32)
        for source, counts in self.all_counts.items():
            own, columns = self._shared_columns(source, vocabulary)
            held = counts[:, own]
            total += sparse.csr_array((held.data, columns[held.indices], held.indptr), shape=total.shape)
        total.sort_indices()
        return total

    def timeline(self, vocabulary: pd.DataFrame) -> pd.DataFrame:
        """The dated events behind `matrix(vocabulary)`: their `row, column, count, time`, by row and then by time."""
        parts = []
        for source, timeline in self.timelines.items():
            own, columns = self._shared_columns(source, vocabulary)
            column_of = np.full(len(self.all_tokens[source]), -1, np.int32)
            column_of[own] = columns
            parts.append(timeline.renumbered(column_of=column_of))
        events = Timeline.joined(parts)
        return pd.DataFrame(events.take(np.lexsort((events.column, events.time, events.row)))._asdict())

    def _shared_columns(self, source: str, vocabulary: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of `source` that `vocabulary` has too: their columns here, and their rows there."""
        columns = np.flatnonzero(vocabulary["source"] == source).astype(np.int32)
        own = self.all_tokens[source].get_indexer(vocabulary["token"].iloc[columns])
        return own[own >= 0], columns[own >= 0]

    def _unmarked(self, conditions: Collection[str] | None) -> dict[str, np.ndarray]:
        """For each source, which of `all_tokens` define none of these conditions."""
        marked = self.definitions
        if conditions is not None:
            marked = marked[marked["condition"].map(key).isin(set(map(key, conditions)))]
        return {
            source: ~tokens.isin(marked.loc[marked["source"] == source, "token"])
            for source, tokens in self.all_tokens.items()
        }


def _whole_counts(matrix: sparse.csr_array, source: str) -> sparse.csr_array:
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    data = matrix.data
    if len(data) and not (
        data.min() > 0 and data.max() <= MAX_COUNT and (data.dtype.kind != "f" or not (data % 1).any())
    ):
        raise InputError(f"A patient's count of a {source!r} token must be a whole number up to {MAX_COUNT:,}.")
    return matrix.astype(np.int32, copy=False)


def _index(names: Iterable[Any]) -> pd.Index:
    return pd.Index(names if isinstance(names, pd.Index | pd.Series | np.ndarray) else list(names)).astype(str)


def _sorted(names: Iterable[Any], what: str) -> tuple[pd.Index, np.ndarray | None]:
    """Names as sorted text, and the order that sorts them unless they already are."""
    index = _index(names).rename(what)
    if not index.is_unique:
        raise InputError(f"A cohort cannot have the same {what} twice.")
    return (index, None) if index.is_monotonic_increasing else index.sort_values(return_indexer=True)


def _places(numbers: dict[str, int]) -> np.ndarray:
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
