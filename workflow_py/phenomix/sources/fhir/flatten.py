"""One pass over an export, in which DuckDB picks each resource's elements out of its JSON."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from phenomix.io.errors import InputError
from phenomix.io.progress import progress
from phenomix.io.tables import mark_read
from phenomix.records.database import parquet, quoted
from phenomix.sources.fhir.attachments import Note, read_note
from phenomix.sources.fhir.ndjson import blocks
from phenomix.sources.fhir.resources import IDENTITY, MACROS, RESOURCES, RESULT, Columns

ELEMENT = r"(?<!')\$(\w+(?:\.\w+|\[\d+\])*)"
ONE_A_LINE = "A bulk export has one resource a line."
BATCH_ROWS = 4096  # DuckDB gives each thread whole batches.


def extraction(columns: Columns, rows: str) -> str:
    """SQL for `rows` with these columns in place of their `json`, which is parsed once for all of them."""
    paths = sorted({path for sql in columns.values() for path in re.findall(ELEMENT, sql)})
    names = {path: f"element{number}" for number, path in enumerate(paths, 1)}
    listed = ", ".join(quoted(f"$.{path}") for path in paths)
    named = ", ".join(f"elements[{number}] AS {name}" for number, name in enumerate(names.values(), 1))
    selected = ", ".join(f"{re.sub(ELEMENT, lambda at: names[at[1]], sql)} AS {name}" for name, sql in columns.items())
    return f"""
        SELECT * EXCLUDE ({", ".join(names.values())}), {selected} FROM (
            SELECT * EXCLUDE (elements), {named} FROM (
                SELECT * EXCLUDE (json), json_extract_string(json, [{listed}]) AS elements FROM {rows}))"""


@dataclass
class Flattening:
    """Makes a view of each type of resource, over a Parquet file. A `code` there is a position in `concepts`."""

    db: duckdb.DuckDBPyConnection
    files: Sequence[Path]
    wanted: Collection[str]
    scratch: Path
    concepts: dict[str, int] = field(default_factory=dict)  # By a CodeableConcept's JSON.
    counts: Counter[str] = field(default_factory=Counter)  # Resources of each type, wanted or not.
    with_resources: set[int] = field(default_factory=set)  # Files.
    strays: dict[int, int] = field(default_factory=dict)  # By file, its first line that is no resource.
    writers: dict[str, ParquetWriter] = field(default_factory=dict)

    def run(self) -> "Flattening":
        self.db.execute(MACROS)
        with ExitStack() as stack:
            nothing = pa.table({"line": np.arange(0), "json": pa.array([], pa.string()), "file": np.zeros(0, np.int32)})
            for kind in RESOURCES:
                schema = self._finished(kind, self._extracted(kind, nothing)).schema
                self.writers[kind] = stack.enter_context(ParquetWriter(self._path(kind), schema, compression="lz4"))
            bar = stack.enter_context(progress("Reading FHIR", unit="resources"))
            for block in blocks(self.files):
                self._read(block)
                bar.update(len(block))
        for kind in RESOURCES:
            self.db.execute(f"CREATE VIEW raw_{kind} AS FROM {parquet(self._path(kind))}")
        return self

    def numbered(self, concepts: Any) -> Any:
        """A code is long and often repeated, so the tables hold its number."""
        coded = concepts.combine_chunks().dictionary_encode()
        numbers = [self.concepts.setdefault(text, len(self.concepts)) for text in coded.dictionary.to_pylist()]
        return pa.array(numbers, pa.int32()).take(coded.indices)

    def _path(self, kind: str) -> Path:
        return self.scratch / f"raw_{kind}.parquet"

    def _read(self, block: pa.Table) -> None:
        """A block is nearly always of one type, so it is first read as that of its first line."""
        guess = self._first_type(block)
        first = self._extracted(guess, block).sort_by([("file", "ascending"), ("line", "ascending")])
        self._require_types(first.select(["file", "line", "kind"]))
        for kind in filter(None, first["kind"].unique().to_pylist()):
            chosen = pc.equal(first["kind"], kind)
            self.counts[kind] += pc.sum(chosen).as_py()
            if kind in self.wanted:
                rows = first.filter(chosen) if kind == guess else self._extracted(kind, block.filter(chosen))
                self._require_dates(rows)
                if kind == "Bundle" and pc.any(rows["filled"]).as_py():
                    self._refuse(rows.filter(rows["filled"]), f"this is a Bundle of resources. {ONE_A_LINE}")
                self.writers[kind].write_table(self._finished(kind, rows))
                for number in rows["file"].unique().to_pylist():
                    mark_read(self.files[number])

    def _first_type(self, block: pa.Table) -> str | None:
        try:
            kind = json.loads(block["json"][0].as_py())["resourceType"]
            return kind if kind in self.wanted else None
        except (ValueError, KeyError, TypeError):
            return None

    def _extracted(self, kind: str | None, block: pa.Table) -> pa.Table:
        columns = {"kind": "$resourceType", **IDENTITY, **RESOURCES.get(kind or "", {})}
        self.db.register("block", pa.Table.from_batches(block.to_batches(BATCH_ROWS), block.schema))
        try:
            return self.db.sql(extraction(columns, "block")).to_arrow_table()
        except duckdb.InvalidInputException:
            bad = self.db.sql("SELECT file, line FROM block WHERE NOT json_valid(json)").to_arrow_table()
        if len(bad):
            self._refuse(bad, f"this is not a whole JSON object. If the file is cut off, copy it again. {ONE_A_LINE}")
        if len(block) == 1:
            self._refuse(block, f"an element of this {kind} does not have the type that FHIR R4 gives it.")
        half = len(block) // 2  # DuckDB's own message would quote the record, and does not give the line.
        return pa.concat_tables([self._extracted(kind, block[:half]), self._extracted(kind, block[half:])])

    def _require_types(self, rows: pa.Table) -> None:
        typed = rows["kind"].is_valid()
        self.with_resources.update(rows["file"].filter(typed).unique().to_pylist())
        for row in rows.filter(pc.invert(typed)).group_by("file").aggregate([("line", "min")]).to_pylist():
            self.strays.setdefault(row["file"], row["line_min"])
        for number in sorted(self.with_resources & self.strays.keys()):  # A file of strays alone is a client's log.
            place = f"{self.files[number].name}, line {self.strays[number]}"
            raise InputError(f"{place}: it has no resourceType. {ONE_A_LINE}")

    def _require_dates(self, rows: pa.Table) -> None:
        for cells in rows.columns:
            if pa.types.is_timestamp(cells.type):
                bad = pc.equal(cells.cast(pa.int64()), np.iinfo(np.int64).max)
                if pc.any(bad).as_py():
                    self._refuse(rows.filter(bad), "a date is not like 2024-01-31 or 2024-01-31T14:30:00+01:00.")

    def _refuse(self, rows: pa.Table, problem: str) -> NoReturn:
        number, line = min(zip(rows["file"].to_pylist(), rows["line"].to_pylist(), strict=True))
        raise InputError(f"{self.files[number].name}, line {line}: {problem}")

    def _finished(self, kind: str, rows: pa.Table) -> pa.Table:
        rows = rows.drop_columns("kind")
        if "components" in rows.column_names:
            rows = self._with_components(rows)
        if "attachments" in rows.column_names:
            notes = list(map(read_note, rows["attachments"].to_pylist()))
            rows = rows.drop_columns("attachments")
            for at, name in enumerate(Note._fields):
                rows = rows.append_column(name, pa.array([note[at] for note in notes], pa.large_string()))
        if "code" in rows.column_names:
            rows = rows.set_column(rows.column_names.index("code"), "code", self.numbered(rows["code"]))
        return rows

    def _with_components(self, rows: pa.Table) -> pa.Table:
        """A panel, such as a blood pressure, gives a row for each component, and one for itself if it has a value."""
        panel = rows["components"].is_valid()
        plain = rows.drop_columns("components")
        if not pc.any(panel).as_py():
            return plain
        self.db.register("panels", rows.filter(panel).drop_columns(list(RESULT)))
        parts = "(SELECT * EXCLUDE (components), unnest(items(components)) AS json FROM panels)"
        components = self.db.sql(extraction(RESULT, parts)).to_arrow_table().select(plain.column_names)
        valued = reduce(pc.or_, (rows[name].is_valid() for name in ("value", "answer", "words")))
        return pa.concat_tables([plain.filter(pc.or_(pc.invert(panel), valued)), components])
