"""What the user says about the conditions: labels for some patients, and seed tokens."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Union

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key
from phenomix.records.cohort import MIN_PATIENTS
from phenomix.records.labels import labels_digest, read_labels, read_seeds
from phenomix.text.tokeniser import tokenise

Labels = Union[Source, Sequence[Source], "Guidance", None]


@dataclass
class Guidance:
    labels: pd.DataFrame  # Every patient by every condition: 1, 0 or NaN.
    seeds: np.ndarray  # Tokens by conditions: 1 for a seed.
    guesses: np.ndarray | None = None  # Patients by conditions: a probability from a model without labels, or 0.

    @classmethod
    def read(cls, patients: pd.Index, vocabulary: pd.DataFrame, labels: Labels, seeds: Source | None) -> "Guidance":
        if isinstance(labels, Guidance):
            return labels
        known = pd.DataFrame(index=patients) if labels is None else read_labels(labels, patients).reindex(patients)
        seeded = {} if seeds is None else _find_seeds(read_seeds(seeds), vocabulary)
        names = {key(name): name for name in [*seeded, *known.columns]}
        conditions = [*known.columns, *(name for name in seeded if names[key(name)] not in known.columns)]
        matrix = np.zeros((len(vocabulary), len(conditions)), np.float32)
        for name, found in seeded.items():
            matrix[found, conditions.index(names[key(name)])] = 1
        return cls(known.reindex(columns=conditions).astype(float), matrix)

    @property
    def conditions(self) -> list[str]:
        return list(self.labels.columns)

    @property
    def guided(self) -> np.ndarray:
        """Whether each condition has a case, a seed or a guess. Controls alone do not say what it looks like."""
        guessed = False if self.guesses is None else self.guesses.any(axis=0)
        return (self.labels == 1).any().to_numpy(bool) | self.seeds.any(axis=0) | guessed

    def case_weights(self, counts: csr_array) -> np.ndarray:
        """Patients by conditions: the label; without one, the guess; without guesses, whether there is a seed."""
        labels = self.labels.to_numpy()
        guesses = counts @ self.seeds.astype(np.int32) > 0 if self.guesses is None else self.guesses
        return np.where(np.isnan(labels), guesses, labels)

    def sorted(self) -> "Guidance":
        order = np.argsort(np.array(self.conditions, str))
        return Guidance(
            self.labels.iloc[:, order], self.seeds[:, order], None if self.guesses is None else self.guesses[:, order]
        )

    def digest(self) -> str:
        return labels_digest(self.labels)


def _find_seeds(seeds: pd.DataFrame, vocabulary: pd.DataFrame) -> dict[str, np.ndarray]:
    """A mask over the vocabulary for each condition."""
    tokens, sources = (vocabulary[column].str.lower() for column in ("token", "source"))
    found: dict[str, np.ndarray] = {}
    for condition, seed, source in seeds[["condition", "token", "source"]].itertuples(index=False):
        matches = _matches(seed, tokens if pd.isna(source) else tokens.where(sources == source))
        if not matches.any():
            near = get_close_matches(seed, tokens[~vocabulary["rare"]].unique())
            advice = f" The nearest are {', '.join(map(repr, near))}." if near else ""
            logging.getLogger(__name__).warning("The seed %r of %r matches no token.%s", seed, condition, advice)
        found[condition] = found.get(condition, False) | matches
    for condition, matches in found.items():
        if not matches.any():
            raise InputError(
                f"{seeds.attrs['name']}: no seed of {condition!r} is among the tokens that the model may use. "
                f"Spell the seeds as the events do, and choose words that {MIN_PATIENTS} or more patients have."
            )
    return found


def _matches(seed: str, tokens: pd.Series) -> np.ndarray:
    """The token itself; failing that, the names that contain it; failing that, its words, as notes hold them."""
    matches = tokens == seed
    if not matches.any():
        matches = tokens.astype(object).str.contains(rf"(?<!\w){re.escape(seed)}(?!\w)", na=False)
    if not matches.any():
        matches = tokens.isin(tokenise(seed))
    return matches.to_numpy(bool)
