"""Confidence bounds from a stratified sample of charts.

The only unknown is how many unread patients are cases. In one stratum the exact (hypergeometric) lower bound is a
quantile of BetaBinomial(unread, cases, non-cases + 1): the sample with one imagined chart that goes against us.
Across strata we imagine one such chart, where it hurts most, and match a beta to the sum's mean and variance, as
Fay and Feuer's gamma interval does for standardised rates. So a big stratum in which no case was seen still widens
the interval. Ratios combine two such distributions, as in Fay, Proschan and Brittain's melded intervals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr, ndtri

ERROR = 0.05  # The chance that an interval misses, or that a guarantee fails.
MEASURES = ("ppv", "sensitivity", "specificity", "npv", "prevalence")
_QUANTILES = (np.arange(200) + 0.5) / 200

# From the numbers of cases among the flagged (hits) and among the others (misses), each measure by name.
Measures = Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Tally:
    """Counts by stratum. A chart that was read but left undecided is neither a case nor a control.

    An `error` below 5% widens every bound on the normal scale, so that the usual 95% interval misses only that often.
    """

    size: np.ndarray
    read: np.ndarray
    cases: np.ndarray
    controls: np.ndarray
    error: float = ERROR

    def __getitem__(self, strata: np.ndarray | int) -> "Tally":
        return Tally(self.size[strata], self.read[strata], self.cases[strata], self.controls[strata], self.error)

    def rates(self, otherwise: ArrayLike = np.nan) -> np.ndarray:
        """The share of cases among each stratum's decided charts, or `otherwise` where there is none."""
        decided = self.cases + self.controls
        return np.where(decided > 0, self.cases / np.maximum(decided, 1e-9), otherwise)

    def estimate(self, otherwise: ArrayLike = np.nan) -> float:
        """The number of cases, each chart standing for its share of its stratum."""
        return float((self.size * self.rates(otherwise))[self.size > 0].sum())

    def effective_charts(self) -> np.ndarray:
        """Kish's effective sample size: unequal weights count for fewer charts, and a large share read for more."""
        total = self.size.sum(axis=-1)
        spread = (self.size * (self.size - self.read) / np.maximum(self.read, 0.5)).sum(axis=-1)
        return total**2 / np.maximum(spread, np.maximum(total, 1))

    def fewest(self, tail: ArrayLike) -> np.ndarray:
        """A lower bound on the number of cases that is wrong with probability `tail`."""
        return self._at_least(self.cases, tail)

    def most(self, tail: ArrayLike) -> np.ndarray:
        """The matching upper bound."""
        return self.size.sum() - self._at_least(self.controls, tail)

    def _at_least(self, found: np.ndarray, tail: ArrayLike) -> np.ndarray:
        unread = (self.size - self.read).astype(float)
        if not (unread * found).any():
            return np.full(np.shape(tail), float(found.sum()))
        read = np.maximum(self.read, 1)
        imagined = np.arange(len(read)) == np.argmax(unread * found / (read * (read + 1)))
        rate = found / (read + imagined)
        # The other strata take the unbiased variance, whose divisor is one less than the number of charts.
        divisor = np.where(imagined, read + 2, np.maximum(read - 1, 1))
        variance = (unread * rate * (1 - rate) * (unread + read + imagined) / divisor).sum() / unread.sum() ** 2
        mean = unread @ rate / unread.sum()
        weight = max(mean * (1 - mean) / variance - 1, 1e-6)
        if self.error != ERROR:
            tail = ndtr(ndtri(tail) * ndtri(self.error / 2) / ndtri(ERROR / 2))
        return found.sum() + np.floor(unread.sum() * betaincinv(mean * weight, (1 - mean) * weight, tail))


def two_by_two(hits: np.ndarray, misses: np.ndarray, n_flagged: float, n_others: float) -> dict[str, np.ndarray]:
    """The MEASURES."""
    return {
        "ppv": hits / n_flagged,
        "sensitivity": hits / (hits + misses),
        "specificity": (n_others - misses) / (n_others - misses + n_flagged - hits),
        "npv": (n_others - misses) / n_others,
        "prevalence": (hits + misses) / (n_flagged + n_others),
    }


def restated(sensitivity: np.ndarray, specificity: np.ndarray, prevalence: float) -> dict[str, np.ndarray]:
    """PPV and NPV where the condition has another prevalence, by Bayes's theorem."""
    true_positive, false_negative = prevalence * sensitivity, prevalence * (1 - sensitivity)
    true_negative, false_positive = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)
    return {
        "ppv_at_prevalence": true_positive / (true_positive + false_positive),
        "npv_at_prevalence": true_negative / (true_negative + false_negative),
    }


def melded(
    flagged: Tally, others: Tally, measures: Measures | None = None, otherwise: ArrayLike = np.nan
) -> dict[str, tuple[float, float, float]]:
    """Each measure's estimate, lower bound and upper bound. `otherwise` is as in `Tally.rates`."""
    if measures is None:
        measures = partial(two_by_two, n_flagged=flagged.size.sum(), n_others=others.size.sum())
    tail = ERROR / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        estimate = measures(np.array(flagged.estimate(otherwise)), np.array(others.estimate(otherwise)))
        lower = measures(flagged.fewest(tail), others.most(tail))
        upper = measures(flagged.most(tail), others.fewest(tail))

        # PPV and NPV are done: each rests on one side of the threshold. The rest take every pairing of the two sides.
        few_hits, many_hits = flagged.fewest(_QUANTILES)[:, None], flagged.most(_QUANTILES)[:, None]
        few_misses, many_misses = others.fewest(_QUANTILES), others.most(_QUANTILES)
        worst, best = measures(few_hits, many_misses), measures(many_hits, few_misses)
        worst["prevalence"] = measures(few_hits, few_misses)["prevalence"]
        best["prevalence"] = measures(many_hits, many_misses)["prevalence"]
    for name in estimate.keys() - {"ppv", "npv"}:
        lower[name] = np.quantile(np.nan_to_num(worst[name], nan=0), tail)
        upper[name] = np.quantile(np.nan_to_num(best[name], nan=1), 1 - tail)
    return {name: (float(estimate[name]), float(lower[name]), float(upper[name])) for name in estimate}
