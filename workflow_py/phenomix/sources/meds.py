"""The Medical Event Data Standard (MEDS) 0.4: one table of events, whose codes tell their source."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import booleans, dates, refuse
from phenomix.records.ccs import bare, ccs_group, icd_title, icd_version
from phenomix.records.labels import SPLIT_NAMES, SPLITS, require_once
from phenomix.sources.extract import Feed, Hospital, Meaning, patients_in
from phenomix.sources.tables import SUFFIXES, find, has_columns, raw_table

log = logging.getLogger(__name__)

PREFIXES = {
    "labs": ("LAB", "LOINC"),
    "medications": ("MEDICATION", "DRUG", "INFUSION_START", "RXNORM", "NDC"),
    "diagnoses": ("DIAGNOSIS", "CONDITION", "ICD9CM", "ICD10CM", "ICD10"),
    "procedures": ("PROCEDURE", "HCPCS", "CPT4", "ICD9PROC", "ICD10PCS"),
}
SOURCE_OF = {prefix: source for source, prefixes in PREFIXES.items() for prefix in prefixes}
SHARD = r"(part|shard)?[-_\d]+|train|tuning|held_out"  # A file or folder whose name is not the task's.
TASK_COLUMNS = ("subject_id", "prediction_time", "boolean_value")


def meds(folder: Path, wanted: Callable[[str, bool], bool]) -> Hospital:
    files = find(folder, "data", depth=0) or [
        path
        for path in sorted(folder.glob("[!.]*"))
        if path.name.lower().endswith(SUFFIXES) and has_columns(path, ("subject_id", "code"))
    ]
    if not files:
        raise InputError(
            f"{folder} has no events with a subject_id and a code under data/. Check the folder and format."
        )
    feed = Feed(
        "data",
        files,
        None,
        ("subject_id", "time", "code"),
        ["text_value"],
        times=["time"],
        numbers=["numeric_value", "value"],
        code=["code"],
        text="CASE WHEN regexp_matches(code, '^[^/]*(NOTE|SUMMARY|RADIOLOGY)', 'i') THEN text_value END",
        value="coalesce(numeric_value, value)",
        flag="'unrated'",
    )
    descriptions: dict[str, str] = {}
    split = None
    if (metadata := folder / "metadata").is_dir():
        if files := find(metadata, "codes", depth=0):
            described = raw_table(files, ["code"], ["description"]).dropna().sort_values("description")
            descriptions = dict(described.itertuples(index=False))
        if files := find(metadata, "subject_splits", depth=0):
            table = raw_table(files, ["subject_id", "split"])
            require_once(table, ["subject_id"])
            split = table.set_index("subject_id")["split"].str.lower().replace(SPLIT_NAMES)
            split = split[split.isin(SPLITS)]
    return Hospital(
        patients_in([feed]),
        [feed],
        lambda codes: [_meaning(code, descriptions.get(code)) for _, code in codes],
        split=split,
        exact_times=True,
    )


def _meaning(code: str, description: str | None) -> Meaning:
    prefix, *parts = code.split("//") if "//" in code else code.split("/", 1)
    prefix, stage = prefix.upper(), parts[0].upper() if parts else ""
    source = SOURCE_OF.get(prefix, "other")
    if prefix in ("MEDS_BIRTH", "MEDS_DEATH"):
        return Meaning(source, code, dropped="a birth or death")
    if prefix == "INFUSION_END" or stage in ("STOP", "END", "SPECIMEN_COLLECTED"):
        return Meaning(source, code, dropped="the other half of an event that is counted")
    if source == "other" or not parts:
        return Meaning(source, description or code.replace("//", " "), code, from_diagnoses=prefix == "DRG")
    parts = parts[1:] if stage in ("START", "RESULT") and len(parts) > 1 else parts
    if source == "medications":
        if len(parts) > 1 and re.match("not |hold|stopped|removed", parts[-1], re.IGNORECASE):
            return Meaning(source, code, dropped="a dose that was not given")
        return Meaning(source, description if description and parts[0].isdigit() else parts[0], parts[0])
    if source == "labs":  # Descriptions repeat across fluids, so the item stays in the name.
        name = f"{description} ({parts[0]})" if description else " ".join(part for part in parts if part != "UNK")
        return Meaning(source, name or code, parts[0], mapped=bool(description))
    version = re.search(r"ICD[-_/]*(9|10)", code, re.IGNORECASE)
    icd = int(version[1]) if version else icd_version(parts[-1]) if source == "diagnoses" else None
    if icd is None:
        return Meaning(source, description or " ".join(parts), parts[-1], mapped=bool(description))
    code = bare(parts[-1])
    mapped = source != "diagnoses" or bool(ccs_group(code, icd))
    return Meaning(source, description or icd_title(code, icd, source), code, icd, mapped=mapped)


def read_task(files: Sequence[Path]) -> pd.DataFrame:
    """A MEDS task as `patient_id`, `index_date` and a column of labels. Each patient's first prediction time counts."""
    places = [file.absolute().with_suffix("").parts[::-1] for file in files]
    name, *others = sorted({next(part for part in parts if not re.fullmatch(SHARD, part)) for parts in places})
    if others:
        raise InputError(f"The labels hold several tasks, such as {name} and {others[0]}. Choose one with --labels.")
    table = raw_table(files, TASK_COLUMNS)
    task = pd.DataFrame({"patient_id": table["subject_id"], "index_date": dates(table, "prediction_time")})
    task.attrs = table.attrs
    refuse(task, task.isna().any(axis=1), "the subject_id or prediction_time is blank. Fill it in or remove the row.")
    task = task.assign(**{name: booleans(table, "boolean_value")}).drop_duplicates()
    require_once(task, ["patient_id", "index_date"])
    first = task.sort_values("index_date").drop_duplicates("patient_id").sort_index()
    if len(first) < len(task):
        log.warning(
            "%s: each patient's first prediction time is used; %d later ones are not.", name, len(task) - len(first)
        )
    return first
