"""How labelled charts were drawn. That decides what their share of cases says about the prevalence."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import key
from phenomix.records.labels import LabelFile

log = logging.getLogger(__name__)

FEWEST_MARKED = 3  # Cases on a sheet with no control. With fewer, it may only just have been begun.
RANDOM = "random"
BY_SCORE = "by-score"  # Chosen by what is in the records, as `next-charts` and `validate` do, before anyone read them.
CASE_CONTROL = "case-control"  # Chosen by the answer: so many cases and so many controls.
DESIGNS = (RANDOM, BY_SCORE, CASE_CONTROL)  # From the one that tells most about the prevalence.
# A model's account of its labels. The origin of a design is "recorded", "stated" or "inferred".
SAMPLE_COLUMNS = ["file", "condition", "cases", "controls", "design", "origin"]

Sampling: TypeAlias = str | Mapping[Any, str] | None


class Sample(NamedTuple):
    """The labels of one file that were drawn in one way."""

    file: str
    labels: pd.DataFrame
    design: str | None  # None if nobody has said.
    recorded: bool  # Whether one of our sheets gave the design, which also shows that somebody read these charts.


def draw_mark(patient: str, design: str) -> str:
    """A sheet's record of one chart's design. It differs for every patient, so it gives the reviewer no hint."""
    return "px" + hashlib.sha256(f"{design} {patient}".encode()).hexdigest()[:8]


def samples_of(files: Sequence[LabelFile], sampling: Sampling = None) -> list[Sample]:
    """Each label in one sample, that of its most telling design. A sheet's own record comes before `sampling`."""
    samples = []
    for file, stated in zip(files, _stated_designs(files, sampling), strict=True):
        designs = pd.Series({patient: _design(patient, mark) for patient, mark in file.draws.items()}, dtype=object)
        designs = designs.reindex(file.labels.index)
        samples.append(Sample(file.name, file.labels[designs.isna()], stated, False))
        on_sheet = file.labels[designs.notna()]
        cases_alone = _cases_alone(file.name, on_sheet)
        samples.append(Sample(file.name, on_sheet[cases_alone], CASE_CONTROL, True))
        for design in (RANDOM, BY_SCORE):
            samples.append(Sample(file.name, file.labels[designs == design].drop(columns=cases_alone), design, True))
    samples.sort(key=lambda sample: (*DESIGNS, None).index(sample.design))
    distinct: list[Sample] = []
    for sample in samples:
        labels = sample.labels
        for earlier in distinct:
            labels = labels.where(earlier.labels.reindex_like(labels).isna())
        if labels.notna().any(axis=None):
            distinct.append(sample._replace(labels=labels.dropna(how="all")))
    return distinct


def _cases_alone(file: str, labels: pd.DataFrame) -> pd.Index:
    """The conditions whose reviewer seems to have marked the cases, and left the other charts blank."""
    names = labels.columns[((labels == 1).sum() >= FEWEST_MARKED) & ~(labels == 0).any() & labels.isna().any()]
    for name in names:
        log.warning(
            "%s: only cases of %r are filled in. Write 0 for each chart that was read and is no case.", file, name
        )
    return names


def _design(patient: str, mark: str) -> str:
    """A mark that has slipped to another row is still from a sheet, and BY_SCORE is true of every chart on one."""
    return RANDOM if mark.lower() == draw_mark(patient, RANDOM) else BY_SCORE


def _stated_designs(files: Sequence[LabelFile], sampling: Sampling) -> list[str | None]:
    """A mapping names a file by its path, its name or its position. The key None stands for all the others."""
    given = dict(sampling) if isinstance(sampling, Mapping) else {None: sampling}
    stated = [checked_design(given.pop(None, None))] * len(files)
    for name, design in given.items():
        named = _files_named(name, files)
        if len(named) != 1:
            problem = "could be more than one of" if named else "is not one of"
            choices = ", ".join(file.name for file in files) or "none"
            raise InputError(f"A design is given for {name}, which {problem} the files of labels ({choices}).")
        stated[named[0]] = checked_design(design)
    return stated


def _files_named(name: Any, files: Sequence[LabelFile]) -> list[int]:
    if isinstance(name, int):
        return [name] if 0 <= name < len(files) else []
    by_path = [at for at, file in enumerate(files) if file.path == Path(name).resolve()]
    return by_path or [at for at, file in enumerate(files) if file.name == str(name)]


def checked_design(design: object) -> str | None:
    spelled = {key(name): name for name in DESIGNS}
    if design is not None and key(design) not in spelled:
        raise InputError(f"There is no sampling design {design!r}. Choose from {', '.join(DESIGNS)}.")
    return None if design is None else spelled[key(design)]
