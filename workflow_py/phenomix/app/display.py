"""A record and its evidence, laid out for the templates. The next charts are prepared before they are asked for."""

import re
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from phenomix.app.store import TRAINING
from phenomix.app.study import EVIDENCE, MISLEADING, MODEL, Study
from phenomix.charts.evidence import Evidence, Highlighter, Mark, keywords_of, relative_weights
from phenomix.charts.record import Records
from phenomix.models.store import load
from phenomix.text.reader import Reader

PAGE_ENTRIES, PAGE_LETTERS = 40, 12_000  # Of the whole record, at a time. One entry is never split.
BINS, MOST_LANES = 60, 8  # Of the timeline.
CHARTS_KEPT = 32


class Span(NamedTuple):
    text: str
    side: str | None = None  # None where nothing is marked.
    context: str = "affirmed"


class Passage(NamedTuple):
    entry: int
    source: str
    time: pd.Timestamp
    spans: list[Span]
    side: str | None = None
    markup: str = ""


class Page(NamedTuple):
    passages: list[Passage]
    found: int  # Entries in all that match the search.
    earlier: int  # Of those, how many come before this page.
    next: int | None  # The entry that the next page starts at.


class Display:
    """One chart. Nothing in it changes."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.entries = evidence, evidence.record.entries
        self.codes = evidence.codes.to_dict("records")
        self.n_notes = int((~self.entries["coded"]).sum())
        excerpts = evidence.excerpts()
        self.is_short, self.excerpts = excerpts is None, []
        for entry, start, end, side, (before, after) in excerpts or ():
            passage = self._passage(entry, evidence.marks_in(entry), start, end)
            spans = [
                Span("\N{HORIZONTAL ELLIPSIS} " * before),
                *passage.spans,
                Span(" \N{HORIZONTAL ELLIPSIS}" * after),
            ]
            self.excerpts.append(passage._replace(spans=spans, side=side))
        self.first_page, self.timeline = self.page(), self._timeline()

    def page(self, query: str = "", start: int = 0) -> Page:
        """The entries from `start` on that hold `query`, in any case and however its words are spaced."""
        pattern, texts = r"\s+".join(map(re.escape, query.split())), self.entries["text"]
        found = np.flatnonzero(texts.str.contains(pattern, case=False)) if pattern else np.arange(len(texts))
        waiting, passages, letters = found[found >= start].tolist(), list[Passage](), 0
        while waiting and (self.is_short or (len(passages) < PAGE_ENTRIES and letters < PAGE_LETTERS)):
            entry = waiting.pop(0)
            text = texts.iat[entry]
            matches = re.finditer(pattern, text, re.IGNORECASE) if pattern else ()
            hits = [Mark(*match.span(), -1, "found", "affirmed", np.inf) for match in matches]
            passages.append(self._passage(entry, [*self.evidence.marks_in(entry), *hits], 0, len(text)))
            letters += len(text)
        return Page(passages, len(found), int((found < start).sum()), waiting[0] if waiting else None)

    def _passage(self, entry: int, marks: list[Mark], start: int, end: int) -> Passage:
        source, time, text, markup = (self.entries[name].iat[entry] for name in ("source", "time", "text", "markup"))
        return Passage(entry, source, time, spans_of(text, marks, start, end), markup=markup)

    def _timeline(self) -> dict[str, Any] | None:
        """For each source, the stretches of time that have entries: the first of them, and whether any is marked."""
        dated = self.entries.dropna(subset="time")
        if dated.empty:
            return None
        time, marked = dated["time"].to_numpy(), dated.index.isin(self.evidence.marks["entry"])
        span = max(time.max() - time.min(), np.timedelta64(1, "D"))
        bins = np.minimum((time - time.min()) / span * BINS, BINS - 1).astype(int)
        lanes: dict[str, dict[int, tuple[int, bool]]] = {}
        for entry, source, place, own in zip(dated.index, dated["source"].tolist(), bins, marked, strict=True):
            lane = lanes.setdefault(source if source in lanes or len(lanes) < MOST_LANES else "others", {})
            if place not in lane or (own and not lane[place][1]):
                lane[place] = entry, own
        return {"lanes": dict(sorted(lanes.items())), "bins": BINS, "first": time.min(), "last": time.max()}


def spans_of(text: str, marks: Iterable[Mark], start: int, end: int) -> list[Span]:
    """Part of a text, cut at its marks. Marks that overlap become one, which looks like the strongest of them."""
    joined: list[Mark] = []
    for mark in sorted(mark for mark in marks if mark.start < end and mark.end > start):
        if joined and mark.start < joined[-1].end:
            before = joined.pop()
            strongest = max(before, mark, key=lambda own: own.strength)
            mark = strongest._replace(start=before.start, end=max(before.end, mark.end))
        joined.append(mark)
    spans = []
    for mark in joined:
        first, last = max(mark.start, start), min(mark.end, end)
        spans += [Span(text[start:first]), Span(text[first:last], mark.side, mark.context)]
        start = last
    return [*spans, Span(text[start:end])]


class Displays:
    """The charts shown lately or due soon. Each keeps the marks of the model that it was prepared with."""

    def __init__(self, study: Study, records: Records) -> None:
        self.study, self.records = study, records
        self._pool, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._kept: dict[object, Future[Display]] = {}
        self._model = lru_cache(1)(self._load)

    def get(self, patient_id: str, phase: str) -> Display:
        future = self._future(patient_id, phase)
        if future.cancel() or future.cancelled():  # It was waiting behind others.
            future = Future()
            future.set_result(self._prepare(patient_id, phase))
            self._kept[self._name(patient_id, phase)] = future
        return future.result()

    def prepare(self, patients: Iterable[str], phase: str) -> None:
        for patient_id in patients:
            self._future(patient_id, phase)

    def _name(self, patient_id: str, phase: str) -> object:
        has_model = self.study.store.run("SELECT 1 FROM fits LIMIT 1")
        return patient_id, phase, bool(has_model), tuple(self.study.words.items())

    def _future(self, patient_id: str, phase: str) -> "Future[Display]":
        name = self._name(patient_id, phase)
        with self._lock:
            future = self._kept.pop(name, None) or self._pool.submit(self._prepare, patient_id, phase)
            self._kept[name] = future  # Last, as the most recently used.
            while len(self._kept) > CHARTS_KEPT:
                del self._kept[next(iter(self._kept))]
        return future

    def _prepare(self, patient_id: str, phase: str) -> Display:
        (fit, summary), words = self.study.store.last_fit(), self.study.words
        evidence, misleading = ([word for word in words if words[word] == kind] for kind in (EVIDENCE, MISLEADING))
        keywords = keywords_of(self.study.condition, [*self._seeds, *evidence])
        # A validation chart is prepared without the model, so nothing of it can show.
        reader, weights = self._model(fit) if phase == TRAINING and fit else (self.records.cohort.reader, None)
        listed = set(summary["listed"] if summary else ())
        return Display(Highlighter(reader, keywords, listed, misleading, weights)(self.records[patient_id]))

    @cached_property
    def _seeds(self) -> list[str]:
        return [token for token, _ in self.study.given.get("seeds", [])]

    def _load(self, fit: int) -> tuple[Reader, dict[tuple[str, str], float]]:
        model = load(self.study.folder / MODEL)
        return model.reader_, relative_weights(model, self.study.condition)
