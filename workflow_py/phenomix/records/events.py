"""An events table as a stream of checked, dictionary-coded chunks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io import tables
from phenomix.io.cells import MISSING, NULLS, without
from phenomix.io.errors import InputError
from phenomix.text.reader import Reader

MAX_COUNT = 2**31 - 1
TEXT_BYTES = 1 << 22  # Tokenised at a time.
ROUNDED_ID = r"^-?\d(?:[.,]\d+)?[eE]\+\d+$"
ROUNDED_ID_ADVICE = "the id was rounded to a number such as 1.2E+18. Export it again, keeping the ids as text."
SCHEMA = pa.schema({"patient_id": pa.string(), "source": pa.string(), "token": pa.string(), "count": pa.int32()})
# `defines` names the conditions whose labels `prepare` made from the code, joined by SEPARATOR.
CODE_COLUMNS, SEPARATOR = ("code", "system", "defines", "concept_id"), "|"
KIND = ["source", "token", *CODE_COLUMNS]  # All that an event says, but for who, when and how often.
REPEATED = ("patient_id", *KIND)  # The columns that become `Coded`.
FULL_SCHEMA = pa.schema([*SCHEMA, ("time", pa.timestamp("us")), *((name, pa.string()) for name in CODE_COLUMNS)])
NOTES_SCHEMA = pa.schema(
    [*map(FULL_SCHEMA.field, ("patient_id", "source", "time", "count")), ("text", pa.large_string())]
)


@dataclass(frozen=True)
class Coded:
    """A column as positions in `words`, in which a word may stand twice or be null."""

    codes: np.ndarray
    words: Any

    @classmethod
    def of(cls, column: Any, fold: bool = False) -> "Coded":
        """With `fold`, in lower case and with single spaces."""
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        if len(coded.dictionary) > len(coded):  # As that of a whole categorical column is, beside one chunk's rows.
            used = coded.indices.dictionary_encode()
            coded = pa.DictionaryArray.from_arrays(used.indices, coded.dictionary.take(used.dictionary))
        words = pa.concat_arrays([tables.text(coded.dictionary), pa.nulls(1, pa.large_string())])
        codes = coded.indices.cast(pa.int64()).fill_null(len(words) - 1).to_numpy()
        if fold:
            words = pc.binary_join(pc.utf8_split_whitespace(pc.utf8_lower(words)), pa.scalar(" ", words.type))
        return cls(codes, words)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.words)

    def to_arrow(self) -> Any:
        return self.words.take(self.codes)

    def where(self, holds: Any) -> np.ndarray:
        """A truth value a word, as one a row."""
        of_word = holds.fill_null(False).to_numpy(zero_copy_only=False)
        return of_word[self.codes] if of_word.any() else np.zeros(len(self.codes), bool)

    def blank(self) -> np.ndarray:
        return self.where(self.words.is_null())

    def among(self, words: Iterable[str] | pd.Index) -> np.ndarray:
        """Whether each row is one of these words."""
        return self.where(pc.is_in(self.words, pa.array(words, self.words.type)))

    def runs(self) -> tuple[np.ndarray, Any]:
        """The row at which each run of one word starts, and that word."""
        starts = np.flatnonzero(np.diff(self.codes, prepend=-1))
        runs = pc.run_end_encode(self[starts].to_arrow())
        return starts[np.r_[0, runs.run_ends.to_numpy()][:-1]], runs.values

    def number(self, known: dict[str, int]) -> np.ndarray:
        """Each row's number in `known`, which takes in the words that are new."""
        used = np.flatnonzero(np.bincount(self.codes, minlength=1))
        numbers = np.zeros(len(self.words), dtype=np.int32)
        numbers[used] = [known.setdefault(word, len(known)) for word in self.words.take(used).to_pylist()]
        return numbers[self.codes]


def distinct_rows(columns: Sequence[Coded]) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
    """Each row's position among the distinct rows of codes, and the words of those, in order of first appearance."""
    keys, n_keys = np.zeros(len(columns[0].codes), np.int64), 1
    for column in columns:
        if n_keys * len(column.words) >= 2**63:
            keys, n_keys = pd.factorize(keys, size_hint=1)[0], len(keys)
        keys, n_keys = keys * len(column.words) + column.codes, n_keys * len(column.words)
    positions = pd.factorize(keys, size_hint=1)[0]
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(positions), prepend=-1))
    return positions, list(zip(*(column[firsts].to_arrow().to_pylist() for column in columns), strict=True))


@dataclass(frozen=True)
class Events:
    """Rows of events. A count of 0 only says that the patient exists."""

    patient: Coded
    source: Coded
    token: Coded
    count: np.ndarray
    time: np.ndarray | None = None  # NaT for a lasting fact, such as sex.
    codes: dict[str, Coded] = field(default_factory=dict)  # Those of CODE_COLUMNS that the table has.
    text: Any = None  # An Arrow column of notes that are still to be read, null in the rows of tokens.

    def __getitem__(self, rows: Any) -> "Events":
        text = self.text
        if text is not None:
            text = text[rows] if isinstance(rows, slice) else text.take(np.arange(len(text))[rows])
        time = None if self.time is None else self.time[rows]
        codes = {name: column[rows] for name, column in self.codes.items()}
        return Events(self.patient[rows], self.source[rows], self.token[rows], self.count[rows], time, codes, text)

    @property
    def written(self) -> np.ndarray:
        """Which rows are notes."""
        return np.zeros(len(self.count), bool) if self.text is None else np.asarray(self.text.is_valid())

    def notes(self) -> pa.Table:
        """The rows that are notes and count, in NOTES_SCHEMA."""
        return self[self.written & (self.count > 0)].to_arrow(NOTES_SCHEMA)

    def read(self, reader: Reader) -> Iterator["Events"]:
        """The same events with each note replaced by its tokens, and by a row that counts nothing."""
        rows, written = replace(self, text=None), np.flatnonzero(self.written)
        yield replace(rows, count=self.count * ~self.written)
        if len(written):
            for note, words in tokenised(self.text.take(written), reader):
                # A note's own code, such as its type, is not the code of each of its words.
                yield replace(replace(rows, codes={})[written[note]], token=words)

    @property
    def schema(self) -> pa.Schema:
        optional = [*([] if self.time is None else ["time"]), *self.codes]
        text = [] if self.text is None else [NOTES_SCHEMA.field("text")]
        return pa.schema([*SCHEMA, *map(FULL_SCHEMA.field, optional), *text])

    def to_arrow(self, schema: pa.Schema = SCHEMA) -> pa.Table:
        """The columns of `schema`, null where the events lack one."""
        coded = {"patient_id": self.patient, "source": self.source, "token": self.token} | self.codes
        columns = {name: column.to_arrow() for name, column in coded.items() if name in schema.names}
        columns |= {"count": self.count} | ({} if self.time is None else {"time": self.time})
        columns |= {} if self.text is None else {"text": self.text}
        return pa.table({name: columns.get(name, pa.nulls(len(self.count))) for name in schema.names}).cast(schema)

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "Events":
        patient, source, token = (Coded.of(table[name]) for name in ("patient_id", "source", "token"))
        time = table["time"].to_numpy() if "time" in table.column_names else None
        text = table["text"] if "text" in table.column_names else None
        return cls(patient, source, token, table["count"].to_numpy(), time, _codes(table), text)

    def kinds(self, rows: Any = slice(None)) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
        """The `distinct_rows` of KIND among these rows."""
        given = {"source": self.source, "token": self.token} | self.codes
        absent = Coded(np.broadcast_to(0, len(self.count)), pa.nulls(1))
        return distinct_rows([given.get(name, absent)[rows] for name in KIND])

    def distinct_codes(self) -> list[tuple[Any, ...]]:
        """The KIND of the events that have any of CODE_COLUMNS, without most of the repeats."""
        has_code = ~np.all([column.blank() for column in self.codes.values()], axis=0)
        return self.kinds(np.flatnonzero(has_code & (self.count > 0) & ~self.written))[1]


class Clock:
    """Reads the `time` column of one table, chunk by chunk."""

    def __init__(self) -> None:
        # A date such as 31/01/2024 from an earlier chunk, which tells how to read 01/02/2024 in a later one.
        self.example: list[str] = []

    def read(self, place: pd.DataFrame, cells: Any) -> np.ndarray:
        if pa.types.is_temporal(cells.type):
            cells = pc.local_timestamp(cells) if pa.types.is_timestamp(cells.type) and cells.type.tz else cells
            return np.asarray(cells.cast(pa.timestamp("us"), safe=False))
        spelled = Coded.of(cells)
        first_rows = np.flatnonzero(~pd.Series(spelled.codes).duplicated())
        used = spelled.codes[first_rows]
        spellings = [*self.example, *spelled.words.take(used).to_pylist()]
        distinct = pd.DataFrame({"time": pd.array(spellings, "string[pyarrow]")})
        distinct.attrs = place.attrs
        distinct.index = pd.Index([*[0] * len(self.example), *place.index[first_rows]])
        times = tables.dates(distinct.sort_index(), "time")[distinct.index]
        of_word = np.full(len(spelled.words), np.datetime64("NaT"), "datetime64[us]")
        of_word[used] = times.to_numpy()[len(self.example) :]
        self.example = distinct["time"][times.dt.day > 12].tolist()[:1]
        return of_word[spelled.codes]


def read_events(events: tables.Source, dated: bool = True, reader: Reader | None = None) -> Iterator[Events]:
    """Check an events table. Sources and tokens come in lower case. Times are read if `dated`.

    Notes are left as text, unless a `reader` is given.
    """
    name, empty, clock = tables.name_of(events), True, Clock()
    optional = ("token", "text", "count", *CODE_COLUMNS, *(["time"] if dated else []))
    for rows, chunk in tables.read_chunks(events, ("patient_id", "source"), optional, only=True, coded=REPEATED):
        if not {"token", "text"} & set(chunk.column_names):
            raise InputError(f"{name} has no column 'token' or 'text'. Add one, or correct the header.")
        if len(rows):
            place = pd.DataFrame(index=rows)
            place.attrs["name"] = name
            part = _checked(place, chunk, clock)
            empty = empty and not len(part.count)
            yield from [part] if reader is None or part.text is None else part.read(reader)
    if empty:
        raise InputError(f"{name} has no events. It needs a row for each patient, source and token.")


def patients_of(events: tables.Source) -> pd.Index:
    """The sorted ids that `Cohort.from_events` would give, without counting anything."""
    found: dict[str, int] = {}
    for chunk in read_events(events, dated=False):
        chunk.patient.number(found)
    return pd.Index(sorted(found), dtype=str, name="patient_id")


def in_order(events: tables.Source) -> bool:
    """Whether `read_events` gives the patients in order of id, as it does for what `prepare` writes."""
    last = pa.array([], pa.large_string())
    for _, chunk in tables.read_chunks(events, ("patient_id", "source"), only=True, coded=REPEATED):
        ids = pa.concat_arrays([last, Coded.of(chunk["patient_id"]).runs()[1].drop_null()])
        if pc.any(pc.less(ids[1:], ids[:-1])).as_py():
            return False
        last = ids[-1:]
    return True


def by_patient(chunks: Iterable[Events], size: int) -> Iterator[list[Events]]:
    """Regroup events that come in order of patient into all the rows of `size` patients at a time.

    A last batch of under half that many joins the one before.
    """
    before: list[Events] = []
    batch: list[Events] = []
    last, seen = None, 0
    for events in (chunk for chunk in chunks if len(chunk.count)):
        starts, ids = events.patient.runs()
        starts = starts[int(ids[0].as_py() == last) :]
        done = 0
        for cut in starts[-seen % size :: size]:
            if before:
                yield before
            before = [*batch, events[done:cut]] if batch or cut else []
            batch, done = [], cut
        batch.append(events[done:])
        last, seen = ids[-1].as_py(), seen + len(starts)
    yield from [before, batch] if before and not 0 < seen % size < size / 2 else [before + batch]


def _checked(place: pd.DataFrame, chunk: pa.Table, clock: Clock) -> Events:
    def column(name: str) -> Any:
        return chunk[name] if name in chunk.column_names else pa.nulls(len(chunk), pa.string())

    patient, source = Coded.of(chunk["patient_id"]), Coded.of(chunk["source"], fold=True)
    token = Coded.of(column("token"), fold=True)
    notes = without(tables.text(column("text")), (*NULLS, "NA"))
    has_text = np.asarray(notes.is_valid())
    # Beside a text, a token such as NA is the blank of the program that wrote the table.
    has_token = ~token.blank() & ~(has_text & token.among(MISSING))
    filled = has_token | has_text | ~patient.blank() | ~source.blank()
    tables.refuse(place, filled & patient.blank(), "the patient_id is blank. Fill it in or remove the row.")
    tables.refuse(place, filled & source.blank(), "the source is blank. Fill it in or remove the row.")
    tables.refuse(place, patient.where(pc.match_substring_regex(patient.words, ROUNDED_ID)), ROUNDED_ID_ADVICE)
    count = _counts(place, chunk["count"]) if "count" in chunk.column_names else np.ones(len(chunk), dtype=np.int32)
    rows = slice(None) if filled.all() else filled
    if "text" not in chunk.column_names:
        tables.refuse(place, filled & ~has_token, "the token is blank. Fill it in or remove the row.")
    time = clock.read(place, chunk["time"]) if "time" in chunk.column_names else None
    text = pc.if_else(has_token, None, notes) if "text" in chunk.column_names else None
    return Events(patient, source, token, count * (has_token | has_text), time, _codes(chunk), text)[rows]


def _codes(table: pa.Table) -> dict[str, Coded]:
    return {name: Coded.of(table[name]) for name in CODE_COLUMNS if name in table.column_names}


def tokenised(notes: Any, reader: Reader) -> Iterator[tuple[np.ndarray, Coded]]:
    """The tokens of a column of notes, each with its note's position, a few megabytes at a time."""
    for start, stop in by_bytes(pc.binary_length(notes), TEXT_BYTES):
        found = reader.read(notes[start:stop])
        yield start + found.note, Coded(found.code, pa.array(found.tokens, pa.large_string()))


def by_bytes(lengths: Any, size: int) -> Iterator[tuple[int, int]]:
    """The start and stop of runs of rows whose `lengths`, an Arrow column, add up to about `size`."""
    ends = np.cumsum(np.asarray(lengths.fill_null(0)))
    return pairwise([0, *np.flatnonzero(np.diff(ends // size)) + 1, len(ends)] if len(ends) else [])


def _counts(place: pd.DataFrame, cells: Any) -> np.ndarray:
    try:
        counts = cells.cast(pa.int64()).fill_null(1).to_numpy()
    except pa.ArrowInvalid:
        spelled = place.assign(count=pd.array(tables.text(cells).to_pandas(), "string[pyarrow]"))
        counts = tables.numbers(spelled, "count", whole=True).fillna(1).to_numpy()
    bad = (counts < 0) | (counts > MAX_COUNT)
    tables.refuse(place, bad, f"the count must be a whole number from 0 to {MAX_COUNT:,}.")
    return counts.astype(np.int32)
