"""The lists of cues, stop words, phrases and abbreviations: those in cues/, and a user's."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from phenomix import _kernel
from phenomix.io.errors import InputError

Lists = dict[str, dict[str, Any]]  # By language, then by the list's name.

SHIPPED = ("english", "spanish", "french", "others")  # A tie between languages goes to the first.
WORD_LISTS = ("stop_words", "common_words", "before_number", "before_letter", "units")
PATTERN_LISTS = (*WORD_LISTS, *_kernel.CUE_LISTS, "phrases")
TABLES = ("sets", "misleading", "abbreviations")
MAX_LANGUAGES = 16  # The kernel has a bit for each.
MAX_SPELLINGS = 10_000  # Of one pattern.

_SET = re.compile(r"<(\w+)>")


def read_lists(path: str | PathLike[str] | None = None) -> Lists:
    """The shipped lists, with the entries of a user's file added to them."""
    lists = {language: dict(own) for language, own in _shipped().items()}
    if path is None:
        return lists
    name = Path(path).name
    try:
        added = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{name} is not TOML in UTF-8: {error}. See docs/reference/cues.md.") from None
    for language, own in added.items():
        if not isinstance(own, dict):
            raise InputError(f"{name}: {language!r} is under no language. Put a line such as [english] above it.")
        merged = lists.setdefault(_language(name, language.lower(), lists), {})
        for list_name, entries in own.items():
            _check(name, list_name, entries)
            if list_name in ("sets", "misleading"):
                known = merged.get(list_name, {})
                merged[list_name] = known | {word: [*known.get(word, []), *more] for word, more in entries.items()}
            elif list_name == "abbreviations":
                merged[list_name] = merged.get(list_name, {}) | entries
            else:
                merged[list_name] = [*merged.get(list_name, []), *entries]
    if len(lists) > MAX_LANGUAGES:
        raise InputError(f"{name} brings the languages to over {MAX_LANGUAGES}. Leave some out.")
    return lists


def spellings(patterns: list[str], sets: Mapping[str, list[str]]) -> list[str]:
    """Every text that the patterns stand for."""
    found: list[str] = []
    for pattern in patterns:
        try:
            written = _SET.sub(lambda name: "{" + "|".join(sets[name[1]]) + "}", pattern)
        except KeyError as name:
            raise InputError(f"The cue {pattern!r} uses a set {name} that its language lacks. Add the set.") from None
        texts = _expanded(written)
        if len(texts) > MAX_SPELLINGS:
            raise InputError(f"The cue {pattern!r} has over {MAX_SPELLINGS:,} spellings. Split it into simpler ones.")
        found += texts
    return found


@lru_cache(maxsize=1 << 12)
def _expanded(pattern: str) -> tuple[str, ...]:
    """The texts that choices such as {a|b} stand for, up to one more than MAX_SPELLINGS."""
    start = pattern.find("{")
    if start < 0:
        return (pattern,)
    choices, depth, first = [], 0, start + 1
    for mark in re.finditer(r"[{|}]", pattern[start:]):
        depth += {"{": 1, "}": -1, "|": 0}[mark[0]]
        if depth == 0 or (depth == 1 and mark[0] == "|"):
            choices.append(pattern[first : start + mark.start()])
            first = start + mark.end()
        if depth == 0:
            break
    else:
        raise InputError(f"The cue {pattern!r} has a brace that is never closed. Close it.")
    head, tails = pattern[:start], _expanded(pattern[first:])
    texts = (head + middle + tail for choice in choices for middle in _expanded(choice) for tail in tails)
    return tuple(islice(texts, MAX_SPELLINGS + 1))


@cache
def _shipped() -> Lists:
    texts = (Path(__file__).with_name("cues").joinpath(f"{name}.toml").read_text("utf-8") for name in SHIPPED)
    return tomllib.loads("\n".join(texts))


def _language(file: str, language: str, lists: Lists) -> str:
    """A new language is welcome, but not a misspelt one, whose cues would never be used."""
    short = {"en": "english", "es": "spanish", "fr": "french"}
    if language not in lists and language not in short and (near := get_close_matches(language, lists, 1, 0.8)):
        raise InputError(f"{file} has a language {language!r}. Did you mean {near[0]!r}?")
    return short.get(language, language)


def _check(file: str, name: str, entries: Any) -> None:
    def is_list(value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(entry, str) for entry in value)

    if name not in (*PATTERN_LISTS, *TABLES):
        raise InputError(f"{file} has a list {name!r}. Choose from {', '.join((*PATTERN_LISTS, *TABLES))}.")
    if name == "abbreviations":
        fits = isinstance(entries, dict) and all(isinstance(text, str) for text in entries.values())
    else:
        fits = isinstance(entries, dict) and all(map(is_list, entries.values())) if name in TABLES else is_list(entries)
    if not fits:
        raise InputError(f"{file}: {name!r} is not laid out as a list of that name is. See docs/reference/cues.md.")
