"""Signals, kills, and running out of memory or room."""

import errno
import os
import signal
import subprocess
import sys

import click
import pytest

from phenomix import InputError
from phenomix.cli.failures import guarded
from phenomix.io import memory, progress
from phenomix.io.output import atomic, require_writable
from phenomix.io.scratch import remove_leftovers, scratch_folder

WORK = """
import time
from phenomix.cli.failures import guarded
from phenomix.io.output import atomic
from phenomix.io.scratch import scratch_folder

def sorted_events():
    with scratch_folder() as scratch:
        (scratch / "events").write_text("private")
        yield

with guarded(), atomic("out/scores.csv") as draft:
    next(events := sorted_events())
    draft.write_text("half")
    print(flush=True)
    time.sleep(60)
"""


@pytest.fixture
def working(tmp_path, monkeypatch):
    """A run that is half way, with a draft beside its output and a copy of the events in TMPDIR."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    defaults = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    with subprocess.Popen([sys.executable, "-c", defaults + WORK], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.kill()


def files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def run_again(folder):
    with guarded():
        require_writable(folder / "out/scores.csv")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cleans_up(working, tmp_path, number):
    working.send_signal(number)
    assert working.wait() == 128 + number
    assert list(tmp_path.rglob("*")) == [tmp_path / "tmp"]


def test_a_later_run_removes_what_a_kill_left_and_nothing_of_a_live_run(working, tmp_path):
    run_again(tmp_path)
    assert files(tmp_path) == ["events", "scores.csv"]
    working.kill(), working.wait()
    (tmp_path / "out").mkdir()
    run_again(tmp_path)
    assert not files(tmp_path)


def test_another_machines_folder_goes_only_when_long_idle_and_a_users_never(write, tmp_path):
    theirs, users = write(".phenomix-00000000-abcdefgh/a", ""), write(".phenomix-my-settings/b", "")
    remove_leftovers(tmp_path)
    assert files(tmp_path) == ["a", "b"]
    for path in (theirs, theirs.parent, users, users.parent):
        os.utime(path, (0, 0))
    remove_leftovers(tmp_path)
    assert files(tmp_path) == ["b"]


def test_a_full_temporary_folder_is_not_blamed_on_the_output(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(OSError, match=f"{tmp_path} is full. Set TMPDIR"), atomic(tmp_path / "o"), scratch_folder():
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    "error",
    [MemoryError(), OSError(errno.ENOMEM, ""), ImportError("a.so: failed to map segment from shared object")],
)
def test_out_of_memory_is_named(error):
    with pytest.raises(click.ClickException, match="out of memory"), guarded():
        raise error


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        ("0::/", "", ("memory.max", "memory.current", "inactive_file")),
        ("4:memory:/hidden/id", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")),
    ],
)
def test_the_memory_check_sees_a_cgroups_cap(write, tmp_path, monkeypatch, membership, folder, names):
    monkeypatch.setattr(memory, "MEMBERSHIP", write("cgroup", f"1:cpu:/\n{membership}\n"))
    monkeypatch.setattr(memory, "CGROUPS", tmp_path / "groups")
    write("groups/job/step/memory.max", "max\n")
    write(f"groups/{folder}/{names[0]}", "500000000\n"), write(f"groups/{folder}/{names[1]}", "400000000\n")
    write(f"groups/{folder}/memory.stat", f"anon 5\n{names[2]} 100000000\n")
    memory.require_memory(0.2e9, "")
    with pytest.raises(InputError, match=r"0\.3 GB of memory, and 0\.2 GB is free under the memory cap"):
        memory.require_memory(0.3e9, "")


def test_the_memory_check_sees_a_slurm_jobs_cap(monkeypatch):
    monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "10"), monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    with pytest.raises(InputError, match="Slurm job"):
        memory.require_memory(30e6, "")


def test_a_log_gets_no_bar_but_a_line_now_and_then(capsys, monkeypatch):
    assert sum(progress.progress("Adding", range(1000), unit="numbers")) == 499_500
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "LINE_INTERVAL", 1e-9)
    list(progress.progress("Adding", range(2), unit="numbers"))
    first, second = capsys.readouterr().err.removesuffix("\n").split("\n")
    assert "1/2" in first and "2/2" in second and "\r" not in first + second
