"""The Medical Event Data Standard (MEDS) 0.4: one table of events, whose codes tell their source."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from phenomix.io.errors import InputError
from phenomix.io.tables import booleans, dates, read_chunks, refuse, text
from phenomix.records.labels import SPLIT_NAMES, SPLITS, require_once
from phenomix.sources.doubts import words_of_doubt
from phenomix.sources.extract import Code, Feed, Hospital, Meaning, Wanted
from phenomix.sources.files import SUFFIXES
from phenomix.sources.lab_results import comparator_in, number_or_bound, range_flag, word_in
from phenomix.sources.meds_codes import BIRTHS, Described, Row, meanings, without_stage
from phenomix.sources.tables import find, has_columns, raw_chunks, raw_table

log = logging.getLogger(__name__)

SHARD = r"(part|shard|chunk)?[-_\d]+|part-.*"  # A file whose name is not the task's.
SPLIT_FOLDER = r"train|tuning|held_out|(part|shard|chunk)[-_\d]+|\w+=.*"
TASK_COLUMNS = ("subject_id", "prediction_time", "boolean_value")
SEX = r"(?i)^(MIMIC_IV_)?(GENDER|SEX)/+"

# meds_etl files a note under its class in LOINC, as it does a lab. These are the common classes, such as discharge
# summaries and progress notes. Under any other code, the text of a note is told from a result by its length.
NOTE_CLASSES = ("18842-5", "11506-3", "34117-2", "11488-4", "34109-9", "18748-4", "28570-0", "11504-8", "34746-8")
NOTE_WORDS = 20
STATUS_LENGTH = 40  # A longer text says more than whether a diagnosis holds.
# A long text under one of these is a comment on the event, which must stay what it is.
COMMENTED = "^(LAB|MEAS|MEDICATION|DRUG|INFUSION|RXNORM|NDC|DIAGNOS|CONDITION|ICD|SNOMED|PROCEDURE|TREATMENT|MIMIC_IV)"
TABLE = """lower(coalesce("table", table_name))"""
IS_NOTE = f"""regexp_matches(code, '^[^/]*(NOTE|SUMMARY|RADIOLOGY)', 'i') OR {TABLE} = 'note'
    OR code IN {tuple(f"LOINC/{code}" for code in NOTE_CLASSES)}
    OR (regexp_matches(text_value, '^(\\S+\\s+){{{NOTE_WORDS}}}') AND NOT regexp_matches(code, '{COMMENTED}', 'i')
        AND coalesce({TABLE}, '') NOT IN ('measurement', 'observation'))"""


def meds(folder: Path, wanted: Wanted) -> Hospital:
    files = find(folder, "data", depth=0) or [
        path
        for path in sorted(folder.glob("[!.]*"))
        if path.name.lower().endswith(SUFFIXES) and has_columns(path, ("subject_id", "code"))
    ]
    if not files:
        raise InputError(
            f"{folder} has no events with a subject_id and a code under data/. Check the folder and format."
        )
    metadata = folder / "metadata"

    def in_metadata(name: str) -> list[Path]:
        return find(metadata, name, depth=0) if metadata.is_dir() else []

    def meanings_of(codes: list[Code]) -> list[Meaning]:
        in_use = {spelling for _, code, *_ in codes if code for spelling in (code, without_stage(code))}
        described = _described(in_metadata("codes"), in_use)
        return meanings([Row(code or "UNK", *rest) for _, code, *rest in codes], described)

    split = None
    if splits := in_metadata("subject_splits"):
        table = raw_table(splits, ["subject_id", "split"])
        require_once(table, ["subject_id"])
        split = table.set_index("subject_id")["split"].str.lower().replace(SPLIT_NAMES)
        split = split[split.isin(SPLITS)]
    return Hospital(_subjects(files), [_feed(files)], meanings_of, split=split, exact_times=True)


def _feed(files: Sequence[Path]) -> Feed:
    # The standard allows further columns. Some exports have one named `value` in place of its own.
    has_own = any(has_columns(file, ["numeric_value"]) for file in files)
    number = "numeric_value" if has_own else "try_cast(chunk.value AS DOUBLE)"
    value = number_or_bound(number, "text_value")
    is_lab = f"(regexp_matches(code, '^(LABS?|LOINC|MEASUREMENT|MIMIC_IV_LABITEM)/', 'i') OR {TABLE} = 'measurement')"
    status = f"CASE WHEN text_value < '?' OR length(text_value) > {STATUS_LENGTH} THEN NULL ELSE text_value END"
    return Feed(
        "data",
        files,
        None,
        ("subject_id", "time", "code"),
        ["text_value", "table", "table_name", "unit", *([] if has_own else ["value"])],
        times=["time"],
        numbers=["numeric_value"],
        code=["if(code = 'INFUSION_DRUG', concat_ws('//', code, text_value), code)", TABLE, words_of_doubt(status)],
        text=f"CASE WHEN text_value IS NULL THEN NULL WHEN {IS_NOTE} THEN text_value END",
        value=value,
        unit="lower(chunk.unit)",
        flag=range_flag(value, "NULL", "NULL", "'unrated'", comparator_in("text_value")),
        result=f"CASE WHEN text_value IS NULL THEN NULL WHEN {is_lab} THEN {word_in('text_value', number)} END",
    )


def _subjects(files: Sequence[Path]) -> pd.DataFrame:
    """Everyone with an event, with their sex and birth date, which are events too."""
    ids: set[str] = set()
    sexes: dict[str, str] = {}
    births: dict[str, pd.Timestamp] = {}
    for place, chunk in raw_chunks(files, ["subject_id", "time", "code"], times=["time"]):
        ids.update(chunk["subject_id"].drop_null().unique().to_pylist())
        codes = chunk["code"].unique()
        codes = codes.filter(pc.match_substring_regex(codes, f"{SEX}|^({'|'.join(BIRTHS)})"))
        about = pc.is_in(chunk["code"], codes)
        rows = chunk.filter(about).to_pandas().set_axis(place.index[about.to_numpy()])
        rows.attrs = place.attrs
        born = rows["code"].str.startswith(BIRTHS)
        births.update(zip(rows["subject_id"][born], dates(rows[born], "time"), strict=True))
        sexes.update(zip(rows["subject_id"][~born], rows["code"][~born].str.replace(SEX, "", regex=True), strict=True))
    subjects = pd.DataFrame({"patient_id": sorted(ids)}, dtype=str)
    known: dict[str, dict[str, Any]] = {"sex": sexes, "birth_date": births}
    return subjects.assign(**{name: subjects["patient_id"].map(facts) for name, facts in known.items() if facts})


def _described(files: Sequence[Path], codes: set[str]) -> dict[str, Described]:
    """The descriptions and parents of these codes. Parquet holds the parents as a list, and CSV as some text."""
    rows = []
    for file in files:
        for _, chunk in read_chunks(file, ["code"], ["description", "parent_codes"], only=True):
            chunk = chunk.set_column(chunk.column_names.index("code"), "code", text(chunk["code"]))
            rows += chunk.filter(pc.field("code").isin(list(codes) or [""])).to_pylist()
    described = {}
    for row in sorted(rows, key=lambda row: row.get("description") or ""):  # Of two, the same counts in any order.
        parents = re.findall(r"[\w-]+//?[\w.-]+", str(row.get("parent_codes") or ""))
        described[row["code"]] = Described((row.get("description") or "").strip() or None, parents)
    return described


def _task_of(file: Path) -> tuple[str, ...]:
    """A task's name may have several folders in it, so it is all of a file's path but for the split and the shard."""
    *folders, name = file.absolute().parts
    name = name.removesuffix(".gz").rpartition(".")[0]
    task = folders if re.fullmatch(SHARD, name) else [*folders, name]
    while re.fullmatch(SPLIT_FOLDER, task[-1]):
        task.pop()
    return tuple(task)


def read_task(files: Sequence[Path]) -> pd.DataFrame:
    """A MEDS task as `patient_id`, `index_date` and a column of labels. Each patient's first prediction time counts."""
    first_task, *others = sorted(set(map(_task_of, files)))
    name = first_task[-1]
    if others:
        tasks = [Path(*task) for task in (first_task, others[0])]
        one, other = (task.relative_to(Path(os.path.commonpath(tasks)).parent) for task in tasks)
        raise InputError(f"The labels hold several tasks, such as {one} and {other}. Choose one with --labels.")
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
