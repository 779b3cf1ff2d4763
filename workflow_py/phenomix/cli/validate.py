"""`phenomix validate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from phenomix.cli import chart_options, options

if TYPE_CHECKING:
    from phenomix.charts.review import Review
    from phenomix.charts.validation import Validation

SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command()
@click.argument("model", type=options.FILE, required=False)
@click.argument("events", type=options.FILE, required=False)
@chart_options.labels
@chart_options.split
@click.option("--rule", type=options.FILE, help="In place of a model: a table of patient_id and a 0/1 column.")
@chart_options.condition
@click.option("--threshold", type=click.FloatRange(0, 1), help="Flag from this score.  [default: automatic]")
@click.option("--precision", type=SHARE, help="Half the width wanted of the PPV's interval, such as 0.05.")
@click.option("-n", "--charts", type=click.IntRange(min=1), help="Charts to draw.  [default: 200]")
@click.option("--ppv", type=SHARE, help="Draw the charts that best let `select` prove this PPV.")
@click.option("--reviewed", type=options.FILE, help="The filled-in sheet.")
@chart_options.key
@options.seed
@click.option("-o", "--output", type=click.Path(path_type=Path), help="The sheet to fill in, or the estimates.")
def validate(
    model: Path | None,
    events: Path | None,
    labels: tuple[Path, ...],
    split: Path | None,
    rule: Path | None,
    condition: str | None,
    threshold: float | None,
    precision: float | None,
    charts: int | None,
    ppv: float | None,
    reviewed: Path | None,
    key: Path | None,
    seed: int,
    output: Path | None,
) -> None:
    """Measure PPV and sensitivity on a blinded sample of charts.

    \b
    Plan:      phenomix validate MODEL EVENTS --labels LABELS --precision 0.05
    Draw:      phenomix validate MODEL EVENTS --labels LABELS -n 200 -o SHEET
    Estimate:  phenomix validate --reviewed SHEET
    """
    if (model and rule) or (model and not events) or not (model or rule or reviewed):
        raise click.UsageError("Give MODEL and EVENTS, or --rule, or --reviewed.")
    if reviewed and (threshold, precision, charts, ppv) != (None,) * 4:
        raise click.UsageError("--threshold, --precision, -n and --ppv were fixed by the draw. Leave them out here.")
    if precision and (charts or ppv):
        raise click.UsageError("--precision sets the number of charts. Give it without -n and --ppv.")
    if not (reviewed or precision or output):
        raise click.UsageError("Give -o SHEET to draw a sample, or --precision to plan one.")

    from phenomix.charts.review import Review, key_of
    from phenomix.charts.training import one_condition
    from phenomix.charts.validation import Validation
    from phenomix.io.tables import write_table
    from phenomix.models.store import load
    from phenomix.records.cohort import Cohort

    def validation(name: str | None) -> Validation:
        if rule:
            return Validation.of_rule(rule, name, labels)
        assert model and events
        return Validation.of_model(load(model), Cohort.from_events(events), labels, name, split)

    if reviewed:
        options.spare(output, model, events, *labels, split, rule, reviewed, key or key_of(reviewed))
        review = Review.read(reviewed, key)
        one_condition([review.condition], condition, reviewed.name)
        if model or rule:
            validation(review.condition).require_drawn(review)
        _show_estimates(review)
        if output:
            write_table(review.estimates(), output)
        return

    pool = validation(condition)
    if precision:
        charts = _show_plan(pool, precision, threshold)
    if output:
        review = pool.draw(charts or 200, threshold, ppv, seed)
        review.write(output)
        click.echo(
            f"Wrote {len(review.sheet)} charts to {output}. Keep {key_of(output).name} beside it, but from the "
            "reviewer.\nFill in 1 or 0 from the top down, then run: phenomix validate --reviewed SHEET"
        )


def _show_plan(validation: "Validation", precision: float, threshold: float | None) -> int:
    plan = validation.plan(precision, threshold)
    click.echo(f"Charts for a 95% interval of +/-{precision:g}: expected from the scores, and whatever they show.")
    click.echo(plan.astype(object).fillna("-").rename_axis(None).to_string())
    return int(plan.loc["ppv", "at_most"])


def _show_estimates(review: "Review") -> None:
    click.echo(review.summary())
    click.echo(review.estimates().rename_axis(None).to_string(float_format="{:.3f}".format, na_rep="-"))
