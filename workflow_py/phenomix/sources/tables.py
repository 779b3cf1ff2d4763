"""Finding and reading a hospital's tables."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io import tables
from phenomix.io.cells import NULLS, without
from phenomix.io.errors import InputError
from phenomix.io.readers import open_bytes, reading
from phenomix.records.events import ROUNDED_ID, ROUNDED_ID_ADVICE, Coded

log = logging.getLogger(__name__)

SUFFIXES = (".parquet", ".csv", ".csv.gz", ".tsv", ".tsv.gz", ".xlsx")
CHUNK_BYTES = 1 << 24


def find(folder: Path, name: str, depth: int = 2) -> list[Path]:
    """A table's file, or the files in a folder of its name, in any letter case, as near to `folder` as there is one."""
    entries = sorted(folder.iterdir())
    for _ in range(depth + 1):
        named = [path for end in SUFFIXES for path in entries if path.name.lower() == name.lower() + end]
        if len({path.parent for path in named}) > 1:
            raise InputError(f"{folder} holds {name} twice: {named[0]} and {named[1]}. Name a folder with one extract.")
        if len(named) > 1:
            log.warning("Reading %s, not %s.", named[0].name, named[1].name)
        if named:
            return named[:1]
        folders = [path for path in entries if path.is_dir() and not path.name.startswith(".")]
        for path in folders:
            if path.name.lower() == name.lower():
                parts = [part for part in path.rglob("[!._]*") if part.name.lower().endswith(SUFFIXES)]
                if parts:
                    return sorted(part for part in parts if part.is_file())
        entries = sorted(entry for path in folders for entry in path.iterdir())
    return []


def need(folder: Path, name: str) -> list[Path]:
    files = find(folder, name)
    if not files:
        raise InputError(f"{folder} has no table {name} (.csv, .csv.gz or .parquet). Add it, or check the format.")
    if all(map(_empty, files)):
        raise InputError(f"{files[0].name} is empty: it has not even a header. Copy it again.")
    return files


def has_columns(path: Path, columns: Sequence[str]) -> bool:
    _, chunk = next(tables.read_chunks(path))
    return set(map(tables.key, columns)) <= set(map(tables.key, chunk.column_names))


def _empty(path: Path) -> bool:
    with reading(path.name), open_bytes(path) as stream:
        return not stream.read(1)


def raw_chunks(
    files: Sequence[Path], required: Sequence[str], optional: Sequence[str] = (), tabs_quote: bool = True
) -> Iterator[tuple[pd.DataFrame, pa.Table]]:
    """Text columns, null where an optional one is absent, each chunk with a frame of no columns for `refuse`."""
    for path in files:
        if _empty(path):
            continue
        pending: list[tuple[np.ndarray, pa.Table]] = []
        for rows, chunk in tables.read_chunks(
            path, required, optional, only=True, tabs_quote=tabs_quote, exported=True
        ):
            pending.append((rows, chunk))
            if sum(part.nbytes for _, part in pending) > CHUNK_BYTES:
                yield _cleaned(path, pending, [*required, *optional])
                pending = []
        if sum(len(rows) for rows, _ in pending):
            yield _cleaned(path, pending, [*required, *optional])


def _cleaned(path: Path, parts: list[tuple[np.ndarray, pa.Table]], names: list[str]) -> tuple[pd.DataFrame, pa.Table]:
    place = pd.DataFrame(index=np.concatenate([rows for rows, _ in parts]))
    place.attrs["name"] = path.name
    chunk = pa.concat_tables(part for rows, part in parts if len(rows))
    columns = {}
    for name in names:
        if name not in chunk.column_names:
            columns[name] = pa.nulls(len(chunk), pa.large_string())
        elif name.lower().endswith("id"):
            ids = Coded.of(chunk[name])
            tables.refuse(place, ids.where(pc.match_substring_regex(ids.words, ROUNDED_ID)), ROUNDED_ID_ADVICE)
            # Where a column has blanks, pandas writes 7.0 for 7 and R writes NA for the blanks.
            words = pc.replace_substring_regex(ids.words, r"^(-?\d{1,15})\.0$", r"\1")
            columns[name] = without(words, (*NULLS, "NA")).take(ids.codes)
        else:
            columns[name] = without(tables.text(chunk[name]), NULLS)
    cells = pa.table(columns)
    filled = np.any([np.asarray(column.is_valid()) for column in cells.columns], axis=0)
    return (place, cells) if filled.all() else (place[filled], cells.filter(filled))


def raw_table(files: Sequence[Path], required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """A table that fits in memory, as `tables.read_table` would give it."""
    parts = [chunk.to_pandas().set_axis(place.index) for place, chunk in raw_chunks(files, required, optional)]
    table = pd.concat(parts, ignore_index=len(files) > 1) if parts else pd.DataFrame(columns=[*required, *optional])
    table.attrs["name"] = files[0].name
    return table
