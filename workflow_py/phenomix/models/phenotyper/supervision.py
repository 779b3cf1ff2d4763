"""All that the user says about the conditions: their names, labels, seeds and code lists."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key
from phenomix.models.phenotyper.names import name_matches
from phenomix.models.store import Stored
from phenomix.models.topics.guidance import _find_seeds
from phenomix.records.cohort import Cohort
from phenomix.records.labels import LabelFile, Labels, merged, read_label_files, read_seeds
from phenomix.records.sampling import Sample, Sampling, samples_of

log = logging.getLogger(__name__)

Strike: TypeAlias = Collection[str] | Mapping[str | None, Collection[str]]


@dataclass(eq=False)
class Keywords(Stored):
    """What the user's words point to, as sparse arrays of tokens by conditions."""

    conditions: pd.Index
    seeds: csc_array  # 1 for a seed, or for a code of the condition's list.
    names: csc_array  # How far each token spells the condition's name.
    struck: csc_array

    def of(self, conditions: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The three arrays, dense, for a few conditions."""
        columns = self.conditions.get_indexer(conditions)
        seeds, names, struck = (matrix[:, columns].toarray() for matrix in (self.seeds, self.names, self.struck))
        return seeds, names, struck > 0

    def rule(self) -> csc_array:
        """The seeds or, for a condition without any, the tokens that spell the whole of its name."""
        unseeded = self.seeds.sum(axis=0) == 0
        return csc_array(self.seeds + (self.names >= 1) * unseeded, dtype=np.float32)


@dataclass
class Supervision:
    conditions: list[str]  # In the order that the user gave them, and spelled as they first were.
    files: list[LabelFile]
    samples: list[Sample]
    seeds: pd.DataFrame | None
    code_lists: pd.DataFrame | None

    @classmethod
    def read(
        cls,
        patients: pd.Index,
        training: pd.Index,
        labels: Labels,
        sampling: Sampling,
        seeds: Source | None,
        code_lists: Source | None,
        conditions: str | Sequence[str],
    ) -> Self:
        """Labels may be of any of `patients`. Those of the `training` patients are kept."""
        files = read_label_files(labels, patients)
        files = [file._replace(labels=file.labels[file.labels.index.isin(training)]) for file in files]
        for file in files:
            log.info("%s", file.summary())
        seed_table = None if seeds is None else read_seeds(seeds)
        lists = None
        names = [name for file in files for name in file.labels]
        names += _checked_names([conditions] if isinstance(conditions, str) else conditions)
        names += [name for table in (seed_table, lists) if table is not None for name in table["condition"].unique()]
        spellings = {key(name): name for name in reversed(names)}
        names = list(dict.fromkeys(spellings[key(name)] for name in names))
        return cls(names, files, samples_of(files, sampling), seed_table, lists)

    @property
    def labels(self) -> pd.DataFrame:
        """Of the patients and the conditions that have any."""
        return merged(self.files).dropna(how="all").dropna(axis="columns", how="all")

    def keywords(self, cohort: Cohort, vocabulary: pd.DataFrame, strike: Strike) -> Keywords:
        seeds = np.zeros((len(vocabulary), len(self.conditions)), np.float32)
        for name, found in ({} if self.seeds is None else _find_seeds(self.seeds, vocabulary)).items():
            seeds[found, self.conditions.index(*spelled_as(self.conditions, [name], ""))] = 1
        names = csc_array(name_matches(vocabulary["token"], self.conditions))
        struck = self._struck(vocabulary, strike)
        seeds, names = (csc_array(matrix - matrix * struck) for matrix in (csc_array(seeds), names))
        return Keywords(pd.Index(self.conditions, dtype=object), seeds, names, struck)

    def _struck(self, vocabulary: pd.DataFrame, strike: Strike) -> csc_array:
        """In a mapping, the key None stands for every condition."""
        rows, columns = [], []
        for name, tokens in (strike if isinstance(strike, Mapping) else {None: strike}).items():
            names = self.conditions if name is None else spelled_as(self.conditions, [name], "A token is struck for")
            for token in [tokens] if isinstance(tokens, str) else tokens:
                found = np.flatnonzero(vocabulary["token"] == " ".join(token.lower().split()))
                if not len(found):
                    log.warning("%r is not among the model's tokens, so there is nothing to strike out.", token)
                for column in map(self.conditions.index, names):
                    rows += list(found)
                    columns += [column] * len(found)
        shape = len(vocabulary), len(self.conditions)
        return csc_array(csc_array((np.ones(len(rows)), (rows, columns)), shape) > 0, dtype=np.float32)


def stated_prevalences(given: float | Mapping[str, float] | None, conditions: list[str]) -> dict[str, float]:
    """By condition, from one number for all or a mapping for some."""
    if given is None:
        return {}
    stated = dict(given) if isinstance(given, Mapping | pd.Series) else dict.fromkeys(conditions, given)
    for value in stated.values():
        if not (isinstance(value, Real) and 1e-6 <= float(value) <= 1 - 1e-6):
            raise InputError(f"A prevalence must be a fraction between 0 and 1, such as 0.03, not {value!r}.")
    return dict(
        zip(spelled_as(conditions, stated, "A prevalence is given for"), map(float, stated.values()), strict=True)
    )


def spelled_as(conditions: list[str], names: Iterable[str], use: str) -> list[str]:
    """Each name as `conditions` spells it. `use` begins the message if one is not there."""
    spellings = {key(name): name for name in conditions}
    for name in names:
        if key(name) not in spellings:
            raise InputError(
                f"{use} {name!r}, but there is no condition of that name. There are: {listed(conditions)}."
            )
    return [spellings[key(name)] for name in names]


def listed(names: Sequence[str], most: int = 30) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _checked_names(names: Sequence[str]) -> list[str]:
    if not all(isinstance(name, str) and key(name) not in ("", key("patient_id")) for name in names):
        raise InputError("A condition needs a name in words, such as 'heart failure'.")
    return [" ".join(name.split()) for name in names]
