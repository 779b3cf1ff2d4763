import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomix import Cohort
from phenomix.app.display import Display
from phenomix.charts import stopping
from phenomix.charts.evidence import Highlighter, keywords_of
from phenomix.charts.record import Records

FILLER = "The weather was mild and the visit went as planned. " * 30
WEIGHTS = {("notes", "edema"): 0.8, ("notes", "marathon"): -0.5, ("medications", "furosemide"): 1.0}


def display(*notes, drugs=(), weights=None, misleading=(), source="medications"):
    rows = [("1", "notes", None, None, text) for text in notes] + [("1", source, *drug, None) for drug in drugs]
    cohort = Cohort.from_events(pd.DataFrame(rows, columns=["patient_id", "source", "time", "token", "text"]))
    highlight = Highlighter(cohort.reader, keywords_of("Heart failure"), (), misleading, weights)
    return Display(highlight(Records(cohort)["1"]))


def words(passage):
    return "".join(span.text for span in passage.spans)


def marks(passages):
    return {span for passage in passages for span in passage.spans if span.side}


def test_the_first_screen_has_what_counts_for_and_against():
    signs = ["Señora Núñez saw Dr. Roe for CHF.", "No edema.", "Her mother had heart failure.", "She ran a marathon."]
    shown = display(FILLER.join(f" {sign} " for sign in signs), weights=WEIGHTS)
    assert words(shown.excerpts[0]) == signs[0]
    assert set(map(words, shown.excerpts)) == set(signs)
    assert marks(shown.excerpts) == {
        ("CHF", "for", "affirmed"),
        ("edema", "against", "negated"),
        ("heart failure", "against", "family"),
        ("marathon", "against", "affirmed"),
    }


def test_without_weights_only_keywords_show_and_a_misleading_word_never_does():
    note = f"{FILLER} There is edema. No heart failure."
    assert marks(display(note).first_page.passages) == {("heart failure", "keyword", "negated")}
    assert len(marks(display(note, weights=WEIGHTS).excerpts)) == 2
    assert len(marks(display(note, weights=WEIGHTS, misleading=["Edema"]).first_page.passages)) == 1


def test_a_record_with_nothing_marked_shows_how_it_begins():
    (excerpt,) = display(FILLER).excerpts
    assert (excerpt.side, words(excerpt)) == ("opening", " ".join([*FILLER.split()[:57], "…"]))


def test_a_sentence_that_was_copied_forward_shows_once_and_a_long_record_comes_in_pages():
    shown = display(*(f"{FILLER} Visit {number}. He has heart failure." for number in range(50)))
    assert list(map(words, shown.excerpts)) == ["He has heart failure."]
    entries, start = [], 0
    while start is not None:
        page = shown.page(start=start)
        entries, start = entries + [passage.entry for passage in page.passages], page.next
    assert len(shown.first_page.passages) < 50 and entries == list(range(50))
    assert marks(shown.page("VISIT  7.").passages) >= {("Visit 7.", "found", "affirmed")}
    assert (shown.page("visit 7.").found, shown.page("(.*").found) == (1, 0)


def test_events_without_text_show_their_tokens_by_day():
    drugs = [("2020-01-02 08:00", "furosemide"), ("2020-01-02 20:00", "furosemide"), ("2020-01-02", "aspirin")]
    shown = display(drugs=[*drugs, (None, "furosemide"), ("2019-05-06", "statin")], weights=WEIGHTS)
    expected = ["statin", "aspirin \N{MIDDLE DOT} furosemide \N{MULTIPLICATION SIGN}2", "furosemide"]
    assert list(map(words, shown.first_page.passages)) == expected
    assert marks(shown.first_page.passages) == {("furosemide", "for", "affirmed")}
    assert [(code["token"], code["count"]) for code in shown.codes] == [("furosemide", 3)]
    assert shown.timeline["lanes"] == {"medications": {0: (0, False), 59: (1, True)}}


@pytest.mark.parametrize(
    "note, shown",
    [
        ("<b>BP</b> <90 &amp; heart failure", "<b>BP</b> <90 &amp; heart failure"),
        ("<p>Seen &lt;b&gt;today</p><p>Has heart failure</p>", "Seen <b>today\nHas heart failure"),
        (r"{\rtf1 Has \b heart failure}", "Has heart failure"),
    ],
)
def test_marks_stay_in_place_among_markup(note, shown):
    (passage,) = display(note).first_page.passages
    assert words(passage) == shown
    assert marks([passage]) == {("heart failure", "keyword", "affirmed")}
    assert passage.markup == ("" if note == shown else note)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["edema", "no", "word " * 40, ".", "\n", "\n\n", "É😀", "<", "marathon"]), max_size=80))
def test_a_fifth_of_any_long_record_holds_the_name(pieces):
    note = " ".join([FILLER[:900], *pieces[::2], "heart failure", *pieces[1::2]])
    shown = display(note, weights=WEIGHTS)
    assert words(shown.first_page.passages[0]).strip() == note.strip()
    assert "heart failure" in words(shown.excerpts[0])
    assert sum(len(words(own).replace("…", "").split()) for own in shown.excerpts) <= len(note.split()) / 5


def test_more_charts_help_while_they_change_the_likeliest_cases():
    earlier = np.r_[np.ones(20), np.zeros(80)]
    assert stopping.turnover(earlier, np.roll(earlier, 5)) == 0.25
    assert stopping.turnover(earlier / 2, earlier) == 0
    assert stopping.advice(20, 20, 0.25).startswith("More charts still help")
    assert stopping.advice(20, 20, 0).startswith("More charts now help little")
    assert stopping.advice(3, 40, 0).startswith("Keep going")
