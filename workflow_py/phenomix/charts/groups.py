"""Patients by sex, age band or site, under the small-cell rule."""

import re

import numpy as np
import pandas as pd

from phenomix.io.cells import MISSING as MISSING_CELLS
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, is_in, measurements
from phenomix.records.cohort import MIN_PATIENTS
from phenomix.records.labels import one_spelling, read_patients, require_known, require_once

MISSING, SMALL = "(missing)", "(small groups)"
MOST_GROUPS = 50
NUMBER, MOSTLY = "[-+\N{MINUS SIGN}]?[0-9.,' ]+(e[-+]?[0-9]+)?", 0.8
FEW_VALUES = 12  # A number with no more values than this is a category.
AGE_BANDS = {"under 18": 0, "18 to 44": 18, "45 to 64": 45, "65 to 79": 65, "80 and over": 80}


def read_groups(source: Source, column: str) -> pd.Series:
    """A column of a table of patients, by id: as numbers if it holds measurements, and otherwise as text."""
    table = read_patients(source, (column,))
    require_once(table)
    values = categories(table, column)
    if values.nunique() > FEW_VALUES and holds_numbers(table, column):
        values = measurements(table, column)
    return values.set_axis(pd.Index(table["patient_id"], dtype=str)).rename(column)


def categories(table: pd.DataFrame, column: str) -> pd.Series:
    """A column of text with one spelling for each value, and NA where it is missing."""
    return one_spelling(_known(table[column]).to_frame(), column).reindex(table.index)


def holds_numbers(table: pd.DataFrame, column: str) -> bool:
    """Whether a column of text is one of numbers, perhaps with a few slips."""
    return bool(_known(table[column]).str.fullmatch(NUMBER, case=False).astype(float).mean() >= MOSTLY)


def _known(cells: pd.Series) -> pd.Series:
    """The cells that do not stand for a missing value, with full-width letters and the like made plain."""
    cells = cells.dropna()
    codes, spellings = pd.factorize(cells)
    plain = pd.Series(spellings.str.normalize("NFKC").take(codes), cells.index, name=cells.name)
    return plain[~plain.str.lower().isin(MISSING_CELLS)]


def as_groups(values: pd.Series, patients: pd.Index) -> pd.Categorical:
    """The group of each of `patients`. Groups of fewer than MIN_PATIENTS are pooled, so that none is named."""
    values = values.set_axis(values.index.astype(str))
    if not values.index.is_unique:
        raise InputError("The groups list a patient twice. Give one row for each patient.")
    require_same_spelling(
        pd.DataFrame({"patient_id": values.index}, 1 + np.arange(len(values))), patients, "The groups"
    )
    groups = pd.Categorical(_banded(values.reindex(patients)))
    sizes = groups.value_counts()
    large = sizes.index[sizes >= MIN_PATIENTS]
    if not 0 < len(large) <= MOST_GROUPS:
        raise InputError(
            f"{values.name or 'The column'!r} makes {len(sizes):,} groups, {len(large):,} of them of {MIN_PATIENTS} "
            f"patients or more. Give from 1 to {MOST_GROUPS} such groups, as sex, age bands or sites."
        )
    codes = pd.Index(large).get_indexer(groups)
    codes = np.where(groups.isna(), len(large) + 1, np.where(codes < 0, len(large), codes))
    return pd.Categorical.from_codes(codes, [*large, SMALL, MISSING]).remove_unused_categories()


def rule_flags(flags: pd.Series, patients: pd.Index) -> pd.Series:
    """Whether a rule flags each of `patients`, all of whom it must cover."""
    flags = flags.set_axis(flags.index.astype(str))
    if missing := (own := flags.reindex(patients)).isna().sum():
        require_same_spelling(pd.DataFrame({"patient_id": flags.index}), patients, "The rule")
        raise InputError(f"The rule leaves out {missing:,} of the patients. It needs 1 or 0 for every patient.")
    return own.astype(bool)


def require_same_spelling(table: pd.DataFrame, patients: pd.Index, what: str) -> None:
    """A table may hold other patients too, but not these patients under other ids, nor none of them."""
    ids = table["patient_id"]
    strangers = table[~is_in(ids, patients)]
    if strangers.empty:
        return

    def plain(names: pd.Series | pd.Index) -> pd.Series | pd.Index:
        return names.str.lstrip("0").str.removesuffix(".0").str.casefold()

    respelled = is_in(plain(strangers["patient_id"]), plain(patients.difference(ids)))
    require_known(strangers[respelled], patients, "the validation")
    if len(strangers) == len(table):
        raise InputError(f"{what}: none of the ids is that of a patient in the validation. Use the ids of the events.")


def _banded(values: pd.Series) -> pd.Series:
    """Ages in the usual bands, and other measurements in quarters. Whole numbers, such as sites, stay as they are."""
    if values.dtype.kind not in "iuf":
        return values
    many, whole = values.nunique() > FEW_VALUES, (values.dropna() % 1 == 0).all()
    if many and re.search(r"(?<![a-z])age(?![a-z])", str(values.name).lower()):
        return pd.cut(values, [*AGE_BANDS.values(), np.inf], right=False, labels=list(AGE_BANDS))
    if many and (not whole or values.nunique() > MOST_GROUPS):
        quarters = pd.qcut(values, 4, duplicates="drop")
        inner = [f"{band.right:.4g}" for band in quarters.cat.categories[:-1]]  # The extremes are single patients.
        names = [f"up to {edge}" for edge in inner[:1]] + [f"over {edge}" for edge in inner]
        return quarters.cat.rename_categories(names or ["all"])
    return values.astype("Int64") if whole else values
