"""One patient's record as a reviewer reads it: notes, and each day's codes, drugs and labs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.records.cohort import Cohort
from phenomix.records.timeline import Timeline
from phenomix.text.markup import plain_column

SEPARATOR = " \N{MIDDLE DOT} "
# A note whose layout is in its markup. Any other is shown as it was typed, with whatever tags it has.
DOCUMENT = r"(?i)^[\s\x{feff}]*\{\\rtf|<html|<br\s*/?>|</(?:p|div|td|li)>"


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """`entries` has `source, time, text, coded, markup` in order of time. `markup` is an HTML or RTF note as stored.

    `events` has `entry, start, end, source, token, count`: the place of each event that came without text.
    """

    entries: pd.DataFrame
    events: pd.DataFrame


class Records:
    """A cohort, indexed so that one patient's record is quick to find."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self._counts, self._tokens = cohort, cohort.all_counts, cohort.all_tokens

    def __getitem__(self, patient_id: str) -> Record:
        notes, row = _readable(self.cohort.notes_of(patient_id)), self.cohort.patients.get_loc(patient_id)
        sources = sorted(self._counts.keys() - set(notes["source"].unique()))
        parts = [events for source in sources if len(events := self._events(source, row))]
        if not parts:
            return Record(notes, pd.DataFrame(columns=["entry", "start", "end", "source", "token", "count"], dtype=int))
        lists, events = _by_day(pd.concat(parts))
        entries = pd.concat([lists, notes], ignore_index=True).sort_values("time", kind="stable")
        events["entry"] = np.argsort(entries.index)[events["entry"]]
        return Record(entries.reset_index(drop=True), events)

    def _events(self, source: str, row: int) -> pd.DataFrame:
        """The patient's dated events, and then what is left of their counts, with no time."""
        counts = self._counts[source]
        timeline = None if source in self.cohort.text_sources else self.cohort.timelines.get(source)
        own = slice(*counts.indptr[row : row + 2])
        dated = Timeline.of([], 1) if timeline is None else timeline[row : row + 1]
        undated = counts.data[own] - np.bincount(dated.column, dated.count, counts.shape[1])[counts.indices[own]]
        left = undated > 0
        columns = {
            "time": np.r_[dated.time.astype("datetime64[D]"), np.full(left.sum(), np.datetime64("NaT"))],
            "source": source,
            "token": self._tokens[source][np.r_[dated.column, counts.indices[own][left]]],
            "count": np.r_[dated.count, undated[left].astype(int)],
        }
        return pd.DataFrame(columns)


def _readable(notes: pd.DataFrame) -> pd.DataFrame:
    stored = pa.chunked_array([pa.array(notes["text"], pa.large_string())]).combine_chunks().fill_null("")
    is_document = pc.match_substring_regex(stored, DOCUMENT)
    text = pc.replace_with_mask(stored, is_document, plain_column(stored.filter(is_document)))
    return notes.assign(text=text.to_pandas(), coded=False, markup=pc.if_else(is_document, stored, "").to_pandas())


def _by_day(events: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An entry for each day and source, which lists its tokens, and each token's place in its entry."""
    events = events.groupby(["time", "source", "token"], dropna=False, as_index=False)["count"].sum()
    times = (" \N{MULTIPLICATION SIGN}" + events["count"].astype(str)).where(events["count"] > 1, "")
    words = events["token"] + times
    is_first = ~events.duplicated(["time", "source"]).to_numpy()
    firsts, entry = np.flatnonzero(is_first), is_first.cumsum() - 1
    lengths = words.str.len().to_numpy() + len(SEPARATOR)
    before = lengths.cumsum() - lengths
    start = before - before[firsts][entry]
    texts = [SEPARATOR.join(own) for own in np.split(words.to_numpy(object), firsts[1:])]
    lists = events.iloc[firsts][["source", "time"]].astype({"time": "datetime64[us]"})
    places = events.drop(columns="time").assign(entry=entry, start=start, end=start + events["token"].str.len())
    return lists.assign(text=texts, coded=True, markup=""), places
