"""A cohort as bags of tokens, which is how the kernel reads it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix import _kernel
from phenomix.io.errors import InputError
from phenomix.models.tfidf import damped
from phenomix.records.cohort import MIN_PATIENTS, Cohort


@dataclass
class Bags:
    """Counts of patients by tokens, with the sources' vocabularies side by side."""

    counts: csr_array
    source_sizes: np.ndarray

    def __post_init__(self) -> None:
        self.lengths = np.zeros(len(self), np.int64)
        filled = np.diff(self.counts.indptr) > 0
        self.lengths[filled] = np.add.reduceat(self.counts.data, self.counts.indptr[:-1][filled], dtype=np.int64)
        if self.lengths.max(initial=0) > _kernel.MAX_RECORD_LENGTH:
            raise InputError(f"A record may hold at most {_kernel.MAX_RECORD_LENGTH:,} tokens. Check the counts.")
        self.records = _kernel.Records(self.counts.indptr, self.counts.indices, self.counts.data, self.source_sizes)

    @classmethod
    def of(cls, cohort: Cohort, vocabulary: pd.DataFrame) -> Self:
        require_cohort(cohort)
        return cls(cohort.matrix(vocabulary), source_sizes(vocabulary))

    def __len__(self) -> int:
        return self.counts.shape[0]

    @cached_property
    def token_totals(self) -> np.ndarray:
        return self.counts.sum(axis=0, dtype=np.int32)

    @cached_property
    def background(self) -> np.ndarray:
        """One column: each token's frequency within its source, with Laplace's add-one smoothing."""
        return normalised(self.token_totals[:, None] + 1.0, self.source_sizes)

    @cached_property
    def damped_counts(self) -> csr_array:
        return damped(self.counts)


def source_sizes(vocabulary: pd.DataFrame) -> np.ndarray:
    return vocabulary.groupby("source", sort=False).size().to_numpy()


def normalised(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Tokens by phenotypes, with each source's part of each column summing to one."""
    totals = np.add.reduceat(weights, np.cumsum(sizes) - sizes, dtype=float)
    return np.minimum(weights / np.repeat(totals, sizes, axis=0), 1).astype(np.float32)


def require_cohort(cohort: object) -> None:
    if not isinstance(cohort, Cohort):
        raise InputError(f"Expected a Cohort, not a {type(cohort).__name__}. Make one with Cohort.from_events.")


def require_tokens(vocabulary: pd.DataFrame) -> None:
    if vocabulary.empty:
        raise InputError(
            f"No token is held by {MIN_PATIENTS} patients, so none may enter a model. Add patients, or list in "
            "`coded` the sources whose tokens cannot be names."
        )
