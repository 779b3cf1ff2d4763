"""The words of the notes that a scan keeps, and which of them become tokens."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from phenomix.records.events import read_events, tokenised
from phenomix.records.notes import Notes, NotesWriter
from phenomix.sources import features
from phenomix.sources.features import totals
from phenomix.sources.people import Attrition
from phenomix.text.reader import Reader

log = logging.getLogger(__name__)

TABLE = "words of notes"


class Words:
    """Fills the tables `noted`, with each note's patient and time, and `words`, by position in `spellings`."""

    def __init__(self, db: DuckDBPyConnection, ids: pd.Index, attrition: Attrition) -> None:
        self.db, self.ids, self.attrition = db, pa.array(ids, pa.string()), attrition
        self.spellings: list[str] = []
        self.uses, self.kept = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=bool)
        db.execute("""
            CREATE TABLE noted (patient INT, time TIMESTAMP);
            CREATE TABLE words (patient INT, word INT, time TIMESTAMP, n INT)""")

    def keep(self, writer: NotesWriter, notes: pa.Table) -> None:
        """`notes` has patient, text and time."""
        self.db.from_arrow(notes.select(["patient", "time"])).insert_into("noted")
        columns = {"patient_id": self.ids.take(notes["patient"]), "source": pa.repeat("notes", len(notes))}
        writer.add(pa.table(columns | {"text": notes["text"], "time": notes["time"]}))

    def noted(self) -> np.ndarray:
        """Whether each patient has a note."""
        return totals(self.db, "SELECT DISTINCT patient, 1 FROM noted", len(self.ids)) > 0

    def count(self, notes: Notes, reader: Reader) -> None:
        numbers: dict[str, int] = {}
        position = pd.Index(self.ids.to_pandas())
        for chunk in notes.chunks():
            patients = position.get_indexer(chunk["patient_id"].to_pandas())
            for note, words in tokenised(chunk["text"], reader):
                found = {"patient": patients[note], "word": words.number(numbers), "time": chunk["time"].take(note)}
                self.db.register("found", pa.table(found))
                self.db.execute("INSERT INTO words SELECT patient, word, time, count(*) FROM found GROUP BY ALL")
        self.spellings, self.kept = list(numbers), np.ones(len(numbers), dtype=bool)
        self.uses = totals(self.db, "SELECT word, sum(n) FROM words GROUP BY word", len(numbers))
        if numbers:
            self.attrition.start(TABLE, self.uses.sum())

    def holders(self) -> np.ndarray:
        """Whether each patient has a word that is kept."""
        self.db.register("chosen", pa.table({"word": np.flatnonzero(self.kept)}))
        return totals(self.db, "SELECT DISTINCT patient, 1 FROM words JOIN chosen USING (word)", len(self.ids)) > 0

    def cut(self) -> None:
        """Keep the words that the training patients choose."""
        for step, words in features.word_cuts(self.db, self.spellings).items():
            self._drop(step, words)
        if 2 * self.uses[self.kept].sum() < self.uses.sum():
            log.warning("Most words are too rare here to keep. To score these patients with a model, use --like.")

    def cut_like(self, folder: Path) -> None:
        """Keep the words of an earlier run."""
        known: dict[str, int] = {}
        for events in read_events(folder / "events.parquet", dated=False) if self.spellings else ():
            events.token[events.source.where(pc.equal(events.source.words, "notes"))].number(known)
        self._drop("not a word of the earlier run", np.array([word not in known for word in self.spellings], bool))

    def _drop(self, step: str, words: np.ndarray) -> None:
        self.attrition.drop(TABLE, step, self.uses[words & self.kept].sum())
        self.kept &= ~words
