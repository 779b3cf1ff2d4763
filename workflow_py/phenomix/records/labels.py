"""Labels, splits and seeds: the small tables that users write by hand."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, answers, is_answer, is_unsure, key, name_of, read_table, refuse
from phenomix.records.events import ROUNDED_ID, ROUNDED_ID_ADVICE, Coded
from phenomix.records.redcap import answered_forms

REMARKS = r"(note|remark|comment|reviewer|date|onset)s?"  # A column with such a word in its name may be no condition.
# With only these words beside it, it is none.
PAPERWORK = r"id|no|number|name|initials?|code|of|the|review(ed)?|chart|other|additional|general"
DRAW = "phenomix_draw"  # The column in which one of our sheets records how each chart was drawn.
SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {
    "training": "train",
    "valid": "validation",
    "val": "validation",
    "tuning": "validation",
    "held_out": "test",
}

Labels: TypeAlias = Source | Sequence[Source] | None


class LabelFile(NamedTuple):
    """One table of labels."""

    name: str
    path: Path | None
    labels: pd.DataFrame  # 1, 0 or NaN, by patient and condition.
    draws: pd.Series  # The column DRAW by patient, where it is filled.
    unsure: dict[str, int]  # By condition, the charts that were read and left undecided. Their label is NaN.
    skipped: list[str]  # The columns that are no condition.

    def summary(self) -> str:
        """What was read, in a line for each condition, and what was not."""
        lines = [f"{self.name}:"]
        for name, labels in self.labels.items():
            counts = f"{(labels == 1).sum():,} cases, {(labels == 0).sum():,} controls"
            counts += f", {self.unsure[name]:,} unsure" if self.unsure[name] else ""
            lines.append(f"  {name}: {counts if labels.notna().any() or self.unsure[name] else 'no answers'}")
        if self.skipped:
            lines.append(f"  Skipped, as no condition: {', '.join(self.skipped)}")
        return "\n".join(lines)


def read_patients(
    source: Source, required: Sequence[str] = (), optional: Sequence[str] = (), patients: Iterable[str] | None = None
) -> pd.DataFrame:
    """`read_table` for a table in which every row has a `patient_id`: one of `patients`, if they are given."""
    table = _read_by_patient(source, required, optional)
    _require_ids(table)
    if patients is not None:
        require_known(table, patients)
    return table


def read_answers(
    source: Source, required: Sequence[str] = (), optional: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """`read_patients` for reviewers' answers, which may come from REDCap. Its own columns are left out and named."""
    table, own = answered_forms(_read_by_patient(source, required, optional))
    _require_ids(table)
    return table.drop(columns=own), own


def _read_by_patient(source: Source, required: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    source = source.to_frame() if isinstance(source, pd.Series) else source
    if isinstance(source, pd.DataFrame) and key("patient_id") not in map(key, source.columns):
        source = source.rename_axis(["patient_id", *source.index.names[1:]])
    return read_table(source, ("patient_id", *required), optional)


def _require_ids(table: pd.DataFrame) -> None:
    refuse(table, table["patient_id"].isna(), "the patient_id is blank. Fill it in or remove the row.")
    refuse(table, table["patient_id"].str.contains(ROUNDED_ID), ROUNDED_ID_ADVICE)


def require_known(table: pd.DataFrame, patients: Iterable[str], where: str = "the events") -> None:
    """Refuse a row whose id is not among `patients`, with the likely cause."""
    known = patients if isinstance(patients, pd.Index) else pd.Index(list(patients), dtype=str)
    ids = table["patient_id"]
    unknown = known.unique().get_indexer(ids) < 0
    if not unknown.any():
        return
    first = ids[unknown].iloc[0]
    if first.lstrip("0") in known.str.lstrip("0"):
        advice = "It matches one but for leading zeros, which spreadsheets drop. Keep the ids as text in both files."
    elif first.removesuffix(".0") in known:
        advice = "It matches one but for a decimal point. Keep the ids as text."
    elif first.casefold() in known.str.casefold():
        advice = "It matches one but for letter case. Spell it the same in both files."
    else:
        advice = "Correct the id or remove the row."
    refuse(table, unknown, f"the patient is not in {where}. {advice}")


def require_once(table: pd.DataFrame, columns: Sequence[str] = ("patient_id",)) -> None:
    """Refuse a row that repeats an earlier one in `columns`."""
    again = table.duplicated(list(columns))
    if again.any():
        first = (table[list(columns)] == table.loc[again, list(columns)].iloc[0]).all(axis=1).idxmax()
        refuse(table, again, f"duplicate of the {' and '.join(columns)} in row {first}. Keep one of the two rows.")


def read_labels(sources: Source | Sequence[Source], patients: Iterable[str] | None = None) -> pd.DataFrame:
    """1, 0 or NaN by patient and condition, from one or more tables, wide or long, which must not disagree."""
    return merged(read_label_files(sources, patients))


def merged(files: Sequence[LabelFile]) -> pd.DataFrame:
    """The files' labels in one table, which remembers how its charts were drawn."""
    if not files:
        return pd.DataFrame(index=pd.Index([], dtype=str, name="patient_id"))
    labels = pd.concat([file.labels for file in files]).groupby("patient_id").first()
    if draws := {patient: draw for file in files for patient, draw in file.draws.items()}:
        labels.attrs[DRAW] = draws
    return labels


def read_label_files(sources: Labels, patients: Iterable[str] | None = None) -> list[LabelFile]:
    """Each table's labels apart, with one spelling of each condition. They must not disagree."""
    files = []
    spellings: dict[str, str] = {}
    origins: dict[str, list[tuple[pd.DataFrame, pd.Series, pd.Series]]] = {}  # By condition: table, rows, labels.
    listed: Any = [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
    for number, source in enumerate(listed, 1):
        source = source.to_frame() if isinstance(source, pd.Series) else source
        table, own = read_answers(source, (), ("condition", "label", DRAW))
        columns, unsure, skipped = _conditions(table.drop(columns=DRAW, errors="ignore"))
        if patients is not None:
            labelled = np.concatenate([values.dropna().index for values in columns.values()])
            require_known(table[table.index.isin(labelled)], patients)
        found = {}
        for name, values in columns.items():
            name, values = spellings.setdefault(key(name), name), values.dropna()
            found[name] = labels = values.set_axis(pd.Index(table["patient_id"][values.index], dtype=str))
            for other, rows, earlier in origins.setdefault(name, []):
                _require_agreement(table.loc[values.index, []], labels, other, rows, earlier, name)
            origins[name].append((table, pd.Series(values.index, labels.index), labels))
        ids = pd.Index(table["patient_id"].unique(), dtype=str, name="patient_id").sort_values()
        ids = ids if patients is None else ids[ids.isin(patients)]
        path = None if isinstance(source, pd.DataFrame) else Path(source).resolve()
        unsure = {spellings[key(name)]: n for name, n in unsure.items()}
        frame = pd.DataFrame(found, ids, dtype=float)
        name = name_of(source) if path or len(listed) == 1 else source.attrs.get("name", f"table {number}")
        files.append(LabelFile(name, path, frame, _draws(source, table), unsure, skipped + own))
    return files


def _draws(source: Source, table: pd.DataFrame) -> pd.Series:
    if DRAW in table:
        return table.groupby("patient_id")[DRAW].first().dropna()
    return pd.Series(source.attrs.get(DRAW, {}) if isinstance(source, pd.DataFrame) else {}, dtype=str)


def _conditions(table: pd.DataFrame) -> tuple[dict[str, pd.Series], dict[str, int], list[str]]:
    """Each condition's labels by row, its number of unsure answers, and the columns that are no condition."""
    if {"condition", "label"} <= set(table.columns):
        table = table.assign(condition=one_spelling(table, "condition"))
        require_once(table, ("patient_id", "condition"))
        labels, unsure = answers(table, "label")
        read = {name: (labels[rows], unsure[rows]) for name, rows in table.groupby("condition").groups.items()}
        skipped = list(table.columns.drop(["patient_id", "condition", "label"]))
    else:
        require_once(table)
        skipped = [name for name in table.columns.drop("patient_id") if _is_remark(table[name], name)]
        read = {name: answers(table, name) for name in table.columns.drop(["patient_id", *skipped])}
        if len(set(map(key, read))) < len(read):
            raise InputError(f"{name_of(table)} has two columns for one condition. Rename or remove one.")
    if not read:
        raise InputError(f"{name_of(table)} has no conditions. Add a column of 1 and 0 for each.")
    n_unsure = {name: int(unsure.sum()) for name, (_, unsure) in read.items()}
    return {name: labels for name, (labels, _) in read.items()}, n_unsure, skipped


def _is_remark(cells: pd.Series, name: str) -> bool:
    """ "Reviewer ID" is never a condition. "Asthma notes" and "Post-dates pregnancy" are told by what they hold."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    remarks = [bool(re.fullmatch(REMARKS, word)) for word in words]
    if not any(remarks):
        return False
    if all(re.fullmatch(f"{REMARKS}|{PAPERWORK}", word) for word in words):
        return True
    uses = cells.value_counts()
    decided = sum(n for cell, n in uses.items() if is_answer(cell) and not is_unsure(cell))
    if decided and 2 * sum(n for cell, n in uses.items() if is_answer(cell)) >= uses.sum():
        return False
    # Inside a name the word is likely to be part of a disease's. Blanks or a few repeated words are then its labels.
    return remarks[0] or remarks[-1] or 2 * len(uses) > uses.sum()


def _require_agreement(
    table: pd.DataFrame, labels: pd.Series, other: pd.DataFrame, rows: pd.Series, earlier: pd.Series, name: str
) -> None:
    differs = labels.index.isin(rows.index) & (labels != earlier.reindex(labels.index)).to_numpy()
    if differs.any():
        row = rows[labels.index[differs][0]]
        refuse(table, differs, f"the label for {name!r} conflicts with {name_of(other)}, row {row}. Correct one.")


def one_spelling(table: pd.DataFrame, column: str) -> pd.Series:
    """Names that differ only in case or spaces become the commonest of them."""
    refuse(table, table[column].isna(), f"the {column} is blank. Fill it in or remove the row.")
    names = table[column].str.split().str.join(" ")
    uses = names.value_counts()
    commonest = {key(name): name for _, name in sorted(zip(uses, uses.index, strict=True))}
    return names.map({name: commonest[key(name)] for name in uses.index})


def labels_digest(labels: pd.DataFrame) -> str:
    """A fingerprint of the known labels, whatever the order of rows and columns."""
    digest = hashlib.sha256()
    for name in sorted(labels.columns, key=key):
        known = labels[name].dropna().astype(float)
        if len(known):
            groups = [sorted(known.index[known == value].astype(str).tolist()) for value in (0, 1)]
            digest.update(json.dumps([key(name), groups]).encode())
    return digest.hexdigest()


def read_split(source: Source, patients: Iterable[str] | None = None) -> pd.Series:
    """train, validation or test by patient."""
    table = read_patients(source, ("split",), patients=patients)
    if table.empty:
        raise InputError(f"{name_of(source)} has no patients. Add a row for each.")
    require_once(table)
    split = table["split"].str.lower().replace(SPLIT_NAMES)
    refuse(table, ~split.isin(SPLITS), "the split must be train, validation or test.")
    return split.set_axis(pd.Index(table["patient_id"], dtype=str)).sort_index()


def draw_split(patients: Any, seed: int = 0) -> pd.Series:
    """60% train, 20% validation and 20% test, by the order of a hash, so the same on every machine."""
    ids = sorted(patients, key=lambda patient: hashlib.blake2b(f"{seed} {patient}".encode()).digest())
    part = np.searchsorted([round(0.6 * len(ids)), round(0.8 * len(ids))], np.arange(len(ids)), side="right")
    return pd.Series(np.array(SPLITS)[part], pd.Index(ids, dtype=str, name="patient_id"), name="split").sort_index()


def read_seeds(source: Source) -> pd.DataFrame:
    """`condition, token, source`, sorted, with tokens and sources in lower case. A blank source means any."""
    table = read_table(source, ("condition", "token"), ("source",))
    if table.empty:
        raise InputError(f"{name_of(source)} has no seeds. Add a row for each condition and token.")
    refuse(table, table["token"].isna(), "the token is blank. Fill it in or remove the row.")
    tokens, sources = (_folded(table[name]) if name in table else None for name in ("token", "source"))
    seeds = pd.DataFrame({"condition": one_spelling(table, "condition"), "token": tokens, "source": sources})
    seeds = seeds.drop_duplicates().sort_values(["condition", "token", "source"], ignore_index=True)
    seeds.attrs["name"] = name_of(source)
    return seeds


def _folded(cells: pd.Series) -> np.ndarray:
    """Spelled as `read_events` spells tokens and sources."""
    coded = Coded.of(pa.array(cells, pa.string()), fold=True)
    return coded.to_arrow().to_numpy(zero_copy_only=False)
