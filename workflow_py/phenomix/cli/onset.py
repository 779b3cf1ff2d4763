"""`phenomix onset`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from phenomix.cli import options
from phenomix.cli.fit_options import scorer

if TYPE_CHECKING:
    from phenomix import Phenotyper

conditions_option = click.option(
    "--condition",
    "conditions",
    metavar="NAME",
    multiple=True,
    help="Only this condition. May be repeated.  [default: all of the model's]",
)


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("events", type=options.FILE)
@conditions_option
@click.option(
    "--dates",
    type=options.FILE,
    multiple=True,
    help="A reviewer's dates (patient_id, onset), which improve the estimates and measure them. May be repeated.",
)
@click.option("--above", type=click.FloatRange(0, 1), help="Keep only the rows with a higher probability.")
@options.source_check
@options.threads
@options.output_file("The onsets: .csv, .parquet or .xlsx.")
def onset(
    model: Path,
    events: Path,
    conditions: tuple[str, ...],
    dates: tuple[Path, ...],
    above: float | None,
    source_check: bool,
    threads: int | None,
    output: Path,
) -> None:
    """Estimate when each patient's condition began, with a 95% interval.

    Every patient gets a date, which supposes that they have the condition. The probability says whether they do.
    """
    from phenomix import Cohort
    from phenomix.io.tables import write_chunks
    from phenomix.models.phenotyper.onset.table import describe
    from phenomix.models.source_check import batches, checked_batches

    fitted = load_phenotyper(model, threads, source_check)
    names = list(conditions) or fitted.conditions_
    learning = dates or not fitted.onsets_.keys() >= set(names)  # That takes the whole cohort at once.
    cohorts = checked_batches(fitted, [Cohort.from_events(events)]) if learning else batches(fitted, events, dated=True)
    tables = (fitted.predict_onset(cohort, names, dates or None) for cohort in cohorts)
    kept = (table if above is None else table[table["probability"] > above] for table in tables)
    write_chunks(kept, output)
    for name in () if learning else names:
        click.echo(describe(name, fitted.onsets_[name], fitted.vocabulary_), err=True)


def load_phenotyper(file: Path, threads: int | None, source_check: bool) -> "Phenotyper":
    from phenomix import InputError, Phenotyper

    model = scorer(file, threads, source_check)
    if not isinstance(model, Phenotyper) or not model.conditions_:
        raise InputError(
            f"{file.name} gives no calibrated probabilities. Make one with `phenomix fit` and its default model."
        )
    return model
