"""Progress: a bar on a terminal, and a line a minute in a log."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

BAR_DELAY = 1.0  # Seconds. Quicker work needs no bar.
LINE_INTERVAL = 60.0  # Seconds: often enough to see that a job lives, and 1,440 lines a day.


class _Bar(tqdm):
    pass


_Bar.set_lock(threading.RLock())  # tqdm's own also serves other processes, and takes 10 ms to make.


class _Lines(_Bar):
    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None:  # Otherwise tqdm is wiping its bar.
            print(self, file=sys.stderr, flush=True)
        return False


def progress(
    what: str,
    items: Iterable[Any] | None = None,
    *,
    unit: str,
    total: int | None = None,
    initial: int = 0,
    show: bool = True,
) -> tqdm:
    """Iterate over it if there are `items`; otherwise enter it with `with` and call `update()`."""
    shared = {"total": total, "initial": initial, "unit": f" {unit}", "disable": not show, "leave": False}
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        return _Bar(items, what, delay=BAR_DELAY, **shared)
    return _Lines(items, what, delay=LINE_INTERVAL, mininterval=LINE_INTERVAL, miniters=1, ncols=0, **shared)
