import numpy as np
import pandas as pd

from phenomix import Cohort, annotate

FILLER = ["walks daily", "sleeps well", "eats fruit", "works nights", "lives alone", "drives trucks", "plays chess"]


def learned(groups):
    """The reader learned from `n` patients of each list of sentences, each of which is written with a chance of 0.8."""
    rng = np.random.default_rng(0)
    notes = [
        ". ".join([first, *(text for text in rest if rng.random() < 0.8), *rng.choice(FILLER, 2)])
        for n, (first, *rest) in groups
        for _ in range(n)
    ]
    events = pd.DataFrame({"patient_id": rng.permutation(len(notes)), "source": "notes", "text": notes})
    return Cohort.from_events(events).learn().reader


def test_a_word_does_not_count_in_a_phrase_whose_patients_are_unlike_its_own():
    reader = learned(
        [
            (100, ["Has failure", "furosemide", "edema"]),
            (40, ["Has pump failure", "furosemide", "edema"]),
            (40, ["Has graft failure", "tacrolimus", "biopsy"]),
            (300, ["Well"]),
        ]
    )
    assert reader.misleading == {"graft failure": "failure"}
    assert "failure" not in reader.tokens("graft failure") and "failure" in reader.tokens("pump failure")


def test_a_phrase_is_kept_only_if_it_says_more_than_its_words():
    reader = learned([(30, ["Chest pain"]), (40, ["Chest"]), (40, ["Pain"]), (2000, ["Well"])])
    assert reader.phrases == ("chest pain",)


def test_abbreviations_that_the_notes_define():
    reader = learned(
        [
            (12, ["Has pulmonary embolism (PE)"]),
            (12, ["RA (rheumatoid arthritis)"]),
            (12, ["multiple sclerosis (MS)"]),
            (12, ["mitral stenosis (MS)"]),
            (10, ["Seen with Zelda Quux (ZQ)"]),
        ]
    )
    assert reader.abbreviations == {"pe": "pulmonary embolism", "ra": "rheumatoid arthritis"}
    assert "quux" not in reader.to_json()
    assert annotate("No PE. Ape pe", reader)["token"].tolist() == ["pulmonary", "embolism", "pe", "ape", "pe"]
