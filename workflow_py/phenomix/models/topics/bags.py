"""A cohort as the kernel reads it, and the limits of what it can take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix import _kernel
from phenomix.io.errors import InputError
from phenomix.records.cohort import Cohort

FEWEST_TO_JUDGE = 20  # One short record may lack known tokens by chance.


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

    def coverage(self, cohort: Cohort) -> float:
        """The share of a new patient's distinct tokens that the vocabulary should hold, by leaving one out."""
        holders = np.zeros(self.counts.shape[1], np.int64)
        np.add.at(holders, self.counts.indices, 1)
        return float(holders[holders > 1].sum() / _entries(cohort))

    def require_coverage(self, cohort: Cohort, expected: float) -> None:
        entries = _entries(cohort)
        if entries >= FEWEST_TO_JUDGE and self.counts.nnz <= expected / 2 * entries:
            raise InputError(
                f"The model knows only {self.counts.nnz / entries:.0%} of the tokens in these events, against "
                f"{expected:.0%} in those it was fitted on. Prepare both in the same way, with the same sources "
                "and codes, or fit a model on these events."
            )


def source_sizes(vocabulary: pd.DataFrame) -> np.ndarray:
    return vocabulary.groupby("source", sort=False).size().to_numpy()


def normalised(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Tokens by phenotypes, with each source's part of each column summing to one."""
    totals = np.add.reduceat(weights, np.cumsum(sizes) - sizes, dtype=float)
    return np.minimum(weights / np.repeat(totals, sizes, axis=0), 1).astype(np.float32)


def require_cohort(cohort: object) -> None:
    if not isinstance(cohort, Cohort):
        raise InputError(f"Expected a Cohort, not a {type(cohort).__name__}. Make one with Cohort.from_events.")


def require_memory(n_bytes: float, remedy: str) -> None:
    from psutil import virtual_memory

    if n_bytes > (free := virtual_memory().available):
        raise InputError(
            f"This needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )


def _entries(cohort: Cohort) -> int:
    return sum(counts.nnz for counts in cohort.counts.values())
