"""The OMOP Common Data Model, 5.3 and 5.4. Any table may be absent."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from phenomix.records.ccs import bare, icd_title, icd_version
from phenomix.records.labels import require_once
from phenomix.sources.extract import Code, Feed, Hospital, Meaning, patients_in, range_flag
from phenomix.sources.tables import find, raw_chunks, raw_table

# Each table's source, and the start of the names of its concept and date columns.
TABLES = {
    "condition_occurrence": ("diagnoses", "condition", "condition_start"),
    "drug_exposure": ("medications", "drug", "drug_exposure_start"),
    "measurement": ("labs", "measurement", "measurement"),
    "procedure_occurrence": ("procedures", "procedure", "procedure"),
    "observation": ("observations", "observation", "observation"),
    "visit_occurrence": ("visits", "visit", "visit_start"),
}
ICD_VOCABULARIES = {"ICD9CM": 9, "ICD10CM": 10, "ICD10": 10}


def omop(folder: Path, wanted: Callable[[str, bool], bool]) -> Hospital:
    feeds = [_feed(folder, table, *names) for table, names in TABLES.items() if wanted(names[0], True)]
    if wanted("notes", True):
        columns, times = ("person_id", "note_text"), ("note_datetime", "note_date")
        feeds.append(
            Feed("note", find(folder, "note"), "notes", columns, times=times, patient="person_id", text="note_text")
        )
    files = find(folder, "person")
    if files and len(persons := raw_table(files, ["person_id"])):
        require_once(persons, ["person_id"])
        patients = persons.rename(columns={"person_id": "patient_id"})
    else:
        patients = patients_in(feeds)
    return Hospital(patients, feeds, partial(_meanings, folder))


def _feed(folder: Path, table: str, source: str, thing: str, when: str) -> Feed:
    concept, origin, value = f"{thing}_concept_id", f"{thing}_source_concept_id", f"{thing}_source_value"
    # Concept 0 means unmapped. A visit's source value is often its id, which is no feature.
    code = [
        f"nullif({concept}, '0')",
        f"nullif({origin}, '0')",
        "NULL" if source == "visits" else f"nullif({value}, '0')",
    ]
    columns = ["person_id", concept], [origin, value], [f"{when}_datetime", f"{when}_date"]
    feed = Feed(table, find(folder, table), source, *columns, patient="person_id", code=code)
    if source != "labs":
        return feed
    return replace(
        feed,
        optional=[origin, value, "unit_concept_id", "unit_source_value"],
        numbers=["value_as_number", "range_low", "range_high"],
        value="value_as_number",
        unit="coalesce(nullif(unit_concept_id, '0'), unit_source_value)",
        flag=range_flag("value_as_number", "range_low", "range_high", "'unrated'"),
    )


def _meanings(folder: Path, codes: list[Code]) -> list[Meaning]:
    concepts = _concepts(folder, {concept for code in codes for concept in code[1:3] if concept})

    def meaning(source: str, concept: str | None, origin: str | None, value: str | None) -> Meaning:
        name = concepts.get(concept, (None,))[0]
        origin_name, vocabulary, code = concepts.get(origin, (None, None, None))
        icd = None
        if vocabulary in ICD_VOCABULARIES and (code or value):
            icd, value = ICD_VOCABULARIES[vocabulary], code or value
        elif value and not vocabulary and source in ("diagnoses", "observations"):
            icd = icd_version(value)
        code = bare(value) if value and icd else value or ""
        readable = value if value and re.search(r"[^\W\d]{3}", value) else None
        token = name or origin_name or (icd_title(code, icd) if icd else readable)
        token = token or (f"concept {concept}" if concept else value or f"concept {origin}")
        return Meaning(source, token, code, icd, concept or "", mapped=concept is not None)

    return [meaning(*code) for code in codes]


def _concepts(folder: Path, ids: set[str]) -> dict[str | None, tuple[str | None, ...]]:
    """The name, vocabulary and code of these concepts. Athena's file has millions, between tabs and without quoting."""
    found: dict[str | None, tuple[str | None, ...]] = {}
    wanted = pa.array(ids, pa.large_string())
    columns = ("concept_id", "concept_name"), ("vocabulary_id", "concept_code")
    for _, chunk in raw_chunks(find(folder, "concept"), *columns, tabs_quote=False):
        for row in chunk.filter(pc.is_in(chunk["concept_id"], wanted)).to_pylist():
            concept, *about = row.values()
            found[concept] = max(tuple(about), found.get(concept, tuple(about)), key=repr)  # Whatever the order.
    return found
