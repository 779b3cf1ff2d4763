"""Which files in a folder make up a table, so that each is read once, and which files were not read at all."""

import logging
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

from phenomix.io.errors import InputError
from phenomix.io.scratch import PREFIX

log = logging.getLogger(__name__)

SUFFIXES = (".parquet", ".csv", ".csv.gz", ".tsv", ".tsv.gz", ".xlsx")  # The first is read, if a file has several.
ENDING = r"(\.(snappy|zstd|gzip|gz|lz4))?\.parquet|\.(csv|tsv|txt|psv)(?P<piece>\.\d+)?(\.gz)?|\.xlsx"
# What warehouses put after a table's name: _000000000001, _0_2_0, 0001_part_00, -00001-of-00008, .part3.
SHARD = r"([-_. ]*((part|shard|chunk|batch|of)[-_. ]*)?\d++)+"
DAY = r"(?<!\d)(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d(?!\d)"
COPY = r"( ?\(\d+\)|[-_ ]+copy( ?\(?\d+\)?)?)(?=\.)"  # As browsers and file managers name one.
NAMES_SHOWN = 30


def find_files(folder: Path, name: str, depth: int = 2) -> list[Path]:
    """A table's file, its numbered shards, or the files in a folder of its name, as near to `folder` as they are."""
    places = [folder]
    for _ in range(depth + 1):
        entries = {place: _entries(place) for place in places}
        found = [files for listed in entries.values() if (files := _table_among(listed, name))]
        if len(found) > 1:
            first, second = found[0][0], found[1][0]
            raise InputError(f"{folder} holds {name} twice: {first} and {second}. Name a folder with one extract.")
        if found:
            return found[0]
        places = _distinct([entry for listed in entries.values() for entry in listed if entry.is_dir()])
    return []


def files_under(folder: Path, ending: str = "|".join(map(re.escape, SUFFIXES))) -> list[Path]:
    """The files at any depth with such an ending, but for hidden and temporary ones, copies and second links."""
    files = [path for path in _walk(folder, hidden=False) if re.search(f"({ending})$", path.name, re.IGNORECASE)]
    present = set(files)
    originals = [
        path
        for path in files
        if (original := path.with_name(re.sub(COPY, "", path.name, flags=re.IGNORECASE))) == path
        or original not in present
        or original.stat().st_size != path.stat().st_size
    ]
    return _one_format(_distinct(originals))


def partition(path: Path) -> dict[str, str | None]:
    """The columns that Spark and Hive move out of a file and into the names of its folders, as in year=2020."""
    columns: dict[str, str | None] = {}
    for folder in path.parents:
        column, found, value = folder.name.partition("=")
        if not found:
            break
        columns[column] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return columns


def name_unread(folder: Path, read: Collection[Path], output: Path) -> list[str]:
    """Warn of the files in `folder` that are not among those `read`, and return their names."""
    output = output.resolve()
    unread = [
        str(path.relative_to(folder))
        for path in _walk(folder, hidden=True)
        if not _is_hidden(path) and path.resolve() not in read and output not in path.resolve().parents
    ]
    if unread:
        more = f" and {len(unread) - NAMES_SHOWN:,} more, listed in prepared.json" if len(unread) > NAMES_SHOWN else ""
        log.warning("Not read: %s%s.", ", ".join(unread[:NAMES_SHOWN]), more)
    return unread


def _table_among(entries: list[Path], name: str) -> list[Path]:
    whole: list[Path] = []
    shards: list[Path] = []
    folders = []
    for path in entries:
        found = re.fullmatch(rf"{re.escape(name)}(?P<shard>{SHARD})?(?P<ending>{ENDING})?", path.name, re.IGNORECASE)
        if found and path.is_dir() and not found["shard"]:
            folders.append(path)
        elif found and found["ending"] and not path.is_dir():
            (shards if found["shard"] or found["piece"] else whole).append(path)
    if whole and shards:
        raise InputError(
            f"{whole[0].parent} holds both {whole[0].name} and {shards[0].name}, which may repeat its rows. "
            f"Remove one or, if they are parts of one table, move them all into a folder named {name}."
        )
    if whole:
        chosen, *others = sorted(whole, key=_preference)
        if others:
            log.warning("Reading %s, not %s.", chosen.name, others[0].name)
        return [chosen]
    if shards:
        return _require_one_series(_one_format(_distinct(shards)), name)
    for folder in folders:
        if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
            raise InputError(f"{folder} is a Delta or Iceberg table, whose files include deleted rows. Export it.")
        if files := files_under(folder):
            return files
    return []


def _require_one_series(shards: list[Path], name: str) -> list[Path]:
    remedy = f"If these files make up the table, move them into a folder named {name}."
    endings = [path.name[len(name) :] for path in shards]
    if len({day[0] for ending in endings if (day := re.search(DAY, ending))}) > 1:
        raise InputError(f"{shards[0].name} and {shards[-1].name} may be two exports of {name}. Keep one. {remedy}")
    numbered = [re.fullmatch(r"\D*(\d+)(?:\W?_?of\W?_?(\d+))?\D*", ending, re.IGNORECASE) for ending in endings]
    if all(numbered):
        numbers = {int(found[1]) for found in numbered if found}
        stated = max(int(found[2] or 0) for found in numbered if found)
        expected = stated or max(numbers) - min(*numbers, 1) + 1
        if max(numbers) < 1900 and len(numbers) < expected:  # Larger numbers are years or dates.
            raise InputError(f"{name} has {len(numbers)} of {expected} numbered files. Copy the rest. {remedy}")
    return shards


def _one_format(files: list[Path]) -> list[Path]:
    """Of part-1.csv and part-1.csv.gz, one."""
    chosen: dict[Path, Path] = {}
    for path in sorted(files, key=_preference):
        stem = re.sub(r"(\.(parquet|csv|tsv|xlsx|ndjson|jsonl))?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
        chosen.setdefault(path.parent / stem, path)
    return sorted(chosen.values())


def _preference(path: Path) -> tuple[int, int]:
    ranks = (rank for rank, suffix in enumerate(SUFFIXES) if path.name.lower().endswith(suffix))
    return next(ranks, len(SUFFIXES)), len(path.name)


def _distinct(paths: list[Path]) -> list[Path]:
    return sorted({path.resolve(): path for path in reversed(paths)}.values())


def _is_hidden(path: Path) -> bool:
    """Spark's _temporary and _SUCCESS, Jupyter's .ipynb_checkpoints, a zip's __MACOSX, Office's lock files."""
    return path.name.startswith((".", "_", "~$")) or path.name.lower() in ("tmp", "temp", "lost+found")


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _is_hidden(path))


def _walk(folder: Path, hidden: bool) -> Iterator[Path]:
    """Every file, through links to folders too, each of which is entered once."""

    def fail(error: OSError) -> None:
        if not hidden:
            raise error

    seen = set()
    for place, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        if (real := Path(place).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        entered = (name for name in folders if hidden or not _is_hidden(Path(name)))
        folders[:] = sorted(name for name in entered if not name.startswith((PREFIX, ".git")))
        yield from (Path(place, name) for name in sorted(files) if hidden or not _is_hidden(Path(name)))
