"""`phenomix fit`."""

import logging
import re
from pathlib import Path
from typing import Any

import click

from phenomix.cli import fit_options, options


def _sampling(context: click.Context, option: click.Option, given: tuple[str, ...]) -> dict[str | None, str] | None:
    stated = {name or None: design for name, _, design in (text.rpartition("=") for text in given)}
    if len(stated) < len(given):
        raise click.BadParameter("give at most one design for all files, and FILE=design once for each other file.")
    return stated or None


def _strike(context: click.Context, option: click.Option, given: tuple[str, ...]) -> dict[str | None, list[str]]:
    struck: dict[str | None, list[str]] = {}
    for text in given:
        name, token = text.split("=", 1) if "=" in text else ("", text)
        struck.setdefault(name.strip() or None, []).append(token)
    return struck


def _part(context: click.Context, option: click.Option, given: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", given)):
        raise click.BadParameter(f"{given!r} is not like 3/20.")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("events", type=options.FILE)
@click.option("--condition", "conditions", metavar="NAME", multiple=True, help="A disease to find. May be repeated.")
@click.option("--labels", type=options.FILE, multiple=True, help="Labels or a filled-in sheet. May be repeated.")
@click.option(
    "--sampling",
    metavar="[FILE=]random|case-control|by-score",
    multiple=True,
    callback=_sampling,
    help="How your own labelled charts were chosen, for all files or for one. "
    "Sheets from next-charts and review record it themselves.",
)
@click.option(
    "--seeds", type=options.FILE, help="Words, codes or drugs for each condition: condition, token[, source]."
)
@click.option("--code-lists", type=options.FILE, help="Each condition's codes, such as a phecode map, taken as seeds.")
@click.option(
    "--strike",
    metavar="[NAME=]TOKEN",
    multiple=True,
    callback=_strike,
    help="A word, code or drug that must not count, for all conditions or for one. May be repeated.",
)
@click.option("--encoder", metavar="DIR|none", help="The text encoder.  [default: that of `phenomix download`]")
@click.option("--split", type=options.FILE, help="Fit the training patients alone.")
@fit_options.prevalence("A known prevalence, such as 0.03 or 3%, in place of the estimate. May be repeated.")
@click.option(
    "--defining-codes",
    type=click.Choice(["auto", "hide", "use"]),
    default="auto",
    help="Whether to hide the codes that `prepare` made labels from.  "
    "[default: auto, which hides them if the labels may come from them]",
)
@click.option(
    "--phenotypes",
    type=click.IntRange(min=1),
    help="The number of phenotypes, labelled or not.  [default: chosen from the data]",
)
@click.option("--sweeps", type=click.IntRange(min=1), help="Sweeps of the sampler.  [default: 30]")
@click.option(
    "--coded",
    metavar="SOURCE",
    multiple=True,
    help="A further source of codes or drugs, whose rare entries the model may keep. May be repeated.",
)
@click.option("--cues", type=options.FILE, help="More cues, phrases or abbreviations for reading notes, in TOML.")
@click.option("--part", metavar="K/N", default="1/1", callback=_part, help="Fit the Kth of N parts of a phenome.")
@options.threads
@options.seed
@options.output_file("The model file.")
def fit(
    events: Path,
    conditions: tuple[str, ...],
    labels: tuple[Path, ...],
    seeds: Path | None,
    code_lists: Path | None,
    strike: dict[str | None, list[str]],
    split: Path | None,
    phenotypes: int | None,
    sweeps: int | None,
    coded: tuple[str, ...],
    cues: Path | None,
    part: tuple[int, int],
    threads: int | None,
    seed: int,
    output: Path,
    **settings: Any,
) -> None:
    """Learn conditions from their names, seeds, code lists or labels.

    If the fit is cut off, the same command resumes it from OUTPUT.checkpoint.
    """
    from phenomix import Cohort, Phenotyper
    from phenomix.models.checkpoint import remove_checkpoints
    from phenomix.models.phenotyper.messages import account
    from phenomix.records.cohort import CODED

    checkpoint = f"{output}.checkpoint"
    model = Phenotyper(
        phenotypes, sweeps, coded=(*CODED, *coded), random_state=seed, n_jobs=threads, progress=True, **settings
    )
    model.fit(
        Cohort.from_events(events, cues=cues),
        labels,
        seeds,
        checkpoint,
        conditions=conditions,
        code_lists=code_lists,
        strike=strike,
        split=split,
        part=part,
        keep_checkpoint=True,
    )
    model.save(output)
    remove_checkpoints(checkpoint)
    log = logging.getLogger(__name__)
    log.info("Wrote %s.", output)
    for line in account(model):
        log.info("%s", line)
