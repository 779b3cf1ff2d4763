"""MIMIC-III and MIMIC-IV."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import dates, numbers, refuse
from phenomix.records.code_systems import Coding, bare, coding, has_title, icd_title, is_icd, lost_zeros
from phenomix.records.labels import require_once
from phenomix.sources.extract import Code, Feed, Hospital, Meaning, Wanted
from phenomix.sources.lab_results import comparator_in, number_or_bound, range_flag, word_in
from phenomix.sources.tables import find, has_columns, need, raw_table

PAPER_SOURCES = ("notes", "labs", "medications")
ADULT = 18
SYSTEMS = {("diagnoses", "9"): "icd9", ("diagnoses", "10"): "icd10"}
SYSTEMS |= {("procedures", "9"): "icd9proc", ("procedures", "10"): "icd10pcs"}


def mimic3(folder: Path, wanted: Wanted) -> Hospital:
    patients = _keyed(need(folder, "PATIENTS"), "SUBJECT_ID", "DOB", optional=["gender"])
    born = dates(patients, "DOB").dt.normalize()
    ids = ("SUBJECT_ID", "HADM_ID")
    feeds = _coded_feeds(folder, wanted, str.upper, ("ICD9_CODE",), ("ICD9_CODE", "'9'"))
    if wanted("notes", True):
        drops = {
            "marked as an error": "try_cast(ISERROR AS DOUBLE) = 1",
            "of another category": "lower(coalesce(CATEGORY, '')) NOT IN ('physician', 'general', 'discharge summary')",
        }
        columns = (*ids, "CATEGORY", "TEXT"), ("ISERROR",), ("CHARTTIME", "CHARTDATE")
        notes = Feed("NOTEEVENTS", find(folder, "NOTEEVENTS"), "notes", *columns, admission="HADM_ID", text="TEXT")
        feeds.append(replace(notes, available=["STORETIME"], drops=drops))
    return _hospital(folder, str.upper, patients, born, feeds)


def mimic4(folder: Path, wanted: Wanted) -> Hospital:
    patients = _keyed(need(folder, "patients"), "subject_id", "anchor_age", "anchor_year", optional=["gender"])
    year = numbers(patients, "anchor_year") - numbers(patients, "anchor_age")
    born = pd.Series((year.to_numpy().astype(int) - 1970).astype("datetime64[Y]").astype("datetime64[us]"), year.index)
    icd = ("icd_code", "icd_version")
    feeds = _coded_feeds(folder, wanted, str.lower, icd, icd)
    if wanted("notes", True):
        columns = ("subject_id", "hadm_id", "text")
        feeds += [
            Feed(
                name,
                find(folder, name),
                "notes",
                columns,
                times=["charttime"],
                available=["storetime"],
                admission="hadm_id",
                text="text",
            )
            for name in ("discharge", "radiology")
        ]
    return _hospital(folder, str.lower, patients, born, feeds)


def _keyed(files: Sequence[Path], key: str, *columns: str, optional: Sequence[str] = ()) -> pd.DataFrame:
    """A table with one row for each `key`, and no blanks but in the `optional` columns."""
    table = raw_table(files, (key, *columns), optional)
    for column in (key, *columns):
        refuse(table, table[column].isna(), f"{column} is blank. Fill it in or remove the row.")
    require_once(table, [key])
    return table


def _coded_feeds(
    folder: Path,
    wanted: Wanted,
    spell: Callable[[str], str],
    icd_columns: Sequence[str],
    icd_code: Sequence[str],
) -> list[Feed]:
    """The tables that the two versions share. `spell` gives names the version's letter case, for messages."""

    def feed(table: str, source: str, required: Sequence[str], **rest: Any) -> Feed:
        columns = list(map(spell, ("subject_id", "hadm_id", *required)))
        return Feed(spell(table), need(folder, spell(table)), source, columns, admission="hadm_id", **rest)

    feeds = []
    if wanted("labs", True):
        # MIMIC-III gives no ranges, and flags only what is abnormal.
        unflagged = "'normal'" if len(icd_columns) == 1 else "NULL"
        if not has_columns(need(folder, spell("labevents"))[0], ["flag"]):
            unflagged = "'unrated'"
        flagged = f"CASE WHEN lower(flag) = 'abnormal' THEN 'abnormal' WHEN valuenum IS NOT NULL THEN {unflagged} END"
        # MIMIC-IV moves many results that are no number to the comments.
        text = "coalesce(nullif(chunk.value, '___'), if(valuenum IS NULL, comments, NULL))"
        value = number_or_bound("valuenum", text)
        feeds.append(
            feed(
                "labevents",
                "labs",
                ["itemid"],
                optional=["flag", "value", "valueuom", "comments"],
                available=["storetime"],
                times=["charttime"],
                numbers=["valuenum", "ref_range_lower", "ref_range_upper"],
                code=["itemid"],
                value=value,
                unit="lower(valueuom)",
                flag=range_flag(value, "ref_range_lower", "ref_range_upper", flagged, comparator_in(text)),
                result=word_in(text, "valuenum"),
            )
        )
    if wanted("medications", True):
        feeds.append(feed("prescriptions", "medications", ["drug"], times=["starttime", "startdate"], code=["drug"]))
    return feeds + [
        feed(f"{source}_icd", source, icd_columns, code=icd_code)
        for source in ("diagnoses", "procedures")
        if wanted(source, False)
    ]


def _hospital(
    folder: Path, spell: Callable[[str], str], table: pd.DataFrame, born: pd.Series, feeds: list[Feed]
) -> Hospital:
    columns = list(map(spell, ("hadm_id", "subject_id", "admittime", "dischtime")))
    stays = _keyed(need(folder, spell("admissions")), *columns)
    admissions = pd.DataFrame(
        {
            "admission": stays[columns[0]],
            "patient_id": stays[columns[1]],
            "admitted": dates(stays, columns[2]),
            "discharged": dates(stays, columns[3]),
        }
    )
    labs = _lab_names(folder, spell) if any(feed.source == "labs" for feed in feeds) else {}

    def meaning(source: str, code: str, version: str = "") -> Meaning:
        if source == "labs":
            return Meaning(source, labs.get(code, f"item {code}"), (Coding("", code),), mapped=code in labs)
        if source == "medications":
            return Meaning(source, code, (Coding("", code),))
        if (source, version) not in SYSTEMS:
            raise InputError(f"{source}_icd has an icd_version that is neither 9 nor 10. Correct it.")
        icd = coding(SYSTEMS[source, version], code)
        return Meaning(source, icd_title(icd), (icd,), mapped=is_icd(icd) or has_title(icd))

    def meanings(codes: list[Code]) -> list[Meaning]:
        if lost_zeros({bare(code[1]) for code in codes if code[0] == "diagnoses" and code[2] == "9"}):
            problem = "the ICD-9 codes have lost their leading zeros. Export them again, as text"
            raise InputError(f"{spell('diagnoses_icd')}: {problem}.")
        return [meaning(*code) for code in codes]

    patients = pd.DataFrame({"patient_id": table[spell("subject_id")], "sex": table["gender"], "birth_date": born})
    patients["adult_from"] = born + pd.DateOffset(years=ADULT)
    return Hospital(patients, feeds, meanings, PAPER_SOURCES, admissions, first_admission=True)


def _lab_names(folder: Path, spell: Callable[[str], str]) -> dict[str, str]:
    """With the fluid, since glucose in blood is not glucose in urine."""
    items = raw_table(need(folder, spell("d_labitems")), list(map(spell, ("itemid", "label", "fluid"))))
    require_once(items, [spell("itemid")])
    named = items.dropna(subset=spell("label")).fillna("").itertuples(index=False)
    return {item: f"{label} ({fluid})" if fluid else label for item, label, fluid in named}
