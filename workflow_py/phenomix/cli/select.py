"""`phenomix select`."""

from pathlib import Path

import click

from phenomix.cli import chart_options, options


@click.command()
@click.argument("sheet", type=options.FILE)
@click.option("--ppv", type=float, help="The PPV that the cohort must exceed, such as 0.8.  [default: the draw's]")
@chart_options.condition
@chart_options.key
@chart_options.onset
@chart_options.washout
@chart_options.periods
@click.option("--omop", type=options.FILE, help="Write an OMOP cohort table, given this observation_period table.")
@click.option(
    "--whole-periods", is_flag=True, help="A prevalent OMOP cohort: whole observation periods, with no onset."
)
@click.option("--cohort-id", type=int, default=1, show_default=True, help="OMOP's cohort_definition_id.")
@options.output_file("The cohort: .csv, .xlsx or .parquet.")
def select(
    sheet: Path,
    ppv: float | None,
    condition: str | None,
    key: Path | None,
    onset: Path | None,
    washout: int | None,
    periods: Path | None,
    omop: Path | None,
    whole_periods: bool,
    cohort_id: int,
    output: Path,
) -> None:
    """Find the largest cohort that meets a PPV.

    SHEET is a filled-in sheet from `phenomix validate`, best drawn with the same --ppv. With no target at all, the
    cohort is that of the validated threshold.
    """
    if whole_periods and not omop:
        raise click.UsageError("--whole-periods dates an OMOP cohort. Give --omop too.")

    from phenomix.charts.findings import Findings
    from phenomix.charts.review import Review
    from phenomix.io.tables import write_table

    review = Review.read(sheet, key, condition)
    review = review.with_onset(onset) if onset else review
    cohort = review.select(ppv, washout, periods or omop)
    write_table(cohort.omop(omop, cohort_id, whole_periods) if omop else cohort.patients, output)
    chart_options.show(Findings(review, cohort, cohort.target), [])
    click.echo(f"Wrote {output}.")
