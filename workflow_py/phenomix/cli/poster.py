"""The steps of rules/poster.smk."""

import json
from pathlib import Path

import click

from phenomix.cli import options

peers = click.option("--peers", type=options.FOLDER, default=".", help="The environment made from envs/peers.yaml.")
fits = click.argument("fits", type=options.FILE, nargs=-1, required=True)


@click.group(hidden=True)
def poster() -> None:
    """The benchmarks of the variational Bayes poster, a step at a time."""


@poster.command("pima-fits")
@click.argument("program", type=click.Choice(["phenomix", "jags", "stan", "pymc", "numpyro"]))
@click.option("--folds", type=click.IntRange(2, 100), default=5, show_default=True)
@peers
@options.seed
@options.output_file("A Parquet file with a row for each method and fold.")
def pima_fits(program: str, folds: int, peers: Path, seed: int, output: Path) -> None:
    """Cross-validate one program's methods on the Pima data."""
    from phenomix.io.tables import write_table
    from phenomix.study.poster.pima import fit_folds

    write_table(fit_folds(program, peers, folds, seed), output)


@poster.command("pima-table")
@fits
@options.output_folder("The folder for methods.csv, folds.csv and figure1.png.")
def pima_table(fits: tuple[Path, ...], output: Path) -> None:
    """Compare the fits with the MCMC baseline."""
    from phenomix.study.poster.collect import write_pima

    write_pima(fits, output)


@poster.command("latent-class-fits")
@click.argument("program", type=click.Choice(["phenomix", "jags", "stan"]))
@click.option("--settings", type=json.loads, default="{}", help="The latent_class part of config.yaml, as JSON.")
@peers
@options.seed
@options.output_file("A Parquet file with a row for each method and quantity.")
def latent_class_fits(program: str, settings: dict, peers: Path, seed: int, output: Path) -> None:
    """Fit the latent class model by one program's methods."""
    from phenomix.io.tables import write_table
    from phenomix.study.poster.comparison import fit_methods
    from phenomix.study.poster.comparison_cohort import ComparisonCohort

    write_table(fit_methods(program, peers, ComparisonCohort(**settings, seed=seed)), output)


@poster.command("latent-class-table")
@fits
@options.output_folder("The folder for table3.csv and figure2.png.")
def latent_class_table(fits: tuple[Path, ...], output: Path) -> None:
    """Put the fits beside the published columns."""
    from phenomix.study.poster.collect import write_latent_class

    write_latent_class(fits, output)


@poster.command("latent-class-agenda")
@click.option("--patients", type=click.IntRange(min=1), default=16_580, show_default=True)
@options.seed
@options.output_folder("The folder for selection.csv and marginalisation.csv.")
def latent_class_agenda(patients: int, seed: int, output: Path) -> None:
    """Select variables among added noise, and compare summing out the class with sampling it."""
    from phenomix.io.output import atomic_folder
    from phenomix.io.tables import write_table
    from phenomix.study.poster import agenda

    with atomic_folder(output) as draft:
        write_table(agenda.selection(patients, seed), draft / "selection.csv")
        write_table(agenda.marginalisation(patients, seed), draft / "marginalisation.csv")
