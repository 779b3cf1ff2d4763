"""AHRQ's single-level Clinical Classifications Software (CCS), which sorts diagnoses into 283 groups.

ccs.csv.gz has a row for each group, with its codes. It is made from the public-domain files of AHRQ's Healthcare Cost
and Utilization Project: dxref 2015 for ICD-9-CM and ccs_dx_icd10cm_2019_1 for ICD-10-CM. The two versions of ICD share
some strings with different meanings, so every function takes the system, "icd9" or "icd10", and a code without its dot.
"""

import csv
import gzip
from bisect import bisect_left
from functools import cache
from pathlib import Path

CATEGORY = 3  # The length of the shortest ICD code.

# Codes of WHO's edition, or newer than the map, each with the mapped code or family that we take to be nearest in
# meaning. Their relatives in the map are absent or would mislead.
EQUIVALENTS = {
    "A16": "A15",  # Respiratory tuberculosis, not confirmed.
    "A97": "A90",  # Dengue.
    **dict.fromkeys(("B21", "B22", "B23", "B24"), "B20"),  # HIV disease.
    **{f"E1{kind}{digit}": "E138" for kind in "01234" for digit in "012345678"},  # Diabetes with complications,
    **{f"E1{kind}9": "E139" for kind in "24"},  # without them,
    **dict.fromkeys(("E12", "E14"), "E13"),  # and with neither stated.
    "F00": "F03",  # Dementia in Alzheimer's disease.
    "F38": "F39",  # Other mood disorders.
    "G41": "G40901",  # Status epilepticus.
    "I1A": "I10",  # Resistant hypertension.
    "I5A": "I5189",  # Non-ischaemic myocardial injury.
    "I64": "I639",  # Stroke, not specified as haemorrhage or infarction.
    "I84": "K64",  # Haemorrhoids.
    "J46": "J45902",  # Status asthmaticus.
    "R02": "I96",  # Gangrene.
    "R572": "R6521",  # Septic shock.
    "U071": "B342",  # COVID-19, confirmed,
    "U072": "B342",  # or diagnosed without a test.
    "U09": "B948",  # Post COVID-19 condition.
}


@cache
def _rows() -> list[dict[str, str]]:
    with gzip.open(Path(__file__).with_name("ccs.csv.gz"), "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def ccs_names() -> dict[int, str]:
    return {int(row["group"]): row["name"] for row in _rows()}


@cache
def ccs_map(system: str) -> dict[str, int]:
    """The group of each billable code of the US edition."""
    return {code: int(row["group"]) for row in _rows() for code in row[system].split()}


@cache
def _ordered(system: str) -> list[str]:
    return sorted(ccs_map(system))


def family(system: str, prefix: str) -> list[str]:
    """The mapped codes that start with `prefix`."""
    codes = _ordered(system)
    return codes[bisect_left(codes, prefix) : bisect_left(codes, prefix + "~")]


def nearest_category(system: str, code: str) -> str:
    """The category of the US edition in which a code of any edition belongs."""
    known = (EQUIVALENTS.get(code[:length]) for length in range(len(code), CATEGORY - 1, -1) if system == "icd10")
    return next(filter(None, known), code)[:CATEGORY]


def ccs_groups(system: str, code: str) -> set[int]:
    """The groups that a code may belong to, at any depth and in any edition. Empty if it has no relative in the map.

    A code that the map lacks takes the groups of the codes under it, or else under its nearest ancestor.
    """
    groups = ccs_map(system)
    if code in groups:
        return {groups[code]}
    for length in range(len(code), CATEGORY - 1, -1):
        ancestor = code[:length]
        if system == "icd10":
            ancestor = EQUIVALENTS.get(ancestor, ancestor)
        if relatives := family(system, ancestor):
            return {groups[relative] for relative in relatives}
    return set()


@cache
def chapter_groups(letter: str) -> frozenset[int]:
    """The groups of the ICD-10 codes with this first letter, where a category that the map lacks would also fall."""
    return frozenset(ccs_map("icd10")[code] for code in family("icd10", letter))
