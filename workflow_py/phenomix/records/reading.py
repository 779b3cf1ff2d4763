"""A cohort's counts under one reader of its notes. The notes are read when the counts are first needed."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd

from phenomix.records.counts import Counts, Tally, added
from phenomix.records.notes import Notes
from phenomix.text.lexicon import spell
from phenomix.text.reader import PLAIN, Reader, default_reader
from phenomix.text.tokens import MIN_PATIENTS, PREFIXES, affirmed


@dataclass(frozen=True, eq=False)
class Reading:
    """`given` counts the events that came as tokens. If `prepare` made some from the notes, it used `given_by`."""

    patients: pd.Index
    given: Mapping[str, Counts]
    notes: Notes | None = None
    given_by: Reader | None = None
    chosen: Reader | None = None
    tried: frozenset[str] = frozenset()  # Phrases that were counted, and found too rare to stay in the reader.

    @cached_property
    def reader(self) -> Reader:
        if self.chosen is not None:
            return self.chosen
        if self.notes is not None:
            return default_reader()
        # Tokens alone show whether context was read, and which phrases were.
        marked = [counts for counts in self.given.values() if counts.tokens.str.startswith(PREFIXES["negated"]).any()]
        common = [token for counts in marked for token in counts.tokens[counts.n_patients() >= MIN_PATIENTS]]
        return default_reader().seeking(np.array(common, object)[affirmed(common)]) if marked else PLAIN

    @cached_property
    def counts(self) -> Mapping[str, Counts]:
        if self.notes is None:
            return self.given
        if self.given_by is None:
            return added(self.given, self._read(self.notes))
        if not self.given_by.reads_like(self.reader):
            others = {source: counts for source, counts in self.given.items() if source not in self.notes.sources}
            return added(others, self._read(self.notes))
        # The words that `prepare` chose stay as they are, and only the new phrases are added.
        phrases = set(spell(self.reader.sought)) - set(spell(self.given_by.sought))
        tokens = {prefix + phrase for phrase in phrases for prefix in PREFIXES.values()}
        if not tokens:
            return self.given
        others = {
            source: counts.of_tokens(~counts.tokens.isin(tokens)) if source in self.notes.sources else counts
            for source, counts in self.given.items()
        }
        return added(others, self._read(self.notes, tokens))

    def counted(self) -> Self:
        """Itself, with its notes read, so that any part of it has the same columns."""
        _ = self.counts
        return self

    def read(self, reader: Reader) -> Self:
        if self.notes is None:
            self._warn_if_read_otherwise(reader)
            return self
        # Plain tokens that `prepare` wrote are final: a model of phenomix 0.1 does not say if it knew negation.
        if reader == self.reader or (reader.plain and self.reader.plain and self.given_by is not None):
            return self
        return replace(self, chosen=reader, tried=frozenset())

    def learn(self, phrases: Iterable[str]) -> Self:
        if self.notes is None or self.reader.plain:
            return self
        reader = self.notes.learn(self.reader, self.patients, phrases)
        if reader.reads_like(self.reader) and set(reader.sought) <= {*self.reader.sought, *self.tried}:
            return self
        counts = replace(self, chosen=reader).counts
        # A seed might be a patient's name, so the reader that a model stores keeps only what could enter the model.
        common = {token for own in counts.values() for token in own.tokens[own.n_patients() >= MIN_PATIENTS]}
        sought = zip(reader.sought, spell(reader.sought), strict=True)
        kept = tuple(text for text, token in sought if any(prefix + token in common for prefix in PREFIXES.values()))
        return replace(self, chosen=replace(reader, sought=kept), tried=frozenset(reader.sought))._knowing(counts)

    def of_rows(self, rows: np.ndarray) -> Self:
        given = {source: counts.of_rows(rows) for source, counts in self.given.items()}
        part = replace(self, patients=self.patients[rows], given=given)
        if "counts" not in vars(self) or self.counts is self.given:
            return part
        return part._knowing({source: counts.of_rows(rows) for source, counts in self.counts.items()})

    def between(self, first: np.ndarray, last: np.ndarray) -> Self:
        notes = self.notes
        if notes is not None:
            window = pd.DataFrame({"first": first, "last": last}, self.patients)
            notes = replace(notes, windows=(*notes.windows, window))
        given = {source: counts.between(first, last, source) for source, counts in self.given.items()}
        part = replace(self, given=given, notes=notes)
        if self.counts is self.given:
            return part
        return part._knowing({source: counts.between(first, last, source) for source, counts in self.counts.items()})

    def _knowing(self, counts: Mapping[str, Counts]) -> Self:
        vars(self)["counts"] = counts
        return self

    def _read(self, notes: Notes, only: set[str] | None = None) -> dict[str, Counts]:
        tally = Tally(self.patients)
        for events in notes.events(self.reader, self.patients):
            tally.add(events if only is None else events[events.token.among(only)])
        return tally.counts()

    def _warn_if_read_otherwise(self, reader: Reader) -> None:
        if not (sources := [source for source in reader.sources if source in self.given]):
            return
        same = self.reader.reads_like(reader) and set(reader.sought) <= set(self.reader.sought)
        if self.reader.plain or (self.given_by is not None and not same):
            _warn_once(
                f"The model learned from the text of {sources[0]!r}, and these events have only tokens that were made "
                "in another way, so its scores will be poorer. Give the text, or keep notes.parquet beside the events."
            )


@cache
def _warn_once(message: str) -> None:
    """`predict` reads many batches."""
    logging.getLogger(__name__).warning(message)
