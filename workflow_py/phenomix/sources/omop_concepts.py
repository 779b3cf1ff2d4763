"""What the concepts and source values of an OMOP row mean, by as much of the vocabulary as the extract has."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pandas as pd

from phenomix.records.code_systems import (
    CONCEPT,
    GROUPING,
    ICD,
    NOT_DIAGNOSES,
    OPCS_SHAPE,
    TITLES,
    Coding,
    all_shaped,
    as_procedure,
    coding,
    guess_icd,
    has_dot,
    icd_title,
    is_code,
    is_icd,
    self_described,
    split_codes,
    stray_icd,
    system_name,
    token_of_code,
)
from phenomix.sources.doubts import doubt_in
from phenomix.sources.extract import Code, Meaning, doubted, is_diagnosis, sorted_readings, uncertain
from phenomix.sources.tables import Store, find, raw_table

log = logging.getLogger(__name__)

# The concepts whose names decide something, for an extract that comes without them.
NAMES = {
    "4167217": "Family history of clinical finding",
    "4210989": "Family history with explicit context",
    "4219847": "Disease suspected",
    "1340204": "History of event",
    "4214956": "History of clinical finding in subject",
    **dict.fromkeys(("32899", "4033240"), "Preliminary diagnosis"),
    "32892": "Condition to be diagnosed by procedure",
    **dict.fromkeys(("9191", "45884084"), "Positive"),
    **dict.fromkeys(("9189", "45878583"), "Negative"),
    **dict.fromkeys(("4126681", "45877985"), "Detected"),
    **dict.fromkeys(("9190", "45880296"), "Not detected"),
}
LOCAL_CONCEPT = r"2\d{9}"  # OMOP leaves the ids above two billion to each site.
# These chapters of ICD are themselves about histories, suspicions and screening: Z82.4 is a family history.
CIRCUMSTANCES = {"icd9": ("V",), "icd10": ("Z", "O", "P")}
CONTEXTS = r"(?i)(no )?family history|fh:|suspected|no history|at risk|[mp]aternal history|.*(excluded|ruled out)$"
OWN_HISTORY = r"(?i)history|problem|diagnos"
FLOWSHEET = r"(?i)chart|flow|meas|monitor|vital"  # In the name of a vocabulary.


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
    rows = [Row(source, None if concept == "0" else concept, *rest) for source, concept, *rest in codes]
    ids = {concept for row in rows for concept in (row.concept, row.origin, row.answer, row.status) if concept}
    concepts = defaultdict(Concept, {concept: Concept(name) for concept, name in NAMES.items()} | _concepts(store, ids))
    readings = _icd_in_source_values(rows, concepts)
    # A concept of a hospital's flowsheets that lasts only a moment was charted, and nobody made a diagnosis.
    local = {row.momentary for row in rows if row.momentary and re.fullmatch(LOCAL_CONCEPT, row.momentary)}
    charted = {concept for concept in local if re.search(FLOWSHEET, concepts[concept].vocabulary or "")}
    plain = [_meaning(row, concepts, readings.get(row, []), row.origin in charted) for row in rows]
    diagnosed = {
        one.code
        for row, meaning in zip(rows, plain, strict=True)
        if row.source == "diagnoses" and not doubt_in(meaning.token)
        for one in meaning.codings
    }
    found = [_in_context(meaning, row, concepts, diagnosed) for row, meaning in zip(rows, plain, strict=True)]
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
    """For each code in a source value whose vocabulary is unknown, what it may be."""
    values = {row: row.value for row in rows if row.value and _may_be_icd(row, concepts)}
    parts = {row: split_codes(value) for row, value in values.items() if row.source == "diagnoses"}
    guesses = guess_icd({part for codes in parts.values() for part in codes})
    # Much of ICD's chapter Z belongs among the procedures, so it tells nothing of the other codes there.
    procedures = {value for row, value in values.items() if row.source == "procedures" and not value.startswith("Z")}
    in_opcs = all_shaped(OPCS_SHAPE, procedures)

    def stray(code: str, source: str) -> tuple[Coding, ...]:
        if source == "medications" and not has_dot(code):  # D50 is dextrose.
            return ()
        readings = stray_icd(code)
        readings = tuple(one for one in readings if not one.system or one in guesses.get(code, readings))
        return (*readings, Coding("opcs", code)) if readings and in_opcs and source == "procedures" else readings

    def read(row: Row, value: str) -> list[tuple[Coding, ...]]:
        if (named := self_described(value)) and re.search(r"\d", named.code):
            return [(as_procedure(named) if row.source == "procedures" and "." not in value else named,)]
        if row.source == "diagnoses":
            return [guesses[part] for part in parts[row] if part in guesses]
        titled = re.match(r"([A-Z]\d\d\.\w+)[ :|-]+[^\W\d]{2}", value)  # Such as "I50.9 Heart failure".
        return [stray(code, row.source) for code in ([titled[1]] if titled else split_codes(value))]

    return {row: read(row, value) for row, value in values.items()}


def _may_be_icd(row: Row, concepts: Concepts) -> bool:
    if concepts[row.origin].vocabulary or (row.origin and row.origin == row.concept):  # No concept of ICD is standard.
        return False
    # A number such as 250.5 beside a concept of LOINC is a lab's own code, or its result.
    of_diagnoses = system_name(concepts[row.concept].vocabulary) not in NOT_DIAGNOSES
    return of_diagnoses or not (row.value or "")[:1].isdigit()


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
    if token is None and (row.concept or row.origin):
        token = f"concept {row.concept or row.origin}"
    return Meaning(
        row.source,
        token or "",
        tuple(codings),
        candidates,
        mapped=row.concept is not None,
        finding=finding,
        from_diagnoses=_is_grouping(row, concepts),
        verbatim=verbatim,
        result=concepts[row.answer].name or (f"concept {row.answer}" if row.answer else ""),
    )


def _is_grouping(row: Row, concepts: Concepts) -> bool:
    """Whether the row is a DRG or the like, as its concept or as its value."""
    about = [concepts[concept] for concept in (row.concept, row.origin, row.answer)]
    value = None if (row.value or "").isalpha() and row.source == "diagnoses" else row.value  # HCC is a cancer too.
    names = [value, about[0].name, *(system_name(concept.vocabulary) for concept in about)]
    return any(re.match(GROUPING, name) for name in names if name)


def _in_context(meaning: Meaning, row: Row, concepts: Concepts, diagnosed: Collection[str]) -> Meaning:
    """A family history or a suspicion often comes with the disease's own code, which then must not count.

    `diagnosed` has the codes that are known to be diseases because the extract has them among its diagnoses.
    """
    name, status, answer = (concepts[concept].name or "" for concept in (row.concept, row.status, row.answer))
    icd = [one for one in (*meaning.codings, *meaning.candidates) if one.system in ICD]
    diseases = [one for one in icd if not one.code.startswith(CIRCUMSTANCES[one.system])]
    is_disease = diseases or (row.source != "labs" and any(one.code in diagnosed for one in meaning.codings))
    if doubt := doubt_in(status, row.status_text, *((answer, row.answer_doubt) if is_disease else ())):
        return doubted(meaning, doubt)
    if icd and not diseases:
        return meaning
    standard = tuple(one for one in meaning.codings if one.code in (row.concept, concepts[row.concept].code))
    # Outside the observations such a word may be part of a disease's name, as in "probable Alzheimer's disease".
    if doubt_in(name) if row.source == "observations" else re.match(CONTEXTS, name):
        if not diseases and not row.answer:
            return meaning._replace(codings=_but_diseases(meaning, concepts[row.origin], diagnosed), finding=True)
        token = meaning.token if row.answer else f"{meaning.token} {icd_title(diseases[0])}"
        return meaning._replace(token=token, codings=standard, candidates=(), finding=True)
    if row.source == "observations" and diseases and row.answer and not re.search(OWN_HISTORY, name):
        # The disease is the value of a concept that we cannot read, so it may be the patient's or not.
        return uncertain(meaning, [one for one in meaning.codings if one not in standard])
    if (diseases or (row.concept and is_disease)) and not doubt_in(name, concepts[row.origin].name):
        return _by_wording(meaning, row.value or "")
    return meaning


def _but_diseases(meaning: Meaning, origin: Concept, diagnosed: Collection[str]) -> tuple[Coding, ...]:
    """The codings of a family history or a suspicion, without those that stand for the disease itself."""
    disease = origin.code if system_name(origin.vocabulary) == "snomed" and not doubt_in(origin.name) else None
    return tuple(one for one in meaning.codings if one.code != disease and one.code not in diagnosed)


def _by_wording(meaning: Meaning, value: str) -> Meaning:
    """Text such as "r/o CHF" is often mapped to the disease. In "CHF, possible sepsis" the doubt may be another's."""
    if doubt := doubt_in(" ".join(value.split()[:2])):
        return doubted(meaning, doubt)
    return uncertain(meaning, meaning.codings) if doubt_in(value) else meaning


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
        if lists["system"].isin([CONCEPT, "snomed"]).any():
            log.warning("There is no concept_ancestor, so the listed concepts do not take in their descendants.")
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
