"""Private working folders, which go when the work ends, or with a later run if this one is killed.

A run holds a lock on each of its folders, and the kernel releases it however the run ends. A shared file system may
not show one machine's locks to another, so a folder's name says which machine made it.
"""

import errno
import fcntl
import hashlib
import logging
import os
import platform
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)

PREFIX = ".phenomix-"
NAME = re.compile(rf"{re.escape(PREFIX)}(?:([0-9a-f]{{8}})-)?\w{{8}}")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
ABANDONED = 24 * 3600  # Seconds without a write, after which another machine's folder counts as left behind.


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that only this user can open, in `parent` or else in the temporary folder."""
    place = temporary_folder() if parent is None else parent
    remove_leftovers(place)
    try:
        with ExitStack() as stack:
            while True:  # Until it is locked, another run may take it for a leftover.
                made = tempfile.TemporaryDirectory(prefix=f"{PREFIX}{_machine()}-", dir=place)
                folder = Path(made.name)
                with suppress(OSError):  # A file system without locks gives none to that other run either.
                    stack.enter_context(_locked(folder, fcntl.LOCK_EX))
                stack.enter_context(made)
                if folder.exists():
                    break
            yield folder
    except OSError as error:
        if parent is not None or error.errno not in NO_ROOM:
            raise
        raise OSError(f"The temporary folder {place} is full. Set TMPDIR to a folder with more room.") from error


def temporary_folder() -> Path:
    """TMPDIR even if it is full, when `tempfile` would put patients' data somewhere else without a word."""
    named = os.environ.get("TMPDIR", "")
    return Path(named if named and Path(named).is_dir() else tempfile.gettempdir()).absolute()


def remove_leftovers(parent: Path) -> None:
    """Remove this user's working folders in `parent` whose runs were killed."""
    for folder in parent.glob(f"{PREFIX}*"):
        name = NAME.fullmatch(folder.name)
        with suppress(OSError):  # It is in use, or has just gone.
            if not name or folder.lstat().st_uid != os.getuid():
                continue
            with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                contents = list(folder.rglob("*"))
                idle = time.time() - max(path.lstat().st_mtime for path in (folder, *contents))
                if name[1] == _machine() or idle > ABANDONED:
                    shutil.rmtree(folder)
                    if contents:
                        log.info("Removed %s, which a killed run had left.", folder)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@cache
def _machine() -> str:
    """Containers on one kernel see each other's locks under different host names, so Linux's boot id comes first."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return hashlib.sha256((boot.read_text() if boot.exists() else platform.node()).encode()).hexdigest()[:8]
