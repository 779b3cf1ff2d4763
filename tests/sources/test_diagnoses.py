"""Labels from codes: who is a case, who a control, and who is left blank."""

import pandas as pd
import pytest

from phenomix import Cohort, InputError
from phenomix.sources.doubts import doubt_in

HEART_FAILURE = "Congestive heart failure, nonhypertensive"
CONCEPTS = [
    (11, "Heart failure", "SNOMED", "84114007"),
    (12, "Essential hypertension", "SNOMED", "59621000"),
    (13, "Diastolic heart failure", "SNOMED", "418304008"),
    (14, "Gout", "SNOMED", "90560007"),
    (21, "Heart failure, unspecified", "ICD10CM", "I50.9"),
    (22, "Herzinsuffizienz", "ICD10GM", "I50.13"),
    (23, "Stroke", "ICD10", "I64"),
    (24, "Gout, unspecified", "ICD10CM", "M10.9"),
    (31, "Family history of clinical finding", "SNOMED", "416471007"),
    (32, "Suspected condition", "SNOMED", "41769001"),
    (33, "History of event", "OMOP Extension", "OMOP5165859"),
    (34, "Anamnese familiaire", "Local", "af"),
    (41, "Heart failure and shock", "DRG", "291"),
    (51, "Furosemide", "RxNorm", "4603"),
    (52, "Furosemide 20 MG Oral Tablet", "RxNorm", "310429"),
    (2000000001, "Sinus rhythm", "Flowsheet", "SR"),
]
THINGS = {"condition": "condition_occurrence", "procedure": "procedure_occurrence", "device": "device_exposure"}
THINGS |= {"drug": "drug_exposure", "observation": "observation", "measurement": "measurement"}


@pytest.fixture
def omop(write):
    """Write tables of (patient, concept, source concept, source value, more). Every patient also has a visit."""

    def omop(concepts=True, more=(), **tables):
        for thing, rows in tables.items():
            header = ["person_id", f"{thing}_concept_id", f"{thing}_source_concept_id", f"{thing}_source_value", *more]
            write(f"in/{THINGS[thing]}.csv", [header, *([*row, *[""] * (len(header) - len(row))] for row in rows)])
        patients = {row[0] for rows in tables.values() for row in rows}
        write("in/visit_occurrence.csv", [["person_id", "visit_concept_id"], *([i, 9201] for i in patients)])
        if concepts:
            write("in/concept.csv", [["concept_id", "concept_name", "vocabulary_id", "concept_code"], *CONCEPTS])

    return omop


def bare(*values):
    """A patient for each source value, without concepts."""
    return [(patient, 0, 0, value) for patient, value in enumerate(values, 1)]


def listed(*rows):
    return pd.DataFrame(rows, columns=["condition", "code", "system"])


def test_icd_at_any_depth_and_in_any_edition(omop, run):
    omop(
        condition=[
            *bare("428", "i509", "I50.9†", "E14.2", "E11", "I64.X", "401.9, I50.1"),
            (8, 0, 22, "x"),
            (9, 0, 23, ""),
        ]
    )
    out = run("omop", ccs=[108, 50, 109])
    assert list(out.answers.values()) == ["111000110", "0001?0000", "000001001"]
    assert out.dropped["labels from codes", "blank: a code may or may not be the condition"] == 1
    assert out.coverage.loc["diagnoses", "unmapped_share"] == 1  # None has a standard concept.


def test_a_category_that_the_map_lacks_leaves_only_its_chapter_open(omop, run):
    omop(condition=bare("K07.1", "I10", "U99.0"))
    assert list(run("omop", ccs=[108, 153]).answers.values()) == ["00?", "?0?"]


def test_a_diagnosis_that_is_not_understood_leaves_the_label_blank_and_is_counted(omop, run, caplog):
    omop(condition=[*bare("I50.9", "I10", "I10", "swollen legs"), (1, 14, 14, ""), (2, 14, 14, "")])
    out = run("omop", ccs=[108])
    assert out.answers == {HEART_FAILURE: "1?0?"}
    assert "2 of 4 patients have blank labels" in caplog.text
    assert out.coverage.loc["diagnoses", "unmapped_share"] == 1
    unmapped = pd.read_csv(out.folder / "unmapped.csv").query("problem != 'in no dictionary'")
    assert dict(unmapped[["token", "rows"]].to_numpy()) == {"gout": 2, "swollen legs": 1}
    assert out.features("1", "diagnoses") == {}  # Only cases with gout have a label, so it would seem to predict.
    lenient = run("omop", ccs=[108], ignore_unmapped=True)
    assert lenient.answers == {HEART_FAILURE: "100?"} and lenient.features("1", "diagnoses") == {"gout": 1}


def test_a_concept_takes_the_icd_codes_that_are_mapped_to_it(omop, run, write):
    omop(condition=[(1, 11, 21, ""), (2, 11, 11, ""), (2, 12, 0, "I10"), (3, 12, 12, ""), (4, 14, 14, "")])
    assert run("omop", ccs=[108]).answers == {HEART_FAILURE: "110?"}
    write("in/concept_relationship.csv", "concept_id_1,concept_id_2,relationship_id\n24,14,Maps to\n21,14,Is a\n")
    out = run("omop", ccs=[108, 54])
    assert list(out.answers.values()) == ["1100", "0001"]
    assert out.coverage.loc["diagnoses", "unmapped_share"] == 0


def test_a_flowsheet_finding_is_no_diagnosis(omop, run):
    noon = "2020-01-01 12:00:00"
    rows = [*bare("I10", "I10"), (1, 99, 2000000001, "SR", noon, noon), (2, 14, 14, "", noon, noon)]
    omop(condition=rows, more=["condition_start_datetime", "condition_end_datetime"])
    assert run("omop", ccs=[108]).answers == {HEART_FAILURE: "0?"}


@pytest.mark.parametrize(("code", "system"), [("11", "concept"), ("84114007", "SNOMED CT")])
def test_descendants_count_if_the_extract_has_them(omop, run, write, code, system):
    omop(condition=[(1, 11, 0, ""), (2, 13, 0, ""), (3, 14, 0, ""), (4, 0, 0, "I50.9")], drug=[(3, 52, 0, "")])
    lists = listed(("Failure", code, system), ("Loop", "4603", "RxNorm"))
    assert run("omop", code_lists=lists).answers == {"Failure": "100?", "Loop": "0000"}
    write("in/concept_ancestor.csv", "ancestor_concept_id\tdescendant_concept_id\n11\t11\n11\t13\n51\t52\n14\t14\n")
    out = run("omop", code_lists=lists, sources=["diagnoses", "visits"])
    assert out.answers == {"Failure": "110?", "Loop": "0010"}
    assert out.features("2", "diagnoses") == {}


def test_diagnoses_count_in_whichever_table_and_are_hidden_there(omop, run):
    tables = {"procedure": [(1, 0, 21, "")], "measurement": [(2, 0, 0, "I50.9")], "device": [(3, 0, 0, "428.0")]}
    omop(condition=[(6, 0, 0, "I10")], observation=[(4, 33, 0, "I5022")], drug=[(5, 0, 0, "I50.1")], **tables)
    out = run("omop", ccs=[108])
    assert out.answers == run("omop", output="few", ccs=[108], sources=["visits"]).answers == {HEART_FAILURE: "111110"}
    assert set(out.cohort().tokens) == {"diagnoses", "visits"}


def test_a_code_of_another_system_is_never_taken_for_icd(omop, run):
    observed = [(1, 0, 0, "G8194"), (2, 301, 301, "G8194")]  # HCPCS, and paralysis in ICD-10.
    omop(
        False,
        condition=bare(*["I10"] * 3),
        observation=observed,
        procedure=[(3, 0, 0, "3429")],
        drug=[(3, 0, 0, "G8194")],
    )
    assert run("omop", ccs=[82]).answers == {"Paralysis": "?00"}


@pytest.mark.parametrize(
    "values", [("4280", "1", "77", "7", "2", "9992", "1007", "1008"), ("I509", "G58..", "H33..", "C10E.")]
)
def test_local_codes_that_look_like_icd_by_chance(omop, run, values, caplog):
    omop(condition=bare(*values))
    assert set(run("omop", ccs=[108]).answers[HEART_FAILURE]) == {"?"}
    assert "No diagnosis has an ICD code" in caplog.text


@pytest.mark.parametrize(("others", "answer"), [(["I10"], "10"), (["4019"], "00"), (["I10", "4019"], "?00")])
def test_the_other_codes_tell_the_version_of_one_that_fits_both(omop, run, others, answer):
    omop(condition=bare("E8342", *others))
    assert run("omop", code_lists=listed(("Low magnesium", "E83.42", "icd10"))).answers["Low magnesium"] == answer


def test_a_code_that_may_have_lost_its_leading_zero_may_be_either(omop, run):
    omop(condition=bare("389", "4280", "4019"))  # Septicemia is 0389.
    assert list(run("omop", ccs=[2, 108]).answers.values()) == ["?00", "010"]


def test_family_history_and_suspicion_label_nobody(omop, run):
    observed = [(1, 31, 0, "I50.9", 11), (2, 32, 21, ""), (3, 4167217, 0, "428.0"), (4, 33, 0, "I50.9", 11)]
    observed += [(5, 34, 0, "I50.9", 11), (6, 0, 0, "I50.9", "", "Ruled out"), (7, 31, 0, "Z82.49", 11)]
    omop(observation=observed, condition=bare(*["I10"] * 7), more=["value_as_concept_id", "value_as_string"])
    out = run("omop", ccs=[108], code_lists=listed(("In the family", "Z82.4", "")))
    assert out.answers == {HEART_FAILURE: "0001?00", "In the family": "0000001"}
    assert out.features("2", "observations") == {"suspected condition heart failure, unspecified": 1}
    assert set(out.events.query("code == 'I50.9'")["patient_id"]) == {"4"}


def test_a_condition_that_is_refuted_or_preliminary_labels_nobody(omop, run):
    rows = [(1, 11, 21, "", 32899), (2, 11, 21, "", 0, "refuted"), (3, 11, 21, "", 32902, "final"), (4, 31, 21, "")]
    omop(condition=rows, more=["condition_status_concept_id", "condition_status_source_value"])
    out = run("omop", ccs=[108])
    assert out.answers == {HEART_FAILURE: "0010"}
    assert out.features("1", "diagnoses") == {"suspected: heart failure": 1}


def test_a_list_cannot_rule_out_a_vaguer_code_or_the_other_version(omop, run):
    omop(condition=bare("E11.21", "E11", "E11.9", "250.40", "401.9", "heart trouble"))
    assert run("omop", code_lists=listed(("Kidney", "E11.2", ""))).answers == {"Kidney": "1?0?0?"}


def test_read_codes_differ_by_case(omop, run):
    omop(condition=bare("G30a.", "G30A.", "H33.."))
    out = run("omop", code_lists=listed(("Target", "G30a.", "Read"), ("Nobody", "C10E.", "Read")))
    assert out.answers == {"Nobody": "000", "Target": "100"}
    assert out.features("1", "diagnoses") == {} and len(out.features("2", "diagnoses")) == 1


def test_codes_that_make_a_label_stay_marked_with_what_they_define(omop, run):
    omop(condition=[(1, 11, 21, ""), (1, 14, 24, ""), (2, 12, 0, "I10")], observation=[(1, 41, 41, "291")])
    out = run("omop", ccs=[108, 54])
    gout = "Gout and other crystal arthropathies"
    marks = out.events.dropna(subset="defines").set_index("token")["defines"].to_dict()
    assert marks == {"heart failure": HEART_FAILURE, "gout": gout, "heart failure and shock": f"{HEART_FAILURE}|{gout}"}
    assert out.features("1") == {"concept 9201": 1}
    reviewed = run("omop", labels=pd.DataFrame({"patient_id": ["1"], "Read by a doctor": [1]}))
    assert len(reviewed.features("1")) == 4


def test_free_text_in_a_source_value_falls_under_the_rule_of_11(omop, run):
    omop(condition=[*bare(*["I10", "dizzy spells"] * 11), (1, 0, 0, "seen with son Tom Fable"), (1, 0, 0, "M10.9")])
    out = run("omop", labels=pd.DataFrame({"patient_id": ["1"], "Dizzy": [1]}))
    vocabulary = Cohort.from_events(out.folder / "events.parquet").vocabulary().query("source == 'diagnoses'")
    assert set(vocabulary["token"]) == {"essential (primary) hypertension", "dizzy spells", "gout, unspecified"}


def test_a_condition_cannot_be_defined_twice(omop, run):
    omop(condition=bare("I10"))
    with pytest.raises(InputError, match="'Asthma' is defined twice"):
        run("omop", ccs=[128], code_lists=listed(("asthma", "J45", "")))


def test_phecodes_on_the_demo_agree_with_a_plain_join(data, run):
    out = run("mimic4", data / "mimic4_demo", code_lists=data / "code_maps/phecodeX.csv.gz", sources=["diagnoses"])
    stays, codes = (
        pd.read_csv(data / f"mimic4_demo/hosp/{name}.csv.gz", dtype=str) for name in ("admissions", "diagnoses_icd")
    )
    codes = codes[codes["hadm_id"].isin(stays.sort_values("admittime").drop_duplicates("subject_id")["hadm_id"])]
    published = pd.read_csv(data / "code_maps/phecodeX.csv.gz", dtype=str)
    published = published.assign(icd_code=published["ICD"].str.replace(".", ""), icd_version=published["flag"])
    joined = codes.merge(published, on=["icd_code", "icd_version"])
    expected = set(zip(joined["subject_id"], joined["phecode_string"] + " (" + joined["phecode"] + ")", strict=True))
    assert out.labels.shape == (100, 3612)
    assert set(out.labels.stack()[lambda labels: labels == 1].index) == expected
    assert out.labels["Type 2 diabetes (EM_202.2)"].notna().all()


def test_a_diagnosis_that_nothing_names_is_no_token_but_leaves_the_label_blank(omop, run):
    rows = [*bare("I10", "I10", "I10"), (1, 0, 0, ""), (2, 0, 0, "", 32902)]
    omop(condition=rows, more=["condition_status_concept_id"])
    out = run("omop", ccs=[108])
    assert out.answers == {HEART_FAILURE: "??0"}
    assert set(out.events.query("source == 'diagnoses'")["token"]) == {"essential (primary) hypertension"}


@pytest.mark.parametrize(
    ("status", "answer"),
    [
        *((doubt, "0") for doubt in ("FAM_HX", "Family Hx", "Mother", "RULED_OUT", "query", "Working diagnosis", "RO")),
        *((doubt, "0") for doubt in ("Questionable", "not present", "History of family member diseases", "Deleted")),
        *((sure, "1") for sure in ("Confirmed", "Resolved", "Present on admission", "per mother", "familial", "A")),
    ],
)
def test_spellings_of_doubt(status, answer):
    assert (doubt_in(status) is None) == (answer == "1")


def test_doubt_in_the_source_value_itself(omop, run):
    values = ("r/o CHF", "?I50.9", "dyspnea and edema, possible CHF", "CHF", "I50.9")
    omop(condition=[(patient, 11, 21, value) for patient, value in enumerate(values)])
    assert run("omop", ccs=[108]).answers == {HEART_FAILURE: "00?11"}


def test_a_family_history_in_snomed_labels_nobody(omop, run):
    observed = [(1, 31, 11, ""), (2, 31, 0, "84114007"), (3, 11, 0, "", "", "absent")]
    condition = [*((patient, 14, 14, "") for patient in (1, 2, 3)), (4, 11, 11, "")]
    omop(observation=observed, condition=condition, more=["value_as_concept_id", "value_as_string"])
    assert run("omop", code_lists=listed(("Failure", "84114007", "snomed"))).answers == {"Failure": "0001"}


def test_a_source_value_may_name_its_system_or_its_title(omop, run):
    observed = bare("ICD10CM:I50.9", "ICD9:4280", "I50.9 Heart failure", "I10, I50.1", "OPCS4:I50.9")
    omop(condition=[*bare(*["ICD-10: I10"] * 5), (6, 0, 0, "ICD10|I509")], observation=observed)
    assert run("omop", ccs=[108]).answers == {HEART_FAILURE: "111101"}
    omop(condition=bare("I10", "I10"), observation=[], procedure=bare("ICD9:4280", "ICD10:B2111ZZ"))  # B21 is HIV.
    assert list(run("omop", ccs=[108, 5]).answers.values()) == ["00", "00"]


def test_primary_care_codes_and_british_procedures_are_not_icd(omop, run):
    omop(condition=bare("K77", "K86", "R96"))  # In ICPC: heart failure, hypertension and asthma.
    assert run("omop", ccs=[108]).answers == {HEART_FAILURE: "???"}
    omop(condition=bare(*["I10"] * 3), procedure=bare("K40.1", "W37.1", "J18.3"))  # In ICD the first is a hernia.
    assert run("omop", ccs=[143]).answers == {"Abdominal hernia": "?00"}


def test_a_number_beside_a_concept_of_a_drug_or_lab_is_not_icd(omop, run):
    omop(condition=bare("I10"), drug=[(1, 51, 0, "428.0")])
    assert run("omop", ccs=[108]).answers == {HEART_FAILURE: "0"}


def test_a_local_diagnosis_that_lasts_a_moment_is_still_a_diagnosis(omop, run):
    noon = "2020-01-01 12:00:00"
    rows = [*bare("I10"), (1, 0, 2000000002, "77001", noon, noon)]
    omop(condition=rows, more=["condition_start_datetime", "condition_end_datetime"])
    assert run("omop", ccs=[108]).answers == {HEART_FAILURE: "?"}


def test_groupings_of_diagnoses_are_hidden_however_they_are_filed(omop, run):
    observed = [(1, 77, 0, "", 41), (1, 0, 0, "HCC85"), (1, 0, 0, "phecode:428.2")]
    omop(condition=bare("I50.9"), observation=observed, more=["value_as_concept_id"])
    out = run("omop", ccs=[108])
    assert len(out.tokens("1", "observations")) == 3 and not out.features("1", "observations")


def test_a_map_of_phecodes_cannot_rule_out_a_code_of_another_edition(omop, run):
    omop(condition=bare("I63.9", "I64", "I63", "I10", "I63.50"))
    published = pd.DataFrame({"phecode": ["433", "401"], "ICD": ["I63.9", "I10"], "flag": "10"})
    assert run("omop", code_lists=published).answers == {"401": "00010", "433": "1??00"}


def test_one_part_of_a_combination_code_does_not_make_the_whole(omop, run):
    diabetes, kidney = 61, 62
    rows = [(1, diabetes, 0, "E11.22"), (1, kidney, 0, "E11.22"), (2, kidney, 0, "")]
    omop(condition=rows)
    assert run("omop", ccs=[50]).answers == {"Diabetes mellitus with complications": "1?"}
    omop(condition=[*rows, (3, kidney, 0, "N18.9")])
    assert list(run("omop", ccs=[50, 158]).answers.values()) == ["100", "011"]
