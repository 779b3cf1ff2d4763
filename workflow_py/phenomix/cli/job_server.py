"""A process that has imported the workflow's libraries, and forks to run each job that `job` hands it.

Its socket is a file in a folder that only this user can open. It ends with Snakemake, and a fork ends with its job.
"""

import gc
import json
import os
import select
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

from phenomix.cli.job import ADDRESS, STREAMS
from phenomix.io.scratch import scratch_folder

# What several jobs use. None may start threads that it needs later, as DuckDB does, since a fork would lack them.
PRELOADED = (
    "jinja2",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "phenomix.cli.study",
    "phenomix.models.phenotyper.model",
    "phenomix.models.topics.ss3m",
    "phenomix.study.ss3m.cell",
    "pyarrow.csv",
    "pyarrow.parquet",
    "sklearn.ensemble",
    "sklearn.feature_extraction.text",
    "sklearn.linear_model",
    "sklearn.neighbors",
)
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
LONGEST_ADDRESS = 107  # Bytes, on Linux.


@contextmanager
def job_server() -> Iterator[None]:
    """Within this, the jobs that this process starts can find a server. Only on Linux is it safe to fork one."""
    with scratch_folder() as folder:
        address = str(folder / "jobs")
        if sys.platform != "linux" or len(os.fsencode(address)) > LONGEST_ADDRESS:
            yield
            return
        with subprocess.Popen(
            [sys.executable, "-m", __name__, address], stdin=subprocess.PIPE, env=os.environ | ONE_THREAD
        ):
            os.environ[ADDRESS] = address
            try:
                yield
            finally:
                del os.environ[ADDRESS]


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    max_children = request_queue_size = 4096  # Snakemake decides how many jobs run at once.


class _Job(socketserver.StreamRequestHandler):
    """Runs in the fork."""

    server: _Server

    def handle(self) -> None:
        self.server.socket.close()
        _, streams, _, _ = socket.recv_fds(self.request, 1, len(STREAMS))
        if not (line := self.rfile.readline()):  # The client was stopped as it began.
            return
        for theirs, ours in zip(streams, STREAMS, strict=True):
            os.dup2(theirs, ours)
        job = json.loads(line)
        os.chdir(job["folder"])
        os.environ.clear()
        os.environ.update(job["environment"])
        tempfile.tempdir = None
        threading.Thread(target=self._stop_with_client, daemon=True).start()
        status = _run(job["arguments"])
        sys.stdout.flush()
        with suppress(BrokenPipeError):  # The client was killed.
            self.wfile.write(bytes([status]))

    def _stop_with_client(self) -> None:
        self.request.recv(1)
        os.kill(os.getpid(), signal.SIGTERM)


def _run(arguments: list[str]) -> int:
    from phenomix.cli.main import main

    try:
        main(arguments, prog_name="phenomix")
    except SystemExit as end:
        return int(end.code or 0)
    except Exception:
        traceback.print_exc()
    return 1


def _serve(address: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C a fork ends with its client, and this with Snakemake.
    gc.disable()
    for module in ("phenomix.cli.main", *PRELOADED):
        if select.select([sys.stdin], [], [], 0)[0]:  # It can be read only once Snakemake has gone.
            return
        import_module(module)
    gc.freeze()  # A search for garbage would make each fork copy every page.
    gc.enable()
    with _Server(address, _Job) as server:
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            server.handle_request()
            server.collect_children()


if __name__ == "__main__":
    _serve(sys.argv[1])
