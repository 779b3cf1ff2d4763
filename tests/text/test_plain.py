import re
from unicodedata import category

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomix.text.plain import LONGEST_WORD, STOP_WORDS, tokenise_column
from phenomix.text.reader import Reader

seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)
PIECES = [
    "no",
    "not",
    "negative",
    "for",
    "but",
    "the",
    "Fever",
    "o2",
    "5mg",
    "7.2",
    "[**",
    "**]",
    "___",
    *" \n\t.,:/-\0",
]
clinical = st.lists(st.sampled_from(PIECES + [" "] * 8)).map("".join)
anything = st.text(st.characters(exclude_categories=["Cs"])) | clinical


def tokenise(text, negation=False):
    return Reader(negation=negation).tokens(text)


def test_words():
    note = (
        "Pt [**Name (NI) 12**] seen by Dr. ___:\nthe HbA1c was 7.2, on 5mg O2/Lasix; caf\u00e9 cafe\u0301 \ufb01brosis"
    )
    assert tokenise(note) == ["pt", "seen", "dr", "hba1c", "o2", "lasix", "café", "café", "fibrosis"]


def test_soft_hyphens_and_vowel_signs_split_no_word():
    assert tokenise("pneu\N{SOFT HYPHEN}monia हृदय विफलता") == ["pneumonia", "हृदय", "विफलता"]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("No evidence of pneumonia. Cough.", "no_evidence no_pneumonia cough"),
        ("Denies fever,\nchills but has cough", "no_fever no_chills cough"),
        ("no fever\n\ncough", "no_fever cough"),
        ("Negative for influenza", "no_influenza"),
        ("gram negative rods", "gram negative rods"),
        ("No change in the effusion", "change effusion"),
        ("no temp over 38.5 overnight", "no_temp no_overnight"),
        ("no aa bb cc dd ee ff gg", "no_aa no_bb no_cc no_dd no_ee no_ff gg"),
    ],
)
def test_negation(note, expected):
    assert tokenise(note, negation=True) == expected.split()


@seeded
@given(clinical)
def test_it_agrees_with_one_regular_expression(note):
    words = re.findall("[a-z0-9]+", re.sub(r"\[\*\*[^\]]*\*\*\]", " ", note).lower())
    assert tokenise(note) == [w for w in words if w[0].isalpha() and 1 < len(w) <= LONGEST_WORD and w not in STOP_WORDS]


@seeded
@given(st.lists(st.none() | anything, max_size=5), st.booleans())
def test_a_note_does_not_depend_on_its_neighbours(notes, negation):
    note, codes, tokens = tokenise_column(pa.array(notes, pa.string()), negation)
    assert len(set(tokens)) == len(tokens) == len(set(codes))
    for i, text in enumerate(notes):
        assert [tokens[code] for code in codes[note == i]] == tokenise(text or "", negation)


@seeded
@given(anything)
def test_tokens_are_plain_words_and_their_own_tokens(note):
    tokens = tokenise(note)
    assert all(token[0].isalpha() and all(category(letter)[0] in "LMN" for letter in token) for token in tokens)
    assert tokenise(" ".join(tokens)) == tokens


@pytest.mark.parametrize("piece", ["[**", "no ", "a", "\n ", ".", "\ud800"])
def test_a_long_run_of_one_thing(piece):
    assert tokenise(piece * 100_000 + " x. fever", negation=True) == ["fever"]
