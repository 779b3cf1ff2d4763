"""Do the default intervals cover the truth when the plain model is wrong? And does selection find the right columns?

uv run python benchmarks/latent_class_misfit.py [--cohorts 200] [--first-seed 1000] [--only KIND]...

It measures accuracy on simulated cohorts of 5,000, not speed.
"""

import logging
import time

import click
import numpy as np
import pandas as pd
from common import heading, row
from latent_class_cohorts import candidates, misfitting

from phenomix import LatentClassModel

KEY, QUANTITIES = ["quantity", "variable"], ["prevalence", "sensitivity", "specificity"]
KINDS = [
    "plain",
    "near-copies",
    "use of care",
    "skewed labs",
    "near-copies, use of care",
    "near-copies, skewed labs",
    "near-copies, use of care, skewed labs",
]
SELECTIONS = {"noise": {}, "noise and copies": {"n_copies": 3}, "200 candidates": {"n_columns": 200, "n_copies": 3}}


def intervals(cohort, plain):
    start = time.process_time()
    model = LatentClassModel(**cohort.columns, plain=plain).fit(cohort.table)
    rows = model.summary_.set_index(KEY).loc[list(cohort.truth)].assign(truth=list(cohort.truth.values()))
    return rows.eval("covered = lower <= truth <= upper").assign(seconds=time.process_time() - start)


def coverage(kind, seeds):
    cohorts = [misfitting(kind, seed) for seed in seeds]
    default, plain = (pd.concat([intervals(cohort, plain) for cohort in cohorts]) for plain in (False, True))
    covered = [fits.groupby("quantity")["covered"].mean()[QUANTITIES] for fits in (default, plain)]
    widths = (default.eval("upper - lower") / plain.eval("upper - lower")).groupby("quantity").mean()
    cells = [f"{ours:.1%} ({theirs:.0%})" for ours, theirs in zip(*covered, strict=True)]
    row(kind, len(seeds), *cells, f"{widths.max():.2f}", f"{default['seconds'].mean():.2f}")


def selection(kind, seeds):
    outcomes, start = [], time.process_time()
    for seed in seeds:
        table = candidates(seed, **SELECTIONS[kind])
        verdicts = LatentClassModel(indicators=list(table)).select_columns(table)
        true = verdicts.query("role == 'informative'")["variable"].str.startswith("code")
        outcomes.append((true.sum() == 6, (~true).sum()))
    found, n_false = np.array(outcomes).T
    seconds = (time.process_time() - start) / len(seeds)
    row(kind, len(seeds), f"{np.mean(found & (n_false <= 1)):.1%}", f"{n_false.mean():.2f}", f"{seconds:.2f}")


@click.command(help=__doc__)
@click.option("--cohorts", default=200)
@click.option("--first-seed", default=1000)
@click.option("--only", type=click.Choice([*KINDS, *SELECTIONS]), multiple=True)
def main(cohorts: int, first_seed: int, only: tuple[str, ...]) -> None:
    logging.disable()
    seeds = range(first_seed, first_seed + cohorts)
    heading("Cohorts", "Number", *(f"{name} (plain model)" for name in QUANTITIES), "Width / plain", "CPU s")
    for kind in (kind for kind in KINDS if kind in (only or KINDS)):
        coverage(kind, seeds)
    heading("Beside 6 informative columns", "Cohorts", "All 6 and at most 1 other", "Others chosen", "CPU s")
    for kind in (kind for kind in SELECTIONS if kind in (only or SELECTIONS)):
        selection(kind, seeds)


if __name__ == "__main__":
    main()
