"""Figure 2 of the SS3M paper, and the table of how often the bars were recovered."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phenomix.io.tables import write_table
from phenomix.study.figures import save_figure
from phenomix.study.ss3m.bars import BARS, SOURCES, n_cases, recovery
from phenomix.study.ss3m.grid import MODELS, Cell

DATA = "bars (simulated)"


def write_recovery(files: list[Path], first_seed: int, folder: Path) -> None:
    fits = {Cell.parse(file.stem): np.load(file) for file in files}
    rows = [
        {"model": cell.model, "label_percent": cell.label_percent, "seed": seed}
        | asdict(recovery(fitted))
        | {"labelled_cases": n_cases(cell.label_percent), "data": DATA}
        for cell, stack in fits.items()
        for seed, fitted in enumerate(stack, first_seed)
    ]
    write_table(pd.DataFrame(rows).round(4), folder / "recovery.csv")

    panels = {"Truth": np.stack([BARS] * len(SOURCES), axis=1)}
    for cell, stack in fits.items():
        whole = sum(recovery(fitted).in_order == len(BARS) for fitted in stack)
        title = (
            f"{MODELS[cell.model].title}, {cell.label_percent}% of labels ({n_cases(cell.label_percent)} cases and as "
            f"many controls each): all ten in order for {whole} of {len(stack)} seeds"
        )
        panels[title] = median_fit(stack)
    figure = Figure(figsize=(8.5, 2.3 * len(panels)), layout="constrained")
    for axes, (title, fitted) in zip(figure.subplots(len(panels)), panels.items(), strict=True):
        axes.imshow(_mosaic(fitted), cmap="Blues", vmin=0, vmax=BARS.max())
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xticks(np.arange(len(BARS)) * 7 + 3, np.arange(len(BARS)) + 1)
        axes.set_yticks(np.arange(len(SOURCES)) * 6 + 2, SOURCES)
        axes.tick_params(length=0, labelsize=8)
        axes.set_frame_on(False)
    save_figure(figure, f"{DATA}; each panel has its median seed", folder / "figure2.png")


def median_fit(stack: np.ndarray) -> np.ndarray:
    """The middle fit by bars in order and then by distance; of two in the middle, the worse."""
    ranked = sorted(stack, key=lambda fitted: (-recovery(fitted).in_order, recovery(fitted).worst_distance))
    return ranked[len(ranked) // 2]


def _mosaic(fitted: np.ndarray) -> np.ndarray:
    """A column of 5 x 5 grids for each phenotype, with blank gutters."""
    tiles = np.pad(fitted.reshape(*fitted.shape[:2], 5, 5), ((0, 0), (0, 0), (0, 1), (1, 1)), constant_values=np.nan)
    return tiles.transpose(1, 2, 0, 3).reshape(len(SOURCES) * 6, -1)
