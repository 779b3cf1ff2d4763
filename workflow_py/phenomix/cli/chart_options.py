"""Arguments and output that the chart review commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from phenomix.cli.fit_options import share
from phenomix.cli.options import FILE

if TYPE_CHECKING:
    import pandas as pd

    from phenomix.charts.findings import Findings

SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


class Column(click.ParamType):
    """TABLE:COLUMN, as a file and a name."""

    def __init__(self, name: str = "TABLE:COLUMN") -> None:
        self.name = name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[Path, str]:
        table, _, column = str(value).rpartition(":")
        if not (table and column):
            self.fail("give a table of patients and one of its columns, as in patients.csv:sex.", param, ctx)
        return Path(FILE.convert(table, param, ctx)), column


class Prevalence(click.ParamType):
    """A share, as 0.02 or 2%."""

    name = "SHARE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return float(SHARE.convert(share(str(value)), param, ctx))
        except ValueError:
            self.fail(f"{value!r} is not like 0.02 or 2%.", param, ctx)


labels = click.option("--labels", type=FILE, multiple=True, help="The labels given to fit. Repeat for each round.")
split = click.option("--split", type=FILE, help="The split given to fit, if there was one.")
condition = click.option("--condition", help="Which condition, if there are several.")
conditions = click.option("--condition", "conditions", multiple=True, help="Which condition. May be repeated.")
key = click.option("--key", type=FILE, help="The sheet's key, if the sheet was renamed.  [default: SHEET.key.parquet]")
by = click.option("--by", type=Column(), multiple=True, help="Groups, such as patients.csv:sex. May be repeated.")
prevalence = click.option(
    "--prevalence", type=Prevalence(), help="Restate PPV and NPV for a site with this prevalence."
)
onset = click.option("--onset", type=FILE, help="The table from `phenomix onset`, in place of the dates in the key.")
washout = click.option(
    "--washout",
    type=click.IntRange(min=0),
    metavar="DAYS",
    help="Keep only patients who were observed this long before their onset.",
)
periods = click.option("--periods", type=FILE, help="For --washout: observation periods, from `prepare` or OMOP.")


def groups(columns: tuple[tuple[Path, str], ...]) -> "list[pd.Series]":
    from phenomix.charts.groups import read_groups

    return [read_groups(table, column) for table, column in columns]


def show(findings: "Findings", by: "list[pd.Series]", prevalence: float | None = None) -> "pd.DataFrame":
    """Print a review's accuracy, with the rule's beside it, and return the same figures as one table."""
    import pandas as pd

    from phenomix.records.cohort import MIN_PATIENTS

    review, overall = findings.review, findings.beside_rule(None, prevalence)
    click.echo(f"{findings.summary()}\n{printed(overall)}")
    if review.rule:
        click.echo(f"The rule is {review.rule}. It is measured on the same charts, and no chart overrules it.")
    if prevalence:
        click.echo(f"The last two rows are for a prevalence of {prevalence:g}, with this sensitivity and specificity.")
    for note in findings.notes():
        click.echo(note)
    if not by:
        return overall
    tables = {str(groups.name): findings.beside_rule(groups, prevalence) for groups in by}
    for name, table in tables.items():
        shown = table[~table.index.get_level_values("measure").isin(["specificity", "npv"])]
        click.echo(f"\nBy {name}:\n{printed(shown)}")
    click.echo(
        "Calibration is the cases observed over those that the scores expect. An estimate is left out where a group "
        f"has too few charts for it, and so is an interval that rests on fewer than {MIN_PATIENTS}."
    )
    everyone = pd.concat({"all": overall}, names=["group"])
    return pd.concat(
        {"all": everyone} | {name: table.rename(str, level="group") for name, table in tables.items()}, names=["by"]
    )


def printed(table: "pd.DataFrame") -> str:
    return table.rename_axis([None] * table.index.nlevels).to_string(float_format="{:.3f}".format, na_rep="-")
