"""The one path from any hospital's tables to events, labels and a split."""

import logging
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import is_in, numbers, read_table
from phenomix.io.threads import read_ahead
from phenomix.records.database import connect, write_events
from phenomix.records.labels import draw_split
from phenomix.records.notes import Notes, NotesWriter
from phenomix.sources import features
from phenomix.sources.assemble import Assembly
from phenomix.sources.choices import Choices
from phenomix.sources.definitions import define
from phenomix.sources.extract import DEMOGRAPHICS, Hospital
from phenomix.sources.labelling import Labelling
from phenomix.sources.missing_results import settle_missing_codes
from phenomix.sources.people import Attrition, demographic_tokens, describe
from phenomix.sources.plan import Plan, make_plan
from phenomix.sources.scan import Scan
from phenomix.sources.tables import Store
from phenomix.sources.words import Words
from phenomix.text.reader import Reader

log = logging.getLogger(__name__)

NOTES = "notes.parquet"
MOST_UNNAMED = 0.2  # The share of a source's events that may lack a name without a warning. Set by judgement.


@dataclass(frozen=True)
class Built:
    """What comes with the events."""

    labels: pd.DataFrame
    split: pd.Series
    unmapped_share: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))  # By source.
    tables: dict[str, pd.DataFrame | None] = field(default_factory=dict)  # Further outputs, by the name of their file.
    sources: tuple[str, ...] = ()  # Those of the features, if not all.
    n_coded: int = 0  # The conditions whose labels were made from codes.


def build(
    store: Store, format: str, choices: Choices, draft: Path, scratch: Path, threads: int, attrition: Attrition
) -> Built:
    """Write the events into `draft`."""
    plan = make_plan(store, format, choices, attrition, scratch, threads)
    text = draft / NOTES
    with connect(scratch, threads) as db:
        words = Words(db, pd.Index(plan.people["patient_id"]), attrition, scratch)
        with NotesWriter(text, scratch) as writer:
            keep_notes = partial(words.keep, writer) if "notes" in plan.features else None
            scan = Scan(db, plan.hospital, plan.people, attrition, keep_notes, choices.dates, choices.missing, threads)
            scan.run()
        assembly = Assembly(scan, words, choices.lab_flags)
        if choices.lab_flags and "labs" in plan.features:
            settle_missing_codes(db, assembly.codes)
        definitions = define(assembly.meanings, plan.groups, plan.lists)
        labelling = Labelling(assembly.meanings, definitions, choices.ignore_unmapped)
        has_code = assembly.patients_by_codes(labelling.relevant())
        unmapped = assembly.unmapped(labelling.problems())
        assembly.codes["defines"] = pd.Series(labelling.defines(), dtype=object)
        patients = describe(plan.people, assembly.last_seen())
        _keep_sources(assembly, plan.features, patients[plan.people["included"]])
        split, reader = _split_and_read(assembly, Notes(text), plan, choices, threads)
        limits = _lab_limits(assembly, choices) if choices.lab_flags else None
        kept = assembly.with_events()
        attrition.drop("patients", "no events", plan.people["included"].sum() - kept.sum())
        if not kept.any():
            raise InputError(f"No patient in {store} has an event left.\n{attrition.to_frame().to_string(index=False)}")
        if reader is None or not choices.text:
            text.unlink()
        beside = text if text.exists() else None
        with closing(read_ahead(assembly.events(limits), threads)) as events:  # It must end before the database does.
            write_events(events, draft / "events.parquet", assembly.schema(), reader, beside)

    ids = assembly.ids[kept]
    labels = labelling.labels(has_code[kept], ids, attrition)
    if plan.reviewed is not None:
        attrition.start("labels", len(plan.reviewed))
        attrition.drop("labels", "of a patient outside the cohort", (~is_in(plan.reviewed.index, ids)).sum())
        labels = labels.join(plan.reviewed)
    tables = {
        "lab_limits.csv": limits,
        "patients.csv": patients[kept] if patients.shape[1] > 1 else None,
        "observation_periods.csv": _periods(plan.hospital, ids),
        "unmapped.csv": unmapped.codes if len(unmapped.codes) else None,
    }
    return Built(
        labels, split.reindex(ids).rename("split"), unmapped.share, tables, plan.sources, len(definitions.names)
    )


def _keep_sources(assembly: Assembly, sources: tuple[str, ...], patients: pd.DataFrame) -> None:
    assembly.drop_codes("not a source of features", ~assembly.codes["source"].isin(sources))
    if DEMOGRAPHICS in sources:
        tokens = demographic_tokens(patients)
        if tokens.empty:
            raise InputError(f"The tables give no patient's sex or age. Add them, or leave out {DEMOGRAPHICS}.")
        assembly.add_lasting(DEMOGRAPHICS, tokens)
    assembly.settle_codes()
    _warn_of_gaps(assembly.codes[assembly.codes["kept"]], sources)


def _warn_of_gaps(codes: pd.DataFrame, sources: tuple[str, ...]) -> None:
    """Extracts often come without a table, or with a small part of OMOP's vocabulary."""
    for source in ("labs", "medications"):
        if source in sources and not (codes["source"] == source).any():
            log.warning("There are no %s, so the events come from the other sources alone.", source)
    n_events = codes["n"].astype(int)
    n_unnamed = n_events.where(codes["token"].astype(str).str.match(r"concept \d+"), 0)
    shares = n_unnamed.groupby(codes["source"]).sum() / n_events.groupby(codes["source"]).sum()
    if unnamed := [f"{share:.0%} of the {source}" for source, share in shares.items() if share > MOST_UNNAMED]:
        log.warning(
            "%s have no name. Reviewers will see the likes of 'concept 123', and a condition's name cannot find them. "
            "Give OMOP's whole CONCEPT table, from Athena, or for MEDS the descriptions in metadata/codes.",
            ", ".join(unnamed),
        )


def _split_and_read(
    assembly: Assembly, notes: Notes, plan: Plan, choices: Choices, threads: int
) -> tuple[pd.Series, Reader | None]:
    """Split the patients with events, and count the words of their notes. Return the reader, if there are notes."""
    words, reader, noted = assembly.words, plan.reader, assembly.words.has_note()
    # A reader that learns from the training patients' notes can count only once it is known who they are.
    learns = noted.any() and not reader.plain and not reader.learned
    if not learns:
        words.count(notes, reader, threads)
    ids = assembly.ids[assembly.with_events() | (noted & learns)]
    split = draw_split(ids, choices.seed) if plan.split is None else plan.split
    training = split.index[split == "train"].intersection(ids)
    in_training = is_in(assembly.ids, training)
    assembly.train_on(in_training)
    if learns:
        reader = notes.learn(reader, training, plan.conditions)
        words.count(notes, reader, threads)
    if "notes" in plan.features and not words.spellings:
        log.warning("There are no notes, so the events come from the other sources alone.")
    if choices.like is None:
        words.cut(in_training)
    else:
        words.cut_like(choices.like)
    return split, reader if noted.any() else None


def _lab_limits(assembly: Assembly, choices: Choices) -> pd.DataFrame:
    """Those of the training patients, or those of an earlier run."""
    if choices.like is None:
        return features.lab_limits(assembly.db)
    table = read_table(choices.like / "lab_limits.csv", ("lab", "unit", "low", "middle", "high"))
    return table.fillna({"unit": ""}).assign(**{name: numbers(table, name) for name in ("low", "middle", "high")})


def _periods(hospital: Hospital, ids: pd.Index) -> pd.DataFrame | None:
    if hospital.periods is None:
        return None
    return hospital.periods[is_in(hospital.periods["patient_id"], ids)].sort_values(["patient_id", "start", "end"])
