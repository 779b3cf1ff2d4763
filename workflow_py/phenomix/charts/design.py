"""How many charts to read at which scores. Scores only guide the design: a bad guide costs precision, not validity."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from phenomix.charts.intervals import Tally, melded
from phenomix.io.errors import InputError

FEWEST_CHARTS = 10
# The charts that go above the threshold. Two thirds suit the PPV and the sensitivity alike; proving a target needs all
# but a few. Like HEDGE, they were chosen on the simulated reviews of benchmarks/charts.py.
FLAGGED_SHARE, FLAGGED_SHARE_FOR_TARGET = 2 / 3, 0.92
CHARTS_PER_STRATUM, MOST_STRATA = 15, 4  # Finer strata gain little, and leave each too few charts for its variance.
HEDGE = 0.4  # The part of the promised cohort that is read closely enough to stand alone.
MARGIN = 0.10  # A design for a target PPV is powered for top scores that beat the target by this much.


@dataclass(frozen=True)
class Design:
    """Strata as runs of patients in falling order of score. Tied patients are never parted."""

    threshold: float
    size: np.ndarray
    charts: np.ndarray
    flagged: np.ndarray


def as_probabilities(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Scores as a guide to who is a case. Those on another scale keep their order, with the threshold at one half."""
    return scores if are_probabilities(scores) else expit(2 * (scores - threshold) / (scores.std() or 1))


def are_probabilities(scores: np.ndarray) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def require_target(ppv: float | None) -> None:
    if ppv is not None and not 0 < ppv < 1:
        raise InputError(f"The target PPV must be between 0 and 1, such as 0.8, not {ppv:g}.")


def charts_to_prove(ppv: float) -> int:
    """Random charts that show a PPV to be above `ppv` in about 93% of reviews, if it is MARGIN higher."""
    true = min(ppv + MARGIN, 1)
    spread = 1.75 * np.sqrt(ppv * (1 - ppv)) + 1.5 * np.sqrt(true * (1 - true))
    return round((spread / (true - ppv)) ** 2 + 1 / (true - ppv))


def at_or_above(falling: np.ndarray, score: float | np.ndarray) -> np.ndarray:
    return np.searchsorted(-falling, -score, side="right")


def design(falling: np.ndarray, n: int, threshold: float | None = None, ppv: float | None = None) -> Design:
    """Spread `n` charts over scores sorted from high to low, to measure a threshold or to prove a target `ppv`."""
    n = min(n, len(falling))
    if threshold is None:
        # As many patients as the scores expect cases: a cut at 0.5 often flags nobody when a condition is rare.
        expected = max(round(falling.sum()), 1)
        threshold = _threshold(falling, expected if ppv is None else max(_promised(falling, ppv), expected // 2, n))
    n_flagged = int(at_or_above(falling, threshold))
    n_others = len(falling) - n_flagged
    if not n_flagged:
        raise InputError(
            f"Nobody scores {threshold:g} or more: the top score is {falling[0]:.3g}. Lower the threshold."
        )
    share = max(FLAGGED_SHARE if ppv is None else FLAGGED_SHARE_FOR_TARGET, n_flagged / len(falling))
    above = min(max(int(np.ceil(share * n)), n - n_others), n_flagged, n - min(2, n_others))

    flagged_rate, flagged_cuts = _above(falling, n_flagged, above, ppv)
    other_rate, other_cuts = _below(falling[n_flagged:], n - above)
    cuts = np.r_[flagged_cuts, n_flagged, n_flagged + other_cuts, len(falling)].astype(int)
    ends = np.unique(at_or_above(falling, falling[cuts - 1]))
    size = np.diff(ends, prepend=0)
    wanted = np.add.reduceat(np.r_[flagged_rate, other_rate], ends - size)
    return Design(float(threshold), size, whole_charts(wanted, np.minimum(size, 2), size, n), ends <= n_flagged)


def _above(falling: np.ndarray, n_flagged: int, n: int, ppv: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Each flagged patient's chance of being read, and the ranks at which strata end.

    To measure a PPV they are one stratum, whose interval is exact. To prove one, enough charts go to the very top,
    well inside what the scores promise in case they are overconfident, and the rest thin out from there.
    """
    if ppv is not None:
        proof = charts_to_prove(ppv)
        top = max(int(HEDGE * _promised(falling, min(ppv + 0.8 * MARGIN, 0.98))), n_flagged // 6, min(proof, n))
        needed = min(round(proof * top / (proof + top)), int(0.95 * n))  # A small group takes fewer charts.
        if needed / top > n / n_flagged and n < n_flagged:
            thinning = 1 / np.arange(top, n_flagged)
            rate = np.r_[np.full(top, needed / top), (n - needed) * thinning / thinning.sum()]
            return rate, np.geomspace(top, n_flagged, 1 + max((n - needed) // 20, 1))[:-1]
    return np.full(n_flagged, n / n_flagged), np.empty(0)


def _below(falling: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The same below the threshold."""
    effort = search_effort(falling)
    n_strata = int(np.clip(n // CHARTS_PER_STRATUM, 1, MOST_STRATA))
    return n * effort / effort.sum(), np.searchsorted(effort.cumsum(), effort.sum() * np.arange(1, n_strata) / n_strata)


def search_effort(risk: np.ndarray) -> np.ndarray:
    """Neyman's allocation for finding missed cases, supposing that as many again are hidden from the scores.

    It leans towards where they should be, but gently: the most thinly read stratum sets the upper bound on them.
    """
    return np.sqrt(risk + risk.sum() / max(len(risk), 1) + 1e-9)


def _promised(falling: np.ndarray, ppv: float) -> int:
    """The size of the largest cohort that has this PPV if the scores are calibrated."""
    return int((falling.cumsum() >= ppv * np.arange(1, len(falling) + 1)).sum())


def _threshold(falling: np.ndarray, wanted: int) -> float:
    """The shortest decimal that flags about `wanted` patients, so that it can be printed and typed."""
    with_ties, without = at_or_above(falling, falling[wanted - 1]), (falling > falling[wanted - 1]).sum()
    count = without if without and with_ties - wanted > wanted - without else with_ties
    for digits in range(1, 16):
        short = np.floor(falling[count - 1] * 10**digits) / 10**digits
        if count <= at_or_above(falling, short) <= 1.02 * count:
            return short
    return falling[count - 1]


def whole_charts(wanted: np.ndarray, least: np.ndarray, most: np.ndarray, n: int) -> np.ndarray:
    """Whole numbers near `wanted`, from `least` to `most`, that add up to `n`."""
    charts = np.clip(wanted.astype(int), least, most)
    while charts.sum() < n:
        charts[np.argmax(np.where(charts < most, wanted - charts, -np.inf))] += 1
    while charts.sum() > n:
        charts[np.argmax(charts - least)] -= 1
    return charts


def in_proportion(effort: np.ndarray, least: np.ndarray, most: np.ndarray, n: int) -> np.ndarray:
    """Whole numbers that add up to `n`, in proportion to `effort` as far as `least` and `most` allow."""
    effort = effort / (effort.max() or 1) + 1e-9
    if not least.sum() < n < most.sum():
        return least if n <= least.sum() else most
    log_scale = brentq(lambda x: np.clip(np.exp(x) * effort, least, most).sum() - n, -40, 60)
    return whole_charts(np.clip(np.exp(log_scale) * effort, least, most), least, most, n)


def half_widths(plan: Design, rate: np.ndarray) -> dict[str, float]:
    """Half of each interval's width, if each stratum's charts show cases at this rate."""
    tally = Tally(plan.size, plan.charts, plan.charts * rate, plan.charts * (1 - rate))
    rows = melded(tally[plan.flagged], tally[~plan.flagged])
    return {measure: (upper - lower) / 2 for measure, (_, lower, upper) in rows.items()}
