"""What a cohort's own notes teach: the abbreviations that they define, and their fixed phrases.

Both go into model files, so nothing is learned that fewer than MIN_PATIENTS patients have.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from phenomix.text.lexicon import spell
from phenomix.text.markup import plain_column
from phenomix.text.phrases import count_matrix, find_phrases
from phenomix.text.reader import Reader
from phenomix.text.tokens import MIN_PATIENTS

AGREEMENT = 0.8  # The share of an abbreviation's definitions that must agree, or it is ambiguous here.
_SHORT = r"[A-Z][A-Za-z0-9]{1,6}"
_LONG_THEN_SHORT = re.compile(rf"\(\s?({_SHORT})\s?\)")
_SHORT_THEN_LONG = re.compile(rf"\b({_SHORT}) ?\(([^()]{{5,80}})\)")


def learn(reader: Reader, notes: Any, patients: np.ndarray) -> Reader:
    """`notes` is an Arrow column, and `patients` has a number for the patient of each."""
    reader = replace(reader, learned=True)
    if len(np.unique(patients)) < MIN_PATIENTS:
        return reader
    notes = plain_column(notes.combine_chunks())
    # Notes that write "deep venous thrombosis" must not undo the listed "deep vein thrombosis".
    defined = {
        short: long_form
        for short, long_form in _definitions(notes).items()
        if not any(listed[:4] == long_form[:4] for listed in spell(reader.long_forms(short)))
    }
    found = reader.seeking(defined.values()).read(notes)
    words, word = found.words()
    by_patient = count_matrix(word, patients[found.note], (len(words), patients.max() + 1))
    common = set(words[np.diff(by_patient.indptr) >= MIN_PATIENTS].tolist())
    abbreviations = {short: long_form for short, long_form in defined.items() if {short, long_form} <= common}
    phrases, misleading = find_phrases(found, patients)
    return replace(reader, abbreviations=abbreviations, phrases=phrases, misleading=misleading)


def _definitions(notes: Any) -> dict[str, str]:
    """Each short form that the notes define in parentheses, with its long form if they agree on one."""
    pairs = []
    for note in notes.filter(pc.match_substring(notes, "(")).to_pylist():
        pairs += [(at[1], note[max(at.start() - 100, 0) : at.start()], False) for at in _LONG_THEN_SHORT.finditer(note)]
        pairs += [(short, text, True) for short, text in _SHORT_THEN_LONG.findall(note)]
    pairs = [pair for pair in pairs if sum(map(str.isupper, pair[0])) >= 2]
    texts = spell(re.split(r"[.,;:()]", text)[-1] for _, text, _ in pairs)
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for (short, _, whole), text in zip(pairs, texts, strict=True):
        long_form = _long_form(short.lower(), text.split())
        if long_form and (long_form == text or not whole):
            votes[short.lower()][long_form] += 1
    best = {short: forms.most_common(1)[0] for short, forms in sorted(votes.items())}
    return {short: form for short, (form, n_votes) in best.items() if n_votes >= AGREEMENT * votes[short].total()}


def _long_form(short: str, words: list[str]) -> str | None:
    """The fewest last words that hold the short form's letters in order, the first of them at the start.

    This is the rule of Schwartz and Hearst (2003). To keep out "insulin (IN)" and "started on it (SOT)", every word of
    over three letters must also give its initial.
    """
    for first in range(len(words) - 1, max(len(words) - len(short) - 3, -1), -1):
        text = " ".join(words[first:])
        initials = [word[0] for word in words[first:] if len(word) > 3]
        if text[0] == short[0] and _within(short, text) and _within(initials, short) and short not in words[first:]:
            return text if initials and len(text) > 2 * len(short) else None
    return None


def _within(letters: Any, text: str) -> bool:
    rest = iter(text)
    return all(letter in rest for letter in letters)
