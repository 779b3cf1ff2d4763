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
    is_icd,
    split_codes,
    system_name,
)
from phenomix.sources.extract import Meaning, doubt_in, doubted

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
OTHER_HALVES = ("STOP", "STOPPED", "END", "ENDED", "SPECIMEN_COLLECTED", "SPECIMEN_DRAWN")
NOT_GIVEN = r"(?i)\bnot |^(hold|held|stopped|removed|refused|cancel)"


class Described(NamedTuple):
    """A row of metadata/codes."""

    description: str | None = None
    parents: Sequence[str] = ()


def parts_of(code: str) -> list[str]:
    return code.split("//") if "//" in code else code.split("/", 1)


def without_stage(code: str) -> str:
    """The code under which OMOP_MEDS describes both the start and the end."""
    return re.sub(r"(?i)//(start|end)$", "", code)


def meanings(codes: Sequence[tuple[str, str | None]], metadata: Mapping[str, Described]) -> list[Meaning]:
    """`codes` are pairs of a code and the table that it came from, if the extract says."""
    spelled = [parts_of(without_stage(code)) for code, _ in codes]
    unstated = [
        parts for parts in spelled if SOURCE_OF.get(parts[0].upper()) == "diagnoses" or parts[0].upper() == "ICD"
    ]
    guesses = guess_icd({part for parts in unstated if not _system(parts) for part in split_codes(parts[-1])})
    return [
        _meaning(code, table, metadata.get(code) or metadata.get(without_stage(code), Described()), guesses)
        for code, table in codes
    ]


def _meaning(code: str, table: str | None, about: Described, guesses: Mapping[str, tuple[Coding, ...]]) -> Meaning:
    prefix, *parts = parts_of(code)
    prefix, ends = prefix.upper(), {part.upper() for part in (*parts[:1], *parts[-1:])}
    if prefix in (BIRTHS[0], DEATHS[0]) or code in (*BIRTHS, *DEATHS):
        return Meaning("other", code, dropped="a birth or death")
    if prefix == "INFUSION_END" or (
        ends & set(OTHER_HALVES) and not re.search(NOT_GIVEN, parts[-1] if len(parts) > 1 else "")
    ):
        return Meaning("other", code, dropped="the other half of an event that is counted")
    if table in ERAS:
        return Meaning("other", code, dropped="an era, which repeats other events")
    codings, candidates = _codings(code, guesses)
    if not any(map(is_icd, codings)):
        codings += [one for parent in about.parents for one in _codings(parent, {}, parent=True)[0]]
    source = _source(prefix, table, _system([prefix, *parts]))
    parts = parts_of(without_stage(code))[1:]
    items = parts[1:] if len(parts) > 1 and parts[0].upper() in FIRST_HALVES else parts
    if source == "medications" and len(items) > 1 and re.search(NOT_GIVEN, items[-1]):
        return Meaning(source, code, dropped="a dose that was not given")
    meaning = _named(source, code, items, about.description, codings)
    meaning = meaning._replace(
        codings=(*codings, *meaning.codings),
        candidates=candidates,
        from_diagnoses=system_name(prefix) == "drg",
        verbatim=meaning.verbatim and not about.description,
    )
    if any(one.system in ICD for one in (*codings, *candidates)) or source == "diagnoses":
        meaning = doubted(meaning, doubt_in(*(part for part in (prefix, *parts) if len(part.split()) <= 2)))
    return meaning


def _source(prefix: str, table: str | None, system: str) -> str:
    by_table = SOURCE_OF_TABLE.get((table or "").removesuffix("_occurrence")) if system not in ("", "drg") else None
    by_system = "diagnoses" if prefix == "ICD" and not system else SOURCE_OF_SYSTEM.get(system)
    return SOURCE_OF.get(prefix) or by_system or by_table or "other"


def _system(parts: Sequence[str]) -> str:
    """The system that a code names before its last part, as in SNOMED/1, CONDITION//ICD10CM//I10 or ICD//9//4280."""
    names = re.sub(r"(?i)ICD//", "ICD", "//".join(parts[:-1])).split("//")
    system = next((system_name(name) for name in names if not name.isdigit() and system_name(name) in NAMES), "")
    # Without CM, as MIMIC_IV_MEDS writes it, ICD among procedures is that of procedures.
    if SOURCE_OF.get(parts[0].upper()) == "procedures" and system in ICD and not re.search("(?i)CM", names[-1]):
        return ICD_PROCEDURES[system]
    return system


def _codings(
    code: str, guesses: Mapping[str, tuple[Coding, ...]], parent: bool = False
) -> tuple[list[Coding], tuple[Coding, ...]]:
    """What a code says that it is in a known system, and the candidates if that leaves a choice."""
    parts = parts_of(without_stage(code))
    system, last = _system(parts), parts[-1]
    if not system and (inner := parts_of(last)) and (system := _system(inner)):  # DIAGNOSIS//ICD10CM/I10
        last = inner[-1]
    if not system:
        in_place = SOURCE_OF.get(parts[0].upper()) == "diagnoses" or parts[0].upper() == "ICD"
        readings = [guesses[part] for part in split_codes(last) if part in guesses and in_place]
        several = tuple(one for found in readings if len(found) > 1 for one in found)
        return [found[0] for found in readings if len(found) == 1], several
    if system == "drg":  # Its title may follow its number.
        last = next((part for part in parts if part.isdigit()), last)
    if "//" in code and len(parts) == 2 and last.isdigit() and not parent:
        if (without_stage(code) != code and len(last) > 5) or (system in (*ICD, "loinc") and len(last) > 5):
            return [Coding(CONCEPT, last)], ()
        if system in ("snomed", "rxnorm"):  # Their own codes are numbers too.
            return [Coding(system, last), Coding(CONCEPT, last)], ()
    return [coding(system, part) for part in (split_codes(last) if system in ICD else [last])], ()


def _named(source: str, code: str, items: Sequence[str], description: str | None, codings: Sequence[Coding]) -> Meaning:
    """The token, with the hospital's own name for the item as a coding."""
    titled = next((one for one in codings if one.system in TITLES and one.code != "UNK"), None)
    if source == "other" or not items:
        return Meaning(source, description or code.replace("//", " "), (Coding("", code),))
    own = (Coding("", items[0] if source in ("medications", "labs") else items[-1]), Coding("", code))
    if source == "medications":
        numbered = items[0].isdigit() or not re.search(r"[^\W\d]{3}", items[0])
        mapped = items[0] != "UNK" and bool(description or not numbered)
        return Meaning(source, description if description and numbered else items[0], own, mapped=mapped)
    if source == "labs":  # Descriptions repeat across fluids, so the item stays in the name.
        name = f"{description} ({items[0]})" if description else " ".join(item for item in items if item != "UNK")
        unit = "//".join(item for item in items[1:] if item != "UNK").lower()
        return Meaning(source, name or code, own, mapped=bool(description), unit=unit)
    if titled is not None:
        return Meaning(source, description or icd_title(titled), own, mapped=is_icd(titled) or has_title(titled))
    by_id = bool(codings) and codings[0].system == CONCEPT
    token = description or (f"concept {codings[0].code}" if by_id else " ".join(items))
    return Meaning(source, token, own, mapped=bool(description), verbatim=not codings)
