"""Tokens that echo a condition's name. The labels decide how much they count."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from phenomix.text.tokeniser import NEGATED, STOP_WORDS

STEM = 5  # letters: enough to join diabetes with diabetic, and renal stays apart from renin


def name_matches(tokens: Sequence[str], conditions: Sequence[str]) -> np.ndarray:
    """Tokens by conditions: the stems in common, with a stem that several names share divided among them."""
    names = [_stems(condition) for condition in conditions]
    uses = Counter(stem for name in names for stem in name)
    holders = defaultdict(list)
    for row, token in enumerate(tokens):
        if not token.startswith(NEGATED):
            for stem in _stems(token) & uses.keys():
                holders[stem].append(row)
    hints = np.zeros((len(tokens), len(conditions)), np.float32)
    for column, name in enumerate(names):
        for stem in sorted(name):
            hints[holders[stem], column] += 1 / uses[stem]
    return hints


def _stems(text: str) -> set[str]:
    return {word[:STEM] for word in re.findall(r"[^\W_]{3,}", text.lower()) if word not in STOP_WORDS}
