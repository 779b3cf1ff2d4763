"""Numbers that stand for "not known", such as -9 and 999, and would otherwise be taken for measurements."""

import numpy as np

# The conventions of surveys and registries: nines for missing, eights for not applicable, sevens for refused.
REPEATS = np.array([float(digit * length) for digit in "789" for length in range(1, 10)])
CODES = np.sort([-1, *-REPEATS, *REPEATS[REPEATS >= 9], 99.9, 999.9])
FEWEST_OTHERS = 5  # Values needed to tell what the rest look like.
# How far beyond the rest a positive code must lie, in multiples of their range. A short one is often a true value,
# so 9 counts only beside 0 to 2, and 99 beside values up to about 50.
GAPS = ((10, 3.0), (100, 1.0), (np.inf, 0.5))


def stands_apart(code: float, uses: int, others: int, lowest: float, highest: float) -> bool:
    """Whether one of CODES is repeated, and lies apart from the `others`, which run from `lowest` to `highest`."""
    spread = highest - lowest
    if uses < 2 or others < FEWEST_OTHERS:
        return False
    if code == -1:  # Also a true value of differences and of contrasts coded -1 and 1.
        return lowest > 0 and spread > 0
    if code < 0:
        return lowest >= 0 or lowest - code > spread / 2
    gap = next(gap for below, gap in GAPS if code < below)
    return others >= 4 * FEWEST_OTHERS and code - highest > gap * spread > 0


def missing_code(values: np.ndarray) -> float | None:
    """A code for missing among the values of one variable, if there is one."""
    coded = np.isin(values, CODES)
    rest = values[~coded & ~np.isnan(values)]
    for code, uses in zip(*np.unique(values[coded], return_counts=True), strict=True):
        if len(rest) and stands_apart(code, uses, len(rest), rest.min(), rest.max()):
            return float(code)
    return None
