"""FHIR R4 bulk exports. Each resource here is written from the specification."""

import base64
import gzip
import json
import shutil

import pandas as pd
import pytest

from phenomix import InputError
from phenomix.sources.fhir import ndjson

ICD10, SNOMED, LOINC = "http://hl7.org/fhir/sid/icd-10-cm", "http://snomed.info/sct", "http://loinc.org"


def concept(system, code, display=None):
    return {"coding": [{"system": system, "code": code} | ({"display": display} if display else {})]}


def resource(kind, patient="a", **elements):
    return {"resourceType": kind, "subject": {"reference": f"Patient/{patient}"}} | elements


def condition(patient="a", code="I50.9", status="confirmed", **elements):
    verified = concept("http://terminology.hl7.org/CodeSystem/condition-ver-status", status)
    return resource("Condition", patient, code=concept(ICD10, code), verificationStatus=verified) | elements


def lab(name, **elements):
    category = [concept("http://terminology.hl7.org/CodeSystem/observation-category", "laboratory")]
    return resource("Observation", status="final", category=category, code=concept(LOINC, name, name)) | elements


def attachment(text, kind="text/plain", encoding="utf-8"):
    return {"contentType": kind, "data": base64.b64encode(text.encode(encoding)).decode()}


def document(*attachments, **elements):
    return resource("DocumentReference", status="current", content=[{"attachment": a} for a in attachments]) | elements


@pytest.fixture
def export(write, run):
    """Prepare these resources, all in one file, for patients who each have asthma as well."""

    def export(resources, patients="a", **choices):
        everyone = [{"resourceType": "Patient", "id": patient} for patient in patients]
        asthma = [condition(patient, "J45.909", recordedDate="2000-01-01") for patient in patients]
        write("in/all.ndjson", "".join(json.dumps(one) + "\n" for one in [*resources, *everyone, *asthma]))
        return run("fhir", **{"ccs": [108]} | choices)

    return export


def cases(out):
    return "".join(out.labels.index[out.labels.iloc[:, 0] == 1])


def test_only_a_condition_that_the_patient_has_makes_a_case(export, caplog):
    statuses = ["confirmed", "refuted", "entered-in-error", "provisional", "differential", "unconfirmed"]
    resources = [condition(patient, status=status) for patient, status in zip("abcdef", statuses, strict=True)]
    resources += [
        condition("g", modifierExtension=[{"url": "urn:example:not", "valueBoolean": True}]),
        condition("h", verificationStatus="refuted"),
        resource("Observation", "i", code=concept(ICD10, "I50.9"), valueBoolean=False),
        resource("FamilyMemberHistory", "i", condition=[{"code": concept(ICD10, "I50.9")}]),
        condition("j")
        | {"code": {"coding": [*concept(SNOMED, "84114007")["coding"], *concept(ICD10, "I50")["coding"]]}},
    ]
    family = [concept("urn:example:categories", "family-history")]
    resources += [
        condition("k", category=family),
        condition("l") | {"code": concept(ICD10, "I50.9") | {"text": "Rule out heart failure"}},
        resource("Observation", "m", code=concept(ICD10, "I50.9"), category=family),
        resource("Observation", "n", code=concept(ICD10, "I50.9"), valueString="Negative"),
        resource("Observation", "o", code=concept(ICD10, "I50.9"), valueBoolean=True),
        resource("Condition", "p"),
        condition("q") | {"code": concept(ICD10, "I50.9") | {"text": "Heart failure, possible ischaemic cause"}},
        condition("r") | {"code": concept(ICD10, "I50.9") | {"text": "Heart failure (suspected)"}},
    ]
    out = export(resources, "abcdefghijklmnopqr")
    assert list(out.answers.values()) == ["100000?00100001?10"]
    assert out.dropped["Condition", "refuted"] == 2
    assert any(token.startswith("suspected") for token in out.tokens("d", "diagnoses"))
    assert "FamilyMemberHistory (1)" in caplog.text


def test_an_export_without_patients_takes_them_from_its_events(write, run):
    write("in/x.jsonl", "\n".join(map(json.dumps, [condition("a"), condition("b", "J45.909")])))
    assert list(run("fhir", ccs=[108]).answers.values()) == ["10"]


def test_every_form_of_reference_finds_its_patient(export):
    subjects = [
        {"reference": "https://example.org/fhir/Patient/a"},
        {"reference": "Patient/b/_history/3"},
        {"reference": "urn:uuid:c"},
        {"reference": "Patient?identifier=urn:mrn|4"},
        {"identifier": {"system": "urn:mrn", "value": "5"}},
        {"reference": "Patient/old"},
        {"reference": "Group/g"},
    ]
    patients = [
        {"id": "d", "identifier": [{"system": "urn:mrn", "value": "4"}]},
        {"id": "e", "identifier": [{"system": "urn:mrn", "value": "5"}]},
        {"id": "old", "link": [{"type": "replaced-by", "other": {"reference": "Patient/f"}}]},
    ]
    resources = [condition(subject=subject) for subject in subjects] + [
        {"resourceType": "Patient"} | p for p in patients
    ]
    out = export(resources, "abcfg")
    assert cases(out) == "abcdef" and "".join(out.labels.index) == "abcdefg"


def test_overlapping_exports_give_each_resource_once_in_its_latest_version(export, write):
    def version(patient, status, updated):
        return condition(patient, status=status, id=patient, meta={"lastUpdated": updated})

    deletion = {"resourceType": "Bundle", "entry": [{"request": {"method": "DELETE", "url": "Condition/c"}}]}
    later = [
        version("a", "confirmed", "2024-01-01T12:00:00Z"),
        version("b", "confirmed", "2024-01-01T12:00:00Z"),
        deletion,
    ]
    write("in/since/x.ndjson.gz", "\r\n\r\n".join(map(json.dumps, later)))
    first = [version("a", "confirmed", "2023-01-01T00:00:00Z"), version("b", "refuted", "2024-01-01T08:00:00-05:00")]
    out = export([*first, version("c", "confirmed", "2023-01-01T00:00:00Z")], "abc")
    assert cases(out) == "a" and sum(out.tokens("a", "diagnoses").values()) == 2


def test_nothing_is_a_feature_before_it_was_known(export):
    period = {"start": "2020-05-30T08:00:00+02:00", "end": "2020-06-05T10:00:00+02:00"}
    linked = [{"condition": {"reference": "Condition/1"}}]
    resources = [
        resource("Encounter", id="stay", status="finished", period=period, diagnosis=linked),
        condition(id="1"),
        condition(code="E78.5", onsetDateTime="2010", recordedDate="2021-01-01"),
        condition(code="M10.9", onsetDateTime="2019-02", recordedDate="2019-03-01"),
        lab("back", effectiveDateTime="2020-06-01T23:30:00-08:00", issued="2020-06-02T07:45:00Z"),
        lab("next day", effectiveDateTime="2020-06-01T23:00:00+09:30", issued="2020-06-01T14:45:00Z"),
        lab("pending", effectiveDateTime="2020-06-01T08:00:00Z", issued="2020-06-02T08:00:00.123Z"),
    ]
    out = export(resources, index_dates=pd.DataFrame({"patient_id": ["a"], "index_date": ["2020-06-01"]}))
    assert cases(out) == "a"
    times = out.events.set_index("code")["time"].astype(str).to_dict()
    assert times == {"J45.909": "2000-01-01 00:00:00", "M10.9": "2019-02-28 00:00:00", "back": "2020-06-01 23:30:00"}


def test_results(export):
    def quantity(value, unit="mg/dL", **more):
        return {"value": value, "unit": unit} | more

    normal = {"referenceRange": [{"low": quantity(3), "high": quantity(7)}]}
    panel = [{"code": concept(LOINC, name, name), "valueQuantity": quantity(9)} | normal for name in ("sbp", "dbp")]
    out = export(
        [
            lab("number", valueQuantity=quantity(2), **normal),
            lab("bound", valueQuantity=quantity(7, comparator=">"), **normal),
            lab("typed", valueString="5.5", **normal),
            lab("flagged", valueInteger=5, interpretation=[concept("", "HH")]),
            lab("coded", valueCodeableConcept=concept(SNOMED, "10828004", "Positive")),
            lab("worded", valueString="NEGATIVE"),
            lab("remark", valueString="Called Mrs Quill"),
            lab(
                "toxic",
                valueQuantity=quantity(5),
                referenceRange=[{"low": quantity(9), "type": concept("", "critical")}],
            ),
            lab("panel", component=panel),
            lab("lost", dataAbsentReason=concept("", "error")),
            lab("wrong", status="entered-in-error"),
        ]
    )
    expected = "number low,bound high,typed normal,flagged high,coded positive,worded negative,remark,sbp high,dbp high"
    found = set(out.tokens("a", "labs"))
    assert found - {"toxic", "toxic normal"} == set(expected.split(",")) and len(found) == 10


def test_drugs(export):
    def drug(name):
        return concept("http://www.nlm.nih.gov/research/umls/rxnorm", str(len(name)), name)

    def order(name, **elements):
        return (
            resource("MedicationRequest", status="active", intent="order", medicationCodeableConcept=drug(name))
            | elements
        )

    def given(reference, **elements):
        return resource("MedicationAdministration", medicationReference={"reference": reference}) | elements

    mixed = [{"itemReference": {"reference": "Medication/1"}}, {"itemCodeableConcept": drug("saline")}]
    out = export(
        [
            order("aspirin", status="stopped"),
            *(
                order("never", **why)
                for why in ({"doNotPerform": True}, {"status": "cancelled"}, {"intent": "proposal"})
            ),
            given("Medication/1"),
            given("Medication/1", status="not-done"),
            given("Medication/mix"),
            order("") | {"medicationCodeableConcept": concept("http://example.org/drug-names", "Ondansetron")},
            given("#m", contained=[{"resourceType": "Medication", "id": "m", "code": drug("metformin")}]),
            {"resourceType": "Medication", "id": "1", "code": drug("vancomycin")},
            {"resourceType": "Medication", "id": "mix", "ingredient": mixed},
        ]
    )
    assert out.tokens("a", "medications") == {
        "aspirin": 1,
        "vancomycin": 2,
        "saline": 1,
        "ondansetron": 1,
        "metformin": 1,
    }


def test_each_note_is_read_once(export):
    def text(word):
        return f"{word} " * 30

    replacing = [{"code": "replaces", "target": {"reference": "DocumentReference/draft"}}]
    out = export(
        [
            document(attachment(text("<b>twice</b>"), "text/html"), attachment(text("edema")), status="superseded"),
            resource("DiagnosticReport", presentedForm=[attachment(text("edema"))]),
            resource("DiagnosticReport", conclusion=text("effusion")),
            document(attachment(text("ménière"), "text/plain; charset=ISO-8859-1", "latin-1")),
            document({"contentType": "text/plain", "url": "Binary/1"}),
            {"resourceType": "Binary", "id": "1"} | attachment(text("wheeze")),
            document(attachment(f"<html><body><div class='x'>{text('gout')}</div></body></html>", "text/html")),
            document(attachment(rf"{{\rtf1\ansi{{\fonttbl{{\f0 Arial;}}}}\pard {text('rales')}}}", "text/rtf")),
            document(attachment(text("draft")), id="draft"),
            document(attachment(text("signed")), relatesTo=replacing),
            document(attachment(text("mistake")), docStatus="entered-in-error"),
            document(attachment(text("scan"), "application/pdf")),
            document({"contentType": "text/plain", "url": "Binary/2"}),
            document({"contentType": "text/plain", "data": "!"}),
        ]
    )
    assert out.tokens("a", "notes") == dict.fromkeys(
        ["edema", "effusion", "meniere", "wheeze", "signed", "gout", "rales"], 30
    )
    assert [n for (table, _), n in out.dropped.items() if table == "DocumentReference"] == [0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"resourceType": "Condition", "note": "SECRET', "not a whole JSON object"),
        (json.dumps(condition(recordedDate="01/02/2024", note="SECRET")).encode(), "a date is not like"),
        (b'{"resourceType": "Patient", "id": "SECRET\xe9"}', "not UTF-8"),
        (b'{"id": "SECRET"}', "no resourceType"),
        (json.dumps({"resourceType": "Bundle", "entry": [{"resource": condition()}]}).encode(), "a Bundle of"),
    ],
)
def test_a_bad_line_is_named_and_never_quoted(tmp_path, run, monkeypatch, line, message):
    monkeypatch.setattr(ndjson, "BLOCK_BYTES", 500)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.ndjson").write_bytes(b"\xef\xbb\xbf" + (json.dumps(condition()) + "\n\n").encode() * 3 + line)
    with pytest.raises(InputError, match=f"x.ndjson, (line|row) 7: .*{message}") as error:
        run("fhir")
    assert "SECRET" not in str(error.value) and not (tmp_path / "out").exists()


def test_a_cut_off_gzip_file_is_an_error(tmp_path, run):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.ndjson.gz").write_bytes(gzip.compress((json.dumps(condition()) + "\n").encode() * 100)[:-12])
    with pytest.raises(InputError, match="cut off"):
        run("fhir")


def test_mimics_export_gives_the_labels_of_its_own_tables(data, tmp_path, run):
    shutil.copytree(data / "fhir_mimic4_demo", tmp_path / "in", ignore=shutil.ignore_patterns("MimicConditionED*"))
    (tmp_path / "in").chmod(0o700)
    with gzip.open(tmp_path / "in/MimicPatient.ndjson.gz") as lines:
        subjects = {patient["id"]: patient["identifier"][0]["value"] for patient in map(json.loads, lines)}
    labels = run("fhir").labels.rename(subjects).sort_index()
    forever = pd.DataFrame({"patient_id": list(subjects.values()), "index_date": "2222-01-01"})
    pd.testing.assert_frame_equal(labels, run("mimic4", data / "mimic4_demo", "tables", index_dates=forever).labels)
    assert labels.shape == (100, 40) and labels.notna().all(axis=None) and labels.sum().sum() > 500


def test_syntheas_export(data, run):
    sepsis = pd.DataFrame({"condition": ["sepsis"], "code": "91302008", "system": "snomed"})
    out = run("fhir", data / "fhir_synthea", code_lists=sepsis)
    assert len(out.labels) == 13 and out.labels["sepsis"].sum() == 2
    assert out.coverage.loc[["diagnoses", "medications", "procedures"], "events"].tolist() == [555, 1745, 2056]
    assert out.coverage.loc["notes", "patients"] == 13
