"""The glossary: other names, findings and drugs of common conditions, which a small encoder does not know."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

# For a group such as "eye disease", a member's drug or finding says less than a member's name. Set without tuning.
INHERITED_WEIGHT = 0.5
FILLERS = frozenset({"a", "and", "of", "the"})


@dataclass(frozen=True)
class Entry:
    names: list[str]
    abbreviations: list[str]
    terms: dict[str, float]  # With the names.


@cache
def entries() -> list[Entry]:
    import yaml

    found = []
    for group, members in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")).items():
        found += [_entry(names, _terms(1, related)) for names, related in members.items()]
        found.append(_entry(group, _terms(INHERITED_WEIGHT, *members.values()) | _terms(1, *members)))
    return found


def written_out(name: str) -> str:
    """The full name, if this is a condition's abbreviation."""
    return next((entry.names[0] for entry in entries() if name.upper() in entry.abbreviations), name)


def mentions(texts: Sequence[str]) -> csr_array:
    """Texts by entries: the summed weight of the entry's terms whose words are all in the text, in any order."""
    terms = _numbered({term for entry in entries() for term in entry.terms})
    words = _numbered({word for term in terms for word in _words(term)})
    term_words = _matrix([dict.fromkeys(_words(term), 1.0) for term in terms], words)
    shared = (_matrix([dict.fromkeys(_words(text), 1.0) for text in texts], words) @ term_words.T).tocsr()
    shared.data = (shared.data == term_words.sum(axis=1)[shared.indices]).astype(np.float32)
    return shared @ _matrix([entry.terms for entry in entries()], terms).T


def american(text: str) -> str:
    """Roughly, the American spelling of a medical term: hemorrhage, dyspnea, tumor."""
    return re.sub(r"a(?=e\w)|o(?=ea|e\w\w)|(?<=\w\wo)u(?=rs?\b)", "", text)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", american(text.lower())) if word not in FILLERS}


def _entry(names: str, related: dict[str, float]) -> Entry:
    full = _terms(1, names)
    return Entry(list(full), [name for name in names.split(", ") if name.isupper()], related | full)


def _terms(weight: float, *lists: str) -> dict[str, float]:
    return {term.lower(): weight for listed in lists for term in listed.split(", ") if not term.isupper()}


def _numbered(items: set[str]) -> dict[str, int]:
    return {item: number for number, item in enumerate(sorted(items))}


def _matrix(rows: list[dict[str, float]], columns: dict[str, int]) -> csr_array:
    cells = [
        (row, columns[key], value) for row, held in enumerate(rows) for key, value in held.items() if key in columns
    ]
    row, column, value = np.array(cells, np.float32).reshape(-1, 3).T
    return csr_array((value, (row.astype(int), column.astype(int))), shape=(len(rows), len(columns)))
