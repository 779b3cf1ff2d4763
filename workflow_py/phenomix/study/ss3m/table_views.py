"""Table 2 as the paper lays it out, and as a plot of accuracy against labels."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from phenomix.io.output import atomic
from phenomix.report.page import number
from phenomix.study.figures import save_figure
from phenomix.study.results import read_result
from phenomix.study.ss3m.grid import MODELS

COLOURS = {
    "ss3m_published": "#d95f02",
    "ss3m": "#1f78b4",
    "phenotyper": "#000000",
    "random_forest": "#33a02c",
    "knn": "#999999",
    "logistic_l1": "#7570b3",
    "logistic_tfidf": "#e7298a",
}


def titled(table: pd.DataFrame) -> pd.DataFrame:
    """Add each row's model and number of phenotypes in words."""
    phenotypes = table["n_phenotypes"].map(lambda count: "" if pd.isna(count) else f", P = {count:.0f}")
    return table.assign(title=table["model"].map(lambda model: MODELS[model].title) + phenotypes)


def markdown(table2: pd.DataFrame) -> str:
    """Macro AUROC / AUPRC, models by shares of labels."""
    macro = titled(table2[table2["average"] == "macro"])
    counted = macro.groupby("label_percent")["n_conditions"].first()
    rows = [[table2["data"].iloc[0], *(f"{percent:g}%" for percent in counted.index)], ["---"] * (len(counted) + 1)]
    for title, cells in macro.groupby("title", sort=False):
        cells = cells.set_index("label_percent").reindex(counted.index)
        rows.append([title, *(f"{number(cell.auroc)} / {number(cell.auprc)}" for cell in cells.itertuples())])
    rows.append(["Conditions counted", *map(str, counted)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def left_out_note(left_out: pd.DataFrame) -> str:
    """Which cells of the grid could not be fitted, in words. It is empty if all could."""
    cells = [
        f"{title} at {', '.join(f'{percent:g}%' for percent in rows['label_percent'])} of the labels"
        for title, rows in (titled(left_out).groupby("title", sort=False) if len(left_out) else ())
    ]
    reason = f"SS3M needs a phenotype for each condition, and there are up to {left_out['n_conditions'].max()}."
    return f"{reason} These cells are left out: {'; '.join(cells)}." if cells else ""


def accuracy_figure(table2: pd.DataFrame) -> Figure:
    """SS3M is drawn at its largest P only, to keep the lines apart."""
    table = titled(table2[table2["n_phenotypes"].isna() | (table2["n_phenotypes"] == table2["n_phenotypes"].max())])
    percents = sorted(table["label_percent"].unique())
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    for row, average in zip(figure.subplots(2, 2, sharex=True), ("macro", "micro"), strict=True):
        for axes, measure in zip(row, ("auroc", "auprc"), strict=True):
            for (model, title), cells in table[table["average"] == average].groupby(["model", "title"], sort=False):
                x, colour = cells["label_percent"], COLOURS[model]
                axes.plot(x, cells[measure], "o-", color=colour, markersize=4, label=title)
                axes.fill_between(
                    x, cells[f"{measure}_lower"], cells[f"{measure}_upper"], color=colour, alpha=0.1, lw=0
                )
            axes.set_xscale("symlog", linthresh=1, linscale=0.4)  # Logarithmic, with room for 0%.
            axes.set_title(f"{average.capitalize()} {measure.upper()}")
            axes.set_xticks(percents, map(str, percents))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.grid(color="#e3e7ee")
            axes.spines[["top", "right"]].set_visible(False)
    for axes in figure.axes[2:]:
        axes.set_xlabel("Training patients with labels (%)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def write_views(file: Path, folder: Path) -> None:
    table2, note = read_result(file), left_out_note(read_result(file.with_name("left_out.csv")))
    save_figure(accuracy_figure(table2), table2["data"].iloc[0], folder / "accuracy.png")
    with atomic(folder / "table2.md") as draft:
        draft.write_text(markdown(table2) + (note and f"\n{note}\n"), encoding="utf-8")
