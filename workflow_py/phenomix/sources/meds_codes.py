"""What a MEDS code means. The standard leaves their spelling open, so this follows the common ETLs' configurations.

MIMIC_IV_MEDS and eICU_MEDS write KIND//stage//item//unit, meds_etl writes VOCABULARY/code, and OMOP_MEDS writes
VOCABULARY//concept id, with //start or //end if the event has both.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from phenomix.records.code_systems import (
    CONCEPT,
    ICD,
    ICD_PROCEDURES,
    NAMES,
    TITLES,
    Coding,
    coding,
    guess_icd,
    has_title,
    icd_title,
    is_code,
    is_icd,
    split_codes,
    system_name,
    token_of_code,
)
from phenomix.sources.extract import Meaning, doubt_in, doubted, sorted_readings

PREFIXES = {
    "labs": ("LAB", "LABS", "LOINC", "MEASUREMENT", "MIMIC_IV_LABITEM"),
    "medications": (
        *("MEDICATION", "MEDICATIONS", "DRUG", "INFUSION_START", "INFUSION_DRUG", "MIMIC_IV_DRUG"),
        *("RXNORM", "RXNORM EXTENSION", "NDC", "ATC", "CVX"),
    ),
    "diagnoses": ("DIAGNOSIS", "DIAGNOSES", "CONDITION"),
    "procedures": ("PROCEDURE", "PROCEDURES", "HCPCS", "CPT4", "CPT"),
}
SOURCE_OF = {prefix: source for source, prefixes in PREFIXES.items() for prefix in prefixes}
SOURCE_OF_SYSTEM = {"icd9": "diagnoses", "icd10": "diagnoses", "icd9proc": "procedures", "icd10pcs": "procedures"}
# The ETLs from OMOP keep the name of the table, which tells what a code of SNOMED is.
SOURCE_OF_TABLE = {"condition": "diagnoses", "drug_exposure": "medications", "measurement": "labs"}
SOURCE_OF_TABLE |= {"procedure": "procedures", "observation": "observations", "visit": "visits"}
ERAS = ("condition_era", "drug_era", "dose_era")

BIRTHS = ("MEDS_BIRTH", "SNOMED/184099003")  # The second of each is from before MEDS 0.3.
DEATHS = ("MEDS_DEATH", "SNOMED/419620001")
FIRST_HALVES = ("START", "STARTED", "RESULT", "ENTERED")
OTHER_HALVES = (
    "STOP",
    "STOPPED",
    "END",
    "ENDED",
    "SPECIMEN_COLLECTED",
    "SPECIMEN_DRAWN",
)  # As the first part; or //end as the last.
NOT_GIVEN = r"(?i)\bnot |^(hold|held|stopped|removed|refused|cancel)"
LONGEST_ICD9 = 5  # Digits. A longer number under the name of ICD is OMOP's concept id.


class Described(NamedTuple):
    """A row of metadata/codes."""

    description: str | None = None
    parents: Sequence[str] = ()


Guesses = Mapping[str, tuple[Coding, ...]]


def parts_of(code: str) -> list[str]:
    return code.split("//") if "//" in code else code.split("/", 1)


def without_stage(code: str) -> str:
    """The code under which OMOP_MEDS describes both the start and the end."""
    return re.sub(r"(?i)//(start|end)$", "", code)


def meanings(codes: Sequence[tuple[str, str | None]], metadata: Mapping[str, Described]) -> list[Meaning]:
    """`codes` are pairs of a code and the table that it came from, if the extract says."""
    unstated = [parts[-1] for code, _ in codes if _is_bare_diagnosis(parts := parts_of(without_stage(code)))]
    guesses = guess_icd({part for cell in unstated for part in split_codes(cell)})
    return [
        _meaning(code, table, metadata.get(code) or metadata.get(without_stage(code), Described()), guesses)
        for code, table in codes
    ]


def _meaning(code: str, table: str | None, about: Described, guesses: Guesses) -> Meaning:
    parts = parts_of(without_stage(code))
    source = _source(parts, table)
    items = parts[2:] if len(parts) > 2 and parts[1].upper() in FIRST_HALVES else parts[1:]
    if reason := _reason_to_drop(code, table, source, items):
        return Meaning(source, code, dropped=reason)
    codings, candidates = _codings(code, guesses)
    if not any(map(is_icd, codings)):
        codings += [coding(*parts_of(parent)[:2]) for parent in about.parents]
    meaning = _named(source, code, items, about.description, codings)
    meaning = meaning._replace(
        codings=(*codings, *meaning.codings), candidates=candidates, from_diagnoses=system_name(parts[0]) == "drg"
    )
    if source == "diagnoses" or any(map(is_icd, codings)):  # A longer part is the diagnosis itself, in words.
        return doubted(meaning, doubt_in(*(part for part in parts if len(part.split()) <= 2)))
    return meaning


def _reason_to_drop(code: str, table: str | None, source: str, items: Sequence[str]) -> str | None:
    prefix, *parts = parts_of(code.upper())
    if {prefix, code} & {*BIRTHS, *DEATHS}:
        return "a birth or death"
    if prefix == "INFUSION_END" or (parts and (parts[0] in OTHER_HALVES or parts[-1] in ("END", "STOP"))):
        return "the other half of an event that is counted"
    if table in ERAS:
        return "an era, which repeats other events"
    if source == "medications" and len(items) > 1 and re.search(NOT_GIVEN, items[-1]):
        return "a dose that was not given"
    return None


def _source(parts: Sequence[str], table: str | None) -> str:
    prefix, system = parts[0].upper(), _system(parts)
    if source := SOURCE_OF.get(prefix) or SOURCE_OF_SYSTEM.get(system):
        return source
    if system not in ("", "drg") and table is not None:
        return SOURCE_OF_TABLE.get(table.removesuffix("_occurrence"), "other")
    return "diagnoses" if prefix == "ICD" else "other"


def _system(parts: Sequence[str]) -> str:
    """The system that a code names before its last part, as in SNOMED/1, CONDITION//ICD10CM//I10 or ICD//9//4280."""
    names = re.sub(r"(?i)ICD//", "ICD", "//".join(parts[:-1])).split("//")
    system = next((system_name(name) for name in names if not name.isdigit() and system_name(name) in NAMES), "")
    # Without CM, as MIMIC_IV_MEDS writes it, ICD among procedures is that of procedures.
    if SOURCE_OF.get(parts[0].upper()) == "procedures" and system in ICD and "CM" not in names[-1].upper():
        return ICD_PROCEDURES[system]
    return system


def _is_bare_diagnosis(parts: Sequence[str]) -> bool:
    return _source(parts, None) == "diagnoses" and not _system(parts)


def _codings(code: str, guesses: Guesses) -> tuple[list[Coding], tuple[Coding, ...]]:
    """What a code is in a known system, and the candidates if that leaves a choice."""
    parts = parts_of(without_stage(code))
    if not _system(parts) and _system(inner := parts_of(parts[-1])):  # Such as DIAGNOSIS//ICD10CM/I10.
        parts = inner
    system, last = _system(parts), parts[-1]
    if not system:
        cells = split_codes(last) if _is_bare_diagnosis(parts) else []
        return sorted_readings([guesses[cell] for cell in cells if cell in guesses])
    if system == "drg":  # Its title may follow its number.
        last = next((part for part in parts if part.isdigit()), last)
    if code.startswith(f"{parts[0]}//{last}") and last.isdigit() and len(last) > LONGEST_ICD9:  # As OMOP_MEDS writes.
        is_id = system in (*TITLES, "loinc", "cpt", "hcpcs") or code != without_stage(code)
        return [Coding(CONCEPT, last)] if is_id else [Coding(system, last), Coding(CONCEPT, last)], ()
    return [coding(system, cell) for cell in (split_codes(last) if system in ICD else [last])], ()


def _named(source: str, code: str, items: Sequence[str], description: str | None, codings: Sequence[Coding]) -> Meaning:
    """The token, with the hospital's own names for the item as codings."""
    if source == "other" or not items:
        return Meaning(source, description or code.replace("//", " "), (Coding("", code),))
    item = items[0] if source in ("medications", "labs") else items[-1]
    meaning = Meaning(
        source, description or " ".join(items), (Coding("", item), Coding("", code)), mapped=bool(description)
    )
    if source == "labs":  # Descriptions repeat across fluids, so the item stays in the name.
        name = f"{description} ({item})" if description else " ".join(part for part in items if part != "UNK")
        unit = "//".join(part for part in items[1:] if part != "UNK").lower()
        return meaning._replace(token=name or code, unit=unit)
    if source == "medications":
        if item.isdigit():
            return meaning._replace(token=description or item)
        return meaning._replace(token=item, mapped=item != "UNK", verbatim=" " in item)
    if description:
        return meaning
    if titled := next((one for one in codings if one.system in TITLES), None):
        known = is_icd(titled) or has_title(titled)
        return meaning._replace(token=icd_title(titled), mapped=known, verbatim=not known and not is_code(item))
    if codings and codings[0].system == CONCEPT:
        return meaning._replace(token=f"concept {item}")
    return meaning._replace(token=token_of_code(meaning.token), verbatim=not codings and not is_code(item))
