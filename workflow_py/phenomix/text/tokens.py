"""How a token spells its context: `fever`, `no_fever`, `family_diabetes`, `maybe_pneumonia`."""

from collections.abc import Iterable

import numpy as np

MIN_PATIENTS = 11  # A token that fewer patients hold might identify them.
# In the kernel's order. No word holds an underscore, so a prefix cannot collide with one.
PREFIXES = {"affirmed": "", "negated": "no_", "family": "family_", "hypothetical": "maybe_"}
CONTEXTS = tuple(PREFIXES)
_MARKS = tuple(prefix for prefix in PREFIXES.values() if prefix)


def split_token(token: str) -> tuple[str, str]:
    """A token's context and its plain spelling."""
    for context in CONTEXTS[1:]:
        if token.startswith(PREFIXES[context]):
            return context, token.removeprefix(PREFIXES[context])
    return "affirmed", token


def affirmed(tokens: Iterable[str]) -> np.ndarray:
    """Whether each token is affirmed of the patient."""
    return np.array([not token.startswith(_MARKS) for token in tokens], dtype=bool)
