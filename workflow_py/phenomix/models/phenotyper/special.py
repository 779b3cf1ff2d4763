"""SciPy's functions of log-odds, in NumPy.

NumPy's exponential uses vector instructions, which makes these several times as fast. Scoring one patient is also
spared the import of `scipy.special`.
"""

import numpy as np
from numpy.typing import ArrayLike

MOST_LOG_ODDS = 80  # Its exponential is finite in single precision.


def expit(log_odds: ArrayLike) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(np.negative(log_odds), MOST_LOG_ODDS)))


def log_expit(log_odds: ArrayLike) -> np.ndarray:
    return np.minimum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds)))


def logit(probability: ArrayLike) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probability) - np.log1p(np.negative(probability))
