"""`phenomix regress`."""

from pathlib import Path

import click

from phenomix.cli import chart_options, options

METHODS = {"": "corrected", "naive_": "naive", "charts_only_": "charts only"}


@click.command()
@click.argument("sheet", type=options.FILE)
@click.argument("table", type=options.FILE)
@click.option("--formula", required=True, help='Such as "phenotype ~ exposure + age" or "died ~ phenotype + sex".')
@chart_options.condition
@chart_options.key
@options.output_file("The coefficients, as log-odds if the regression is logistic.", required=False)
def regress(
    sheet: Path, table: Path, formula: str, condition: str | None, key: Path | None, output: Path | None
) -> None:
    """Estimate an effect, allowing for the phenotype's errors.

    SHEET is a filled-in sheet from `phenomix validate`. TABLE has patient_id and the formula's columns, for cases and
    controls alike. An outcome of 1 and 0 gets logistic regression, and any other gets linear regression.
    """
    import numpy as np
    import pandas as pd

    from phenomix.charts.accuracy import COLUMNS
    from phenomix.charts.review import Review
    from phenomix.io.tables import write_table

    review = Review.read(sheet, key, condition)
    result = review.regress(table, formula)
    logistic, counts = result.attrs["logistic"], review.counts()
    click.echo(
        f"{'Odds ratios' if logistic else 'Linear coefficients'} with 95% intervals, from {result.attrs['patients']:,} "
        f"patients and {result.attrs['charts']:,} of their charts. The phenotype is {review.condition}."
    )

    def cell(estimate: float, lower: float, upper: float) -> str:
        return f"{estimate:#.3g} ({lower:#.3g} to {upper:#.3g})".replace("nan", "-")

    with np.errstate(over="ignore"):
        shown = np.exp(result) if logistic else result
    cells = {
        method: [cell(*row) for row in shown[[prefix + name for name in COLUMNS]].to_numpy()]
        for prefix, method in METHODS.items()
    }
    click.echo(pd.DataFrame(cells, list(result.index)).to_string())
    click.echo(
        f"Report the corrected figures. The naive ones take all who {review.flagging(result.attrs['threshold'])} for "
        "cases, and are biased. The last column uses the weighted charts alone."
    )
    if counts["unsure"]:
        click.echo(f"The intervals allow for either answer on the {counts['unsure']:,} unsure charts.")
    if counts["read"] < counts["drawn"] or len(review.plan.rounds) > 1:
        click.echo("The intervals allow for the sheet's being unfinished or extended.")
    if output:
        write_table(result, output)
        click.echo(f"Wrote {output}{', in log-odds' * logistic}.")
