"""How text becomes tokens. A model stores its Reader, so that it scores notes as it read those it learned from."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from phenomix.io.cells import buffers
from phenomix.io.errors import InputError
from phenomix.text.lexicon import compile_lexicon, listed_phrases, spell
from phenomix.text.lists import Lists, read_lists
from phenomix.text.markup import as_column, plain_column
from phenomix.text.plain import tokenise_column
from phenomix.text.tokens import PREFIXES, split_token

VERSION = 1  # Of a stored reader. A change to the kernel's rules that would alter its tokens needs a new one.


class Mentions(NamedTuple):
    """An entry for each token in a column of notes, in order. `code` is a place in `tokens`."""

    note: np.ndarray
    code: np.ndarray
    tokens: list[str]
    # The paper's plain reading gives none of these.
    start: np.ndarray | None = None
    end: np.ndarray | None = None
    written: np.ndarray | None = None  # Whether it is one word of the note, and no phrase or long form.

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct tokens without their contexts, sorted, and each entry's place among them."""
        words, word_of = np.unique(
            np.array([split_token(token)[1] for token in self.tokens], object), return_inverse=True
        )
        return words, word_of[self.code]


@dataclass(frozen=True, repr=False)
class Reader:
    """Without `lists` it gives the SS3M paper's plain words, and `negation` adds the rule of phenomix 0.1 to them."""

    lists: Lists = field(default_factory=dict)
    negation: bool = False
    learned: bool = False  # Whether the next four have been learned from a cohort's notes.
    sources: tuple[str, ...] = ()  # Those that came as text.
    abbreviations: dict[str, str] = field(default_factory=dict)
    phrases: tuple[str, ...] = ()
    misleading: dict[str, str] = field(default_factory=dict)  # Phrases, each with a word that does not count in it.
    sought: tuple[str, ...] = ()  # Seeds and names of several words. They add tokens, and change no other.

    def __repr__(self) -> str:
        if self.plain:
            return f"Reader(negation={self.negation})"
        return f"Reader({len(self.phrases) + len(self.sought)} phrases, {len(self.abbreviations)} abbreviations)"

    @classmethod
    def default(cls, cues: str | PathLike[str] | None = None) -> Self:
        """Reads context in English, Spanish and French. `cues` names a file that adds to the lists."""
        reader = cls(read_lists(cues))
        if cues is not None:
            reader.tokens("")  # A faulty pattern should show now, and not after a long read.
        return reader

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        if stored.pop("version") > VERSION:
            raise InputError("These notes were read by a later phenomix. Upgrade phenomix.")
        return cls(**stored | {name: tuple(stored[name]) for name in ("sources", "phrases", "sought")})

    def to_json(self) -> str:
        return json.dumps({"version": VERSION} | asdict(self), ensure_ascii=False)

    @property
    def plain(self) -> bool:
        return not self.lists

    def reads_like(self, other: Self) -> bool:
        """Whether the two differ in nothing but the phrases that they seek."""
        return replace(self, sought=()) == replace(other, sought=())

    def long_forms(self, word: str) -> list[str]:
        """What `word` stands for, in each language in which it is an abbreviation."""
        tables = [self.abbreviations, *(own.get("abbreviations", {}) for own in self.lists.values())]
        return list(dict.fromkeys(table[word] for table in tables if word in table))

    def misleading_phrases(self) -> dict[str, str]:
        """The listed and the learned phrases that name something other than one of their words, with that word."""
        return {token: word for _, token, word in listed_phrases(self.lists) if word} | self.misleading

    def seeking(self, texts: Iterable[str]) -> Self:
        """The same reader, with a token for each of `texts` that has several words or abbreviates several."""
        texts = [text.lower() for text in texts]
        texts += [long_form for word in spell(texts) for long_form in self.long_forms(word)]
        phrases = {text for text, token in zip(texts, spell(texts), strict=True) if " " in token}
        return self if self.plain else replace(self, sought=tuple(sorted({*self.sought, *phrases})))

    def read(self, notes: Any) -> Mentions:
        """The tokens of an Arrow column of notes, in memory in proportion to it."""
        if self.plain:
            return Mentions(*tokenise_column(notes, self.negation))
        notes = notes.cast(pa.large_string()).fill_null("")
        notes = plain_column(notes.combine_chunks() if isinstance(notes, pa.ChunkedArray) else notes)
        found = self._lexicon.read(*buffers(notes))
        prefixes = list(PREFIXES.values())
        tokens = [prefixes[context] + word for context, word in zip(found["contexts"], found["spellings"], strict=True)]
        return Mentions(found["note"], found["code"], tokens, found["start"], found["end"], found["written"].view(bool))

    def tokens(self, text: str) -> list[str]:
        """The tokens of one note, as the events spell them."""
        found = self.read(as_column([text]))
        return [found.tokens[code] for code in found.code]

    @cached_property
    def _lexicon(self) -> Any:
        return _compiled(self.to_json())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lexicon"}


PLAIN = Reader()


def annotate(text: str, reader: Reader | None = None) -> pd.DataFrame:
    """List the tokens of a note as `start, end, token, context`. Pass a model's `reader_` to see what it sees.

    A phrase overlaps its words, and an abbreviation's long form has the abbreviation's place. For HTML and RTF the
    places are in `plain_text(text)`.
    """
    if not isinstance(text, str):
        raise InputError(f"annotate takes the text of one note, not a {type(text).__name__}.")
    found = (default_reader() if reader is None or reader.plain else reader).read(as_column([text]))
    parts = np.array([split_token(token) for token in found.tokens], dtype=object).reshape(-1, 2)[found.code]
    places = pd.DataFrame({"start": found.start, "end": found.end}, dtype=np.int64)
    return places.assign(token=pd.array(parts[:, 1], "str"), context=pd.array(parts[:, 0], "str"))


@lru_cache(maxsize=1)
def default_reader() -> Reader:
    """One that all may share, so that it is compiled once."""
    return Reader.default()


@lru_cache(maxsize=8)
def _compiled(stored: str) -> Any:
    reader = Reader.from_json(stored)
    return compile_lexicon(reader.lists, reader.abbreviations, reader.phrases, reader.misleading, reader.sought)
