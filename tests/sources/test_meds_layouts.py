"""Codes as the common ETLs spell them."""

import pandas as pd
import pytest

from phenomix import InputError

HEART_FAILURE = "Congestive heart failure, nonhypertensive"


@pytest.fixture
def meds(tmp_path):
    def save(rows, columns="", name="data/0.parquet"):
        columns = columns.split() if "metadata" in name else ["subject_id", "code", *columns.split()]
        table = pd.DataFrame([[*row, *[None] * (len(columns) - len(row))] for row in rows], columns=columns)
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (table if "metadata" in name else table.assign(time=pd.Timestamp("2020-01-01"))).to_parquet(
            tmp_path / "in" / name
        )

    return save


def test_eicu(meds, run):
    path = "DIAGNOSIS//cardiovascular|congestive heart failure"
    rows = [(1, "MEDICATION//STARTED//lasix"), (1, "MEDICATION//STOPPED//lasix"), (1, "INFUSION_DRUG", None, "Heparin")]
    rows += [(1, "LAB//SPECIMEN_DRAWN//BNP//pg/mL"), (1, "LAB//RESULT//BNP//pg/mL", 900.0), (1, path)]
    rows += [(2, "DIAGNOSIS//ICD//9//428.0, I50.9"), (3, "DIAGNOSIS//ICD//9//UNK"), (4, "DIAGNOSIS//ICD//9//I10")]
    meds(rows, "numeric_value text_value")
    meds(
        [(path, "Failure", ["ICD9CM/428.0", "ICD10CM/I50.9"])],
        "code description parent_codes",
        "metadata/codes.parquet",
    )
    out = run("meds", ccs=[108], lab_flags=False)
    assert out.features("1") == {"lasix": 1, "heparin": 1, "bnp pg/ml": 1}
    assert out.answers == {HEART_FAILURE: "11?0"}


def test_omop_meds(meds, run):
    rows = [(1, "ICD10CM//45576876//start"), (1, "ICD10CM//45576876//end"), (2, "ICD9CM//44826642//start")]
    rows += [(1, "RxNorm//956874//start"), (1, "RxNorm//956874//end"), (1, "RxNorm//956874//start", "drug_era")]
    rows += [(2, "SNOMED//316139//start", "condition_occurrence"), (2, "SNOMED//4032243", "procedure_occurrence")]
    meds(rows, "table_name")
    meds([("RxNorm//956874", "furosemide")], "code description", "metadata/codes.parquet")
    out = run("meds", ccs=[108], code_lists=pd.DataFrame({"condition": ["Own"], "code": "316139", "system": "concept"}))
    assert out.answers == {HEART_FAILURE: "??", "Own": "01"}
    assert out.tokens("1") == {"concept 45576876": 1, "furosemide": 1}
    assert out.tokens("2", "diagnoses") == {"concept 44826642": 1, "concept 316139": 1}
    assert len(out.tokens("2", "procedures")) == 1


def test_meds_etl(meds, run):
    note = "edema " * 21
    rows = [(1, "ICD10CM/I50.9"), (1, "HCFA/291"), (1, "APR/194"), (2, "ICD9CM/401.9"), (2, "ICD9Proc/42.80")]
    rows += [(1, "MIMIC_IV_LABITEM/50963", 9.0), (1, "MIMIC_IV_Drug/Senna"), (1, "LOINC/5195-3", None, "Positive")]
    rows += [(2, "LOINC/18842-5", None, "edema"), (2, "LOINC/77599-9", None, note), (2, "MIMIC_IV_Gender/F")]
    meds(rows, "numeric_value text_value")
    out = run("meds", ccs=[108], split=pd.DataFrame({"patient_id": ["1", "2"], "split": "train"}))
    assert out.answers == {HEART_FAILURE: "10"}
    assert out.features("1") == {"50963 normal": 1, "senna": 1, "5195-3 positive": 1}
    assert out.tokens("2", "notes")["edema"] == 22 and not out.tokens("2", "labs")
    assert (out.folder / "patients.csv").read_text().split() == ["patient_id,sex", "1,", "2,female"]


def test_the_unit_is_the_last_part_of_a_code(meds, run):
    rows = [(i, "LAB//GLU//mg/dL", 80.0 + i) for i in range(20)] + [
        (i, "LAB//GLU//mmol/L", 4 + i / 10) for i in range(20)
    ]
    meds([*rows, (20, "LAB//GLU//mmol/L", 30.0), (21, "LAB//GLU//mg/dL", None, "<10")], "numeric_value text_value")
    meds(
        [(f"LAB//GLU//{unit}", "Glucose") for unit in ("mg/dL", "mmol/L")], "code description", "metadata/codes.parquet"
    )
    out = run("meds", split=pd.DataFrame({"patient_id": map(str, range(22)), "split": ["train"] * 20 + ["test"] * 2}))
    assert (out.tokens("20"), out.tokens("21")) == ({"glucose (glu) high": 1}, {"glucose (glu) low": 1})


@pytest.mark.parametrize("code", ["90560007", "SNOMED/90560007"])
def test_snomed_without_a_table(meds, run, code):
    meds([(1, "SNOMED/90560007"), (2, "SNOMED/44465007"), (3, "DIAGNOSIS//sore toe"), (4, "ICD10CM/I10")])
    out = run("meds", ccs=[108], code_lists=pd.DataFrame({"condition": ["Gout"], "code": code, "system": "snomed"}))
    assert out.answers[HEART_FAILURE] == "???0"
    assert out.answers["Gout"][:2] == "10" and out.features("1") == {}


def test_a_diagnosis_under_any_prefix_counts_unless_it_is_doubted(meds, run):
    codes = ["PROBLEM//ICD10CM//I50.9", "DIAGNOSIS//ICD10CM/I50.9", "CONDITION//I50", "PROCEDURE//ICD9CM//428.0"]
    codes += ["PROCEDURE//ICD//9//4280", "FAMILY_HISTORY//ICD10CM//I50.9", "DIAGNOSIS//SUSPECTED//ICD//10//I509"]
    codes += ["PROCEDURE//ICD9CM//4280"]
    meds(list(enumerate(codes)))
    assert run("meds", ccs=[108]).answers == {HEART_FAILURE: "11110000"}


def test_a_long_text_is_a_note_unless_it_comments_on_a_known_kind_of_event(meds, run):
    meds([(1, "DOCUMENT//clinic letter", "edema " * 21), (1, "LAB//1", "hemolysed " * 21)], "text_value")
    out = run("meds", negation=False, split=pd.DataFrame({"patient_id": ["1"], "split": "train"}))
    assert out.tokens("1") == {"edema": 21, "1": 1}


def test_a_further_column_named_value_is_ignored(meds, run):
    meds([(1, "LAB//1", 1.0, "1"), (2, "LAB//1", None, "see note")], "numeric_value value")
    assert run("meds").tokens("2") == {"1": 1}


def test_tasks_whose_names_end_alike_are_told_apart(meds, run, tmp_path):
    meds([(1, "LAB//1"), (2, "LAB//1")])
    for patient, task in enumerate(["death/first_day", "anemia/first_day"], 1):
        (folder := tmp_path / "in/labels" / task / "train").mkdir(parents=True)
        label = {"subject_id": [patient], "prediction_time": pd.Timestamp("2021-01-01"), "boolean_value": True}
        pd.DataFrame(label).to_parquet(folder / "0.parquet")
    with pytest.raises(InputError, match=r"several tasks, such as .*anemia/first_day and .*death/first_day"):
        run("meds")
    assert run("meds", labels=tmp_path / "in/labels/death").answers == {"first_day": "1"}


def test_diagnoses_in_a_site_s_own_layout(meds, run):
    codes = ["DX//I50.9", "ICD10CM:I50.9", "ICD9_4280", "DISCHARGE_DIAGNOSIS//428.0", "ICD10CM//I50.9//primary"]
    codes += ["BILLED//I50.9", "WEIGHT//428.0", "ADMISSION_DX//Sepsis", "DIAGNOSIS//ICPC//K77", "READ/G58.."]
    meds([*enumerate(codes), *((patient, "ICD10CM/I10") for patient in range(10))])
    out = run("meds", ccs=[108])
    assert out.answers == {HEART_FAILURE: "11111?00??"}
    assert all(len(out.features(str(patient))) == 1 for patient in range(6))


def test_any_code_from_the_table_of_conditions_is_a_diagnosis(meds, run):
    meds([(1, "EDG/4711", "condition"), (1, "ICD10CM/I10"), (2, "ICD10CM/I10"), (2, "EDG/4712", "visit")], "table")
    assert run("meds", ccs=[108]).answers == {HEART_FAILURE: "?0"}


def test_doubt_in_a_prefix_a_text_or_a_description(meds, run):
    path = "DIAGNOSIS//cardiovascular|pump failure|r/o heart failure"
    rows = [(1, "FAMILY_HISTORY//SNOMED//84114007"), (2, "ICD10CM/I50.9", "Ruled out"), (3, path)]
    meds([*rows, (4, "ICD10CM/I50.9", "active"), (5, "SNOMED/84114007")], "text_value")
    meds([(path, None, ["ICD10CM/I50.9"])], "code description parent_codes", "metadata/codes.parquet")
    lists = pd.DataFrame({"condition": "Failure", "code": ["I50", "84114007"], "system": ["icd10", "snomed"]})
    assert run("meds", code_lists=lists).answers == {"Failure": "00?11"}


def test_groupings_of_diagnoses_are_hidden(meds, run):
    codes = ["ICD10CM/I50.9", "BILLING//DRG//291", "DRG_291", "PHECODE//428.2", "DIAGNOSIS//CCS//108", "LAB//1"]
    meds([(1, code) for code in codes])
    assert run("meds", ccs=[108]).features("1") == {"1": 1}


def test_words_in_any_code_fall_under_the_rule_of_11(meds, run):
    rows = [(1, "COMPLAINT//fell, per Tom Fable"), (1, "LAB//sent to Dr Fable"), (1, "LAB//50931")]
    meds([*rows, *((patient, "COMPLAINT//chest pain") for patient in range(11))])
    assert set(run("meds").cohort().vocabulary()["token"]) == {"complaint chest pain", "50931"}


def test_one_table_s_name_on_every_kind_of_event_is_ignored(meds, run):
    meds([(1, code, "condition") for code in ("ICD10CM/I10", "LAB//1", "TRANSFER_TO//ED")], "table")
    out = run("meds", ccs=[108])
    assert out.answers == {HEART_FAILURE: "0"} and out.tokens("1", "other") == {"transfer_to ed": 1}
