"""A folder of any format to events.parquet, labels.csv and split.csv, with an account of what was dropped."""

import hashlib
import logging
import os
import shutil
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.output import atomic_folder
from phenomix.io.scratch import scratch_folder
from phenomix.io.tables import write_table
from phenomix.records.database import connect, parquet
from phenomix.sources.build import DATABASE_MEGABYTES, NOTES, Built, build
from phenomix.sources.choices import FILES, Choices, read_record, settle, write_record
from phenomix.sources.events_folder import copy_events
from phenomix.sources.people import Attrition
from phenomix.sources.plan import FORMATS

log = logging.getLogger(__name__)

SIMULATED = "SIMULATED.txt"
OUTPUTS = ("events.parquet", "labels.csv", "split.csv")
OPTIONAL = (SIMULATED, NOTES, "lab_limits.csv", "patients.csv", "observation_periods.csv", "unmapped.csv")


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
    chosen = settle(folder, format, paper, choices)
    _protect_inputs(folder, output, chosen)
    threads, attrition = threads or os.cpu_count() or 1, Attrition()
    # Scratch files hold patients' data and may be large, so they lie beside the output, not in a shared /tmp.
    with atomic_folder(output) as draft, scratch_folder(draft.parent) as scratch:
        if format == "events":
            built = copy_events(folder, chosen, draft, scratch, threads, attrition)
        else:
            built = build(folder, format, chosen, draft, scratch, threads, attrition)
        prepared = Prepared(attrition.to_frame(), _coverage(draft, scratch, threads, built))
        write_table(built.labels.astype("Int8"), draft / "labels.csv")
        write_table(built.split.to_frame(), draft / "split.csv")
        for name, table in built.tables.items():
            if table is not None:
                write_table(table, draft / name)
        write_table(prepared.attrition, draft / "attrition.csv")
        write_table(prepared.coverage, draft / "coverage.csv")
        written = [name for name in (*OUTPUTS, *OPTIONAL[1:]) if (draft / name).exists()]
        digests = {name: _digest(draft / name) for name in written}
        ours = {SIMULATED, "lab_limits.csv", *_unchanged(output)}  # Version 1 has no checksums for these two.
        _protect_changes(output, digests, ours)
        write_record(draft, format, replace(chosen, sources=built.sources), digests)
        if (folder / SIMULATED).exists():
            shutil.copyfile(folder / SIMULATED, draft / SIMULATED)
            log.warning("These records are simulated: %s says so.", SIMULATED)
        stale = [name for name in OPTIONAL if name in ours and not (draft / name).exists()]
    for name in stale:
        (output / name).unlink(missing_ok=True)
    return prepared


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


def _protect_changes(output: Path, digests: dict[str, str], ours: set[str]) -> None:
    """Refuse to replace a file that somebody else wrote or has changed, such as labels filled in by hand."""
    for name, digest in digests.items():
        if name not in ours and (output / name).exists() and _digest(output / name) != digest:
            raise InputError(f"{output / name} is not as `prepare` wrote it. Move it, or name another output folder.")


def _unchanged(output: Path) -> set[str]:
    """The files that are as an earlier run wrote them."""
    written = read_record(output).get("sha256", {})
    return {name for name, digest in written.items() if (output / name).is_file() and _digest(output / name) == digest}


def _coverage(draft: Path, scratch: Path, threads: int, built: Built) -> pd.DataFrame:
    with connect(scratch, threads, DATABASE_MEGABYTES) as db:
        coverage = db.sql(f"""
            SELECT source, count(DISTINCT patient_id) AS patients, sum(count)::BIGINT AS events,
                count(DISTINCT token) AS tokens
            FROM {parquet(draft / "events.parquet")} WHERE count > 0 GROUP BY source""").df()
    coverage = coverage.set_index("source")
    coverage = coverage.reindex(coverage.index.union(built.unmapped_share.index).sort_values(), fill_value=0)
    coverage.insert(1, "patient_share", coverage["patients"] / len(built.split))
    return coverage.assign(unmapped_share=built.unmapped_share).round(4).rename_axis("source").reset_index()
