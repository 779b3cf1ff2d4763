"""A reader's lists compiled for the kernel, and the one spelling of a word or phrase."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from phenomix import _kernel
from phenomix.text.lists import WORD_LISTS, Lists, read_lists, spellings

EVERY_LANGUAGE = 0xFFFF
MARKS = {
    **dict.fromkeys("☑☒✓✔✅🗹🗷⊠■", "☑"),
    **dict.fromkeys("☐□◻⬜❑❏", "☐"),
    **dict.fromkeys("\u2018\u2019\u02bc\u00b4", "'"),
    **dict.fromkeys("•·●○◦▪►➢\uf0b7", "*"),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    "\N{EM DASH}": "=",  # It sets an answer apart, and never joins two words.
    "\N{HORIZONTAL ELLIPSIS}": ".",
    "\N{IDEOGRAPHIC FULL STOP}": ".",
}
LIGATURES = str.maketrans({"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d"})
# Words that a phrase may have or lack after another: "diabetes mellitus type 2" is "type 2 diabetes".
IMPLIED = {"diabetes": "mellitus", "hipertension": "arterial", "hypertension": "arterielle"}


@cache
def fold(code: int) -> tuple[str, bool, bool]:
    """A character in lower case and, if it is Latin, without accents. Then whether it is a letter, and a capital."""
    character = chr(code)
    if character in MARKS:
        return MARKS[character], False, False
    category = unicodedata.category(character)
    if category == "Cf" or 0x300 <= code < 0x370:  # A soft hyphen or the like, or an accent that stands apart.
        return (" " if character == "\N{ZERO WIDTH SPACE}" else ""), False, False
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", character).casefold()).translate(LIGATURES)
    if category[0] not in "LMN" or not all(unicodedata.category(part)[0] in "LMN" for part in plain):
        return (plain if len(plain) == 1 and plain.isascii() else " "), False, False
    parts = unicodedata.normalize("NFD", plain).translate(LIGATURES)
    if parts[0].isascii():
        plain = "".join(part for part in parts if not unicodedata.combining(part))
    return plain, True, character.isupper()


def spell(texts: Iterable[str]) -> list[str]:
    """Each text as the token of a phrase is spelled: "Crohn's Disease, type II" is "crohn disease type 2"."""
    spelled = _speller().spell([text.encode(errors="replace") for text in texts])
    return [(text + " ").replace(" s ", " ").strip() for text in spelled]


def listed_phrases(lists: Lists) -> Iterator[tuple[str, str, str]]:
    """Each phrase as it is written, its token, and the word that does not count in it, if any."""
    for own in lists.values():
        for word, patterns in [("", own.get("phrases", [])), *own.get("misleading", {}).items()]:
            written = spellings(patterns, own.get("sets", {}))
            yield from zip(written, spell(written), spell([word]) * len(written), strict=True)


def compile_lexicon(
    lists: Lists,
    abbreviations: Mapping[str, str],
    phrases: Sequence[str],
    misleading: Mapping[str, str],
    sought: Sequence[str],
) -> Any:
    """`abbreviations` were learned from notes, so they hold in every language but only in capitals."""
    lexicon = _kernel.Lexicon(fold)
    for language, own in enumerate(lists.values()):
        for name in (*WORD_LISTS, *_kernel.CUE_LISTS):
            lexicon.add(name, language, spellings(own.get(name, []), own.get("sets", {})))
        for short, long_form in own.get("abbreviations", {}).items():
            lexicon.add_abbreviation(short, long_form, 1 << language, False)
    for short, long_form in abbreviations.items():
        lexicon.add_abbreviation(short, long_form, EVERY_LANGUAGE, True)

    for listed in listed_phrases(lists):
        lexicon.add_phrase(*listed)
    for phrase, word in (dict.fromkeys(phrases, "") | dict(misleading)).items():
        lexicon.add_phrase(phrase, phrase, word)
    long_forms = [own["abbreviations"] | dict(abbreviations) for own in lists.values() if "abbreviations" in own]
    numbered = {word for own in lists.values() for word in spellings(own.get("before_number", []), own.get("sets", {}))}
    for text, token in zip(sought, spell(sought), strict=True):
        for written in {text, *_ways_to_write(token.split(), numbered, long_forms)}:
            lexicon.add_phrase(written, token)
    return lexicon


def _ways_to_write(words: list[str], numbered: set[str], long_forms: list[dict[str, str]]) -> set[str]:
    """The phrase with its abbreviations written out, its type first or last, a possessive, and a plural."""
    ways = {" ".join(table.get(word, word) for word in words) for table in ({}, *long_forms)}
    for way in list(ways):
        words = way.split()
        if len(words) > 2 and (words[0] in numbered or words[-2] in numbered):
            kind, rest = (words[:2], words[2:]) if words[0] in numbered else (words[-2:], words[:-2])
            label, name = " ".join(kind), " ".join(rest).removesuffix(" de")
            ways |= {f"{label} {name}", *(f"{name} {link} {label}" for link in ("", ",", "de", "("))}
    for word, implied in IMPLIED.items():
        bare = {way.replace(f"{word} {implied}", word) for way in ways}
        # After the last word it would only repeat a match.
        longer = {way.replace(f"{word} ", f"{word} {implied} ") for way in bare}
        ways |= {way for way in bare | longer if " " in way}
        ways = {way for way in ways if not (way.endswith(implied) and way.removesuffix(f" {implied}") in ways)}
    for way in list(ways):
        first, _, others = way.partition(" ")
        ways |= {f"{first}'s {others}", f"{first}s {others}", way[:-1] if way.endswith("s") else way + "s"}
    return ways


@cache
def _speller() -> Any:
    lexicon = _kernel.Lexicon(fold)
    for own in read_lists().values():
        lexicon.add("before_number", 0, spellings(own.get("before_number", []), {}))
    return lexicon
