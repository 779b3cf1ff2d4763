"""All that is read and checked before the long pass over a hospital's events."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import key, refuse
from phenomix.records.code_lists import read_code_lists
from phenomix.records.labels import read_labels, read_patients, read_split, require_known
from phenomix.sources.choices import Choices, first_reader
from phenomix.sources.definitions import ccs_numbers
from phenomix.sources.extract import DEMOGRAPHICS, SOURCES, Hospital
from phenomix.sources.fhir.hospital import fhir
from phenomix.sources.files import files_under
from phenomix.sources.meds import TASK_COLUMNS, meds, read_task
from phenomix.sources.mimic import mimic3, mimic4
from phenomix.sources.omop import omop
from phenomix.sources.people import Attrition, choose_people, read_windows
from phenomix.sources.tables import Store, has_columns
from phenomix.text.reader import Reader

FORMATS: dict[str, Callable[..., Hospital]] = {
    "mimic3": mimic3,
    "mimic4": mimic4,
    "omop": omop,
    "meds": meds,
    "fhir": fhir,
}
# Where the codes of a list that names no source are, if not among the diagnoses.
SOURCE_OF_SYSTEM = dict.fromkeys(("icd9proc", "icd10pcs", "cpt", "hcpcs"), "procedures") | {"loinc": "labs"}
SOURCE_OF_SYSTEM |= dict.fromkeys(("rxnorm", "ndc", "atc"), "medications")


@dataclass(frozen=True)
class Plan:
    hospital: Hospital
    people: pd.DataFrame  # As `choose_people` gives them.
    split: pd.Series | None  # Unless it is to be drawn.
    sources: tuple[str, ...]  # Those of the features, if not the usual ones.
    groups: dict[str, int]  # The three kinds of label: of CCS, from code lists, and reviewed.
    lists: pd.DataFrame | None
    reviewed: pd.DataFrame | None
    reader: Reader

    @property
    def features(self) -> tuple[str, ...]:
        return self.sources or SOURCES

    @property
    def conditions(self) -> list[str]:
        listed = [] if self.lists is None else sorted(self.lists["condition"].unique())
        return [*self.groups, *listed, *([] if self.reviewed is None else self.reviewed.columns)]


def make_plan(store: Store, format: str, choices: Choices, attrition: Attrition, scratch: Path, threads: int) -> Plan:
    known = (*SOURCES, DEMOGRAPHICS)
    if unknown := sorted(set(choices.sources) - set(known)):
        raise InputError(f"There is no source {unknown[0]!r}. Choose from {', '.join(known)}.")
    reader = first_reader(choices)
    groups = ccs_numbers(choices.ccs) if choices.ccs else {}
    lists = None if choices.code_lists is None else read_code_lists(choices.code_lists)
    for_labels = ({"diagnoses"} if groups else set()) | (set() if lists is None else _sources_of(lists))
    choices, task = _with_task(choices)
    also = {"labels": bool(for_labels), "admissions": choices.index_dates is not None}

    def wanted(source: str, by_default: bool) -> bool:
        chosen = source in choices.sources if choices.sources else by_default
        return also.get(source, chosen or source in for_labels)

    workspace = (scratch, threads) if format == "fhir" else ()  # It must first be flattened into tables.
    hospital = FORMATS[format](store, wanted, *workspace)
    if hospital.patients.empty:
        raise InputError(f"{store} has no patients in the {format} format. Check the folder and the format.")
    everyone = pd.Index(hospital.patients["patient_id"])
    reviewed = None if choices.labels is None else read_labels(choices.labels, everyone)
    windows = None if choices.index_dates is None else read_windows(choices.index_dates, choices.window, hospital, task)
    split = hospital.split if choices.split is None else read_split(choices.split, everyone)
    listed = None if choices.patients is None else read_patients(choices.patients)
    if listed is not None:
        require_known(listed, everyone, "the hospital's tables")
    people = choose_people(hospital, windows, None if split is None else split.index, attrition, listed)
    if lists is not None and hospital.with_descendants is not None:
        lists = hospital.with_descendants(lists)
    # Nothing is dropped to make a label, so the sources of its codes join those that a format has by default.
    sources = choices.sources or (sorted({*hospital.sources, *for_labels}) if hospital.sources else ())
    plan = Plan(hospital, people, split, tuple(sources), groups, lists, reviewed, reader)
    _require_distinct(plan.conditions)
    return plan


def _sources_of(lists: pd.DataFrame) -> set[str]:
    unknown = ~lists["source"].isin(["", *SOURCES])
    refuse(lists, unknown, f"the source must be blank or one of {', '.join(SOURCES)}.")
    kinds = lists[["source", "system"]].drop_duplicates().to_numpy()
    return {source or SOURCE_OF_SYSTEM.get(system, "diagnoses") for source, system in kinds}


def _with_task(choices: Choices) -> tuple[Choices, bool]:
    """Labels that are a MEDS task bring their own index dates. Also whether they were one."""
    if choices.labels is not None and not isinstance(choices.labels, pd.DataFrame):
        path = Path(choices.labels)
        files = files_under(path) if path.is_dir() else [path]
        if files and has_columns(files[0], TASK_COLUMNS[:2]):
            if choices.index_dates is not None:
                raise InputError(f"{path.name} has its own prediction times. Leave out the index dates.")
            task = read_task(files)
            labels, index_dates = task.drop(columns="index_date"), task[["patient_id", "index_date"]]
            return replace(choices, labels=labels, index_dates=index_dates), True
    if choices.index_dates is None and choices.window is not None:
        raise InputError("A window needs index dates to count back from. Give them with --index-dates.")
    return choices, False


def _require_distinct(conditions: list[str]) -> None:
    twice = pd.Index(map(key, conditions)).duplicated(keep=False)
    if twice.any():
        name = conditions[twice.argmax()]
        raise InputError(f"The condition {name!r} is defined twice. Give its two kinds of label different names.")
