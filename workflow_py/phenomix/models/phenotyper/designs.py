"""Each label's sampling design: as recorded, as stated, or else random unless the data clearly contradict that.

No prior on the prevalence enters the test. Whatever the prevalence, the out-of-fold scores of a random sample rank
like the unread patients'. Sought-out cases push the ranks up, and sought-out controls down. Exactly as many cases as
controls is a second, independent sign.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import gammaln, ndtr

from phenomix.models.phenotyper.accuracy import ranks_among
from phenomix.records.sampling import BY_SCORE, CASE_CONTROL, DESIGNS, RANDOM, SAMPLE_COLUMNS, Sample

# Of the test of each condition, and of all together, whose false alarm would mislead about every one of them. Either
# sign may set a test off, so in all under 0.5% of random samples do.
LEVEL, POOLED_LEVEL = 0.002, 0.0002
DOUBT = 0.25  # If the labels are not random as a whole, each file's labels of each condition are judged at this level.
HIGH_SHARE = 0.8  # Of the level, on ranks that are too high: it is nearly always cases that are sought.
CONTROLS_LEVEL = 0.01


def designs_of(samples: Sequence[Sample], scores: pd.DataFrame, unread: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Each label's design as its place in DESIGNS, or -1; and the cases and controls of each sample and condition.

    `scores` is out of fold, or NaN. `unread` marks the unlabelled patients who are a random part of the cohort.
    """
    parts = [(sample, name) for sample in samples for name in sample.labels.dropna(axis="columns", how="all")]
    unstated = [sample.labels[name] for sample, name in parts if sample.design is None]
    inferred = iter(_inferred(unstated, scores, unread) if unstated else [])
    designs, account = np.full(scores.shape, -1, np.int8), []
    for sample, name in parts:
        labels, design = sample.labels[name].dropna(), sample.design or str(next(inferred))
        designs[scores.index.get_indexer(labels.index), scores.columns.get_loc(name)] = DESIGNS.index(design)
        origin = "recorded" if sample.recorded else "stated" if sample.design else "inferred"
        account.append((sample.file, name, (labels == 1).sum(), (labels == 0).sum(), design, origin))
    return designs, pd.DataFrame(account, columns=SAMPLE_COLUMNS)


def _inferred(parts: list[pd.Series], scores: pd.DataFrame, unread: np.ndarray) -> np.ndarray:
    """The design of each of `parts`, which holds one file's labels of one condition."""
    table = pd.concat(parts, axis="columns")
    labels, names, rows = table.to_numpy(), table.columns, scores.index.get_indexer(table.index)
    columns, values = scores.columns.get_indexer(names), scores.to_numpy()
    ranks = np.column_stack([ranks_among(values[rows, at], values[unread[:, at], at]) for at in columns])
    ranks[np.isnan(labels) | np.isnan(values[rows][:, columns])] = np.nan
    n_unread = unread[:, columns].sum(axis=0)

    has_cases, has_controls = (labels == 1).any(axis=0), (labels == 0).any(axis=0)
    # Cases alone are no random sample, and nor is the file of controls that goes with them.
    alone = names.isin(names[has_cases & ~has_controls]) & (has_cases != has_controls)
    not_random = alone | contradict_random(labels, ranks, n_unread)
    # Controls that outrank the unread patients cannot stand for all controls, so they were picked by their records.
    by_score = ndtr(-_z(np.where(labels == 0, ranks, np.nan), n_unread)) < CONTROLS_LEVEL
    return np.where(not_random, np.where(by_score & ~alone, BY_SCORE, CASE_CONTROL), RANDOM)


def contradict_random(labels: np.ndarray, ranks: np.ndarray, n_unread: np.ndarray) -> np.ndarray:
    """Whether each column of labels is clearly no random sample.

    `labels` and `ranks` have a row for each patient, and NaN where there is none. A rank is the proportion of the
    `n_unread` patients who score lower.
    """
    balance = _log_chance_of_balance(labels)
    each = _p_value(_z(ranks, n_unread)) * np.exp(balance)

    # One patient's ranks for several conditions go together, so the patient is the unit.
    by_patient, n_ranked = np.nansum(ranks - 0.5, axis=1), np.isfinite(ranks).sum(axis=0)
    variance = max((by_patient**2).sum(), n_ranked.sum() / 12) * (1 + len(ranks) / max(n_unread.min(), 1))
    columns = reversed(list(enumerate(np.isfinite(labels).T)))
    distinct = list({patients.tobytes(): column for column, patients in columns}.values())  # The first of each kind.
    pooled = _p_value(by_patient.sum() / np.sqrt(variance + 1e-12)) * np.exp(_log_chance_of_all(balance[distinct]))
    return (each < LEVEL / labels.shape[1]) | ((pooled < POOLED_LEVEL) & (each < DOUBT))


def _z(ranks: np.ndarray, n_unread: np.ndarray) -> np.ndarray:
    """Each column's rank sum in standard deviations (Mann and Whitney 1947)."""
    n = np.isfinite(ranks).sum(axis=0)
    return np.nansum(ranks - 0.5, axis=0) / np.sqrt(n / 12 * (1 + n / np.maximum(n_unread, 1)) + 1e-12)


def _p_value(z: np.ndarray) -> np.ndarray:
    return np.minimum(np.minimum(ndtr(-z) / HIGH_SHARE, ndtr(z) / (1 - HIGH_SHARE)), 1)


def _log_chance_of_balance(labels: np.ndarray) -> np.ndarray:
    """For a column with as many cases as controls, the most that any prevalence makes that likely. Otherwise 0."""
    cases, controls = (labels == 1).sum(axis=0), (labels == 0).sum(axis=0)
    return np.where(cases == controls, _log_choose(2 * cases, cases) - 2 * cases * np.log(2), 0)


def _log_chance_of_all(balance: np.ndarray) -> float:
    """The same for columns of different patients together, allowing for the choice of which are balanced."""
    return min(balance.sum() + _log_choose(len(balance), int(np.count_nonzero(balance))), 0)


def _log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
