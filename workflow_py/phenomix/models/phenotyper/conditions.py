"""What fitting and scoring both need of the conditions: their keywords, and their names as a user types them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from phenomix.io.errors import InputError
from phenomix.io.tables import key
from phenomix.models.store import Stored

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
        few = self.only(conditions)
        return few.seeds.toarray(), few.names.toarray(), few.struck.toarray() > 0

    def only(self, conditions: Sequence[str]) -> Self:
        columns = self.conditions.get_indexer(conditions)
        return type(self)(
            self.conditions[columns], self.seeds[:, columns], self.names[:, columns], self.struck[:, columns]
        )

    def wanted(self) -> np.ndarray:
        """The rows of the tokens that are not struck for every condition."""
        return np.flatnonzero(self.struck.sum(axis=1) < max(len(self.conditions), 1))

    def of_tokens(self, rows: np.ndarray) -> Self:
        return type(self)(self.conditions, self.seeds[rows], self.names[rows], self.struck[rows])

    def rule(self) -> csc_array:
        """The seeds or, for a condition without any, the tokens that spell the whole of its name."""
        unseeded = self.seeds.sum(axis=0) == 0
        return csc_array(self.seeds + (self.names >= 1) * unseeded, dtype=np.float32)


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
