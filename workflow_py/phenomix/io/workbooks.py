"""The cells of an .xlsx file as the text that a spreadsheet shows."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from phenomix.io.errors import InputError

SHEET_BYTES = 100 << 20  # Unpacked: about 2.5 million cells, which take half a minute.


@dataclass(frozen=True)
class Sheet:
    rows: list[list[str]]
    uncalculated: list[tuple[int, str]]  # The row and address of each formula whose value the file does not hold.


def visible_sheets(path: Path) -> list[Sheet]:
    with path.open("rb") as stream:
        try:
            archive = ZipFile(stream)
            if sum(part.file_size for part in archive.infolist()) > SHEET_BYTES:
                raise InputError(f"{path.name} unpacks to over {SHEET_BYTES >> 20} MB. Save it as 'CSV UTF-8'.")
            parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
            # A library that cannot calculate stores nothing or 0 for a formula, and asks the spreadsheet to do it.
            stale = any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)
            has_formulas = any(re.search(rb"<(\w+:)?f[ >]", part) for part in parts)
            values = _cells(stream, data_only=True)
            formulas = _cells(stream, data_only=False) if has_formulas else [[] for _ in values]
            return [
                Sheet([list(map(_shown, row)) for row in rows], _uncalculated(rows, written, stale))
                for rows, written in zip(values, formulas, strict=True)
            ]
        except (InputError, MemoryError):
            raise
        except Exception:  # openpyxl passes on whatever its zip and XML parsers raise.
            raise OSError from None


def _cells(stream: IO[bytes], data_only: bool) -> list[list[Any]]:
    from openpyxl import load_workbook

    book = load_workbook(stream, read_only=True, data_only=data_only)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
    return [list(sheet.iter_rows()) for sheet in sheets]


def _uncalculated(values: list[Any], formulas: list[Any], stale: bool) -> list[tuple[int, str]]:
    """A formula that gave empty text has no value either, but it has the type of text."""
    found = []
    for formula in (cell for row in formulas for cell in row if cell.data_type == "f"):
        stored = values[formula.row - 1][formula.column - 1]
        if stored.data_type == "n" and (stored.value is None or (stale and stored.value == 0)):
            found.append((formula.row, formula.coordinate))
    return found


def _shown(cell: Any) -> str:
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
