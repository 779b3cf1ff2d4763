"""A folder or a database to events.parquet, labels.csv and split.csv, with an account of what was dropped."""

import logging
import os
import re
import shutil
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.output import atomic_folder, file_sha256, require_folder
from phenomix.io.scratch import scratch_folder
from phenomix.io.tables import files_read, is_in, mark_read, write_table
from phenomix.records.database import connect, parquet
from phenomix.records.labels import read_patients
from phenomix.sources.build import NOTES, Built, build
from phenomix.sources.choices import FILES, RECORD, Choices, read_record, settle, write_record
from phenomix.sources.events_folder import copy_events
from phenomix.sources.files import name_unread
from phenomix.sources.people import Attrition
from phenomix.sources.plan import FORMATS
from phenomix.sources.tables import Store

log = logging.getLogger(__name__)

SIMULATED = "SIMULATED.txt"
URL = r"^[\w+:]+:/|:.*@|(password|pwd)="
LABELS = "labels.csv"
OUTPUTS = ("events.parquet", LABELS, "split.csv")
ACCOUNTS = ("attrition.csv", "coverage.csv", RECORD)
OPTIONAL = (SIMULATED, NOTES, "lab_limits.csv", "patients.csv", "observation_periods.csv", "unmapped.csv")


@dataclass(frozen=True)
class Prepared:
    """What `prepare` dropped and kept; also saved as attrition.csv and coverage.csv."""

    attrition: pd.DataFrame
    coverage: pd.DataFrame
    n_patients: int
    n_conditions: int
    n_coded: int  # The conditions whose labels were made from codes.


def prepare(
    folder: str | PathLike[str],
    format: str,
    output: str | PathLike[str],
    *,
    schema: str | None = None,
    vocabulary_schema: str | None = None,
    paper: bool = False,
    threads: int | None = None,
    **choices: Any,
) -> Prepared:
    """Turn a hospital's tables into events, labels and a split, as `phenomix prepare` does.

    Each option of the command is a keyword, as in `ccs=[108]`, `code_lists="codes.csv"` or `dates=False`, and a table
    may be a path or a DataFrame. For OMOP, `folder` may be a database's SQLAlchemy URL. The result's `attrition` and
    `coverage` say what was dropped and kept.
    """
    output, threads = Path(output).absolute(), threads or os.cpu_count() or 1
    if format not in (*FORMATS, "events"):
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)} and events.")
    if not _is_url(folder):
        if schema or vocabulary_schema:
            raise InputError("A schema is for a database's URL, not for a folder. Leave it out.")
        if not Path(folder).is_dir():
            raise InputError(f"There is no folder {folder}. Name one, or an OMOP database as in sqlite:///cdm.db.")
        return _prepare(Path(folder), format, output, settle(Path(folder), format, paper, choices), threads)
    if format != "omop":
        raise InputError("Only OMOP is read from a database. Give --format omop, or a folder.")
    from phenomix.sources.sql import open_database

    with open_database(os.fspath(folder), schema, vocabulary_schema) as database:
        chosen = settle(database, format, paper, choices)
        if chosen.patients is not None:
            database.patients = set(read_patients(chosen.patients)["patient_id"])
        return _prepare(database, format, output, chosen, threads)


def _is_url(place: str | PathLike[str]) -> bool:
    """Or a mistyped one, whose password a message about a missing folder, or pathlib's on a long name, would show."""
    return bool(re.search(URL, os.fspath(place), re.IGNORECASE)) and not os.path.isdir(place)  # noqa: PTH112


def _prepare(store: Store, format: str, output: Path, chosen: Choices, threads: int) -> Prepared:
    _protect_inputs(store, output, chosen)
    require_folder(output, [name for name in (*OUTPUTS, *OPTIONAL, *ACCOUNTS) if name != LABELS], [LABELS])
    attrition = Attrition()
    # Scratch files hold patients' data and may be large, so they lie beside the output, not in a shared /tmp.
    with atomic_folder(output) as draft, scratch_folder(draft.parent) as scratch, files_read() as read:
        if not isinstance(store, Path):
            built = build(store, format, _of_listed_patients(chosen), draft, scratch, threads, attrition)
        elif format == "events":
            built = copy_events(store, chosen, draft, scratch, threads, attrition)
        else:
            built = build(store, format, chosen, draft, scratch, threads, attrition)
        coverage = _coverage(draft, scratch, threads, built)
        prepared = Prepared(attrition.to_frame(), coverage, len(built.split), built.labels.shape[1], built.n_coded)
        tables = {LABELS: built.labels.astype("Int8"), "split.csv": built.split.to_frame(), **built.tables}
        for name, table in (tables | {"attrition.csv": prepared.attrition, "coverage.csv": prepared.coverage}).items():
            if table is not None:
                write_table(table, draft / name)
        written = [name for name in (*OUTPUTS, *OPTIONAL[1:]) if (draft / name).exists()]
        digests = {name: file_sha256(draft / name) for name in written}
        ours = {SIMULATED, "lab_limits.csv", *_unchanged(output)}  # Version 1 has no checksums for these two.
        _protect_changes(output, digests, ours)
        unread = []
        if isinstance(store, Path):
            if (store / SIMULATED).exists():
                shutil.copyfile(store / SIMULATED, draft / SIMULATED)
                mark_read(store / SIMULATED)
                log.warning("These records are simulated: %s says so.", SIMULATED)
            unread = name_unread(store, read, output)
        write_record(draft, format, replace(chosen, sources=built.sources), digests, unread)
        stale = [name for name in OPTIONAL if name in ours and not (draft / name).exists()]
    for name in stale:
        (output / name).unlink(missing_ok=True)
    return prepared


def _of_listed_patients(choices: Choices) -> Choices:
    """A database sends nothing of the other patients, so their labels, dates and split would look like mistakes."""
    if choices.patients is None:
        return choices
    listed = read_patients(choices.patients)["patient_id"]
    given = [name for name in ("labels", "index_dates", "split") if getattr(choices, name) is not None]
    tables: dict[str, Any] = {name: read_patients(getattr(choices, name)) for name in given}
    return replace(choices, **{name: table[is_in(table["patient_id"], listed)] for name, table in tables.items()})


def _protect_inputs(store: Store, output: Path, choices: Choices) -> None:
    if output.is_file():
        raise InputError(f"{output} is a file. Name a folder for the output.")
    if isinstance(store, Path) and output.resolve() == store.resolve():
        raise InputError(f"{output} is the folder being read. Name another for the output.")
    if choices.like is not None and output.resolve() == choices.like.resolve():
        raise InputError(f"{output} holds the earlier run, which would be replaced. Name another for the output.")
    given = (getattr(choices, name) for name in (*FILES, "patients"))
    inputs = [Path(file).resolve() for file in given if isinstance(file, str | PathLike)]
    for path in (output / name for name in (*OUTPUTS, *OPTIONAL, *ACCOUNTS)):
        if path.resolve() in inputs:
            raise InputError(f"{path} is an input and would be replaced. Name another folder for the output.")


def _protect_changes(output: Path, digests: dict[str, str], ours: set[str]) -> None:
    """Refuse to replace a file that somebody else wrote or has changed, such as labels filled in by hand."""
    for name, digest in digests.items():
        if name not in ours and (output / name).exists() and file_sha256(output / name) != digest:
            raise InputError(f"{output / name} is not as `prepare` wrote it. Move it, or name another output folder.")


def _unchanged(output: Path) -> set[str]:
    """The files that are as an earlier run wrote them."""
    written = read_record(output).get("sha256", {})
    return {
        name for name, digest in written.items() if (output / name).is_file() and file_sha256(output / name) == digest
    }


def _coverage(draft: Path, scratch: Path, threads: int, built: Built) -> pd.DataFrame:
    with connect(scratch, threads) as db:
        coverage = db.sql(f"""
            SELECT source, count(DISTINCT patient_id) AS patients, sum(count)::BIGINT AS events,
                count(DISTINCT token) AS tokens
            FROM {parquet(draft / "events.parquet")} WHERE count > 0 GROUP BY source""").df()
    coverage = coverage.set_index("source")
    coverage = coverage.reindex(coverage.index.union(built.unmapped_share.index).sort_values(), fill_value=0)
    coverage.insert(1, "patient_share", coverage["patients"] / len(built.split))
    return coverage.assign(unmapped_share=built.unmapped_share).round(4).rename_axis("source").reset_index()
