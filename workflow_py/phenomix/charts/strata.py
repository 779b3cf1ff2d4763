"""Strata for a sample that serves more than one score: a rule, other conditions, groups, or a regression coefficient.

Each purpose reshapes every patient's chance of being read, and may split the patients into cells. Strata are then runs
of similar chances within a cell. Like the scores, none of this can make an interval wrong, only wider.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phenomix.charts.design import CHARTS_PER_STRATUM, MOST_STRATA, Design, in_proportion, search_effort
from phenomix.io.errors import InputError

UNFLAGGED, RULE_ONLY = -1, -2  # Cells below the threshold. Those above it are numbered from 0.
RULE_SHARE = 1 / 3  # Of the charts below the threshold, what goes to patients whom only the rule flags.
UNAIMED_SHARE = 0.1  # Of an aimed draw, what keeps the usual design, so that accuracy can still be measured.


@dataclass(frozen=True, eq=False)
class Chances:
    """By patient: the chance of being read, up to a factor, and the cell."""

    rate: np.ndarray
    cell: np.ndarray

    @classmethod
    def of(cls, plan: Design, falling: np.ndarray, rows: np.ndarray, n_patients: int) -> Self:
        """A design for the `falling` scores of the patients in `rows`."""
        stratum = np.repeat(np.arange(len(plan.size)), plan.size)
        below, own_rate = ~plan.flagged[stratum], (plan.charts / plan.size)[stratum]
        own_rate[below] = _scaled(search_effort(falling[below]), own_rate[below].sum())
        rate, cell = np.zeros(n_patients), np.full(n_patients, UNFLAGGED)
        rate[rows], cell[rows] = own_rate, np.where(below, UNFLAGGED, stratum)
        return cls(rate, cell)

    @classmethod
    def together(cls, each: Sequence["Chances"]) -> Self:
        """A patient flagged for several conditions goes with the one that is read most closely."""
        rates, cells = np.array([own.rate for own in each]), np.array([own.cell for own in each])
        flagged_rates = np.where(cells >= 0, rates, 0)
        closest, flagged = flagged_rates.argmax(axis=0), (cells >= 0).any(axis=0)
        cell = cells[closest, np.arange(len(closest))] * len(each) + closest
        return cls(np.where(flagged, flagged_rates.max(axis=0), rates.sum(axis=0)), np.where(flagged, cell, UNFLAGGED))

    def with_rule(self, rule: np.ndarray) -> Self:
        """Patients whom only the rule flags decide its PPV, and are likely to hold the model's missed cases."""
        below = self.cell < 0
        only_rule, rest = below & rule, below & ~rule
        if not (only_rule.any() and rest.any() and (~below).any()):
            return self
        total, rate = self.rate[below].sum(), self.rate.copy()
        charts = min(RULE_SHARE * total, only_rule.sum() * self.rate[~below].mean())
        charts = max(charts, self.rate[only_rule].sum())
        rate[only_rule], rate[rest] = charts / only_rule.sum(), _scaled(rate[rest], total - charts)
        return replace(self, rate=rate, cell=np.where(only_rule, RULE_ONLY, self.cell))

    def aimed(self, influence: np.ndarray) -> Self:
        """Neyman's allocation: chances in proportion to how much reading a chart is expected to move the estimate."""
        rate = _scaled(influence, 1 - UNAIMED_SHARE) + _scaled(self.rate, UNAIMED_SHARE)
        return replace(self, rate=rate, cell=np.where(self.cell < 0, UNFLAGGED, 0))

    def by_group(self, groups: np.ndarray, even_sides: bool) -> Self:
        """As many charts for each group. With `even_sides`, as many below the threshold as above, for sensitivity."""
        rate, n_groups = self.rate.copy(), groups.max() + 1
        for side in (self.cell >= 0, self.cell < 0):
            share = 1 if even_sides else self.rate[side].sum()
            rate[side] *= share / np.bincount(groups[side], self.rate[side])[groups[side]]
        return replace(self, rate=rate, cell=self.cell * n_groups + groups)

    def strata(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Each patient's stratum, and each stratum's share of `n` charts."""
        rate, stratum = _scaled(self.rate, n), np.zeros(len(self.rate), int)
        for number, cell in enumerate(np.unique(self.cell)[::-1]):
            members = self.cell == cell
            stratum[members] = number * MOST_STRATA + _runs(rate[members])
        stratum = np.unique(stratum, return_inverse=True)[1]
        size = np.bincount(stratum)
        least = np.minimum(size, 2)
        if least.sum() > n:
            raise InputError(f"This sample has {len(size)} strata, so it needs at least {least.sum()} charts, not {n}.")
        return stratum, in_proportion(np.bincount(stratum, rate), least, size, n)


def _scaled(values: np.ndarray, total: float) -> np.ndarray:
    return values * total / (values.sum() or 1)


def _runs(rate: np.ndarray) -> np.ndarray:
    """Number patients from the highest rate down, in runs that expect as many charts each. Ties stay together."""
    n_runs = int(np.clip(rate.sum() // CHARTS_PER_STRATUM, 1, MOST_STRATA))
    falling = -np.sort(-rate)
    lowest = falling[np.searchsorted(falling.cumsum(), falling.sum() * np.arange(1, n_runs) / n_runs)]
    return np.searchsorted(-lowest, -rate)
