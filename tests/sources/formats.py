"""One simulated hospital, written in each format. Nobody in it is real."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd

# By ICD version and code: the CCS group.
DIAGNOSES = {(9, "428.0"): 108, (10, "I50.9"): 108, (9, "493.90"): 128, (10, "J45.909"): 128, (10, "E78.5"): 53}
LABS = ["Creatinine", "Glucose", "Sodium", "Troponin"]
DRUGS = ["albuterol", "furosemide", "heparin", "insulin"]
WORDS = ["cough", "edema", "fever", "orthopnea", "wheeze"]
START, HOUR = np.datetime64("2015-01-01T00:30", "us"), np.timedelta64(1, "h")


def simulate(n_patients, seed, labs=3, drugs=2, diagnoses=2, notes=1):
    """Tables of patients, stays and events. Each number is the mean in a stay, and a patient has one to three."""
    random = np.random.default_rng(seed)
    ids = 10_000_000 + 7 * random.permutation(n_patients)
    patients = pd.DataFrame(
        {"id": ids, "sex": random.choice(["F", "M"], n_patients), "born": random.integers(1930, 1990, n_patients)}
    )
    stays = pd.DataFrame({"patient": np.repeat(ids, random.integers(1, 4, n_patients))})
    hours = 24 * 100 * stays.groupby("patient").cumcount().to_numpy() + random.integers(0, 24 * 60, len(stays))
    length = random.integers(24, 240, len(stays))
    stays = stays.assign(stay=20_000_000 + stays.index, admitted=START + hours * HOUR)
    stays["discharged"] = stays["admitted"] + length * HOUR

    def events(mean, least=0):
        of = np.repeat(stays.index, least + random.poisson(mean - least, len(stays)))
        rows = stays.iloc[of].reset_index(drop=True)
        return rows.assign(id=rows.index + 1, time=rows["admitted"] + random.integers(0, length[of]) * HOUR)

    tables = {"patients": patients, "stays": stays}
    rows = events(diagnoses, least=1)
    codes = pd.DataFrame([(*code, group) for code, group in DIAGNOSES.items()], columns=["version", "code", "ccs"])
    tables["diagnoses"] = rows.assign(time=rows["discharged"]).join(
        codes.iloc[random.integers(0, len(codes), len(rows))].reset_index(drop=True)
    )
    rows = events(labs, least=1)
    tables["labs"] = rows.assign(
        item=random.integers(0, len(LABS), len(rows)), value=random.gamma(5, 1, len(rows)).round(1)
    )
    rows = events(drugs)
    tables["drugs"] = rows.assign(drug=random.choice(DRUGS, len(rows)))
    rows = events(notes)
    tables["notes"] = rows.assign(text=[f'Seen for\n"{a}", {b}.' for a, b in random.choice(WORDS, (len(rows), 2))])
    tables["items"] = pd.DataFrame({"item": range(len(LABS)), "label": LABS})
    return tables


MIMIC4 = {
    "hosp/patients.csv": "SELECT id subject_id, sex gender, 2015 - born anchor_age, 2015 anchor_year FROM patients",
    "hosp/admissions.csv": """
        SELECT patient subject_id, stay hadm_id, admitted admittime, discharged dischtime FROM stays""",
    "hosp/diagnoses_icd.csv": """
        SELECT patient subject_id, stay hadm_id, replace(code, '.', '') icd_code, version icd_version FROM diagnoses""",
    "hosp/labevents.csv": """
        SELECT patient subject_id, stay hadm_id, 50000 + item itemid, time charttime, time storetime, value valuenum,
            'mg/dL' valueuom, 3 ref_range_lower, 7 ref_range_upper, if(value BETWEEN 3 AND 7, NULL, 'abnormal') flag
        FROM labs""",
    "hosp/d_labitems.csv": "SELECT 50000 + item itemid, label, 'Blood' fluid FROM items",
    "hosp/prescriptions.csv": """
        SELECT patient subject_id, stay hadm_id, time starttime, 'MAIN' drug_type, drug FROM drugs""",
    "note/discharge.csv": "SELECT patient subject_id, stay hadm_id, time charttime, time storetime, text FROM notes",
}
OMOP = {
    "person.csv": "SELECT id person_id, if(sex = 'F', 8532, 8507) gender_concept_id, born year_of_birth FROM patients",
    "visit_occurrence.csv": """
        SELECT stay visit_occurrence_id, patient person_id, 9201 visit_concept_id, admitted::DATE visit_start_date,
            admitted visit_start_datetime, discharged::DATE visit_end_date, discharged visit_end_datetime FROM stays""",
    # OMOP dates a diagnosis itself, where MIMIC and FHIR leave that to its stay.
    "condition_occurrence.csv": """
        SELECT id condition_occurrence_id, patient person_id, 0 condition_concept_id, time::DATE condition_start_date,
            time condition_start_datetime, stay visit_occurrence_id, code condition_source_value FROM diagnoses""",
    "measurement.csv": """
        SELECT id measurement_id, patient person_id, 3000000 + item measurement_concept_id, time::DATE measurement_date,
            time measurement_datetime, value value_as_number, 3 range_low, 7 range_high, stay visit_occurrence_id,
            'mg/dL' unit_source_value FROM labs""",
    "drug_exposure.csv": """
        SELECT id drug_exposure_id, patient person_id, 0 drug_concept_id, time::DATE drug_exposure_start_date,
            time drug_exposure_start_datetime, stay visit_occurrence_id, drug drug_source_value FROM drugs""",
    "note.csv": """
        SELECT id note_id, patient person_id, time::DATE note_date, time note_datetime, text note_text FROM notes""",
    "concept.csv": """
        SELECT 3000000 + item concept_id, label concept_name, 'LOINC' vocabulary_id, item || '-0' concept_code
        FROM items""",
}
MEDS = {
    "data/0.parquet": """
        SELECT patient subject_id, time, 'DIAGNOSIS//ICD//' || version || '//' || replace(code, '.', '') code,
            NULL::FLOAT numeric_value, NULL::TEXT text_value FROM diagnoses
        UNION ALL SELECT patient, time, 'LAB//' || 50000 + item || '//mg/dL', value::FLOAT, NULL FROM labs
        UNION ALL SELECT patient, time, 'MEDICATION//START//' || drug, NULL, NULL FROM drugs
        UNION ALL SELECT patient, time, 'NOTE', NULL, text FROM notes
        UNION ALL SELECT id, make_timestamp(born, 1, 1, 0, 0, 0), 'MEDS_BIRTH', NULL, NULL FROM patients
        UNION ALL SELECT id, NULL, 'GENDER//' || sex, NULL, NULL FROM patients ORDER BY 1, 2"""
}
FHIR_MACROS = """
    CREATE MACRO moment(stamp) AS strftime(stamp, '%Y-%m-%dT%H:%M:%S-05:00');
    CREATE MACRO link(type, id) AS {reference: type || '/' || id};
    CREATE MACRO concept(system, code, display) AS {coding: [{system: system, code: code, display: display}]};
    CREATE MACRO term(system, code) AS concept('http://terminology.hl7.org/CodeSystem/' || system, code, code);
    CREATE MACRO quantity(value) AS {value: value, unit: 'mg/dL', system: 'http://unitsofmeasure.org', code: 'mg/dL'};
"""
ABOUT = "id::TEXT id, {lastUpdated: '2024-01-31T12:00:00Z'} meta, link('Patient', patient) subject"
FHIR = {
    "Patient.ndjson": """
        SELECT 'Patient' resourceType, id::TEXT id, if(sex = 'F', 'female', 'male') gender, born::TEXT birthDate
        FROM patients""",
    "Encounter.ndjson": """
        SELECT 'Encounter' resourceType, stay::TEXT id, 'finished' status, link('Patient', patient) subject,
            term('v3-ActCode', 'IMP').coding[1] "class", {start: moment(admitted), "end": moment(discharged)} period
        FROM stays""",
    "Condition.ndjson": f"""
        SELECT 'Condition' resourceType, {ABOUT}, link('Encounter', stay) encounter,
            term('condition-ver-status', 'confirmed') verificationStatus,
            [term('condition-category', 'encounter-diagnosis')] category,
            concept('http://hl7.org/fhir/sid/icd-' || version || '-cm', code,
            'Disease ' || code) code FROM diagnoses""",
    "Observation.ndjson": f"""
        SELECT 'Observation' resourceType, {ABOUT}, link('Encounter', stay) encounter, 'final' status,
            [term('observation-category', 'laboratory')] category,
            concept('http://loinc.org', item || '-0', label) code,
            moment(time) effectiveDateTime, moment(time) issued, quantity(value) valueQuantity,
            [{{low: quantity(3), high: quantity(7)}}] referenceRange FROM labs JOIN items USING (item)""",
    "MedicationRequest.ndjson": f"""
        SELECT 'MedicationRequest' resourceType, {ABOUT}, link('Encounter', stay) encounter, 'completed' status,
            'order' intent, link('Medication', drug) medicationReference, moment(time) authoredOn FROM drugs""",
    "Medication.ndjson": """
        SELECT DISTINCT 'Medication' resourceType, drug id, concept('urn:example:drugs', drug, drug) code FROM drugs""",
    "DocumentReference.ndjson": f"""
        SELECT 'DocumentReference' resourceType, {ABOUT}, 'current' status, moment(time) date,
            [{{attachment: {{contentType: 'text/plain', data: to_base64(encode(text))}}}}] "content" FROM notes""",
}
LAYOUTS = {"mimic4": MIMIC4, "omop": OMOP, "meds": MEDS, "fhir": FHIR}


def write_files(tables, format, folder):
    """Return the number of rows or resources written."""
    total = 0
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
        db.execute(FHIR_MACROS)
        for name, frame in tables.items():
            db.register(name, frame)
        for name, query in LAYOUTS[format].items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            kind = name.rpartition(".")[2].replace("ndjson", "json")
            total += db.execute(f"COPY ({query}) TO '{folder / name}' (FORMAT {kind})").fetchone()[0]
    return total


def write_sqlite(folder, path):
    """A folder of OMOP's CSV files as a database. Return its URL."""
    with closing(sqlite3.connect(path)) as connection:
        for file in folder.glob("*.csv"):
            pd.read_csv(file).to_sql(file.stem, connection, index=False)
    return f"sqlite:///{path}"
