import os
import resource
import signal
import stat
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from phenomix import InputError
from phenomix.cli.main import main
from phenomix.io.output import atomic, atomic_folder, require_folder, require_writable
from phenomix.io.tables import read_table, write_table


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


SCORES = pd.DataFrame({"gout": [0.25, 1.0], "asthma": [1.0, 0.0]}, pd.Index(["a", "b"], name="patient_id"))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "columns",
    [
        {"gout": [None, None]},
        {"gout": ["1", "0"]},
        {"gout": [1.0, None]},
        {"gout": ["Yes", "?"], "notes": ["tophi", None]},
        {"gout": ["y", "see me"], "birth_date": ["1950-01-01", "1960-01-01"]},
        {"condition": ["gout", "gout"], "label": ["1", "unsure"]},
    ],
)
def test_a_sheet_is_never_replaced_whatever_its_name(tmp_path, columns, suffix):
    write_table(pd.DataFrame(columns, SCORES.index), path := tmp_path / f"anything{suffix}")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="review sheet"):
        require_writable(path)
    with pytest.raises(InputError, match="review sheet"):
        write_table(SCORES, path)
    with pytest.raises(InputError, match="review sheet"), atomic_folder(tmp_path) as draft:
        write_table(SCORES, draft / "another.csv"), write_table(SCORES, draft / path.name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_sheet_that_cannot_be_read_is_kept_too(tmp_path, encoding):
    (path := tmp_path / "s.csv").write_text("patient_id;gout;notes\na;1;Ménière\n", encoding)
    with pytest.raises(InputError, match="review sheet"):
        require_writable(path)


@pytest.mark.parametrize("name", ["check.key.parquet", "renamed"])
def test_a_key_is_never_replaced(tmp_path, name):
    pd.DataFrame({"score": [0.5], "stratum": 0, "place": 1, "label": np.nan}).to_parquet(tmp_path / name)
    with pytest.raises(InputError, match="key of a review sheet"):
        write_table(SCORES, tmp_path / name)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize(
    "table",
    [
        SCORES,
        SCORES[[]].assign(score=1.0, basis="chart"),
        SCORES[[]].assign(condition="gout", probability=1.0, onset=None, lower=None, upper=None),
        SCORES[[]].assign(sex="F", birth_date=None, age=None),
        SCORES[:0],
    ],
)
def test_other_outputs_are_replaced(tmp_path, table, suffix):
    write_table(table, path := tmp_path / f"t{suffix}")
    require_writable(path)
    write_table(pd.DataFrame({"new": [2]}), path)
    assert list(read_table(path)) == ["new"]


def test_a_write_protected_file_is_kept_even_from_root(write):
    (path := write("t.csv", "old")).chmod(0o444)
    for attempt in (require_writable, partial(write_table, SCORES), lambda _: require_folder(path.parent, ["t.csv"])):
        with pytest.raises(InputError, match="write-protected"):
            attempt(path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o640), (0o000, 0o660), (0o077, 0o600)])
def test_a_new_file_is_closed_to_others(tmp_path, umask, mode):
    usual = os.umask(umask)
    try:
        write_table(SCORES, tmp_path / "t.csv")
    finally:
        os.umask(usual)
    assert stat.S_IMODE((tmp_path / "t.csv").stat().st_mode) == mode


def test_a_replaced_file_keeps_its_mode_and_group_and_is_dated_now(write):
    groups = [4] if os.getuid() == 0 else [group for group in os.getgroups() if group != os.getgid()]
    if not groups:
        pytest.skip("This user has one group")
    (path := write("t.csv", "old")).chmod(0o644)
    os.chown(path, -1, groups[0]), os.utime(path, (0, 0))
    write_table(SCORES, path)
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o644, groups[0])
    assert path.stat().st_mtime > 0


def test_ctrl_c_between_renames_waits_for_the_last(write, tmp_path, monkeypatch):
    write("a", "old"), write("b", "old")
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path) as draft:
        (draft / "a").write_text("new"), (draft / "b").write_text("new")
    assert list(contents(tmp_path).values()) == [b"new", b"new"]


@pytest.mark.parametrize(
    "command",
    [
        "fit IN --labels IN",
        "predict IN IN",
        "next-charts IN IN",
        "report IN",
        "select IN --ppv 0.8",
        "validate --reviewed IN",
        "onset IN IN",
    ],
)
@pytest.mark.parametrize(
    ("output", "message"), [("sheet.csv", "review sheet"), (".", "is a folder"), ("sheet.csv/t.csv", "not a folder")]
)
def test_every_command_checks_its_output_before_it_reads_anything(write, tmp_path, command, output, message):
    write("sheet.csv", "patient_id,gout\na,1\n")
    arguments = [str(write("junk", "")) if word == "IN" else word for word in command.split()]
    assert message in CliRunner().invoke(main, [*arguments, "-o", str(tmp_path / output)]).output
