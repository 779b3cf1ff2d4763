"""The lowest threshold whose PPV is above a target, allowing for having looked at many.

When the target was fixed at the draw, thresholds are tested from high to low by Wiens's fallback procedure. Each has a
share of the 5% error, fixed before any label is seen; a threshold that passes hands on all it holds, and one that fails
loses it. The chance of passing any threshold whose PPV is too low is then at most 5%, whether or not PPV falls with the
score. Otherwise the thresholds get lower bounds that hold all at once, and so for any number of targets.

Both use the planned sample, with a chart that is unread or unsure counted as a control. Stopping early then can only
lose a cohort, and adding charts gives no second try.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from phenomix.charts.design import at_or_above, charts_to_prove
from phenomix.charts.intervals import ERROR, Tally
from phenomix.charts.sample import Sample

SMALLEST = 10  # One or two top patients who were read and found to be cases say nothing for a threshold.
STEP = 1.02  # Each candidate cohort is this much larger than the last.
# With no fixed target, the validated threshold has the 2.5% of its own interval. Each higher one must clear the same
# margin in patients, of MARGIN_Z standard errors of the validated cohort; by the reflection principle, all of them
# together add about 1.8%. Cohorts of these MULTIPLES of its size, which that margin serves badly, get OTHER_ERROR each.
MARGIN_Z, MULTIPLES, OTHER_ERROR = 2.1, np.array([0.125, 0.25, 1.25, 1.6, 2.5]), 0.001
HIGHER = np.linspace(0.4, 0.98, 30)  # The higher thresholds, as shares of the validated cohort.


def for_fixed_target(sample: Sample, scores: np.ndarray, allowed: np.ndarray, ppv: float) -> float | None:
    """The threshold among the `allowed` patients; None if there is none."""
    falling, stratum = scores[allowed], sample.stratum[allowed]
    steps = np.arange(np.log(len(falling)) / np.log(STEP) + 1)
    stratum_ends = len(stratum) - np.unique(stratum[::-1], return_index=True)[1]
    sizes = _sizes(falling, np.r_[np.round(STEP**steps), stratum_ends])
    parts = _top_parts(sample, allowed, sizes)

    hopeful = (parts.size * parts.cases / np.maximum(parts.read, 1)).sum(axis=1) > ppv * sizes
    promised = sample.risk[allowed].cumsum()[sizes - 1] / sizes
    held, best = 0.0, None
    for index, share in enumerate(_shares(parts.effective_charts(), promised, ppv)):
        held += share * ERROR
        if hopeful[index] and parts[index].fewest(held) > ppv * sizes[index]:
            best = float(falling[sizes[index] - 1])
        else:
            held = 0.0
    return best


def simultaneous_bounds(sample: Sample, scores: np.ndarray, allowed: np.ndarray, validated: float) -> pd.Series:
    """Lower bounds on the PPV, by threshold, that hold all at once. That of the `validated` one is its interval's."""
    falling, flagged = scores[allowed], allowed & (scores >= validated)
    n_flagged = max(int(flagged.sum()), 1)
    others = _sizes(falling, np.round(MULTIPLES * n_flagged))
    sizes = np.union1d(others, _sizes(falling, n_flagged * HIGHER))
    tails = np.where(sizes < n_flagged, ndtr(-MARGIN_Z * np.sqrt(n_flagged / sizes)), 0)
    tails = np.maximum(tails, OTHER_ERROR * np.isin(sizes, others))
    parts = _top_parts(sample, allowed, sizes)
    bounds = [parts[index].fewest(tails[index]) / size for index, size in enumerate(sizes)]
    own = sample.tally(flagged).fewest(ERROR / 2) / n_flagged
    return pd.Series([*bounds, own], [*falling[sizes - 1], validated], dtype=float)


def _sizes(falling: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The distinct cohorts that end at about these ranks, with ties kept together."""
    return np.unique(at_or_above(falling, falling[ranks.astype(int).clip(SMALLEST, len(falling)) - 1]))


def _top_parts(sample: Sample, allowed: np.ndarray, sizes: np.ndarray) -> Tally:
    """The planned sample's counts among the top patients, with a row for each size and a column for each stratum."""
    stratum, label, planned = sample.stratum[allowed], sample.label[allowed], sample.drawn(sample.rounds[0])[allowed]
    band = np.searchsorted(sizes, np.arange(len(stratum)), side="right")

    def running(marked: np.ndarray) -> np.ndarray:
        counts = np.zeros((len(sizes) + 1, stratum.max() + 1), int)
        np.add.at(counts, (band[marked], stratum[marked]), 1)
        return counts.cumsum(axis=0)[:-1]

    everyone = np.ones_like(planned)
    return Tally(running(everyone), running(planned), running(planned & (label == 1)), running(planned & (label == 0)))


def _shares(charts: np.ndarray, promised: np.ndarray, ppv: float) -> np.ndarray:
    """Most of the error goes to the first threshold with enough effective charts above it to stand a good chance.

    `promised` is each threshold's PPV according to the scores. If it is wrong, that costs power, not validity.
    """
    enough = min(charts_to_prove(ppv), 0.95 * charts.max())
    shares = np.full(len(charts), 0.05 / len(charts))
    first = np.argmax(charts >= enough)
    # Waiting for more charts is no use once the scores expect the PPV to fall faster than the charts add up.
    expected_z = (promised - ppv) * np.sqrt(charts / (ppv * (1 - ppv)))
    shares[min(first, expected_z.argmax()) if expected_z.max() > 1.5 else first] += 0.85
    shares[np.argmax(charts >= enough / 3)] += 0.10  # For a few excellent scores above many poor ones.
    return shares
