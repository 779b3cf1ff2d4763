"""`phenomix prepare`."""

from pathlib import Path
from typing import Any

import click

from phenomix.cli import options
from phenomix.cli.options import FILE, FOLDER


@click.command()
@click.argument("folder", metavar="FOLDER|URL")
@click.option(
    "--format",
    type=click.Choice(["mimic3", "mimic4", "omop", "meds", "fhir", "events"], case_sensitive=False),
    required=True,
    help="How FOLDER is laid out.",
)
@options.output_folder("Folder for events.parquet, labels.csv, split.csv and the account of what was dropped.")
@click.option("--schema", help="The database's schema of OMOP tables.  [default: the connection's]")
@click.option("--vocabulary-schema", help="The schema of its concept tables, if that is another.")
@click.option("--patients", type=FILE, help="A table with a patient_id column: keep these patients alone.")
@click.option(
    "--labels", type=click.Path(exists=True, path_type=Path), help="Labels from chart review, or a MEDS task."
)
@click.option(
    "--code-lists",
    type=FILE,
    help="Label by codes: a map of phecodes, or a table of condition, code and optionally system and source.",
)
@click.option(
    "--ccs",
    multiple=True,
    help="Label by a CCS group's number or name. May be repeated.  [default: the SS3M paper's 40]",
)
@click.option(
    "--ignore-unmapped",
    is_flag=True,
    default=None,
    help="Let a patient be a control even if some of their diagnoses cannot be read.",
)
@click.option(
    "--index-dates",
    type=FILE,
    help="A table of patient_id, index_date and optionally window. Later events are left out.",
)
@click.option("--window", type=click.IntRange(min=0), help="Days before the index date that count.  [default: all]")
@click.option("--split", type=FILE, help="A split to use instead of a random 60/20/20.")
@click.option(
    "--sources", help="The kinds of record to learn from, such as labs,diagnoses,demographics.  [default: by format]"
)
@click.option("--dates/--no-dates", default=None, help="Keep each event's time.  [default: on]")
@click.option("--lab-flags/--no-lab-flags", default=None, help="Mark labs high, low or normal.  [default: on]")
@click.option(
    "--missing",
    type=float,
    multiple=True,
    help="A lab value that stands for a missing one, such as -9. May be repeated.",
)
@click.option(
    "--negation/--no-negation", default=None, help="Read words in their context, as no_pneumonia.  [default: on]"
)
@click.option("--cues", type=FILE, help="More cues, phrases or abbreviations for reading notes.")
@click.option("--text/--no-text", default=None, help="Keep the notes' text, for phrases and review.  [default: on]")
@click.option("--paper", is_flag=True, help="Features as in the SS3M paper: no lab flags and no negation.")
@click.option(
    "--like", type=FOLDER, help="An earlier output, whose words and lab limits to use, to score new patients."
)
@options.seed
@options.threads
def prepare(folder: str, format: str, output: Path, sources: str | None, **choices: Any) -> None:
    """Turn a hospital's tables into events, labels and a split.

    OMOP may also be read from a database, by a URL such as postgresql://user@host/name or sqlite:///cdm.db.
    Give its password in the environment variable PHENOMIX_DB_PASSWORD, or in the driver's own file.
    """
    from phenomix.sources.prepare import prepare

    named = None if sources is None else sources.lower().replace(",", " ").split()
    given = {name: value for name, value in choices.items() if value != ()}
    prepared = prepare(folder, format, output, sources=named, **given)
    for table in (prepared.attrition, prepared.coverage[prepared.coverage["events"] > 0]):
        click.echo(table.to_string(index=False, na_rep="") + "\n")
    by_codes = f" ({prepared.n_coded:,} labelled by codes)" if prepared.n_coded else ""
    conditions = f"{prepared.n_conditions:,} condition{'s' * (prepared.n_conditions != 1)}{by_codes}"
    click.echo(f"Wrote {output / 'events.parquet'}, with {prepared.n_patients:,} patients.")
    click.echo(f"Wrote {output / 'labels.csv'}, with {conditions}.")
