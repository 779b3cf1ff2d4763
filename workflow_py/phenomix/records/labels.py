"""Labels, splits and seeds: the small tables that users write by hand."""

import hashlib
import json
import re
import unicodedata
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
    return table.drop(columns=own) if own else table, own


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
    known, ids = _distinct_ids(patients), table["patient_id"]
    unknown = known.get_indexer(ids) < 0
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


def _distinct_ids(patients: Iterable[str]) -> pd.Index:
    ids = patients if isinstance(patients, pd.Index) else pd.Index(list(patients), dtype=str)
    return ids if ids.is_unique else ids.unique()  # An index keeps its hash table from one call to the next.


def require_once(table: pd.DataFrame, columns: Sequence[str] = ("patient_id",)) -> None:
    """Refuse a row that repeats an earlier one in `columns`."""
    again = table.duplicated(list(columns))
    if again.any():
        first = (table[list(columns)] == table.loc[again, list(columns)].iloc[0]).all(axis=1).idxmax()
        refuse(table, again, f"duplicate of the {' and '.join(columns)} in row {first}. Keep one of the two rows.")


def read_labels(sources: Source | Sequence[Source], patients: Iterable[str] | None = None) -> pd.DataFrame:
    """Read labels from one or more tables, wide or long, as 1, 0 or NaN by patient and condition.

    The tables must not disagree. If `patients` are given, a label of anybody else is an error.
    """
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
    listed: Any = [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
    known = None if patients is None else _distinct_ids(patients)
    files = []
    earlier: list[_Answers] = []
    spellings: dict[str, str] = {}
    for number, source in enumerate(listed, 1):
        source = source.to_frame() if isinstance(source, pd.Series) else source
        table, own = read_answers(source, (), ("condition", "label", DRAW))
        read = _long(table) if {"condition", "label"} <= set(table.columns) else _wide(table)
        if read.labels.columns.empty:
            raise InputError(f"{name_of(table)} has no conditions. Add a column of 1 and 0 for each.")
        read.labels.columns = [spellings.setdefault(key(name), name) for name in read.labels.columns.tolist()]
        labels = read.labels if known is None else _of_known_patients(read, known)
        for other in earlier:
            _require_agreement(read, other)
        earlier.append(read)
        path = None if isinstance(source, pd.DataFrame) else Path(source).resolve()
        name = name_of(source) if path or len(listed) == 1 else source.attrs.get("name", f"table {number}")
        unsure = dict(zip(labels.columns.tolist(), read.n_unsure, strict=True))
        files.append(LabelFile(name, path, labels.sort_index(), _draws(source, table), unsure, read.skipped + own))
    return files


def _draws(source: Source, table: pd.DataFrame) -> pd.Series:
    if DRAW in table:
        return table.groupby("patient_id")[DRAW].first().dropna()
    return pd.Series(source.attrs.get(DRAW, {}) if isinstance(source, pd.DataFrame) else {}, dtype=str)


class _Answers(NamedTuple):
    table: pd.DataFrame
    labels: pd.DataFrame  # By patient and condition.
    rows: np.ndarray  # Of the same shape: where in the table each label stands.
    n_unsure: list[int]  # By condition.
    skipped: list[str]  # The columns that are no condition.


def _wide(table: pd.DataFrame) -> _Answers:
    require_once(table)
    names = [name for name in table.columns.tolist() if name not in ("patient_id", DRAW)]
    skipped = [name for name in names if _is_remark(table, name)]
    read = {name: answers(table, name) for name in names if name not in skipped}
    if len(set(map(key, read))) < len(read):
        raise InputError(f"{name_of(table)} has two columns for one condition. Rename or remove one.")
    values = np.reshape([labels.to_numpy() for labels, _ in read.values()], (len(read), len(table))).T
    labels = pd.DataFrame(values, pd.Index(table["patient_id"], dtype=str), list(read), copy=False)
    rows = np.broadcast_to(table.index.to_numpy()[:, None], labels.shape)
    return _Answers(table, labels, rows, [int(unsure.to_numpy().sum()) for _, unsure in read.values()], skipped)


def _long(table: pd.DataFrame) -> _Answers:
    table = table.assign(condition=one_spelling(table, "condition"))
    require_once(table, ("patient_id", "condition"))
    labels, unsure = answers(table, "label")
    (patient, ids), (condition, names) = (pd.factorize(table[name], sort=True) for name in ("patient_id", "condition"))
    values, rows = np.full((len(ids), len(names)), np.nan), np.zeros((len(ids), len(names)), np.int32)
    values[patient, condition], rows[patient, condition] = labels, table.index
    wide = pd.DataFrame(values, ids.astype(str).rename("patient_id"), names, copy=False)
    n_unsure = np.bincount(condition[unsure], minlength=len(names)).tolist()
    skipped = [name for name in table.columns if name not in ("patient_id", "condition", "label", DRAW)]
    return _Answers(table, wide, rows, n_unsure, skipped)


def _of_known_patients(read: _Answers, known: pd.Index) -> pd.DataFrame:
    """Another patient may stand in the table, but only without a label."""
    unknown = known.get_indexer(read.labels.index) < 0
    if unknown.any():
        labelled = read.rows[unknown][read.labels[unknown].notna().to_numpy()]
        require_known(read.table[read.table.index.isin(labelled)], known)
    return read.labels[~unknown]


def _require_agreement(read: _Answers, earlier: _Answers) -> None:
    differs = (read.labels - earlier.labels.reindex_like(read.labels)).abs().to_numpy() > 0
    for column in np.flatnonzero(differs.any(axis=0)):
        rows, name = read.rows[differs[:, column], column], read.labels.columns[column]
        patient = read.table.at[rows.min(), "patient_id"]
        row = earlier.rows[earlier.labels.index.get_loc(patient), earlier.labels.columns.get_loc(name)]
        problem = f"the label for {name!r} conflicts with {name_of(earlier.table)}, row {row}. Correct one."
        refuse(read.table, read.table.index.isin(rows), problem)


def _is_remark(table: pd.DataFrame, name: str) -> bool:
    """No condition is called "Reviewer ID". "Asthma notes" and "Post-dates pregnancy" are told by what they hold."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    remarks = [bool(re.fullmatch(REMARKS, word)) for word in words]
    if not any(remarks):
        return False
    if all(re.fullmatch(f"{REMARKS}|{PAPERWORK}", word) for word in words):
        return True
    uses = table[name].value_counts()
    decided = sum(n for cell, n in uses.items() if is_answer(cell) and not is_unsure(cell))
    if decided and 2 * sum(n for cell, n in uses.items() if is_answer(cell)) >= uses.sum():
        return False
    # Inside a name the word is likely to be part of a disease's. Blanks or a few repeated words are then its labels.
    return remarks[0] or remarks[-1] or 2 * len(uses) > uses.sum()


def one_spelling(table: pd.DataFrame, column: str) -> pd.Series:
    """Names that differ only in case, spaces, width of letters or a full stop become the commonest of them."""
    refuse(table, table[column].isna(), f"the {column} is blank. Fill it in or remove the row.")
    names = table[column].str.split().str.join(" ")
    uses = names.value_counts()
    plain = {name: key(unicodedata.normalize("NFKC", name)).rstrip(".") for name in uses.index}
    commonest = {plain[name]: name for _, name in sorted(zip(uses, uses.index, strict=True))}
    return names.map({name: commonest[plain[name]] for name in uses.index})


def labels_digest(labels: pd.DataFrame) -> str:
    """A fingerprint of the known labels, whatever the order of rows and columns."""
    digest = hashlib.sha256()
    labels = labels.dropna(how="all")
    labels = labels.set_axis(labels.index.astype(str)).sort_index()
    ids, columns = labels.index.to_numpy(object), labels.to_numpy(float, na_value=np.nan).T
    for name, values in sorted(zip(labels.columns, columns, strict=True), key=lambda column: key(column[0])):
        if not np.isnan(values).all():
            groups = [ids[values == value].tolist() for value in (0, 1)]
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
