"""Sheets for reviewers: ids and blanks, and nothing that hints at the answer."""

import logging
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import write_table
from phenomix.records.labels import DRAW
from phenomix.records.sampling import draw_mark

log = logging.getLogger(__name__)


def blank_sheet(
    patients: Iterable[str], conditions: Iterable[str], designs: Iterable[str] | None = None
) -> pd.DataFrame:
    """With each chart's sampling design, the sheet records it in a last column that means nothing to the reviewer."""
    sheet = pd.DataFrame(np.nan, pd.Index(patients, dtype=str, name="patient_id"), list(conditions))
    if designs is not None:
        sheet[DRAW] = [draw_mark(patient, design) for patient, design in zip(sheet.index, designs, strict=True)]
    return sheet


def require_new(*paths: Path) -> None:
    """A sheet may hold days of work, so none is ever replaced."""
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists and may belong to a review under way. Choose another name, or delete it.")


def write_sheet(sheet: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write a sheet as .xlsx, whose text cells keep any id whole, or as .csv."""
    path = Path(path)
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"{path.name}: a sheet's name must end in .xlsx or .csv.")
    require_new(path)
    if path.suffix.lower() == ".csv" and sheet.index.str.fullmatch(r"0\d+|-?\d{12,}").any():
        log.warning("A spreadsheet program would alter the ids in %s. For one, ask for .xlsx.", path.name)
    write_table(sheet, path)
