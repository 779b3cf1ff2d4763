"""Figures 4 and 5 of the SS3M paper: sheets of word clouds."""

import textwrap
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from phenomix.io.output import atomic_folder
from phenomix.models.store import load
from phenomix.report.wordclouds import FONT, Phenotypes
from phenomix.study.results import read_result
from phenomix.study.ss3m.grid import MODELS

COLUMNS, TITLE, GAP, FOOT = 4, 64, 24, 44  # The last three in pixels.


def compared(files: dict[str, Path], seed: int) -> tuple[dict[str, Phenotypes], dict[str, list[str]]]:
    """Each model's phenotypes, and those to show: SS3M's labelled ones, and as many of MC3M's at random."""
    ss3m = load(files["ss3m"])
    phenotypes = {"ss3m": Phenotypes(ss3m), "mc3m": Phenotypes(load(files["mc3m"]))}
    names = phenotypes["mc3m"].names
    chosen = np.random.default_rng(seed).permutation(len(names))[: len(ss3m.conditions_)]
    return phenotypes, {"ss3m": list(ss3m.conditions_), "mc3m": list(names[np.sort(chosen)])}


def sheet(panels: list[tuple[str, Image.Image]], data: str) -> Image.Image:
    """Titled clouds, COLUMNS to a row."""
    width, height = panels[0][1].size if panels else (200, 0)
    across, down = width + GAP, TITLE + height + GAP
    page = Image.new("RGB", (COLUMNS * across, -(-len(panels) // COLUMNS) * down + FOOT), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.truetype(FONT, 21)
    for number, (title, cloud) in enumerate(panels):
        left, top = number % COLUMNS * across + GAP // 2, number // COLUMNS * down + GAP // 2
        page.paste(cloud, (left, top + TITLE))
        pen.rectangle((left - 4, top, left + width + 4, top + TITLE + height + 4), outline="#aab2c0")
        pen.text((left + 4, top + 6), textwrap.fill(title, 42, max_lines=2), "#1c2330", font)
    pen.text((GAP, page.height - FOOT + 8), f"Data: {data}", "#566074", font)
    return page.quantize(128, Image.Quantize.FASTOCTREE)


def write_clouds(files: dict[str, Path], coherence: Path, seed: int, folder: Path) -> None:
    phenotypes, shown = compared(files, seed)
    table = read_result(coherence)
    npmi = table.set_index(["model", "phenotype"])["npmi"].fillna(-1).to_dict()

    @cache
    def panel(model: str, phenotype: str) -> tuple[str, Image.Image]:
        return f"{MODELS[model].title}: {phenotype}", phenotypes[model].cloud(phenotype)

    # The paper's Figure 4 has phenotypes that its experts rated highly. Ours has those of the highest coherence.
    best = {model: sorted(names, key=lambda name: -npmi[model, name])[:COLUMNS] for model, names in shown.items()}
    figures = {"figure4": best, "figure5": {"ss3m": shown["ss3m"]}, "figure5_mc3m": {"mc3m": shown["mc3m"]}}
    with atomic_folder(folder) as draft:
        for figure, chosen in figures.items():
            panels = [panel(model, name) for model, names in chosen.items() for name in names]
            sheet(panels, table["data"].iloc[0]).save(draft / f"{figure}.png")
