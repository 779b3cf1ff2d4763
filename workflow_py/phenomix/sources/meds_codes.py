"""What a MEDS code means. The standard leaves their spelling open, so this follows the common ETLs' configurations.

MIMIC_IV_MEDS and eICU_MEDS write KIND//stage//item//unit, meds_etl writes VOCABULARY/code, and OMOP_MEDS writes
VOCABULARY//concept id, with //start or //end if the event has both.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from phenomix.records.code_systems import (
    CONCEPT,
    GROUPING,
    ICD,
    ICD_PROCEDURES,
    NAMES,
    OTHER_DIAGNOSES,
    TERMINOLOGIES,
    TITLES,
    Coding,
    as_procedure,
    coding,
    guess_icd,
    has_dot,
    has_title,
    icd_readings,
    icd_title,
    is_code,
    is_icd,
    split_codes,
    system_name,
    token_of_code,
)
from phenomix.sources.doubts import doubt_in
from phenomix.sources.extract import UNKNOWN, Meaning, doubted, sorted_readings, uncertain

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
SOURCE_OF_SYSTEM = dict.fromkeys((*ICD, *OTHER_DIAGNOSES), "diagnoses")
SOURCE_OF_SYSTEM |= dict.fromkeys(("icd9proc", "icd10pcs", "opcs"), "procedures")
OF_DIAGNOSES = r"(?i)diag|condition|problem|(\b|_)(dx|icd)(\b|_)"  # In a prefix that may also stand before words.
# The ETLs from OMOP keep the name of the table, which tells what a code of SNOMED is.
SOURCE_OF_TABLE = {"condition": "diagnoses", "drug_exposure": "medications", "measurement": "labs"}
SOURCE_OF_TABLE |= {"procedure": "procedures", "observation": "observations", "visit": "visits"}
ERAS = ("condition_era", "drug_era", "dose_era")

BIRTHS = ("MEDS_BIRTH", "SNOMED/184099003")  # The second of each is from before MEDS 0.3.
DEATHS = ("MEDS_DEATH", "SNOMED/419620001")
FIRST_HALVES = ("START", "STARTED", "RESULT", "ENTERED")
# After the prefix. OMOP_MEDS puts its //end last instead.
OTHER_HALVES = ("STOP", "STOPPED", "END", "ENDED", "SPECIMEN_COLLECTED", "SPECIMEN_DRAWN")
NOT_GIVEN = r"(?i)\bnot |^(hold|held|stopped|removed|refused|cancel)"
LONGEST_ICD9 = 5  # Digits. A longer number under ICD is OMOP's concept id, and so is any other under SNOMED.


class Row(NamedTuple):
    """The columns that tell what an event is."""

    code: str
    table: str | None  # That it came from, if the extract says.
    doubt: str | None  # Any words of doubt in its text.


class Described(NamedTuple):
    """A row of metadata/codes."""

    description: str | None = None
    parents: Sequence[str] = ()


Guesses = Mapping[str, tuple[Coding, ...]]


def parts_of(code: str) -> list[str]:
    if "//" in code:
        return code.split("//")
    if (joined := re.fullmatch(r"(?i)(icd[_-]?(?:9|10)[a-z]*|snomed(?:ct)?)[:_|]([a-z]?\d[\w.]*)", code)) is not None:
        return list(joined.groups())
    return code.split("/", 1)


def without_stage(code: str) -> str:
    """The code under which OMOP_MEDS describes both the start and the end."""
    return re.sub(r"(?i)//(start|end)$", "", code)


def meanings(rows: Sequence[Row], metadata: Mapping[str, Described]) -> list[Meaning]:
    prefixed = {SOURCE_OF.get(parts_of(row.code)[0].upper()) for row in rows} - {None}
    if len({row.table for row in rows}) == 1 and prefixed - {SOURCE_OF_TABLE.get(rows[0].table or "")}:
        rows = [row._replace(table=None) for row in rows]  # One table's name on every kind of event says nothing.
    unstated = [_value(parts) for row in rows if _is_bare_diagnosis(parts := parts_of(without_stage(row.code)), row)]
    guesses = guess_icd({part for cell in unstated for part in split_codes(cell)})
    return [
        _meaning(row, metadata.get(row.code) or metadata.get(without_stage(row.code), Described()), guesses)
        for row in rows
    ]


def _meaning(row: Row, about: Described, guesses: Guesses) -> Meaning:
    code, table = row.code, row.table
    parts = parts_of(without_stage(code))
    source = _source(parts, table)
    items = parts[2:] if len(parts) > 2 and parts[1].upper() in FIRST_HALVES else parts[1:]
    if reason := _reason_to_drop(code, table, source, items):
        return Meaning(source, code, dropped=reason)
    codings, candidates = _codings(row, guesses)
    inherited = [] if any(map(is_icd, codings)) else [coding(*parts_of(parent)[:2]) for parent in about.parents]
    codings += inherited
    meaning = _named(source, code, items, about.description, codings)
    grouping = _system(parts) == "drg" or (source in ("other", "diagnoses") and _is_grouping(parts))
    meaning = meaning._replace(codings=(*codings, *meaning.codings), candidates=candidates, from_diagnoses=grouping)
    may_be = source in ("other", "observations") and any(one.system in TERMINOLOGIES for one in codings)
    if not (source == "diagnoses" or may_be or any(map(is_icd, (*codings, *candidates)))):
        return meaning
    *before, last = parts
    # A longer last part is the diagnosis itself, in words.
    if doubt := doubt_in(*before, last if len(last.split()) <= 2 else None, table, row.doubt):
        return doubted(meaning, doubt)
    # eICU files "r/o myocardial infarction" under the code of the disease.
    diseases = [one for one in inherited if is_icd(one) and not doubt_in(icd_title(one))]
    return uncertain(meaning, diseases) if diseases and doubt_in(last, about.description) else meaning


def _is_grouping(parts: Sequence[str]) -> bool:
    return any(re.match(GROUPING, part) for part in parts[:-1] or parts)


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
    filed = SOURCE_OF_TABLE.get((table or "").removesuffix("_occurrence"), "other")
    if system != "drg" and (system or filed == "diagnoses"):
        return filed
    # Under a prefix that we do not know, only the look of the code can tell a diagnosis.
    value = _value(parts)
    evident = re.search(OF_DIAGNOSES, prefix) or (len(parts) == 1 and _looks_like_icd10(value))
    return "diagnoses" if prefix == "ICD" or (not system and evident and icd_readings(value)) else "other"


def _looks_like_icd10(text: str) -> bool:
    return has_dot(text) and text[0].isalpha()


def _value(parts: Sequence[str]) -> str:
    """The last part, unless it only qualifies an ICD code before it, as in DIAGNOSIS//I50.9//primary."""
    return parts[-2] if len(parts) > 2 and icd_readings(parts[-2]) and not icd_readings(parts[-1]) else parts[-1]


def _system(parts: Sequence[str]) -> str:
    """The system that a code names before its last part, as in SNOMED/1, CONDITION//ICD10CM//I10 or ICD//9//4280."""
    return _system_in("//".join(parts[:-1]))


@lru_cache(maxsize=1 << 12)
def _system_in(start: str) -> str:
    names = re.sub(r"(?i)ICD//", "ICD", start).split("//")
    system = next((system_name(name) for name in names if not name.isdigit() and system_name(name) in NAMES), "")
    # Without CM, as MIMIC_IV_MEDS writes it, ICD among procedures is that of procedures.
    if SOURCE_OF.get(names[0].upper()) == "procedures" and system in ICD and "CM" not in names[-1].upper():
        return ICD_PROCEDURES[system]
    return system


def _is_bare_diagnosis(parts: Sequence[str], row: Row) -> bool:
    table = row.table if len(parts) == 1 else None  # Otherwise an unknown prefix is the name of a vocabulary.
    return _source(parts, table) == "diagnoses" and not _system(parts) and not _is_grouping(parts)


def _codings(row: Row, guesses: Guesses) -> tuple[list[Coding], tuple[Coding, ...]]:
    """What a code is in a known system, and the candidates if that leaves a choice."""
    code, parts = row.code, parts_of(without_stage(row.code))
    if not _system(parts) and _system(inner := parts_of(parts[-1])):  # Such as DIAGNOSIS//ICD10CM/I10.
        parts = inner
    system = _system(parts)
    last = _value(parts) if system in ("", *ICD) else parts[-1]
    if not system and _source(parts, row.table) == "other" and _looks_like_icd10(last):  # Or is a bed's number.
        return [], (*readings, UNKNOWN) if (readings := icd_readings(last)) else ()
    if not system:
        cells = split_codes(last) if _is_bare_diagnosis(parts, row) else []
        return sorted_readings([guesses[cell] for cell in cells if cell in guesses])
    if system == "drg":  # Its title may follow its number.
        last = next((part for part in parts if part.isdigit()), last)
    long = len(last) > LONGEST_ICD9
    if code.startswith(f"{parts[0]}//{last}") and last.isdigit() and (long or system == "snomed"):  # From OMOP_MEDS.
        is_id = system in (*TITLES, "loinc", "cpt", "hcpcs") or code != without_stage(code) or not long
        return [Coding(CONCEPT, last)] if is_id else [Coding(system, last), Coding(CONCEPT, last)], ()
    codings = [coding(system, cell) for cell in (split_codes(last) if system in ICD else [last])]
    is_procedure = "." not in last and _source(parts, row.table) == "procedures"
    return list(map(as_procedure, codings)) if is_procedure else codings, ()


def _named(source: str, code: str, items: Sequence[str], description: str | None, codings: Sequence[Coding]) -> Meaning:
    """The token, with the hospital's own names for the item as codings."""
    in_words = not description and any(" " in item for item in items or [code])
    if source == "other" or not items:
        return Meaning(source, description or code.replace("//", " "), (Coding("", code),), verbatim=in_words)
    item = items[0] if source in ("medications", "labs") else items[-1]
    meaning = Meaning(
        source, description or " ".join(items), (Coding("", item), Coding("", code)), mapped=bool(description)
    )
    if source == "labs":  # Descriptions repeat across fluids, so the item stays in the name.
        name = f"{description} ({item})" if description else " ".join(part for part in items if part != "UNK")
        unit = "//".join(part for part in items[1:] if part != "UNK").lower()
        return meaning._replace(token=name or code, unit=unit, verbatim=in_words)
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
    return meaning._replace(token=token_of_code(meaning.token), verbatim=in_words or not (codings or is_code(item)))
