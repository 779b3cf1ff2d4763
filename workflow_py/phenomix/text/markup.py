"""The plain text of notes that are stored as HTML or RTF."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenomix.io.cells import buffers

BLOCKS = "address article blockquote br dd div dl dt footer h1 h2 h3 h4 h5 h6 header hr li ol p pre section table tr ul"
INLINE = "a b body em font html i span strong sub sup td th u"
UNSEEN = ("script", "style", "title", "xml")
# A stray closing tag costs lxml as much as there are open ones, so a huge note is parsed so many tags at a time.
TAGS_AT_A_TIME = 4000

_RTF = r"^[\s\x{feff}]*\{\\rtf"
_TAG = r"(?i)</?(?:{})(?:\s+[\w:-]+\s*=[^<>]*)?\s*/?>"
_ENTITY = r"&(?:nbsp|amp|lt|gt|quot|apos|#\d+|#x[0-9a-f]+|[a-z](?:acute|grave|circ|tilde|uml|cedil));"
_MARKUP = "|".join([_TAG.format("|".join(f"{BLOCKS} {INLINE} style".split())), _ENTITY, _RTF])
_BLOCKS = frozenset(BLOCKS.split())


def plain_text(note: str) -> str:
    """A note as a reader of it sees it. The places that `annotate` gives are in this text."""
    return plain_column(as_column([note]))[0].as_py()


def as_column(notes: list[str]) -> Any:
    """Python's text, which may hold half of a surrogate pair, as Arrow's."""
    return pa.array([note.encode(errors="replace") for note in notes], pa.large_binary()).cast(pa.large_string())


def plain_column(notes: Any) -> Any:
    """An Arrow array of notes, with those that have markup replaced by their plain text."""
    letters, offsets = buffers(notes)
    signs = np.flatnonzero((letters == ord("<")) | (letters == ord("&")) | (letters == ord("{")))
    marked = np.diff(np.searchsorted(signs, offsets)) > 0  # Much faster than the pattern, and most notes have no sign.
    if marked.any():
        marked[marked] = np.asarray(pc.match_substring_regex(notes.filter(marked), _MARKUP).fill_null(False))
    if not marked.any():
        return notes
    found = notes.filter(marked)
    is_rtf = pc.match_substring_regex(found, _RTF).to_pylist()
    has_blocks = pc.match_substring_regex(found, _TAG.format("|".join(_BLOCKS))).to_pylist()
    texts = [
        _from_rtf(note) if rtf else _from_html(note, blocks)
        for note, rtf, blocks in zip(found.to_pylist(), is_rtf, has_blocks, strict=True)
    ]
    return pc.replace_with_mask(notes, pa.array(marked), as_column(texts))


def _from_rtf(note: str) -> str:
    from striprtf.striprtf import rtf_to_text

    # striprtf looks for links' addresses and for fonts' names in cubic time. Neither is wanted, so both are hidden.
    note = re.sub(r"(?i)\\field\{", r"\\field {", note).replace("\\fonttbl", "\\colortbl")
    try:
        return rtf_to_text(note, errors="replace")
    except (ValueError, LookupError, OverflowError):  # Damaged. Its words are still worth more than nothing.
        return re.sub(r"\\[a-z]+-?\d*", " ", note)


def _from_html(note: str, has_blocks: bool) -> str:
    from lxml import etree

    page = _Page(keep_lines=not has_blocks)
    parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True, no_network=True)
    cuts = [tag.start() for tag in re.finditer("<", note)][TAGS_AT_A_TIME::TAGS_AT_A_TIME]
    for start, stop in zip([0, *cuts], [*cuts, len(note)], strict=True):
        etree.fromstring(note[start:stop].encode(), parser)
    return "".join(page.parts)


class _Page:
    """Takes lxml's events. A block starts a line, a heading a paragraph, and a cell follows a tab."""

    def __init__(self, keep_lines: bool) -> None:
        self.parts: list[str] = []
        self.keep_lines = keep_lines
        self.unseen = False
        self.gap = ""  # What goes before the next text.

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.unseen |= tag in UNSEEN
        self.keep_lines |= tag == "pre" or "pre" in attributes.get("style", "").partition("white-space")[2]
        if tag in ("td", "th"):
            self.gap = self.gap or "\t"
        elif tag == "br":
            self.gap = "\n\n" if "\n" in self.gap else "\n"
        elif tag in _BLOCKS and "\n\n" not in self.gap and self.gap != "\t":
            self.gap = "\n\n" if tag[1:].isdigit() else "\n"
        if tag == "li":
            self.data("- ")
        elif tag == "input" and attributes.get("type") in ("checkbox", "radio"):
            self.data(" ☑ " if "checked" in attributes else " ☐ ")

    def end(self, tag: str) -> None:
        self.unseen &= tag not in UNSEEN
        if tag in ("td", "th"):
            self.gap = "\t"
        elif tag in _BLOCKS and "\n" not in self.gap:
            self.gap = "\n"

    def data(self, text: str) -> None:
        if self.unseen or (self.gap and text.isspace()):
            return
        self.parts += [self.gap if self.parts else "", text if self.keep_lines else re.sub(r"\s+", " ", text)]
        self.gap = ""

    def close(self) -> None:
        self.unseen = False
