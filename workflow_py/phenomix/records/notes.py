"""The text of a cohort's notes, compressed as Parquet: in memory, or as notes.parquet beside prepared events."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.records.events import NOTES_SCHEMA, TEXT_BYTES, Coded, Events, by_bytes
from phenomix.text.names import alternatives
from phenomix.text.reader import Reader

# In prepared events: the reader of their tokens, and the name and size of the notes' file.
METADATA = b"phenomix.notes"
SAMPLE_BYTES = 1 << 25  # Of text to learn phrases and abbreviations from: five million words, or a few seconds.


class NotesBuffer:
    """Writes notes as Parquet in the order in which they come."""

    def __init__(self, path: Path | None = None) -> None:
        from pyarrow.parquet import ParquetWriter

        self._sink = pa.BufferOutputStream() if path is None else path
        options = {"use_dictionary": ["source"], "write_statistics": ["patient_id"], "write_page_checksum": True}
        self._writer = ParquetWriter(self._sink, NOTES_SCHEMA, compression="zstd", **options)

    def add(self, notes: pa.Table) -> None:
        for start, stop in by_bytes(pc.binary_length(notes["text"]), TEXT_BYTES):
            self._writer.write_table(notes[start:stop])

    def close(self) -> "Notes":
        self._writer.close()
        return Notes(self._sink if isinstance(self._sink, Path) else self._sink.getvalue())


class NotesWriter:
    """Takes notes in any order, and writes them to `path` in order of patient and time."""

    def __init__(self, path: Path, scratch: Path) -> None:
        from phenomix.records.database import DiskSort

        self._path, self._sort = path, DiskSort(scratch, NOTES_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def add(self, notes: pa.Table) -> None:
        """`patient_id, source, text`, and optionally `time` and `count`."""
        columns = {"time": pa.nulls(len(notes)), "count": np.ones(len(notes), np.int32)}
        columns |= {name: notes[name] for name in notes.column_names}
        self._sort.add(pa.table({name: columns[name] for name in NOTES_SCHEMA.names}).cast(NOTES_SCHEMA))

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._sort.close()
        if error is None:
            file = NotesBuffer(self._path)
            for notes in self._sort.rows("patient_id, time, source"):
                file.add(notes)
            file.close()


@dataclass(frozen=True, eq=False)
class Notes:
    """`windows` are tables of `first` and `last` by patient, outside which a dated note is passed over."""

    file: Path | pa.Buffer
    dated: bool = True
    windows: tuple[pd.DataFrame, ...] = ()

    def chunks(self, patients: pd.Index | None = None) -> Iterator[pa.Table]:
        """`patient_id, source, time, count, text` of these patients' notes, a few megabytes at a time."""
        ids = None if patients is None else pd.Index(patients).sort_values()
        with self._open() as file:
            for number, (lowest, highest, _) in enumerate(self._groups):
                if ids is not None and lowest is not None and not len(ids[ids.slice_indexer(lowest, highest)]):
                    continue
                keys = file.read_row_group(number, ["patient_id", "time"], use_threads=False)
                own, time = pd.Index(keys["patient_id"].to_pandas()), keys["time"].to_numpy()
                kept = np.ones(len(own), bool) if ids is None else ids.get_indexer(own) >= 0
                for window in self.windows:
                    first, last = window.reindex(own).to_numpy("datetime64[us]").T
                    kept &= ~((time < first) | (time > last))
                if kept.any():
                    notes = file.read_row_group(number, use_threads=False)
                    yield notes if kept.all() else notes.filter(kept)

    def events(self, reader: Reader, patients: pd.Index | None = None) -> Iterator[Events]:
        """A row for each token that `reader` finds."""
        for notes in self.chunks(patients):
            dated = self.dated and notes["time"].null_count < len(notes)
            patient, source = Coded.of(notes["patient_id"]), Coded.of(notes["source"])
            time = notes["time"].to_numpy() if dated else None
            unread = Events(patient, source, source, notes["count"].to_numpy(), time, text=notes["text"])
            yield from unread.read(reader)

    def learn(self, reader: Reader, patients: Iterable[str], phrases: Iterable[str] = ()) -> Reader:
        """`reader` with the phrases and abbreviations of these patients' notes, and seeking `phrases`."""
        from phenomix.text.learning import learn

        if not (reader.plain or reader.learned):
            ids = pd.Index(patients).sort_values()
            # Every so many patients, and not the first, whose ids may mean one year or one ward.
            step = 1 + sum(size for _, _, size in self._groups) // SAMPLE_BYTES
            sample = pa.concat_tables([NOTES_SCHEMA.empty_table(), *self.chunks(ids[::step])])
            owners = ids.get_indexer(sample["patient_id"].to_pandas())
            reader = replace(learn(reader, sample["text"], owners), sources=self.sources)
        phrases = list(phrases)
        return reader.seeking([*phrases, *(part for phrase in phrases for part in alternatives(phrase))])

    @cached_property
    def sources(self) -> tuple[str, ...]:
        with self._open() as file:
            return tuple(sorted(file.read(["source"], use_threads=False)["source"].unique().to_pylist()))

    @cached_property
    def _groups(self) -> list[tuple[str | None, str | None, int]]:
        """Each row group's lowest and highest id, and its bytes."""
        with self._open() as file:
            groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        found = []
        for group in groups:
            ids = group.column(0).statistics
            lowest, highest = (ids.min, ids.max) if ids and ids.has_min_max else (None, None)
            found.append((lowest, highest, group.total_byte_size))
        return found

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        try:
            source = self.file if isinstance(self.file, Path) else pa.BufferReader(self.file)
            with ParquetFile(source, page_checksum_verification=True) as file:
                yield file
        except (OSError, pa.ArrowInvalid) as error:
            name = self.file.name if isinstance(self.file, Path) else "The notes"
            raise InputError(f"{name} is damaged or cannot be read. Copy it again, or run `prepare` again.") from error


def describe(reader: Reader, notes: Path | None) -> dict[bytes, str]:
    """The Parquet metadata of events whose note tokens `reader` made."""
    beside = None if notes is None else {"name": notes.name, "bytes": notes.stat().st_size}
    return {METADATA: json.dumps({"reader": reader.to_json(), "notes": beside})}


def reader_of(events: tables.Source) -> Reader | None:
    """The reader with which `prepare` made these events' note tokens, if they say."""
    stored = _stored(events)
    return None if stored is None else Reader.from_json(stored["reader"])


def notes_beside(events: tables.Source, dated: bool = True) -> Notes | None:
    """The text that `prepare` kept with these events, if it is still there."""
    if (stored := _stored(events)) is None or stored["notes"] is None:
        return None
    path = Path(events).resolve().with_name(Path(stored["notes"]["name"]).name)
    return Notes(path, dated) if path.is_file() and path.stat().st_size == stored["notes"]["bytes"] else None


def _stored(events: tables.Source) -> dict[str, Any] | None:
    if isinstance(events, pd.DataFrame) or Path(events).suffix.lower() != ".parquet":
        return None
    from pyarrow.parquet import read_metadata

    try:
        stored = (read_metadata(events).metadata or {}).get(METADATA)
    except (OSError, pa.ArrowInvalid):  # The reader of tables will say what is wrong with the file.
        return None
    return None if stored is None else json.loads(stored)
