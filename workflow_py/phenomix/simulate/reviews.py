"""A simulated reviewer, who copies answers that are already known."""

from pathlib import Path

import pandas as pd

from phenomix.charts.training import one_condition
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, name_of, write_table
from phenomix.records.labels import read_labels, read_patients


def fill_in(sheet: Path, answers: Source, condition: str | None = None, onset: bool = False) -> pd.DataFrame:
    """Answer a sheet's blanks, in place, from known labels: all, or those of `condition`. Return the new answers."""
    table, known = read_patients(sheet).set_index("patient_id"), read_labels(answers)
    conditions = list(read_labels(sheet).columns)
    blank = table[conditions].isna()
    if not blank.any(axis=None):
        raise InputError(f"{sheet.name} already has all its answers. Give a sheet with blanks.")
    # One condition on each side needs no common name.
    alone = len(conditions) == 1 and (condition is not None or known.shape[1] == 1)
    columns = {name: one_condition(known, condition if alone else name, name_of(answers)) for name in conditions}
    new = pd.DataFrame({name: known[column].reindex(table.index) for name, column in columns.items()}).where(blank)
    for name in conditions:
        table[name] = table[name].astype(object).mask(blank[name], new[name].map({1: "1", 0: "0"}))
    if onset:
        dates = read_patients(answers, ("onset",)).set_index("patient_id")["onset"].reindex(table.index)
        table["onset"] = table["onset"].fillna(dates) if "onset" in table else dates
    write_table(table, sheet)
    return new
