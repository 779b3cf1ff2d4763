"""The one reader and writer of users' tables: CSV, gzipped CSV, Parquet, .xlsx or a DataFrame.

A table's layout (separator, title, spelling of the header, blank rows, stray spaces) is dealt with behind this
module and nowhere else. Cells stay text until `numbers`, `booleans` or `dates` is asked for a column,
so `007` never becomes `7`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from phenomix.io import readers
from phenomix.io.cells import (
    Source,
    answers,
    blank_rows,
    booleans,
    dates,
    is_answer,
    is_in,
    is_unsure,
    key,
    measurements,
    name_of,
    numbers,
    refuse,
    text,
)
from phenomix.io.writers import write_chunks, write_table

__all__ = [
    "Source",
    "answers",
    "booleans",
    "dates",
    "files_read",
    "is_answer",
    "is_in",
    "is_unsure",
    "key",
    "mark_read",
    "measurements",
    "name_of",
    "numbers",
    "read_chunks",
    "read_table",
    "refuse",
    "text",
    "write_chunks",
    "write_table",
]

_files_read: ContextVar[set[Path]] = ContextVar("files_read")


class _Rows(tuple[int, ...]):
    def __deepcopy__(self, memo: Any) -> "_Rows":  # pandas copies `attrs` at every step, and a sheet may have many.
        return self


def read_table(
    source: Source, required: Sequence[str] = (), optional: Sequence[str] = (), typed: bool = False
) -> pd.DataFrame:
    """Text cells, NA where blank, indexed by row number. Columns asked for come back spelled as they were asked for.

    Rows that are blank throughout are left out, and listed in `attrs["blank_rows"]` if there are any.
    With `typed`, a DataFrame or Parquet file keeps its blank rows, and its numeric columns other than `patient_id`.
    """
    typed = typed and (isinstance(source, pd.DataFrame) or Path(source).suffix.lower() == ".parquet")

    def cleaned(name: str, cells: Any) -> Any:
        numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type)
        return cells if typed and numeric and key(name) != key("patient_id") else text(cells)

    parts, left_out = [], []
    with readers.reading(name_of(source)):
        for rows, chunk in read_chunks(source, required, optional):
            cells = pa.table({name: cleaned(name, chunk[name]) for name in chunk.column_names})
            if not typed and (blank := blank_rows(cells)).any():
                left_out += rows[blank].tolist()
                rows, cells = rows[~blank], cells.filter(~blank)
            parts.append((rows, cells))
    frames = [cells.to_pandas(use_threads=False).set_axis(rows) for rows, cells in parts if len(rows)]
    table = pd.concat(frames or [parts[0][1].to_pandas()])
    if left_out:
        table.attrs["blank_rows"] = _Rows(left_out)
    table.attrs["name"] = name_of(source)
    if table.size and re.fullmatch(r"(grand )?totals?:?", str(table.iat[-1, 0]), re.IGNORECASE):
        refuse(table[-1:], [True], "this is a row of totals, not a record. Remove it.")
    return table


def read_chunks(
    source: Source,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    only: bool = False,
    exported: bool = False,
    coded: Sequence[str] = (),
) -> readers.Chunks:
    """At least one pair of row numbers and raw cells, in bounded memory. `text` cleans a column.

    `only` leaves out the columns not asked for. A file `exported` by a database must end with a line break.
    The columns in `coded` may come dictionary-encoded, if that is how the file stores them.
    """
    name, asked = name_of(source), [*required, *optional]
    with readers.reading(name):
        if isinstance(source, pd.DataFrame):
            chunks = readers.frame_chunks(source)
        elif Path(source).suffix.lower() == ".parquet":
            chunks = readers.parquet_chunks(Path(source), asked if only else None, coded)
        elif Path(source).suffix.lower() == ".xlsx":
            chunks = readers.sheet_chunks(Path(source), required)
        else:
            chunks = readers.csv_chunks(Path(source), required, exported)
        for rows, chunk in chunks:
            columns = readers.match_columns(name, chunk.column_names, required, optional)
            columns = {i: column for i, column in columns.items() if not only or column in asked}
            chunk = chunk.select(list(columns)).rename_columns(list(columns.values()))
            readers.require_utf8(name, rows, chunk)
            yield rows, chunk
    if not isinstance(source, pd.DataFrame):
        mark_read(Path(source))


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """Collect the files that are read to their end within the block, with links resolved."""
    found: set[Path] = set()
    token = _files_read.set(found)
    try:
        yield found
    finally:
        _files_read.reset(token)


def mark_read(path: Path) -> None:
    _files_read.get(set()).add(path.resolve())
