"""What a format must say about its tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from phenomix.records.code_systems import (
    CONCEPT,
    TERMINOLOGIES,
    TITLES,
    Coding,
    as_procedure,
    icd_title,
    is_code,
    is_icd,
)
from phenomix.sources.tables import Part, raw_chunks

DEMOGRAPHICS = "demographics"  # A source only on request.
SOURCES = ("notes", "labs", "medications", "diagnoses", "procedures", "observations", "visits", "other")
UNKNOWN = Coding("", "")  # Among a record's candidates, it keeps the others from making a case.

# Whether a source is needed, given whether the format has it among its features by default. A format may also ask
# about "admissions", which index dates need, and "labels", which says that some are made from codes.
Wanted = Callable[[str, bool], bool]


@dataclass(frozen=True)
class Feed:
    """A table of events. `patient` and the fields after it are SQL over the table's columns."""

    table: str
    files: Sequence[Part]
    source: str | None  # None if each row's code tells.
    required: Sequence[str]
    optional: Sequence[str] = ()
    times: Sequence[str] = ()  # More optional columns, the best first. Without one, a row dates from its discharge.
    numbers: Sequence[str] = ()  # And more, which are read as numbers.
    available: Sequence[str] = ()  # And more: when the row became known, if that was later.
    patient: str = "subject_id"
    admission: str = "NULL"
    billed: str = "false"  # Whether the row is known only once its admission has ended.
    code: Sequence[str] = ()  # Its parts, which `Hospital.meanings` gets.
    text: str = "NULL"
    value: str = "NULL"
    unit: str = "NULL"
    flag: str = "NULL"  # One of `lab_results.FLAGS`.
    result: str = "NULL"  # In words, such as positive.
    drops: dict[str, str] = field(default_factory=dict)  # Why, and which rows.


class Meaning(NamedTuple):
    """What a code stands for."""

    source: str
    token: str  # Empty if the row does not say what it is about. It is then no event, but may be a diagnosis.
    codings: tuple[Coding, ...] = ()  # All that it is known by. Any of them may define a label.
    candidates: tuple[Coding, ...] = ()  # It is one of these, but the record does not say which.
    mapped: bool = True  # Whether the hospital's dictionaries know it.
    dropped: str | None = None  # Why it is no event.
    affirmed: bool = True  # A family history or a suspicion is a feature, but defines no label.
    finding: bool = False  # Filed among the diagnoses without being one, such as a monitor's heart rhythm.
    from_diagnoses: bool = False  # Such as a DRG, which would give away a label made of diagnoses.
    verbatim: bool = False  # Whether the token is free text, which may name somebody.
    unit: str = ""
    result: str = ""


Code = tuple[Any, ...]  # A feed's source, then the parts of a code.


@dataclass(frozen=True)
class Hospital:
    """One extract, in terms that every format shares."""

    patients: pd.DataFrame  # patient_id; sex and birth_date if known; adult_from if only adults count.
    feeds: Sequence[Feed]
    meanings: Callable[[list[Code]], list[Meaning]]
    sources: Sequence[str] | None = None  # The features by default, if not all.
    admissions: pd.DataFrame | None = None  # patient_id, admission, admitted, discharged.
    split: pd.Series | None = None
    exact_times: bool = False  # Whether midnight is a time rather than a date, and no time means a lasting fact.
    periods: pd.DataFrame | None = None  # Of observation: patient_id, start, end.
    first_admission: bool = False  # Whether only that counts, unless there are index dates.
    # Code lists with more rows, for the codes that the hospital's vocabulary puts under theirs.
    with_descendants: Callable[[pd.DataFrame], pd.DataFrame] | None = None


def meaning_of(
    source: str,
    codings: Iterable[Coding],
    name: str | None = None,
    *,
    text: str | None = None,
    doubt: str | None = None,
) -> Meaning:
    """The meaning of a row with these codes, a dictionary's `name` for them, and somebody's own `text`."""
    codings = tuple(as_procedure(one) if source == "procedures" else one for one in codings)
    titled = [one for one in codings if one.system in TITLES]
    token = name or (icd_title(titled[0]) if titled else None)
    verbatim = token is None and text is not None
    token = token or text or (" ".join(codings[0]) if codings else "unknown")
    meaning = Meaning(source, token, codings, mapped=bool(codings), verbatim=verbatim)
    if not codings and (name or text):  # So that a list can give the name as the code.
        meaning = meaning._replace(codings=(Coding("", token),))
    return doubted(meaning, doubt)


def sorted_readings(readings: Sequence[tuple[Coding, ...]]) -> tuple[list[Coding], tuple[Coding, ...]]:
    """The codings and the candidates of a cell, from the possible readings of each code in it."""
    candidates = tuple(one for found in readings if len(found) > 1 for one in found)
    return [found[0] for found in readings if len(found) == 1], candidates


def doubted(meaning: Meaning, doubt: str | None) -> Meaning:
    """A disease that the patient is not known to have gets a token of its own, and no code."""
    if doubt is None:
        return meaning
    return meaning._replace(token=f"{doubt}: {meaning.token}", codings=(), candidates=(), affirmed=False)


def uncertain(meaning: Meaning, codings: Sequence[Coding]) -> Meaning:
    """The patient may or may not have what these codings say, so they can only leave a label blank."""
    others = tuple(one for one in meaning.codings if one not in codings)
    return meaning._replace(codings=others, candidates=(*meaning.candidates, *codings, UNKNOWN))


def is_diagnosis(meaning: Meaning) -> bool:
    """Or may be one: a code of SNOMED or Read that comes without its table may be anything."""
    may_be = meaning.source == "other" and any(one.system in TERMINOLOGIES for one in meaning.codings)
    return (
        (meaning.source == "diagnoses" or may_be)
        and meaning.affirmed
        and not (meaning.finding or meaning.from_diagnoses or meaning.dropped)
    )


def main_coding(codings: Sequence[Coding]) -> Coding | None:
    """The one that goes into the events: a diagnosis in ICD, or else the first that is a code, but a concept last."""
    stated = {one.code for one in codings if one.system}
    codes = [one for one in codings if one.system or (is_code(one.code) and one.code not in stated)]
    return min(codes, key=lambda one: (not is_icd(one), one.system == CONCEPT), default=None)


def patients_in(feeds: Sequence[Feed]) -> pd.DataFrame:
    """Everyone with an event, for an extract without a table of patients."""
    ids: set[str] = set()
    for feed in feeds:
        for _, chunk in raw_chunks(feed.files, [feed.patient]):
            ids.update(chunk[0].unique().to_pylist())
    return pd.DataFrame({"patient_id": sorted(ids)}, dtype=str)
