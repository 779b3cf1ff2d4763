import numpy as np
import pandas as pd
import pytest

from phenomix.models.phenotyper import linking
from phenomix.models.phenotyper.linking import NameLinker, drawn_tokens, load_linker
from phenomix.text import glossary
from phenomix.text.encoder import Encoder

TOKENS = """Furosemide 40 mg tablet, cardiac, insulin, glucose high, glucose low, diabetic, no_diabetic,
family_diabetes, maybe_diabetes, kidney, renal|dialysis, wrist, knee, cataract, retina, breathless, wheezing,
visit, today, plan, room, E11.9, 250.00, tacrolimus, stable, walked, daughter, morning, letter, parking,
Family history of diabetes mellitus, Screening for diabetes"""
VOCABULARY = pd.DataFrame({"source": "notes", "token": [token.strip() for token in TOKENS.split(",")], "rare": False})


@pytest.fixture(scope="module")
def linker(encoder):
    return load_linker(encoder, VOCABULARY, np.ones(len(VOCABULARY)))


def drawn(linker, name, vocabulary=VOCABULARY, struck=None):
    relevance = np.where(False if struck is None else struck, -np.inf, linker.relevance([name]))
    return list(drawn_tokens(vocabulary, linker.drawn(relevance), [name])["token"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("heart failure", {"Furosemide 40 mg tablet"}),
        ("Type_2_Diabetes", {"insulin", "diabetic", "glucose high"}),
        ("CKD", {"renal|dialysis"}),
        ("dyspnoea", {"breathless"}),
        ("cataract or broken wrist", {"cataract", "wrist"}),
    ],
)
def test_a_name_draws_its_drugs_findings_and_synonyms_first(linker, name, expected):
    assert set(drawn(linker, name)[: len(expected)]) == expected


def test_only_affirmed_words_can_be_drawn(linker):
    relevance = linker.relevance(["diabetes"])[:, 0]
    assert set(VOCABULARY["token"][relevance == -np.inf]) == {
        "no_diabetic",
        "family_diabetes",
        "maybe_diabetes",
        "Family history of diabetes mellitus",
        "Screening for diabetes",
    }
    assert set(VOCABULARY["token"][relevance == 0]) == {"E11.9", "250.00"}


@pytest.mark.parametrize("name", ["250.2", "c12", "", "?", "no diabetes", "family history of diabetes"])
def test_a_name_that_affirms_nothing_of_the_patient_draws_nothing(linker, name):
    assert drawn(linker, name) == []


def test_a_name_does_not_depend_on_the_others(linker):
    np.testing.assert_array_equal(linker.relevance(["gout", "asthma", "c1"])[:, [1]], linker.relevance(["asthma"]))


def test_struck_tokens_are_not_drawn_and_rare_ones_not_shown(linker, encoder):
    is_insulin = VOCABULARY["token"] == "insulin"
    others = [token for token in drawn(linker, "diabetes") if token != "insulin"]
    assert drawn(linker, "diabetes", struck=is_insulin.to_numpy()[:, None]) == others
    assert (
        drawn(load_linker(encoder, VOCABULARY.assign(rare=is_insulin), np.ones(len(VOCABULARY))), "diabetes") == others
    )


def test_a_huge_vocabulary_is_encoded_from_its_commonest_spellings_once_each(encoder, monkeypatch):
    monkeypatch.setattr(linking, "MAX_SPELLINGS", 2)
    vocabulary = pd.DataFrame({"token": ["gout", "knee", "Gout", "wrist"], "rare": False})
    relevance = NameLinker(Encoder(encoder), vocabulary, np.array([3, 4, 3, 5])).relevance(["gout"])[:, 0]
    assert relevance[0] == relevance[2] > relevance[1] == 0 > relevance[3]


def test_a_vocabulary_of_bare_codes_draws_nothing(encoder):
    codes = pd.DataFrame({"source": "diagnoses", "token": ["E11.9", "I50"], "rare": False})
    assert drawn(load_linker(encoder, codes, np.ones(2)), "diabetes", codes) == []


def test_a_glossary_term_needs_all_its_words():
    column = next(number for number, entry in enumerate(glossary.entries()) if entry.names[0] == "anemia")
    texts = ["haemoglobin (blood) LOW", "hemoglobin (blood) high", "low", "reticulocytes"]
    assert list(glossary.mentions(texts).toarray()[:, column]) == [1, 0, 0, 1]


def test_no_abbreviation_stands_for_two_conditions():
    abbreviations = [short for entry in glossary.entries() for short in entry.abbreviations]
    assert len(abbreviations) == len(set(abbreviations)) > 0
