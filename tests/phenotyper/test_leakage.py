"""A planted code that made the labels must not help to predict them. The records are simulated."""

import numpy as np
import pandas as pd
import pytest

from phenomix import SS3M, Cohort, InputError, Phenotyper
from phenomix.charts.sheets import blank_sheet
from phenomix.models.phenotyper.leakage import seen_definitions
from phenomix.study.ss3m.baselines import Baseline

RNG = np.random.default_rng(0)
IDS = pd.Index([f"p{number:03}" for number in range(400)], name="patient_id")
LABELS = pd.DataFrame(1.0 * (RNG.random((400, 2)) < 0.25), IDS, ["Gout", "Asthma"])
NOISE = pd.DataFrame({"patient_id": RNG.choice(IDS, 8000), "source": "labs", "token": RNG.integers(60, size=8000)})
CODES = [
    pd.DataFrame({"patient_id": IDS[LABELS[name] == 1], "source": "diagnoses", "token": code, "defines": name})
    for name, code in {"Gout": "m10", "Asthma": "j45"}.items()
]
COHORT = Cohort.from_events(pd.concat([NOISE.astype(str), *CODES]))
UNCODED = Cohort.from_events(NOISE)


def small(**settings):
    return Phenotyper(4, 4, n_jobs=1, **settings)


@pytest.mark.parametrize(
    "model", [small(), SS3M(4, 4), Baseline("logistic_tfidf")], ids=lambda model: type(model).__name__
)
def test_the_codes_change_no_score_of_any_condition(model):
    with_codes = model.fit(COHORT, LABELS[:200]).predict_proba(COHORT)
    assert with_codes.equals(model.fit(UNCODED, LABELS[:200]).predict_proba(UNCODED))


@pytest.mark.parametrize(
    "labels",
    [
        LABELS[["Gout"]][:30],
        LABELS[["Gout"]][:30].rename(columns={"Gout": "outcome"}),
        LABELS[["Gout"]].query("Gout == 1")[:5].rename(columns={"Gout": "my cases"}),
        LABELS[["Gout"]][:60].mask(np.arange(60)[:, None] < 12, 1 - LABELS[["Gout"]][:60]).rename(columns=str.upper),
        LABELS[["Gout"]][:60].mask(np.arange(60)[:, None] < 8, 0).rename(columns={"Gout": "outcome"}),
        1 - LABELS[["Gout"]][:60].rename(columns={"Gout": "spared"}),
    ],
    ids=["copied", "renamed", "cases alone", "corrected", "corrected and renamed", "turned round"],
)
def test_rows_copied_to_a_file_of_ones_own_still_hide_their_codes(labels, caplog):
    model = small().fit(COHORT, labels)
    assert "Gout" in model.hidden_ and "m10" not in set(model.vocabulary_["token"])
    assert "hidden from the model" in caplog.text


def test_a_code_that_nearly_everyone_has_is_not_mistaken_for_the_labels():
    common = pd.DataFrame({"patient_id": IDS[20:], "source": "diagnoses", "token": "m54", "defines": "Back pain"})
    assert (
        small()
        .fit(Cohort.from_events(pd.concat([NOISE, common])), 1.0 * (LABELS[["Gout"]] * LABELS[["Asthma"]].to_numpy()))
        .hidden_
        == []
    )


def test_another_conditions_codes_stay():
    assert "j45" in set(small().fit(COHORT, LABELS[["Gout"]][:100]).vocabulary_["token"])


def test_seeds_and_reviewed_charts_may_use_the_codes(caplog):
    sheet = blank_sheet(IDS[:60], ["Gout"], ["random"] * 60).assign(Gout=LABELS["Gout"])
    seeds = pd.DataFrame({"condition": ["Gout"], "token": ["m10"]})
    for model in (
        small().fit(COHORT, sheet),
        small().fit(COHORT, seeds=seeds),
        small(defining_codes="use").fit(COHORT, LABELS[:60]),
    ):
        scores = model.predict_proba(COHORT)["Gout"].groupby(LABELS["Gout"])
        assert scores.min()[1] > scores.max()[0]
    assert caplog.text.count("agree with the codes of 'Gout' on every chart") == 1
    with pytest.raises(InputError, match="labels were made from"):
        small().fit(COHORT, LABELS[:60], seeds)


def test_labels_from_codes_cannot_measure_a_model_that_sees_them():
    seeing = small().fit(COHORT, seeds=pd.DataFrame({"condition": ["podagra"], "token": ["m10"]}))
    assert seen_definitions(seeing.vocabulary_, COHORT, LABELS[["Gout"]]) == ["Gout"]
    assert seen_definitions(COHORT.vocabulary(), COHORT, LABELS[["Gout"]]) == []


@pytest.mark.parametrize("conditions", [["Gout"], ["Gout", "Asthma"]])
def test_a_struck_token_does_not_come_back_through_the_topics(conditions):
    model = small(defining_codes="use").fit(COHORT, LABELS[conditions][:200], strike={"gout": ["M10"]})
    rows = model.contributions(COHORT, IDS[LABELS["Gout"] == 1][0], "Gout")
    assert rows.loc[rows["token"] == "m10", "contribution"].abs().sum() == 0
    assert model.accuracy_.loc["Gout", "auroc"] < 0.7


def test_noise_is_called_noise_even_if_every_record_stands_twice(caplog):
    twice = Cohort.from_events(pd.concat([NOISE, NOISE.assign(patient_id="copy " + NOISE["patient_id"])]))
    labels = pd.concat([LABELS[:100], LABELS[:100].rename(index="copy {}".format)])[["Gout"]]
    split = pd.DataFrame({"split": "train"}, twice.patients)
    split.loc[IDS[-50:]] = "test"
    model = small().fit(twice, labels, split=split)
    assert model.accuracy_.loc["Gout", "auroc"] < 0.65 and "show no signal" in caplog.text
    assert "50 of the 50 held-out patients have a record identical" in caplog.text
