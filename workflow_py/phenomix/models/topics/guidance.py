"""What the user says about the conditions: labels for some patients, and seed tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Union

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix.io.tables import Source, key
from phenomix.records.cohort import Cohort
from phenomix.records.labels import labels_digest, read_labels, read_seeds
from phenomix.records.seeds import match_seeds

Labels = Union[Source, Sequence[Source], "Guidance", None]


@dataclass
class Guidance:
    labels: pd.DataFrame  # Every patient by every condition: 1, 0 or NaN.
    seeds: np.ndarray  # Tokens by conditions: 1 for a seed.
    guesses: np.ndarray | None = None  # Patients by conditions: a probability from a model without labels, or 0.

    @classmethod
    def read(cls, cohort: Cohort, vocabulary: pd.DataFrame, labels: Labels, seeds: Source | None) -> "Guidance":
        if isinstance(labels, Guidance):
            return labels
        patients, seeded = cohort.patients, {}
        known = pd.DataFrame() if labels is None else read_labels(labels, patients)
        if seeds is not None:
            matches = match_seeds(read_seeds(seeds), cohort, vocabulary)
            matches.log()
            seeded = dict(zip(matches.conditions, matches.matrix.toarray().T > 0, strict=True))
        names = {key(name): name for name in [*seeded, *known.columns]}
        conditions = [*known.columns, *(name for name in seeded if names[key(name)] not in known.columns)]
        matrix = np.zeros((len(vocabulary), len(conditions)), np.float32)
        for name, found in seeded.items():
            matrix[found, conditions.index(names[key(name)])] = 1
        answers = np.full((len(patients), len(conditions)), np.nan, np.float32)
        answers[patients.get_indexer(known.index), : known.shape[1]] = known
        return cls(pd.DataFrame(answers, patients, conditions, copy=False), matrix)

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
        guesses = (counts @ csr_array(self.seeds) > 0).toarray() if self.guesses is None else self.guesses
        return np.where(np.isnan(labels), guesses, labels).astype(np.float32, copy=False)

    def sorted(self) -> "Guidance":
        order = np.argsort(np.array(self.conditions, str))
        return Guidance(
            self.labels.iloc[:, order], self.seeds[:, order], None if self.guesses is None else self.guesses[:, order]
        )

    def digest(self) -> str:
        return labels_digest(self.labels)
