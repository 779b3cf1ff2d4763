"""A study's SQLite file, which the server and the trainer share. Everything else in the folder follows from it."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from phenomix.io.errors import InputError

FORMAT = 1
TRAINING, VALIDATION = "training", "validation"
ANSWERS = ("yes", "no", "unsure")
PATIENCE = 60  # Seconds to wait for the other process's write.


class Answer(NamedTuple):
    id: int
    chart: int
    reviewer: str
    answer: str
    onset: str
    comment: str
    seconds: float
    settles: bool
    time: str
    undone: str | None


@dataclass
class Chart:
    id: int
    patient_id: str
    phase: str
    design: str
    fit: int | None
    answers: list[Answer] = field(default_factory=list)  # Those that count, oldest first.

    @property
    def readings(self) -> list[Answer]:
        return [answer for answer in self.answers if not answer.settles]

    @property
    def settlement(self) -> Answer | None:
        return next((answer for answer in self.answers if answer.settles), None)

    @property
    def disputed(self) -> bool:
        return self.settlement is None and len({answer.answer for answer in self.answers}) > 1

    @property
    def verdict(self) -> str | None:
        """What was settled, or else what every reader said. A disagreement counts as unsure until it is settled."""
        if not self.answers:
            return None
        return "unsure" if self.disputed else (self.settlement or self.answers[0]).answer

    @property
    def onset(self) -> str | None:
        """Of a case: the settled date, or else the first that was given."""
        dated = [answer for answer in (self.settlement, *self.answers) if answer and answer.onset]
        return dated[0].onset if dated and self.verdict == "yes" else None

    def read_by(self, reviewer: str) -> bool:
        return any(answer.reviewer == reviewer for answer in self.answers)


class Store:
    """One connection, which threads take turns at. `store[name]` is a setting, or None."""

    def __init__(self, path: Path) -> None:
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o660))  # SQLite would let others read a new file.
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(path, PATIENCE, isolation_level=None, check_same_thread=False)
        try:
            [(format,)] = self.run("PRAGMA user_version")
            sound = self.run("PRAGMA quick_check") == [("ok",)]
        except sqlite3.DatabaseError:
            sound = False
        if not sound:
            raise InputError(f"{path} is damaged. Restore it from a copy, or start a new folder from its labels.csv.")
        if format > FORMAT:
            raise InputError(f"{path} was written by a later release of phenomix. Upgrade to open it.")
        # A write-ahead log would fail on the network drives that hospitals keep such folders on.
        self._connection.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL")
        if not format:
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            self._connection.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT")

    def run(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def insert(self, table: str, **values: Any) -> int:
        """Gives the new row's id."""
        with self._lock:
            statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
            return self._connection.execute(statement, tuple(values.values())).lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, with no other writer meanwhile. What it wrote is on disk when the block ends."""
        with self._lock, self._connection:
            self.run("BEGIN IMMEDIATE")
            yield

    def __getitem__(self, name: str) -> Any:
        rows = self.run("SELECT value FROM settings WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def __setitem__(self, name: str, value: Any) -> None:
        self.run("REPLACE INTO settings VALUES (?, ?)", name, json.dumps(value))

    def answers(self) -> list[Answer]:
        """Every one ever given, oldest first."""
        return [Answer(*row) for row in self.run(f"SELECT {', '.join(Answer._fields)} FROM answers ORDER BY id")]

    def charts(self, phase: str | None = None) -> list[Chart]:
        """In order. A training answer that arrived after the model was frozen does not count."""
        with self._lock:
            frozen, answers = self["frozen"], self.answers()
            charts = {row[0]: Chart(*row) for row in self.run("SELECT * FROM charts ORDER BY id")}
        for answer in answers:
            chart = charts[answer.chart]
            late = frozen and chart.phase == TRAINING and answer.id > frozen["last_answer"]
            if not (answer.undone or late):
                chart.answers.append(answer)
        return [chart for chart in charts.values() if phase in (None, chart.phase)]

    def last_fit(self) -> tuple[int | None, dict[str, Any] | None]:
        """Its number and its summary."""
        rows = self.run("SELECT id, summary FROM fits ORDER BY id DESC LIMIT 1")
        return (rows[0][0], json.loads(rows[0][1])) if rows else (None, None)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
