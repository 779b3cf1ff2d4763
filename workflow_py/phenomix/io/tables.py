"""The one reader and writer of users' tables: CSV, gzipped CSV, Parquet, .xlsx or a DataFrame.

A table's layout (separator, title, spelling of the header, blank rows, stray spaces) is dealt with behind this
module and nowhere else. Cells stay text until `numbers`, `booleans` or `dates` is asked for a column,
so `007` never becomes `7`.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenomix.io import readers
from phenomix.io.cells import Source, answers, booleans, dates, key, name_of, numbers, refuse, text
from phenomix.io.writers import write_chunks, write_table

__all__ = [
    "Source",
    "answers",
    "booleans",
    "dates",
    "key",
    "name_of",
    "numbers",
    "read_chunks",
    "read_table",
    "refuse",
    "text",
    "write_chunks",
    "write_table",
]


def read_table(
    source: Source, required: Sequence[str] = (), optional: Sequence[str] = (), typed: bool = False
) -> pd.DataFrame:
    """Text cells, NA where blank, indexed by row number. Columns asked for come back spelled as they were asked for.

    With `typed`, a DataFrame or Parquet file keeps its blank rows, and its numeric columns other than `patient_id`.
    """
    typed = typed and (isinstance(source, pd.DataFrame) or Path(source).suffix.lower() == ".parquet")

    def cleaned(name: str, cells: Any) -> Any:
        numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type)
        return cells if typed and numeric and key(name) != key("patient_id") else text(cells)

    rows, parts = [], []
    with readers.reading(name_of(source)):
        for numbered, chunk in read_chunks(source, required, optional):
            rows.append(numbered)
            parts.append(pa.table({name: cleaned(name, chunk[name]) for name in chunk.column_names}).to_pandas())
    table = pd.concat([part for part in parts if len(part)] or parts[:1]).set_axis(np.concatenate(rows))
    table = table if typed else table.dropna(how="all")
    table.attrs["name"] = name_of(source)
    if table.size and re.fullmatch(r"(grand )?totals?:?", str(table.iat[-1, 0]), re.IGNORECASE):
        refuse(table[-1:], [True], "this is a row of totals, not a record. Remove it.")
    return table


def read_chunks(
    source: Source,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    only: bool = False,
    tabs_quote: bool = True,
    exported: bool = False,
) -> readers.Chunks:
    """At least one pair of row numbers and raw cells, in bounded memory. `text` cleans a column.

    `only` leaves out the columns not asked for. Without `tabs_quote`, a quote between tabs is a letter like any other.
    A file `exported` by a database must end with a line break.
    """
    name, asked = name_of(source), [*required, *optional]
    with readers.reading(name):
        if isinstance(source, pd.DataFrame):
            chunks = readers.frame_chunks(source)
        elif Path(source).suffix.lower() == ".parquet":
            chunks = readers.parquet_chunks(Path(source), asked if only else None)
        elif Path(source).suffix.lower() == ".xlsx":
            chunks = readers.sheet_chunks(Path(source), required)
        else:
            chunks = readers.csv_chunks(Path(source), required, tabs_quote, exported)
        for rows, chunk in chunks:
            columns = readers.match_columns(name, chunk.column_names, required, optional)
            columns = {i: column for i, column in columns.items() if not only or column in asked}
            yield rows, chunk.select(list(columns)).rename_columns(list(columns.values()))
