"""A folder that is already in the events format: checked, tokenised, summed and sorted."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from phenomix.io.errors import InputError
from phenomix.io.tables import name_of
from phenomix.records.database import connect, parquet, stream, write_events
from phenomix.records.events import FULL_SCHEMA, MAX_COUNT, SCHEMA, read_events
from phenomix.records.labels import draw_split, read_labels, read_split
from phenomix.records.notes import Notes, NotesWriter
from phenomix.sources.build import NOTES, Built
from phenomix.sources.choices import Choices, first_reader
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
    given, words, text = scratch / "given.parquet", scratch / "words.parquet", draft / NOTES
    reader, present = first_reader(choices), set(SCHEMA.names)

    def without_notes(writer: NotesWriter) -> Iterator[pa.Table]:
        for events in (events for file in files for events in read_events(file, choices.dates, reader=None)):
            present.update(events.schema.names)
            if events.written.any():
                writer.add(events.notes())
            yield replace(events, count=events.count * ~events.written).to_arrow(FULL_SCHEMA)

    with NotesWriter(text, scratch) as writer:
        write_events(without_notes(writer), given, FULL_SCHEMA)
    notes, schema = Notes(text), pa.schema(field for field in FULL_SCHEMA if field.name in present)
    with connect(scratch, threads) as db:
        ids = pd.Index(db.sql(f"SELECT DISTINCT patient_id FROM {parquet(given)}").df()["patient_id"], dtype=str)
        ids = ids.sort_values()
        labels, split = read_labels(choices.labels, ids), _split(ids, choices)
        has_notes = bool(notes.sources)
        if has_notes:
            reader = notes.learn(reader, split.index[split == "train"], labels.columns)
        write_events((events.to_arrow(FULL_SCHEMA) for events in notes.events(reader)), words, FULL_SCHEMA)
        if not (has_notes and choices.text):
            text.unlink()
        # A patient whose notes hold no word stays in the cohort, through a row that counts nothing.
        optional = "".join(f", {name}" for name in schema.names[len(SCHEMA) :])
        db.execute(f"CREATE VIEW events AS FROM {parquet(given)} UNION ALL FROM {parquet(words)}")
        query = f"""
            SELECT patient_id, source, coalesce(token, '(none)') AS token, sum(count)::BIGINT AS count {optional}
            FROM events WHERE count > 0 OR patient_id NOT IN (SELECT patient_id FROM events WHERE count > 0)
            GROUP BY ALL ORDER BY patient_id, source, 3 {optional}"""
        chunks = (pa.table(rows).cast(schema) for rows in stream(db, query))
        try:
            write_events(
                chunks, draft / "events.parquet", schema, reader if has_notes else None, text if text.exists() else None
            )
        except pa.ArrowInvalid:
            raise InputError(f"{files[0].name}: a patient's counts of a token add up to over {MAX_COUNT:,}.") from None
    attrition.start("patients", len(ids))
    return Built(labels.reindex(ids), split)


def _split(ids: pd.Index, choices: Choices) -> pd.Series:
    if choices.split is None:
        return draw_split(ids, choices.seed)
    split = read_split(choices.split, ids)
    if len(split) < len(ids):
        problem = f"lacks {len(ids) - len(split):,} patients of the events. Add them, or remove the file"
        raise InputError(f"{name_of(choices.split)} {problem}.")
    return split
