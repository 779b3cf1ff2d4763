"""Saving a figure, with the name of its data on it."""

from pathlib import Path

from matplotlib.figure import Figure

from phenomix.io.output import atomic


def label_data(figure: Figure, data: str) -> Figure:
    figure.supxlabel(f"Data: {data}", x=0.995, ha="right", fontsize=9, color="#566074", parse_math=False)
    return figure


def save_figure(figure: Figure, data: str, path: Path) -> None:
    with atomic(path) as draft:
        label_data(figure, data).savefig(draft, dpi=130, metadata={"Software": None})
