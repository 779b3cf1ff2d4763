"""Cells as people type them: text, numbers, yes and no, dates."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io.errors import InputError
from phenomix.io.missing import CODES, missing_code

Source: TypeAlias = str | PathLike[str] | pd.DataFrame

MISSING = ("na", "n/a", "nan", "null", "#n/a", "<na>", ".", "?", "unknown", "\\n")
TRUTH = {"1": 1.0, "yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "0": 0.0, "no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0}
# A reviewer's ways of saying that the chart was read and does not decide the question.
UNSURE = (
    r"\?+|u|unsure|uncertain|unclear|undecided|undetermined|indeterminate|equivocal|maybe|unknown|"
    r"not (sure|clear|certain)|(can ?not|can.?t|unable to) (tell|say|decide|determine)|(do not|don.?t) know"
)
DATE_SPELLINGS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%d%b%Y",
)
CLOCK_SPELLINGS = {
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",  # ISO 8601 without separators.
    r"(\d)t(\d)": r"\1 \2",
    r"([a-z]\d{4}):": r"\1 ",  # SAS: 01APR2021:14:30:00.
    r"(\d{4}) (\d\d?)\.(\d\d)\.(\d\d)": r"\1 \2:\3:\4",  # Oracle: 01-APR-2021 02.30.00 PM.
}
ZONE = r"z|utc|[+-]\d\d(?::?\d\d)?"
NULLS = ("NULL", "\\N")  # As SQL Server and PostgreSQL export a blank. R's NA is also sodium.
INVISIBLE = "\0\u200b\ufeff"  # What fixed-width exports and pasting leave at the ends of a cell, besides white space.
FORMULA = r"'*[=+\-@]"  # A spreadsheet would run such a cell, unless an apostrophe comes first.


def key(name: object) -> str:
    """What is left of a column's name without case, spaces and separators."""
    return "".join(str(name).replace("_", "").replace("-", "").split()).casefold()


def name_of(source: Source) -> str:
    return str(source.attrs.get("name", "the table")) if isinstance(source, pd.DataFrame) else Path(source).name


def refuse(table: pd.DataFrame, bad: Any, problem: str) -> None:
    """Raise an InputError at the first row where `bad` holds, if there is one."""
    rows = table.index[np.asarray(bad, dtype=bool)]
    if len(rows):
        others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise InputError(f"{name_of(table)}, row {rows[0]}{others}: {problem}")


def text(cells: Any) -> Any:
    """Arrow cells of any type as trimmed text, null where blank."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        with suppress(pa.ArrowInvalid):  # Whole numbers that a blank turned into floats, as far as floats are exact.
            cells = cells.cast(pa.int64()).cast(cells.type).cast(pa.int64())
    elif pa.types.is_decimal(cells.type):  # Arrow keeps the scale: 7.000 for 7, and 0E-10 for 0.
        cells = pc.replace_substring_regex(cells.cast(pa.large_string()), r"^(0)E-\d+$|\.0*$|(\.\d*[1-9])0+$", r"\1\2")
    cells = cells.cast(pa.large_string())
    if all(map(_is_clean, getattr(cells, "chunks", [cells]))):
        return cells
    cells = pc.utf8_trim_whitespace(pc.utf8_trim(pc.utf8_trim_whitespace(cells), INVISIBLE))
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.utf8_normalize(cells, "NFC")
    if pc.any(pc.starts_with(cells, "'")).as_py():
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _is_clean(cells: Any) -> bool:
    """Whether `text` would change nothing, as in most columns. To tell is five times as fast as to clean."""
    letters, offsets = buffers(cells)
    filled = offsets[1:] != offsets[:-1]
    if (np.asarray(cells.is_valid()) & ~filled).any() or letters.max(initial=0) > 127:
        return False
    ends = np.r_[letters[offsets[:-1][filled]], letters[offsets[1:][filled] - 1]]
    return not ((ends <= ord(" ")) | (ends == ord("'"))).any()


def buffers(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of an Arrow array of large strings, and where each cell starts and the last ends."""
    if not len(cells):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    offsets = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset :][: len(cells) + 1]
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def without(cells: Any, nulls: Sequence[str]) -> Any:
    """Arrow text, null where it is one of `nulls`."""
    for null in nulls:
        if pc.any(found := pc.equal(cells, null)).as_py():
            cells = pc.if_else(found, None, cells)
    return cells


def blank_rows(cells: pa.Table) -> np.ndarray:
    """Which rows are null throughout."""
    if not all(column.null_count for column in cells.columns):
        return np.zeros(len(cells), bool)
    return np.all([np.asarray(column.is_null()) for column in cells.columns], axis=0)


def is_in(names: pd.Index | pd.Series, others: pd.Index | pd.Series) -> np.ndarray:
    """`names.isin(others)` for text, which pandas does with a Python step for each of `others`."""
    return np.asarray(pc.is_in(*(pa.array(cells.astype("string[pyarrow]").array) for cells in (names, others))))


def _known(table: pd.DataFrame, column: str) -> pd.Series:
    cells = table[column].astype("string[pyarrow]").str.lower()
    return cells[cells.notna() & ~cells.isin(MISSING)]


def numbers(table: pd.DataFrame, column: str, whole: bool = False) -> pd.Series:
    """A column as floats, NaN where unknown. Decimal commas and grouped digits are read where they leave no doubt."""
    cells = table[column]
    if cells.dtype.kind not in "biuf":
        cells = _known(table, column)
        dotted = cells[cells.str.contains(".", regex=False)]
        if (
            len(dotted)
            and dotted.str.fullmatch(r"-?[1-9]\d?\d?\.\d{3}").all()
            and (whole or _decimal_commas(table, column))
        ):
            doubt = f"the point in {column!r} may mark decimals or thousands. Write numbers without grouping."
            refuse(table, table.index.isin(dotted.index), doubt)
        try:
            cells = _floats(cells)
        except pa.ArrowInvalid:
            cells = _floats(_plain_numbers(table.loc[cells.index, []], cells, column))
    values = cells.astype(float).reindex(table.index)
    refuse(table, np.isinf(values), f"{column!r} is infinite. Write a plain number or a blank.")
    refuse(table, whole & (values % 1 > 0), f"{column!r} must be a whole number.")
    return values


def measurements(table: pd.DataFrame, column: str) -> pd.Series:
    """`numbers` for one measured variable, in which a code for missing would pass for a value."""
    values = numbers(table, column)
    if (code := missing_code(values.to_numpy())) is not None:
        refuse(table, values == code, _coded(column, code))
    return values


def _coded(column: str, code: float) -> str:
    return f"{column!r} holds {code:.10g}, which looks like a code for missing. Leave such cells blank."


def _decimal_commas(table: pd.DataFrame, column: str) -> bool:
    """Whether only the table's other columns show decimal commas."""
    shown = [
        name
        for name, cells in table.items()
        if cells.dtype.kind == "O" and _known(table, name).str.fullmatch(r"-?\d+,\d\d?").any()
    ]
    return bool(shown) and column not in shown


def _floats(cells: pd.Series) -> pd.Series:
    return pd.Series(np.asarray(pa.array(cells).cast(pa.float64())), cells.index, name=cells.name)


def _plain_numbers(place: pd.DataFrame, cells: pd.Series, column: str) -> pd.Series:
    cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    cells = cells.str.replace(r"[ '](\d{3})\b", r"\1", regex=True)
    point, comma = (
        cells.str.fullmatch(rf"[+-]?((\d+|[1-9]\d?\d?({group}\d{{3}})+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?")
        for mark, group in ((r"\.", ","), (",", r"\."))
    )
    refuse(place, ~(point | comma), f"{column!r} holds text, not a number. Write a plain number or a blank.")
    if point.all() and comma.all():  # Such as 1,234 throughout.
        doubt = f"the comma in {column!r} may mark decimals or thousands. Use a decimal point and no grouping."
        refuse(place, cells.str.contains(",", regex=False), doubt)
    fits, group = (comma, ".") if comma.sum() > point.sum() else (point, ",")
    refuse(place, ~fits, f"{column!r} mixes decimal points and decimal commas. Use one of them.")
    return cells.str.replace(group, "").str.replace(",", ".")


def booleans(table: pd.DataFrame, column: str) -> pd.Series:
    """A column of 1/0, yes/no or true/false as 1.0 and 0.0, NaN where unknown."""
    codes, spellings = _distinct(table[column])
    values = np.array([*map(_truth, spellings)])[codes]
    _require_truth(table, column, values, "or blank for unknown")
    return pd.Series(values, table.index, name=column)


def is_unsure(cell: object) -> bool:
    return bool(re.fullmatch(UNSURE, " ".join(unicodedata.normalize("NFKC", str(cell)).lower().split())))


def is_answer(cell: object) -> bool:
    """Whether a cell says yes, no or unsure."""
    return _truth(cell) >= 0 or is_unsure(cell)


def answers(table: pd.DataFrame, column: str) -> tuple[pd.Series, pd.Series]:
    """A reviewer's column as `booleans` gives it, and which of its rows say "unsure" or "?". Those are NaN."""
    codes, spellings = _distinct(table[column])
    unsure = np.array([*map(is_unsure, spellings)])
    values = np.where(unsure, np.nan, [*map(_truth, spellings)])[codes]
    _require_truth(table, column, values, "? for unsure, or blank if not read")
    return pd.Series(values, table.index, name=column), pd.Series(unsure[codes], table.index, name=column)


def _distinct(cells: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the distinct cells, and those. The last of them stands for a blank."""
    codes, spellings = cells.array.factorize()
    return codes, [*spellings.tolist(), ""]


def _require_truth(table: pd.DataFrame, column: str, values: np.ndarray, otherwise: str) -> None:
    if (bad := values < 0).any():
        code = pd.to_numeric(table.loc[bad, column].astype(str), errors="coerce").iloc[0]
        coded = f" {_coded(column, code)}" if code in CODES else ""
        refuse(table, bad, f"{column!r} must be 1/0, yes/no or true/false, {otherwise}.{coded}")


def _truth(cell: object) -> float:
    """1, 0, NaN, or -1 for anything else."""
    word = unicodedata.normalize("NFKC", str(cell)).lower()
    word = re.sub(r"^([01])([.,]0*)?(e[+-]?0+)?$", r"\1", word)
    return TRUTH.get(word, np.nan if word in (*MISSING, "") else -1.0)


def dates(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as times, NaT where unknown, by the clock as written. One spelling must fit the whole column."""
    cells = pa.array(table[column].astype("string[pyarrow]"))
    with suppress(pa.ArrowInvalid):  # As databases write them.
        return pd.Series(np.asarray(cells.cast(pa.timestamp("us"))), table.index, name=column)
    known = _known(table, column)
    distinct = known.drop_duplicates()
    times = _spelled_dates(table.loc[distinct.index, []], distinct, column)
    return pd.Series(times.to_numpy()[pd.factorize(known)[0]], known.index, name=column).reindex(table.index)


def _spelled_dates(place: pd.DataFrame, cells: pd.Series, column: str) -> pd.Series:
    for spelling, usual in CLOCK_SPELLINGS.items():
        cells = cells.str.replace(spelling, usual, regex=True)
    parts = cells.str.extract(rf"^(.*?)(?:,? (\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:{ZONE})?)?$")
    days = parts[0].str.replace(r"[-/., ]+", " ", regex=True)
    days = days.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", regex=True)
    readings = []
    for spelling in DATE_SPELLINGS:
        readings.append(pd.to_datetime(days, format=spelling, errors="coerce").astype("datetime64[us]"))
        if spelling.startswith("%Y") and readings[-1].notna().all():
            break
    day = max(readings, key=pd.Series.count)
    advice = "Write dates as 2024-01-31 or 2024-01-31 14:30."
    hour, minute, second = (parts[i].astype("Float64").fillna(0).astype(float) for i in (1, 2, 3))
    bad = day.isna() | (hour > 23) | (minute > 59) | (second > 60)
    refuse(place, bad, f"{column!r} is not a date, or not spelled like the others. {advice}")
    for other in readings:
        if other.notna().all():
            refuse(place, other != day, f"{column!r} could be day first or month first. {advice}")
    hour = hour.where(parts[4].isna(), hour % 12 + 12 * parts[4].isin(["pm"]))
    clock = ((3600 * hour + 60 * minute + second) * 1e6).round().astype("int64").astype("timedelta64[us]")
    return day + clock
