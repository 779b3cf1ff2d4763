"""Outputs that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from phenomix.io.errors import InputError

PREFIX = ".phenomix-"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_folder(folder: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` only once all are written. Other files there stay."""
    folder = Path(folder).absolute()
    # Renaming is atomic only within a file system, so the draft lives at the nearest place that exists.
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. Name another place for the output.")
    try:
        with tempfile.TemporaryDirectory(prefix=PREFIX, dir=nearest) as scratch:
            yield Path(scratch)
            _publish(Path(scratch), folder)
    except OSError as error:
        denied = error.errno in (errno.EACCES, errno.EROFS) and PREFIX in str(error.filename)
        if not (denied or error.errno in NO_ROOM) or PREFIX in str(folder):  # A draft's own output words the error.
            raise
        cause = os.strerror(error.errno or 0).lower()
        raise OSError(f"Cannot write in {folder}: {cause}. Mend that, or name another place for the output.") from error


@contextmanager
def atomic(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name that replaces `path`, or the file it links to, when the block succeeds."""
    _require_replaceable(Path(path))
    target = Path(path).resolve()
    with atomic_folder(target.parent) as scratch:
        draft = scratch / Path(path).name
        yield draft
        if draft.name != target.name:
            draft.rename(scratch / target.name)


def _require_replaceable(target: Path) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is a folder or a device, not a file. Name another place for the output.")


def _publish(scratch: Path, folder: Path) -> None:
    """Whatever can fail comes before the first rename, so that new files do not end up among old ones."""
    moves = {path: folder / path.relative_to(scratch) for path in sorted(scratch.rglob("*")) if path.is_file()}
    for draft, target in moves.items():
        with draft.open("rb") as stream:
            os.fsync(stream.fileno())  # A full disk may show only here.
        _require_replaceable(target)
        if target.exists():
            shutil.copymode(target, draft)  # A file that its owner has made private stays so.
    for target in moves.values():
        target.parent.mkdir(parents=True, exist_ok=True)
    for draft, target in moves.items():
        draft.replace(target)
