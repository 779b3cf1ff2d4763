"""Patients as one sparse count matrix a source, with the dates and codes that their events came with."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, is_in, key
from phenomix.records.code_systems import FREE_TEXT
from phenomix.records.counts import Counts, Tally, side_by_side, whole_counts
from phenomix.records.events import KIND, NOTES_SCHEMA, SEPARATOR, Events, by_patient, in_order, read_events
from phenomix.records.notes import NotesBuffer, notes_beside, reader_of
from phenomix.records.reading import Reading
from phenomix.records.timeline import Dates, Timeline, in_order_of_time, window_bounds
from phenomix.text.reader import Reader
from phenomix.text.tokens import MIN_PATIENTS

CODED = ("labs", "medications", "diagnoses", "procedures", "treatments")  # Sources whose tokens cannot be names.
IN_MEMORY_ROWS = 1 << 19  # `batches` streams longer tables, through a sort on disk if they need one.
BYTES_A_ROW = 32  # So much text counts as one of those rows.
NO_CODES = pd.DataFrame(columns=KIND, dtype=object)


class Cohort:
    """Patients' records, as a sparse matrix of counts for each source. Make one with `Cohort.from_events`.

    `counts[source]` has a row for each of `patients` and a column for each of `tokens[source]`, both sorted. These
    leave out the codes that labels were made from, which would give those labels away; `all_counts` and `all_tokens`
    have them too. `codes` lists each token's `code`, `system` and the conditions that the code `defines`.

    A cohort keeps the text of its notes, so that each model can `read` it as that model read its training notes.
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
        given = {}
        for source in sorted(counts):
            names, columns = _sorted(tokens[source], "token")
            matrix = sparse.csr_array(counts[source])
            if matrix.shape != (len(self), len(names)):
                raise InputError(f"The counts of {source!r} need a row for each patient and a column for each token.")
            matrix = matrix if rows is None else matrix[rows]
            given[source] = Counts(whole_counts(matrix if columns is None else matrix[:, columns], source), names)
        self._reading = Reading(self.patients, given)

    @property
    def all_counts(self) -> dict[str, sparse.csr_array]:
        return {source: counts.matrix for source, counts in self._reading.counts.items()}

    @property
    def all_tokens(self) -> dict[str, pd.Index]:
        return {source: counts.tokens for source, counts in self._reading.counts.items()}

    @property
    def timelines(self) -> dict[str, Timeline]:
        """For each source that has dated events."""
        return {source: own.timeline for source, own in self._reading.counts.items() if own.timeline is not None}

    @property
    def reader(self) -> Reader:
        """What turned the notes into these tokens."""
        return self._reading.reader

    @property
    def text_sources(self) -> tuple[str, ...]:
        """The sources whose text is at hand, and not only its tokens."""
        return () if self._reading.notes is None else self._reading.notes.sources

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
    def from_events(
        cls,
        events: Source,
        dated: bool = True,
        cues: str | PathLike[str] | None = None,
        *,
        patients: Iterable[Any] | None = None,
    ) -> "Cohort":
        """Read a table of `patient_id, source` and `token` or `text`, and optionally `count, time, code, system`.

        Without `dated` the times are left unread, which saves their memory. `cues` is a file of more cues for the text.
        If `patients` are given, only their rows are kept.
        """
        reader = None if cues is None else Reader.default(cues)
        chunks, wanted = read_events(events, dated), None if patients is None else _index(patients).unique()
        if wanted is not None:
            chunks = (chunk[chunk.patient.among(wanted)] for chunk in chunks)
        cohort = cls.from_chunks(chunks)._prepared(_preparation(events, dated))
        if wanted is not None:
            _require_present(len(wanted) - len(cohort))
        if reader is not None and not cohort.text_sources:
            raise InputError("Cues are for reading text, and these events have only tokens. Give the notes' text.")
        return cohort if reader is None else cohort.read(reader)

    @classmethod
    def from_chunks(cls, chunks: Iterable[Events]) -> "Cohort":
        tally, notes = Tally(), None
        codes: set[tuple[str | None, ...]] = set()
        for events in chunks:
            tally.add(events)
            if events.codes:
                codes.update(events.distinct_codes())
            if events.written.any():
                notes = notes or NotesBuffer()
                notes.add(events.notes())
        listed = pd.DataFrame(sorted(codes, key=str), columns=NO_CODES.columns, dtype=object) if codes else None
        cohort = cls(sorted(tally.patients), {}, {}, listed)
        cohort._reading = Reading(cohort.patients, tally.counts(), None if notes is None else notes.close())
        return cohort

    @classmethod
    def batches(cls, events: Source, size: int, dated: bool = True) -> Iterator["Cohort"]:
        """Read the events as cohorts of `size` patients, in order of id, in memory that does not grow with the table.

        A last one of under half that size joins the one before, so that a few odd patients are never judged alone.
        """
        chunks, head, n_rows = read_events(events, dated), [], 0
        preparation = _preparation(events, dated)
        for chunk in chunks:
            head.append(chunk)
            n_rows += len(chunk.count) + (0 if chunk.text is None else chunk.text.nbytes // BYTES_A_ROW)
            if n_rows > IN_MEMORY_ROWS:
                from phenomix.records.database import sorted_on_disk

                whole: Iterator[Events] = chain(head, chunks)
                whole = whole if in_order(events) else sorted_on_disk(whole, chunk.schema)
                yield from (cls.from_chunks(batch)._prepared(preparation) for batch in by_patient(whole, size))
                return
        cohort = cls.from_chunks(head)._prepared(preparation)
        for start, stop in pairwise([0, *range(size, len(cohort) - (size - 1) // 2, size), len(cohort)]):
            yield cohort._with(cohort._reading.of_rows(np.arange(start, stop)))

    def learn(self, phrases: Iterable[str] = ()) -> "Cohort":
        """The cohort to fit on: its notes read with their own phrases and abbreviations, and with these `phrases`."""
        return self._with(self._reading.learn(phrases))

    def read(self, reader: Reader) -> "Cohort":
        """Read the notes again as `reader` reads them. A model does this itself before it scores."""
        return self._with(self._reading.read(reader))

    def notes_of(self, patient_id: str) -> pd.DataFrame:
        """Give one patient's notes as `source, time, text`, in order of time."""
        notes = self._reading.notes
        chunks = [] if notes is None else notes.chunks(_index([patient_id]))
        table = pa.concat_tables([NOTES_SCHEMA.empty_table(), *chunks]).select(["source", "time", "text"])
        return table.sort_by("time").to_pandas()

    def select(self, ids: Iterable[Any]) -> "Cohort":
        """Keep only these patients, in order of id. The columns stay the same."""
        rows = self.patients.get_indexer(_index(ids).unique())
        _require_present((rows < 0).sum())
        return self._with(self._reading.counted().of_rows(np.sort(rows)))

    def window(self, start: Dates = None, end: Dates = None) -> "Cohort":
        """Keep each patient's events from `start` to `end`, both included, and those that have no time.

        Each is one date for everybody, or a Series by patient. A bare date as `end` takes in the whole of that day.
        """
        if not self.timelines:
            raise InputError("These events have no times, so they cannot be cut to a window. Add a column `time`.")
        return self._with(self._reading.between(*window_bounds(start, end, self.patients)))

    def vocabulary(self, coded: Collection[str] = CODED, hidden: Collection[str] | None = None) -> pd.DataFrame:
        """The tokens that a model may learn. A `rare` one is from a coded source and must never be shown.

        The codes that define one of the conditions in `hidden` are left out. None stands for every condition.
        """
        coded = {source.lower() for source in ([coded] if isinstance(coded, str) else coded)}
        parts, free_text = [], self.codes[self.codes["system"] == FREE_TEXT]
        for source, unmarked in self._unmarked(hidden).items():
            n_patients = self._reading.counts[source].n_patients()
            is_code = ~is_in(self.all_tokens[source], free_text.loc[free_text["source"] == source, "token"])
            kept = unmarked & (n_patients >= np.where(is_code & (source.lower() in coded), 1, MIN_PATIENTS))
            tokens, rare = self.all_tokens[source][kept], n_patients[kept] < MIN_PATIENTS
            parts.append(pd.DataFrame({"source": source, "token": tokens, "rare": rare}))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["source", "token", "rare"])

    def matrix(self, vocabulary: pd.DataFrame) -> sparse.csr_array:
        """Counts of patients by the rows of `vocabulary`. Other tokens are left out."""
        matrices, taken, places, n_before = self.all_counts, [], [], 0
        if not (matrices and len(self) and len(vocabulary)):
            return sparse.csr_array((len(self), len(vocabulary)), dtype=np.int32)
        for source, counts in matrices.items():
            own, columns = self._shared_columns(source, vocabulary)
            taken.append(n_before + own)
            places.append(columns)
            n_before += counts.shape[1]
        return side_by_side(list(matrices.values()), np.concatenate(taken), np.concatenate(places), len(vocabulary))

    def timeline(self, vocabulary: pd.DataFrame) -> pd.DataFrame:
        """The dated events behind `matrix(vocabulary)`: their `row, column, count, time`, by row and then by time."""
        known = []
        for source, timeline in self.timelines.items():
            own, columns = self._shared_columns(source, vocabulary)
            column_of = np.full(len(self.all_tokens[source]), -1)
            column_of[own] = columns
            known.append(timeline.renumbered(column_of))
        return in_order_of_time(known, len(self))

    def _with(self, reading: Reading) -> "Cohort":
        if reading is self._reading:
            return self
        cohort = Cohort(reading.patients, {}, {}, self.codes)
        cohort._reading = reading
        return cohort

    def _prepared(self, preparation: dict[str, Any]) -> "Cohort":
        return self._with(replace(self._reading, **preparation)) if preparation and not self.text_sources else self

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
            source: ~is_in(tokens, marked.loc[marked["source"] == source, "token"])
            for source, tokens in self.all_tokens.items()
        }


def _preparation(events: Source, dated: bool) -> dict[str, Any]:
    """What `prepare` recorded about the notes behind these events, as fields of a Reading."""
    reader = reader_of(events)
    return {} if reader is None else {"notes": notes_beside(events, dated), "given_by": reader, "chosen": reader}


def _require_present(n_absent: int) -> None:
    if n_absent:
        raise InputError(f"{n_absent:,} of the patients asked for are not in the events. Check their ids.")


def _index(names: Iterable[Any]) -> pd.Index:
    return pd.Index(names if isinstance(names, pd.Index | pd.Series | np.ndarray) else list(names)).astype(str)


def _sorted(names: Iterable[Any], what: str) -> tuple[pd.Index, np.ndarray | None]:
    """Names as sorted text, and the order that sorts them unless they already are."""
    index = _index(names).rename(what)
    if not index.is_unique:
        raise InputError(f"A cohort cannot have the same {what} twice.")
    return (index, None) if index.is_monotonic_increasing else index.sort_values(return_indexer=True)
