"""A simulated hospital, written as raw MIMIC-III tables a thousand patients at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from os import PathLike

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import CSVWriter

from phenomix.io.output import atomic_folder
from phenomix.simulate.hospital_patients import Medicine, Stays

BATCH = 1000
NOTE_CATEGORIES = np.array(["Discharge summary", "Physician ", "General"])
DAY = np.timedelta64(86400, "s")
YEAR = np.timedelta64(31557600, "s")
FIRST_ITEM = 50800

Tables = Iterator[tuple[str, dict]]


def simulate_hospital(
    folder: str | PathLike[str], n_patients: int = 2000, seed: int = 0, tokens_per_patient: int = 250
) -> None:
    """Write `n_patients` adults, with about `tokens_per_patient` words, labs and drugs in their first admission.

    As in MIMIC-III there are also children and readmissions, which the paper's cohort leaves out.
    """
    medicine = Medicine()
    with atomic_folder(folder) as draft, ExitStack() as files:
        (draft / "SIMULATED.txt").write_text(
            f"Simulated by phenomix ({n_patients} adults, seed {seed}). No record describes a real person.\n"
        )
        writers: dict[str, CSVWriter] = {}
        for name, columns in _tables(medicine, n_patients, tokens_per_patient, np.random.default_rng(seed)):
            table = pa.table(columns)
            if name not in writers:
                writers[name] = files.enter_context(CSVWriter(str(draft / f"{name}.csv"), table.schema))
            writers[name].write_table(table)


def _tables(medicine: Medicine, n_adults: int, length: int, rng: np.random.Generator) -> Tables:
    labs = medicine.topics["labs"].names
    fluids = [next((fluid for fluid in ("Urine", "Pleural") if lab.startswith(fluid)), "Blood") for lab in labs]
    yield "D_LABITEMS", {"ITEMID": FIRST_ITEM + np.arange(len(labs)), "LABEL": labs, "FLUID": fluids}

    n_patients = n_adults + n_adults // 50
    for start in range(0, n_patients, BATCH):
        number = np.arange(start, min(start + BATCH, n_patients))
        subject = 10001 + number
        admitted = np.datetime64("2100-01-01T08:00:00") + rng.integers(36500, size=len(number)) * DAY
        age = np.where(number < n_adults, rng.normal(64, 16, len(number)).clip(19), rng.uniform(1, 17, len(number)))
        age[age > 89] = 300  # MIMIC-III's way of hiding the ages of the oldest.
        born = (admitted - age * YEAR).astype("M8[D]").astype("M8[s]")
        yield "PATIENTS", {"SUBJECT_ID": subject, "GENDER": rng.choice(["F", "M"], len(number)), "DOB": born}

        # A readmission has the lower id, so that a reader which orders by id is found out.
        back = np.flatnonzero(number % 20 == 0)
        for ids, stay, time in (
            (subject, 2 * subject + 1, admitted),
            (subject[back], 2 * subject[back], admitted[back] + YEAR),
        ):
            yield from _admissions(medicine, medicine.admit(len(ids), length, rng), ids, stay, time, rng)


def _admissions(
    medicine: Medicine, stays: Stays, subject: np.ndarray, stay: np.ndarray, time: np.ndarray, rng: np.random.Generator
) -> Tables:
    days = rng.integers(3, 15, len(subject))

    def keys(patient: np.ndarray) -> dict:
        return {"SUBJECT_ID": subject[patient], "HADM_ID": stay[patient]}

    def during(patient: np.ndarray) -> np.ndarray:
        return time[patient] + rng.integers(days[patient]) * DAY

    everyone = np.arange(len(subject))
    yield "ADMISSIONS", {**keys(everyone), "ADMITTIME": time, "DISCHTIME": time + days * DAY}

    patient, condition = np.nonzero(stays.coded)
    codes = medicine.codes[condition, rng.integers(2, size=len(patient))]
    yield "DIAGNOSES_ICD", {**keys(patient), "ICD9_CODE": codes}

    patient, drug = stays.mentions["drugs"]
    drugs = pa.array(medicine.topics["drugs"].names).take(drug)
    main = pa.repeat("MAIN", len(drug))
    yield "PRESCRIPTIONS", {**keys(patient), "STARTDATE": during(patient), "DRUG_TYPE": main, "DRUG": drugs}

    # Values are in per cent of the healthy median, for every lab alike.
    patient, lab = stays.mentions["labs"]
    z = stays.lab_shift[patient, lab] + rng.normal(size=len(lab))
    flag = pc.if_else(np.abs(z) > 2, "abnormal", pa.scalar(None, pa.string()))
    results = {"ITEMID": FIRST_ITEM + lab, "VALUENUM": np.round(100 * np.exp(z / 10), 1), "FLAG": flag}
    yield "LABEVENTS", {**keys(patient), "CHARTTIME": during(patient), **results}

    patient, category = np.divmod(np.arange(len(subject) * len(NOTE_CATEGORIES)), len(NOTE_CATEGORIES))
    written = np.where(category == 0, (time + days * DAY)[patient], during(patient))
    notes = {
        "CHARTDATE": written.astype("M8[D]"),
        "CHARTTIME": pa.array(written, mask=category == 0),
        "CATEGORY": NOTE_CATEGORIES[category],
        "ISERROR": pa.nulls(len(patient), pa.int8()),
        "TEXT": _notes(medicine, stays, rng),
    }
    yield "NOTEEVENTS", {**keys(patient), **notes}


def _notes(medicine: Medicine, stays: Stays, rng: np.random.Generator) -> pa.Array:
    """Deal each patient's words out to one note of each category, in random order. The physician's has a template."""
    patient, word = stays.mentions["words"]
    n_notes = len(stays.template) * len(NOTE_CATEGORIES)
    place = (patient + rng.random(len(word))) * len(NOTE_CATEGORIES)
    order = place.argsort()
    offsets = np.searchsorted(place[order], np.arange(n_notes + 1))
    words = pa.array(medicine.topics["words"].names, pa.string()).take(word[order])
    body = pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ")
    footer = np.full((len(stays.template), len(NOTE_CATEGORIES)), "", dtype=object)
    footer[:, 1] = medicine.boilerplate[stays.template]
    return pc.binary_join_element_wise(body, pa.array(footer.ravel(), pa.string()), "\n")
