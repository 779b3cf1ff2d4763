"""Conditions defined by codes: which codes make a case, and which leave it open whether a patient is a control."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.io.errors import InputError
from phenomix.io.tables import key, name_of
from phenomix.records.ccs import ccs_groups, ccs_names, chapter_groups
from phenomix.records.code_lists import icd_entries, match_codings
from phenomix.records.code_systems import (
    CASE_SENSITIVE,
    CONCEPT,
    FREE_TEXT,
    ICD,
    NAMES,
    NOT_DIAGNOSES,
    Coding,
    is_code,
    is_icd,
)
from phenomix.records.conditions import CONDITIONS
from phenomix.sources.extract import UNKNOWN, Meaning, is_diagnosis

log = logging.getLogger(__name__)

STANDARD = (CONCEPT, "snomed")  # Systems whose codes several ICD codes map to.
LOCAL = "local"  # Any system of codes that we do not know.
OF_DIAGNOSES = ("", "diagnoses")  # The sources of a list's rows that define a condition by its diagnoses.


@dataclass(frozen=True)
class Definitions:
    """Each matrix is true or false, with a row for each code and a column for each of `names`."""

    names: list[str]
    certain: sparse.csr_array  # The code makes a case.
    possible: sparse.csr_array  # It does, or it is too vague to tell.
    vocabularies: list[frozenset[str]]  # The systems of each one's diagnoses, if it is about diagnoses.

    def joined(self, other: "Definitions") -> "Definitions":
        certain = sparse.hstack([self.certain, other.certain], format="csr")
        possible = sparse.hstack([self.possible, other.possible], format="csr")
        return Definitions(self.names + other.names, certain, possible, self.vocabularies + other.vocabularies)


def ccs_numbers(names: Sequence[str | int]) -> dict[str, int]:
    """The CCS numbers of groups given by name or number."""
    titles = ccs_names() | {group: name for name, group in CONDITIONS.items()}
    known = {key(name): group for group, title in [*ccs_names().items(), *titles.items()] for name in (group, title)}
    if unknown := [name for name in names if key(name) not in known]:
        raise InputError(f"There is no CCS group {unknown[0]!r}. Give a single-level diagnosis group's number or name.")
    return {titles[known[key(name)]]: known[key(name)] for name in names}


def with_synonyms(meanings: Sequence[Meaning]) -> list[Meaning]:
    """A diagnosis without an ICD code is one of those that other records file under its standard concept."""
    filed: dict[Coding, set[Coding]] = defaultdict(set)
    for meaning in meanings:
        if meaning.source == "diagnoses":
            for one in meaning.codings:
                if one.system in STANDARD:
                    filed[one].update(filter(is_icd, meaning.codings))

    # A combination code is filed under the concept of each of its parts, and one part does not make the whole.
    n_concepts = Counter((one.system, icd) for one, codes in filed.items() for icd in codes)
    for one, codes in filed.items():
        if codes:
            filed[one] = {icd for icd in codes if n_concepts[one.system, icd] == 1} or {*codes, UNKNOWN}

    def completed(meaning: Meaning) -> Meaning:
        if not is_diagnosis(meaning) or any(map(is_icd, meaning.codings)):
            return meaning
        synonyms = {synonym for one in meaning.codings for synonym in filed.get(one, ())}
        return meaning._replace(candidates=tuple(sorted({*meaning.candidates, *synonyms})))

    return list(map(completed, meanings))


def vocabularies_of(meaning: Meaning) -> set[str]:
    """The systems in which a diagnosis can be looked up."""
    systems = {_vocabulary(*one) for one in meaning.codings if one.system not in ICD}
    if any(map(_possible_groups, (*meaning.codings, *meaning.candidates))):
        return {*systems, *ICD} - {LOCAL, FREE_TEXT}
    return systems


def _vocabulary(system: str, code: str) -> str:
    return system if system in NAMES else LOCAL if is_code(code) else FREE_TEXT


def define(meanings: Sequence[Meaning], groups: dict[str, int], lists: pd.DataFrame | None) -> Definitions:
    """The definitions by CCS groups and by code lists, with a row for each of `meanings`."""
    counted = [meaning if meaning.affirmed and meaning.dropped is None else Meaning("", "") for meaning in meanings]
    numbers: dict[Hashable, int] = {}
    own = _incidence(([(each.source, *one) for one in each.codings] for each in counted), numbers)
    candidates = _incidence(([(each.source, *one) for one in each.candidates] for each in counted), numbers)
    own.resize(candidates.shape)
    codings = pd.DataFrame(list(numbers), columns=["source", "system", "code"], dtype=object)
    by_coding = _by_ccs(groups, codings)
    by_coding = by_coding if lists is None else by_coding.joined(_by_lists(lists, codings))
    # Candidates make a case if one of them does and none speaks against it.
    agreeing = candidates @ by_coding.possible
    agreeing.data = agreeing.data == np.repeat(np.diff(candidates.indptr), np.diff(agreeing.indptr))
    certain = own @ by_coding.certain + (candidates @ by_coding.certain) * agreeing
    possible = (own + candidates) @ by_coding.possible
    return Definitions(by_coding.names, certain > 0, possible > 0, by_coding.vocabularies)


def leaking_codes(meanings: Sequence[Meaning], definitions: Definitions) -> sparse.csr_array:
    """The codes that would give each label away: its own, those of the same name or concept, and DRGs."""
    keys = _incidence(([each.token, *(one for one in each.codings if one.system in STANDARD)] for each in meanings), {})
    alike = keys @ (keys.T @ definitions.possible)
    derived = outer([each.from_diagnoses for each in meanings], [bool(each) for each in definitions.vocabularies])
    return (alike + derived) > 0


def outer(rows: Sequence[bool] | np.ndarray, columns: Sequence[bool] | np.ndarray) -> sparse.csr_array:
    """A matrix that is true where both the row and the column are."""
    return sparse.csr_array(np.array(rows, bool)[:, None]) @ sparse.csr_array(np.array(columns, bool)[None, :])


def _incidence(rows: Iterable[Collection[Hashable]], numbers: dict[Hashable, int]) -> sparse.csr_array:
    """1 where a row holds a key. `numbers` gives the keys' columns, and takes in those that are new."""
    columns = [{numbers.setdefault(key, len(numbers)) for key in row} for row in rows]
    starts = np.cumsum([0, *map(len, columns)])
    indices = np.array([column for row in columns for column in row], dtype=np.int64)
    return sparse.csr_array((np.ones(len(indices), np.int32), indices, starts), shape=(len(columns), len(numbers)))


def _possible_groups(one: Coding) -> Collection[int]:
    if not is_icd(one):
        return ()
    return ccs_groups(*one) or chapter_groups(one.code[0])


def _by_ccs(groups: dict[str, int], codings: pd.DataFrame) -> Definitions:
    pairs = list(map(Coding._make, codings[["system", "code"]].to_numpy())) if groups else []
    columns: dict[Hashable, int] = {group: column for column, group in enumerate(groups.values())}
    sure = [found if is_icd(one) and len(found := ccs_groups(*one)) == 1 else () for one in pairs]
    certain, possible = (
        _incidence(([group for group in found if group in columns] for found in rows), columns)
        for rows in (sure, map(_possible_groups, pairs))
    )
    for matrix in (certain, possible):
        matrix.resize((len(codings), len(groups)))
    return Definitions(list(groups), certain, possible, [frozenset(ICD)] * len(groups))


def _by_lists(lists: pd.DataFrame, codings: pd.DataFrame) -> Definitions:
    column, names = pd.factorize(lists["condition"], sort=True)
    lists = lists.assign(column=column)
    pairs = match_codings(lists, codings)
    pairs = pairs.join(codings, on="coding").assign(column=column[pairs["entry"]])
    certain, possible = (
        sparse.csr_array((np.ones(len(part), np.int32), (part["coding"], part["column"])), (len(codings), len(names)))
        for part in (pairs[pairs["certain"]], pairs)
    )
    unused = lists.index[~lists["exact"]].difference(lists.index[pairs["entry"]])
    if len(unused):
        log.warning("%s: %d codes match no record, the first in row %d.", name_of(lists), len(unused), unused[0])
    icd = icd_entries(lists[lists["source"].isin([*OF_DIAGNOSES, "observations"])]).query("system in @ICD")
    possible = (possible + _in_other_version(icd, codings, len(names))) > 0
    return Definitions(list(names), certain, possible.astype(np.int32), _vocabularies(lists, icd, pairs, len(names)))


def _in_other_version(icd: pd.DataFrame, codings: pd.DataFrame, n_conditions: int) -> sparse.csr_array:
    """A list in one version of ICD cannot rule out a code of the other that is in the same CCS group as its own."""
    lone = icd[icd.groupby("column")["system"].transform("nunique") == 1]
    listed: list[set[Hashable]] = [set() for _ in range(n_conditions)]
    for column, system, code in lone[["column", "system", "code"]].to_numpy():
        other = ICD[system == ICD[0]]
        listed[column].update((other, group) for group in ccs_groups(system, code))
    numbers: dict[Hashable, int] = {}
    conditions = _incidence(listed, numbers)
    pairs = map(Coding._make, codings[["system", "code"]].to_numpy())
    held = ({(one.system, group) for group in _possible_groups(one)} & numbers.keys() for one in pairs)
    return _incidence(held, numbers) @ conditions.T


def _vocabularies(
    lists: pd.DataFrame, icd: pd.DataFrame, pairs: pd.DataFrame, n_conditions: int
) -> list[frozenset[str]]:
    """The systems that each condition's diagnoses are listed in, or were found in."""
    systems: list[set[str]] = [set() for _ in range(n_conditions)]
    for column in icd["column"].unique():
        systems[column].update(ICD)
    pairs = pairs[~pairs["system"].isin(ICD) & ~lists.index[pairs["entry"]].isin(icd.index)]
    among_diagnoses = pairs["source"].isin(["diagnoses", "other"])
    # Concepts or local codes that were found only among drugs, say, are no diagnoses.
    elsewhere = set(pairs.loc[~among_diagnoses, "column"]) - set(pairs.loc[among_diagnoses, "column"])
    rows = lists[lists["source"].isin(OF_DIAGNOSES) & ~lists["column"].isin(elsewhere) & ~lists.index.isin(icd.index)]
    for column, system, code in rows.loc[~rows["system"].isin(NOT_DIAGNOSES), ["column", "system", "code"]].to_numpy():
        systems[column].add(_vocabulary(system, code))
        if system in CASE_SENSITIVE:  # Extracts seldom say that their codes are Read's.
            systems[column].update((LOCAL, FREE_TEXT))
        if not system and code.isdigit():
            systems[column].update(STANDARD)
    # Of the ways in which the records spell one listed code, a system that we know says the most.
    found = pairs[among_diagnoses & lists.index[pairs["entry"]].isin(rows.index)]
    found = found.sort_values("system", key=lambda names: ~names.isin(list(NAMES))).drop_duplicates("entry")
    found = found[~found["system"].isin(NOT_DIAGNOSES)]
    for column, system, code in found[["column", "system", "code"]].to_numpy():
        systems[column].add(_vocabulary(system, code))
    return list(map(frozenset, systems))
