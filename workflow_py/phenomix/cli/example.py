"""`phenomix example`: records and a reviewer to practise with."""

from pathlib import Path

import click

from phenomix.cli import options

COUNT = click.IntRange(min=1)


@click.group()
def example() -> None:
    """Practise on a simulated hospital."""


@example.command()
@click.option("--patients", type=COUNT, default=2000, show_default=True, help="The number of adults.")
@click.option(
    "--tokens", type=COUNT, default=250, show_default=True, help="The mean number of words, labs and drugs in a record."
)
@options.seed
@options.output_folder("A new folder.")
def hospital(patients: int, tokens: int, seed: int, output: Path) -> None:
    """Write a simulated hospital as raw MIMIC-III tables."""
    from phenomix.simulate.hospital import simulate_hospital

    _require_no_real_tables(output)
    simulate_hospital(output, patients, seed, tokens)
    click.echo(f"Wrote {output}. No record in it describes a real person.")


@example.command()
@click.option("--patients", type=COUNT, default=3000, show_default=True, help="The number of adults.")
@options.seed
@options.output_folder("A new folder.")
def study(patients: int, seed: int, output: Path) -> None:
    """Write a simulated study of gout: OMOP tables, exposures and the truth."""
    from phenomix.simulate.omop import simulate_omop

    _require_no_real_tables(output)
    simulate_omop(output, patients, seed)
    click.echo(f"Wrote {output}. No record in it describes a real person.")


def _require_no_real_tables(folder: Path) -> None:
    """The simulated tables have the names of real ones."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / "SIMULATED.txt").exists():
        raise click.UsageError(f"{folder} holds other files. Give -o a new folder.")


@example.command()
@click.argument("sheet", type=options.FILE)
@click.option("--answers", type=options.FILE, required=True, help="Labels to copy from.")
@click.option("--condition", help="The column to copy, if the sheet has another name for it.")
@click.option("--onset", is_flag=True, help="Copy the column `onset` too, as a reviewer who dates each case.")
def review(sheet: Path, answers: Path, condition: str | None, onset: bool) -> None:
    """Fill in a sheet's blanks from known labels, as a reviewer would."""
    from phenomix.simulate.reviews import fill_in

    filled = fill_in(sheet, answers, condition, onset).to_numpy()
    click.echo(f"Filled in {sheet}: {(filled == 1).sum()} yes and {(filled == 0).sum()} no.")
