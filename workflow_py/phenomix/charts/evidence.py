"""What to mark in a record, and the few sentences and codes to show first.

Without a model's weights only the user's own keywords count, which is what keeps a validation blind.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.charts.record import Record
from phenomix.records.cohort import CODED
from phenomix.text.lexicon import spell
from phenomix.text.names import TokenIndex, alternatives
from phenomix.text.reader import Reader, default_reader
from phenomix.text.tokens import split_token

# These fill about one screen, and were set by looking at real notes. benchmarks/app.py measures what they give.
SHORT_RECORD = 150  # Words. So short a record is shown whole.
SHARE_SHOWN, MOST_WORDS = 0.19, 150  # Of a longer record's words.
LONGEST_EXCERPT, SHORTEST_EXCERPT = 80, 8  # Words.
MOST_EXCERPTS, MOST_CODES = 7, 10
MOST_FOR, MOST_AGAINST = 10, 4  # Of the model's tokens in one record.
WEAKEST = 0.02  # Of the model's largest weight. Weaker tokens are not marked.
KEYWORD = 4  # A keyword outranks any token of the model's, whose strengths are at most 1.
DOUBTED = 0.5  # What is left of a token's strength when it is denied, a relative's or hypothetical.
REPEATED = 0.3  # What is left of it after each excerpt that shows it.
CUT = 0.6  # What is left of a sentence's worth if it must be cut short.
MENTIONS_TRIED = 4  # The first and the last so many of each token.

FOR, AGAINST, NEUTRAL, OPENING = "for", "against", "keyword", "opening"
SENTENCE_END = re.compile(
    r"(?<!\bDr)(?<!\bM[rs])(?<!\bMrs)(?<!\bvs)(?<!\b[A-Z])(?<!\n\d)[.!?]+\s+|\n\s*\n|(?<![:,])\n(?! *[a-z])"
)
REACH = 600  # Characters searched on either side of a word for the ends of its sentence.


class Mark(NamedTuple):
    start: int
    end: int
    term: int  # The same for every mention of one token in one source.
    side: str
    context: str
    strength: float


class Excerpt(NamedTuple):
    entry: int
    start: int
    end: int
    side: str
    clipped: tuple[bool, bool] = (False, False)  # Whether the sentence goes on before it, and after it.


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """`marks` has `entry` and the fields of a Mark, by entry. `codes` sums up the marked events that have no text."""

    record: Record
    marks: pd.DataFrame
    codes: pd.DataFrame

    def marks_in(self, entry: int) -> list[Mark]:
        first, last = self._columns["entry"].searchsorted([entry, entry + 1])
        return list(map(Mark, *(self._columns[name][first:last].tolist() for name in Mark._fields)))

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column.to_numpy() for name, column in self.marks.items()}

    def excerpts(self) -> list[Excerpt] | None:
        """The sentences that count most, strongest first. None if the record is short enough to be shown whole."""
        entries = self.record.entries
        enough = int(MOST_WORDS / SHARE_SHOWN)
        n_words = 0
        for text in entries["text"]:
            if (n_words := n_words + len(text.split(maxsplit=enough))) > enough:
                break
        if n_words <= SHORT_RECORD:
            return None
        budget, shown, excerpts = int(min(n_words, enough) * SHARE_SHOWN), Counter[int](), list[Excerpt]()
        sentences = self._sentences()
        words = {(entry, start, end): entries["text"].iat[entry][start:end] for entry, start, end in sentences}
        while sentences and budget >= SHORTEST_EXCERPT and len(excerpts) < MOST_EXCERPTS:
            most = min(budget, LONGEST_EXCERPT)
            worth = {
                place: _worth(marks, shown) * (CUT if len(words[place].split()) > most else 1)
                for place, marks in sentences.items()
            }
            _, place = max(zip(worth.values(), worth, strict=True))  # Among equals, the latest in the record.
            (entry, start, end), marks = place, sentences.pop(place)
            text, strongest = entries["text"].iat[entry], max(marks, key=lambda mark: mark.strength)
            first, last = _clip(text, start, end, strongest, most)
            clipped = bool(text[start:first].strip()), bool(text[last:end].strip())
            excerpts.append(Excerpt(entry, first, last, strongest.side, clipped))
            budget -= len(text[first:last].split())
            shown.update({mark.term for mark in marks})
            sentences = {
                (other, begin, stop): own
                for (other, begin, stop), own in sentences.items()
                if not (other == entry and begin < last and stop > first)
                and words[other, begin, stop] != words[place]  # Notes are copied forward.
            }
        return excerpts or self._opening(budget)

    def _opening(self, n_words: int) -> list[Excerpt]:
        """How the latest note begins, for a record in which no word stands out."""
        entries = self.record.entries
        for entry, text in entries.loc[~entries["coded"], "text"][::-1].items():
            if opening := re.search(rf"\S+(?:\s+\S+){{,{n_words - 1}}}", text):
                return [Excerpt(entry, *opening.span(), OPENING, (False, bool(text[opening.end() :].strip())))]
        return []

    def _sentences(self) -> dict[tuple[int, int, int], list[Mark]]:
        """The marks of some sentences around each marked word, by the sentence's entry, start and end."""
        entries = self.record.entries
        written = self.marks[~entries["coded"].to_numpy(bool)[self.marks["entry"]]]
        by_term = written.groupby("term")
        tried = written[np.minimum(by_term.cumcount(), by_term.cumcount(ascending=False)) < MENTIONS_TRIED]
        sentences = {}
        for entry, mentions in tried.groupby("entry"):
            text, marks = entries["text"].iat[entry], self.marks_in(entry)
            for start, end in {
                _sentence(text, *place) for place in zip(mentions["start"], mentions["end"], strict=True)
            }:
                sentences[entry, start, end] = [mark for mark in marks if start <= mark.start < end]
        return sentences


@dataclass(frozen=True, eq=False, repr=False)
class Highlighter:
    """`keywords` are sought as seeds are, `listed` tokens as they stand, and `misleading` words are never marked."""

    reader: Reader
    keywords: Collection[str]
    listed: Collection[str] = ()
    misleading: Collection[str] = ()
    weights: Mapping[tuple[str, str], float] | None = None  # From `relative_weights`.

    def __call__(self, record: Record) -> Evidence:
        reader = (default_reader() if self.reader.plain else self.reader).seeking(self.keywords)
        mentions, terms = _mentions(record, reader)
        terms = self._weighed(terms, reader)
        mentions = mentions[(terms["strength"] > 0).to_numpy()[mentions["term"]]].join(terms, on="term")
        mentions = mentions.sort_values(["entry", "start"], kind="stable", ignore_index=True)
        codes = mentions[mentions["count"] > 0]
        codes = codes.assign(time=record.entries["time"].to_numpy()[codes["entry"]])
        codes = codes.groupby(["source", "token", "side", "context", "strength"], as_index=False).agg(
            count=("count", "sum"), entry=("entry", "min"), first=("time", "min"), last=("time", "max")
        )
        codes = codes.sort_values("strength", ascending=False, kind="stable")[:MOST_CODES]
        return Evidence(record, mentions[["entry", *Mark._fields]], codes)

    def _weighed(self, terms: pd.DataFrame, reader: Reader) -> pd.DataFrame:
        """With each term's `side`, and its `strength`, which is 0 unless it is to be marked."""
        words, affirmed = terms["word"].tolist(), (terms["context"] == "affirmed").to_numpy()
        index = TokenIndex(words, terms["of_notes"].to_numpy(), reader, self.keywords)
        is_keyword = np.array([word in self.listed for word in words], bool)
        is_keyword[[row for keyword in self.keywords for row in index.find(keyword)]] = True
        misleading = set(spell(self.misleading))
        wanted = np.array([word not in misleading for word in index.spelled], bool)

        weights = self.weights or {}
        own, plain = (
            np.array([weights.get(term, 0.0) for term in zip(terms["source"].tolist(), tokens, strict=True)])
            for tokens in (terms["token"].tolist(), words)
        )
        # The denial of something that would count for the condition is worth seeing, whatever its own weight.
        weight = np.where(affirmed | (plain <= 0), own, np.minimum(own, 0) - DOUBTED * plain) * (wanted & ~is_keyword)
        place = np.argsort(np.argsort(weight, kind="stable"))
        weight *= np.where(weight > 0, place >= len(weight) - MOST_FOR, place < MOST_AGAINST)
        weight = np.where(is_keyword & wanted, KEYWORD * np.where(affirmed, 1, -DOUBTED), weight)
        side = NEUTRAL if self.weights is None else np.where(weight > 0, FOR, AGAINST)
        return terms.assign(side=side, strength=abs(weight))


def keywords_of(condition: str, others: Iterable[str] = ()) -> list[str]:
    """A condition's name, the things that it lists, and the user's other words."""
    return list(dict.fromkeys([condition.lower(), *alternatives(condition), *others]))


def relative_weights(model: Any, condition: str) -> dict[tuple[str, str], float]:
    """By source and token, the weights that are worth marking, as shares of the largest."""
    table = model.token_weights(condition)
    table["weight"] /= table["weight"].abs().max() or 1
    return table[table["weight"].abs() >= WEAKEST].set_index(["source", "token"])["weight"].to_dict()


def _mentions(record: Record, reader: Reader) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every token's `entry, start, end, term, count`, and each term's `source, token, context, word, of_notes`.

    A word of a note has a count of 0.
    """
    notes, events = record.entries[~record.entries["coded"]], record.events
    # Tags are blanked, letter for letter, so that the reader's places are those in the text as it is shown.
    texts = pc.replace_substring_regex(pa.array(notes["text"], pa.large_string()), r"<|&(#?\w+;)", r" \1")
    found = reader.read(pc.replace_substring(texts, "{\\rtf", " \\rtf"))
    source_of, sources = pd.factorize(notes["source"])
    term_of, pairs = pd.factorize(source_of[found.note] * len(found.tokens) + found.code)
    source_at, token_at = np.divmod(pairs, len(found.tokens) or 1)
    terms = list(zip(sources.to_numpy()[source_at], np.array(found.tokens, object)[token_at], strict=True))
    coded: dict[tuple[str, str], int] = {}
    names = zip(events["source"].tolist(), events["token"].tolist(), strict=True)
    event_terms = np.array([coded.setdefault(name, len(terms) + len(coded)) for name in names], int)
    columns = {
        "entry": (notes.index.to_numpy()[found.note], events["entry"]),
        "start": (found.start, events["start"]),
        "end": (found.end, events["end"]),
        "term": (term_of, event_terms),
        "count": (np.zeros(len(term_of), int), events["count"]),
    }
    table = [
        (source, token, *(("affirmed", token) if source.lower() in CODED else split_token(token)))
        for source, token in [*terms, *coded]
    ]
    mentions = pd.DataFrame({name: np.concatenate(parts) for name, parts in columns.items()}, copy=False)
    described = pd.DataFrame(table, columns=["source", "token", "context", "word"], dtype=object)
    return mentions, described.assign(of_notes=described.index < len(terms))


def _sentence(text: str, start: int, end: int) -> tuple[int, int]:
    first, last = max(start - REACH, 0), min(end + REACH, len(text))
    before = [found.end() for found in SENTENCE_END.finditer(text, first, start + 1) if found.end() <= start]
    after = SENTENCE_END.search(text, end, last)
    return max([first, *before]), after.start() + len(after[0].rstrip()) if after else last


def _worth(marks: list[Mark], shown: Counter[int]) -> float:
    """A sentence's strongest token counts in full and each further one half as much again, so length wins little."""
    strengths = {mark.term: mark.strength * REPEATED ** shown[mark.term] for mark in marks}
    return sum(strength / 2**rank for rank, strength in enumerate(sorted(strengths.values(), reverse=True)))


def _clip(text: str, start: int, end: int, around: Mark, most: int) -> tuple[int, int]:
    """At most so many words of a sentence. More are kept before the mark than after it, since a denial comes first."""
    words = [word.span() for word in re.compile(r"\S+").finditer(text, start, end)]
    last_marked = sum(first < around.end for first, _ in words)
    first = min(max(last_marked - 2 * most // 3, 0), max(len(words) - most, 0))
    return words[first][0], words[first : first + most][-1][1]
