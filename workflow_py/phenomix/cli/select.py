"""`phenomix select`."""

from pathlib import Path

import click

from phenomix.cli import chart_options, options


@click.command()
@click.argument("sheet", type=options.FILE)
@click.option("--ppv", type=float, required=True, help="The PPV that the cohort must exceed, such as 0.8.")
@chart_options.key
@click.option("--omop", type=options.FILE, help="Write an OMOP cohort table, dated by this observation_period table.")
@click.option("--cohort-id", type=int, default=1, show_default=True, help="OMOP's cohort_definition_id.")
@options.output("The cohort: .csv, .xlsx or .parquet.")
def select(sheet: Path, ppv: float, key: Path | None, omop: Path | None, cohort_id: int, output: Path) -> None:
    """Find the largest cohort that meets a PPV.

    SHEET is a filled-in sheet from `phenomix validate`, best drawn with the same --ppv.
    """
    from phenomix.charts.review import Review, key_of
    from phenomix.io.tables import write_table

    options.spare(output, key_of(sheet))
    cohort = Review.read(sheet, key).select(ppv)
    write_table(cohort.omop(omop, cohort_id) if omop else cohort.patients, output)
    click.echo(f"{cohort.summary()}\nWrote {output}.")
