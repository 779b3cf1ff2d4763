"""Arguments that several commands share."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from phenomix.io.output import require_folder, require_writable

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

threads = click.option("--threads", type=click.IntRange(min=1), help="Threads to use.  [default: every core]")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed.")
source_check = click.option(
    "--source-check/--no-source-check",
    default=True,
    help="Stop if a source is renamed, missing or mostly unknown to the model.  [default: on]",
)


def output_file(what: str, required: bool = True) -> Callable[[Any], Any]:
    """`-o FILE`, checked before the command does any work."""
    return _output(what, required, require_writable)


def output_folder(what: str, files: Sequence[str] = ()) -> Callable[[Any], Any]:
    """`-o FOLDER`, checked before the command does any work, as are the `files` that it will write there."""
    return _output(what, True, partial(require_folder, files=files), files)


def _output(what: str, required: bool, check: Callable[[Path], None], files: Sequence[str] = ()) -> Any:
    def decorate(command: Callable[..., Any]) -> Any:
        @wraps(command)
        def guarded(*, output: Path | None, **others: Any) -> Any:
            if output is not None:
                inputs = [item for value in others.values() for item in (value if type(value) is tuple else [value])]
                for path in (output, *(output / name for name in files)):
                    spare(path, *inputs)
                check(output)
            return command(output=output, **others)

        return click.option("-o", "--output", type=click.Path(path_type=Path), required=required, help=what)(guarded)

    return decorate


def spare(output: Path | None, *inputs: Any) -> None:
    """Refuse to write over a file among `inputs`."""
    files = (path for path in inputs if isinstance(path, Path) and path.is_file())
    if output and output.exists() and any(map(output.samefile, files)):
        raise click.UsageError(f"{output} is an input of this command. Give -o another name.")
