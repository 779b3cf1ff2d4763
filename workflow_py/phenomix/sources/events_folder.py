"""A folder that is already in the events format: checked, tokenised, summed and sorted."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from phenomix.io.errors import InputError
from phenomix.io.tables import name_of
from phenomix.io.threads import read_ahead
from phenomix.records.database import connect, stream, write_events
from phenomix.records.events import FULL_SCHEMA, KIND, MAX_COUNT, SCHEMA, Events, read_events
from phenomix.records.labels import draw_split, read_labels, read_split
from phenomix.records.notes import Notes, NotesWriter
from phenomix.sources.build import NOTES, Built
from phenomix.sources.choices import Choices, first_reader
from phenomix.sources.features import totals
from phenomix.sources.ordering import NUMBERED, ranked, spelled_out, with_kinds
from phenomix.sources.people import Attrition
from phenomix.sources.tables import find


def copy_events(
    folder: Path, choices: Choices, draft: Path, scratch: Path, threads: int, attrition: Attrition
) -> Built:
    """Write the events into `draft`."""
    files = find(folder, "events", depth=0)
    if not files or choices.labels is None:
        lacking = "labels" if files else "events"
        raise InputError(
            f"{folder} has no {lacking} (.csv, .csv.gz, .parquet or .xlsx). Add them, or check the format."
        )
    text, reader = draft / NOTES, first_reader(choices)
    with connect(scratch, threads) as db:
        table = _Numbered(db)
        with NotesWriter(text, scratch) as writer:
            for events in read_ahead((part for file in files for part in read_events(file, choices.dates)), threads):
                if events.written.any():
                    writer.add(events.notes())
                table.add(events)
        notes, schema = Notes(text), pa.schema(field for field in FULL_SCHEMA if field.name in table.columns)
        ids = pd.Index(sorted(table.patients), dtype=str, name="patient_id")
        labels, split = read_labels(choices.labels, ids), _split(ids, choices)
        has_notes = bool(notes.sources)
        if has_notes:
            reader = notes.learn(reader, split.index[split == "train"], labels.columns)
        for events in read_ahead(notes.events(reader), threads):
            table.add(events)
        if not (has_notes and choices.text):
            text.unlink()
        beside = text if text.exists() else None
        try:
            with closing(read_ahead(table.sorted(ids, schema), threads)) as chunks:
                write_events(chunks, draft / "events.parquet", schema, reader if has_notes else None, beside)
        except pa.ArrowInvalid:
            raise InputError(f"{files[0].name}: a patient's counts of a token add up to over {MAX_COUNT:,}.") from None
    attrition.start("patients", len(ids))
    return Built(labels.reindex(ids), split)


class _Numbered:
    """Events in the database, where numbers stand for their patients and kinds, since those sort much faster."""

    def __init__(self, db: DuckDBPyConnection) -> None:
        self.db, self.columns = db, set(SCHEMA.names)
        self.patients: dict[str, int] = {}
        self.kinds: dict[tuple[Any, ...], int] = {}
        db.from_arrow(NUMBERED.empty_table()).create("events")

    def add(self, events: Events) -> None:
        """A note that is still to be read counts nothing."""
        self.columns.update(events.schema.names)
        positions, distinct = events.kinds()
        kind = np.array([self.kinds.setdefault(kind, len(self.kinds)) for kind in distinct], np.int32)[positions]
        time = pa.nulls(len(kind)) if events.time is None else events.time
        rows = [events.patient.number(self.patients), kind, time, events.count * ~events.written]
        self.db.from_arrow(pa.table(rows, schema=NUMBERED)).insert_into("events")

    def sorted(self, ids: pd.Index, schema: pa.Schema) -> Iterator[pa.Table]:
        """A patient whose notes hold no word stays in the cohort, through rows that count nothing."""
        kinds, rank = ranked(pd.DataFrame(list(self.kinds), columns=KIND, dtype=object).fillna({"token": "(none)"}))
        counted = totals(self.db, "SELECT patient, max(n) FROM events GROUP BY patient", len(ids)) > 0
        places = ids.get_indexer(pd.Index(self.patients, dtype=str)).astype(np.int32)
        self.db.register("people", pa.table({"patient": np.arange(len(ids)), "place": places, "counted": counted}))
        query = """
            SELECT place AS patient, kind, time, n FROM events JOIN people USING (patient)
            WHERE n > 0 OR NOT counted ORDER BY place"""
        rows = (with_kinds(batch, rank[batch["kind"].to_numpy()]) for batch in stream(self.db, query))
        return spelled_out([rows], ids, kinds, schema)


def _split(ids: pd.Index, choices: Choices) -> pd.Series:
    if choices.split is None:
        return draw_split(ids, choices.seed)
    split = read_split(choices.split, ids)
    if len(split) < len(ids):
        problem = f"lacks {len(ids) - len(split):,} patients of the events. Add them, or remove the file"
        raise InputError(f"{name_of(choices.split)} {problem}.")
    return split
