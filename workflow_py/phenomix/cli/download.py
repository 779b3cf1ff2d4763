"""`phenomix download`."""

from pathlib import Path

import click


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder to carry to a machine without internet.  [default: where `fit` looks]",
)
def download(output: Path | None) -> None:
    """Fetch the text encoder, once.

    With it, `fit` finds the words, codes and drugs that go with a condition's name. It takes 91 MB. No other command
    fetches anything, and this one sends nothing about your records.
    """
    from phenomix.text.encoder_download import NAME, VARIABLE, default_folder, download_encoder

    folder = output or default_folder()
    download_encoder(folder)
    use = f"Give the folder to `fit` with --encoder, or name it in {VARIABLE}." if output else "`fit` will use it."
    click.echo(f"The text encoder {NAME} is in {folder}, and its checksums are right. {use}")
