"""A source's tables as chunks of text, whether they are files in a folder or live in a database."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io import tables
from phenomix.io.cells import NULLS, blank_rows, without
from phenomix.io.errors import InputError
from phenomix.io.readers import Chunks, open_bytes, reading
from phenomix.records.events import ROUNDED_ID, ROUNDED_ID_ADVICE, Coded
from phenomix.sources.files import find_files, partition

CHUNK_BYTES = 1 << 24
GROUPING_MARKS = ",. '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
PATIENT_IDS = ("subject_id", "person_id")  # Some hospitals' have points or spaces of their own.
Among: TypeAlias = tuple[str, Collection[str]]  # A column, and the values of it that are wanted.


class Table(Protocol):
    """A table, or one shard of it."""

    @property
    def name(self) -> str: ...

    def columns(self) -> Sequence[str]: ...

    def chunks(self, required: Sequence[str], optional: Sequence[str], among: Among | None) -> Chunks:
        """Row numbers and raw cells of these columns, spelled as asked. Rows not `among` those wanted may come too."""


class Catalogue(Protocol):
    """Tables by name, such as a database's."""

    def find(self, name: str) -> Sequence[Table]: ...


Part: TypeAlias = Path | Table
Store: TypeAlias = Path | Catalogue


@dataclass(frozen=True)
class File:
    """A file as a `Table`."""

    path: Path
    name: str

    def is_empty(self) -> bool:
        with reading(self.name), open_bytes(self.path) as stream:
            return not stream.read(1)

    def columns(self) -> Sequence[str]:
        return [*next(tables.read_chunks(self.path))[1].column_names, *partition(self.path)]

    def chunks(self, required: Sequence[str], optional: Sequence[str], among: Among | None) -> Chunks:
        if self.is_empty():
            tables.mark_read(self.path)
            return
        in_folders = {tables.key(column): value for column, value in partition(self.path).items()}
        given = {
            name: in_folders[tables.key(name)] for name in (*required, *optional) if tables.key(name) in in_folders
        }
        in_file = [name for name in required if name not in given]
        for rows, chunk in tables.read_chunks(self.path, in_file, [*given, *optional], only=True, exported=True):
            for name in given.keys() - chunk.column_names:
                chunk = chunk.append_column(name, pa.repeat(pa.scalar(given[name], pa.string()), len(rows)))
            yield rows, chunk


def find(store: Store, name: str, depth: int = 2) -> list[Any]:
    """The parts of a table, in any letter case; none if it is absent. A folder's are paths, up to `depth` below it."""
    return find_files(store, name, depth) if isinstance(store, Path) else list(store.find(name))


def need(store: Store, name: str) -> list[Any]:
    parts = find(store, name)
    if not parts:
        raise InputError(f"{store} has no table {name} (.csv, .csv.gz or .parquet). Add it, or check the format.")
    if all(isinstance(table, File) and table.is_empty() for table in _tables(parts)):
        raise InputError(f"{parts[0].name} is empty: it has not even a header. Copy it again.")
    return parts


def has_columns(part: Part, columns: Sequence[str]) -> bool:
    return set(map(tables.key, columns)) <= set(map(tables.key, _tables([part])[0].columns()))


def raw_chunks(
    parts: Sequence[Part],
    required: Sequence[str],
    optional: Sequence[str] = (),
    among: Among | None = None,
    times: Collection[str] = (),
) -> Iterator[tuple[pd.DataFrame, pa.Table]]:
    """Text columns, null where an optional one is absent, each chunk with a frame of no columns for `refuse`.

    Those of the columns `times` that are stored as timestamps without a zone stay timestamps.
    """
    wanted = None if among is None else pa.array(list(among[1]), pa.large_string())
    for table in _tables(parts):
        for rows, chunk in _gathered(table.chunks(required, optional, among)):
            place = pd.DataFrame(index=rows)
            place.attrs["name"] = table.name
            if among is not None:
                kept = np.asarray(pc.is_in(_cleaned(place, chunk, among[0]), wanted))
                place, chunk = place[kept], chunk.filter(kept)
            cells = pa.table({name: _cleaned(place, chunk, name, name in times) for name in (*required, *optional)})
            if (blank := blank_rows(cells)).any():
                place, cells = place[~blank], cells.filter(~blank)
            if len(cells):
                yield place, cells


def raw_table(
    parts: Sequence[Part], required: Sequence[str], optional: Sequence[str] = (), among: Among | None = None
) -> pd.DataFrame:
    """A table that fits in memory, as `tables.read_table` would give it. With shards, a row reads "3 of a.csv"."""
    frames = []
    for place, chunk in raw_chunks(parts, required, optional, among):
        rows = place.index if len(parts) == 1 else place.index.astype(str) + f" of {place.attrs['name']}"
        frames.append(chunk.to_pandas().set_axis(rows))
    table = pd.concat(frames) if frames else pd.DataFrame(columns=[*required, *optional])
    table.attrs["name"] = parts[0].name if len(parts) == 1 else f"A table in {len(parts)} files"
    return table


def _tables(parts: Sequence[Part]) -> list[Table]:
    """Shards in several folders often share a name, so theirs start from the folder that holds them all."""
    paths = [part for part in parts if isinstance(part, Path)]
    top = Path(os.path.commonpath([path.absolute().parent for path in paths] or [Path()]))
    return [File(part, str(part.absolute().relative_to(top))) if isinstance(part, Path) else part for part in parts]


def _gathered(chunks: Chunks) -> Chunks:
    """Fewer and larger chunks, none of them empty."""
    rows: list[np.ndarray] = []
    pending: list[pa.Table] = []
    for numbers, chunk in chunks:
        if pending and (sum(part.nbytes for part in pending) > CHUNK_BYTES or chunk.schema != pending[0].schema):
            yield np.concatenate(rows), pa.concat_tables(pending)
            rows, pending = [], []
        if len(numbers):
            rows.append(numbers)
            pending.append(chunk)
    if pending:
        yield np.concatenate(rows), pa.concat_tables(pending)


def _cleaned(place: pd.DataFrame, chunk: pa.Table, name: str, is_time: bool = False) -> Any:
    if name not in chunk.column_names or not len(place):
        return pa.nulls(len(place), pa.large_string())
    if is_time and pa.types.is_timestamp(chunk[name].type) and not chunk[name].type.tz:
        return chunk[name].cast(pa.timestamp("us"), safe=False)
    if not name.lower().endswith("id"):
        return without(tables.text(chunk[name]), NULLS)
    ids = Coded.of(chunk[name])
    words = _ungrouped(ids.words, "," if name.lower() in PATIENT_IDS else GROUPING_MARKS)
    # A decimal column is exported with its scale, as 7.000, .000 or 0E-10. With one zero it was a float, as pandas
    # makes of a column with blanks, and is exact only up to 15 digits. R writes NA for those blanks.
    words = pc.replace_substring_regex(words, r"^(?:(-?\d+)\.00+|(-?\d{1,15})\.0?)$", r"\1\2")
    words = pc.replace_substring_regex(words, r"^(0[eE]-\d+|\.0+)$", "0")
    tables.refuse(place, ids.where(pc.match_substring_regex(words, ROUNDED_ID)), ROUNDED_ID_ADVICE)
    return without(words, (*NULLS, "NA")).take(ids.codes)


def _ungrouped(ids: Any, marks: str) -> Any:
    """50912 for the 50,912 of a spreadsheet. If every number ends as 7.000 does, the zeros are decimals instead."""
    grouped = pc.match_substring_regex(ids, rf"^-?[1-9]\d?\d?([{marks}]\d\d\d)+$")
    if not pc.any(grouped).as_py():
        return ids
    numbers = ids.filter(pc.match_substring_regex(ids, r"\d"))
    if pc.all(pc.match_substring_regex(numbers, "[.,]000$")).as_py():
        return ids
    return pc.if_else(grouped, pc.replace_substring_regex(ids, f"[{marks}]", ""), ids)
