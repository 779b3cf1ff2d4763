"""Telling the files of a chart review by what they hold, since they get renamed and parted from each other."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import pandas as pd
import pyarrow as pa

from phenomix.io.cells import is_answer, key, text
from phenomix.io.errors import InputError
from phenomix.io.tables import read_chunks

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
# Columns of phenomix's other outputs that may be blank or look like answers.
NOT_ANSWERS = {"patientid", "score", "probability", "onset", "lower", "upper", "sex", "birthdate", "age", "indexdate"}


def is_key(path: Path) -> bool:
    """Whether this is the file that records how a validation sheet was drawn."""
    if path.name.lower().endswith(".key.parquet"):
        return True
    with suppress(pa.ArrowException, OSError), path.open("rb") as stream:
        if stream.read(4) == b"PAR1":  # Most outputs are not Parquet, whose reader is slow to import.
            from pyarrow.parquet import read_schema

            return {"stratum", "place"} <= set(read_schema(path).names)
    return False


def is_sheet(path: Path) -> bool:
    """Whether this is a table of patients with a column of answers, or a blank one that waits for them."""
    if path.suffix.lower() not in SHEET_SUFFIXES:
        return False
    try:
        chunk = next((chunk for rows, chunk in read_chunks(path, optional=["patient_id"]) if len(rows)), None)
    except InputError:  # No output of ours, but perhaps a sheet that was saved in a way that we refuse.
        with path.open("rb") as stream:
            header = stream.read(4096).replace(b"\0", b"")
        return is_zipfile(path) if path.suffix.lower() == ".xlsx" else b"patient_id" in header.lower()
    if chunk is None or "patient_id" not in chunk.column_names:
        return False
    names = [name for name in chunk.column_names if name != "patient_id"]
    if any(_holds_scores(text(chunk[name])) for name in names) and not path.with_suffix(".key.parquet").exists():
        return False
    return not names or any(_holds_answers(text(chunk[name])) for name in names if key(name) not in NOT_ANSWERS)


def _holds_scores(cells: Any) -> bool:
    values = pd.to_numeric(cells.unique().to_pandas(), errors="coerce")
    return bool(values.between(0, 1).all() and (values % 1 > 0).any())


def _holds_answers(cells: Any) -> bool:
    """At least half of what is filled in, which allows for slips and remarks."""
    uses = cells.to_pandas().value_counts()
    return 2 * sum(n for cell, n in uses.items() if is_answer(cell)) >= uses.sum()
