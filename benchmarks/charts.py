"""What chart review costs and what it promises, measured. Each part prints a Markdown table.

\b
python benchmarks/charts.py                        # each command's time and memory
python benchmarks/charts.py validate
python benchmarks/charts.py select
"""

import logging
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import command, heading, hospital, row
from scipy.special import expit, ndtri

from phenomix import Cohort, Phenotyper, write_sheet
from phenomix.records.labels import read_labels
from phenomix.simulate.reviews import fill_in

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "charts"))
from simulated import binormal, miscalibrated, ranked, selections, validations

logging.disable(logging.WARNING)
reviews = click.option("--reviews", default=1000, show_default=True)


def show(rows: dict[str, pd.Series], name: str) -> None:
    heading(name, *next(iter(rows.values())).index)
    for setting, values in rows.items():
        row(setting, *(f"{value:.3f}".replace("nan", "") for value in values))


@click.group(help=__doc__, invoke_without_command=True)
@click.pass_context
def main(context: click.Context) -> None:
    if context.invoked_subcommand is None:
        heading("Command (simulated hospital)", "Patients", "Seconds", "Peak GB")
        for n_patients in (2000, 40_000):
            with tempfile.TemporaryDirectory() as folder:
                commands(Path(folder), trained(Path(folder), n_patients))


def trained(folder: Path, n_patients: int) -> pd.DataFrame:
    """Write a hospital, 200 labels and a model, and return everyone's label."""
    truth = read_labels(hospital(folder, n_patients, 250) / "labels.csv").filter(like="heart failure")
    labels = truth.sample(200, random_state=0)
    write_sheet(labels, folder / "read.xlsx")
    # The commands take as long however many sweeps the model had.
    Phenotyper(n_sweeps=4).fit(Cohort.from_events(folder / "events.parquet"), labels).save(folder / "model")
    return truth


def commands(folder: Path, truth: pd.DataFrame) -> None:
    def timed(name: str, *arguments: object) -> None:
        row(f"`{name}`", f"{len(truth):,}", *command(*name.split(), *arguments, cwd=folder))

    given = ["model", "events.parquet", "--labels", "read.xlsx"]
    timed("next-charts -n 20", *given, "-o", "20.xlsx")
    timed("next-charts -n 1000", *given, "-o", "1000.xlsx")
    timed("validate --precision 0.05", *given)
    timed("validate -n 200", *given, "--ppv", 0.6, "-o", "check.xlsx")
    fill_in(folder / "check.xlsx", truth)
    timed("validate --reviewed", "check.xlsx")
    timed("select", "check.xlsx", "--ppv", 0.6, "-o", "cohort.csv")
    timed("explain", *given[:2], "--patient", truth.index[0])
    timed("report", *given, "--reviewed", "check.xlsx", "-o", "report.html")


@main.command()
@reviews
def validate(reviews: int) -> None:
    """Coverage of each 95% interval, and the width of the PPV's, in simulated reviews."""
    usual = binormal(10_000, 0.1, 0.9)
    rule = binormal(10_000, 0.03, 0.97)
    settings = {
        "prevalence 10%, AUROC 0.9": (usual, {}),
        "the same, 50 charts": (usual, {"charts": 50}),
        "the same, drawn with --ppv 0.7": (usual, {"ppv": 0.7}),
        "the same, overconfident scores": (miscalibrated(usual, 2), {}),
        "prevalence 70%": (binormal(10_000, 0.7, 0.85), {}),
        "prevalence 2%, AUROC 0.99": (binormal(10_000, 0.02, 0.99), {}),
        "prevalence 2%, half the cases hidden": (binormal(10_000, 0.02, 0.99, hidden=0.5), {}),
        "prevalence 10%, half the cases hidden": (binormal(10_000, 0.1, 0.999, hidden=0.5), {}),
        "prevalence 0.3%": (binormal(10_000, 0.003, 0.95), {}),
        "500 patients": (binormal(500, 0.15, 0.85), {}),
        "a 0/1 rule, prevalence 3%": (rule.assign(score=(rule["score"] > 0.2) * 1.0), {}),
    }
    show({name: validations(people, reviews, **options) for name, (people, options) in settings.items()}, "Simulated")


@main.command()
@reviews
def select(reviews: int) -> None:
    """Power and error of the cohort's guarantee, in simulated reviews of 200 charts."""
    rank = (np.arange(10_000) + 0.5) / 10_000

    def step(ppv: float, top: float = 0.1) -> pd.DataFrame:
        return ranked(np.where(rank < top, ppv, 0.02))

    falling = ranked(expit(-4 - 3.5 * ndtri(rank)))
    settings = {
        "top 10% at 0.6, target 0.5": (step(0.6), 0.5, True),
        "the same among 50,000 patients": (ranked(np.where(np.arange(50_000) < 5000, 0.6, 0.02)), 0.5, True),
        "top 10% at 0.8, target 0.7": (step(0.8), 0.7, True),
        "top 10% at 0.9, target 0.8": (step(0.9), 0.8, True),
        "the same, overconfident scores": (miscalibrated(step(0.9), 1.5), 0.8, True),
        "top 10% at 0.9, target 0.8, drawn without --ppv": (step(0.9), 0.8, False),
        "top 10% at 0.8, target 0.7, drawn without --ppv": (step(0.8), 0.7, False),
        "top 3% at 0.9, target 0.8": (step(0.9, 0.03), 0.8, True),
        "PPV falling smoothly, target 0.8": (falling, 0.8, True),
        "the same, overconfident": (miscalibrated(falling, 1), 0.8, True),
        "top 10% at 0.799, target 0.8": (step(0.799), 0.8, True),
        "the same, scored 0.95": (miscalibrated(step(0.799), 1.5), 0.8, True),
        "top 2% at 0.9, then 0.7, target 0.8": (ranked(np.where(rank < 0.02, 0.9, 0.7 * (rank < 0.3))), 0.8, True),
    }
    show({name: selections(people, reviews, *rest) for name, (people, *rest) in settings.items()}, "Simulated")


if __name__ == "__main__":
    main()
