"""Tables 2 and 3 as Rodriguez and Perotte printed them, on MIMIC-III. For showing beside ours, never as ours."""

from pathlib import Path

import pandas as pd


def published_table2() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("published_table2.csv"), dtype={"n_phenotypes": "Int64"})


def published_table3() -> pd.DataFrame:
    """SS3M with 160 phenotypes. The last five conditions have no scores, as our copy of those rows is damaged."""
    return pd.read_csv(Path(__file__).with_name("published_table3.csv"))
