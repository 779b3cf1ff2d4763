"""R-hat and effective sample size, as in Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021) and in ArviZ.

`draws` is chains by draws by quantities. A result is NaN for a quantity that never moves, and when a chain has fewer
than four draws.
"""

import numpy as np
import pandas as pd

MIN_DRAWS = 4  # Each half of a chain needs two for its variance.


def r_hat(draws: np.ndarray) -> np.ndarray:
    """Near 1 when the halves of all chains agree in location and in spread. Infinite for chains stuck apart."""
    if draws.shape[1] < MIN_DRAWS:
        return np.full(draws.shape[2:], np.nan)
    chains = _split(draws)
    folded = np.abs(chains - np.median(chains, axis=(0, 1)))
    return np.fmax(_scale_reduction(_rank_normalised(chains)), _scale_reduction(_rank_normalised(folded)))


def ess(draws: np.ndarray) -> np.ndarray:
    """The bulk effective sample size: that of the rank-normalised draws, so heavy tails do not disturb it."""
    if draws.shape[1] < MIN_DRAWS:
        return np.full(draws.shape[2:], np.nan)
    return _effective_size(_rank_normalised(_split(draws)))


def ess_mean(draws: np.ndarray) -> np.ndarray:
    """How many independent draws would estimate each mean as well. This gives a mean's Monte Carlo error."""
    if draws.shape[1] < MIN_DRAWS:
        return np.full(draws.shape[2:], np.nan)
    return _effective_size(_split(draws))


def _split(draws: np.ndarray) -> np.ndarray:
    """Each half of a chain as a chain of its own, so that a trend shows as disagreement."""
    n = draws.shape[1] // 2
    return np.concatenate([draws[:, :n], draws[:, -n:]], dtype=float)


def _rank_normalised(chains: np.ndarray) -> np.ndarray:
    """Normal scores of the pooled ranks, with Blom's offset of 3/8."""
    from scipy.special import ndtri

    size = chains.shape[0] * chains.shape[1]
    ranks = pd.DataFrame(chains.reshape(size, -1)).rank().to_numpy()
    return ndtri((ranks - 3 / 8) / (size + 1 / 4)).reshape(chains.shape)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean variance within a chain, and the estimate of the posterior variance that adds that between chains."""
    n = chains.shape[1]
    within = (chains - chains[:, :1]).var(axis=1, ddof=1).mean(axis=0)  # Shifted, so that a stuck chain gives 0.
    total = within * (n - 1) / n + chains.mean(axis=1).var(axis=0, ddof=1)
    return within, np.where(np.ptp(chains, axis=(0, 1)) > 0, total, np.nan)


def _scale_reduction(chains: np.ndarray) -> np.ndarray:
    within, total = _variances(chains)
    with np.errstate(divide="ignore"):
        return np.sqrt(total / within)


def _autocorrelation(chains: np.ndarray) -> np.ndarray:
    """Lags by quantities, pooled over chains. Chains that disagree raise it at every lag."""
    n = chains.shape[1]
    within, total = _variances(chains)
    power = np.abs(np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * n, axis=1)) ** 2
    autocovariance = np.fft.irfft(power.mean(axis=0), axis=0)[:n] / n
    correlation = 1 - (within - autocovariance) / total
    correlation[0] = 1
    return correlation


def _effective_size(chains: np.ndarray) -> np.ndarray:
    """By Geyer's (1992) initial monotone sequence: sums of neighbouring lags are positive and falling, or noise."""
    n_chains, n = chains.shape[:2]
    correlation = _autocorrelation(chains)
    even, odd = correlation[: n - 1 : 2], correlation[1::2]
    pairs = np.minimum.accumulate(even + odd).clip(min=0)
    # The even lag of the first pair left out steadies the estimate for antithetic chains.
    next_even = np.take_along_axis(even, pairs.argmin(axis=0, keepdims=True), axis=0)[0].clip(min=0)
    autocorrelation_time = 2 * pairs.sum(axis=0) - 1 + np.where(pairs[-1] == 0, next_even, 0)
    size = n_chains * n
    return size / np.maximum(autocorrelation_time, 1 / np.log10(size))
