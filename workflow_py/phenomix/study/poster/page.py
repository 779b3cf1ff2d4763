"""What report/templates/poster.html shows."""

from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.report.page import number
from phenomix.study.results import read_result

ESTIMATES = ("prevalence", "shift", "sensitivity", "specificity", "covariate_effect")
SAMPLED = ("prevalence", "lower", "upper", "ess", "cpu_seconds", "ess_per_second")
RUN = {"data": "first", "status": "first", "cpu_seconds": "first", "ess": "min"}


def _interval(row: Any) -> str:
    spec = ".2f" if row.status == "published" else "#.4g" if row.quantity in ("shift", "specificity") else "#.3g"
    interval = "" if pd.isna(row.lower) else f" ({row.lower:{spec}}, {row.upper:{spec}})"
    return number(row.mean, spec) + interval


def estimates(table: pd.DataFrame) -> pd.DataFrame:
    """Table 3 as the poster lays it out: a row a quantity, a column a method, cells of `mean (lower, upper)`."""
    rows = table[table["quantity"].isin(ESTIMATES)]
    rows = rows.assign(row=(rows["quantity"] + " " + rows["variable"]).str.strip())
    rows = rows.assign(cell=list(map(_interval, rows.itertuples())))
    return _wide(rows, "row", "method", "cell").fillna("")


def _wide(rows: pd.DataFrame, index: str, columns: str, values: str) -> pd.DataFrame:
    return rows.pivot(index=index, columns=columns, values=values).loc[rows[index].unique(), rows[columns].unique()]


def context(results: Path) -> dict[str, Any]:
    """`results` is the folder that holds pima/ and latent_class/."""
    methods = read_result(
        results / "pima/methods.csv", "auroc", "accuracy", "f1", "log_loss", "error", "width", "cpu_seconds"
    )
    table = read_result(results / "latent_class/table3.csv", "mean", "lower", "upper", "ess", "cpu_seconds")
    published = table["status"] == "published"
    ours = table[~published]
    simulated = ours["data"].iloc[0].startswith("Simulated (")
    scores = ours[ours["quantity"].str.match("phenotype_|share_flagged")]
    selection = read_result(results / "latent_class/selection.csv", "probability")
    return {
        "poster": {
            "methods": methods.to_dict("records"),
            "figure1": results / "pima/figure1.png",
            "figure2": results / "latent_class/figure2.png",
            "data": ours["data"].iloc[0],
            "simulated": simulated,
            "runs": table.groupby("method", sort=False).agg(RUN).to_dict("index"),
            # The published rows are the simulated cohort's own; beside a user's variables they would mislead.
            "estimates": [estimates(table)] if simulated else [estimates(ours), estimates(table[published])],
            "scores": _wide(scores, "method", "quantity", "mean").to_dict("index"),
            "selection": selection.to_dict("records"),
            "n_sorted_rightly": (selection["role"] == selection["truth"]).sum(),
            "marginalisation": read_result(results / "latent_class/marginalisation.csv", *SAMPLED).to_dict("records"),
        }
    }
