"""Outputs that appear whole or not at all, and never in place of something that cannot be made again."""

import errno
import hashlib
import logging
import os
import shutil
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from phenomix.io.errors import InputError
from phenomix.io.scratch import NO_ROOM, PREFIX, remove_leftovers, scratch_folder

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ELSEWHERE = "Name another place for the output."


def require_writable(path: str | PathLike[str]) -> None:
    """Refuse, before any work, a file that could not or may not be written."""
    _require_replaceable(Path(path))
    _require_no_review(Path(path))
    require_folder(Path(path).resolve().parent)


def require_folder(folder: str | PathLike[str], files: Iterable[str] = (), labels: Iterable[str] = ()) -> None:
    """Refuse, before any work, a folder in which these `files` and tables of `labels` could not be written."""
    with _drafting(Path(folder).absolute()) as draft:
        (draft / "trial").write_bytes(b"\0")
    for name in files:
        _require_replaceable(Path(folder, name))
        _require_no_review(Path(folder, name))
    for name in labels:
        _require_replaceable(Path(folder, name))
    remove_leftovers(Path(folder).absolute().parent)  # Where a run works if the folder is still to be made.


@contextmanager
def atomic_folder(folder: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` only once all are written. Other files there stay."""
    folder = Path(folder).absolute()
    with _drafting(folder) as draft:
        yield draft
        _publish(draft, folder)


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


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    # Renaming is atomic only within a file system, so the draft lives at the nearest place that exists.
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file or a broken link, not a folder. {ELSEWHERE}")
    draft = None
    try:
        with scratch_folder(nearest) as draft:
            yield draft
    except OSError as error:
        denied = draft is None or (error.errno in (errno.EACCES, errno.EROFS) and PREFIX in str(error.filename))
        if not (denied or error.errno in NO_ROOM) or PREFIX in str(folder):  # A draft's own output words the error.
            raise
        cause = os.strerror(error.errno or 0).lower()
        raise OSError(f"Cannot write in {folder}: {cause}. Mend that, or name another place for the output.") from error


def _require_replaceable(target: Path) -> None:
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{target} is a folder or a device, not a file. {ELSEWHERE}")
    # A rename asks only the folder's permission, and root may write anything, so look at the file's own mode.
    if not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise InputError(f"{target} is write-protected. Make it writable, or name another place for the output.")


def _require_no_review(target: Path, draft: Path | None = None) -> None:
    """Answers give way only to answers, and whoever writes those has checked that none is lost."""
    if not target.is_file():
        return
    from phenomix.io.reviews import is_key, is_sheet

    if is_key(target):
        raise InputError(f"{target} is the key of a review sheet, and is never replaced. {ELSEWHERE}")
    if is_sheet(target) and not (draft and is_sheet(draft)):
        raise InputError(f"{target} exists and is a review sheet or holds labels, so it is never replaced. {ELSEWHERE}")


def _publish(scratch: Path, folder: Path) -> None:
    """Whatever can fail comes before the first rename, so that new files do not end up among old ones."""
    moves = {path: folder / path.relative_to(scratch) for path in sorted(scratch.rglob("*")) if path.is_file()}
    for draft, target in moves.items():
        with draft.open("rb") as stream:
            os.fsync(stream.fileno())  # A full disk may show only here.
        _require_replaceable(target)
        _require_no_review(target, draft)
        _set_access(draft, target)
    for target in moves.values():
        target.parent.mkdir(parents=True, exist_ok=True)
    with _uninterrupted():
        for draft, target in moves.items():
            draft.replace(target)


def _set_access(draft: Path, target: Path) -> None:
    """A new file is closed to all but its owner and group. A replaced one is open to just those who could open it."""
    if not target.exists():
        with suppress(PermissionError):  # A file system without modes, such as a Windows share.
            draft.chmod(draft.stat().st_mode & ~stat.S_IRWXO)
        return
    old = target.stat()
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):  # Only root gives a file away, and only a group's members give it one.
            os.chown(draft, owner, group)
    shutil.copystat(target, draft)  # With any access control list, which the mode alone would misstate.
    os.utime(draft)
    if draft.stat().st_gid != old.st_gid:
        draft.chmod(old.st_mode & ~stat.S_IRWXG)
        log.warning("You are not in the group of %s, so the new file is closed to its group.", target)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and the like until the block ends. Python runs their handlers in the main thread alone."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: held.append(number)) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
