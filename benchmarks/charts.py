"""What chart review costs and what it promises, measured. Each part prints a Markdown table.

\b
python benchmarks/charts.py                        # each command's time and memory
python benchmarks/charts.py validate
python benchmarks/charts.py select
python benchmarks/charts.py looks
python benchmarks/charts.py groups
python benchmarks/charts.py regress                # beside ppi-python
"""

import logging
import re
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import command, heading, hospital, row
from scipy.special import expit, ndtri

from phenomix import Cohort, Phenotyper, Validation, write_sheet
from phenomix.records.labels import read_labels
from phenomix.simulate.reviews import fill_in

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "charts"))
from simulated import (
    answered,
    any_target,
    binormal,
    by_group,
    miscalibrated,
    peeking,
    ranked,
    selections,
    study,
    validations,
)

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
    truth.assign(age=np.arange(len(truth)) % 60).filter(["age"]).to_csv(folder / "ages.csv")
    timed("regress", "check.xlsx", "ages.csv", "--formula", "phenotype ~ age")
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
        "top 10% at 0.9, target 0.8": (step(0.9), 0.8, True),
        "the same, overconfident scores": (miscalibrated(step(0.9), 1.5), 0.8, True),
        "top 10% at 0.9, target 0.8, drawn without --ppv": (step(0.9), 0.8, False),
        "PPV falling smoothly, target 0.8": (falling, 0.8, True),
        "top 10% at 0.799, target 0.8": (step(0.799), 0.8, True),
        "top 2% at 0.9, then 0.7, target 0.8": (ranked(np.where(rank < 0.02, 0.9, 0.7 * (rank < 0.3))), 0.8, True),
    }
    show({name: selections(people, reviews, *rest) for name, (people, *rest) in settings.items()}, "Simulated")


@main.command()
@reviews
def looks(reviews: int) -> None:
    """Coverage for someone who looks often and stops at the worst moment, or who tries every target."""
    settings = {"prevalence 10%, AUROC 0.9": binormal(10_000, 0.1, 0.9), "prevalence 50%": binormal(4000, 0.5, 0.8)}
    rows = {name: peeking(people, reviews, every=5) for name, people in settings.items()}
    for name, people in settings.items():
        rows[name]["every target"] = any_target(people, reviews)
    show(rows, "Simulated")


@main.command()
@reviews
def groups(reviews: int) -> None:
    """Coverage by group, when the model finds cases less well in one of them."""
    people = study(10_000, 0.97, differential=True, hidden=0.4)
    people["site"] = np.random.default_rng(0).choice(4, len(people), p=[0.5, 0.3, 0.12, 0.08])
    settings = {"two groups": ("exposure", False), "four sites": ("site", False), "the same, planned": ("site", True)}
    show({name: by_group(people, reviews, *options) for name, options in settings.items()}, "Simulated")


@main.command()
@reviews
@click.option("--only", type=int, multiple=True, help="Rows to run, counted from 0.")
@click.option("--peer-studies", default=1000, show_default=True, help="Studies given to ppi-python too, which is slow.")
def regress(reviews: int, only: tuple[int, ...], peer_studies: int) -> None:
    """Bias, coverage and variance of one coefficient, in new simulated cohorts of 4,000 patients with 200 charts."""
    outcome, log_2 = ("phenotype ~ exposure + age", "exposure"), np.log(2)
    settings = {
        "AUROC 0.97": ({"auroc": 0.97}, *outcome, log_2, False),
        "the same, exposed seen more": ({"auroc": 0.97, "differential": True}, *outcome, log_2, False),
        "the same, draw aimed": ({"auroc": 0.97, "differential": True}, *outcome, log_2, True),
        "AUROC 0.85, exposed seen more": ({"auroc": 0.85, "differential": True}, *outcome, log_2, False),
        "40% of unexposed cases hidden": ({"auroc": 0.97, "differential": True, "hidden": 0.4}, *outcome, log_2, False),
        "covariate, logistic, AUROC 0.97": (
            {"auroc": 0.97, "differential": True},
            "died ~ phenotype + exposure",
            "phenotype",
            log_2,
            False,
        ),
        "covariate, linear, AUROC 0.97": ({"auroc": 0.97}, "pressure ~ phenotype + exposure", "phenotype", 0.5, False),
    }
    others = ["charts only", "random charts", "ppi-python"]
    heading(
        "Simulated",
        "bias",
        "coverage",
        "SD",
        "naive bias",
        "charts-only coverage",
        *(f"MSE / {name}" for name in others),
        "ppi-python coverage",
    )
    for number, (name, (cohort, formula, term, truth, aimed)) in enumerate(settings.items()):
        if only and number not in only:
            continue
        runs = pd.DataFrame(
            [
                one_study(study(4000, seed=seed, **cohort), formula, term, aimed, seed < peer_studies, seed)
                for seed in range(reviews)
            ]
        )
        error = runs - truth
        held = [coverage(error, prefix) for prefix in ("", "charts_only_", "ppi_")]
        pairs = [error[["estimate", f"{other}_estimate"]].dropna() for other in ("charts_only", "random", "ppi")]
        ratios = [np.divide(*(pair**2).mean()) for pair in pairs]
        figures = [
            error["estimate"].mean(),
            held[0],
            error["estimate"].std(),
            error["naive_estimate"].mean(),
            held[1],
            *ratios,
            held[2],
        ]
        row(name, *(f"{figure:.3f}".replace("nan", "") for figure in figures))


def coverage(error: pd.DataFrame, prefix: str) -> float:
    given = error.dropna(subset=f"{prefix}lower")
    return ((given[f"{prefix}lower"] <= 0) & (given[f"{prefix}upper"] >= 0)).mean()


def one_study(people: pd.DataFrame, formula: str, term: str, aimed: bool, peer: bool, seed: int) -> pd.Series:
    """Our estimates; that of as many random charts; and that of ppi-python, from our charts and their weights."""
    from ppi_py import ppi_logistic_ci
    from sklearn.linear_model import LinearRegression, LogisticRegression

    validation, table = Validation(people["score"], "condition"), people.drop(columns=["score", "case"])
    aim = validation.influence(table, formula, term) if aimed else None
    review = answered(validation.draw(200, random_state=seed + 10**6, aim=aim), people["case"])
    result = review.regress(table, formula).loc[term]

    outcome, *terms = re.findall(r"\w+", formula)
    charts = people.assign(phenotype=people["case"] * 1.0).sample(200, random_state=seed)
    plain = LinearRegression() if outcome == "pressure" else LogisticRegression(C=np.inf, solver="newton-cholesky")
    result["random_estimate"] = plain.fit(charts[terms].to_numpy(), charts[outcome].to_numpy()).coef_.ravel()[0]

    interval = np.full(2, np.nan)
    if outcome == "phenotype" and peer:  # It takes no predicted covariates.
        people, weights = people.loc[review.patients.index], review.sample.weights()
        x, read, score = np.c_[np.ones(len(people)), people[terms]], weights > 0, people["score"].to_numpy()
        case = people["case"].to_numpy(float)
        interval = np.array(ppi_logistic_ci(x[read], case[read], score[read], x, score, alpha=0.05, w=weights[read]))[
            :, 1
        ]
    result["ppi_estimate"], result["ppi_lower"], result["ppi_upper"] = interval.mean(), *interval
    return result


if __name__ == "__main__":
    main()
