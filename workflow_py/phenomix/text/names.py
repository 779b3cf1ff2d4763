"""What a condition's name says, and an index that finds a name or a seed among tokens."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from phenomix.text.lexicon import spell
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


def stems(text: str) -> set[str]:
    """The starts of the words that the text affirms."""
    return {token[:STEM] for token in default_reader().tokens(text) if _has_stem(token)}


class TokenIndex:
    """Finds affirmed tokens by their place in a vocabulary. `texts` are all those that will be sought."""

    def __init__(self, tokens: Iterable[str], reader: Reader, texts: Iterable[str]) -> None:
        self.tokens, self.texts = list(tokens), list(texts)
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
        found = given | rows(self._as_spelled, [*forms, *([spelled + "s"] if len(spelled) > 3 else [])])
        if " " in spelled or not found:
            found |= rows(self._inside, forms)
        return sorted(found)

    def with_stem(self, stem: str) -> list[int]:
        return self._by_stem.get(stem, [])

    @cached_property
    def _inside(self) -> dict[str, list[int]]:
        """The names of several words, such as a drug's or a diagnosis's, by each word or phrase that they affirm."""
        names = [row for row, spelled in enumerate(self.spelled) if self._usable[row] and " " in spelled]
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
    def _by_stem(self) -> dict[str, list[int]]:
        rows_of: dict[str, set[int]] = defaultdict(set)
        for words in (self._as_spelled, self._inside):
            for word, rows in words.items():
                if _has_stem(word):
                    rows_of[word[:STEM]].update(rows)
        return {stem: sorted(rows) for stem, rows in rows_of.items()}


def _has_stem(token: str) -> bool:
    return len(token) > 2 and token.isalnum()
