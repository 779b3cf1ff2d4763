"""Tables out: whole or not at all, and with users' text kept as text."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from phenomix.io.cells import FORMULA
from phenomix.io.errors import InputError
from phenomix.io.output import atomic
from phenomix.io.scratch import scratch_folder

SHEET_CELLS = 1_000_000  # Within a spreadsheet's rows, and under a minute to write.


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write CSV, Parquet or .xlsx, by suffix. A named index becomes the first column; text never becomes a formula."""
    write_chunks([frame], path)


def write_chunks(frames: Iterable[pd.DataFrame], path: str | PathLike[str]) -> None:
    """`write_table` for a table that comes in one or more parts."""
    writer = {".parquet": _write_parquet, ".xlsx": _write_sheet}.get(Path(path).suffix.lower(), _write_csv)
    with atomic(path) as draft:
        writer((frame.reset_index() if any(frame.index.names) else frame for frame in frames), draft)


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    first = pa.Table.from_pandas(next(frames), preserve_index=False)
    with ParquetWriter(path, first.schema, compression="zstd", write_page_checksum=True) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, first.schema, preserve_index=False))


def _write_csv(frames: Iterator[pd.DataFrame], path: Path) -> None:
    formula = re.compile(rf"(?!-\d+$)\s*{FORMULA}")

    def inert(cell: Any) -> Any:
        return "'" + cell.lstrip() if isinstance(cell, str) and formula.match(cell) else cell

    def written(cells: pd.Series) -> pd.Series:
        if cells.dtype == float:  # Python spells a float as NumPy does, in half the time.
            return cells.astype(object)
        return cells.astype(object).map(inert) if cells.dtype.kind == "O" else cells

    for i, frame in enumerate(frames):
        safe = pd.DataFrame({name: written(cells) for name, cells in frame.items()})
        safe.rename(columns=inert).to_csv(path, mode="a", header=i == 0, index=False, lineterminator="\n")


def _write_sheet(frames: Iterator[pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    parts: list[pd.DataFrame] = []
    for part in frames:
        parts.append(part)
        if sum(part.size for part in parts) > SHEET_CELLS:
            raise InputError(f"{path.name} would have over {SHEET_CELLS:,} cells. Write .csv or .parquet.")
    frame = pd.concat(parts)
    for name, times in frame.select_dtypes("datetime").items():  # As in CSV: dates alone, if none has a time.
        frame[name] = times.astype(str).where(times.notna())
    book = Workbook()
    sheet = book.active
    for row, values in enumerate([frame.columns, *frame.itertuples(index=False)], 1):
        for column, value in enumerate(values, 1):
            cell = sheet.cell(row, column)
            if isinstance(value, float) and math.isfinite(value):  # A score must sort as a number.
                cell.value = value
                continue
            cell.number_format = "@"
            if not pd.isna(value):
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", str(value))
                cell.data_type = "s"
    for cells in sheet.columns:
        longest = max(len(str(cell.value or "")) for cell in cells)
        sheet.column_dimensions[cells[0].column_letter].width = min(longest + 3, 60)
    sheet.freeze_panes = "A2"
    with _temporary_files_in(path.parent):
        book.save(path)


@contextmanager
def _temporary_files_in(folder: Path) -> Iterator[None]:
    """openpyxl writes each sheet to a temporary file first, which a kill would leave where no later run looks."""
    with scratch_folder(folder) as scratch:
        usual, tempfile.tempdir = tempfile.tempdir, str(scratch)
        try:
            yield
        finally:
            tempfile.tempdir = usual
