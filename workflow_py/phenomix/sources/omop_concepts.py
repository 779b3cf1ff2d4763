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
    icd_title,
    is_code,
    is_icd,
    split_codes,
    stray_icd,
    system_name,
    token_of_code,
)
from phenomix.sources.extract import Code, Meaning, doubt_in, doubted, is_diagnosis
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
MAY_HOLD_DIAGNOSES = ("procedures", "labs", "observations")  # A row goes to the table of its concept's domain.
# These chapters of ICD are themselves about histories, suspicions and screening: Z82.4 is a family history.
CIRCUMSTANCES = {"icd9": ("V",), "icd10": ("Z", "O", "P")}


class Row(NamedTuple):
    """The columns that tell what a row is about."""

    source: str
    concept: str | None
    origin: str | None  # The source concept.
    value: str | None  # The source value.
    answer: str | None = None  # The value as a concept.
    status: str | None = None  # A condition's status or an observation's qualifier, as a concept,
    status_text: str | None = None  # and as the source gave it.
    momentary: str | None = None  # The source concept again, if a condition starts and ends at one time of day.


class Concept(NamedTuple):
    name: str | None = None
    vocabulary: str | None = None
    code: str | None = None


def meanings(store: Store, codes: list[Code]) -> list[Meaning]:
    rows = [Row(*code) for code in codes]
    ids = {concept for row in rows for concept in (row.concept, row.origin, row.answer, row.status) if concept}
    concepts = defaultdict(Concept, {concept: Concept(name) for concept, name in NAMES.items()} | _concepts(store, ids))
    # No concept of ICD is standard, so a source concept that is the standard one too is not ICD.
    unstated = [
        row for row in rows if not concepts[row.origin].vocabulary and (not row.origin or row.origin != row.concept)
    ]
    guesses = guess_icd(
        {part for row in unstated if row.source == "diagnoses" for part in split_codes(row.value or "")}
    )
    readings = {row: _readings(row, guesses) for row in unstated if row.value}
    found = [_meaning(row, concepts, readings.get(row, [])) for row in rows]
    # A hospital's own concept that lasts only a moment comes from a flowsheet, where nobody made a diagnosis.
    charted = {row.momentary for row in rows if row.momentary and re.fullmatch(LOCAL_CONCEPT, row.momentary)}
    found = [each._replace(finding=row.origin in charted) for row, each in zip(rows, found, strict=True)]
    without_icd = [
        row.concept if is_diagnosis(each) and not any(map(is_icd, each.codings)) else None
        for row, each in zip(rows, found, strict=True)
    ]
    mapped_from = _icd_mapped_to(store, {concept for concept in without_icd if concept})
    return [
        each._replace(candidates=mapped_from[concept]) if concept in mapped_from and not each.candidates else each
        for concept, each in zip(without_icd, found, strict=True)
    ]


def _readings(row: Row, guesses: Mapping[str, tuple[Coding, ...]]) -> list[tuple[Coding, ...]]:
    """For each ICD code in a source value that names no system, what it may be."""
    if row.value is None or row.source not in ("diagnoses", *MAY_HOLD_DIAGNOSES):
        return []
    if row.source == "diagnoses":
        return [guesses[part] for part in split_codes(row.value) if part in guesses]
    stray = stray_icd(row.value)
    settled = tuple(one for one in stray if one.system not in ICD or one in guesses.get(row.value, stray))
    return [settled] if settled else []


def _meaning(row: Row, concepts: Mapping[str | None, Concept], readings: list[tuple[Coding, ...]]) -> Meaning:
    standard, origin = concepts[row.concept], concepts[row.origin]
    codings = [found[0] for found in readings if len(found) == 1]
    candidates = tuple(one for found in readings if len(found) > 1 for one in found)
    for vocabulary, code in ((origin.vocabulary, origin.code or row.value), (standard.vocabulary, standard.code)):
        codings += [coding(vocabulary, code)] if vocabulary and code else []
    icd = next((one for one in codings if one.system in ICD), None)
    codings += [Coding("", row.value)] if row.value else []
    codings += [Coding(CONCEPT, row.concept)] if row.concept else []
    token, verbatim = standard.name or origin.name or (icd_title(icd) if icd else None), False
    if token is None and row.value and (not row.concept or re.search(r"[^\W\d]{3}", row.value)):
        token, verbatim = token_of_code(row.value), not is_code(row.value)
    answer = concepts[row.answer].name or (f"concept {row.answer}" if row.answer else "")
    drg = any(one.system == "drg" for one in codings) or re.match(r"(?i)(\w+[ -]?)?drg(\b|[_\d])", row.value or "")
    meaning = Meaning(
        row.source,
        token or f"concept {row.concept or row.origin}",
        tuple(codings),
        candidates,
        mapped=row.concept is not None,
        from_diagnoses=bool(drg),
        verbatim=verbatim,
        result=answer,
    )
    if row.source == "diagnoses":
        meaning = doubted(meaning, doubt_in(concepts[row.status].name, row.status_text))
    return _in_context(meaning, row, concepts) if row.source in ("diagnoses", "observations") else meaning


def _in_context(meaning: Meaning, row: Row, concepts: Mapping[str | None, Concept]) -> Meaning:
    """A family history or a suspicion is filed under a concept that says so, often with the disease's own code."""
    name, status, answer = (concepts[concept].name for concept in (row.concept, row.status, row.answer))
    diseases = [
        one
        for one in (*meaning.codings, *meaning.candidates)
        if one.system in ICD and not one.code.startswith(CIRCUMSTANCES[one.system])
    ]
    if row.source == "observations" and (doubt := doubt_in(status, row.status_text, answer if diseases else None)):
        return doubted(meaning, doubt)
    # The name of a disease may hold such a word too, as does "probable Alzheimer's disease".
    wraps = row.source == "observations" or re.match(r"(?i)family history|fh:|suspected|no history", name or "")
    if wraps and doubt_in(name) and (diseases or row.origin not in (None, row.concept)):
        if not diseases and any(one.system in ICD for one in meaning.codings):
            return meaning
        # What remains true is the standard concept itself.
        own = tuple(one for one in meaning.codings if one.system == CONCEPT)
        token = f"{meaning.token} {icd_title(diseases[0])}" if diseases and not meaning.result else meaning.token
        return meaning._replace(token=token, codings=own, candidates=(), affirmed=row.source != "diagnoses")
    if (
        diseases
        and row.answer
        and row.source == "observations"
        and not re.search(r"(?i)history|problem|diagnos", name or "")
    ):
        others = tuple(one for one in meaning.codings if one.system == CONCEPT)  # Some context that we cannot read.
        return meaning._replace(codings=others, candidates=(*diseases, Coding("", "")))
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


def _icd_mapped_to(store: Store, standard: set[str]) -> dict[str, tuple[Coding, ...]]:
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
    listed = (
        lists[~lists["system"].isin(list(TITLES))].astype({"code": object, "system": object}).reset_index(names="row")
    )
    coded = listed[~listed["system"].isin(["", CONCEPT])]
    known = _rows(store, "concept", ["concept_code", "concept_id", "vocabulary_id"], [], set(coded["code"])).astype(
        object
    )
    known = known.assign(
        code=known["concept_code"], system=known["vocabulary_id"].fillna("").map(system_name).astype(object)
    )
    # Without a system, a number that is short enough for ICD-9 is not taken for a concept's id.
    by_id = listed[(listed["system"] == CONCEPT) | ((listed["system"] == "") & listed["code"].str.fullmatch(r"\d{6,}"))]
    ancestors = pd.concat([by_id.assign(concept_id=by_id["code"]), coded.merge(known, on=["code", "system"])])
    columns = ["ancestor_concept_id", "descendant_concept_id"]
    links = _rows(store, "concept_ancestor", columns, [], set(ancestors["concept_id"])).astype(object)
    below = ancestors.merge(links, left_on="concept_id", right_on="ancestor_concept_id")
    below = below.assign(code=below["descendant_concept_id"], system=CONCEPT).set_index("row")[lists.columns]
    expanded = pd.concat([lists, below])
    expanded.attrs = lists.attrs
    return expanded
