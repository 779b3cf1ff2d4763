"""The model report's figures, as SVG that a journal can take."""

import base64
import io

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phenomix.charts.findings import NAMES
from phenomix.charts.selection import Selection

BLUE, GREY = "#2b6cb0", "#8791a3"
SMALL = (3.6, 2.7)  # Inches.
CALIBRATION_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8)
FEWEST_CHARTS = 5  # For a point on the calibration plot.


def histogram(scores: pd.Series) -> str:
    """On a log scale: most patients score near 0, and would hide the rest."""
    figure, axes = _axes(xlabel="Score", ylabel="Patients", xlim=(0, 1))
    axes.hist(scores, bins=20, range=(0, 1), log=True, color=BLUE, rwidth=0.9)
    return _svg(figure)


def calibration(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> str:
    """The weighted share of cases against the mean score, in bands of scores."""
    charts = pd.DataFrame({"score": scores * weights, "observed": truth * weights, "weight": weights, "charts": 1})
    bands = charts.groupby(np.digitize(scores, CALIBRATION_EDGES)).sum().query(f"charts >= {FEWEST_CHARTS}")
    figure, axes = _axes(xlabel="Mean score", ylabel="Share who are cases", xlim=(0, 1), ylim=(0, 1))
    axes.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    mean, observed = bands["score"] / bands["weight"], bands["observed"] / bands["weight"]
    axes.scatter(mean, observed, 8 * np.sqrt(bands["charts"]), BLUE, clip_on=False, zorder=3)
    return _svg(figure)


def trace(chains: pd.DataFrame) -> str:
    figure, axes = _axes(xlabel="Sweep", ylabel="Log-likelihood less its best")
    axes.plot(chains.iloc[:: 1 + len(chains) // 400] - chains.max(axis=None), color=BLUE, linewidth=1)
    return _svg(figure)


def forest(table: pd.DataFrame) -> str:
    """PPV and sensitivity with their intervals, from rows by group and measure."""
    groups = list(table.index.unique("group"))
    figure = Figure(figsize=(6.4, 0.8 + 0.3 * len(groups)), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), ("ppv", "sensitivity"), strict=True):
        rows, places = table.xs(measure, level="measure"), np.arange(len(groups))
        axes.hlines(places, rows["lower"], rows["upper"], np.where(rows["estimate"].isna(), GREY, BLUE))
        axes.scatter(rows["estimate"], places, 24, BLUE, clip_on=False, zorder=3)
        axes.set(xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5), xlabel=NAMES[measure][0].upper() + NAMES[measure][1:])
        axes.set_yticks(places, [str(name)[:30] for name in groups], parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    return _svg(figure)


def flow_steps(cohort: Selection) -> list[tuple[str, list[str]]]:
    """The boxes of a flow diagram from the top down, each with the lines of the box beside the arrow below it."""
    flow, counts = cohort.flow(), cohort.review.counts()

    def lines(**steps: str) -> list[str]:
        return [text.format(f"{flow[step]:,}") for step, text in steps.items() if flow[step]]

    drawn = "{read:,} charts read: {cases:,} yes, {controls:,} no, {unsure:,} unsure".format(**counts)
    return [
        (f"{flow['scored']:,} patients scored", lines(training="Set aside: {} used in training")),
        (f"{flow['eligible']:,} could be sampled\n{drawn}", lines(below="Left out: {} not flagged")),
        (
            f"{flow['above']:,} {cohort.review.flagging(cohort.threshold)}",
            lines(
                washed_out="Left out: {} with no onset after the washout",
                overruled="Left out: {} on reading the chart",
                added_from_validation="Added: {} cases found in validation",
                added_from_training="Added: {} cases found in training",
            ),
        ),
        (f"{flow['cohort']:,} in the cohort", []),
    ]


def flow_diagram(steps: list[tuple[str, list[str]]]) -> str:
    figure = Figure(figsize=(7.4, 4.2))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(len(steps) - 0.7, -0.3))
    axes.set_axis_off()
    arrow = {"arrowstyle": "-|>", "color": GREY}
    above = None
    for row, (text, beside) in enumerate(steps):
        box = {"boxstyle": "round,pad=0.6", "facecolor": "#edf4fc", "edgecolor": BLUE}
        here = axes.text(0.25, row, text, ha="center", va="center", bbox=box, fontsize=9.5)
        if above:
            axes.annotate("", (0.5, 1), (0.5, 0), here, above, arrow | {"shrinkA": 7, "shrinkB": 7})
        if beside:
            box = box | {"facecolor": "white", "edgecolor": GREY}
            axes.plot([0.25, 0.54], [row + 0.5] * 2, color=GREY, linewidth=1)
            axes.text(0.55, row + 0.5, "\n".join(beside), va="center", bbox=box, fontsize=9)
        above = here
    return _svg(figure)


def _axes(**settings: object) -> tuple[Figure, Axes]:
    figure = Figure(figsize=SMALL, layout="constrained")
    axes = figure.add_subplot(**settings)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _svg(figure: Figure) -> str:
    """A data URI. A fixed salt and no date make the same page each time."""
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "phenomix"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
