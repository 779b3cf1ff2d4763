"""Conditions defined by codes: CCS groups, or a user's own lists."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key, name_of, read_table, refuse
from phenomix.records.ccs import bare, ccs_group, ccs_names, family
from phenomix.records.conditions import CONDITIONS
from phenomix.records.labels import one_spelling
from phenomix.sources.extract import SOURCES

log = logging.getLogger(__name__)

SYSTEMS = {"icd9": "icd9", "icd9cm": "icd9", "9": "icd9", "icd10": "icd10", "icd10cm": "icd10", "10": "icd10"}
SYSTEMS |= {"concept": "concept", "conceptid": "concept", "omop": "concept"}
DIAGNOSES = ("diagnoses", "observations")  # OMOP files a history of disease under observations.


def ccs_groups(names: Sequence[str | int]) -> dict[str, int]:
    """The CCS numbers of groups given by name or number."""
    titles = ccs_names() | {group: name for name, group in CONDITIONS.items()}
    known = {key(name): group for group, title in [*ccs_names().items(), *titles.items()] for name in (group, title)}
    if unknown := [name for name in names if key(name) not in known]:
        raise InputError(f"There is no CCS group {unknown[0]!r}. Give a single-level diagnosis group's number or name.")
    return {titles[known[key(name)]]: known[key(name)] for name in names}


def by_ccs(groups: dict[str, int], meanings: pd.DataFrame) -> dict[str, np.ndarray]:
    """Which of `meanings` define each condition."""
    diagnosis = meanings["source"].isin(DIAGNOSES) & meanings["icd"].notna()
    group = np.zeros(len(meanings))
    group[diagnosis] = [ccs_group(code, int(icd)) or 0 for code, icd in meanings.loc[diagnosis, ["code", "icd"]].values]
    return {name: group == number for name, number in groups.items()}


def read_code_lists(source: Source) -> pd.DataFrame:
    """`condition, code, system, source` by row. The last two are "" where not given."""
    table = read_table(source, ("condition", "code"), ("system", "source"))
    if table.empty:
        raise InputError(f"{name_of(source)} has no codes. Add a row for each condition and code.")
    refuse(table, table["code"].isna(), "the code is blank. Fill it in or remove the row.")
    table = table.assign(condition=one_spelling(table, "condition"))
    table = table.reindex(columns=["condition", "code", "system", "source"]).astype(object).fillna("")
    table["source"] = table["source"].str.lower()
    refuse(table, ~table["source"].isin(["", *SOURCES]), f"the source must be blank or one of {', '.join(SOURCES)}.")
    table["system"] = [SYSTEMS.get(key(system), "other" if system else "") for system in table["system"]]
    table["code"] = [re.sub(r"(\.x+|[*%]+)$", "", code, flags=re.IGNORECASE) for code in table["code"]]
    icd = table["system"].isin(["", "icd9", "icd10"]) & table["source"].isin(["", *DIAGNOSES])
    short = icd & table["code"].str.fullmatch(r"\d{0,2}([.,]\d*)?")
    refuse(table, short, "the code is too short for ICD: it may have lost its leading zeros. Keep codes as text.")
    refuse(
        table,
        icd & table["code"].str.contains("[,;]|\\w\\s*-\\s*[A-Za-z]?\\d\\d"),
        "give one code a row, with a point.",
    )
    return table


def by_code_lists(lists: pd.DataFrame, meanings: pd.DataFrame) -> dict[str, np.ndarray]:
    """Which of `meanings` define each condition. An ICD code takes in the codes under it; others match exactly."""
    known = meanings.assign(code=meanings["code"].str.upper(), position=range(len(meanings)))
    known = known.sort_values("code")
    spellings = known["code"].to_numpy(dtype=str)
    concepts = meanings.groupby("concept").indices
    defines = {name: np.zeros(len(meanings), dtype=bool) for name in sorted(set(lists["condition"]))}
    unused = []
    for row, condition, code, system, source in lists.itertuples():
        found = []
        if system in ("", "icd9", "icd10"):
            under = known.iloc[slice(*np.searchsorted(spellings, [bare(code), bare(code) + "~"]))]
            versions = [int(system[3:])] if system else _versions(code)
            under = under[under["icd"].isin(versions)]
            if (
                len(versions) > 1
                and len(under)
                and source in ("", *DIAGNOSES)
                and all(family(bare(code), v) for v in versions)
            ):
                refuse(
                    lists.loc[[row]], [True], "the code is in both ICD-9 and ICD-10. Say which in a column 'system'."
                )
            found += list(under["position"])
        if system in ("", "other"):
            same = known.iloc[slice(*np.searchsorted(spellings, [code.upper(), code.upper() + "\x01"]))]
            found += list(same.loc[same["icd"].isna(), "position"])
        if system in ("", "concept"):
            found += list(concepts.get(code, []))
        found = [at for at in found if meanings["source"].iat[at] in ([source] if source else DIAGNOSES)]
        defines[condition][found] = True
        unused += [] if found else [row]
    if unused:
        log.warning("%s: %d codes match no record, the first in row %d.", name_of(lists), len(unused), unused[0])
    return defines


def _versions(code: str) -> list[int]:
    """E850.0 is ICD-9 and E85.0 is ICD-10; without a point a code may be either."""
    if re.match(r"E\d{3}\.", code, re.IGNORECASE):
        return [9]
    return [10] if re.match(r"E\d\d\.", code, re.IGNORECASE) else [9, 10]
