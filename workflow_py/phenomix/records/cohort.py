"""Patients as one sparse count matrix a source."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io.errors import InputError
from phenomix.io.tables import Source
from phenomix.records.events import MAX_COUNT, Events, by_patient, in_order, read_events

CODED = ("labs", "medications", "diagnoses", "procedures", "treatments")  # Sources whose tokens cannot be names.
MIN_PATIENTS = 11  # A token that fewer patients hold might identify them.
IN_MEMORY_ROWS = 1 << 19  # `batches` streams longer tables, through a sort on disk if they need one.


class Cohort:
    """`counts[source]` has a row for each of `patients` and a column for each of `tokens[source]`. All are sorted."""

    def __init__(self, patients: Iterable[Any], counts: Mapping[str, Any], tokens: Mapping[str, Iterable[Any]]) -> None:
        self.patients, rows = _sorted(patients, "patient_id")
        self.counts: dict[str, sparse.csr_array] = {}
        self.tokens: dict[str, pd.Index] = {}
        for source in sorted(counts):
            self.tokens[source], columns = _sorted(tokens[source], "token")
            matrix = sparse.csr_array(counts[source])
            if matrix.shape != (len(self), len(self.tokens[source])):
                raise InputError(f"The counts of {source!r} need a row for each patient and a column for each token.")
            matrix = matrix if rows is None else matrix[rows]
            matrix = matrix if columns is None else matrix[:, columns]
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            data = matrix.data
            if len(data) and not (
                data.min() > 0 and data.max() <= MAX_COUNT and (data.dtype.kind != "f" or not (data % 1).any())
            ):
                raise InputError(f"A patient's count of a {source!r} token must be a whole number up to {MAX_COUNT:,}.")
            self.counts[source] = matrix.astype(np.int32, copy=False)

    def __len__(self) -> int:
        return len(self.patients)

    def __repr__(self) -> str:
        sources = "".join(f", {source}: {counts.sum():,} tokens" for source, counts in self.counts.items())
        return f"Cohort({len(self):,} patients{sources})"

    @classmethod
    def from_events(cls, events: Source) -> "Cohort":
        """Count a table of `patient_id, source, token` (or `text`) and optionally `count`."""
        return cls.from_chunks(read_events(events))

    @classmethod
    def from_chunks(cls, chunks: Iterable[Events]) -> "Cohort":
        patients: dict[str, int] = {}
        tokens: dict[str, dict[str, int]] = defaultdict(dict)
        entries: dict[str, list[list[np.ndarray]]] = defaultdict(list)
        for events in chunks:
            sources: dict[str, int] = {}
            rows, source_of = events.patient.number(patients), events.source.number(sources)
            for source, number in sources.items():
                at = np.flatnonzero((source_of == number) & (events.count > 0))
                if len(at):
                    new = rows[at], events.token[at].number(tokens[source]), events.count[at]
                    entries[source].append([part.astype(np.min_scalar_type(part.max())) for part in new])
        counts = {source: _counted(entries.pop(source), patients, tokens[source]) for source in tokens}
        return cls(sorted(patients), counts, {source: sorted(words) for source, words in tokens.items()})

    @classmethod
    def batches(cls, events: Source, size: int) -> Iterator["Cohort"]:
        """Cohorts of `size` patients, in order of id, in memory that does not grow with the table.

        A last one of under half that size joins the one before, so that a few odd patients are never judged alone.
        """
        chunks, head, n_rows = read_events(events), [], 0
        for chunk in chunks:
            head.append(chunk)
            n_rows += len(chunk.count)
            if n_rows > IN_MEMORY_ROWS:
                from phenomix.records.database import sorted_on_disk

                whole = chain(head, chunks)
                yield from map(cls.from_chunks, by_patient(whole if in_order(events) else sorted_on_disk(whole), size))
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
        return Cohort(
            self.patients[rows], {source: matrix[rows] for source, matrix in self.counts.items()}, self.tokens
        )

    def vocabulary(self, coded: Collection[str] = CODED) -> pd.DataFrame:
        """The tokens that a model may learn. A `rare` one is from a coded source and must never be shown."""
        coded = {source.lower() for source in ([coded] if isinstance(coded, str) else coded)}
        parts = []
        for source, matrix in self.counts.items():
            holders = np.zeros(matrix.shape[1], dtype=np.int64)
            np.add.at(holders, matrix.indices, 1)
            kept = holders >= (1 if source.lower() in coded else MIN_PATIENTS)
            parts.append(
                pd.DataFrame(
                    {"source": source, "token": self.tokens[source][kept], "rare": holders[kept] < MIN_PATIENTS}
                )
            )
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["source", "token", "rare"])

    def matrix(self, vocabulary: pd.DataFrame) -> sparse.csr_array:
        """Counts of patients by the rows of `vocabulary`. Other tokens are left out."""
        total = sparse.csr_array((len(self), len(vocabulary)), dtype=np.int32)
        for source, counts in self.counts.items():
            columns = np.flatnonzero(vocabulary["source"] == source).astype(np.int32)
            own = self.tokens[source].get_indexer(vocabulary["token"].iloc[columns])
            held = counts[:, own[own >= 0]]
            total += sparse.csr_array((held.data, columns[own >= 0][held.indices], held.indptr), shape=total.shape)
        total.sort_indices()
        return total


def _index(names: Iterable[Any]) -> pd.Index:
    return pd.Index(names if isinstance(names, pd.Index | pd.Series | np.ndarray) else list(names)).astype(str)


def _sorted(names: Iterable[Any], what: str) -> tuple[pd.Index, np.ndarray | None]:
    """Names as sorted text, and the order that sorts them unless they already are."""
    index = _index(names).rename(what)
    if not index.is_unique:
        raise InputError(f"A cohort cannot have the same {what} twice.")
    return (index, None) if index.is_monotonic_increasing else index.sort_values(return_indexer=True)


def _counted(entries: list[list[np.ndarray]], *axes: dict[str, int]) -> sparse.csr_array:
    """A matrix with sorted axes from parts of rows, columns and counts, put straight in place to save memory."""
    row_of, column_of = (np.argsort([axis[name] for name in sorted(axis)]) for axis in axes)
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
    return sparse.csr_array((data, indices, starts.astype(index)), shape=tuple(map(len, axes)))
