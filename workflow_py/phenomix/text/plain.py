"""The plain words of the SS3M paper, which are also those of format 1 models. They must never change.

Arrow splits the notes at white space, and Python looks only at each distinct piece, so the cost a word is a hash.
Negation is kept for folders that phenomix 0.1 prepared with it: a cue negates the next few words of its clause.
"""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NEGATED = "no_"  # No word holds an underscore, so the prefix cannot collide with one.
SCOPE = 6  # Words after a cue, stop words included.
LONGEST_WORD = 40

STOP_WORDS = frozenset(
    """about above after again against also although am an and another any are as at be because been before being below
    between both but by can cannot could did do does doing done during each either else etc even ever every few for from
    further had has have having he her here hers herself him himself his how however if in into is it its itself just
    may me might more most much must my myself neither never no nor not now of off on once only onto or other others our
    ours out over own per same shall she should since so some such than that the their theirs them themselves then there
    therefore these they this those though through thus to too under until up upon us very via was we were what when
    where whereas whether which while who whom whose why will with within without would yet you your yours""".split()  # noqa: SIM905
)
CUES = frozenset({"no", "not", "without", "denies", "denied", "deny", "denying", "never", "neither", "nor"})
CUE_PAIRS = (("negative", "for"), ("free", "of"), ("absence", "of"), ("ruled", "out"))
# "No change in the effusion" affirms the effusion.
FALSE_CUES = frozenset({"change", "changes", "changed", "increase", "only", "improvement", "exclude", "rule"})
CLAUSE_ENDS = frozenset({".", "but", "however", "although", "though", "except", "which", "who", "apart", "aside"})

_MASKED = r"\[\*\*[^\]]*\*\*\]"  # MIMIC-III's. MIMIC-IV's `___` holds no letter and falls away by itself.
_PIECE = re.compile(r"[^\W_]+|[;:!?]|\.(?!\d)")


@lru_cache(maxsize=1 << 17)
def _words(piece: str) -> tuple[str, ...]:
    """The words of text without spaces, with "." for the end of a clause."""
    if piece.isascii():
        found = _PIECE.findall(piece.lower())
    else:
        piece = unicodedata.normalize("NFKC", piece).casefold().replace("\N{SOFT HYPHEN}", "")
        piece = unicodedata.normalize("NFKC", piece)
        # To `re` an accent or vowel sign that stands apart is no letter, and would split its word.
        plain = "".join("a" if unicodedata.category(letter)[0] == "M" else letter for letter in piece)
        found = [piece[match.start() : match.end()] for match in _PIECE.finditer(plain)]
    return tuple("." if word in ".;:!?" else word for word in found)


def tokenise_column(notes: Any, negation: bool = False) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """For each token of an Arrow column, in order: its note's position and its code. Then the token of each code."""
    notes = pc.replace_substring_regex(notes.cast(pa.large_string()), _MASKED, " ")
    if negation:
        # Notes wrap their lines, so only an empty line ends a clause.
        notes = pc.replace_substring_regex(notes, r"\n[ \t\r]*\n", " . ")
    split = pc.utf8_split_whitespace(notes.combine_chunks() if isinstance(notes, pa.ChunkedArray) else notes)
    pieces = split.flatten().dictionary_encode()
    parts = pa.array(map(_words, pieces.dictionary.to_pylist()), pa.list_(pa.string()))
    words = parts.flatten().dictionary_encode()
    coded = pa.ListArray.from_arrays(parts.offsets, words.indices).take(pieces.indices)
    note = np.repeat(pc.list_parent_indices(split).to_numpy(), coded.value_lengths().to_numpy())
    codes, tokens = coded.flatten().to_numpy(), words.dictionary.to_pylist()
    wanted = [word[0].isalpha() and 1 < len(word) <= LONGEST_WORD and word not in STOP_WORDS for word in tokens]
    keep = np.array(wanted, dtype=bool)[codes]
    if negation:
        cue, negated = _negated(note, codes, tokens)
        keep &= ~cue
        codes, tokens = codes + len(tokens) * negated, tokens + [NEGATED + word for word in tokens]
    codes = codes[keep]
    used = np.bincount(codes, minlength=len(tokens)) > 0
    return note[keep], (np.cumsum(used) - 1)[codes], [tokens[i] for i in np.flatnonzero(used)]


def _negated(note: np.ndarray, codes: np.ndarray, tokens: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Which words are part of a cue, and which are in a cue's scope."""

    def among(words: Any) -> np.ndarray:
        return np.array([token in words for token in tokens], dtype=bool)[codes]

    same_note = note[1:] == note[:-1]
    cue = among(CUES)
    for first, second in CUE_PAIRS:
        starts = np.flatnonzero(among({first})[:-1] & among({second})[1:] & same_note)
        cue[starts] = cue[starts + 1] = True
    ends = among(CLAUSE_ENDS | FALSE_CUES)
    ends[1:] |= ~same_note
    negated = np.zeros(len(codes), dtype=bool)
    reach = np.flatnonzero(cue)
    for _ in range(SCOPE):
        reach = reach[reach + 1 < len(codes)] + 1
        reach = reach[~ends[reach]]
        negated[reach] = True
    return cue, negated
