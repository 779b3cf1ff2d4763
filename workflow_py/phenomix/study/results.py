"""The study's own tables: which data they came from, and reading them back."""

from pathlib import Path

import pandas as pd

from phenomix.io.tables import read_table

TEXT = {"model", "average", "condition", "phenotype", "question", "table", "step", "data"}


def is_simulated(prepared: Path) -> bool:
    return (prepared / "SIMULATED.txt").exists()


def data_name(prepared: Path) -> str:
    """What tables and figures call the cohort whose events are in results/<cohort>/data."""
    return prepared.absolute().parent.name + (" (simulated)" if is_simulated(prepared) else "")


def read_result(file: Path, *numeric: str) -> pd.DataFrame:
    """Names stay text, even a condition called `250` or `NA`. The other columns, or just those named, are numbers."""
    table = read_table(file)
    names = numeric or [name for name in table if name not in TEXT]
    numbers = {name: pd.to_numeric(table[name].to_numpy(object, na_value="")) for name in names}
    return table.astype(object).fillna("").assign(**numbers).reset_index(drop=True)
