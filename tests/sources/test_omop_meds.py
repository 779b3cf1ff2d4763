import pandas as pd
import pytest

from phenomix import InputError

A, B = "-4406053801395356975", "-4406053801395356976"  # The same as floats.
HEART_FAILURE = "Congestive heart failure, nonhypertensive"


@pytest.fixture
def omop(write, tmp_path):
    write("in/PERSON.csv", f"PERSON_ID\n{A}\n{B}\n")
    concepts = '1\t"Wet heart\tSNOMED\t1\n2\tAspirin 5" tablet\tRxNorm\t2\n'
    concepts += "3\tHeart failure\tICD10CM\tI50.9\n4\tSodium\tLOINC\t4\n"
    write("in/CONCEPT.csv", "concept_id\tconcept_name\tvocabulary_id\tconcept_code\n0\tNo match\tNone\t0\n" + concepts)
    header = "person_id,condition_concept_id,condition_start_date,condition_source_value,condition_source_concept_id\n"
    rows = f"{A},1,2020-01-01,local7,3\n{B},1,2020-01-01,local8,0\n{B},0,20210101,401.9,0\n{B},0,2020-01-01,,0\n"
    write("in/condition_occurrence.csv.gz", header + rows)
    drugs = {
        "person_id": [int(A)] * 3,
        "drug_concept_id": [2, 0, 99],
        "drug_source_value": ["x", "Home Remedy", "0042"],
    }
    pd.DataFrame(drugs).assign(drug_exposure_start_date=pd.Timestamp("2020-01-01").date()).to_parquet(
        tmp_path / "in/drug_exposure.parquet"
    )
    labs = "person_id,measurement_concept_id,measurement_date,value_as_number,range_low,range_high\n"
    write("in/measurement.csv", labs + f"{A},4,2020-01-01,150,135,145\n")
    write("in/observation.csv", "")
    write("in/note.csv", "person_id,note_text\n")


def test_omop(omop, run):
    out = run("omop")
    assert out.labels[HEART_FAILURE].to_dict() == {A: 1, B: 1}  # B has the concept without its ICD code.
    assert out.tokens(A, "medications") == {'aspirin 5" tablet': 1, "home remedy": 1, "concept 99": 1}
    assert out.tokens(A, "labs") == {"sodium high": 1}
    assert out.features(A, "diagnoses") == {}
    assert out.features(B, "diagnoses") == {"unspecified essential hypertension": 1}
    assert out.coverage.loc["medications", "unmapped_share"] == pytest.approx(1 / 3, abs=1e-3)


def test_omop_needs_no_person_or_concept_table(omop, run, tmp_path):
    for name in ("PERSON", "CONCEPT"):
        (tmp_path / f"in/{name}.csv").unlink()
    out = run("omop", code_lists=pd.DataFrame({"condition": ["Hypertension"], "code": ["401"]}))
    assert out.answers == {"Hypertension": "?1"}
    assert out.tokens(A, "labs") == {"concept 4 high": 1}


def test_omop_windows_and_concept_lists(omop, run, write):
    write("in/index_dates.csv", f"patient_id;index_date;window\n{A};31.01.2020;30\n{B};01.01.2021;30\n")
    write("in/code_lists.csv", "condition,code,system\nWet,1,concept\n")
    out = run("omop")
    assert out.answers == {"Wet": "1?"}  # What is left of B has no concept.
    assert out.dropped["condition_occurrence", "before the window"] == 2
    write("in/measurement.csv", f"person_id,measurement_concept_id,measurement_date\n{A},4,\n{A},4,01/02/2020\n")
    with pytest.raises(InputError, match=r"measurement.csv, row 3: 'measurement_date' could be day first"):
        run("omop")


def test_an_id_that_went_through_a_float_is_refused(omop, run, tmp_path):
    pd.DataFrame({"person_id": [float(A)], "drug_concept_id": 2}).to_parquet(tmp_path / "in/drug_exposure.parquet")
    with pytest.raises(InputError, match=r"drug_exposure.parquet, row 1: the id was rounded"):
        run("omop")


def test_without_icd_codes_ccs_labels_are_unknown(data, run, caplog):
    out = run("omop", data / "omop_synthea27nj")
    assert out.labels.shape == (28, 40) and out.labels.isna().all(axis=None)
    assert "No diagnosis has an ICD code" in caplog.text
    assert "viral sinusitis" in set(out.events["token"])


def test_omop_and_meds_copies_of_one_hospital_agree_on_labels(data, run):
    omop, meds = run("omop", data / "omop_mimic4_demo", "a"), run("meds", data / "meds_mimic4_demo", "b")
    codes = pd.read_csv(data / "mimic4_demo/hosp/diagnoses_icd.csv.gz")
    cases = codes[codes["icd_code"].str.match("584|586|N17|N19")]["subject_id"].nunique()
    for out in (omop, meds):
        assert len(out.labels) == 100
        assert not (out.events["token"] == "0").any()
        assert "acute kidney failure, unspecified" in set(out.events["token"]) - set(out.cohort().tokens["diagnoses"])
    assert meds.labels["Acute and unspecified renal failure"].sum() == cases
    # The OMOP copy was made from an earlier release, with a few admissions more or fewer.
    assert omop.labels.sum().corr(meds.labels.sum()) > 0.9


@pytest.fixture
def meds(tmp_path):
    def save(name, columns, rows):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows, columns=columns.split()).to_parquet(tmp_path / "in" / name)

    noon, later = pd.Timestamp("2020-01-01 12:00"), pd.Timestamp("2020-01-01 12:01")
    codes = ["LAB//SPECIMEN_COLLECTED//50931//mg/dL", "LAB//RESULT//50931//mg/dL", "MEDICATION//START//Heparin"]
    codes += [
        "MEDICATION//STOP//Heparin",
        "MEDICATION//Insulin//Not Given",
        "DIAGNOSIS//ICD//9//4280",
        "DRG//HCFA//291",
    ]
    events = [(1, None, "GENDER//F"), *((1, noon, code) for code in codes), (1, later, "ICD10CM/I10")]
    save("data/train/0.parquet", "subject_id time code", events)
    events = [(2, noon, "LAB//7", value, None) for value in range(20)] + [(2, noon, "NOTE", None, "edema " * 21)]
    events += [(3, noon, "LAB//7", 1000, None)] * 50
    save("data/held_out/0.parquet", "subject_id time code numeric_value text_value", events)
    save("metadata/codes.parquet", "code description", [(codes[1], "Glucose"), ("LAB//7", None)])
    save("metadata/subject_splits.parquet", "subject_id split", [(1, "tuning"), (2, "train"), (3, "held_out")])
    return save


def test_meds(meds, run):
    out = run("meds")
    assert out.split.to_dict() == {"1": "validation", "2": "train", "3": "test"}
    assert out.labels[HEART_FAILURE].tolist() == [1, 0, 0]
    expected = {"glucose (50931)": 1, "heparin": 1, "essential (primary) hypertension": 1, "gender f": 1}
    assert out.features("1") == expected
    assert out.tokens("2", "labs") == {"7 low": 2, "7 normal": 16, "7 high": 2}
    assert out.tokens("3", "labs") == {"7 high": 50}
    assert out.tokens("2", "notes") == {"edema": 21}


def test_a_meds_task_ends_each_record_at_its_prediction_time(meds, run):
    times = pd.to_datetime(["2020-01-02 00:00", "2020-01-01 12:00", "2020-01-01 00:00"])
    task = "subject_id prediction_time boolean_value", list(zip([1, 1, 2], times, [False, True, False], strict=True))
    meds("labels/readmission/0.parquet", *task)
    out = run("meds")
    assert out.labels.to_dict() == {"readmission": {"1": 1}}
    assert list(out.tokens("1", "diagnoses")) == ["congestive heart failure, unspecified"]
    assert "gender f" in out.tokens("1", "other")
    meds("labels/death.parquet", *task)
    with pytest.raises(InputError, match="several tasks"):
        run("meds")


def test_a_missing_table_and_concepts_without_names_are_pointed_out(write, run, caplog):
    write("person.csv", "person_id\n1\n")
    write("concept.csv", "concept_id,concept_name\n5,aspirin\n")
    folder = write("drug_exposure.csv", "person_id,drug_concept_id\n1,5\n1,6\n1,6\n1,7\n").parent
    run("omop", folder)
    assert "75% of the medications have no name" in caplog.text
    assert "no labs" in caplog.text and "no medications" not in caplog.text
