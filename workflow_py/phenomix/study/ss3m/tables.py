"""Tables 2 and 3 of the SS3M paper, with 95% bootstrap intervals over the test patients.

One rule, the same for every model: a condition counts in a cell only if the labelled patients and the test patients
each include a case and a control of it. Otherwise its row of Table 3 is blank and both averages leave it out.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow.parquet import read_metadata

from phenomix.io.errors import InputError
from phenomix.io.output import atomic_folder
from phenomix.io.tables import write_table
from phenomix.records.labels import read_labels, read_split
from phenomix.study.results import data_name
from phenomix.study.ss3m.bootstrap import areas, interval, resamples
from phenomix.study.ss3m.grid import Cell
from phenomix.study.ss3m.labelled import labels_of

MEASURES = ["auroc", "auprc", "auroc_lower", "auroc_upper", "auprc_lower", "auprc_upper"]


def evaluate(truth: pd.DataFrame, scores: pd.DataFrame, weights: list[np.ndarray]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The macro and micro averages, and each condition's own measures."""
    counted = truth.columns[(truth.nunique() == 2) & truth.columns.isin(scores.columns)]
    known, scored = truth[counted].to_numpy(), scores.loc[truth.index, counted].to_numpy(dtype=float)
    if not np.isfinite(scored).all():
        raise ValueError("A model gave a score that is not a number.")
    each = {name: areas(known[:, [at]], scored[:, [at]], weights) for at, name in enumerate(counted)}
    averages = {}
    if each:
        macro = np.ma.masked_invalid(list(each.values())).mean(axis=0).filled(np.nan)
        averages = {"macro": macro, "micro": areas(known, scored, weights)}
    return (
        _intervals(averages, pd.Index(["macro", "micro"], name="average")).assign(n_conditions=len(counted)),
        _intervals(each, truth.columns.rename("condition")),
    )


def write_tables(
    prepared: Path, files: list[Path], n_phenotypes: int, n_resamples: int, seed: int, threads: int | None, folder: Path
) -> None:
    """`files` hold the cells' scores. Table 3 takes SS3M at `n_phenotypes` only."""
    labels, split = read_labels(prepared / "labels.csv"), read_split(prepared / "split.csv")
    train, test = (labels_of(part, labels, split).dropna(how="all") for part in ("train", "test"))
    weights = resamples(len(test), n_resamples, seed)  # The same for every cell.
    prevalences = {"train_prevalence": train.mean(), "test_prevalence": test.mean(), "test_cases": (test == 1).sum()}

    left_out = _left_out(files)
    fitted = [file for file in files if file.stem not in left_out.index]
    if not fitted:
        raise InputError(
            f"There are {left_out['n_conditions'].min()} or more conditions, and every cell has fewer phenotypes. "
            "Raise the setting n_phenotypes."
        )

    def rows(file: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
        cell = Cell.parse(file.stem)
        averages, each = evaluate(test, pd.read_parquet(file).set_index("patient_id"), weights)
        in_table3 = cell.n_phenotypes in (None, n_phenotypes)
        return _of_cell(cell, averages), _of_cell(cell, each.assign(**prevalences)).iloc[: None if in_table3 else 0]

    with ThreadPoolExecutor(threads) as pool, atomic_folder(folder) as draft:
        for name, parts in zip(("table2.csv", "table3.csv"), zip(*pool.map(rows, fitted), strict=True), strict=True):
            write_table(pd.concat(parts).round(4).assign(data=data_name(prepared)), draft / name)
        write_table(left_out, draft / "left_out.csv")


def _left_out(files: list[Path]) -> pd.DataFrame:
    """The cells that had more conditions than phenotypes, and so scored nobody."""
    shapes = {file.stem: read_metadata(file) for file in files}
    rows = {name: (*Cell.parse(name), shape.num_columns - 1) for name, shape in shapes.items() if not shape.num_rows}
    return pd.DataFrame.from_dict(rows, orient="index", columns=[*Cell._fields, "n_conditions"])


def _intervals(draws: dict[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
    rows = {name: [*values[:, 0], *interval(values[0]), *interval(values[1])] for name, values in draws.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=MEASURES, dtype=float).reindex(index)


def _of_cell(cell: Cell, table: pd.DataFrame) -> pd.DataFrame:
    keys = pd.DataFrame([cell] * len(table)).astype({"n_phenotypes": "Int64"})
    return keys.join(table.reset_index())
