"""`phenomix fit`."""

import logging
from pathlib import Path

import click

from phenomix.cli import options


def _prevalence(
    context: click.Context, option: click.Option, given: tuple[str, ...]
) -> float | dict[str, float] | None:
    stated = {}
    for text in given:
        name, _, number = text.rpartition("=")
        try:
            stated[name.strip()] = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            raise click.BadParameter(f"{text!r} is not like 0.03, 3% or 'heart failure=0.03'.") from None
    if len(stated) < len(given) or ("" in stated and len(stated) > 1):
        raise click.BadParameter("give one number for all conditions, or NAME=number once for each.")
    return stated.get("", stated or None)


@click.command()
@click.argument("events", type=options.FILE)
@click.option("--labels", type=options.FILE, multiple=True, help="Labels or a filled-in sheet. May be repeated.")
@click.option("--seeds", type=options.FILE, help="Tokens that mark each condition: condition, token[, source].")
@click.option("--split", type=options.FILE, help="Fit the training patients alone.")
@click.option(
    "--prevalence",
    metavar="[NAME=]SHARE",
    multiple=True,
    callback=_prevalence,
    help="A known prevalence, in place of the estimate. May be repeated.",
)
@click.option("--phenotypes", type=click.IntRange(min=1), help="Phenotypes in all.  [default: chosen from the data]")
@click.option("--sweeps", type=click.IntRange(min=1), help="Sweeps of the sampler.  [default: 100]")
@click.option("--coded", metavar="SOURCE", multiple=True, help="A further source whose tokens cannot be names.")
@options.threads
@options.seed
@options.output_file("The model file.")
def fit(
    events: Path,
    labels: tuple[Path, ...],
    seeds: Path | None,
    split: Path | None,
    prevalence: float | dict[str, float] | None,
    phenotypes: int | None,
    sweeps: int | None,
    coded: tuple[str, ...],
    threads: int | None,
    seed: int,
    output: Path,
) -> None:
    """Learn conditions from labels or seed tokens.

    If the fit is cut off, the same command resumes it from OUTPUT.checkpoint.
    """
    from phenomix import Cohort, Phenotyper
    from phenomix.io.errors import InputError
    from phenomix.records.cohort import CODED
    from phenomix.records.labels import read_labels, read_split

    cohort = Cohort.from_events(events)
    known = read_labels(labels, cohort.patients) if labels else None
    if split:
        parts = read_split(split, cohort.patients)
        if not (parts == "train").any():
            raise InputError(f"{split.name} has no training patients. Mark some as train.")
        cohort = cohort.select(parts.index[parts == "train"])
        known = None if known is None else known[known.index.isin(cohort.patients)]

    model = Phenotyper(
        n_phenotypes=phenotypes,
        n_sweeps=sweeps,
        prevalence=prevalence,
        coded=(*CODED, *coded),
        random_state=seed,
        n_jobs=threads,
        progress=True,
    )
    model.fit(cohort, known, seeds, checkpoint=f"{output}.checkpoint").save(output)
    log = logging.getLogger(__name__)
    log.info("Fitted %s patients and wrote %s.", f"{len(cohort):,}", output)
    for condition, (share, basis) in model.prevalence_[["prevalence", "basis"]].iterrows():
        log.info("  %s: prevalence %.1f%% (%s)", condition, 100 * share, basis)
