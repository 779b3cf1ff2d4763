"""A fit's state on disk, from which the same fit goes on as if it had never stopped."""

import hashlib
import logging
import shutil
import time
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from phenomix import _kernel
from phenomix.io.output import atomic

Folder = str | PathLike[str] | None
INTERVAL = 10.0  # Seconds, at the least.
OVERHEAD = 0.02  # The most of a fit's time that goes on saving.


class Checkpoint:
    """One file in `folder`, named by a digest of the code and of `inputs`, so no other fit can pick it up."""

    def __init__(self, folder: Folder, inputs: Iterable[Any]) -> None:
        self.path = None if folder is None else Path(folder, f"{_digest(inputs)}.sweeps.npz")
        self.next_time = time.monotonic() + INTERVAL

    def read(self) -> dict[str, Any] | None:
        if self.path is None or not self.path.exists():
            return None
        try:
            with self.path.open("rb") as stream, np.load(stream) as arrays:
                return dict(arrays)
        except (zipfile.BadZipFile, ValueError, EOFError):
            logging.getLogger(__name__).warning("%s is damaged, so the fit starts again.", self.path)
            return None

    def due(self) -> bool:
        return self.path is not None and time.monotonic() >= self.next_time

    def write(self, arrays: dict[str, Any]) -> None:
        assert self.path is not None
        began = time.monotonic()
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)  # It has a row for each patient, though no ids.
        with atomic(self.path) as draft:
            np.savez(draft, **arrays)
        now = time.monotonic()
        self.next_time = now + max(INTERVAL, (now - began) / OVERHEAD)


def remove_checkpoints(folder: Folder) -> None:
    """Remove what a finished fit and any broken one left, and then the folder unless it holds something else."""
    if folder is None:
        return
    for path in Path(folder).glob("*.sweeps.npz"):
        path.unlink()
    for draft in Path(folder).glob(".phenomix-*"):
        shutil.rmtree(draft)
    with suppress(OSError):
        Path(folder).rmdir()


def _digest(inputs: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for code in [Path(_kernel.__file__), *sorted(Path(__file__).parent.glob("*.py"))]:
        digest.update(code.read_bytes())
    for item in inputs:
        digest.update(repr(getattr(item, "shape", item)).encode())
        if isinstance(item, np.ndarray):
            digest.update(np.ascontiguousarray(item).ravel().data)
    return digest.hexdigest()[:32]
