"""Starting and stopping: one server to a folder, on loopback, with its trainer."""

import fcntl
import logging
import os
import re
import secrets
import socket
import subprocess
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import waitress

from phenomix.app import trainer
from phenomix.app.desk import Desk
from phenomix.app.display import Displays
from phenomix.app.study import ADDRESS, Study
from phenomix.app.views import Site, create_app
from phenomix.charts.record import Records
from phenomix.io.errors import InputError
from phenomix.records.cohort import Cohort

log = logging.getLogger(__name__)

LOCK = "study.lock"
FIRST_FIT_SECONDS = 35  # From the start. If the first fit takes longer, the review begins with random charts.
POLL_SECONDS = 0.1
# A request gives way to the thread that prepares charts at each query, and by default then waits 5 ms for its turn.
SWITCH_SECONDS = 0.0002


@contextmanager
def running_at(folder: Path) -> Iterator[str | None]:
    """The address at which another run serves this folder. If it is None, the folder is ours within the block."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield _address(folder)
            return
        (folder / ADDRESS).unlink(missing_ok=True)
        try:
            yield None
        finally:
            (folder / ADDRESS).unlink(missing_ok=True)


def _address(folder: Path) -> str:
    with suppress(OSError):
        if found := re.search(r'url=([^"]+)', (folder / ADDRESS).read_text(encoding="utf-8")):
            return found[1]
    raise InputError(f"Another `phenomix review` has {folder} open. Use the address that it prints, or stop it.")


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Port {port} is in use or not allowed. Give another --port, or none.") from error


def serve(
    study: Study,
    events: Path,
    cohort: Cohort,
    listener: socket.socket,
    reviewer: str,
    threads: int,
    started: float,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted. `announce` gets the address once a chart is ready. `started` is by `time.monotonic`."""
    with ExitStack() as stack:
        process = None
        if not study.store["rounds"]:
            process = stack.enter_context(trainer.start(study.folder, events, threads))
        site = Site(study, Desk(study, cohort.patients), Displays(study, Records(cohort)), events, reviewer)
        if process:
            _await_first_fit(study, process, started + FIRST_FIT_SECONDS)
            threading.Thread(target=_watch, args=(site, process), daemon=True).start()
        site.look_ahead(reviewer)
        sys.setswitchinterval(SWITCH_SECONDS)

        token = secrets.token_urlsafe(24)
        logging.getLogger("waitress").setLevel(logging.ERROR)
        # So high a limit keeps a long note from being spooled to a temporary file.
        server = waitress.create_server(create_app(site, token), sockets=[listener], outbuf_overflow=2**30)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        with open(study.folder / ADDRESS, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">\n')
        announce(address)
        server.run()


def open_browser(folder: Path) -> None:
    """By way of a private file, since other users can read a browser's command line."""
    has_screen = sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
    if has_screen:  # Without one, a text browser would take over the terminal.
        threading.Thread(target=webbrowser.open, args=[(folder / ADDRESS).resolve().as_uri()]).start()


def _await_first_fit(study: Study, process: "subprocess.Popen[bytes]", deadline: float) -> None:
    while not study.store.last_fit()[0] and time.monotonic() < deadline:
        if failure := study.store["failure"] or (process.poll() is not None and "The model could not be fitted."):
            raise InputError(failure)
        time.sleep(POLL_SECONDS)
    fit, summary = study.store.last_fit()
    if summary and fit == 1 and not study.words:  # A later warning may quote a word from a chart.
        for warning in summary["warnings"]:
            log.warning("%s", warning)


def _watch(site: Site, process: "subprocess.Popen[bytes]") -> None:
    store = site.study.store
    while process.poll() is None and not store.last_fit()[0]:
        time.sleep(POLL_SECONDS)
    if process.poll() is None:
        site.look_ahead(site.reviewer)  # The first model has its own picks and marks, so the prepared charts are stale.
    if process.wait():
        failure = "The model's process has stopped, perhaps for lack of memory. Start `phenomix review` again."
        store["failure"] = failure
        log.error("%s Every answer is kept.", failure)
