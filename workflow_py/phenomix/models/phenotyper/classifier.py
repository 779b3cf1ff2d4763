"""The stacked classifier of some conditions.

    log-odds = intercept + sum over base learners of weight * asinh(score)

asinh leaves ordinary scores alone and tames the long tail of a record that is full of telling tokens.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from phenomix import _kernel
from phenomix.models.phenotyper.features import TOKEN_BLOCKS, Features
from phenomix.models.store import Stored


@dataclass(eq=False)
class LinearScore(Stored):
    """A score for each condition: one block of features times `weights`, plus `offset`."""

    block: str
    weights: np.ndarray | csc_array  # Features by conditions.
    offset: np.ndarray

    def __call__(self, features: Features, rows: np.ndarray | None = None) -> np.ndarray:
        block = features[self.block] if rows is None else features[self.block][rows]
        if self.block == "counts":  # Only a few keywords have a weight.
            return (block @ csc_array(self.weights)).toarray() + self.offset
        return _kernel.product(block, dense(self.weights)) + self.offset


Scores = dict[str, LinearScore]


@dataclass(eq=False)
class StackedClassifier(Stored):
    learners: Scores
    weights: pd.DataFrame  # Conditions by learners.
    intercept: np.ndarray

    @classmethod
    def of(cls, learners: Scores, weights: pd.DataFrame) -> Self:
        """Without the learners that count for nothing, and with no intercept yet."""
        weights = weights.loc[:, (weights != 0).any()]
        return cls({name: learners[name] for name in weights}, weights, np.zeros(len(weights)))

    @property
    def conditions(self) -> pd.Index:
        return self.weights.index

    def only(self, conditions: Collection[str]) -> Self:
        """For those of `conditions` that it has."""
        kept = [at for at, name in enumerate(self.conditions) if name in conditions]
        if len(kept) == len(self.conditions):
            return self
        learners = {
            name: LinearScore(score.block, score.weights[:, kept], score.offset[kept])
            for name, score in self.learners.items()
        }
        return type(self)(learners, self.weights.iloc[kept], self.intercept[kept])

    def log_odds(self, features: Features) -> np.ndarray:
        """Patients by conditions."""
        total = np.tile(self.intercept, (len(features), 1))
        for name, score in self.learners.items():
            total += self.weights[name].to_numpy() * np.arcsinh(score(features), dtype=float)
        return total

    def token_weights(self, tfidf: np.ndarray) -> np.ndarray:
        """For its one condition, what each token adds to an empty record's log-odds, given its value in tf-idf."""
        total = np.zeros(len(tfidf))
        for name, score in self.learners.items():
            if score.block in TOKEN_BLOCKS:
                added = dense(score.weights)[:, 0] * (tfidf if score.block == "tfidf" else 1)
                total += self.weights[name].iloc[0] * (np.arcsinh(score.offset + added) - np.arcsinh(score.offset))
        return total

    def split(self, features: Features) -> tuple[float, dict[str, np.ndarray]]:
        """One patient's log-odds of its one condition: that of an empty record, and a part for each feature."""
        baseline, parts = self.intercept[0], dict[str, np.ndarray]()
        for name, score in self.learners.items():
            weight, empty = self.weights[name].iloc[0], float(score.offset[0])
            terms = features[score.block].toarray()[0].astype(float) * dense(score.weights)[:, 0]
            # What a learner adds is shared out in proportion: by the slope of the chord of asinh.
            rise = np.arcsinh(empty + terms.sum()) - np.arcsinh(empty)
            slope = rise / terms.sum() if abs(terms.sum()) > 1e-9 else 1 / np.hypot(1, empty)
            baseline += weight * np.arcsinh(empty)
            parts[score.block] = parts.get(score.block, 0) + weight * slope * terms
        return baseline, parts


def dense(weights: np.ndarray | csc_array) -> np.ndarray:
    """A product with this is several times as fast as one of two sparse matrices."""
    return weights if isinstance(weights, np.ndarray) else weights.toarray(order="C")
