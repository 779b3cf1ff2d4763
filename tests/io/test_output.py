import os
import resource
import stat
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from phenomix import InputError
from phenomix.io.output import atomic, atomic_folder
from phenomix.io.tables import write_table


@contextmanager
def room_for(n_bytes):
    """The kernel fails any write past this size, as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_a_full_disk_leaves_the_earlier_table(write, tmp_path, name):
    path, before = write(name, "old"), contents(tmp_path)
    with pytest.raises(OSError, match=f"Cannot write in {tmp_path}"), room_for(2000):
        write_table(pd.DataFrame({"p": np.random.default_rng(0).random(1000)}), path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("room", [100, 20_000])
def test_a_full_disk_leaves_the_earlier_folder(write, run, tmp_path, room):
    write("in/events.csv", [["patient_id", "source", "token"], *([i, "labs", "a"] for i in range(2000))])
    write("in/labels.csv", "patient_id,a\n1,1\n")
    run("events")
    before = contents(tmp_path)
    with pytest.raises(OSError, match=f"Cannot write in {tmp_path}/out:"), room_for(room):
        run("events", seed=1)
    assert contents(tmp_path) == before


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "new/t.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not contents(tmp_path)


def test_no_file_moves_unless_all_can(write, tmp_path):
    write("a", "old"), write("b/kept", "old")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="b is a folder"), atomic_folder(tmp_path) as draft:
        (draft / "a").write_text("new"), (draft / "b").write_text("new")
    assert contents(tmp_path) == before


def test_a_private_file_stays_private_and_a_link_a_link(write, tmp_path):
    (target := write("safe/scores", "old")).chmod(0o600)
    (link := tmp_path / "t.csv").symlink_to(target)
    write_table(pd.DataFrame({"p": [1]}), link)
    assert link.is_symlink() and target.read_text() == "p\n1\n"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize(("name", "message"), [("pipe", "not a file"), ("file/t.csv", "not a folder")])
def test_an_unfit_place_is_refused_before_any_work(write, tmp_path, name, message):
    write("file", ""), os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=message), atomic(tmp_path / name):
        pytest.fail("The block ran.")
