"""`phenomix explain`."""

import math
from pathlib import Path

import click

from phenomix.cli import chart_options, fit_options, options


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("events", type=options.FILE)
@click.option("--patient", required=True, help="The patient's id.")
@chart_options.condition
@click.option("--top", type=click.IntRange(min=1), default=10, show_default=True, help="How many to name on each side.")
@options.threads
@options.source_check
def explain(
    model: Path, events: Path, patient: str, condition: str | None, top: int, threads: int | None, source_check: bool
) -> None:
    """Show the words, codes and drugs for and against a patient's score."""
    from phenomix.charts import explanation

    rows = explanation.explain(fit_options.scorer(model, threads, source_check), events, patient, condition, top)
    log_odds = rows["contribution"].sum()
    click.echo("log-odds  count  token")
    for source, token, count, contribution in rows.astype(object).fillna("").itertuples(index=False):
        click.echo(f"{contribution:+8.3f}  {count:>5}  {token}" + (f"  [{source}]" if source else ""))
    click.echo(f"{log_odds:+8.3f}         in all: a score of {(1 + math.tanh(log_odds / 2)) / 2:.3f}")
