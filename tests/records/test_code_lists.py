import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomix import InputError
from phenomix.records.ccs import ccs_map
from phenomix.records.code_lists import match_codes, read_code_lists
from phenomix.records.code_systems import Coding, coding, dotted, icd_readings, system_name


def matched(lists, codes):
    """Each row's conditions."""
    pairs = match_codes(read_code_lists(lists), codes)
    return [sorted(pairs.loc[pairs["row"] == row, "condition"]) for row in range(len(codes))]


def diagnoses(*codes):
    return pd.DataFrame(codes, columns=["system", "code"]).assign(source="diagnoses", token="x")


@pytest.mark.parametrize(
    ("name", "spellings"),
    {
        "icd9": ["9", "9.0", "ICD-9-CM", "http://hl7.org/fhir/sid/icd-9-cm", "urn:oid:2.16.840.1.113883.6.103"],
        "icd10": ["ICD10GM", "CIM10", "KCD7", "http://hl7.org/fhir/sid/icd-10"],
        "icd9proc": ["ICD9Proc", "http://mimic.mit.edu/fhir/mimic/CodeSystem/mimic-procedure-icd9"],
        "icd10pcs": ["ICD10PCS", "http://www.cms.gov/Medicare/Coding/ICD10"],
        "snomed": ["SNOMED CT", "http://snomed.info/sct"],
        "concept": ["concept_id", "OMOP"],
        "icdo": ["ICDO3"],
        "meddra": ["MedDRA"],
    }.items(),
)
def test_the_names_of_a_system(name, spellings):
    assert set(map(system_name, spellings)) == {name}


def test_a_code_without_a_system():
    codes = ("E8809", "E880.9", "E88.09", "4280", "I50", "65363002", "38.9", "fever")
    systems = [[reading.system for reading in icd_readings(code)] for code in codes]
    assert systems == [["icd9", "icd10"], ["icd9"], ["icd10"], ["icd9"], ["icd10"], [], [], []]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(["icd9", "icd10"]), st.randoms(use_true_random=False))
def test_a_code_is_the_same_with_its_dot_and_is_under_its_category(system, random):
    own = Coding(system, random.choice(list(ccs_map(system))))
    assert coding(system, dotted(own).lower()) == own
    lists = pd.DataFrame({"condition": ["a"], "code": dotted(own).split(".")[0], "system": system})
    other = "icd9" if system == "icd10" else "icd10"
    assert matched(lists, diagnoses((system, dotted(own)), (other, "NODX"))) == [["a"], []]


def test_tokens_and_concepts_match_but_words_of_notes_and_lab_items_do_not():
    lists = pd.DataFrame({"condition": list("aabc"), "code": ["I50*", "428.x", "192671", "Heparin"]})
    lists["source"] = [None, None, None, "medications"]
    rows = [("dx", "i50.9"), ("diagnoses", "icd9:428.0"), ("diagnoses", "bleed"), ("medications", "heparin")]
    codes = pd.DataFrame([*rows, ("notes", "428"), ("labs", "428")], columns=["source", "token"])
    codes["concept_id"] = [None, None, "192671", None, None, None]
    assert matched(lists, codes) == [["a"], ["a"], ["b"], ["c"], [], []]


@pytest.mark.parametrize(
    "header",
    [
        "ICD9,ICD9 String,PheCode,Phenotype,flag",
        "ICD,ICD_string,phecode,phecode_string,vocabulary_id",
        "icd9cm,icd9cm_str,phecode,phecode_str,leaf",
    ],
)
def test_phecodes_take_in_those_under_them_but_a_code_does_not(write, header):
    rows = ["250,,250,Diabetes,9", "250.00,,250.2,Type 2,9", "250.01,,250.1,Type 1,9", "250.3,,276,Coma,9"]
    published = write("map.csv", "\n".join([header, *rows, ""]))
    codes = diagnoses(("icd9", "25000"), ("icd9", "250.30"), ("icd9", "250.02"), ("icd10", "E11.9"))
    assert matched(published, codes) == [["Diabetes (250)", "Type 2 (250.2)"], ["Coma (276)"], [], []]


def test_the_published_maps(data):
    codes = diagnoses(("icd9", "250.00"), ("icd10", "E11.9"), ("icd10", "E11.A"))  # The last is newer than the maps.
    assert (
        matched(data / "code_maps/phecode12.csv.gz", codes)
        == [["Diabetes mellitus (250)", "Type 2 diabetes (250.2)"]] * 3
    )
    who = matched(data / "code_maps/phecodeX_WHO.csv.gz", diagnoses(("icd10", "I64"), ("icd10", "E11.21")))
    assert "Stroke (CV_431.1)" in who[0] and "Type 2 diabetes (EM_202.2)" in who[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("phecode,ICD\n250,250.0\n", "no ICD codes with their version"),
        ("phecode,ICD,flag\n8,1,9\n", "row 2: the ICD code has lost its leading zeros"),
        ("phecode,ICD,flag\n250,250.0,\n", "row 2: 'flag' must name ICD-9 or ICD-10"),
        ("condition,code\nA|B,428\n", "row 2: a condition's name cannot hold"),
        ("condition,code\n", "has no codes"),
    ],
)
def test_a_list_that_cannot_be_read(write, content, message):
    with pytest.raises(InputError, match=message):
        read_code_lists(write("lists.csv", content))
