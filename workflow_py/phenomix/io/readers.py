"""Each kind of table as chunks of raw cells with their row numbers: where the header is, and what a broken file is."""

import codecs
import csv
import io
import logging
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io.cells import key, text
from phenomix.io.errors import InputError
from phenomix.io.workbooks import visible_sheets

log = logging.getLogger(__name__)

CHUNK_ROWS = 1 << 18
BLOCK_BYTES = 1 << 22  # Also the longest row of a CSV file.
TYPED_BYTES = 1 << 20  # Programs end every row with a line break; only a smaller file may have been typed.
SAMPLE_ROWS = 256  # Of a Parquet file, to see how long its rows are.
SMALL_GROUP = 1 << 15  # Rows of a Parquet file's row group, with fewer of which a chunk's fixed cost would dominate.
HEADER_ROWS = 50  # The header is among this many first rows.
NOT_UTF8 = "is not UTF-8 text. Save the file as 'CSV UTF-8', .xlsx or Parquet."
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
            raise InputError(f"{name} {NOT_UTF8}") from None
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
    has_rows: bool  # Whether any line follows it.

    @classmethod
    def of(cls, path: Path, required: Sequence[str]) -> "Layout":
        with open_bytes(path) as stream:
            start = stream.read(1 << 17)
            if max(start.count(b"\n"), start.count(b"\r")) < 3:  # Thousands of columns, such as one for each phecode.
                start += stream.read(BLOCK_BYTES)
            goes_on = bool(stream.read(1))
        head = codecs.getincrementaldecoder("utf-8-sig")("replace").decode(start)
        lines = list(islice(io.StringIO(head, newline=""), HEADER_ROWS + 1))
        candidates = []
        for separator in ",;\t|":
            reader = csv.reader(lines[:HEADER_ROWS], delimiter=separator, skipinitialspace=True)
            rows: list[tuple[list[str], int]] = []
            with suppress(csv.Error):  # A cell too long for Python's reader: a note, or a row of another separator.
                rows.extend((cells, reader.line_num) for cells in reader)
            if found := _find_header([cells for cells, _ in rows], required):
                merit, at = found
                header, end = rows[at]
                has_rows = goes_on or end < len(lines)
                candidates.append((merit, cls(separator, header, at + 1, end, '"' in lines[end - 1], has_rows)))
        if not candidates:
            raise InputError(f"{path.name} is empty. It needs a header and a row for each record.")
        layout = max(candidates, key=lambda candidate: candidate[0])[1]
        if "\N{REPLACEMENT CHARACTER}" in "".join(lines[: layout.lines]):
            raise InputError(f"{path.name}, row {layout.row}: the header {NOT_UTF8}")
        return layout


def open_bytes(path: Path) -> Any:
    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


def _find_header(rows: list[list[str]], required: Sequence[str]) -> tuple[tuple[int, int], int] | None:
    """A merit and a position: the first row with most of the required names, that is about as wide as the table."""
    wanted = set(map(key, required))
    n_found = [len(wanted & {key(cell.removeprefix("'")) for cell in set(row)}) if wanted else 0 for row in rows]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        return None
    width = Counter(len(row) for row, n in zip(rows[::-1], filled[::-1], strict=True) if n).most_common(1)[0][0]
    merits = [
        (found, n > 0 and len(row) >= width and 2 * n > min(width, max(filled)))
        for row, found, n in zip(rows, n_found, filled, strict=True)
    ]
    at = merits.index(max(merits))
    return (merits[at][0], min(width, filled[at])), at


def csv_chunks(path: Path, required: Sequence[str], exported: bool) -> Chunks:
    from pyarrow import csv as arrow_csv

    layout = Layout.of(path, required)
    match_columns(path.name, layout.header, required, ())
    names = [str(i) for i in range(len(layout.header))]
    skipped: list[int] = []
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        blank = not row.text.replace(layout.separator, "").strip()
        skipped.append(row.number - layout.lines - len(skipped) - 1) if blank else ragged.append(row)
        return "skip" if blank else "error"

    yield np.arange(0), pa.table([pa.array([], pa.large_string())] * len(names), names=layout.header)
    if not layout.has_rows:
        return
    by_lines = layout.separator in "\t|" and not layout.quoted and _each_line_is_a_row(path, layout)
    options = (
        arrow_csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES, skip_rows=layout.lines, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=layout.separator,
            quote_char=False if by_lines else '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    done, last = 0, b""
    try:
        # The reader closes the file. If we did, its thread might read ahead in the next file to be opened.
        for batch in filter(len, arrow_csv.open_csv(open_bytes(path), *options)):
            kept = np.arange(done, done + len(batch))
            rows = layout.row + 1 + kept + np.searchsorted(skipped, kept, side="right")
            done, last = done + len(batch), batch[-1][-1:].cast(pa.large_binary())[0].as_py() or b""
            yield rows, pa.table([_unquoted(cells) if by_lines else cells for cells in batch.columns], layout.header)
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
        raise
    if done:
        _require_end(path, rows[-1], layout, b"" if by_lines else last, exported)


def _each_line_is_a_row(path: Path, layout: Layout) -> bool:
    """Between tabs or bars many programs quote nothing, and a quote that starts a cell would swallow the next rows.

    In a file that needs its quotes, some line has more or fewer separators than the header.
    """
    expected = len(layout.header) - 1
    with io.TextIOWrapper(open_bytes(path), "latin-1") as stream:
        lines = islice(stream, layout.lines, None)
        return all(line.count(layout.separator) == expected or not line.strip() for line in lines)


def _unquoted(cells: Any) -> Any:
    """Without the quotes around any cell that is quoted as in CSV."""
    if not pc.any(pc.starts_with(cells, '"')).as_py():
        return cells
    inner = pc.replace_substring(pc.replace_substring_regex(cells, '^"(.*)"$', r"\1"), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, '^"([^"]|"")*"$'), inner, cells)


def require_utf8(name: str, rows: np.ndarray, chunk: pa.Table) -> None:
    """Arrow checks that text is UTF-8 only when asked, and does not say where it is not."""

    def damaged(length: int) -> bool:
        try:
            chunk[:length].validate(full=True)
        except pa.ArrowInvalid:
            return True
        return False

    if damaged(len(chunk)):
        first = bisect_left(range(1, len(chunk)), True, key=damaged)
        raise InputError(f"{name}, row {rows[first]}: a cell {NOT_UTF8}")


def _require_end(path: Path, row: int, layout: Layout, last_cell: bytes, exported: bool) -> None:
    """Catch a cut inside a row's last cell, which Arrow takes for the end of the row."""
    opened = b'"' + last_cell.replace(b'"', b'""')
    before = layout.separator.encode() if len(layout.header) > 1 else b"\n"
    end = _tail(path, len(opened) + 4)
    if last_cell and end.endswith(before + opened) and not end.rstrip(b"\r\n").endswith(before + opened + b'"'):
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


def parquet_chunks(path: Path, only: Sequence[str] | None, coded: Sequence[str]) -> Chunks:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        metadata, schema = file.metadata, file.schema_arrow
    columns = [name for name in schema.names if only is None or key(name) in map(key, only)]
    yield np.arange(0), schema.empty_table().select(columns)
    # A chunk of dictionaries ends with its row group, so small groups are better decoded.
    large_groups = metadata.num_rows > SMALL_GROUP * (metadata.num_row_groups - 1)
    as_stored = [name for name in columns if large_groups and key(name) in map(key, coded) and _is_text(schema, name)]
    options = {"pre_buffer": False, "buffer_size": 1 << 20, "page_checksum_verification": True}
    with ParquetFile(path, metadata=metadata, read_dictionary=as_stored, **options) as file:
        done, size = 0, _rows_in_chunk(file, [name for name in columns if key(name) not in map(key, coded)])
        for batch in file.iter_batches(size, columns=columns, use_threads=False):
            yield done + 1 + np.arange(len(batch)), pa.Table.from_batches([batch])
            done += len(batch)


def _is_text(schema: pa.Schema, name: str) -> bool:
    return schema.field(name).type in (pa.string(), pa.large_string())


def _rows_in_chunk(file: Any, columns: list[str]) -> int:
    """Fewer if they hold notes."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
    for sample in islice(file.iter_batches(SAMPLE_ROWS, columns=columns, use_threads=False), 1):
        # The file stores a repeated note only once, and a categorical column comes with its whole dictionary.
        decoded = [cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in sample]
        row_bytes = max(row_bytes, sum(cells.nbytes for cells in decoded) // len(sample))
    return min(CHUNK_ROWS, 1 + 4 * BLOCK_BYTES // max(row_bytes, 1))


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
    sheets = []
    for sheet in visible_sheets(path):
        width = max(map(len, sheet.rows[:HEADER_ROWS]), default=0)
        top = [row + [""] * (width - len(row)) for row in sheet.rows[:HEADER_ROWS]]  # Of one width, as in CSV.
        if found := _find_header(top, required):
            (n_required, _), at = found
            sheets.append((n_required, at, top[at], sheet))
    if not sheets:
        raise InputError(f"{path.name} is empty. It needs a header and a row for each record.")
    if required and sum(n_required == len(required) for n_required, *_ in sheets) > 1:
        raise InputError(f"{path.name} has several sheets with a column {required[0]!r}. Keep one sheet in each file.")
    _, at, header, sheet = max(sheets, key=lambda found: found[0])  # The first with most of the required names.
    for row, address in sheet.uncalculated:
        if row > at:
            raise InputError(
                f"{path.name}, row {row}: cell {address} is a formula with no stored value. "
                "Open the file in a spreadsheet program and save it, or write the values themselves."
            )
    columns = [[row[i] if i < len(row) else "" for row in sheet.rows[at + 1 :]] for i in range(len(header))]
    yield np.arange(at + 2, len(sheet.rows) + 1), pa.table([pa.array(cells, pa.string()) for cells in columns], header)
