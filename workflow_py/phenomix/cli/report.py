"""`phenomix report`."""

from pathlib import Path

import click

from phenomix.cli import chart_options, fit_options, options


@click.command()
@click.argument("model", type=options.FILE, required=False)
@click.argument("events", type=options.FILE, required=False)
@chart_options.labels
@chart_options.split
@chart_options.conditions
@click.option("--held-out", type=options.FILE, help="Labels of random patients that the fit did not see.")
@click.option("--reviewed", type=options.FILE, multiple=True, help="A filled-in validation sheet. May be repeated.")
@click.option("--ppv", type=float, help="The target given to select.  [default: the draw's]")
@chart_options.onset
@chart_options.washout
@chart_options.periods
@chart_options.by
@options.source_check
@options.threads
@options.output_file("The page: .html.")
def report(
    model: Path | None,
    events: Path | None,
    labels: tuple[Path, ...],
    split: Path | None,
    conditions: tuple[str, ...],
    held_out: Path | None,
    reviewed: tuple[Path, ...],
    ppv: float | None,
    onset: Path | None,
    washout: int | None,
    periods: Path | None,
    by: tuple[tuple[Path, str], ...],
    source_check: bool,
    threads: int | None,
    output: Path,
) -> None:
    """Describe a model and its validation on one offline page.

    With EVENTS it shows the scores too, and their accuracy on labels that the fit did not see. For a rule, a file of
    scores or a latent class model, give --reviewed alone.
    """
    if not (model or reviewed):
        raise click.UsageError("Give MODEL, or --reviewed.")

    from phenomix.charts.review import read_reviews
    from phenomix.io.tables import key
    from phenomix.report.model import write_report

    reviews = [review for sheet in reviewed for review in read_reviews(sheet)]
    reviews = [review for review in reviews if not conditions or key(review.condition) in map(key, conditions)]
    write_report(
        fit_options.scorer(model, threads, source_check) if model else None,
        output,
        events,
        labels or None,
        split=split,
        held_out=held_out,
        reviews=[review.with_onset(onset) for review in reviews] if onset else reviews,
        ppv=ppv,
        washout=washout,
        periods=periods,
        by=chart_options.groups(by),
        conditions=conditions,
    )
    click.echo(f"Wrote {output}.")
