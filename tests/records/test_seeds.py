import pandas as pd
import pytest

from phenomix import Cohort, InputError
from phenomix.records.labels import read_seeds
from phenomix.records.seeds import match_names, match_seeds
from phenomix.text.names import is_negated

NOTES = {
    "High blood pressure.": 12,
    "Blood in the stool. High fever. Pressure sore.": 13,
    "Type 1 diabetes. Diabetic foot.": 14,
    "Type II diabetes.": 15,
    "No diabetes. Mother has gout.": 16,
    "Diabetes insipidus. CHF.": 17,
    "Heart failure": 18,
    "Heart rate normal. Renal failure.": 19,
    "Zelda Quux has kuru.": 10,
}
CODES = {("congestive heart failure", "428.0"): 20, ("heart failure, rare kind", "I50.89"): 2}
CODES |= {("hypertensive disease without heart failure", "I11.9"): 21, ("acute heart failure", "I50.21"): 22}


@pytest.fixture(scope="module")
def cohort():
    rows = [{"source": "notes", "text": text} for text, n in NOTES.items() for _ in range(n)]
    rows += [{"source": "diagnoses", "token": t, "code": code} for (t, code), n in CODES.items() for _ in range(n)]
    return Cohort.from_events(pd.DataFrame(rows).rename_axis("patient_id"))


def seeded(cohort, *seeds, source=None):
    table = read_seeds(pd.DataFrame({"condition": "c", "token": seeds, "source": source}))
    cohort = cohort.learn(seeds)
    matches = match_seeds(table, cohort, vocabulary := cohort.vocabulary())
    return set(vocabulary["token"].iloc[matches.matrix.indices]), " ".join(matches.account), cohort


def named(cohort, name):
    cohort = cohort.learn([name])
    matrix = match_names([name], cohort, vocabulary := cohort.vocabulary()).matrix
    return dict(zip(vocabulary["token"].iloc[matrix.indices], matrix.data, strict=True))


@pytest.mark.parametrize(
    ("seed", "n_patients"),
    [
        ("high blood pressure", 12),
        ("type 1 diabetes", 14),
        ("Type 2 diabetes", 15),
        ("diabetes", 29),
        ("CHF", 17),
        ("diabetes mellitus", 29),
    ],
)
def test_a_seed_matches_affirmed_mentions_and_says_how_many(cohort, seed, n_patients):
    assert f"in {n_patients} patients" in seeded(cohort, seed, source="notes")[1]


def test_a_phrase_matches_names_that_affirm_it(cohort):
    tokens, account, _ = seeded(cohort, "heart failure")
    assert tokens == {"heart failure", "congestive heart failure", "acute heart failure", "heart failure, rare kind"}
    assert "in 79 patients" in account and "rare kind" not in account


def test_codes(cohort):
    assert seeded(cohort, "I50")[0] == {"acute heart failure", "heart failure, rare kind"}
    assert seeded(cohort, "428.0")[0] == seeded(cohort, "4280")[0] == {"congestive heart failure"}
    assert "only rare codes, which are not shown, in fewer than 11 patients" in seeded(cohort, "I50.89")[1]


def test_why_a_seed_is_missed(cohort):
    _, account, read = seeded(cohort, "diabetes", "kuru", "zelda quux", "gout", "diabetis")
    assert account.count("the rule of 11 keeps it out") == 2
    assert "'gout' of 'c' is written, but never affirmed" in account
    assert "The nearest are 'diabet" in account
    assert "It does not count in 'diabetes insipidus'" in account
    assert "quux" not in read.reader.to_json()


def test_a_phrase_never_falls_apart_where_events_have_single_words():
    words = pd.DataFrame({"patient_id": range(40), "source": "notes", "token": ["type", "diabetes"] * 20})
    with pytest.raises(InputError, match="A phrase can be found only in the notes' text"):
        seeded(Cohort.from_events(words), "type 1 diabetes")
    assert named(Cohort.from_events(words), "type 1 diabetes") == {}


def test_names(cohort):
    assert not {"heart", "failure"} & set(named(cohort, "Heart failure"))
    weights = named(cohort, "Diabetes")
    assert set(weights) == {"diabetes", "diabetic"} and weights["diabetes"] == 1 > weights["diabetic"]
    assert named(cohort, "stool or foot disease").keys() == {"stool", "foot"}


@pytest.mark.parametrize("name", ["no diabetes", "No_diabetes", "non-diabetic", "diabetes-free", "sin diabetes"])
def test_a_negated_name_matches_none_of_its_words(cohort, name):
    assert is_negated(name) and named(cohort, name) == {}


def test_the_denied_part_of_a_name_does_not_count(cohort):
    assert not is_negated("non-Hodgkin lymphoma")
    assert named(cohort, "fever without diabetes").keys() == {"fever"}
