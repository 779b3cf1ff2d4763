"""A fit's finished steps on disk, from which the same fit goes on as if it had never stopped.

A step is a function whose result is arrays and numbers, never ids or words. It must draw from no random stream but its
own, and its result must not be changed afterwards, since it may still be waiting to be written.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from phenomix import _kernel
from phenomix.io.errors import InputError
from phenomix.io.scratch import remove_leftovers
from phenomix.models.store import Stored, load, save

log = logging.getLogger(__name__)

Folder: TypeAlias = "str | PathLike[str] | Checkpoint | None"
T = TypeVar("T")

SUFFIX = ".step"
# These were chosen with benchmarks/scale.py, so that a kill loses about a tenth of a fit of ten seconds.
INTERVAL = 0.4  # Seconds between saves, at the least.
AT_RISK = 0.03  # Or this share of the time so far, if that is longer.
OVERHEAD = 0.15  # Or longer still, if saving would take more than about this share of the time.


class Checkpoint:
    """A place in `folder`, named by a digest of the code and of `inputs`, so that no other fit can pick it up.

    For a part of a larger fit, `folder` is that fit's checkpoint. With None, nothing is kept.
    """

    def __init__(self, folder: Folder = None, inputs: Iterable[Any] = ()) -> None:
        self._files: _Files | None = None
        self._name = ""
        if isinstance(folder, Checkpoint):
            if folder._files:
                self._files, self._name = folder._files, f"{folder._name}.{_digest(inputs)}"
        elif folder is not None:
            self._files, self._name = _Files(Path(folder)), _digest([_source_code(), *inputs])

    def within(self, *inputs: Any) -> "Checkpoint":
        return Checkpoint(self, inputs)

    def step(self, name: Any, compute: Callable[[], T]) -> T:
        """What `compute` gave in the broken fit, or gives now. Once saved, it replaces the steps `within(name)`."""
        if self._files is None:
            return compute()
        place = self.within(name)._name
        result = self._files.read(place)
        if result is None:
            result = compute()
            self._files.add(place, result)
        return result

    def read(self) -> dict[str, Any] | None:
        """The state of a loop, as `write` last left it."""
        return self._files.read(self.within("state")._name) if self._files else None

    def due(self) -> bool:
        return self._files is not None and self._files.due()

    def write(self, state: dict[str, Any]) -> None:
        assert self._files is not None
        self._files.add(self.within("state")._name, state, now=True)


NO_CHECKPOINT = Checkpoint()


@dataclass
class SavedStep(Stored):
    result: Any


class _Files:
    """A file for each step, in the format of a model. Results wait in memory until a save is due."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, threading.Lock()
        self.saved = {path.stem for path in folder.glob(f"*{SUFFIX}")}
        self.waiting: dict[str, Any] = {}
        self.durations = [0.0]  # Of each save. The first is often the slowest, so it does not stand alone.
        self.resumed = False
        self.began = time.monotonic()
        self.next_time = self.began + INTERVAL

    def due(self) -> bool:
        return time.monotonic() >= self.next_time

    def read(self, name: str) -> Any:
        if name not in self.saved:
            return self.waiting.get(name)
        try:
            result = load(self._path(name)).result
        except InputError:
            log.warning("%s is damaged, so that step of the fit is repeated.", self._path(name))
            return None
        if not self.resumed:
            log.info("Resuming from the checkpoint in %s.", self.folder)
            self.resumed = True
        return result

    def add(self, name: str, result: Any, now: bool = False) -> None:
        with self.lock:
            self.waiting = {other: value for other, value in self.waiting.items() if not other.startswith(name)}
            self.waiting[name] = result
            if now or self.due():
                self._save()

    def _save(self) -> None:
        began = time.monotonic()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)  # It has a row for each patient, though no ids.
        for name, result in self.waiting.items():
            save(SavedStep(result), self._path(name))
            replaced = {other for other in self.saved if other.startswith(f"{name}.")}
            self.saved = self.saved - replaced | {name}
            for other in replaced:
                self._path(other).unlink(missing_ok=True)  # Another fit may have finished in this folder.
        self.waiting = {}
        now = time.monotonic()
        self.durations.append(now - began)
        usual = float(np.quantile(self.durations, 0.5, method="lower"))  # One slow write puts no more work at risk.
        self.next_time = now + max(INTERVAL, AT_RISK * (now - self.began), usual / OVERHEAD)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}{SUFFIX}"


def remove_checkpoints(folder: Folder) -> None:
    """Remove what a finished fit and any broken one left, and then the folder unless it holds something else.

    A part of a larger fit leaves that to the whole.
    """
    if folder is None or isinstance(folder, Checkpoint):
        return
    for pattern in (f"*{SUFFIX}", "*.sweeps.npz"):  # The second is version 0.1's, and has rows of patients too.
        for path in Path(folder).glob(pattern):
            path.unlink(missing_ok=True)
    remove_leftovers(Path(folder))
    with suppress(OSError):
        Path(folder).rmdir()


def _source_code() -> list[bytes]:
    """What turns a fit's inputs into its steps: the kernel, the models, and the encoder with its glossary."""
    kernel = Path(_kernel.__file__)
    package = Path(__file__).parents[2]
    paths = [path for part in ("models", "text") for path in sorted((package / part).rglob("*.*"))]
    return [path.read_bytes() for path in (kernel, *paths) if "__pycache__" not in path.parts]


def _digest(inputs: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in _as_bytes(list(inputs)):
        digest.update(part)
    return digest.hexdigest()[:20]


def _as_bytes(item: Any) -> Iterator[bytes | memoryview]:
    """All that sets `item` apart. The `repr` of an array or a table would leave out its middle."""
    parts: Iterable[Any] = ()
    match item:
        case bytes():
            yield item
        case np.ndarray():
            yield repr((item.shape, item.dtype)).encode()
            yield np.ascontiguousarray(item).ravel().data
        case pd.DataFrame():
            parts = list(item.columns), pd.util.hash_pandas_object(item).to_numpy()
        case pd.Series() | pd.Index():
            parts = (item.to_frame(),)
        case Mapping():
            parts = item.items()
        case list() | tuple():
            parts = len(item), *item
        case _ if issparse(item):
            parts = item.shape, item.indptr, item.indices, item.data
        case _:
            yield f"{item!r},".encode()
    for part in parts:
        yield from _as_bytes(part)
