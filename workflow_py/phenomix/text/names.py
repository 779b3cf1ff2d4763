"""What a condition's name says, and an index that finds a name or a seed among tokens."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from math import sqrt

import numpy as np

from phenomix.text.lexicon import IMPLIED, spell
from phenomix.text.markup import as_column
from phenomix.text.reader import Reader, default_reader
from phenomix.text.tokens import affirmed, split_token

STEM = 5  # Letters: enough to join diabetes with diabetic, while renal stays apart from renin.

# These say that something is an illness, and not which.
GENERIC = re.compile(
    r"\b(?:diseases?|disorders?|conditions?|problems?|system|other|unspecified|nos|enfermedad(?:es)?|trastornos?|"
    r"maladies?|troubles?)\b"
)


def is_negated(name: str) -> bool:
    """Whether a name only denies, as "no diabetes" and "non-smoker" do. "Non-Hodgkin lymphoma" does not."""
    contexts = {split_token(token)[0] for token in default_reader().tokens(name)}
    return "negated" in contexts and "affirmed" not in contexts


def alternatives(name: str) -> list[str]:
    """The things that a name lists, less what it denies: "Heart or lung disease" gives heart and lung."""
    name = re.split(r"\b(?:without|sin|sans|except|excluding)\b", name.lower().replace("_", " "))[0]
    parts = spell(re.split(r"[,;/()]|\b(?:and|or|y|o|et|ou)\b", name))
    return [part for part in dict.fromkeys(" ".join(GENERIC.sub("", part).split()) for part in parts) if part]


def words_to_stem(text: str) -> list[str]:
    """The words whose relatives may partly match `text`. There are none if they would mislead or lose a type."""
    tokens = default_reader().tokens(text)
    if any(" " in token for token in tokens):  # As in "diabetes insipidus" and "type 1 diabetes".
        return []
    return sorted({token for token in tokens if _has_stem(token)} - {"syndrome", "sindrome"})


class TokenIndex:
    """Finds affirmed tokens by their place in a vocabulary. `texts` are all those that will be sought."""

    def __init__(self, tokens: Iterable[str], of_notes: np.ndarray, reader: Reader, texts: Iterable[str]) -> None:
        self.tokens, self.of_notes, self.texts = list(tokens), of_notes, list(texts)
        self.reader = default_reader() if reader.plain else reader
        self.spelled = spell(self.tokens)
        self._as_given: dict[str, list[int]] = defaultdict(list)
        self._as_spelled: dict[str, list[int]] = defaultdict(list)
        self._usable = affirmed(self.tokens)
        for row, (token, spelled) in enumerate(zip(self.tokens, self.spelled, strict=True)):
            self._as_given[token.lower()].append(row)
            if self._usable[row] and token[-1:].isalnum():  # The sign in "cd4+" matters.
                self._as_spelled[spelled].append(row)

    def find(self, text: str, allowed: np.ndarray | None = None) -> list[int]:
        """The token itself, its plural and its long form. For a phrase, or failing those, the names that affirm it."""

        def rows(table: dict[str, list[int]], keys: Iterable[str]) -> set[int]:
            return {row for key in keys for row in table.get(key, ()) if allowed is None or allowed[row]}

        text = text.lower()
        given, spelled = rows(self._as_given, [text]), spell([text])[0]
        if not spelled or (given and not text[-1].isalnum()):
            return sorted(given)
        forms = [spelled, *spell(self.reader.long_forms(spelled))]
        forms += [word for word, implied in IMPLIED.items() if f"{word} {implied}" in forms]
        found = given | rows(self._as_spelled, [*forms, *([spelled + "s"] if len(spelled) > 2 else [])])
        if " " in spelled or not found:
            found |= rows(self._inside, forms)
        return sorted(found)

    def related(self, word: str) -> dict[int, float]:
        """The tokens with a word of the same stem, each weighted by how much of the longer word the two share.

        The root of that share ranked a little better than the share, on three real cohorts.
        """
        shares: dict[int, float] = {}
        for other in self._by_stem.get(word[:STEM], ()):
            share = sqrt(_common_start(word, other) / max(len(word), len(other)))
            for row in (*self._as_spelled.get(other, ()), *self._inside.get(other, ())):
                shares[row] = max(share, shares.get(row, 0))
        return shares

    @cached_property
    def _inside(self) -> dict[str, list[int]]:
        """The names of several words, such as a drug's or a diagnosis's, by each word or phrase that they affirm."""
        names = [row for row, spelled in enumerate(self.spelled) if self._usable[row] and " " in spelled]
        names = [row for row in names if not self.of_notes[row]]  # The words of a note's phrase are tokens already.
        found = self.reader.seeking(self.texts).read(as_column([self.tokens[row] for row in names]))
        inside: dict[str, set[int]] = defaultdict(set)
        for name, code in zip(found.note.tolist(), found.code.tolist(), strict=True):
            inside[found.tokens[code]].add(names[name])
        for row in names:  # The reader passes over numbers, and a name may hold its code.
            for word in self.spelled[row].split():
                if any(map(str.isdigit, word)):
                    inside[word].add(row)
        return {token: sorted(rows) for token, rows in inside.items()}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        words = defaultdict(list)
        for word in sorted(filter(_has_stem, {*self._as_spelled, *self._inside})):
            words[word[:STEM]].append(word)
        return words


def _common_start(first: str, second: str) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((place for place, (one, other) in enumerate(pairs) if one != other), len(pairs))


def _has_stem(token: str) -> bool:
    return len(token) > 2 and token.isalnum()
