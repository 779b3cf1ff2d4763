"""One offline page about a latent class model: estimates, class profiles, models compared and checks. No patient."""

from importlib.metadata import version
from os import PathLike

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from phenomix.models.latent_class.checks import findings
from phenomix.models.latent_class.model import LatentClassModel
from phenomix.report.page import render

TWO_COLOURS = ("#2b6cb0", "#c05621")
METHODS = {
    "vb": "full-rank variational Bayes, corrected by Pareto-smoothed importance sampling",
    "hmc": "Hamiltonian Monte Carlo in four chains",
    "cavi": "mean-field coordinate ascent",
    "mle": "maximum likelihood",
}
HEADLINE = ("prevalence", "shift", "sensitivity", "specificity", "odds_ratio")
# More rows or plots than these are not read; the tables have them all.
MAX_PLOTTED, MAX_HISTOGRAMS = 50, 12


def write_report(model: LatentClassModel, path: str | PathLike[str]) -> None:
    """Write the offline page of `phenomix lca` for a fitted model."""
    summary, classes = model.summary_, model.design_.class_names
    colours = dict(zip(classes, TWO_COLOURS if len(classes) == 2 else _palette(len(classes)), strict=True))
    rows = [row | _rounded(row) for row in summary.to_dict("records")]
    headline = HEADLINE if (summary["quantity"] == "odds_ratio").any() else (*HEADLINE, "covariate_effect")
    histograms = list(model.histograms_.items())[:MAX_HISTOGRAMS]
    doubts = model.checks_.query("check in ['one class', 'continuous trait'] and result == 'failed'")
    render(
        "latent_class.html",
        path,
        model=model,
        method=METHODS[model.method_],
        version=version("phenomix"),
        shares=summary[summary["quantity"] == "prevalence"].to_dict("records"),
        headline=[row for row in rows if row["quantity"] in headline],
        others=[row for row in rows if row["quantity"] not in headline],
        findings=findings(model.checks_),
        doubts=doubts["message"].tolist(),
        biomarkers=[_biomarker(name, bins, colours) for name, bins in histograms],
        indicators=_indicators(summary) if (summary["quantity"] == "sensitivity").any() else None,
        profiles=_profiles(summary, colours) if (summary["quantity"] == "probability").any() else None,
        max_plotted=MAX_PLOTTED,
    )


def _palette(n: int) -> list:
    return [colormaps["tab10" if n <= 10 else "tab20"](k) for k in range(n)]


def _rounded(row: dict) -> dict[str, str]:
    """To two digits of the SD."""
    decimals = int(np.clip(1 - np.floor(np.log10(row["sd"])), 0, 12)) if 0 < row["sd"] < np.inf else 3
    return {name: f"{row[name]:,.{decimals}f}" for name in ("mean", "sd", "lower", "upper")}


def _biomarker(name: str, bins: pd.DataFrame, colours: dict) -> Figure:
    figure = Figure(figsize=(4.6, 3), layout="constrained")
    axes = figure.subplots()
    edges = np.pad(bins["low"][1:], 1, "reflect", reflect_type="odd")  # An open bin is as wide as its neighbour.
    widths = np.diff(edges)
    observed = bins["patients"] / widths
    axes.stairs(observed, edges, fill=True, color="#d5dae3", label="observed")
    for of_class, colour in colours.items():
        axes.stairs(bins[of_class] / widths, edges, baseline=None, color=colour, label=of_class)
    axes.set(yscale="log", ylim=(observed.min() / 5, 8 * observed.max()), ylabel="patients per unit")
    axes.set_xlabel(name, parse_math=False)
    axes.legend(frameon=False, fontsize="small", ncols=4, loc="upper center", columnspacing=1, handlelength=1.2)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _indicators(summary: pd.DataFrame) -> Figure:
    panels = [summary[summary["quantity"] == name][:MAX_PLOTTED] for name in ("sensitivity", "specificity")]
    places = np.arange(len(panels[0]))
    figure = Figure(figsize=(8, 0.9 + 0.28 * len(places)), layout="constrained")
    for axes, rows, colour in zip(figure.subplots(ncols=2), panels, TWO_COLOURS[::-1], strict=True):
        axes.hlines(places, rows["lower"], rows["upper"], color=colour)
        axes.plot(rows["mean"], places, "o", color=colour, markersize=4)
        axes.set(xlabel=rows["quantity"].iloc[0], ylim=(len(places) - 0.5, -0.5), yticks=[])
        axes.hlines(places, 0, 1, color="#e3e7ee", linewidth=0.8, zorder=0, transform=axes.get_yaxis_transform())
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_yticks(places, panels[0]["variable"], parse_math=False)
    return figure


def _profiles(summary: pd.DataFrame, colours: dict) -> Figure:
    """Each class's probability of each indicator and level."""
    rows = summary[summary["quantity"] == "probability"]
    parts = rows["variable"].str.rpartition(":")
    labels = list(parts[0].unique()[:MAX_PLOTTED])
    figure = Figure(figsize=(8, 1.1 + max(0.22, 0.07 * len(colours)) * len(labels)), layout="constrained")
    axes = figure.subplots()
    for k, (of_class, colour) in enumerate(colours.items()):
        own = rows[parts[2] == of_class][: len(labels)]
        places = np.arange(len(labels)) + 0.6 * ((k + 0.5) / len(colours) - 0.5)
        axes.hlines(places, own["lower"], own["upper"], color=colour)
        axes.plot(own["mean"], places, "o", color=colour, markersize=4, label=of_class)
    axes.hlines(np.arange(len(labels)) - 0.5, 0, 1, color="#e3e7ee", linewidth=0.8, zorder=0)
    axes.set(xlabel="probability", xlim=(-0.02, 1.02), ylim=(len(labels) - 0.5, -0.5))
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, ncols=min(len(colours), 6), loc="outside upper center")
    return figure
