"""DuckDB, for tables larger than memory."""

import errno
import glob
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from phenomix.io.cells import buffers
from phenomix.io.scratch import NO_ROOM, scratch_folder
from phenomix.records.events import SCHEMA, TEXT_BYTES, Events, by_bytes
from phenomix.records.notes import describe
from phenomix.text.reader import Reader

MEGABYTES = 700  # Beyond this it spills to disk. It keeps `prepare` under 1.5 GB on a hospital the size of MIMIC-III.
SORT_MEGABYTES = 128  # For a sort that runs beside other work.


@contextmanager
def connect(scratch: Path, threads: int, megabytes: int = MEGABYTES) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database that spills to `scratch` and never reaches for the network."""
    settings: dict[str, Any] = {
        "threads": min(threads, 4),  # Each needs its own memory, and reading is serial anyway.
        "memory_limit": f"{megabytes}MB",
        "temp_directory": str(scratch / "spill"),
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    try:
        with duckdb.connect(config=settings) as db:
            db.execute("SET enable_progress_bar = false")
            yield db
    except duckdb.OutOfMemoryException as error:
        if "temp_directory" in str(error) or "offload" in str(error):  # It has no room to spill.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise MemoryError from error
    except RuntimeError as error:
        if "Query interrupted" in str(error):  # DuckDB's form of Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except duckdb.IOException as error:
        for number in NO_ROOM:  # With its number, whoever owns the folder can say which is full.
            if os.strerror(number) in str(error):
                raise OSError(number, os.strerror(number)) from error
        raise OSError(f"Cannot work in {scratch.parent}: {str(error).splitlines()[0]}") from error


def stream(db: duckdb.DuckDBPyConnection, query: str, rows: int = 1 << 17) -> Iterator[pa.RecordBatch]:
    """A query's result, `rows` at a time. DuckDB's own batches vary with threads, and so would a file's bytes."""
    return in_batches(map(pa.table, db.sql(query).to_arrow_reader(rows)), rows)


def in_batches(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.RecordBatch]:
    """Their rows, so many at a time."""
    held = None
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while len(held) >= rows:
            yield from held[:rows].combine_chunks().to_batches()
            held = held[rows:]
    if held is not None and len(held):
        yield from held.combine_chunks().to_batches()


def quoted(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def parquet(path: Path) -> str:
    """SQL that reads this one file. DuckDB would take brackets for a pattern, and a folder `a=b` for a column."""
    return f"read_parquet({quoted(glob.escape(str(path)))}, hive_partitioning = false)"


def write_events(
    chunks: Iterable[pa.Table],
    path: Path,
    schema: pa.Schema = SCHEMA,
    reader: Reader | None = None,
    notes: Path | None = None,
) -> None:
    """`reader` is what made the tokens of notes, and `notes` is their text, which is to stay beside `path`."""
    # A patient's times repeat, which zstd finds more easily in plain values than in a dictionary's packed positions.
    coded = [name for name in schema.names if name != "time"]
    with ParquetWriter(path, schema, compression="zstd", use_dictionary=coded, write_page_checksum=True) as writer:
        for chunk in chunks:
            writer.write_table(chunk)
        if reader is not None:
            writer.add_key_value_metadata(describe(reader, notes))


class DiskSort:
    """Sorts rows on disk. Notes may be too long for the database's memory, so they wait in a file of their own."""

    def __init__(self, scratch: Path, schema: pa.Schema) -> None:
        self._folder, self._schema = Path(tempfile.mkdtemp(dir=scratch)), schema
        self._has_text = "text" in schema.names
        places = [("start", pa.int64()), ("length", pa.int64())] if self._has_text else []
        stored = pa.schema([*(column for column in schema if column.name != "text"), *places])
        self._rows = ParquetWriter(self._folder / "rows.parquet", stored, compression="lz4", write_statistics=False)
        self._text = (self._folder / "text").open("wb")

    def add(self, rows: pa.Table) -> None:
        if self._has_text:
            notes = rows["text"].cast(pa.large_string()).combine_chunks()
            letters, offsets = buffers(notes)
            starts, lengths = self._text.tell() + offsets[:-1], np.asarray(pc.binary_length(notes).fill_null(0))
            self._text.write(letters.data)
            rows = rows.drop_columns("text").append_column("start", [starts]).append_column("length", [lengths])
        self._rows.write_table(rows)

    def close(self) -> None:
        with self._text:
            self._rows.close()

    def rows(self, order: str) -> Iterator[pa.Table]:
        """After `close`: all the rows, by the SQL columns in `order`. Notes that tie stay as they came."""
        pa.default_memory_pool().release_unused()  # Or what Arrow has finished with adds to the sort's peak.
        query = f"FROM {parquet(self._folder / 'rows.parquet')} ORDER BY {order}{', start' * self._has_text}"
        with connect(self._folder, 1, SORT_MEGABYTES) as db, (self._folder / "text").open("rb") as text:
            for rows in map(pa.table, stream(db, query)):
                for start, stop in by_bytes(rows["length"], TEXT_BYTES) if self._has_text else [(0, len(rows))]:
                    part = rows[start:stop]
                    if self._has_text:
                        places = zip(part["length"].to_pylist(), part["start"].to_pylist(), strict=True)
                        notes = [os.pread(text.fileno(), length, at) if length else None for length, at in places]
                        part = part.append_column("text", pa.array(notes, pa.large_binary()))
                    yield part.select(self._schema.names).cast(self._schema)
        shutil.rmtree(self._folder)


def sorted_on_disk(chunks: Iterable[Events], schema: pa.Schema) -> Iterator[Events]:
    """The same events in order of patient."""
    with scratch_folder() as scratch:
        with closing(DiskSort(scratch, schema)) as sort:
            for chunk in chunks:
                sort.add(chunk.to_arrow(schema))
        yield from map(Events.from_arrow, sort.rows("patient_id"))
