"""What the concepts and source values of an OMOP row mean, by as much of the vocabulary as the extract has."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pandas as pd

from phenomix.records.code_systems import (
    CONCEPT,
    ICD,
    TITLES,
    Coding,
    coding,
    guess_icd,
    has_dot,
    icd_title,
    is_code,
    is_icd,
    split_codes,
    stray_icd,
    system_name,
    token_of_code,
)
from phenomix.sources.extract import Code, Meaning, doubt_in, doubted, is_diagnosis, sorted_readings
from phenomix.sources.tables import Store, find, raw_table

# The concepts whose names decide something, for an extract that comes without them.
NAMES = {
    "4167217": "Family history of clinical finding",
    "4210989": "Family history with explicit context",
    "4219847": "Disease suspected",
    "1340204": "History of event",
    "4214956": "History of clinical finding in subject",
    "32899": "Preliminary diagnosis",
    **dict.fromkeys(("9191", "45884084"), "Positive"),
    **dict.fromkeys(("9189", "45878583"), "Negative"),
    **dict.fromkeys(("4126681", "45877985"), "Detected"),
    **dict.fromkeys(("9190", "45880296"), "Not detected"),
}
LOCAL_CONCEPT = r"2\d{9}"  # OMOP leaves the ids above two billion to each site.
# These chapters of ICD are themselves about histories, suspicions and screening: Z82.4 is a family history.
CIRCUMSTANCES = {"icd9": ("V",), "icd10": ("Z", "O", "P")}
CONTEXTS = r"(?i)family history|fh:|suspected|no history"
OWN_HISTORY = r"(?i)history|problem|diagnos"
DRG = r"(?i)(\w+[ -]?)?drg(\b|[_\d])"  # As a source value.


class Row(NamedTuple):
    """The columns that tell what a row is about."""

    source: str
    concept: str | None
    origin: str | None  # The source concept.
    value: str | None  # The source value.
    answer: str | None = None  # The value as a concept,
    answer_doubt: str | None = None  # and any words of doubt in the value as text.
    status: str | None = None  # A condition's status or an observation's qualifier, as a concept,
    status_text: str | None = None  # and as the source gave it.
    momentary: str | None = None  # The source concept again, if a condition starts and ends at one time of day.


class Concept(NamedTuple):
    name: str | None = None
    vocabulary: str | None = None
    code: str | None = None


Concepts = Mapping[str | None, Concept]


def meanings(store: Store, codes: list[Code]) -> list[Meaning]:
    rows = [Row(*code) for code in codes]
    ids = {concept for row in rows for concept in (row.concept, row.origin, row.answer, row.status) if concept}
    concepts = defaultdict(Concept, {concept: Concept(name) for concept, name in NAMES.items()} | _concepts(store, ids))
    readings = _icd_in_source_values(rows, concepts)
    # A hospital's own concept that lasts only a moment comes from a flowsheet, where nobody made a diagnosis.
    charted = {row.momentary for row in rows if row.momentary and re.fullmatch(LOCAL_CONCEPT, row.momentary)}
    found = [
        _in_context(_meaning(row, concepts, readings.get(row, []), row.origin in charted), row, concepts)
        for row in rows
    ]
    without_icd = [
        position
        for position, meaning in enumerate(found)
        if is_diagnosis(meaning) and not meaning.candidates and not any(map(is_icd, meaning.codings))
    ]
    mapped_from = _icd_mapped_to(store, {rows[position].concept or "" for position in without_icd} - {""})
    for position in without_icd:
        found[position] = found[position]._replace(candidates=mapped_from.get(rows[position].concept, ()))
    return found


def _icd_in_source_values(rows: list[Row], concepts: Concepts) -> dict[Row, list[tuple[Coding, ...]]]:
    """For each ICD code in a source value whose vocabulary is unknown, what it may be."""
    # No concept of ICD is standard, so a source concept that is the standard one too is not ICD.
    values = {
        row: row.value
        for row in rows
        if row.value and not concepts[row.origin].vocabulary and (row.origin is None or row.origin != row.concept)
    }
    parts = {row: split_codes(value) for row, value in values.items() if row.source == "diagnoses"}
    guesses = guess_icd({part for codes in parts.values() for part in codes})
    readings = {row: [guesses[part] for part in codes if part in guesses] for row, codes in parts.items()}
    for row, value in values.items():
        if row.source != "diagnoses" and (row.source != "medications" or has_dot(value)):  # D50 is dextrose.
            stray = stray_icd(value)
            readings[row] = [tuple(one for one in stray if not one.system or one in guesses.get(value, stray))]
    return readings


def _meaning(row: Row, concepts: Concepts, readings: list[tuple[Coding, ...]], finding: bool) -> Meaning:
    standard, origin = concepts[row.concept], concepts[row.origin]
    codings, candidates = sorted_readings(readings)
    for vocabulary, code in ((origin.vocabulary, origin.code or row.value), (standard.vocabulary, standard.code)):
        if vocabulary and code:
            codings.append(coding(vocabulary, code))
    icd = next((one for one in codings if one.system in ICD), None)
    codings += [Coding(system, code) for system, code in (("", row.value), (CONCEPT, row.concept)) if code]
    token, verbatim = standard.name or origin.name or (icd_title(icd) if icd else None), False
    if token is None and row.value and (not row.concept or re.search(r"[^\W\d]{3}", row.value)):
        token, verbatim = token_of_code(row.value), not is_code(row.value)
    return Meaning(
        row.source,
        token or f"concept {row.concept or row.origin}",
        tuple(codings),
        candidates,
        mapped=row.concept is not None,
        finding=finding,
        from_diagnoses=any(one.system == "drg" for one in codings) or bool(re.match(DRG, row.value or "")),
        verbatim=verbatim,
        result=concepts[row.answer].name or (f"concept {row.answer}" if row.answer else ""),
    )


def _in_context(meaning: Meaning, row: Row, concepts: Concepts) -> Meaning:
    """A family history or a suspicion often comes with the disease's own code, which then must not count."""
    name, status, answer = (concepts[concept].name or "" for concept in (row.concept, row.status, row.answer))
    icd = [one for one in (*meaning.codings, *meaning.candidates) if one.system in ICD]
    diseases = [one for one in icd if not one.code.startswith(CIRCUMSTANCES[one.system])]
    if doubt := doubt_in(status, row.status_text, *((answer, row.answer_doubt) if diseases else ())):
        return doubted(meaning, doubt)
    if icd and not diseases:
        return meaning
    standard = tuple(one for one in meaning.codings if one.code in (row.concept, concepts[row.concept].code))
    # Outside the observations such a word may be part of a disease's name, as in "probable Alzheimer's disease".
    if doubt_in(name) if row.source == "observations" else re.match(CONTEXTS, name):
        if not diseases and not row.answer:
            return meaning._replace(finding=True)
        token = meaning.token if row.answer else f"{meaning.token} {icd_title(diseases[0])}"
        return meaning._replace(token=token, codings=standard, candidates=(), finding=True)
    if row.source == "observations" and diseases and row.answer and not re.search(OWN_HISTORY, name):
        # The disease is the value of a concept that we cannot read, so it may be the patient's or not.
        return meaning._replace(codings=standard, candidates=(*diseases, Coding("", "")))
    return meaning


def _concepts(store: Store, ids: Collection[str]) -> dict[str | None, Concept]:
    table = _rows(store, "concept", ["concept_id", "concept_name"], ["vocabulary_id", "concept_code"], ids)
    table = table.sort_values(list(table.columns), na_position="first")  # Of two rows, the same counts in any order.
    return {concept: Concept(*about) for concept, *about in table.astype(object).where(table.notna(), None).to_numpy()}


def _rows(store: Store, name: str, required: list[str], optional: list[str], values: Collection[str]) -> pd.DataFrame:
    """The rows of a vocabulary table, which has millions, whose first column holds one of `values`."""
    parts = find(store, name)
    if not parts or not values:
        return pd.DataFrame(columns=[*required, *optional], dtype=object)
    return raw_table(parts, required, optional, among=(required[0], values))


def _icd_mapped_to(store: Store, standard: set[str]) -> dict[str | None, tuple[Coding, ...]]:
    """The ICD codes that the vocabulary maps to each of these concepts."""
    links = _rows(store, "concept_relationship", ["concept_id_2", "concept_id_1", "relationship_id"], [], standard)
    links = links[links["relationship_id"] == "Maps to"]
    concepts, found = _concepts(store, set(links["concept_id_1"])), defaultdict(set)
    for target, origin in links[["concept_id_2", "concept_id_1"]].to_numpy():
        _, vocabulary, code = concepts.get(origin, Concept())
        if code and is_icd(one := coding(vocabulary, code)):
            found[target].add(one)
    return {concept: tuple(sorted(codings)) for concept, codings in found.items()}


def with_descendants(store: Store, lists: pd.DataFrame) -> pd.DataFrame:
    """Code lists with a further row for each concept under one of theirs. It has the number of the row it is from."""
    if not find(store, "concept_ancestor"):
        return lists
    listed = lists[~lists["system"].isin(list(TITLES))].astype(object).reset_index(names="row")
    # Without a system, a number that is short enough for ICD-9 is not taken for a concept's id.
    is_id = (listed["system"] == CONCEPT) | ((listed["system"] == "") & listed["code"].str.fullmatch(r"\d{6,}"))
    by_id, by_code = (
        listed[is_id].assign(concept_id=listed["code"][is_id]),
        listed[~listed["system"].isin(["", CONCEPT])],
    )
    known = _rows(store, "concept", ["concept_code", "concept_id", "vocabulary_id"], [], set(by_code["code"]))
    known = known.assign(code=known["concept_code"], system=known["vocabulary_id"].fillna("").map(system_name))
    ancestors = pd.concat([by_id, by_code.merge(known.astype(object), on=["code", "system"])])
    columns = ["ancestor_concept_id", "descendant_concept_id"]
    links = _rows(store, "concept_ancestor", columns, [], set(ancestors["concept_id"])).astype(object)
    below = ancestors.merge(links, left_on="concept_id", right_on="ancestor_concept_id").set_index("row")
    below = below.assign(code=below["descendant_concept_id"], system=CONCEPT)
    expanded = pd.concat([lists, below[lists.columns]]).astype({"exact": bool})
    expanded.attrs = lists.attrs
    return expanded
