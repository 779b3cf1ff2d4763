"""report.html: a cohort's results and both papers' own numbers, on one offline page."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from phenomix.models.store import load
from phenomix.report.page import render
from phenomix.study.claims import claims
from phenomix.study.figures import label_data
from phenomix.study.poster.page import context as poster_context
from phenomix.study.results import data_name, is_simulated, read_result
from phenomix.study.ss3m.bars import BARS, TOLERANCE
from phenomix.study.ss3m.grid import MODELS, SAMPLERS, Cell
from phenomix.study.ss3m.published import published_table2, published_table3
from phenomix.study.ss3m.table_views import left_out_note, titled


def write_summary(
    results: Path, models: list[Path], n_phenotypes: int, percent: int, rated: bool, output: Path
) -> None:
    """`results` is results/<cohort>, and `models` are the grid's SS3M fits."""
    recovery = read_result(results.parent / "simulation" / "recovery.csv")
    recovery[["recovered", "in_order"]] = recovery[["recovered", "in_order"]] == len(BARS)
    table2 = read_result(results / "table2.csv")
    left_out = read_result(results / "left_out.csv")
    unfitted = set(left_out[list(Cell._fields)].itertuples(index=False))
    models = [file for file in models if Cell.parse(file.stem) not in unfitted]
    coherence = read_result(results / "coherence.csv").groupby(["model", "labelled"])["npmi"]
    render(
        "study.html",
        output,
        results=results,
        data=data_name(results / "data"),
        simulated=is_simulated(results / "data"),
        claims=claims(results, rated),
        left_out=left_out_note(left_out),
        titles={name: model.title for name, model in MODELS.items()},
        attrition=read_result(results / "data" / "attrition.csv"),
        recovery=_rows(
            recovery.groupby(["model", "label_percent", "labelled_cases"], sort=False).agg(
                seeds=("seed", "size"), recovered=("recovered", "sum"), in_order=("in_order", "sum")
            )
        ),
        tolerance=TOLERANCE,
        table2=_beside(table2, published_table2(), ["model", "n_phenotypes", "average"]),
        table3=_beside(
            read_result(results / "table3.csv"),
            published_table3().assign(model="ss3m_published", n_phenotypes=160),
            ["model", "n_phenotypes", "condition"],
        ),
        counted=table2.groupby("label_percent")["n_conditions"].first().to_dict(),
        traces=_traces(models, data_name(results / "data")) if models else None,
        coherence=_rows(coherence.agg(["count", "mean", "sem"]).iloc[::-1]),
        showcase=Cell("ss3m", n_phenotypes, percent),
        agreement=_rows(read_result(results / "review" / "agreement.csv")) if rated else None,
        **poster_context(results.parent),
    )


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.reset_index().to_dict("records")


def _beside(ours: pd.DataFrame, published: pd.DataFrame, keys: list[str]) -> list[dict[str, Any]]:
    """Our rows, each with the paper's numbers for the same cell where it has any."""
    both = ours.astype({"n_phenotypes": float}).merge(
        published.astype({"n_phenotypes": float}), "left", [*keys, "label_percent"], suffixes=("", "_paper")
    )
    return _rows(titled(both))


def _traces(files: list[Path], data: str) -> Figure:
    """Each fit's log-likelihood: a panel for each sampler and number of phenotypes, a line for each share of labels."""
    cells = {Cell.parse(file.stem): file for file in files}
    samplers = [name for name in SAMPLERS if any(cell.model == name for cell in cells)]
    sizes = sorted({cell.n_phenotypes or 0 for cell in cells})
    figure = Figure(figsize=(10, 0.6 + 2.6 * len(samplers)), layout="constrained")
    panels = figure.subplots(len(samplers), len(sizes), squeeze=False)
    for cell, file in cells.items():
        axes = panels[samplers.index(cell.model), sizes.index(cell.n_phenotypes or 0)]
        trace = load(file).trace_.loc[0].dropna(subset="B*")["log_likelihood"]  # The passes before sampling have no B*.
        axes.plot(trace.iloc[len(trace) // 20 :], linewidth=1, label=f"{cell.label_percent}% of labels")
        axes.set_title(f"{MODELS[cell.model].title}, P = {cell.n_phenotypes}", fontsize=10)
        axes.set_xlabel("Sweep")
    for axes in panels[:, 0]:
        axes.set_ylabel("Log-likelihood")
    figure.legend(*panels[0, -1].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    return label_data(figure, data)
