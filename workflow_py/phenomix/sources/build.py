"""The one path from any hospital's tables to events, labels and a split."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key, numbers, read_table, write_table
from phenomix.records.database import connect, write_events
from phenomix.records.events import read_events
from phenomix.records.labels import draw_split, read_labels, read_split
from phenomix.sources import definitions, features
from phenomix.sources.assemble import Assembly
from phenomix.sources.extract import SOURCES, Hospital
from phenomix.sources.meds import TASK_COLUMNS, meds, read_task
from phenomix.sources.mimic import mimic3, mimic4
from phenomix.sources.omop import omop
from phenomix.sources.people import Attrition, choose_people, read_windows
from phenomix.sources.scan import Scan
from phenomix.sources.tables import find, has_columns

log = logging.getLogger(__name__)

FORMATS = {"mimic3": mimic3, "mimic4": mimic4, "omop": omop, "meds": meds}
DATABASE_MEGABYTES = 700


@dataclass(frozen=True)
class Choices:
    """What a user may choose. `phenomix prepare --help` explains each."""

    labels: Source | None = None
    code_lists: Source | None = None
    ccs: Sequence[str | int] = ()
    index_dates: Source | None = None
    window: int | None = None
    split: Source | None = None
    sources: Sequence[str] = ()
    lab_flags: bool = True
    negation: bool = False
    like: Path | None = None
    seed: int = 0


def build(
    folder: Path, format: str, choices: Choices, draft: Path, scratch: Path, threads: int, attrition: Attrition
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Write the events into `draft`. Return the labels, the split, and each source's share of unmapped codes."""
    if unknown := sorted(set(choices.sources) - set(SOURCES)):
        raise InputError(f"There is no source {unknown[0]!r}. Choose from {', '.join(SOURCES)}.")
    lists = None if choices.code_lists is None else definitions.read_code_lists(choices.code_lists)
    groups = definitions.ccs_groups(choices.ccs) if choices.ccs else {}
    for_labels = {"diagnoses"} if groups else set()
    for_labels |= set() if lists is None else {source or "diagnoses" for source in lists["source"]}
    for_labels |= {"observations"} if "diagnoses" in for_labels else set()

    def wanted(source: str, by_default: bool) -> bool:
        return source in for_labels or (source in choices.sources if choices.sources else by_default)

    hospital = FORMATS[format](folder, wanted)
    if hospital.patients.empty:
        raise InputError(f"{folder} has no patients in the {format} format. Check the folder and the format.")
    reviewed, windows = _reviews_and_windows(hospital, choices)
    given = hospital.split if choices.split is None else read_split(choices.split, hospital.patients["patient_id"])
    people = choose_people(hospital, windows, None if given is None else given.index, attrition)
    with connect(scratch, threads, DATABASE_MEGABYTES) as db:
        assembly = Assembly(Scan(db, hospital, people, attrition, choices.negation).run())
        labels = _labels(assembly, groups, lists, reviewed)
        sources = choices.sources or hospital.sources or SOURCES
        assembly.drop_codes("not a source of features", ~assembly.meanings["source"].isin(sources))
        assembly.drop_words("not a source of features", np.full(len(assembly.words), "notes" not in sources))
        assembly.settle_codes()
        if "notes" in sources and not assembly.words:
            log.warning("There are no notes, so the events come from the other sources alone.")

        ids = assembly.ids[assembly.with_events()]
        split = draw_split(ids, choices.seed) if given is None else given
        assembly.train_on(assembly.ids.isin(split.index[split == "train"].intersection(ids)))
        limits = _learn(assembly, choices)
        ids = assembly.ids[assembly.with_events()]
        attrition.drop("patients", "no events", people["included"].sum() - len(ids))
        if ids.empty:
            raise InputError(
                f"No patient in {folder} has an event left.\n{attrition.to_frame().to_string(index=False)}"
            )
        if limits is not None:
            write_table(limits, draft / "lab_limits.csv")
        write_events(assembly.events(limits), draft / "events.parquet")
    if reviewed is not None:
        attrition.start("labels", len(reviewed))
        attrition.drop("labels", "of a patient outside the cohort", (~reviewed.index.isin(ids)).sum())
    return labels.loc[ids], split.reindex(ids).rename("split"), assembly.unmapped()


def _reviews_and_windows(hospital: Hospital, choices: Choices) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    labels, index_dates, task = choices.labels, choices.index_dates, False
    if labels is not None and not isinstance(labels, pd.DataFrame):
        path = Path(labels)
        files = find(path.parent, path.name, depth=0) if path.is_dir() else [path]
        if task := bool(files) and has_columns(files[0], TASK_COLUMNS[:2]):
            if index_dates is not None:
                raise InputError(f"{path.name} has its own prediction times. Leave out the index dates.")
            table = read_task(files)
            labels, index_dates = table.drop(columns="index_date"), table[["patient_id", "index_date"]]
    if index_dates is None and choices.window is not None:
        raise InputError("A window needs index dates to count back from. Give them with --index-dates.")
    return (
        None if labels is None else read_labels(labels, pd.Index(hospital.patients["patient_id"])),
        None if index_dates is None else read_windows(index_dates, choices.window, hospital, exact=task),
    )


def _labels(
    assembly: Assembly, groups: dict[str, int], lists: pd.DataFrame | None, reviewed: pd.DataFrame | None
) -> pd.DataFrame:
    """Label every patient, and take the codes that did it out of the features."""
    meanings = assembly.meanings
    by_ccs = definitions.by_ccs(groups, meanings)
    by_list = {} if lists is None else definitions.by_code_lists(lists, meanings)
    names = [*by_ccs, *by_list, *([] if reviewed is None else reviewed.columns)]
    if twice := [name for name in names if list(map(key, names)).count(key(name)) > 1]:
        raise InputError(f"The condition {twice[0]!r} is defined twice. Give its two kinds of label different names.")
    defines = by_ccs | by_list
    labels = pd.DataFrame(
        {name: assembly.patients_with(codes) for name, codes in defines.items()}, assembly.ids, dtype=float
    )
    if groups:
        # CCS can say nothing of a patient whose diagnoses are all in another vocabulary.
        diagnoses = meanings["source"] == "diagnoses"
        in_icd = assembly.patients_with(meanings["source"].isin(definitions.DIAGNOSES) & meanings["icd"].notna())
        labels.loc[~in_icd & (assembly.patients_with(diagnoses) | ~in_icd.any()), list(groups)] = np.nan
        if not in_icd.any():
            log.warning("No diagnosis has an ICD code, so the CCS labels are blank. Give code lists or labels instead.")
    if defines:
        # Another code with the same name or standard concept would give the label away just as well.
        defining = meanings[np.any(list(defines.values()), axis=0)]
        leaks = meanings["token"].isin(defining["token"]) | meanings["concept"].isin(set(defining["concept"]) - {""})
        assembly.drop_codes("defines a label", leaks)
        assembly.drop_codes("derived from diagnoses", meanings["from_diagnoses"].astype(bool))
    return labels if reviewed is None else labels.join(reviewed)


def _learn(assembly: Assembly, choices: Choices) -> pd.DataFrame | None:
    """Cut the words and return the lab limits: those of the training patients, or those of an earlier run."""
    if choices.like is None:
        for step, words in features.word_cuts(assembly.db, assembly.words).items():
            assembly.drop_words(step, words)
        if 2 * assembly.uses[assembly.kept_words].sum() < assembly.uses.sum():
            log.warning("Most words are too rare here to keep. To score these patients with a model, use --like.")
        return features.lab_limits(assembly.db) if choices.lab_flags else None
    known: dict[str, int] = {}
    for events in read_events(choices.like / "events.parquet"):
        events.token[events.source.where(pc.equal(events.source.words, "notes"))].number(known)
    assembly.drop_words("not a word of the earlier run", np.array([word not in known for word in assembly.words], bool))
    if not choices.lab_flags:
        return None
    table = read_table(choices.like / "lab_limits.csv", ("lab", "unit", "low", "middle", "high"))
    return table.fillna({"unit": ""}).assign(**{name: numbers(table, name) for name in ("low", "middle", "high")})
