"""A FHIR export in the terms that every format shares."""

import json
import logging
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from phenomix.io.errors import InputError
from phenomix.records.code_systems import ICD, NAMES, coding
from phenomix.records.database import connect, parquet, quoted
from phenomix.sources.doubts import DOUBTS, doubt_in
from phenomix.sources.extract import (
    Code,
    Feed,
    Hospital,
    Meaning,
    Wanted,
    doubted,
    meaning_of,
    patients_in,
)
from phenomix.sources.fhir.flatten import Flattening
from phenomix.sources.fhir.links import link
from phenomix.sources.fhir.resources import RESOURCES
from phenomix.sources.files import files_under
from phenomix.sources.lab_results import comparator_in, number_or_bound, range_flag, word_in

log = logging.getLogger(__name__)

ENDING = r"\.(ndjson|jsonl)(\.gz)?"
SOURCE_OF = {
    "Condition": "diagnoses",
    "Observation": "labs",
    "MedicationRequest": "medications",
    "MedicationAdministration": "medications",
    "MedicationStatement": "medications",
    "Procedure": "procedures",
    "Encounter": "visits",
    "DocumentReference": "notes",
    "DiagnosticReport": "notes",
    "DiagnosticReport.conclusionCode": "observations",
}
NOTE_TYPES = ("DocumentReference", "Binary")
NO_CODE = r"NullFlavor|data-absent-reason"  # Systems whose codes say only that there is none.
# From HL7's ObservationInterpretation.
FLAGS = {"high": ("H", "HH", "HU", ">"), "low": ("L", "LL", "LU", "<"), "normal": ("N",), "abnormal": ("A", "AA")}
FINDINGS = {"POS": "positive", "NEG": "negative", "DET": "detected", "ND": "not detected", "RR": "reactive"}
FINDINGS |= {"NR": "nonreactive", "IND": "indeterminate", "E": "equivocal"}


def fhir(folder: Path, wanted: Wanted, scratch: Path, threads: int) -> Hospital:
    files = files_under(folder, ENDING)
    if not files:
        raise InputError(f"{folder} has no .ndjson files. Name the folder of a bulk export, or check the format.")
    types = [kind for kind in RESOURCES if kind not in NOTE_TYPES or wanted("notes", True)]
    with connect(scratch, threads) as db:
        flat = Flattening(db, files, types, scratch).run()
        tables = link(flat)
        patients = db.sql("""
            SELECT id AS patient_id, sex, birth_date FROM Patient
            WHERE id IS NOT NULL AND id NOT IN (SELECT alias FROM aliases)""").df()
        admissions = db.sql("""
            SELECT coalesce(a.id, patient) AS patient_id, e.id AS admission, time AS admitted, ended AS discharged
            FROM Encounter e LEFT JOIN aliases a ON a.alias = patient
            WHERE dropped IS NULL AND time IS NOT NULL""").to_arrow_table()
        feeds = [
            _feed(name, path, [why for (why,) in db.sql(_reasons(path)).fetchall()])
            for name, path in tables.items()
            if wanted(SOURCE_OF[name], True) or (SOURCE_OF[name] != "notes" and _may_be_needed(name, wanted))
        ]
    if others := sorted(flat.counts.keys() - RESOURCES.keys()):
        log.warning("Resources not read: %s.", ", ".join(f"{kind} ({flat.counts[kind]:,})" for kind in others))
    return Hospital(
        patients.astype({"patient_id": str}) if len(patients) else patients_in(feeds),
        feeds,
        partial(_meanings, list(flat.concepts)),
        admissions=admissions.to_pandas() if len(admissions) else None,
    )


def _may_be_needed(name: str, wanted: Wanted) -> bool:
    """A diagnosis's code may be in any resource, and an Observation is of either of two sources."""
    return wanted("labels", False) or (name == "Observation" and wanted("observations", True))


def _reasons(path: Path) -> str:
    return f"SELECT DISTINCT dropped FROM {parquet(path)} WHERE dropped IS NOT NULL ORDER BY ALL"


def _feed(name: str, path: Path, reasons: list[str]) -> Feed:
    """The parts of its code are the arguments of `_meaning`."""
    feed = Feed(
        name,
        [path],
        SOURCE_OF[name],
        ["subject"],
        ["encounter", "code", "dropped"],
        times=["time"],
        available=["known"],
        patient="subject",
        admission="encounter",
        code=["code"],
        drops={why: f"dropped = {quoted(why)}" for why in reasons},
    )
    if feed.source == "notes":
        return replace(feed, optional=["encounter", "text", "dropped"], code=(), text="text")
    if name == "Condition":
        optional = [*feed.optional, "billed", "doubt"]
        return replace(feed, optional=optional, billed="billed = 'true'", code=["code", "doubt"])
    return _with_results(feed) if name == "Observation" else feed


def _with_results(feed: Feed) -> Feed:
    value = number_or_bound("coalesce(value, try_cast(words AS DOUBLE))", "words")
    flags = " ".join(f"WHEN interpretation IN {codes} THEN '{flag}'" for flag, codes in FLAGS.items())
    findings = " ".join(f"WHEN '{code}' THEN '{word}'" for code, word in FINDINGS.items())
    comparator = f"coalesce(comparator, {comparator_in('words')})"
    # Of free text, only a few set words are kept.
    said = "CASE WHEN lower(words) IN ('yes', 'no') THEN lower(words) END"
    result = f"coalesce(answer, {word_in('words', value)}, {said}, CASE interpretation {findings} END)"
    other_source = f"CASE WHEN measured = 'false' AND {value} IS NULL THEN 'observations' END"
    columns = ["doubt", "measured", "absent", "comparator", "unit", "interpretation", "answer", "words"]
    return replace(
        feed,
        optional=[*feed.optional, *columns],
        numbers=["value", "low", "high"],
        code=["code", "doubt", other_source, result],
        value=value,
        unit="unit",
        flag=range_flag(value, "low", "high", f"CASE {flags} ELSE 'unrated' END", comparator),
        drops=feed.drops | {"has no result": "absent = 'true'", "has no code": "code IS NULL"},
    )


def _meanings(concepts: list[str], codes: list[Code]) -> list[Meaning]:
    return [_meaning(source, {} if at is None else _parsed(concepts[int(at)]), *rest) for source, at, *rest in codes]


def _parsed(text: str) -> dict[str, Any]:
    try:
        concept = json.loads(text)
    except ValueError:
        concept = None
    return concept if isinstance(concept, dict) else {"text": text}


def _meaning(
    source: str,
    concept: dict[str, Any],
    doubt: str | None = None,
    other_source: str | None = None,
    result: str | None = None,
) -> Meaning:
    """Of a CodeableConcept. A well-known system's name for it comes first, as other hospitals will share that."""
    source, listed = other_source or source, concept.get("coding", [])
    stated = [one for one in (listed if isinstance(listed, list) else [listed]) if _is_code(one)]
    coded = [(coding(one.get("system"), str(one["code"])), one.get("display")) for one in stated]
    coded.sort(key=lambda pair: pair[0].system not in NAMES)
    codings, text = [one for one, _ in coded], str(concept.get("text", "")) or None
    name = next((str(display) for _, display in coded if display), concept.get("name"))
    if codings and codings[0].system not in NAMES and not (name or text):  # A system's URL would make a poor token.
        system, code = codings[0]
        name = code if re.search(r"[^\W\d]{3}", code) else f"{system.rpartition('/')[2]} {code}"
    meaning = meaning_of(source, codings, name, text=text)
    systems = (*ICD, "snomed") if source in ("diagnoses", "observations") else ICD
    # A code whose own name is "screening for ..." or "family history of ..." means just that.
    if any(one.system in systems for one in codings) and (meaning.verbatim or not doubt_in(meaning.token)):
        doubt = doubt or doubt_in(result) or _doubt_around(text or "")
    return doubted(meaning, doubt) if doubt else meaning._replace(result=(result or "").lower())


def _doubt_around(text: str) -> str | None:
    """Only at either end: "heart failure, possible ischaemic cause" does not doubt the heart failure."""
    text = text.lower().strip(" .()")
    return next((doubt for doubt, words in DOUBTS.items() if re.search(rf"^({words})|({words})(ed)?$", text)), None)


def _is_code(one: Any) -> bool:
    return isinstance(one, dict) and bool(one.get("code")) and not re.search(NO_CODE, str(one.get("system")))
