"""What a format must say about its tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from phenomix.sources.tables import raw_chunks

SOURCES = ("notes", "labs", "medications", "diagnoses", "procedures", "observations", "visits", "other")


@dataclass(frozen=True)
class Feed:
    """A table of events. `patient` and the fields after it are SQL over the table's columns."""

    table: str
    files: Sequence[Path]
    source: str | None  # None if each row's code tells.
    required: Sequence[str]
    optional: Sequence[str] = ()
    times: Sequence[str] = ()  # More optional columns, the best first. None if a row belongs to a whole admission.
    numbers: Sequence[str] = ()  # And more, the only ones that are not text.
    patient: str = "subject_id"
    admission: str = "NULL"
    code: Sequence[str] = ()  # Its parts, which `Hospital.meanings` gets.
    text: str = "NULL"
    value: str = "NULL"
    unit: str = "NULL"
    flag: str = "NULL"  # high, low or normal; abnormal if the side is not given; unrated if nothing is.
    drops: dict[str, str] = field(default_factory=dict)  # Why, and which rows.


class Meaning(NamedTuple):
    """What a code stands for."""

    source: str
    token: str
    code: str = ""  # As a code list would give it.
    icd: int | None = None  # The version, if `code` is a bare ICD code.
    concept: str = ""  # OMOP's standard one.
    mapped: bool = True  # Whether the hospital's dictionaries know it.
    dropped: str | None = None  # Why it is no event.
    from_diagnoses: bool = False  # Such as a DRG, which would give away a label made of diagnoses.


Code = tuple[Any, ...]  # A feed's source, then the parts of a code.


@dataclass(frozen=True)
class Hospital:
    """One extract, in terms that every format shares."""

    patients: pd.DataFrame  # patient_id, and adult_from if only adults count.
    feeds: Sequence[Feed]
    meanings: Callable[[list[Code]], list[Meaning]]
    sources: Sequence[str] | None = None  # The features by default, if not all.
    admissions: pd.DataFrame | None = None  # patient_id, admission, admitted, discharged.
    split: pd.Series | None = None
    exact_times: bool = False  # Whether midnight is a time rather than a date, and no time means a lasting fact.


def patients_in(feeds: Sequence[Feed]) -> pd.DataFrame:
    """Everyone with an event, for an extract without a table of patients."""
    ids: set[str] = set()
    for feed in feeds:
        for _, chunk in raw_chunks(feed.files, [feed.patient]):
            ids.update(chunk[0].unique().to_pylist())
    return pd.DataFrame({"patient_id": sorted(ids)}, dtype=str)


def range_flag(value: str, low: str, high: str, otherwise: str) -> str:
    """SQL for a lab's flag by its reference range."""
    return f"""CASE WHEN {value} < {low} THEN 'low' WHEN {value} > {high} THEN 'high'
        WHEN {value} IS NOT NULL AND coalesce({low}, {high}) IS NOT NULL THEN 'normal' ELSE {otherwise} END"""
