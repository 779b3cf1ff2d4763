"""The words of the notes that a scan keeps, and which of them become tokens."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from phenomix.io.threads import read_ahead
from phenomix.records.events import Coded, read_events, tokenised
from phenomix.records.notes import Notes, NotesWriter
from phenomix.sources import features
from phenomix.sources.features import totals
from phenomix.sources.ordering import NUMBERED, whole_patients
from phenomix.sources.people import Attrition
from phenomix.text.reader import Reader

log = logging.getLogger(__name__)

TABLE = "words of notes"


class Words:
    """Fills the table `noted`, with each note's patient and time, and counts the words into a file in `scratch`."""

    def __init__(self, db: DuckDBPyConnection, ids: pd.Index, attrition: Attrition, scratch: Path) -> None:
        self.db, self.ids, self.attrition = db, pa.array(ids, pa.string()), attrition
        self.spellings: list[str] = []
        self.uses, self.kept = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=bool)
        self._file = str(scratch / "words.arrow")
        db.execute("CREATE TABLE noted (patient INT, time TIMESTAMP)")

    def keep(self, writer: NotesWriter, notes: pa.Table) -> None:
        """`notes` has patient, text and time."""
        self.db.from_arrow(notes.select(["patient", "time"])).insert_into("noted")
        columns = {"patient_id": self.ids.take(notes["patient"]), "source": pa.repeat("notes", len(notes))}
        writer.add(pa.table(columns | {"text": notes["text"], "time": notes["time"]}))

    def has_note(self) -> np.ndarray:
        """By patient."""
        return totals(self.db, "SELECT DISTINCT patient, 1 FROM noted", len(self.ids)) > 0

    def count(self, notes: Notes, reader: Reader, threads: int) -> None:
        """The notes are in order of patient."""
        numbers: dict[str, int] = {}
        position = pd.Index(self.ids.to_pandas())
        found = ((chunk, *tokens) for chunk in notes.chunks() for tokens in tokenised(chunk["text"], reader))
        with pa.OSFile(self._file, "wb") as file, pa.ipc.new_stream(file, NUMBERED) as writer:
            for chunk, notes_of_tokens, tokens in read_ahead(found, threads):
                n_words = max(len(tokens.words), 1)
                pairs, n = np.unique(notes_of_tokens.astype(np.int64) * n_words + tokens.codes, return_counts=True)
                note, code = np.divmod(pairs, n_words)
                word = Coded(code, tokens.words).number(numbers)
                patient = position.get_indexer(chunk["patient_id"].to_pandas())[note]
                writer.write_table(pa.table([patient, word, chunk["time"].take(note), n], schema=NUMBERED))
                self.uses = np.r_[self.uses, np.zeros(len(numbers) - len(self.uses), np.int64)]
                np.add.at(self.uses, word, n)
        self.spellings, self.kept = list(numbers), np.ones(len(numbers), dtype=bool)
        if numbers:
            self.attrition.start(TABLE, self.uses.sum())

    def counted(self) -> Iterator[pa.RecordBatch]:
        """The NUMBERED words that are kept, in order of patient. A word's kind is its position in `spellings`."""
        if self.spellings:
            with pa.OSFile(self._file) as file:
                for words in pa.ipc.open_stream(file):
                    kept = self.kept[words["kind"].to_numpy()]
                    yield words if kept.all() else words.filter(kept)

    def has_word(self) -> np.ndarray:
        """By patient: whether any of their words is kept."""
        found = np.zeros(len(self.ids), bool)
        for words in self.counted():
            found[words["patient"].to_numpy()] = True
        return found

    def cut(self, training: np.ndarray) -> None:
        """Keep the words that the training patients choose. `training` is true or false by patient."""
        uses, n_patients = np.zeros((2, len(self.spellings)))
        for block in whole_patients(self.counted()):
            patient, word, n = (block[name].to_numpy() for name in ("patient", "kind", "n"))
            chosen = training[patient]
            pairs = pd.unique(patient[chosen].astype(np.int64) * len(uses) + word[chosen])
            uses += np.bincount(word[chosen], n[chosen], len(uses))
            n_patients += np.bincount(pairs % len(uses), minlength=len(uses))
        for step, words in features.word_cuts(self.spellings, uses, n_patients, training.sum()).items():
            self._drop(step, words)
        if 2 * self.uses[self.kept].sum() < self.uses.sum():
            log.warning("Most words are too rare here to keep. To score these patients with a model, use --like.")

    def cut_like(self, folder: Path) -> None:
        """Keep the words of an earlier run."""
        known: dict[str, int] = {}
        for events in read_events(folder / "events.parquet", dated=False) if self.spellings else ():
            events.token[events.source.among(["notes"])].number(known)
        self._drop("not a word of the earlier run", np.array([word not in known for word in self.spellings], bool))

    def _drop(self, step: str, words: np.ndarray) -> None:
        self.attrition.drop(TABLE, step, self.uses[words & self.kept].sum())
        self.kept &= ~words
