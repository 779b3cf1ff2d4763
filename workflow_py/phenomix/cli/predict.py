"""`phenomix predict`."""

from pathlib import Path

import click

from phenomix.cli import options

BATCH = 5000  # Patients scored at a time.


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("events", type=options.FILE)
@options.threads
@options.output_file("The scores: .csv, .parquet or .xlsx.")
def predict(model: Path, events: Path, threads: int | None, output: Path) -> None:
    """Give each patient a probability of each condition.

    For a model from `phenomix lca`, EVENTS is a table like the one that it was fitted on.
    """
    from phenomix import Cohort, InputError, load
    from phenomix.io.tables import write_chunks, write_table

    fitted = load(model)
    if hasattr(fitted, "summary_"):
        write_table(fitted.predict_proba(events).to_frame(), output)
    elif getattr(fitted, "conditions_", None):
        fitted.set_params(n_jobs=threads)
        write_chunks(map(fitted.predict_proba, Cohort.batches(events, BATCH)), output)
    else:
        raise InputError(f"{model.name} has no conditions to score. Fit it with --labels or --seeds.")
