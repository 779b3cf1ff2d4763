"""`phenomix validate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from phenomix.cli import chart_options, fit_options, options
from phenomix.cli.chart_options import SHARE

if TYPE_CHECKING:
    from phenomix.charts.review import Review
    from phenomix.charts.validation import Validation

DEFAULT_CHARTS = 200
Scored = TypeVar("Scored", "Review", "Validation")


@click.command()
@click.argument("model", type=options.FILE, required=False)
@click.argument("events", type=options.FILE, required=False)
@chart_options.labels
@chart_options.split
@click.option("--scores", type=options.FILE, help="In place of a model: a table of patient_id and a score.")
@click.option("--rule", type=options.FILE, help="A table of patient_id and a 0/1 column, alone or beside the scores.")
@chart_options.conditions
@click.option(
    "--threshold",
    type=float,
    help="The score from which a patient is flagged.  [default: one that flags as many as the scores expect cases]",
)
@click.option("--precision", type=SHARE, help="Half the width wanted of the PPV's interval, such as 0.05.")
@click.option("-n", "--charts", type=click.IntRange(min=1), help=f"Charts to draw.  [default: {DEFAULT_CHARTS}]")
@click.option("--ppv", type=SHARE, help="Draw the charts that best let `select` prove this PPV.")
@chart_options.by
@click.option(
    "--aim",
    type=chart_options.Column("TABLE:TERM"),
    help="Draw the charts that best estimate this coefficient of `regress`.",
)
@click.option("--formula", help="For --aim: the formula that `regress` will be given.")
@click.option("--reviewed", type=options.FILE, help="The filled-in sheet.")
@chart_options.key
@click.option("--add", type=click.IntRange(min=1), metavar="N", help="Write the filled-in sheet with N more charts.")
@chart_options.prevalence
@chart_options.onset
@options.source_check
@options.threads
@options.seed
@options.output_file("The sheet to fill in, or the estimates.", required=False)
def validate(**given: Any) -> None:
    """Measure PPV and sensitivity on a blinded sample of charts.

    \b
    Plan:      phenomix validate MODEL EVENTS --labels LABELS --precision 0.05
    Draw:      phenomix validate MODEL EVENTS --labels LABELS -n 200 -o SHEET
    Estimate:  phenomix validate --reviewed SHEET
    Extend:    phenomix validate --reviewed SHEET --add 60 -o LONGER

    For a model from `phenomix lca`, EVENTS is a table like the one that it was fitted on.
    """
    request = Request(**given)
    request.check()
    if request.reviewed is None:
        request.draw()
    elif request.add:
        request.extend(request.reviewed)
    else:
        request.estimate(request.reviewed)


@dataclass
class Request:
    """The command's arguments, and its three uses."""

    model: Path | None
    events: Path | None
    labels: tuple[Path, ...]
    split: Path | None
    scores: Path | None
    rule: Path | None
    conditions: tuple[str, ...]
    threshold: float | None
    precision: float | None
    charts: int | None
    ppv: float | None
    by: tuple[tuple[Path, str], ...]
    aim: tuple[Path, str] | None
    formula: str | None
    reviewed: Path | None
    key: Path | None
    add: int | None
    prevalence: float | None
    onset: Path | None
    source_check: bool
    threads: int | None
    seed: int
    output: Path | None

    def check(self) -> None:
        of_draw = (self.threshold, self.precision, self.charts, self.ppv, self.aim)
        mistakes = {
            "Give MODEL and EVENTS, or --scores, or --rule, or --reviewed.": (
                not (self.model or self.scores or self.rule or self.reviewed)
                or (self.model and (self.scores or not self.events))
            ),
            "--threshold, --precision, -n, --ppv and --aim were fixed by the draw. Leave them out here. For more "
            "charts, give --add.": self.reviewed and any(value is not None for value in of_draw),
            "--add, --prevalence and --onset need a filled-in sheet. Give --reviewed.": (
                not self.reviewed and (self.add or self.prevalence or self.onset)
            ),
            "--precision sets the number of charts for one PPV. Give it without -n, --ppv, --by and --aim, and for one "
            "condition.": self.precision and (self.charts or self.ppv or self.by or self.aim or self.conditions[1:]),
            "Give -o SHEET to draw a sample, or --precision to plan one.": (
                not (self.reviewed or self.precision or self.output)
            ),
            "Give -o a new name for the longer sheet.": self.add and not self.output,
            "Give --add without --condition: the longer sheet keeps them all.": self.add and self.conditions,
            "--aim and --formula go together, for one condition.": (
                bool(self.aim) != bool(self.formula) or (self.aim and self.conditions[1:])
            ),
            "A draw is planned for one --by. The estimates can then be given by any.": (
                not self.reviewed and self.by[1:]
            ),
        }
        for message, made in mistakes.items():
            if made:
                raise click.UsageError(message)
        options.spare(self.output, *(table for table, _ in self.by))

    def draw(self) -> None:
        from phenomix.charts.review import write_reviews
        from phenomix.charts.validation import draw_together

        groups = next(iter(chart_options.groups(self.by)), None)
        validations = self._validations(self.conditions or (None,))
        charts = self.charts or DEFAULT_CHARTS
        if self.precision:
            plan = validations[0].plan(self.precision, self.threshold)
            click.echo(
                f"Charts for a 95% interval of +/-{self.precision:g}: expected from the scores, and whatever they show."
            )
            click.echo(plan.astype(object).fillna("-").rename_axis(None).to_string())
            charts = int(plan.loc["ppv", "at_most"])
        if self.output:
            aim = None
            if self.aim and self.formula:
                table, term = self.aim
                aim = validations[0].influence(table, self.formula, term, self.threshold)
            reviews = draw_together(validations, charts, self.threshold, self.ppv, self.seed, by=groups, aim=aim)
            write_reviews(reviews, self.output)
            _say_written(f"{len(reviews[0].sheet)} charts", self.output)

    def extend(self, sheet: Path) -> None:
        from phenomix.charts.review import extend_together, write_reviews

        assert self.output
        reviews = extend_together(self._reviews(sheet), self.add)
        write_reviews(reviews, self.output, earlier=sheet)
        *_, before, after = reviews[0].plan.rounds
        _say_written(f"the {before} charts so far and {after - before} more", self.output)

    def estimate(self, sheet: Path) -> None:
        import pandas as pd

        from phenomix.charts.findings import Findings
        from phenomix.io.tables import write_table

        groups, needed = chart_options.groups(self.by), 0
        tables: dict[str, pd.DataFrame] = {}
        for review in self._reviews(sheet):
            if tables:
                click.echo()
            findings = Findings.of(review)
            tables[review.condition] = chart_options.show(findings, groups, self.prevalence)
            needed = max(needed, findings.charts_needed or 0)
        if needed:
            click.echo(f"To add them, run: phenomix validate --reviewed {sheet} --add {needed} -o LONGER{sheet.suffix}")
        if self.output:
            table = pd.concat(tables, names=["condition"])
            write_table(table if len(tables) > 1 else table.droplevel("condition"), self.output)

    def _reviews(self, sheet: Path) -> "list[Review]":
        from phenomix.charts.review import read_reviews

        reviews = read_reviews(sheet, self.key, self.conditions)
        only_rules = all(review.is_rule and not review.rule for review in reviews)
        if self.model or self.scores or (self.rule and only_rules):
            validations = self._validations(tuple(review.condition for review in reviews))
            for validation, review in zip(validations, reviews, strict=True):
                validation.require_drawn(review)
        if self.rule and not only_rules:
            reviews = [_with_rule(review, self.rule) for review in reviews]
        return [review.with_onset(self.onset) for review in reviews] if self.onset else reviews

    def _validations(self, names: tuple[str | None, ...]) -> "list[Validation]":
        from phenomix.charts.validation import Validation

        if self.model and self.events:
            model = fit_options.scorer(self.model, self.threads, self.source_check)
            validations = Validation.of_conditions(model, self.events, self.labels, names, self.split)
        elif self.scores:
            validations = [Validation.of_scores(self.scores, name, self.labels) for name in names]
        else:
            assert self.rule
            return [Validation.of_rule(self.rule, name, self.labels) for name in names]
        return [_with_rule(validation, self.rule) for validation in validations] if self.rule else validations


def _with_rule(scored: Scored, rule: Path) -> Scored:
    from phenomix.charts.scores import read_column

    return scored.with_rule(read_column(rule, scored.condition, rule=True), f"that of {rule.name}")


def _say_written(what: str, sheet: Path) -> None:
    from phenomix.charts.keys import key_of

    click.echo(
        f"Wrote {what} to {sheet}. Keep {key_of(sheet).name} beside it, but from the reviewer.\n"
        f"Fill in 1, 0 or unsure from the top down, then run: phenomix validate --reviewed {sheet}"
    )
