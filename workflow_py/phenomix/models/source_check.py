"""Before scoring: do these events have the sources that the model was fitted on, and tokens that it knows?

An entry is one patient's distinct token. A source's coverage is the proportion of its entries in the vocabulary.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from phenomix.io.errors import InputError
from phenomix.io.tables import Source
from phenomix.models.tfidf import with_values
from phenomix.records.cohort import Cohort
from phenomix.text.reader import Reader

log = logging.getLogger(__name__)

BATCH = 5000  # Patients scored at a time.
# A shortfall stops the scoring only if it is both large and beyond chance. These limits are set by judgement, and
# tests/models/test_source_check.py holds them to no alarm on random samples of real cohorts.
CHANCE = 1e-6  # The one-sided binomial p-value. It is tiny because a site may score a patient at a time, all day.
PRESENCE_RATIO = 0.75  # Of the proportion of patients who had the source. A smaller drift passes in any cohort.
MAX_PRESENCE = 0.9  # Even a source that every training patient had may be absent for a few new ones.
MIN_TO_STOP = 20  # Fewer are often picked by hand and are no random sample, so an absent source then only warns.
COVERAGE_RATIO = 0.5  # Of the source's coverage in training.
MIN_ENTRIES = 20  # One short record may lack known tokens by chance.
ENTRIES_A_PATIENT = 10  # A patient's entries are not independent, so the test counts no more than this many.
# Where only the coverage of all sources together was stored, any one of them may have been far below it.
UNMEASURED_COVERAGE_RATIO = 0.1


class Checked(Protocol):
    check_sources: bool

    @property
    def vocabulary_(self) -> pd.DataFrame: ...
    @property
    def sources_(self) -> pd.DataFrame: ...
    @property
    def reader_(self) -> Reader: ...


def describe_sources(cohort: Cohort, vocabulary: pd.DataFrame) -> pd.DataFrame:
    """By source: the `presence`, or proportion of patients who have it, and the `coverage` to expect in new ones."""
    rows = {}
    for source, counts in cohort.all_counts.items():
        known = _known(cohort, source, vocabulary, source)
        document_frequency = np.zeros(len(known), np.int64)
        np.add.at(document_frequency, counts.indices, 1)
        # Leaving one patient out: a token that nobody else has would be new to the model.
        covered = document_frequency[known & (document_frequency > 1)].sum()
        rows[source] = np.mean(np.diff(counts.indptr) > 0), covered / max(counts.nnz, 1)
    return pd.DataFrame.from_dict(rows, orient="index", columns=["presence", "coverage"]).rename_axis("source")


def unmeasured_sources(vocabulary: pd.DataFrame, coverage: float) -> pd.DataFrame:
    """The same table for a model of format 1, which stored one coverage for all its sources, and no presence."""
    sources = pd.Index(vocabulary["source"].unique(), name="source")
    return pd.DataFrame({"presence": np.nan, "coverage": coverage}, sources)


def check_cohort(model: Checked, cohort: Cohort) -> None:
    """Refuse a cohort whose sources differ from the model's, unless `model.check_sources` is off."""
    if model.check_sources:
        tally = _Tally(model)
        tally.add(cohort)
        tally.report(stop=True)


def batches(model: Checked, events: Cohort | Source, dated: bool = False) -> Iterator[Cohort]:
    """The events to score, a few patients at a time unless they are already in memory."""
    if isinstance(events, Cohort):
        return iter([events])
    return checked_batches(model, Cohort.batches(events, BATCH, dated))


def checked_batches(model: Checked, cohorts: Iterable[Cohort]) -> Iterator[Cohort]:
    """The batches, judged together after the last one. If `model.check_sources` is off, a difference only warns.

    Meanwhile the model's own check is off. Ids often run by site or year, so one batch alone may be unlike the rest.
    """
    tally = _Tally(model)
    with unchecked(model):
        for batch in cohorts:
            cohort = batch.read(model.reader_)
            tally.add(cohort)
            yield cohort
    tally.report(stop=model.check_sources)


@contextmanager
def unchecked(model: Checked) -> Iterator[None]:
    """For scoring parts of a cohort that is checked as a whole."""
    setting, model.check_sources = model.check_sources, False
    try:
        yield
    finally:
        model.check_sources = setting


class _Tally:
    """What the cohorts seen so far hold of each source."""

    def __init__(self, model: Checked) -> None:
        self.vocabulary, self.fitted_on = model.vocabulary_, model.sources_.index
        self.expected = model.sources_.loc[self.vocabulary["source"].unique()]
        self.n_patients = self.n_empty = 0
        self.seen: dict[str, Counter[str]] = defaultdict(Counter)
        self.known_as: dict[str, Counter[str]] = defaultdict(Counter)  # A new source's entries in each of the model's.

    def add(self, cohort: Cohort) -> None:
        known_entries = np.zeros(len(cohort), np.int64)
        for source, counts in cohort.all_counts.items():
            entries = np.diff(counts.indptr)
            known = _entries_among(counts, _known(cohort, source, self.vocabulary, source))
            known_entries += known
            self.seen[source].update(
                patients=int(np.count_nonzero(entries)),
                entries=counts.nnz,
                known=int(known.sum()),
                trials=int(entries.clip(max=ENTRIES_A_PATIENT).sum()),
            )
            if source not in self.fitted_on:
                for other in self.expected.index:
                    shared = _known(cohort, source, self.vocabulary, other)
                    self.known_as[source][other] += int(_entries_among(counts, shared).sum())
        self.n_patients += len(cohort)
        self.n_empty += int((known_entries == 0).sum())

    def report(self, stop: bool) -> None:
        new = [source for source in self.known_as if self.seen[source]["entries"]]
        problems = [problem for source in self.expected.index if (problem := self._problem(source, new))]
        if not problems and (problem := self._unknown_overall()):
            problems = [problem]
        if problems and stop:
            raise InputError(
                f"{' '.join(problems)} Prepare these events as the model's were, or fit a model on them. To score "
                "them as they are, add --no-source-check (in Python, model.set_params(check_sources=False))."
            )
        for problem in problems:
            log.warning("%s The scores may be wrong.", problem)
        for source in new:
            log.warning("The model was not fitted on the source %r, and ignores it.", source)
        for source, presence in self.expected["presence"].items():
            few = self.n_patients < MIN_TO_STOP
            if few and self._too_rare(source):
                log.warning("%s", self._absence(source))
            elif not few and np.isnan(presence) and not self.seen[source]["patients"]:
                log.warning("None of these patients has the source %r, which the model uses.", source)
        if self.n_empty:
            log.warning(
                "%s of %s patients have no token that the model knows, so their scores say nothing about them.",
                f"{self.n_empty:,}",
                f"{self.n_patients:,}",
            )

    def _problem(self, source: str, new: list[str]) -> str | None:
        presence, coverage = self.expected.loc[source]
        seen = self.seen[source]
        missing = self._too_rare(source)
        for other in new if missing or not seen["patients"] else ():
            if self.known_as[other][source] > COVERAGE_RATIO * coverage * self.seen[other]["entries"]:
                return f"The model's source {source!r} seems to be called {other!r} in these events."
        if missing and self.n_patients >= MIN_TO_STOP:
            return self._absence(source)
        ratio = UNMEASURED_COVERAGE_RATIO if np.isnan(presence) else COVERAGE_RATIO
        return _mostly_unknown(seen, coverage, ratio, f"the source {source!r}")

    def _absence(self, source: str) -> str:
        return (
            f"The source {source!r} is there for {self.seen[source]['patients']:,} of these {self.n_patients:,} "
            f"patients, against {self.expected.at[source, 'presence']:.0%} of those that the model was fitted on."
        )

    def _too_rare(self, source: str) -> bool:
        n_with, presence = self.seen[source]["patients"], self.expected.at[source, "presence"]
        large = n_with < PRESENCE_RATIO * presence * self.n_patients
        return bool(large and _too_few(n_with, self.n_patients, min(presence, MAX_PRESENCE)))

    def _unknown_overall(self) -> str | None:
        """For records too short to judge source by source, and for those that have none of the model's sources."""
        ours = [self.seen[source] for source in self.expected.index]
        entries = [seen["entries"] for seen in ours]
        coverage = np.average(self.expected["coverage"], weights=entries if any(entries) else None)
        pooled = sum(ours if any(entries) else (self.seen[source] for source in self.known_as), Counter[str]())
        return _mostly_unknown(pooled, coverage, COVERAGE_RATIO, "these events")


def _mostly_unknown(seen: Counter[str], expected: float, ratio: float, where: str) -> str | None:
    if seen["entries"] < MIN_ENTRIES:
        return None
    coverage = seen["known"] / seen["entries"]
    if coverage > ratio * expected or not _too_few(int(coverage * seen["trials"]), seen["trials"], expected):
        return None
    return f"The model knows only {coverage:.0%} of the tokens in {where}, against {expected:.0%} when it was fitted."


def _too_few(n_found: int, n_trials: int, rate: float) -> bool:
    """Beyond chance, by a one-sided binomial test."""
    from scipy.special import bdtr

    return bdtr(n_found, n_trials, rate) < CHANCE


def _known(cohort: Cohort, source: str, vocabulary: pd.DataFrame, as_source: str) -> np.ndarray:
    """Which of the cohort's tokens of `source` the vocabulary has under `as_source`."""
    return pd.Index(vocabulary["token"][vocabulary["source"] == as_source]).get_indexer(cohort.all_tokens[source]) >= 0


def _entries_among(counts: csr_array, columns: np.ndarray) -> np.ndarray:
    """How many of these columns each patient has."""
    return with_values(counts, columns[counts.indices]).sum(axis=1)
