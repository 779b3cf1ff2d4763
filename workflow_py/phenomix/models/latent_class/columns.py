"""From a user's table to checked columns of numbers and levels."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from phenomix.io import tables
from phenomix.io.cells import MISSING, TRUTH
from phenomix.io.errors import InputError
from phenomix.models.latent_class.design import MAX_LEVELS
from phenomix.records.cohort import MIN_PATIENTS
from phenomix.records.labels import require_once

ID = "patient_id"
BELOW, ABOVE = "<\uff1c\u2264", ">\uff1e\u2265"  # Plain, full-width, and with "or equal".
# In a column of yes and no, other values are typing errors if they fill under this share of the rows, and few.
STRAY_SHARE = 0.02
# Surveys code a refusal or a "don't know" so, well apart from the real levels.
CODES_FOR_MISSING = r"-\d+|9*[789]|7+|8+"
# A few values such as "18-44" are categories, but many such as "5 mg" or "(0.2)" are measurements.
NUMBER, STARTS_AS_NUMBER = r"[-+]?[\d.,]+$", r"[-+(<>=. ]*\d"
# The kernel tabulates every count up to the largest.
MAX_COUNT = 10_000

log = logging.getLogger(__name__)


def read_cells(source: tables.Source, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The table's rows. A DataFrame keeps them all: one that is blank throughout is a patient with nothing measured."""
    cells = tables.read_table(source, required, [*optional, ID], typed=True)
    if cells.empty:
        raise InputError(f"{tables.name_of(cells)} has no rows. Give a row for each patient.")
    if ID not in cells and (blank := list(cells.attrs.get("blank_rows", ()))):
        rows = ", ".join(map(str, blank[:20])) + f" and {len(blank) - 20:,} more" * (len(blank) > 20)
        log.warning(f"{tables.name_of(cells)}: left out for being blank throughout: row {rows}.")
    return cells


def require_one_row_each(cells: pd.DataFrame) -> None:
    if ID in cells and not cells[ID].dropna().is_unique:
        require_once(cells.loc[cells[ID].notna(), [ID]])


def biomarker(cells: pd.DataFrame, column: str) -> tuple[pd.Series, pd.Series | None]:
    """The values and, if any is a limit such as <5.7, each one's side: -1 for below it, 1 for above, otherwise 0."""
    with suppress(InputError):  # A fault other than a limit is met again below.
        return tables.measurements(cells, column), None
    words = cells[column].astype("string")
    limited = words.str.match(rf"[{BELOW}{ABOVE}]=?\s*[-+.,\d]", na=False)
    bare = cells.assign(**{column: words.mask(limited, words.str.lstrip(f"{BELOW}{ABOVE}= "))})
    values = tables.numbers(bare, column)
    # A limit is repeated and far out, as a code for missing is, so only the other cells are searched for one.
    tables.measurements(bare.assign(**{column: values.mask(limited)}), column)
    return values, limited.astype(float) * np.where(words.str[0].isin(list(BELOW)), -1, 1)


def indicator(cells: pd.DataFrame, column: str) -> pd.Series:
    """Yes and no as 1 and 0, or else an item's levels."""
    if cells[column].dtype.kind in "biuf":
        values = cells[column].to_numpy(float, na_value=np.nan)
        if ((values == 0) | (values == 1) | np.isnan(values)).all():
            return pd.Series(values, cells.index, name=column)
        n_other, has_no = np.sum((values > 1) | (values < 0)), 0 in values
    else:
        with suppress(InputError):
            return tables.booleans(cells, column)
        sizes = _words(cells, column).value_counts()
        n_other, has_no = sizes[~sizes.index.isin(list(TRUTH))].sum(), 0 in map(TRUTH.get, sizes.index)
    if has_no and n_other < min(MIN_PATIENTS, STRAY_SHARE * len(cells)):
        return tables.booleans(cells, column)  # This names the row at fault.
    return item(cells, column, ordered=False)


def item(cells: pd.DataFrame, column: str, ordered: bool, levels: Sequence[str] = ()) -> pd.Series:
    """Categories in the order of their numbers, or of the alphabet. `levels` are those of a fitted model."""
    words = _words(cells, column)
    found = list(words.categories)

    def refuse(faulty: Sequence[str], problem: str) -> None:
        if faulty:
            tables.refuse(cells, words.isin(faulty), f"{column!r} {problem}")

    others = [word for word in found if not re.fullmatch(r"-?\d+", word)]
    if levels:
        unseen = [word for word in found if word not in levels]
        refuse(unseen, f"has a level that the model has not seen. Write one of {', '.join(levels)}, or a blank.")
    elif not others:
        found.sort(key=int)
        codes = _codes_for_missing(found)
        refuse(codes, f"holds {' and '.join(codes)}, which looks like a code for missing. Leave such cells blank.")
    elif ordered or any(re.fullmatch(r"[-+]?[\d.,]+", word) for word in found):
        kinds = "whole numbers, in the levels' order" if ordered else "1/0, yes/no, whole numbers or words"
        refuse(others, f"must be {kinds}, or blank for unknown. A measurement is a biomarker.")
    if len(found) > MAX_LEVELS:
        raise InputError(
            f"{tables.name_of(cells)}: {column!r} has {len(found):,} values, and an item has at most {MAX_LEVELS}. "
            "Give it as a count or a biomarker, or merge its levels."
        )
    return pd.Series(words.set_categories(levels or found), cells.index, name=column)


def _codes_for_missing(levels: list[str]) -> list[str]:
    gaps = np.diff([int(level) for level in levels])
    for i in np.flatnonzero(gaps > 2).tolist() if 1 in gaps else []:
        apart = levels[: i + 1] if levels[i].startswith("-") else levels[i + 1 :]
        if all(re.fullmatch(CODES_FOR_MISSING, level) for level in apart):
            return apart
    return []


def count(cells: pd.DataFrame, column: str) -> pd.Series:
    values = tables.measurements(cells, column)
    tables.refuse(
        cells,
        (values < 0) | (values > MAX_COUNT) | (values % 1 > 0),
        f"{column!r} must be a whole number from 0 to {MAX_COUNT:,}, or blank. Give other numbers as a biomarker.",
    )
    return values


def covariate(cells: pd.DataFrame, column: str, categories: bool | None) -> pd.Series:
    """Numbers, yes and no as 1 and 0, or categories. `categories` is whether it must be those, if that is known."""
    if not categories:
        try:
            values = tables.numbers(cells, column)
        except InputError:
            if few_values := cells[column].nunique() <= MAX_LEVELS:
                with suppress(InputError):
                    return tables.booleans(cells, column)
            numeric = cells[column].dropna().astype("string").str.match(NUMBER if few_values else STARTS_AS_NUMBER)
            if categories is False or numeric.mean() > 0.5:
                raise
        else:
            return tables.measurements(cells[[]].assign(**{column: values}), column)
    words = cells[column].astype("string").str.normalize("NFKC").str.lower().str.rstrip(".")
    return words.mask(words.isin(["", *MISSING])).astype("category")


def _words(cells: pd.DataFrame, column: str) -> pd.Categorical:
    """In lower case, with whole numbers spelled one way."""
    codes, spellings = pd.factorize(cells[column])
    words = [unicodedata.normalize("NFKC", str(cell)).lower().rstrip(".") for cell in spellings]
    words = [re.sub(r"^\+?(-?)0*(\d+)([.,]0*)?$", r"\1\2", word) for word in words]
    places = {word: i for i, word in enumerate(sorted(set(words) - {"", *MISSING}))}
    return pd.Categorical.from_codes(np.array([*(places.get(word, -1) for word in words), -1])[codes], list(places))


def frequencies(cells: pd.DataFrame, weights: Any) -> np.ndarray:
    """How many patients each row stands for. `weights` is None, a column's name, or a number for each row."""
    if weights is None:
        return np.ones(len(cells))
    if isinstance(weights, str):
        counts = tables.numbers(cells, weights).to_numpy()
    elif (counts := pd.to_numeric(np.ravel(weights), errors="coerce").astype(float)).shape != (len(cells),):
        raise InputError(f"sample_weight has {len(counts):,} values for {len(cells):,} rows. Give one for each row.")
    tables.refuse(
        cells,
        ~((counts >= 0) & (counts <= 1e10) & (counts == counts.round())),
        "a weight is the number of patients that the row stands for. Give a whole number from 0 to ten billion. "
        "For a survey's sampling weights, use --survey-weights.",
    )
    if not counts.any():
        raise InputError(f"{tables.name_of(cells)}: every weight is 0. Give the number of patients in each row.")
    return counts


@dataclass
class Collapsed:
    """A table's distinct rows, in an order that owes nothing to the table's."""

    columns: pd.DataFrame
    places: np.ndarray  # Of each of the table's rows among these, or -1 if it has no weight.

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.places + 1, values, len(self.columns) + 1)[1:]


def collapse(columns: pd.DataFrame, kept: np.ndarray) -> Collapsed:
    # Rows with the same codes and the same gaps come together, which lets the kernel skip work.
    pattern, digest, keys = np.zeros(kept.sum(), np.int64), np.zeros(kept.sum(), np.uint64), []
    n_patterns = 1
    for _, column in columns.items():
        key = column.cat.codes.to_numpy(float) if column.dtype == "category" else column.to_numpy(float)
        key = np.fmin(key[kept], np.inf) + 0.0  # A blank is infinite, and -0.0 has the bits of 0.0.
        if (n_patterns := 3 * n_patterns) < 2**62:
            binary = ((key == 0) | (key == 1) | (key == np.inf)).all()
            pattern = 3 * pattern + 2 * (key == np.inf) + (binary & (key == 1))
        digest = pd.util.hash_array(digest ^ key.view(np.uint64))
        keys.append(key)
    order = np.lexsort([digest, pattern])
    differs = np.zeros(len(order), bool)
    for key in keys:
        ordered = key[order]
        differs[1:] |= ordered[1:] != ordered[:-1]
    rows, places = np.flatnonzero(kept)[order], np.full(len(columns), -1)
    places[rows] = np.cumsum(differs)
    differs[0] = True
    return Collapsed(columns.iloc[rows[differs]], places)
