"""`phenomix next-charts`."""

from pathlib import Path

import click

from phenomix.cli import chart_options, fit_options, options


@click.command("next-charts")
@click.argument("model", type=options.FILE)
@click.argument("events", type=options.FILE)
@click.option("--labels", type=options.FILE, multiple=True, help="Charts read so far. Repeat for each round.")
@click.option("-n", "--charts", type=click.IntRange(min=1), default=20, show_default=True, help="Charts to pick.")
@click.option("--condition", help="Pick for this condition alone.  [default: all of the model's]")
@chart_options.split
@click.option("--skip", type=options.FILE, multiple=True, help="A table of patients never to pick. May be repeated.")
@options.source_check
@options.threads
@options.seed
@options.output_file("The sheet to fill in: .xlsx or .csv.")
def next_charts(
    model: Path,
    events: Path,
    labels: tuple[Path, ...],
    charts: int,
    condition: str | None,
    split: Path | None,
    skip: tuple[Path, ...],
    source_check: bool,
    threads: int | None,
    seed: int,
    output: Path,
) -> None:
    """Pick the charts most worth reading next."""
    from phenomix.charts import acquisition, sheets

    sheets.require_new(output)
    fitted = fit_options.scorer(model, threads, source_check)
    sheet = acquisition.next_charts(
        fitted, events, labels, charts, condition, split=split, skip=skip, random_state=seed
    )
    sheets.write_sheet(sheet, output)
    click.echo(
        f"Wrote {len(sheet)} charts to {output}. Fill in 1 or 0, keep the last column, and give it to fit as --labels."
    )
