"""From a user's table to checked columns of numbers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from phenomix.io import tables
from phenomix.io.cells import MISSING
from phenomix.io.errors import InputError
from phenomix.models.latent_class.design import MAX_LEVELS
from phenomix.records.labels import require_once

ID = "patient_id"


def read_cells(source: tables.Source, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The table's rows. A DataFrame keeps them all: one that is blank throughout is a patient with nothing measured."""
    cells = tables.read_table(source, required, [*optional, ID], typed=True)
    if cells.empty:
        raise InputError(f"{tables.name_of(cells)} has no rows. Give a row for each patient.")
    return cells


def require_one_row_each(cells: pd.DataFrame) -> None:
    if ID in cells:
        require_once(cells.loc[cells[ID].notna(), [ID]])


def biomarker(cells: pd.DataFrame, column: str) -> pd.Series:
    try:
        return tables.numbers(cells, column)
    except InputError:
        tables.refuse(
            cells,
            cells[column].astype("string").str.match("[<>\u2264\u2265]", na=False),
            f"{column!r} holds text, a limit such as '<5.7', not a number. Replace each with a number, such as the "
            "limit itself, or turn the column into an indicator of an abnormal result.",
        )
        raise


def covariate(cells: pd.DataFrame, column: str, categories: bool | None) -> pd.Series:
    """Numbers, yes and no as 1 and 0, or categories. `categories` is whether it must be those, if that is known."""
    if not categories:
        try:
            return tables.numbers(cells, column)
        except InputError:
            if cells[column].nunique() <= MAX_LEVELS:
                with suppress(InputError):
                    return tables.booleans(cells, column)
            if (
                categories is False
                or cells[column].dropna().astype("string").str.fullmatch(r"[-+]?[\d.,]+").mean() > 0.5
            ):
                raise
    words = cells[column].astype("string").str.normalize("NFKC").str.lower().str.rstrip(".")
    return words.mask(words.isin(["", *MISSING])).astype("category")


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
        "a weight is the number of patients that the row stands for. Give a whole number from 0 to ten billion; "
        "survey weights would make the intervals wrong.",
    )
    if not counts.any():
        raise InputError(f"{tables.name_of(cells)}: every weight is 0. Give the number of patients in each row.")
    return counts


def collapse(columns: pd.DataFrame, weights: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Distinct rows and their weights, in an order that owes nothing to the table's."""
    columns, weights = columns[weights > 0], weights[weights > 0]
    # Rows with the same codes and the same gaps come together, which lets the kernel skip work.
    pattern, keys = np.zeros(len(weights)), []
    for _, column in columns.items():
        key = column.cat.codes.to_numpy(float) if column.dtype == "category" else column.to_numpy(na_value=np.inf)
        coarse = np.where(np.isinf(key), 2, key == 1 if np.isin(key, (0, 1, np.inf)).all() else 0)
        pattern = 3 * (pattern % 3**30) + coarse
        keys.append(key)
    order = np.lexsort([*keys, pattern])
    differs = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
    first = np.flatnonzero(np.r_[True, differs])
    return columns.iloc[order[first]], np.add.reduceat(weights[order], first)
