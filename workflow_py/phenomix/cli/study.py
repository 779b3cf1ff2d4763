"""The steps of the SS3M paper's study and of a phenome. The workflow's rules call them, and so can you."""

from pathlib import Path
from typing import Any

import click

from phenomix.cli import options
from phenomix.cli.options import FILE, FOLDER

COUNT = click.IntRange(min=1)
percent = click.option("--percent", type=click.IntRange(0, 100), required=True, help="Share of labels.")
phenotypes = click.option("--phenotypes", type=COUNT, required=True, help="Number of phenotypes.")
sweeps = click.option("--sweeps", type=COUNT, help="[default: the model's own]")
to_file, to_folder = options.output_file("File to write."), options.output_folder("Folder to write in.")


def files(*names: str) -> Any:
    """One required argument for each name."""

    def decorate(command: Any) -> Any:
        for name in reversed(names):
            command = click.argument(name, type=FOLDER if name in ("prepared", "results") else FILE)(command)
        return command

    return decorate


@click.group()
def study() -> None:
    """The workflow's steps for the SS3M paper, and for a phenome."""


@study.command()
@files("labels", "split")
@percent
@options.seed
@to_file
def labelled(labels: Path, split: Path, percent: int, seed: int, output: Path) -> None:
    """Keep the labels of some training patients, matched on prevalence."""
    from phenomix.study.ss3m.labelled import write_labelled

    write_labelled(labels, split, percent, seed, output)


@study.command()
@click.argument("model", type=click.Choice(["ss3m_published", "ss3m"]))
@percent
@click.option("--patients", type=COUNT, required=True, help="Patients in each cohort.")
@click.option("--seeds", type=COUNT, required=True, help="Number of cohorts.")
@sweeps
@options.seed
@to_file
def bars(model: str, percent: int, patients: int, seeds: int, sweeps: int | None, seed: int, output: Path) -> None:
    """Fit the bars simulation."""
    from phenomix.study.ss3m.bars import fit_bars

    fit_bars(model, percent, range(seed, seed + seeds), patients, output, n_sweeps=sweeps)


@study.command()
@click.argument("fits", type=FILE, nargs=-1, required=True)
@options.seed
@to_folder
def recovery(fits: tuple[Path, ...], seed: int, output: Path) -> None:
    """Compare the fitted bars with the truth: Figure 2."""
    from phenomix.study.ss3m.bars_figure import write_recovery

    write_recovery(list(fits), seed, output)


@study.command()
@click.argument("name")
@files("events", "split", "labels")
@click.option("--encoder", metavar="DIR|none", help="Phenotyper's text encoder.")
@click.option("--showcase", is_flag=True, help="The figures need this cell's model.")
@sweeps
@options.seed
@options.threads
@to_file
def cell(
    name: str,
    events: Path,
    split: Path,
    labels: Path,
    sweeps: int | None,
    seed: int,
    threads: int | None,
    output: Path,
    **settings: Any,
) -> None:
    """Fit one cell of Table 2, such as ss3m-P160-75, and score the test patients."""
    from phenomix.study.ss3m.cell import score_cell
    from phenomix.study.ss3m.grid import Cell

    score_cell(
        Cell.parse(name), events, split, labels, output, n_sweeps=sweeps, random_state=seed, n_jobs=threads, **settings
    )


@study.command()
@files("events", "split")
@phenotypes
@sweeps
@options.seed
@options.threads
@to_file
def mc3m(
    events: Path, split: Path, phenotypes: int, sweeps: int | None, seed: int, threads: int | None, output: Path
) -> None:
    """Fit MC3M to the training patients."""
    from phenomix.study.ss3m.cell import fit_mc3m

    fit_mc3m(events, split, output, n_phenotypes=phenotypes, n_sweeps=sweeps, random_state=seed, n_jobs=threads)


@study.command()
@files("prepared")
@click.argument("scores", type=FILE, nargs=-1, required=True)
@phenotypes
@click.option("--bootstrap", type=COUNT, required=True, help="Number of resamples.")
@options.seed
@options.threads
@to_folder
def tables(
    prepared: Path,
    scores: tuple[Path, ...],
    phenotypes: int,
    bootstrap: int,
    seed: int,
    threads: int | None,
    output: Path,
) -> None:
    """Evaluate the cells' scores: Tables 2 and 3."""
    from phenomix.study.ss3m.tables import write_tables

    write_tables(prepared, list(scores), phenotypes, bootstrap, seed, threads, output)


@study.command()
@files("table2")
@to_folder
def accuracy(table2: Path, output: Path) -> None:
    """Plot Table 2, and write it in Markdown."""
    from phenomix.study.ss3m.table_views import write_views

    write_views(table2, output)


@study.command()
@files("ss3m", "mc3m", "prepared")
@to_file
def coherence(prepared: Path, output: Path, **models: Path) -> None:
    """Measure each phenotype's NPMI on the test patients."""
    from phenomix.study.ss3m.coherence import write_coherence

    write_coherence(models, prepared, output)


@study.command()
@files("ss3m", "mc3m", "coherence")
@options.seed
@to_folder
def wordclouds(coherence: Path, seed: int, output: Path, **models: Path) -> None:
    """Draw Figures 4 and 5."""
    from phenomix.study.ss3m.cloud_figures import write_clouds

    write_clouds(models, coherence, seed, output)


@study.command()
@files("ss3m", "mc3m", "prepared")
@options.seed
@to_folder
def review_kit(prepared: Path, seed: int, output: Path, **models: Path) -> None:
    """Build the blinded kit for expert raters, and its key."""
    from phenomix.study.expert_review.kit import write_kit

    write_kit(models, prepared, seed, output)


@study.command()
@click.argument("ratings", type=FILE, nargs=-1, required=True)
@options.output_folder("The kit's folder, which has the keys.")
def figure3(ratings: tuple[Path, ...], output: Path) -> None:
    """Draw Figure 3 from each rater's file."""
    from phenomix.study.expert_review.ratings import write_figure3

    write_figure3(list(ratings), output)


@study.command()
@files("results")
@click.argument("models", type=FILE, nargs=-1)
@phenotypes
@percent
@click.option("--rated", is_flag=True, help="Show Figure 3.")
@to_file
def report(results: Path, models: tuple[Path, ...], phenotypes: int, percent: int, rated: bool, output: Path) -> None:
    """Put a cohort's results on one page."""
    from phenomix.study.summary import write_summary

    write_summary(results, list(models), phenotypes, percent, rated, output)


@study.command()
@files("prepared")
@click.option("--percent", type=click.IntRange(1, 100), multiple=True, required=True, help="May be repeated.")
@click.option("--draws", type=COUNT, required=True, help="Label draws to average.")
@sweeps
@options.seed
@options.threads
@to_file
def ablation(
    prepared: Path, percent: list[int], draws: int, sweeps: int | None, seed: int, threads: int | None, output: Path
) -> None:
    """Measure what each part of Phenotyper adds."""
    from phenomix.study.ss3m.ablation import write_ablation

    write_ablation(prepared, percent, draws, seed, output, n_sweeps=sweeps, n_jobs=threads)


@study.command()
@files("model", "events")
@click.option("--above", type=click.FloatRange(0, 1), required=True, help="The least probability to keep.")
@options.threads
@to_file
@click.pass_context
def phenome_scores(context: click.Context, model: Path, output: Path, **others: Any) -> None:
    """`predict --above` for one part of a phenome, which may have no conditions if the parts are many."""
    from phenomix import load
    from phenomix.cli.predict import predict
    from phenomix.io.tables import write_table
    from phenomix.study.phenome import SCHEMA

    if load(model).conditions_:
        context.invoke(predict, model=model, output=output, conditions=(), prevalence=None, **others)
    else:
        write_table(SCHEMA.empty_table().to_pandas(), output)


@study.command()
@click.argument("parts", type=FILE, nargs=-1, required=True)
@to_file
def phenome(parts: tuple[Path, ...], output: Path) -> None:
    """Join the scores of a phenome's parts."""
    from phenomix.study.phenome import join_parts

    join_parts(list(parts), output)
