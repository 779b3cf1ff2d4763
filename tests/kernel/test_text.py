"""The reader of notes, fuzzed. test_builds.py runs this under the sanitizers too."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomix import _kernel
from phenomix.text.lexicon import compile_lexicon, spell
from phenomix.text.lists import PATTERN_LISTS, read_lists, spellings
from phenomix.text.markup import as_column, plain_text
from phenomix.text.reader import annotate, default_reader

seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)
CUES = [
    cue
    for own in read_lists().values()
    for name in PATTERN_LISTS
    for pattern in own.get(name, [])
    for cue in spellings([pattern], own.get("sets", {}))[:3]
]
PIECES = [*"\n\n\n\t.,:::;-()?|☐☑\0é\u0301", "\n\n", "[x]", "[ ]", "[**", "**]", "1.", "II", "CHF", "portal", "HTN"]
PIECES += ["Fever", "gout", "No", "Yes", "AS", "type", "hepatitis", "A", "12/3", "d'", "Family history:", "Mother"]


def random_notes(seed, n_notes):
    rng = np.random.default_rng(seed)
    pool = np.array(CUES + PIECES * (2 * len(CUES) // len(PIECES)), object)
    pool = np.r_[pool + " ", pool + " ", pool]
    return ["".join(rng.choice(pool, rng.integers(0, 25))) for _ in range(n_notes)]


def test_a_column_agrees_with_annotate_note_by_note():
    notes, reader = random_notes(0, 300), default_reader()
    found = reader.read(pa.chunked_array([as_column(["no", *notes[:100]])[1:], as_column(notes[100:])]))
    for number, note in enumerate(notes):
        own = found.note == number
        assert [found.tokens[code] for code in found.code[own]] == reader.tokens(note)
        assert found.start[own].tolist() == annotate(note)["start"].tolist()


def test_places_are_ordered_and_hold_their_words():
    notes = random_notes(1, 20_000)
    found = default_reader().read(as_column(notes))
    assert len(found.note) > 50_000
    assert (found.start < found.end).all() and (found.end <= np.array(list(map(len, notes)))[found.note]).all()
    assert (np.diff(found.start)[np.diff(found.note) == 0] >= 0).all()
    written = np.flatnonzero(found.written)
    surfaces = spell(notes[found.note[i]][found.start[i] : found.end[i]] for i in written)
    assert surfaces == [found.tokens[code].rpartition("_")[2] for code in found.code[written]]


def test_a_sought_phrase_changes_no_other_token():
    notes, sought = as_column(random_notes(2, 3000)), ["fever gout", "no fever", "portal hypertension gout"]
    plain, more = default_reader().read(notes), default_reader().seeking(sought).read(notes)
    tokens = np.array(more.tokens)[more.code]
    is_sought = np.isin([token.rpartition("_")[2] for token in tokens], sought)
    assert is_sought.any()
    assert tokens[~is_sought].tolist() == np.array(plain.tokens)[plain.code].tolist()


@seeded
@given(
    st.text() | st.lists(st.sampled_from(["<p>", "</td>", "<!--", "{\\rtf1", "\\u-1", "\\'", "}", "a"])).map("".join)
)
def test_any_text(note):
    assert (annotate(note)["end"] <= len(plain_text(note))).all()


def test_bytes_that_are_not_utf8():
    rng, lexicon = np.random.default_rng(3), compile_lexicon(read_lists(), {}, (), {}, ())
    letters = rng.choice([*b"no [*]\n.x1", 0x80, 0xBF, 0xC3, 0xE2, 0xED, 0xA0, 0xF0, 0xF4, 0xFF], 200_000)
    found = lexicon.read(letters, np.arange(0, len(letters) + 1, 20))
    assert (found["end"] <= 20).all() and len(found["note"])
    with pytest.raises(ValueError, match="offsets"):
        lexicon.read(letters, [0, len(letters) + 1])
    with pytest.raises(ValueError, match="languages"):
        _kernel.Lexicon(str).add("turn", 16, ["but"])


# Any of these would take many minutes if a step were quadratic.
@pytest.mark.parametrize(
    "pieces",
    [["no "], ["x and "], ["gout and ", "were absent "], ["gout, ", "or "], [": ", "no "], ["no\n"], ["(", ")"],
     ["[x] "], ["FH:\n"], ["[**"], ["a"], ["-", " yes "], ["type ii "], ["<b>", "</i>"]],
)  # fmt: skip
def test_a_long_run_of_one_thing(pieces):
    note = "".join(piece * (200_000 // len(piece)) for piece in pieces) + "\n\nPlan: fever"
    assert default_reader().tokens(note)[-1] == "fever"


@pytest.mark.parametrize("piece", ['{\\field{\\*\\fldinst{HYPERLINK "', "{\\fonttbl \\f1 \\fcharset0 "])
def test_a_long_run_of_rtf(piece):
    assert default_reader().tokens("{\\rtf1 fever " + piece * 5000)[0] == "fever"
