"""What a user chooses for `prepare`, and the record of it that a later run can take up."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phenomix.io.errors import InputError
from phenomix.io.tables import Source
from phenomix.records.conditions import CONDITIONS
from phenomix.records.notes import reader_of
from phenomix.sources.mimic import PAPER_SOURCES
from phenomix.sources.tables import Store, find
from phenomix.text.reader import PLAIN, Reader

log = logging.getLogger(__name__)

RECORD = "prepared.json"
VERSION = 2  # Of the output folder. The first had no number in its record.
FILES = ("labels", "code_lists", "index_dates", "split")  # Choices that a file of that name in the folder makes.
# Choices that `like` takes from an earlier run.
INHERITED = ("lab_flags", "missing", "negation", "sources", "ccs", "window", "dates", "text", "ignore_unmapped")
MIMIC = ("mimic3", "mimic4")


@dataclass(frozen=True)
class Choices:
    """`phenomix prepare --help` explains each."""

    labels: Source | None = None
    code_lists: Source | None = None
    ccs: Sequence[str | int] = ()
    ignore_unmapped: bool = False
    patients: Source | None = None
    index_dates: Source | None = None
    window: int | None = None
    split: Source | None = None
    sources: Sequence[str] = ()
    dates: bool = True
    lab_flags: bool = True
    missing: Sequence[float] = ()
    negation: bool = True
    cues: Path | None = None
    text: bool = True
    like: Path | None = None
    seed: int = 0


def settle(store: Store, format: str, paper: bool, choices: dict[str, Any]) -> Choices:
    """The choices made, then those of an earlier run or the paper, then the files that the folder holds."""
    choices = {name: value for name, value in choices.items() if value is not None}
    allowed = ("labels", "split", "seed", "dates", "text", "negation", "cues")
    if format == "events" and (unfit := [name for name in choices if name not in allowed]):
        raise InputError(f"--{unfit[0].replace('_', '-')} is for a hospital's raw tables, not for the events format.")
    if "like" in choices:
        choices["like"] = Path(choices["like"])
        if not (earlier := read_record(choices["like"])):
            raise InputError(f"{choices['like']} has no {RECORD}. Name the output folder of an earlier `prepare`.")
        choices = {name: earlier[name] for name in INHERITED if name in earlier} | choices
    if paper:
        sources = PAPER_SOURCES if format in MIMIC else ()
        choices = {
            "lab_flags": False,
            "negation": False,
            "text": False,
            "ignore_unmapped": True,
            "sources": sources,
        } | choices
    for name in ("labels", "split") if format == "events" else FILES:
        if name not in choices and isinstance(store, Path) and (files := find(store, name, depth=0)):
            choices[name] = files[0] if len(files) == 1 else Path(os.path.commonpath(files))
            log.info("Taking the %s from %s.", name.replace("_", " "), choices[name])
    if format != "events" and not {"labels", "code_lists", "ccs"} & set(choices):
        choices["ccs"] = list(CONDITIONS.values())
    return Choices(**choices)


def first_reader(choices: Choices) -> Reader:
    """How notes are read, before anything has been learned from them."""
    if choices.like is not None:  # Version 1 stored no reader, and had a rule of its own for negation.
        return reader_of(choices.like / "events.parquet") or Reader(negation=choices.negation)
    if choices.cues is not None and not choices.negation:
        raise InputError("Cues tell the context of words, which --no-negation and --paper do not read. Leave one out.")
    return Reader.default(choices.cues) if choices.negation else PLAIN


def read_record(output: Path) -> dict[str, Any]:
    """The record in an output folder of any version, as the present one would have it. Empty if there is none."""
    try:
        record = json.loads((output / RECORD).read_text())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    version = record.get("version", 1)
    if version > VERSION:
        raise InputError(f"{output} was written by a later release of phenomix. Upgrade, or name another folder.")
    if version == 1:
        # Its models know nothing of the diagnoses that MIMIC now keeps by default.
        sources = record.get("sources") or (PAPER_SOURCES if record.get("format") in MIMIC else ())
        record |= {"sources": sources, "dates": True, "text": True, "ignore_unmapped": False}
    return record


def write_record(folder: Path, format: str, choices: Choices, digests: dict[str, str], unread: list[str]) -> None:
    record = {"version": VERSION, "format": format, "sha256": digests, "unread": unread}
    record |= {name: getattr(choices, name) for name in ("seed", *INHERITED)}
    (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n")
