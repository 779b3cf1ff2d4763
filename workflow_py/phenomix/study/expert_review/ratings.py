"""Figure 3 of the SS3M paper, from the files that raters send back."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phenomix.charts.agreement import kappa
from phenomix.io.errors import InputError
from phenomix.io.tables import booleans, key, numbers, read_table, refuse, write_table
from phenomix.records.labels import require_once
from phenomix.study.figures import save_figure
from phenomix.study.ss3m.grid import MODELS

LIKERT = ("1", "2", "3", "4", "5")
# For each question: its title, its answers in order, and the paper's kappa.
QUESTIONS = {
    "coherence": ("Coherence", LIKERT, 0.28),
    "granularity": ("Granularity", ("non-disease", "mixture", "single disease"), 0.14),
    "matches_phenotype": ("True label matches the phenotype?", LIKERT, 0.04),
    "matches_own_label": ("True label matches the rater's?", ("no", "yes"), 0.50),
}


def read_ratings(files: list[Path], keys: Path) -> pd.DataFrame:
    """A row for each rater (a file) and item, with its model, and each answer as its position from 1."""
    sheets = [read_table(file, ("item", *QUESTIONS)) for file in files]
    key_table = None
    rated: list[pd.DataFrame] = []
    for file, sheet in zip(files, sheets, strict=True):
        refuse(sheet, sheet["item"].isna(), "the item is blank. Restore it or remove the row.")
        sheet["item"] = sheet["item"].str.lower()
        require_once(sheet, ("item",))
        answers = pd.DataFrame({question: _answers(sheet, question) for question in QUESTIONS})
        if not answers.notna().to_numpy().any():
            raise InputError(f"{file.name} has no answers. Remove it from the folder.")
        if key_table is None:
            key_table = _key(sheet, keys)
        refuse(sheet, ~sheet["item"].isin(key_table.index), f"the item is not in the kit that {files[0].name} rates.")
        answers = answers.set_axis(sheet["item"]).join(key_table[["model", "data"]]).sort_index()
        if any(file.read_bytes() == other.read_bytes() for other in files[: len(rated)]) and len(answers) > 9:
            raise InputError(f"{file.name} is a copy of another rater's file. Keep one file for each rater.")
        rated.append(answers)
    return pd.concat(rated, keys=range(len(rated)), names=["rater", "item"])


def write_figure3(files: list[Path], folder: Path) -> None:
    ratings = read_ratings(files, folder / "keys")
    data = ratings["data"].iloc[0]
    figure = Figure(figsize=(10, 6), layout="constrained")
    rows = []
    for axes, (question, (title, options, published)) in zip(
        figure.subplots(2, 2).flat, QUESTIONS.items(), strict=True
    ):
        agreement, positions = kappa(ratings[question].unstack("rater")), np.arange(len(options)) + 1
        for model, shift, colour in (("ss3m", -0.2, "#1f78b4"), ("mc3m", 0.2, "#d95f02")):
            answers = ratings.loc[ratings["model"] == model, question].dropna()
            if len(answers):
                shares = answers.value_counts(normalize=True).reindex(positions, fill_value=0)
                axes.bar(positions + shift, shares, 0.4, color=colour, label=MODELS[model].title)
                if options == LIKERT:
                    axes.axvline(answers.mean(), color=colour, linestyle="--")
                axes.legend(frameon=False)
        axes.set_title(title + ("" if np.isnan(agreement) else f" (\N{GREEK SMALL LETTER KAPPA} = {agreement:.2f})"))
        axes.set_xticks(positions, options)
        axes.set(xlim=(0.5, len(options) + 0.5), ylim=(0, 1), ylabel="Share of answers")
        means = ratings.groupby("model")[question].mean().reindex(["ss3m", "mc3m"]).round(4)
        rows.append((question, ratings[question].count(), len(files), round(agreement, 4), published, *means, data))
    columns = ["question", "n_answers", "n_raters", "kappa", "published_kappa", "mean_ss3m", "mean_mc3m", "data"]
    write_table(pd.DataFrame(rows, columns=columns), folder / "agreement.csv")
    kit = ratings.index[0][1].split("-")[0]
    save_figure(figure, f"{data}; {kit}; raters: {len(files)}", folder / "figure3.png")


def _key(sheet: pd.DataFrame, keys: Path) -> pd.DataFrame:
    kit = sheet["item"].iloc[0].split("-")[0]
    for file in keys.glob("*.csv"):
        if file.stem == kit:
            return read_table(file, ("item", "model", "data")).set_index("item")
    raise InputError(f"{sheet.attrs['name']} rates a kit whose key is not in {keys}. Copy {kit}.csv there.")


def _answers(sheet: pd.DataFrame, question: str) -> pd.Series:
    options = QUESTIONS[question][1]
    if options == ("no", "yes"):
        return booleans(sheet, question) + 1
    if options == LIKERT:
        values = numbers(sheet, question)
        refuse(sheet, values.notna() & ~values.isin(range(1, 6)), f"{question} must be a whole number from 1 to 5.")
        return values
    positions = {key(option): position for position, option in enumerate(options, 1)}
    values = sheet[question].map(lambda answer: positions.get(key(answer), np.nan)).astype(float)
    refuse(sheet, sheet[question].notna() & values.isna(), f"{question} must be one of {', '.join(options)}.")
    return values
