"""One pass over each table of events: DuckDB picks out a chunk's rows that count, and tallies them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection
from tqdm import tqdm

from phenomix.io.errors import InputError
from phenomix.io.tables import dates, numbers
from phenomix.records.events import tokenised
from phenomix.sources.extract import Code, Feed, Hospital
from phenomix.sources.people import Attrition
from phenomix.sources.tables import raw_chunks

UNKNOWN_PATIENT = "of a patient who is not in the table of patients"


@dataclass
class Scan:
    """Fills two tables. `facts`: coded events, by position in `codes`. `words`: notes, by position in `words`."""

    db: DuckDBPyConnection
    hospital: Hospital
    people: pd.DataFrame
    attrition: Attrition
    negation: bool
    codes: dict[tuple[str, Code], int] = field(default_factory=dict)  # With the table's name.
    words: dict[str, int] = field(default_factory=dict)

    def run(self) -> "Scan":
        for name, frame in {"people": self.people, "admissions": self.hospital.admissions}.items():
            if frame is not None:
                self.db.from_arrow(pa.Table.from_pandas(frame, preserve_index=False)).create(name)
        self.db.execute("""
            CREATE TABLE facts (patient INT, code INT, late BOOL, flag TEXT, unit TEXT, value FLOAT, n INT);
            CREATE TABLE words (patient INT, word INT, n INT)""")
        for feed in self.hospital.feeds:
            if feed.files:
                self._read(feed)
        return self

    def _read(self, feed: Feed) -> None:
        query, steps = self._query(feed)
        tally: Counter[int] = Counter()
        times, dated = feed.times if "until" in self.people else (), False
        more = [name for name in (*feed.optional, *times, *feed.numbers) if name not in feed.required]
        chunks = raw_chunks(feed.files, feed.required, more)
        for place, chunk in tqdm(chunks, f"Reading {feed.table}", unit=" blocks", delay=2, leave=False, disable=None):
            columns = {name: chunk[name] for name in chunk.column_names}
            columns |= {name: _numbers(place, chunk[name], name) for name in feed.numbers}
            columns |= {name: pa.array(dates(_with(place, chunk[name], name), name)) for name in times}
            dated = dated or any(columns[name].null_count < len(chunk) for name in times)
            self.db.register("chunk", pa.table(columns))
            rows = self.db.sql(query).to_arrow_table()
            step = rows["step"].to_numpy()
            tally.update(dict(enumerate(np.bincount(step).tolist())))
            kept = rows.filter(step == len(steps))
            written = np.asarray(kept["text"].is_valid())
            self._count_words(kept.filter(written) if not written.all() else kept)
            self._count_codes(feed, kept.filter(~written))
        if tally[0] and tally[0] == tally.total():
            raise InputError(f"No row of {feed.table} has an id from the table of patients. Check both tables' ids.")
        if times and tally.total() and not dated:
            raise InputError(f"{feed.table} has no dates to compare with the index dates. Add {' or '.join(times)}.")
        self.attrition.start(feed.table, tally.total())
        for number, name in enumerate(steps):
            self.attrition.drop(feed.table, name, tally[number])

    def _query(self, feed: Feed) -> tuple[str, list[str]]:
        """SQL that gives each row of `chunk` the number of the first step that drops it, and the steps' names."""
        steps = {UNKNOWN_PATIENT: "p.patient IS NULL", "of a patient outside the cohort": "NOT p.included"}
        join, late = "", "false"
        if "until" not in self.people:
            if self.hospital.admissions is not None:
                steps["in no admission"] = f"{feed.admission} IS NULL"
                steps["in a later admission"] = f"{feed.admission} <> p.admission"
        elif not feed.times:
            # An admission's codes describe all of it, so they may label it, but are known only once it has ended.
            join = f"LEFT JOIN admissions a ON a.admission = {feed.admission}"
            steps |= {"in no admission": "a.admission IS NULL", "after the index date": "a.admitted > p.until"}
            steps["before the window"] = "a.discharged < p.since"
            late = "a.discharged > p.until"
        else:
            time = f"coalesce({', '.join(feed.times)})"
            if not self.hospital.exact_times:
                steps["undated"] = f"{time} IS NULL"
                # What has only a date may have happened at the end of that day.
                time = f"if({time}::TIME = '00:00', {time} + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND, {time})"
            steps |= {"after the index date": f"{time} > p.until", "before the window": f"{time} < p.since"}
        steps |= feed.drops
        parts = [f"{part}::TEXT" for part in feed.code]
        stated = [part for part in parts if not part.startswith("'")]
        steps["blank"] = f"coalesce({', '.join([f'{feed.text}::TEXT', *stated])}) IS NULL"
        step = " ".join(f"WHEN {condition} THEN {number}" for number, condition in enumerate(steps.values()))
        code = " || chr(31) || ".join(f"coalesce(replace({part}, chr(31), ' '), '')" for part in parts) or "''"
        query = f"""
            SELECT CASE {step} ELSE {len(steps)} END AS step, p.patient, {code} AS code, {feed.text}::TEXT AS text,
                {late} AS late, {feed.flag}::TEXT AS flag, {feed.unit}::TEXT AS unit,
                try_cast({feed.value} AS FLOAT) AS value
            FROM chunk LEFT JOIN people p ON p.patient_id = {feed.patient} {join}"""
        return query, list(steps)

    def _count_words(self, notes: pa.Table) -> None:
        patients = notes["patient"].to_numpy()
        for note, words in tokenised(notes["text"], self.negation):
            self.db.register("found", pa.table({"patient": patients[note], "word": words.number(self.words)}))
            self.db.execute("INSERT INTO words SELECT patient, word, count(*) FROM found GROUP BY ALL")

    def _count_codes(self, feed: Feed, rows: pa.Table) -> None:
        coded = rows["code"].combine_chunks().dictionary_encode()
        codes = [(feed.source, *(part or None for part in code.split("\x1f"))) for code in coded.dictionary.to_pylist()]
        numbers = np.array([self.codes.setdefault((feed.table, code), len(self.codes)) for code in codes], np.int32)
        self.db.register("found", rows.drop_columns("code").append_column("code", [numbers[coded.indices.to_numpy()]]))
        self.db.execute("""
            INSERT INTO facts SELECT patient, code, late, flag, coalesce(unit, ''),
                if(flag IN ('normal', 'abnormal', 'unrated') AND isfinite(value), value, NULL), count(*)
            FROM found GROUP BY ALL""")


def _with(place: pd.DataFrame, cells: Any, name: str) -> pd.DataFrame:
    return place.assign(**{name: pd.array(cells, "string[pyarrow]")})


def _numbers(place: pd.DataFrame, cells: Any, name: str) -> Any:
    try:
        values = np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        values = numbers(_with(place, cells, name), name).to_numpy()
    return pa.array(values, from_pandas=True)  # DuckDB ranks NaN above every number, so it must become null.
