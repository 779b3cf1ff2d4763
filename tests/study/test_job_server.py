"""A job that is handed to the preloaded server behaves as if it had run by itself."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from phenomix.cli.job import ADDRESS
from phenomix.cli.job_server import job_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the server.")


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def server():
    with job_server():
        address = Path(os.environ[ADDRESS])
        eventually(address.exists)
        yield address
    assert not address.parent.exists()


def start(folder, arguments, threads=1):
    command = [sys.executable, "-X", "importtime", "-m", "phenomix.cli.job", *arguments.split()]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True)


def test_a_job_on_one_thread_imports_nothing_and_writes_the_same_file(server, tmp_path):
    for threads in (1, 2):
        job = start(
            tmp_path, f"study bars ss3m --percent 5 --patients 50 --seeds 1 --sweeps 4 -o {threads}.npy", threads
        )
        assert ("numpy" in job.communicate()[1]) == (threads == 2) and job.returncode == 0
    assert (tmp_path / "1.npy").read_bytes() == (tmp_path / "2.npy").read_bytes()


def test_a_failure_reaches_the_jobs_own_log_and_status(server, tmp_path):
    job = start(tmp_path, "study accuracy absent.csv -o .")
    assert "'absent.csv' does not exist" in job.communicate()[1] and job.returncode == 2


def n_processes(folder):
    return sum(path.resolve() == folder for path in Path("/proc").glob("[0-9]*/cwd") if os.access(path, os.R_OK))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_a_job_stops_its_fork_quietly(server, tmp_path, number):
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("A shell's background jobs ignore Ctrl-C.")
    job = start(tmp_path, "study bars ss3m --percent 5 --patients 1000 --seeds 9999 -o never.npy")
    eventually(lambda: n_processes(tmp_path) == 2)
    time.sleep(0.5)  # For the command to begin.
    job.send_signal(number)
    log = job.communicate(timeout=120)[1]  # The fork holds the pipe until it ends.
    assert job.returncode != 0 and "Traceback" not in log and not list(tmp_path.iterdir())


def test_a_client_that_is_stopped_before_it_sends_its_job_leaves_no_traceback(capfd, monkeypatch):
    monkeypatch.setenv(ADDRESS, "")  # So that the address of the other tests' server comes back.
    with job_server(), socket.socket(socket.AF_UNIX) as client:
        eventually(lambda: client.connect_ex(os.environ[ADDRESS]) == 0)
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b""
    assert capfd.readouterr().err == ""
