"""`phenomix example`: records and a reviewer to practise with."""

from pathlib import Path

import click

from phenomix.cli import options

COUNT = click.IntRange(min=1)


@click.group()
def example() -> None:
    """Practise on a simulated hospital."""


@example.command()
@click.option("--patients", type=COUNT, default=2000, show_default=True, help="Adults.")
@click.option("--tokens", type=COUNT, default=250, show_default=True, help="Mean length of a record.")
@options.seed
@options.output_folder("A new folder.")
def hospital(patients: int, tokens: int, seed: int, output: Path) -> None:
    """Write a simulated hospital as raw MIMIC-III tables."""
    from phenomix.simulate.hospital import simulate_hospital

    # Its tables have the names of real ones.
    if output.is_dir() and any(output.iterdir()) and not (output / "SIMULATED.txt").exists():
        raise click.UsageError(f"{output} holds other files. Give -o a new folder.")
    simulate_hospital(output, patients, seed, tokens)
    click.echo(f"Wrote {output}. No record in it describes a real person.")


@example.command()
@click.argument("sheet", type=options.FILE)
@click.option("--answers", type=options.FILE, required=True, help="Labels to copy from.")
@click.option("--condition", help="The column to copy, if the sheet has another name for it.")
def review(sheet: Path, answers: Path, condition: str | None) -> None:
    """Fill in a sheet's blanks from known labels, as a reviewer would."""
    from phenomix.simulate.reviews import fill_in

    filled = fill_in(sheet, answers, condition).to_numpy()
    click.echo(f"Filled in {sheet}: {(filled == 1).sum()} yes and {(filled == 0).sum()} no.")
