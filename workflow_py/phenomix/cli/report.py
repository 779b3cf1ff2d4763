"""`phenomix report`."""

from pathlib import Path

import click

from phenomix.cli import chart_options, options


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("events", type=options.FILE, required=False)
@chart_options.labels
@chart_options.split
@click.option("--held-out", type=options.FILE, help="Labels of random patients that the fit did not see.")
@click.option("--reviewed", type=options.FILE, multiple=True, help="A filled-in validation sheet. Can be repeated.")
@click.option("--ppv", type=float, help="The target given to select, to describe that cohort in the methods.")
@options.output_file("The page: .html.")
def report(
    model: Path,
    events: Path | None,
    labels: tuple[Path, ...],
    split: Path | None,
    held_out: Path | None,
    reviewed: tuple[Path, ...],
    ppv: float | None,
    output: Path,
) -> None:
    """Describe a model on one offline page.

    With EVENTS it shows the scores too, and their accuracy on labels that the fit did not see.
    """
    from phenomix.charts.review import Review
    from phenomix.models.store import load
    from phenomix.records.cohort import Cohort
    from phenomix.report.model import write_report

    reviews = [Review.read(sheet) for sheet in reviewed]
    cohort = Cohort.from_events(events) if events else None
    write_report(load(model), output, cohort, labels or None, split=split, held_out=held_out, reviews=reviews, ppv=ppv)
    click.echo(f"Wrote {output}.")
