"""Each kind of table as chunks of raw cells with their row numbers: where the header is, and what a broken file is."""

import codecs
import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from phenomix.io.cells import key, text
from phenomix.io.errors import InputError

log = logging.getLogger(__name__)

CHUNK_ROWS = 1 << 18
BLOCK_BYTES = 1 << 22  # Also the longest row of a CSV file.
SHEET_BYTES = 100 << 20  # Unpacked: about 2.5 million cells, which take half a minute.
TYPED_BYTES = 1 << 20  # Programs end every row with a line break; only a smaller file may have been typed.
HEADER_ROWS = 50  # The header is among this many first rows.
Chunks: TypeAlias = Iterator[tuple[np.ndarray, pa.Table]]


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Word a library's failure to read a file. Its own message may quote a patient's row, so it is left out."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except (UnicodeError, pa.ArrowException, csv.Error, OSError, EOFError) as error:
        if isinstance(error, MemoryError):
            raise
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8', .xlsx or Parquet.") from None
        raise InputError(f"{name} is cut off, damaged or not what its suffix says. Save or copy it again.") from None


def match_columns(name: str, header: Sequence[str], required: Sequence[str], optional: Sequence[str]) -> dict[int, str]:
    """The name of each named column by position, in the spelling of `required` and `optional` where it is one."""
    asked = [*required, *optional]
    spelling = {key(column): column for column in asked}
    found = text(pa.array(header, pa.string())).to_pylist()
    columns = {i: c if c in asked else spelling.get(key(c), c) for i, c in enumerate(found) if c}
    if missing := [column for column in required if column not in columns.values()]:
        raise InputError(f"{name} has no column {', '.join(map(repr, missing))}. Add it, or correct the header.")
    if twice := [column for column, n in Counter(columns.values()).items() if n > 1]:
        raise InputError(f"{name} has two columns named {twice[0]!r}. Rename or remove one.")
    return columns


@dataclass(frozen=True)
class Layout:
    """Where a CSV file's table starts and how its cells are separated."""

    separator: str
    header: list[str]
    row: int  # The header's, from 1.
    lines: int  # Up to the end of the header.
    quoted: bool  # Whether the header has quotes.

    @classmethod
    def of(cls, path: Path, required: Sequence[str]) -> "Layout":
        with open_bytes(path) as stream:
            head = codecs.getincrementaldecoder("utf-8-sig")().decode(stream.read(1 << 17))
        lines = list(islice(io.StringIO(head, newline=""), HEADER_ROWS))
        candidates = []
        for separator in ",;\t|":
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows = [(cells, reader.line_num) for cells in reader]
            if found := _find_header([cells for cells, _ in rows], required):
                merit, at = found
                candidates.append(
                    (merit, cls(separator, rows[at][0], at + 1, rows[at][1], '"' in lines[rows[at][1] - 1]))
                )
        if not candidates:
            raise InputError(f"{path.name} is empty. It needs a header and a row for each record.")
        return max(candidates, key=lambda candidate: candidate[0])[1]


def open_bytes(path: Path) -> Any:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


def _find_header(rows: list[list[str]], required: Sequence[str]) -> tuple[tuple[int, int], int] | None:
    """A merit and a position: the first row with most of the required names, that is about as wide as the table."""
    names = [{key(cell.removeprefix("'")) for cell in row} - {""} for row in rows]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        return None
    width = Counter(len(row) for row, n in zip(rows[::-1], filled[::-1], strict=True) if n).most_common(1)[0][0]
    merits = [
        (len(found & set(map(key, required))), n > 0 and len(row) >= width and 2 * n > min(width, max(filled)))
        for row, found, n in zip(rows, names, filled, strict=True)
    ]
    at = merits.index(max(merits))
    return (merits[at][0], min(width, filled[at])), at


def csv_chunks(path: Path, required: Sequence[str], tabs_quote: bool, exported: bool) -> Chunks:
    from pyarrow import csv as arrow_csv

    layout = Layout.of(path, required)
    match_columns(path.name, layout.header, required, ())
    names = [str(i) for i in range(len(layout.header))]
    quote = '"' if tabs_quote or layout.separator != "\t" or layout.quoted else False
    skipped: list[int] = []
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        blank = not row.text.replace(layout.separator, "").strip()
        skipped.append(row.number - layout.lines - len(skipped) - 1) if blank else ragged.append(row)
        return "skip" if blank else "error"

    yield np.arange(0), pa.table([pa.array([], pa.string())] * len(names), names=layout.header)
    done, last = 0, ""
    try:
        with open_bytes(path) as stream:
            for batch in arrow_csv.open_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=BLOCK_BYTES, skip_rows=layout.lines, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=layout.separator,
                    quote_char=quote,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged,
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                if len(batch):
                    kept = np.arange(done, done + len(batch))
                    rows = layout.row + 1 + kept + np.searchsorted(skipped, kept, side="right")
                    done, last = done + len(batch), batch[-1][-1].as_py()
                    yield rows, pa.Table.from_batches([batch]).rename_columns(layout.header)
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise InputError(
                f"{path.name}, row {row.number - layout.lines + layout.row}: it has {row.actual_columns} of the "
                f"header's {len(names)} cells. If the file is cut off, copy it again; otherwise give the row a cell "
                f"for each column, and quote any cell that holds {layout.separator!r}."
            ) from None
        if "straddl" in str(error):
            problem = f"a row is over {BLOCK_BYTES >> 20} MB long. Close any open quote, or use Parquet"
            raise InputError(f"{path.name}, after row {layout.row + done}: {problem}.") from None
        if not re.search("Empty CSV|Could not skip", str(error)):  # Arrow's words for a header without rows.
            raise
    if done:
        _require_end(path, rows[-1], layout.separator, last if quote else "", exported)


def _require_end(path: Path, row: int, separator: str, last_cell: str, exported: bool) -> None:
    """Catch a cut inside a row's last cell, which Arrow takes for the end of the row."""
    opened = b'"' + last_cell.replace('"', '""').encode()
    end = _tail(path, len(opened) + 1)
    if last_cell and end in (separator.encode() + opened, b"\n" + opened):
        raise InputError(f"{path.name}, row {row}: a quote is never closed. If the file is cut off, copy it again.")
    if end[-1:] not in b'\r\n"':
        doubt = f"{path.name}, row {row}: the last row has no line break, so the file may be cut off."
        if exported or path.stat().st_size > TYPED_BYTES:
            raise InputError(f"{doubt} Copy it again or, if it is whole, add one.")
        log.warning(doubt)


def _tail(path: Path, size: int) -> bytes:
    with open_bytes(path) as stream:
        if stream.seekable():
            stream.seek(max(0, stream.size() - size))
        end = b""
        while block := stream.read(BLOCK_BYTES):
            end = (end + block)[-size:]
    return end


def parquet_chunks(path: Path, only: Sequence[str] | None) -> Chunks:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True) as file:
        columns = [name for name in file.schema_arrow.names if only is None or key(name) in map(key, only)]
        yield np.arange(0), file.schema_arrow.empty_table().select(columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        done, size = 0, min(CHUNK_ROWS, 1 + 4 * BLOCK_BYTES // max(row_bytes, 1))  # Fewer rows if they hold notes.
        for batch in file.iter_batches(size, columns=columns, use_threads=False):
            batch.validate(full=True)  # Arrow checks that text is UTF-8 only when asked.
            yield done + 1 + np.arange(len(batch)), pa.Table.from_batches([batch])
            done += len(batch)


def frame_chunks(frame: pd.DataFrame) -> Chunks:
    present = set(map(key, frame.columns))
    if lifted := [level for level in frame.index.names if level is not None and key(level) not in present]:
        frame = frame.reset_index(lifted).reset_index(drop=True)
    numbered = "name" in frame.attrs and frame.index.dtype.kind == "i" and not lifted  # It came from `read_table`.
    rows = frame.index.to_numpy() if numbered else np.arange(1, len(frame) + 1)
    for start in range(0, max(len(frame), 1), CHUNK_ROWS):
        part = frame.iloc[start : start + CHUNK_ROWS]
        columns = [_arrow(column) for _, column in part.items()]
        yield rows[start : start + CHUNK_ROWS], pa.table(columns, names=list(map(str, frame.columns)))


def _arrow(column: pd.Series) -> Any:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Cells of several types.
        return pa.array(column.astype("string"))


def sheet_chunks(path: Path, required: Sequence[str]) -> Chunks:
    sheets = [(found, rows) for rows in _sheets(path) if (found := _find_header(rows[:HEADER_ROWS], required))]
    if not sheets:
        raise InputError(f"{path.name} is empty. It needs a header and a row for each record.")
    if required and sum(n == len(required) for ((n, _), _), _ in sheets) > 1:
        raise InputError(f"{path.name} has several sheets with a column {required[0]!r}. Keep one sheet in each file.")
    (_, at), rows = max(sheets, key=lambda sheet: sheet[0][0][0])  # The first with most of the required names.
    columns = [[row[i] if i < len(row) else "" for row in rows[at + 1 :]] for i in range(len(rows[at]))]
    yield np.arange(at + 2, len(rows) + 1), pa.table([pa.array(cells, pa.string()) for cells in columns], rows[at])


def _sheets(path: Path) -> list[list[list[str]]]:
    """The rows of each visible sheet, the first of them padded to one width as in a CSV file."""
    from openpyxl import load_workbook

    sheets = []
    with path.open("rb") as stream:
        try:
            if sum(part.file_size for part in ZipFile(stream).infolist()) > SHEET_BYTES:
                raise InputError(f"{path.name} unpacks to over {SHEET_BYTES >> 20} MB. Save it as 'CSV UTF-8'.")
            for sheet in load_workbook(stream, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # Some programs state them wrongly.
                    rows = [list(map(_sheet_text, row)) for row in sheet.iter_rows()]
                    width = max(map(len, rows[:HEADER_ROWS]), default=0)
                    rows[:HEADER_ROWS] = [row + [""] * (width - len(row)) for row in rows[:HEADER_ROWS]]
                    sheets.append(rows)
        except InputError:
            raise
        except Exception:  # openpyxl passes on whatever its zip and XML parsers raise.
            raise OSError from None
    return sheets


def _sheet_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and abs(cell.value) >= 1e15:
        return f"{cell.value:.14E}"  # A spreadsheet keeps 15 digits; this form shows that an id has lost the rest.
    if cell.data_type == "n":
        shown = re.fullmatch(r"0+(?:\.(0+))?", cell.number_format)  # The id 7 as 007, or the code 38.9 as 038.90.
        if shown and round(cell.value, decimals := len(shown[1] or "")) == cell.value:
            return f"{cell.value:0{len(shown[0])}.{decimals}f}"
        if cell.value % 1 == 0:
            return str(int(cell.value))
    return str(cell.value).replace("_x000D_", "\r")  # As Excel spells it.
