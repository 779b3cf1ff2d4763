"""DuckDB, for tables larger than memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from phenomix.records.events import SCHEMA, Events


@contextmanager
def connect(scratch: Path, threads: int, megabytes: int) -> Iterator[duckdb.DuckDBPyConnection]:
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
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise OSError(f"Out of room while working in {scratch.parent}: {str(error).splitlines()[0]}") from error


def stream(db: duckdb.DuckDBPyConnection, query: str, rows: int = 1 << 17) -> Iterator[pa.RecordBatch]:
    """A query's result, `rows` at a time. DuckDB's own batches vary with threads, and so would a file's bytes."""
    reader = db.sql(query).to_arrow_reader(rows)
    held = reader.schema.empty_table()
    for batch in reader:
        held = pa.concat_tables([held, pa.table(batch)])
        while len(held) >= rows:
            yield from held[:rows].combine_chunks().to_batches()
            held = held[rows:]
    if len(held):
        yield from held.combine_chunks().to_batches()


def quoted(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def write_events(chunks: Iterable[pa.Table], path: Path, schema: pa.Schema = SCHEMA) -> None:
    with ParquetWriter(path, schema, compression="zstd", write_page_checksum=True) as writer:
        for chunk in chunks:
            writer.write_table(chunk)


def sorted_on_disk(chunks: Iterable[Events], schema: pa.Schema) -> Iterator[Events]:
    """The same events in order of patient."""
    with tempfile.TemporaryDirectory(prefix="phenomix-") as scratch, connect(Path(scratch), 1, 128) as db:
        path = Path(scratch, "events.parquet")
        write_events((chunk.to_arrow(schema) for chunk in chunks), path, schema)
        pa.default_memory_pool().release_unused()  # Or what Arrow has finished with adds to the sort's peak.
        for rows in stream(db, f"FROM read_parquet({quoted(path)}) ORDER BY patient_id"):
            yield Events.from_arrow(pa.table(rows))
