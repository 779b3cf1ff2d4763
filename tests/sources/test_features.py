"""What a token says, when it is known, and what comes with it."""

import pandas as pd
import pytest

from phenomix import InputError

MEASUREMENT = [
    "person_id",
    "measurement_concept_id",
    "operator_concept_id",
    "value_as_number",
    "range_low",
    "range_high",
]
MEASUREMENT += ["value_as_concept_id", "value_source_value", "unit_source_value"]
LESS, AT_MOST, MORE, AT_LEAST = 4171756, 4171754, 4172704, 4171755


def training(n):
    return pd.DataFrame({"patient_id": map(str, range(n)), "split": "train"})


def test_results_as_bounds_concepts_and_words(run, write):
    results = [
        ((MORE, 10, 0, 10, "", ""), "high"),
        ((LESS, 60, 60, "", "", ""), "low"),
        ((AT_LEAST, 60, 60, "", "", ""), "normal"),
        ((AT_MOST, 0.01, 0, 0.04, "", ""), "normal"),
        ((LESS, 5, 1, 10, "", ""), ""),  # Low or normal.
        ((MORE, 5, 0, 10, "", ""), ""),
        (("", "", 0, 10, "", "> 200"), "high"),
        (("", "", "", "", 9191, "POS"), "positive"),
        (("", "", "", "", 0, "Neg."), "negative"),
        (("", "", "", "", 77, ""), "concept 77"),
        (("", 12, 0, 10, 4135493, ""), "high"),
        (("", "", "", "", "", "called Dr Fable"), ""),
    ]
    write("in/measurement.csv", [MEASUREMENT, *([i, 5, *row, ""] for i, (row, _) in enumerate(results))])
    out = run("omop")
    assert [out.tokens(str(i)) for i in range(len(results))] == [{f"concept 5 {end}".strip(): 1} for _, end in results]
    assert set(run("omop", paper=True).events["token"]) == {"concept 5"}


def test_without_a_range_a_bound_is_in_a_tail_of_its_own_unit_or_has_no_flag(run, write):
    rows = [[i, 5, "", 100 + i, "", "", "", "", "mg/dL"] for i in range(20)]
    rows += [[i, 5, "", 5 + i / 10, "", "", "", "", "mmol/L"] for i in range(20)]
    later = [(MORE, 500, "mg/dL"), (MORE, 110, "mg/dL"), (LESS, 20, "mg/dL"), ("", 30, "mmol/L"), ("", 30, "g/L")]
    rows += [[20 + i, 5, sign, value, "", "", "", "", unit] for i, (sign, value, unit) in enumerate(later)]
    write("in/measurement.csv", [MEASUREMENT, *rows])
    out = run("omop", split=training(25).assign(split=["train"] * 20 + ["test"] * 5))
    flags = [next(iter(out.tokens(str(i)))).removeprefix("concept 5") for i in range(20, 25)]
    assert flags == [" high", "", " low", " high", ""]


@pytest.fixture
def stay(write):
    """Patient 1 is in hospital from 1 to 12 March."""
    write("in/person.csv", "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth\n1,8532,1950,3,5\n")
    write(
        "in/observation_period.csv",
        "person_id,observation_period_start_date,observation_period_end_date\n1,2020-01-01,2022-01-01\n",
    )
    visits = "visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date\n"
    write("in/visit_occurrence.csv", visits + "7,1,9201,2021-03-01,2021-03-12\n6,1,9202,2021-01-01,2021-01-01\n")
    header = "person_id,visit_occurrence_id,condition_concept_id,condition_start_date,condition_type_concept_id,"
    rows = ["7,0,2021-03-01,32821,,I50.9", "7,0,2021-03-01,32817,32903,I10", ",0,2021-03-01,32855,,M10.9"]
    rows += ["7,0,2021-03-01,32840,,R05", "6,0,2021-01-01,32821,,R51"]
    write(
        "in/condition_occurrence.csv",
        header + "condition_status_concept_id,condition_source_value\n" + "".join(f"1,{row}\n" for row in rows),
    )
    write(
        "in/observation.csv",
        "person_id,observation_concept_id,observation_date,observation_source_value\n1,0,2021-03-01,MS-DRG 291\n",
    )


@pytest.mark.parametrize(("index", "n_known"), [("2021-03-02 08:00", 0), ("2021-03-12 08:00", 0), ("2021-03-12", 4)])
def test_the_bill_of_an_unfinished_stay_labels_but_is_no_feature(stay, run, index, n_known):
    out = run("omop", ccs=[108], index_dates=pd.DataFrame({"patient_id": ["1"], "index_date": index}))
    events = out.events.query("source != 'visits'")
    assert {"R05", "R51"} <= set(events["code"]) and len(events) == 2 + n_known
    assert list(out.answers.values()) == ["1"]


def test_events_keep_their_time_and_code_and_patients_their_age_and_sex(stay, run):
    out = run("omop", sources=["diagnoses", "demographics"])
    event = out.events.query("code == 'I50.9'").iloc[0]
    assert (event["time"], event["system"]) == (pd.Timestamp("2021-03-01"), "icd10")
    assert out.tokens("1", "demographics") == {"age 70-79": 1, "sex female": 1}
    assert (out.folder / "patients.csv").read_text().split() == [
        "patient_id,sex,birth_date,age",
        "1,female,1950-03-05,70",
    ]
    assert (out.folder / "observation_periods.csv").read_text().split()[1] == "1,2020-01-01,2022-01-01"
    assert out.cohort().window(end="2021-02-01").counts["diagnoses"].sum() == 1
    later = run("omop", index_dates=pd.DataFrame({"patient_id": ["1"], "index_date": "2021-03-05"}))
    assert (later.folder / "patients.csv").read_text().split()[1] == "1,female,1950-03-05,71,2021-03-05"
    assert "demographics" not in set(later.events["source"])
    assert "time" not in run("omop", dates=False).events


def test_demographics_that_are_not_there_are_refused(run, write):
    write("in/measurement.csv", "person_id,measurement_concept_id\n1,5\n")
    with pytest.raises(InputError, match="no patient's sex or age"):
        run("omop", sources=["labs", "demographics"])


def test_a_table_of_patients_that_prepare_did_not_write_stays(stay, run, write, tmp_path):
    own = write("out/patients.csv", "patient_id,ward\n1,7\n")
    with pytest.raises(InputError, match="is not as `prepare` wrote it"):
        run("omop")
    (tmp_path / "in/person.csv").unlink()
    run("omop")
    assert own.read_text() == "patient_id,ward\n1,7\n"


def test_other_spellings_of_bounds_and_words(run, write):
    results = [((10, ">10ng/mL"), "high"), (("", ">1e3"), "high"), ((10, ">10,0"), "high"), (("", ">1:640"), "")]
    results += [(("", "None detected"), "not detected"), (("", "Non Reactive"), "nonreactive")]
    write(
        "in/measurement.csv",
        [MEASUREMENT, *([i, 5, "", n, 0, 10, "", text, ""] for i, ((n, text), _) in enumerate(results))],
    )
    out = run("omop")
    assert [out.tokens(str(i)) for i in range(len(results))] == [{f"concept 5 {end}".strip(): 1} for _, end in results]


def test_a_summary_a_final_diagnosis_and_a_result_wait_until_they_exist(stay, run, write):
    notes = "person_id,visit_occurrence_id,note_date,note_title,note_text\n"
    write("in/note.csv", notes + "1,7,2021-03-01,Discharge Summary,shock\n1,7,2021-03-01,Admission,cough\n")
    header = "person_id,visit_occurrence_id,condition_concept_id,condition_start_date,condition_status_source_value\n"
    write("in/condition_occurrence.csv", header + "1,7,5,2021-03-01,Final\n1,7,6,2021-03-01,Admitting\n")
    header = "person_id,measurement_concept_id,measurement_date,measurement_result_date\n"
    write("in/measurement.csv", header + "1,7,2021-03-01,2021-03-04\n1,8,2021-03-01,2021-03-02\n")
    out = run("omop", index_dates=pd.DataFrame({"patient_id": ["1"], "index_date": "2021-03-02"}))
    assert set(out.tokens("1")) == {"concept 6", "concept 8", "concept 9201", "concept 9202"}
    assert pd.read_parquet(out.folder / "notes.parquet")["text"].tolist() == ["cough"]


def test_mimic4_has_some_results_in_its_comments(data, run):
    tokens = set(run("mimic4", data / "mimic4_demo", sources=["labs"], ccs=[108]).events["token"])
    assert {"nitrite (urine) negative", "troponin t (blood) normal"} <= tokens
