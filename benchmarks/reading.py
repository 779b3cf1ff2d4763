"""Time and memory of reading simulated records, each cell in a process of its own, as a Markdown table.

The SECTIONS are small, middle, large and batches. The default is all of them.
"""

import tempfile
from pathlib import Path

import click
from common import heading, process, row

PREPARE = "from phenomix.sources.prepare import prepare; prepare({0!r}, {0!r}, 'out_{0}', threads=2)"
COHORT = "from phenomix import Cohort; c = Cohort.from_events({!r}); c.matrix(c.vocabulary())"
DATED = COHORT + "; c.window(end='2150-01-01').timeline(c.vocabulary())"
BATCHES = "from phenomix import Cohort; sum(map(len, Cohort.batches({!r}, 2000)))"
LABELS = "from phenomix.records.labels import read_labels; read_labels('out_mimic3/labels.csv')"
EVENTS = "out_mimic3/events.parquet"
# The simulated hospital's labs, drugs and notes in the other formats' columns.
COPIES = {
    "mimic4/patients.csv": "SELECT subject_id, 60 AS anchor_age, 2100 AS anchor_year FROM 'mimic3/PATIENTS.csv'",
    "mimic4/diagnoses_icd.csv": "SELECT *, icd9_code AS icd_code, 9 AS icd_version FROM 'mimic3/DIAGNOSES_ICD.csv'",
    "mimic4/discharge.csv.gz": "FROM 'mimic3/NOTEEVENTS.csv'",
    **{
        f"mimic4/{name}.csv.gz": f"FROM 'mimic3/{name.upper()}.csv'"
        for name in ("admissions", "d_labitems", "labevents", "prescriptions")
    },
    "omop/person.csv": "SELECT subject_id AS person_id FROM 'mimic3/PATIENTS.csv'",
    "omop/condition_occurrence.csv": "SELECT subject_id AS person_id, 0 AS condition_concept_id, "
    "icd9_code AS condition_source_value FROM 'mimic3/DIAGNOSES_ICD.csv'",
    "omop/measurement.csv": "SELECT subject_id AS person_id, itemid AS measurement_concept_id, "
    "valuenum AS value_as_number FROM 'mimic3/LABEVENTS.csv'",
    "omop/drug_exposure.csv": "SELECT subject_id AS person_id, 0 AS drug_concept_id, drug AS drug_source_value "
    "FROM 'mimic3/PRESCRIPTIONS.csv'",
    "omop/note.csv": "SELECT subject_id AS person_id, text AS note_text FROM 'mimic3/NOTEEVENTS.csv'",
    "meds/data/0.parquet": "SELECT subject_id, charttime AS time, 'LAB//' || itemid AS code, valuenum AS numeric_value "
    "FROM 'mimic3/LABEVENTS.csv' UNION ALL BY NAME "
    "SELECT subject_id, 'ICD9CM/' || icd9_code AS code FROM 'mimic3/DIAGNOSES_ICD.csv' UNION ALL BY NAME "
    "SELECT subject_id, 'MEDICATION//' || drug AS code FROM 'mimic3/PRESCRIPTIONS.csv' UNION ALL BY NAME "
    "SELECT subject_id, 'NOTE' AS code, text AS text_value FROM 'mimic3/NOTEEVENTS.csv'",
    "events/labels.csv": "FROM read_csv('out_mimic3/labels.csv', all_varchar = true)",
    "notes.csv": "SELECT subject_id AS patient_id, 'notes' AS source, text FROM 'mimic3/NOTEEVENTS.csv'",
    "events/events.csv": f"FROM '{EVENTS}' ORDER BY hash(patient_id, token)",
    "one.csv": f"FROM '{EVENTS}' WHERE patient_id = (SELECT min(patient_id) FROM '{EVENTS}')",
}
FORMATS = {"mimic4": "MIMIC-IV, gzipped", "omop": "OMOP, CSV", "meds": "MEDS, Parquet", "events": "shuffled events"}
SCATTERED = "SELECT i % {0} AS patient_id, 'labs' AS source, hash(i) % 1000 AS token FROM range(20 * {0}) t(i)"


def measure(job: str, n_patients: int, code: str, folder: str) -> None:
    row(job, f"{n_patients:,}", *process("-c", code, cwd=folder))


def copy(queries: dict[str, str], folder: str) -> None:
    for name in queries:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
    script = "; ".join(f"COPY ({query}) TO {name!r}" for name, query in queries.items())
    process("-c", f"import duckdb; duckdb.sql('SET enable_progress_bar = false'); duckdb.sql({script!r})", cwd=folder)


def hospital(n_patients: int, every_format: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        simulate = f"simulate_hospital('mimic3', {n_patients}, 0, tokens_per_patient=2000)"
        process("-c", f"from phenomix.simulate.hospital import simulate_hospital; {simulate}", cwd=folder)
        measure("`prepare`, MIMIC-III, CSV", n_patients, PREPARE.format("mimic3"), folder)
        measure("`Cohort` and its matrix, Parquet", n_patients, COHORT.format(EVENTS), folder)
        measure("The same, then a `window` and its `timeline`", n_patients, DATED.format(EVENTS), folder)
        measure("`read_labels`, 40 conditions", n_patients, LABELS, folder)
        if every_format:
            copy(COPIES, folder)
            for format, name in FORMATS.items():
                measure(f"`prepare`, {name}", n_patients, PREPARE.format(format), folder)
            measure("`Cohort` and its matrix, shuffled CSV", n_patients, COHORT.format("events/events.csv"), folder)
            measure("`Cohort` and its matrix, raw notes", n_patients, COHORT.format("notes.csv"), folder)
            measure("`Cohort` and its matrix, CSV", 1, COHORT.format("one.csv"), folder)


def batches() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for n_patients in (100_000, 1_000_000):
            copy({"events.parquet": SCATTERED.format(n_patients)}, folder)
            measure("`Cohort.batches`, 20 scattered rows each", n_patients, BATCHES.format("events.parquet"), folder)


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(["small", "middle", "large", "batches"]))
@click.option("--patients", default=38_549, show_default=True, help="Of the largest hospital; 2,000 tokens each.")
def main(sections: tuple[str, ...], patients: int) -> None:
    heading("Job (simulated)", "Patients", "Seconds", "Peak GB")
    for name, n_patients in {"small": 100, "middle": patients // 10, "large": patients}.items():
        if name in sections or not sections:
            hospital(n_patients, every_format=name != "large")
    if "batches" in sections or not sections:
        batches()


if __name__ == "__main__":
    main()
