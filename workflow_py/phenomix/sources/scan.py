"""One pass over each table of events: DuckDB picks out a chunk's rows that count, and tallies them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from phenomix.io.errors import InputError
from phenomix.io.progress import progress
from phenomix.io.tables import dates, numbers
from phenomix.io.threads import read_ahead
from phenomix.records.events import Coded, distinct_rows
from phenomix.sources import missing_results
from phenomix.sources.extract import Code, Feed, Hospital
from phenomix.sources.lab_results import FLAGS
from phenomix.sources.people import Attrition
from phenomix.sources.tables import raw_chunks

UNKNOWN_PATIENT = "of a patient who is not in the table of patients"
UNFINISHED = "of an admission that ends after the index date"
BATCH_ROWS = 1 << 15  # Of a query's result. Larger buffers come fresh from the system each time, which is slower.
FLAG_TYPE = f"ENUM {FLAGS}"


class Found(NamedTuple):
    """One kind of coded row."""

    table: str
    code: Code
    unit: str
    result: str


@dataclass
class Scan:
    """Fills the table `facts` with coded events, by position in `codes`, and hands notes to `keep_notes`.

    A fact is `unfinished` if its admission goes on after the index date, and `late` if it is not known until then.
    """

    db: DuckDBPyConnection
    hospital: Hospital
    people: pd.DataFrame
    attrition: Attrition
    keep_notes: Callable[[pa.Table], None] | None  # It gets patient, text and time.
    dated: bool
    missing: Sequence[float] = ()  # Numbers that stand for no result.
    threads: int = 1
    codes: dict[Found, int] = field(default_factory=dict)

    @property
    def windowed(self) -> bool:
        return "until" in self.people

    def run(self) -> None:
        for name, frame in {"people": self.people, "admissions": self.hospital.admissions}.items():
            if frame is not None:
                self.db.from_arrow(pa.Table.from_pandas(frame, preserve_index=False)).create(name)
        self.db.execute(f"""CREATE TABLE facts (
            patient INT, code INT, time TIMESTAMP, unfinished BOOL, late BOOL, flag {FLAG_TYPE}, value FLOAT, n INT)""")
        self.db.execute(missing_results.CREATE)
        if self.windowed and self.hospital.admissions is not None:
            self.db.execute(f"""
                CREATE OR REPLACE TABLE people AS FROM people LEFT JOIN (
                    SELECT patient_id, min(admitted)::DATE AS open_since FROM admissions JOIN people USING (patient_id)
                    WHERE admitted <= until AND {self._latest("discharged")} > until GROUP BY ALL
                ) USING (patient_id)""")
        for feed in self.hospital.feeds:
            if feed.files:
                self._read(feed)

    def _read(self, feed: Feed) -> None:
        query, steps = self._query(feed)
        tally: Counter[int] = Counter()
        times, dated = self._times(feed), False
        # A database's connection stays in this thread, where Ctrl-C can stop a query.
        chunks = read_ahead(self._chunks(feed), self.threads if isinstance(feed.files[0], Path) else 1)
        for chunk in progress(f"Reading {feed.table}", chunks, unit="blocks"):
            dated = dated or any(chunk[name].null_count < len(chunk) for name in times)
            self.db.register("chunk", chunk.append_column("_row", [np.arange(len(chunk), dtype=np.int32)]))
            rows = self.db.sql(query).to_arrow_table(BATCH_ROWS)
            step = rows["step"].to_numpy()
            tally.update(dict(enumerate(np.bincount(step).tolist())))
            kept = rows if (step == len(steps)).all() else rows.filter(step == len(steps))
            written = np.asarray(kept["text"].is_valid())
            if written.any() and self.keep_notes is not None:
                # DuckDB's threads shuffle the rows, and notes of one time are kept in the order in which they come.
                self.keep_notes(kept.select(["_row", "patient", "text", "time"]).filter(written).sort_by("_row"))
            self._count_codes(feed, kept.filter(~written) if written.any() else kept)
        if tally[0] and tally[0] == tally.total():
            raise InputError(f"No row of {feed.table} has an id from the table of patients. Check both tables' ids.")
        by_admission = self._has_admissions(feed) and not self.hospital.first_admission
        if self.windowed and times and tally.total() and not dated and not by_admission:
            raise InputError(f"{feed.table} has no dates to compare with the index dates. Add {' or '.join(times)}.")
        self.attrition.start(feed.table, tally.total())
        for number, name in enumerate(steps):
            self.attrition.drop(feed.table, name, tally[number])

    def _chunks(self, feed: Feed) -> Iterator[pa.Table]:
        """The feed's columns, with its times and numbers parsed."""
        moments = (*self._times(feed), *(feed.available if self.windowed else ()))
        more = dict.fromkeys(name for name in (*feed.optional, *moments, *feed.numbers) if name not in feed.required)
        for place, chunk in raw_chunks(feed.files, feed.required, [*more], times=feed.times):
            columns = {name: chunk[name] for name in chunk.column_names}
            columns |= {name: _numbers(place, chunk[name], name, self.missing) for name in feed.numbers}
            yield pa.table(columns | {name: _dates(place, chunk[name], name) for name in moments})

    def _times(self, feed: Feed) -> tuple[str, ...]:
        return tuple(feed.times) if self.dated or self.windowed else ()

    def _has_admissions(self, feed: Feed) -> bool:
        return self.hospital.admissions is not None and feed.admission != "NULL"

    def _latest(self, time: str) -> str:
        """What has only a date may have happened at the end of that day."""
        if self.hospital.exact_times:
            return time
        return f"if({time}::TIME = '00:00', {time} + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND, {time})"

    def _query(self, feed: Feed) -> tuple[str, list[str]]:
        """SQL that gives each row of `chunk` the number of the first step that drops it, and the steps' names."""
        steps = {UNKNOWN_PATIENT: "p.patient IS NULL", "of a patient outside the cohort": "NOT p.included"}
        time = own = f"coalesce({', '.join(self._times(feed))})" if self._times(feed) else "NULL::TIMESTAMP"
        join, unfinished = "", "false"
        if self._has_admissions(feed) and (self.dated or self.windowed):
            join = f"LEFT JOIN admissions a ON a.admission = {feed.admission}"
            time = f"coalesce({own}, a.discharged, a.admitted)"
        if self.windowed and join:
            unfinished = f"""coalesce(if(a.admission IS NULL, {own} >= p.open_since,
                a.discharged IS NULL OR {self._latest("a.discharged")} > p.until), false)"""
        # An admission's codes describe all of it, so they may label it, but are known only once it has ended.
        late = f"({unfinished} AND ({own} IS NULL OR coalesce({feed.billed}, false)))"
        if self.windowed:
            steps |= self._window_steps(feed, own)
            steps[UNFINISHED] = f"{feed.text}::TEXT IS NOT NULL AND {late}"
        elif self.hospital.first_admission:
            steps["in no admission"] = f"{feed.admission} IS NULL"
            steps["in a later admission"] = f"{feed.admission} <> p.admission"
        steps |= feed.drops
        if self.keep_notes is None:
            steps["not a source of features"] = f"{feed.text}::TEXT IS NOT NULL"
        stated = [f"{part}::TEXT" for part in feed.code if not part.startswith("'")]
        steps["blank"] = f"coalesce({', '.join([f'{feed.text}::TEXT', *stated])}) IS NULL"
        step = " ".join(f"WHEN {condition} THEN {number}" for number, condition in enumerate(steps.values()))
        placed = f"""
            SELECT chunk.*, CASE {step} ELSE {len(steps)} END AS _step, p.patient AS _patient,
                {time if self.dated else "NULL::TIMESTAMP"} AS _time, {unfinished} AS _unfinished, {late} AS _late
            FROM chunk LEFT JOIN people p ON p.patient_id = {feed.patient} {join}"""
        contents = {f"part{number}": f"({part})::TEXT" for number, part in enumerate(_parts(feed))}
        contents |= {"text": f"{feed.text}::TEXT", "flag": f"({feed.flag})::TEXT"}
        contents |= {"value": f"try_cast({feed.value} AS FLOAT)"}
        if_kept = ", ".join(f"if(_step = {len(steps)}, {sql}, NULL) AS {name}" for name, sql in contents.items())
        query = f"""
            SELECT _row, _step AS step, _patient AS patient, _time AS time, _unfinished AS unfinished, _late AS late,
                {if_kept} FROM ({placed}) chunk"""
        return query, list(steps)

    def _window_steps(self, feed: Feed, own: str) -> dict[str, str]:
        start = end = self._latest(own)
        if self._has_admissions(feed):
            start, end = f"coalesce({start}, a.admitted)", f"coalesce({end}, a.discharged)"
        steps = {}
        if not self.hospital.exact_times:
            steps["undated" if feed.times else "in no admission"] = f"{start} IS NULL"
        steps |= {"after the index date": f"{start} > p.until", "before the window": f"{end} < p.since"}
        if feed.available:
            available = f"coalesce({', '.join(feed.available)})"
            steps["not yet available at the index date"] = f"{self._latest(available)} > p.until"
        return steps

    def _count_codes(self, feed: Feed, rows: pa.Table) -> None:
        names = [f"part{number}" for number in range(len(_parts(feed)))]
        positions, distinct = distinct_rows([_coded(rows[name]) for name in names])
        numbers = np.zeros(len(distinct), np.int32)
        for at, (*parts, unit, result) in enumerate(distinct):
            found = Found(feed.table, (feed.source, *(part or None for part in parts)), unit or "", result or "")
            numbers[at] = self.codes.setdefault(found, len(self.codes))
        self.db.register("found", rows.drop_columns(names).append_column("code", [numbers[positions]]))
        if feed.numbers:
            self.db.execute(missing_results.TALLY)
        # Dated rows seldom repeat, so adding them up here would not pay.
        count, grouping = ("1", "") if self.dated else ("count(*)", "GROUP BY ALL")
        needed = f"(flag NOT IN ('low', 'high') AND isfinite(value)) OR {missing_results.SUSPECT}"
        result = f"flag, if({needed}, value, NULL)" if feed.numbers else "NULL, NULL"
        columns = f"patient, code, time, unfinished, late, {result}, {count}"
        self.db.execute(f"INSERT INTO facts SELECT {columns} FROM found {grouping}")


def _parts(feed: Feed) -> list[str]:
    """SQL for all that makes a kind of row: the parts of its code, its unit and its result."""
    return [*feed.code, feed.unit, feed.result]


def _coded(column: pa.ChunkedArray) -> Coded:
    """As it is, where `Coded.of` would clean it again."""
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return Coded(coded.indices.to_numpy(), coded.dictionary)


def _with(place: pd.DataFrame, cells: Any, name: str) -> pd.DataFrame:
    return place.assign(**{name: pd.array(cells, "string[pyarrow]")})


def _dates(place: pd.DataFrame, cells: Any, name: str) -> Any:
    try:
        return cells.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return pa.array(dates(_with(place, cells, name), name))


def _numbers(place: pd.DataFrame, cells: Any, name: str, missing: Sequence[float]) -> Any:
    try:
        values = np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        values = numbers(_with(place, cells, name), name).to_numpy()
    # DuckDB ranks NaN above every number, so it must become null.
    return pa.array(values, mask=np.isnan(values) | np.isin(values, missing))
