"""A folder of any format to events.parquet, labels.csv and split.csv, with an account of what was dropped."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from phenomix.io.errors import InputError
from phenomix.io.output import PREFIX, atomic_folder
from phenomix.io.tables import name_of, write_table
from phenomix.records.conditions import CONDITIONS
from phenomix.records.database import connect, quoted, stream, write_events
from phenomix.records.events import MAX_COUNT, SCHEMA, read_events
from phenomix.records.labels import draw_split, read_labels, read_split
from phenomix.sources.build import DATABASE_MEGABYTES, FORMATS, Choices, build
from phenomix.sources.people import Attrition
from phenomix.sources.tables import find

log = logging.getLogger(__name__)

SIMULATED = "SIMULATED.txt"
RECORD = "prepared.json"
FILES = (
    "labels",
    "code_lists",
    "index_dates",
    "split",
)  # Choices that are taken from the folder if it has such a file.
INHERITED = ("lab_flags", "negation", "sources", "ccs", "window")  # From the run that `like` names.
OUTPUTS = ("events.parquet", "labels.csv", "split.csv")


@dataclass(frozen=True)
class Prepared:
    """What `prepare` dropped and kept; also saved as attrition.csv and coverage.csv."""

    attrition: pd.DataFrame
    coverage: pd.DataFrame


def prepare(
    folder: str | PathLike[str],
    format: str,
    output: str | PathLike[str],
    *,
    paper: bool = False,
    threads: int | None = None,
    **choices: Any,
) -> Prepared:
    """`phenomix prepare` in Python. `choices` are the fields of `Choices`; a table may be a path or a DataFrame."""
    folder, output = Path(folder), Path(output).absolute()
    if format not in (*FORMATS, "events"):
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)} and events.")
    chosen = _settle(folder, format, paper, choices)
    _protect_inputs(folder, output, chosen)
    threads, attrition = threads or os.cpu_count() or 1, Attrition()
    # Scratch files hold patients' data and may be large, so they lie beside the output, not in a shared /tmp.
    with atomic_folder(output) as draft, tempfile.TemporaryDirectory(prefix=PREFIX, dir=draft.parent) as scratch:
        if format == "events":
            labels, split, unmapped = _copy(folder, chosen, draft, Path(scratch), threads, attrition)
        else:
            labels, split, unmapped = build(folder, format, chosen, draft, Path(scratch), threads, attrition)
        prepared = Prepared(attrition.to_frame(), _coverage(draft, Path(scratch), threads, len(split), unmapped))
        write_table(labels.astype("Int8"), draft / "labels.csv")
        write_table(split.to_frame(), draft / "split.csv")
        write_table(prepared.attrition, draft / "attrition.csv")
        write_table(prepared.coverage, draft / "coverage.csv")
        digests = {name: _digest(draft / name) for name in OUTPUTS}
        _protect_changes(output, digests)
        record = {"format": format, "sha256": digests} | {name: getattr(chosen, name) for name in ("seed", *INHERITED)}
        (draft / RECORD).write_text(json.dumps(record, indent=2) + "\n")
        if (folder / SIMULATED).exists():
            shutil.copyfile(folder / SIMULATED, draft / SIMULATED)
            log.warning("These records are simulated: %s says so.", SIMULATED)
        stale = [name for name in (SIMULATED, "lab_limits.csv") if not (draft / name).exists()]
    for name in stale:
        (output / name).unlink(missing_ok=True)
    return prepared


def _settle(folder: Path, format: str, paper: bool, choices: dict[str, Any]) -> Choices:
    """The choices made, then those of an earlier run or the paper, then the files that the folder holds."""
    choices = {name: value for name, value in choices.items() if value is not None}
    if format == "events" and (unfit := [name for name in choices if name not in ("labels", "split", "seed")]):
        raise InputError(f"--{unfit[0].replace('_', '-')} is for a hospital's raw tables, not for the events format.")
    if "like" in choices:
        choices["like"] = Path(choices["like"])
        if not (earlier := _record(choices["like"])):
            raise InputError(f"{choices['like']} has no {RECORD}. Name the output folder of an earlier `prepare`.")
        choices = {name: earlier[name] for name in INHERITED} | choices
    if paper:
        choices = {"lab_flags": False, "negation": False} | choices
    for name in ("labels", "split") if format == "events" else FILES:
        if name not in choices and (files := find(folder, name, depth=0)):
            choices[name] = files[0] if len(files) == 1 else Path(os.path.commonpath(files))
            log.info("Taking the %s from %s.", name.replace("_", " "), choices[name])
    if format != "events" and not {"labels", "code_lists", "ccs"} & set(choices):
        choices["ccs"] = list(CONDITIONS.values())
    return Choices(**choices)


def _record(output: Path) -> dict[str, Any]:
    try:
        return json.loads((output / RECORD).read_text())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _protect_inputs(folder: Path, output: Path, choices: Choices) -> None:
    if output.is_file():
        raise InputError(f"{output} is a file. Name a folder for the output.")
    if output.resolve() == folder.resolve():
        raise InputError(f"{output} is the folder being read. Name another for the output.")
    if choices.like is not None and output.resolve() == choices.like.resolve():
        raise InputError(f"{output} holds the earlier run, which would be replaced. Name another for the output.")
    inputs = [Path(file).resolve() for name in FILES if isinstance(file := getattr(choices, name), str | PathLike)]
    for path in (output / name for name in OUTPUTS):
        if path.resolve() in inputs:
            raise InputError(f"{path} is an input and would be replaced. Name another folder for the output.")


def _protect_changes(output: Path, digests: dict[str, str]) -> None:
    """Refuse to replace a file that somebody else wrote or has changed, such as labels filled in by hand."""
    written = _record(output).get("sha256", {})
    for name, digest in digests.items():
        if (output / name).exists() and _digest(output / name) not in (digest, written.get(name)):
            raise InputError(f"{output / name} is not as `prepare` wrote it. Move it, or name another output folder.")


def _copy(
    folder: Path, choices: Choices, draft: Path, scratch: Path, threads: int, attrition: Attrition
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Check a folder in the events format, and write its events tokenised, summed and sorted."""
    files = find(folder, "events", depth=0)
    if not files or choices.labels is None:
        lacking = "labels" if files else "events"
        raise InputError(
            f"{folder} has no {lacking} (.csv, .csv.gz, .parquet or .xlsx). Add them, or check the format."
        )
    write_events((chunk.to_arrow() for file in files for chunk in read_events(file)), scratch / "events.parquet")
    with connect(scratch, threads, DATABASE_MEGABYTES) as db:
        db.execute(f"CREATE VIEW events AS FROM read_parquet({quoted(scratch / 'events.parquet')})")
        ids = pd.Index(db.sql("SELECT DISTINCT patient_id FROM events").df()["patient_id"], dtype=str).sort_values()
        labels = read_labels(choices.labels, ids)
        split = draw_split(ids, choices.seed) if choices.split is None else read_split(choices.split, ids)
        if choices.split is not None and len(split) < len(ids):
            problem = f"lacks {len(ids) - len(split):,} patients of the events. Add them, or remove the file"
            raise InputError(f"{name_of(choices.split)} {problem}.")
        # A patient whose notes hold no word stays in the cohort, through a row that counts nothing.
        query = """
            SELECT patient_id, source, coalesce(token, '(none)') AS token, sum(count)::BIGINT AS count FROM events
            WHERE count > 0 OR patient_id NOT IN (SELECT patient_id FROM events WHERE count > 0)
            GROUP BY ALL ORDER BY ALL"""
        try:
            write_events((pa.table(rows).cast(SCHEMA) for rows in stream(db, query)), draft / "events.parquet")
        except pa.ArrowInvalid:
            raise InputError(f"{files[0].name}: a patient's counts of a token add up to over {MAX_COUNT:,}.") from None
    attrition.start("patients", len(ids))
    return labels.reindex(ids), split, pd.Series(dtype=float)


def _coverage(draft: Path, scratch: Path, threads: int, n_patients: int, unmapped: pd.Series) -> pd.DataFrame:
    with connect(scratch, threads, DATABASE_MEGABYTES) as db:
        coverage = db.sql(f"""
            SELECT source, count(DISTINCT patient_id) AS patients, sum(count)::BIGINT AS events,
                count(DISTINCT token) AS tokens
            FROM read_parquet({quoted(draft / "events.parquet")}) WHERE count > 0 GROUP BY source""").df()
    coverage = coverage.set_index("source")
    coverage = coverage.reindex(coverage.index.union(unmapped.index).sort_values(), fill_value=0)
    coverage.insert(1, "patient_share", coverage["patients"] / n_patients)
    return coverage.assign(unmapped_share=unmapped).round(4).rename_axis("source").reset_index()
