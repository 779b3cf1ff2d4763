"""Turns the fits of whichever programs ran into each benchmark's table and figure."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from phenomix.io import tables
from phenomix.io.output import atomic_folder
from phenomix.study.poster import figures, table3
from phenomix.study.poster.pima import compare


def _read(fits: Sequence[Path]) -> pd.DataFrame:
    return pd.concat(map(pd.read_parquet, fits), ignore_index=True)


def write_pima(fits: Sequence[Path], folder: Path) -> None:
    folds = _read(fits)
    methods = compare(folds)
    with atomic_folder(folder) as draft:
        tables.write_table(folds, draft / "folds.csv")
        tables.write_table(methods, draft / "methods.csv")
        figures.figure1(methods).savefig(draft / "figure1.png", dpi=110)


def write_latent_class(fits: Sequence[Path], folder: Path) -> None:
    table = table3.assemble(_read(fits))
    with atomic_folder(folder) as draft:
        tables.write_table(table, draft / "table3.csv")
        figures.figure2(*table3.class_means(table)).savefig(draft / "figure2.png", dpi=110)
