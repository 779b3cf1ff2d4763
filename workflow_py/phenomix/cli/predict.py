"""`phenomix predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from phenomix.cli import fit_options, options

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("events", type=options.FILE)
@click.option("--condition", "conditions", metavar="NAME", multiple=True, help="Score only this one. May be repeated.")
@click.option(
    "--above",
    type=click.FloatRange(0, 1),
    help="Write a row of patient_id, condition and probability for each probability above this.",
)
@fit_options.prevalence("Rescale for a population in which the condition is this common. May be repeated.")
@options.source_check
@options.threads
@options.output_file("The scores: .csv, .parquet or .xlsx.")
def predict(
    model: Path,
    events: Path,
    conditions: tuple[str, ...],
    above: float | None,
    prevalence: float | dict[str, float] | None,
    source_check: bool,
    threads: int | None,
    output: Path,
) -> None:
    """Give each patient a probability of each condition.

    For a model from `phenomix lca`, EVENTS is a table like the one that it was fitted on.
    """
    import pandas as pd

    from phenomix import InputError
    from phenomix.io.progress import progress
    from phenomix.io.tables import write_chunks, write_table
    from phenomix.models.protocol import CalibratedClassifier, Classifier, TableModel
    from phenomix.models.source_check import batches

    fitted = fit_options.scorer(model, threads, source_check)
    if isinstance(fitted, TableModel):
        if conditions or above is not None or prevalence is not None:
            raise InputError("--condition, --above and --prevalence are for a model from `phenomix fit`.")
        write_table(pd.DataFrame(fitted.predict_proba(events)), output)
        return
    if not (isinstance(fitted, Classifier) and fitted.conditions_):
        raise InputError(f"{model.name} has no conditions to score. Fit it with --condition, --labels or --seeds.")
    if prevalence is not None and not isinstance(fitted, CalibratedClassifier):
        raise InputError(f"The scores of {model.name} are no probabilities, so --prevalence cannot rescale them.")

    rescaled: dict[str, Any] = {} if prevalence is None else {"prevalence": prevalence}
    cohorts = progress("Scoring", batches(fitted, events), unit="batches")
    scores = (fitted.predict_proba(batch, conditions or None, **rescaled) for batch in cohorts)
    write_chunks(scores if above is None else (_long_form(part, above) for part in scores), output)


def _long_form(scores: "pd.DataFrame", above: float) -> "pd.DataFrame":
    import pandas as pd

    values = scores.to_numpy()
    rows, columns = (values > above).nonzero()
    found = {"condition": pd.array(scores.columns, "string")[columns], "probability": values[rows, columns]}
    return pd.DataFrame(found, scores.index[rows])
