"""Which columns tell the classes apart, and which are noise or only repeat another.

Each column may depend on the class, on one other column, on both or on neither: a forest-augmented naive Bayes model
(Friedman, Geiger and Goldszmidt 1997), with redundant columns as in Fop, Smart and Murphy (2017). Given the classes,
every column's probabilities integrate out, so a Gibbs sampler can move between structures
(White, Wyse and Murphy 2016).
"""

from collections.abc import Iterator, Sequence
from math import log

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln, logsumexp, softmax

from phenomix.io.progress import progress

# A larger table is sampled down to this many patients.
MAX_PATIENTS = 20_000
# Biomarkers and counts are cut at these quantiles. The outer ones let a rare class show.
CUTS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
# The prior probability that a column depends on some other one.
LINKED = 0.2
# Sweeps of each start, and then of the best. Probabilities are averages of conditional ones, so a few hundred serve.
N_WARMUP, N_SWEEPS = 25, 150
N_EM_STARTS, N_EM_STEPS = 3, 30
# One start leaves out columns that correlate with an earlier one by more than this, lest near-copies make the classes.
NEAR_COPY = 0.5


class Levels:
    """The candidates as levels. A blank is a level of its own, but only a biomarker's counts as evidence."""

    def __init__(self, columns: pd.DataFrame, biomarkers: Sequence[str]) -> None:
        codes = [_level_codes(column) for _, column in columns.items()]
        has_blank = np.array([column.min() < 0 for column in codes] + [False])
        codes = [np.unique(column, return_inverse=True)[1] for column in codes]
        # The last column has one level, and is the parent of those that have none.
        self.codes = np.array([*codes, np.zeros(len(columns), int)])
        self.sizes = self.codes.max(axis=1) + 1
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.counted = np.ones(self.sizes.sum(), bool)
        self.counted[self.firsts[has_blank & ~np.isin([*columns, ""], list(biomarkers))]] = False
        self.n_counted = np.add.reduceat(self.counted * 1, self.firsts).clip(1)
        self.one_hot = np.zeros((len(columns), self.sizes.sum()), np.float32)
        self.one_hot[np.arange(len(columns)), self.codes + self.firsts[:, None]] = 1
        self.log_factorial = gammaln(np.arange(len(columns) + self.sizes.max() + 1) + 1.0)
        self.totals = self.cross_tabulate(slice(None))
        self.pooled = self.log_marginal(self.totals)

    def of(self, column: int) -> slice:
        return slice(self.firsts[column], self.firsts[column] + self.sizes[column])

    def cross_tabulate(self, rows: np.ndarray | slice) -> np.ndarray:
        """Parents' levels by children's levels."""
        chosen = self.one_hot[rows]
        return (chosen.T @ chosen).astype(np.int32) * self.counted

    def log_marginal(self, counts: np.ndarray) -> np.ndarray:
        """Parents by children: the marginal likelihood under uniform priors (Cooper and Herskovits 1992)."""
        cells = np.add.reduceat(self.log_factorial[counts], self.firsts, axis=1)
        sizes = np.add.reduceat(counts, self.firsts, axis=1)
        normaliser = self.log_factorial[self.n_counted - 1] - self.log_factorial[sizes + self.n_counted - 1]
        return np.add.reduceat(cells + normaliser, self.firsts, axis=0)


class Chain:
    def __init__(
        self, levels: Levels, classes: np.ndarray, known: np.ndarray, n_classes: int, rng: np.random.Generator
    ):
        self.levels, self.classes, self.known, self.n_classes, self.rng = levels, classes, known, n_classes, rng
        self.n = n = len(levels.codes) - 1
        self.parents, self.informative, self.probability = np.full(n + 1, n), np.ones(n, bool), np.ones(n)
        self.log_parent_prior = np.r_[np.full(n, log(LINKED / max(n - 1, 1))), log(1 - LINKED)][:, None]
        self.score = -np.inf

    def sweep(self) -> None:
        levels, sizes = self.levels, np.bincount(self.classes, minlength=self.n_classes)
        counts = np.zeros((self.n_classes, *levels.totals.shape), np.int32)
        *smaller, largest = np.argsort(sizes)
        for k in smaller:
            counts[k] = levels.cross_tabulate(self.classes == k)
        counts[largest] = levels.totals - counts.sum(axis=0)
        # The share of informative columns has a uniform prior, which allows for the number of candidates.
        share = self.rng.beta(1 + self.informative.sum(), 1 + self.n - self.informative.sum())
        by_class = np.sum([levels.log_marginal(table) for table in counts], axis=0) + log(share)
        either = np.logaddexp(by_class, levels.pooled + log(1 - share))
        self._draw_parents(either + self.log_parent_prior)
        chosen = self.parents[:-1], np.arange(self.n)
        self.probability = np.exp(by_class[chosen] - either[chosen])
        self.informative = self.rng.random(self.n) < self.probability
        self._draw_classes(counts, sizes)

    def _draw_parents(self, scores: np.ndarray) -> None:
        parents, noisy = self.parents, scores + self.rng.gumbel(size=scores.shape)
        for child in range(self.n):
            for parent in np.argsort(-noisy[:, child]):
                if not self._descends(parent, child):
                    parents[child] = parent
                    break
        # Which of two near-copies is the original cannot change one column at a time.
        for child, noise in enumerate(self.rng.logistic(size=self.n)):
            if (parent := parents[child]) < self.n:
                above = parents[parent]
                if scores[above, child] + scores[child, parent] + noise > scores[above, parent] + scores[parent, child]:
                    parents[child], parents[parent] = above, child

    def _descends(self, column: int, ancestor: int) -> bool:
        while column not in (ancestor, self.n):
            column = self.parents[column]
        return column == ancestor

    def _draw_classes(self, counts: np.ndarray, sizes: np.ndarray) -> None:
        """Also sets `score`: BIC's approximation to the structure's log posterior, by which starts are compared."""
        levels, rng, n_patients = self.levels, self.rng, len(self.classes)
        log_joint = np.log(rng.dirichlet(sizes + 1))[:, None] + np.zeros(n_patients)
        self.score, n_parameters = self.log_parent_prior[self.parents[:-1]].sum(), 0
        for child, parent in enumerate(self.parents[:-1]):
            if not self.informative[child]:
                self.score += levels.pooled[parent, child]
                continue
            counted = levels.counted[levels.of(child)]
            table = rng.standard_gamma(counts[:, levels.of(parent), levels.of(child)] + 1.0)
            table = np.log(table / (table * counted).sum(axis=2, keepdims=True).clip(1e-300)) * counted
            log_joint += table[:, levels.codes[parent], levels.codes[child]]
            n_parameters += self.n_classes * levels.sizes[parent] * (levels.n_counted[child] - 1)
        _pin(log_joint, self.known)
        joint = np.exp(log_joint - (top := log_joint.max(axis=0))).cumsum(axis=0)
        self.score += np.sum(top + np.log(joint[-1])) - n_parameters * log(n_patients / 2 / np.pi) / 2
        self.classes = (joint[:-1] < rng.random(n_patients) * joint[-1]).sum(axis=0)


def select(
    columns: pd.DataFrame,
    weights: np.ndarray,
    biomarkers: Sequence[str],
    known: np.ndarray,
    n_classes: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for each candidate. `known` is each row's status, or NaN."""
    ends = np.cumsum(weights) * min(1, MAX_PATIENTS / weights.sum())
    rows = np.repeat(np.arange(len(weights)), np.diff(np.floor(ends + 0.5), prepend=0).astype(int))
    levels, known = Levels(columns.iloc[rows], biomarkers), known[rows]
    chains = [Chain(levels, classes, known, n_classes, rng) for classes in _starts(levels, known, n_classes, rng)]
    scores, n = np.zeros(len(chains)), columns.shape[1]
    for sweep in progress("Starting the selection", range(N_WARMUP), unit="sweeps"):
        for i, chain in enumerate(chains):
            chain.sweep()
            scores[i] += chain.score * (sweep >= N_WARMUP // 2)
    chain, probability, links = chains[scores.argmax()], np.zeros(n), np.zeros((n, n + 1))
    for _ in progress("Selecting", range(N_SWEEPS), unit="sweeps"):
        chain.sweep()
        probability += chain.probability / N_SWEEPS
        links[np.arange(n), chain.parents[:-1]] += 1 / N_SWEEPS
    probability[levels.n_counted[:-1] < 2] = 0  # A constant column would only show its prior.
    return _verdicts(list(columns), probability.clip(0, 1), links[:, :n] + links[:, :n].T)


def _verdicts(names: list[str], probability: np.ndarray, links: np.ndarray) -> pd.DataFrame:
    selected, (_, groups) = probability > 0.5, connected_components(links > 0.5)
    repeats = [""] * len(names)
    for members in (np.flatnonzero(groups == group) for group in range(groups.max() + 1)):
        best = members[probability[members].argmax()]
        selected[best] |= probability[members].sum() > 0.75  # Exact copies share one column's probability.
        for member in members[~selected[members]] if selected[best] else ():
            repeats[member] = names[max(members[selected[members]], key=lambda other: links[member, other])]
    roles = np.where(selected, "informative", np.where(np.array(repeats) != "", "redundant", "noise"))
    return pd.DataFrame({"variable": names, "probability": probability, "role": roles, "repeats": repeats})


def _level_codes(column: pd.Series) -> np.ndarray:
    """-1 for a blank."""
    if column.dtype == "category":
        return column.cat.codes.to_numpy()
    values = column.to_numpy(float)
    seen = values[~np.isnan(values)]
    cuts = np.unique(seen)
    cuts = np.unique(np.quantile(seen, CUTS, method="inverted_cdf")) if len(cuts) > len(CUTS) else cuts
    return np.where(np.isnan(values), -1, np.searchsorted(cuts, values))


def _pin(log_joint: np.ndarray, known: np.ndarray) -> None:
    [rows] = np.nonzero(~np.isnan(known))
    log_joint[1 - known[rows].astype(int), rows] = -np.inf


def _starts(levels: Levels, known: np.ndarray, n_classes: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The plain model's classes: on all columns, without near-copies, and without those that made the first classes."""
    values = levels.codes[:-1] - levels.codes[:-1].mean(axis=1, keepdims=True)
    values /= np.linalg.norm(values, axis=1, keepdims=True).clip(1e-9)
    first = _plain_classes(levels, np.ones(len(values), bool), known, n_classes, rng)
    yield first
    if (copies := np.tril(np.abs(values @ values.T) > NEAR_COPY, -1).any(axis=1)).any():
        yield _plain_classes(levels, ~copies, known, n_classes, rng)
    explained = sum((values @ (first == k)) ** 2 / max((first == k).sum(), 1) for k in range(n_classes))
    yield _plain_classes(levels, explained < np.max(explained) / 2, known, n_classes, rng)


def _plain_classes(
    levels: Levels, used: np.ndarray, known: np.ndarray, n_classes: int, rng: np.random.Generator
) -> np.ndarray:
    """A draw of each patient's class, from the best of a few runs of EM, which run side by side."""
    x, counted = levels.one_hot, levels.counted * np.repeat([*used, False], levels.sizes)
    random_log_rates = rng.standard_normal((N_EM_STARTS * n_classes, x.shape[1]), np.float32) * counted
    log_joint = random_log_rates @ x.T / used.sum().clip(1) ** 0.5
    for _ in range(N_EM_STEPS):
        runs = log_joint.reshape(N_EM_STARTS, n_classes, -1)
        for run in runs:
            _pin(run, known)
        shares = softmax(runs, axis=1).reshape(log_joint.shape).astype(np.float32)
        counts = (shares @ x + 1) * levels.counted
        totals = np.repeat(np.add.reduceat(counts, levels.firsts, axis=1), levels.sizes, axis=1)
        log_rates = np.log((counts / totals.clip(1)).clip(1e-9)) * counted
        log_joint = log_rates.astype(np.float32) @ x.T + np.log(shares.mean(axis=1, keepdims=True) + 1e-9)
    runs = log_joint.reshape(N_EM_STARTS, n_classes, -1)
    best = runs[logsumexp(runs, axis=1).sum(axis=1).argmax()]
    _pin(best, known)
    return (best + rng.gumbel(size=best.shape)).argmax(axis=0)
