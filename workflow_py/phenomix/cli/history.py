"""`phenomix history`."""

from pathlib import Path

import click

from phenomix.cli import options
from phenomix.cli.onset import conditions_option, load_phenotyper


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("events", type=options.FILE)
@click.argument("dates", type=options.FILE)
@conditions_option
@options.source_check
@options.threads
@options.output_file("The probabilities: .csv, .parquet or .xlsx.")
def history(
    model: Path,
    events: Path,
    dates: Path,
    conditions: tuple[str, ...],
    source_check: bool,
    threads: int | None,
    output: Path,
) -> None:
    """Give patients' probabilities on earlier dates, using nothing from after each date.

    DATES has the columns patient_id and date, with any number of rows for a patient.
    """
    from phenomix import Cohort
    from phenomix.io.tables import write_table

    fitted = load_phenotyper(model, threads, source_check)
    write_table(fitted.predict_history(Cohort.from_events(events), dates, conditions or None), output)
