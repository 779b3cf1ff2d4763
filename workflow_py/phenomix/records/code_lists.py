"""Lists of the codes that define conditions: a user's own, or a published map of phecodes."""

import re

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key, name_of, read_table, refuse
from phenomix.records.ccs import CATEGORY, ccs_map, family, nearest_category
from phenomix.records.code_systems import (
    CASE_SENSITIVE,
    CONCEPT,
    FREE_TEXT,
    ICD,
    ICD_PROCEDURES,
    NAMES,
    TITLES,
    Coding,
    bare,
    coding,
    guess_icd,
    icd_readings,
    self_described,
    system_name,
)
from phenomix.records.events import SEPARATOR
from phenomix.records.labels import one_spelling
from phenomix.records.phecodes import phecode_lists

COLUMNS = ["condition", "code", "system", "source", "exact"]
OTHER_SOURCES = ("notes", "labs", "medications", "procedures", "visits", "demographics")  # Not of diagnoses.


def read_code_lists(source: Source) -> pd.DataFrame:
    """COLUMNS by row. `system` and `source` are "" where not given. An `exact` code does not take in those under it."""
    table = read_table(source)
    headers = set(map(key, table.columns))
    if table.empty:
        raise InputError(f"{name_of(source)} has no codes. Add a row for each condition and code.")
    if "phecode" in headers and "condition" not in headers:
        lists = phecode_lists(table)
    else:
        lists = _own_lists(read_table(source, ("condition", "code"), ("system", "source")))
    lists.attrs = table.attrs
    bar = lists["condition"].str.contains(SEPARATOR, regex=False)
    refuse(lists, bar, f"a condition's name cannot hold {SEPARATOR}. Use another sign.")
    return lists[COLUMNS]


def _own_lists(table: pd.DataFrame) -> pd.DataFrame:
    refuse(table, table["code"].isna(), "the code is blank. Fill it in or remove the row.")
    table = table.assign(condition=one_spelling(table, "condition"))
    table = table.reindex(columns=COLUMNS).astype(object).fillna("").assign(exact=False)
    table["source"] = table["source"].str.lower()
    table["system"] = table["system"].map(system_name).replace("icd", "")
    wild = table["system"].isin(["", *TITLES])
    table["code"] = table["code"].mask(wild, table["code"].str.replace(r"(?i)(\.x+|\.?[*%]+)$", "", regex=True))
    icd = table["system"].isin(["", *ICD]) & ~table["source"].isin(OTHER_SOURCES)
    short = icd & table["code"].str.fullmatch(r"\d{0,2}([.,]\d*)?")
    refuse(table, short, "the code is too short for ICD: it may have lost its leading zeros. Keep codes as text.")
    several = icd & table["code"].str.contains(r"[,;]|\w\s*[-–]\s*[A-Za-z]?\d\d")  # noqa: RUF001
    refuse(table, several, "give one code a row, with a point.")
    return table


def match_codes(lists: pd.DataFrame, codes: pd.DataFrame) -> pd.DataFrame:
    """Pairs of `row`, a position in `codes`, and a `condition` that it defines.

    `codes` has `source, token, code, system` and may have `concept_id`. Without a code, the token stands for it.
    """
    codes = codes.reindex(columns=["source", "token", "code", "system", "concept_id"]).astype(object).fillna("")
    stated = [_stated(token, code, system) for token, code, system in codes[["token", "code", "system"]].to_numpy()]
    of_diagnoses = ~codes["source"].isin(OTHER_SOURCES).to_numpy()
    guesses = guess_icd({code for (system, code), may in zip(stated, of_diagnoses, strict=True) if may and not system})
    found = []
    for row, (source, given, concept) in enumerate(codes[["source", "code", "concept_id"]].to_numpy()):
        readings = guesses.get(stated[row].code, ()) if of_diagnoses[row] and not stated[row].system else ()
        codings = [stated[row], *(readings if len(readings) == 1 else ()), *([(CONCEPT, concept)] if concept else [])]
        found += [(row, source, not given, *one) for one in codings if source != "notes"]
    codings_of = pd.DataFrame(found, columns=["row", "source", "folded", "system", "code"])
    pairs = match_codings(lists, codings_of).query("certain")
    rows, conditions = codings_of["row"].to_numpy()[pairs["coding"]], lists["condition"].to_numpy()[pairs["entry"]]
    matches = pd.DataFrame({"row": rows.astype(int), "condition": conditions})
    return matches.drop_duplicates().sort_values(["row", "condition"], ignore_index=True)


def _stated(token: str, code: str, system: str) -> Coding:
    """An event's coding. A token may name its system, as in icd10:i50.9."""
    if not code and (named := self_described(token)):
        return named
    return coding("" if system == FREE_TEXT else system, str(code or token))


def match_codings(lists: pd.DataFrame, codings: pd.DataFrame) -> pd.DataFrame:
    """Pairs of `coding` and `entry`, positions in the two tables. `codings` has `source, system, code`.

    A pair is not `certain` if the record is the vaguer of the two, as E11 is beside E11.2. Where a column `folded`
    is true, the code has lost its letter case.
    """
    entries = lists.assign(entry=np.arange(len(lists))).astype({"code": object, "system": object, "source": object})
    codings = codings.assign(coding=np.arange(len(codings)))
    hierarchical = codings["system"].isin(list(TITLES))
    pairs = pd.concat([_match_icd(entries, codings[hierarchical]), _match_others(entries, codings[~hierarchical])])
    pairs = pairs[["coding", "entry", "certain"]].astype({"coding": int, "entry": int, "certain": bool})
    wanted = entries["source"].to_numpy()[pairs["entry"]]
    return pairs[(wanted == "") | (wanted == codings["source"].to_numpy()[pairs["coding"]])].reset_index(drop=True)


def icd_entries(lists: pd.DataFrame) -> pd.DataFrame:
    """The rows that are ICD codes, made bare. One without a system stands once for each version that it fits."""
    stated = lists[lists["system"].isin(list(TITLES))]
    unstated = lists[lists["system"] == ""]
    systems = [_versions(code, source) for code, source in unstated[["code", "source"]].to_numpy()]
    procedures = stated[stated["source"] == "procedures"]
    procedures = procedures.assign(system=procedures["system"].map(ICD_PROCEDURES))
    versions = unstated.assign(system=pd.Series(systems, unstated.index, dtype=object)).explode("system")
    entries = pd.concat([stated, procedures, versions]).dropna(subset="system")
    spellings = {code: bare(code) for code in entries["code"].unique()}
    return entries.assign(code=entries["code"].map(spellings)).astype({"code": object, "system": object})


def _versions(code: str, source: str) -> list[str]:
    """The systems of ICD in which a listed code that names none is a code, or the start of some."""
    if source == "procedures":
        return list(ICD_PROCEDURES.values())
    if re.fullmatch(r"[A-Za-z]\d", code):  # Such as I5*.
        return [system for system in ICD if family(system, bare(code))]
    readings = [reading.system for reading in icd_readings(code)]
    also = [system for system in ICD if "." not in code and readings and family(system, bare(code))]
    return sorted({*readings, *also})


def _match_icd(entries: pd.DataFrame, codings: pd.DataFrame) -> pd.DataFrame:
    """Codes under a listed one, in a map, or above a listed one."""
    listed, on = icd_entries(entries), ["system", "code"]
    codings = codings[["coding", *on]].astype({"code": object, "system": object})
    lineages = _with_ancestors(codings)
    under = lineages.merge(listed[~listed["exact"]], on=on)
    in_both = listed["entry"][listed["entry"].duplicated() & listed["system"].isin(ICD)]
    unclear = entries["entry"].isin(set(in_both) & set(under["entry"]))
    refuse(entries, unclear, "the code is in both ICD-9 and ICD-10. Say which in a column 'system'.")
    above = codings.merge(_with_ancestors(listed[~listed["exact"]]).query("steps > 0"), on=on)
    mapped = _nearest_in_map(lineages, listed[listed["exact"]]).merge(listed[listed["exact"]], on=on)
    near = _near_map(codings[~codings["coding"].isin(mapped["coding"])], listed[listed["exact"]])
    return pd.concat([pd.concat([under, mapped]).assign(certain=True), pd.concat([above, near]).assign(certain=False)])


def _near_map(codings: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """A code that a map lacks and the US edition does not bill, such as WHO's I64, may be any of its category."""
    categories = [
        None if system not in ICD or code in ccs_map(system) else nearest_category(system, code)
        for system, code in codings[["system", "code"]].to_numpy()
    ]
    strange = codings.assign(code=pd.array(categories, object)).dropna()
    return strange.merge(listed.assign(code=listed["code"].str[:CATEGORY]), on=["system", "code"])


def _with_ancestors(table: pd.DataFrame) -> pd.DataFrame:
    """Each row again for every code above its own, with the number of `steps` up."""
    lengths = table["code"].map(len).to_numpy(dtype=int)
    rows = np.repeat(np.arange(len(table)), lengths)
    steps = np.arange(len(rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    codes = [code[: len(code) - step] for code, step in zip(table["code"].to_numpy()[rows], steps, strict=True)]
    return table.iloc[rows].assign(code=pd.array(codes, object), steps=steps)


def _nearest_in_map(lineages: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """A map lists every code, so only one that it cannot have known takes the place of its nearest ancestor.

    That is a code newer than the US edition that we know, or one below the depth to which the map goes there.
    """
    known = set(zip(listed["system"], listed["code"], strict=True))
    inner = {(system, code[:length]) for system, code in known for length in range(CATEGORY, len(code))}
    nearest, own = {}, ""
    for position, (number, system, code, steps) in enumerate(lineages.itertuples(index=False)):
        own = own if steps else code
        if number not in nearest and (system, code) in known:
            left_out = steps and (system, code) in inner and system in ICD and own in ccs_map(system)
            nearest[number] = None if left_out else position
    return lineages.iloc[[position for position in nearest.values() if position is not None]]


def _match_others(entries: pd.DataFrame, codings: pd.DataFrame) -> pd.DataFrame:
    """Whole codes, in systems that may be the same."""
    entries = entries[~entries["system"].isin(list(TITLES))]
    listed, held = (table.assign(lower=table["code"].map(str.lower).astype(object)) for table in (entries, codings))
    pairs = held.merge(listed, on="lower", suffixes=("", "_listed"))
    system, listed_system = pairs["system"], pairs["system_listed"]
    named, listed_named = system.isin(list(NAMES)), listed_system.isin(list(NAMES))
    either_concept = (system == CONCEPT) | (listed_system == CONCEPT)
    one_unknown = ~(named & listed_named) & ~either_concept
    same_system = (system == listed_system) | (listed_system == "") | one_unknown

    # A number that names no system or source is not meant for a lab item or a drug that happens to have it.
    specific = (pairs["source_listed"] != "") | ((system == listed_system) & (system != ""))
    in_place = specific | ~pairs["source"].isin(OTHER_SOURCES)

    local_code = ~named & ~listed_named & pairs["code"].str.fullmatch(r"\S*\d\S*") & (pairs["source"] != "medications")
    case_counts = local_code | system.isin(CASE_SENSITIVE) | listed_system.isin(CASE_SENSITIVE)
    spelled_alike = ~case_counts | pairs.get("folded", False) | (pairs["code"] == pairs["code_listed"])
    return pairs[same_system & in_place & spelled_alike].assign(certain=True)
