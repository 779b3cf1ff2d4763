"""A study's folder: what the user gave, and the files that the other commands read."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.app.store import TRAINING, VALIDATION, Chart, Store, now
from phenomix.charts.training import one_condition
from phenomix.io.errors import InputError
from phenomix.io.scratch import scratch_folder
from phenomix.io.tables import answers, key, name_of, read_table, write_table
from phenomix.records.labels import DRAW, read_labels, read_seeds
from phenomix.records.sampling import draw_mark

DATABASE, ADDRESS = "study.sqlite", "open.html"
LABELS, SEEDS, CODE_LISTS, MODEL = "labels.csv", "seeds.csv", "code_lists.csv", "model"
ANSWERS, ESTIMATES, COHORT, REPORT = "answers.csv", "estimates.csv", "cohort.csv", "report.html"
FILES = (LABELS, SEEDS, CODE_LISTS, MODEL, ANSWERS, ESTIMATES, COHORT, REPORT, ADDRESS, "validation*")
CELLS = {"yes": "1", "no": "0", "unsure": "unsure"}
EVIDENCE, MISLEADING = "evidence", "misleading"


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder, self.store = folder, Store(folder / DATABASE)

    @property
    def condition(self) -> str:
        return self.store["condition"]

    @property
    def phase(self) -> str:
        return VALIDATION if self.store["frozen"] else TRAINING

    @property
    def given(self) -> dict[str, Any]:
        """Seeds, code lists and earlier labels as rows, and the options of the fit."""
        return self.store["given"] or {}

    @property
    def words(self) -> dict[str, str]:
        """Whether each word that a reviewer has marked is evidence or misleading."""
        return self.store["words"] or {}

    def begin(self, condition: str, patients: pd.Index, given: dict[str, Any]) -> None:
        """Start the study, or resume it. Whatever is not `given` again stays as it was."""
        digest = hashlib.sha256("\0".join(patients).encode(errors="replace")).hexdigest()
        with self.store.transaction():
            self._require_unedited()
            if not self.store.run("SELECT id FROM fits UNION SELECT id FROM charts"):  # It never got going.
                self.store.run("DELETE FROM settings")
            if self.condition and key(self.condition) != key(condition):
                raise InputError(f"{self.folder} is a study of {self.condition!r}. Give that name, or a new folder.")
            if self.store["patients"] not in (None, digest):
                raise InputError(
                    f"{self.folder} was started on other patients. Give the events that it was started with, or start "
                    f"a new folder with --labels {self.folder / LABELS}."
                )
            if self.store["frozen"] and any(given[name] != self.given.get(name) for name in given.keys() - {"encoder"}):
                raise InputError(
                    f"The model in {self.folder} is frozen, so its seeds, labels and options cannot change. Leave them "
                    f"out to go on, or start a new folder with --labels {self.folder / LABELS}."
                )
            self.store["condition"], self.store["patients"] = self.condition or condition, digest
            self.store["given"] = self.given | given
            self.store["failure"] = None
            self.export(TRAINING)
            self.export(VALIDATION)

    def mark(self, word: str, kind: str | None) -> None:
        """With no `kind`, the word is no longer marked."""
        with self.store.transaction():
            words = self.words | {" ".join(word.lower().split()): kind}
            self.store["words"] = {word: kind for word, kind in words.items() if word and kind}

    def freeze(self, n_charts: int, ppv: float | None) -> None:
        """Fix what the model learns from. The trainer then fits it once more, and draws the validation sample."""
        with self.store.transaction():
            if not self.store["frozen"]:
                [(last,)] = self.store.run("SELECT coalesce(max(id), 0) FROM answers")
                plan = {"charts": n_charts, "ppv": ppv}
                self.store["frozen"] = {"time": now(), "last_answer": last, "words": self.words, **plan}

    def labels(self) -> pd.DataFrame:
        """The earlier labels and the training answers, with the record of how each chart was drawn."""
        charts = [chart for chart in self.store.charts(TRAINING) if chart.verdict]
        draws = [draw_mark(chart.patient_id, chart.design) for chart in charts]
        earlier = pd.DataFrame(self.given.get("labels", []), columns=["patient_id", self.condition, DRAW], dtype=object)
        table = pd.concat([earlier, self.sheet(charts).assign(**{DRAW: draws})], ignore_index=True)
        table = table.drop_duplicates("patient_id", keep="last")[[*table.columns.drop(DRAW), DRAW]]
        table.attrs["name"] = LABELS
        return table

    def sheet(self, charts: Sequence[Chart]) -> pd.DataFrame:
        columns = {
            "patient_id": [chart.patient_id for chart in charts],
            self.condition: [CELLS.get(chart.verdict or "") for chart in charts],
        }
        onsets = [chart.onset for chart in charts]
        return pd.DataFrame(columns | ({"onset": onsets} if any(onsets) else {}), dtype=object)

    def sheet_path(self, rounds: int | None = None) -> Path:
        """A key is never replaced, so a validation has a new sheet each time that it is extended."""
        rounds = rounds or self.store["rounds"]
        return self.folder / ("validation.csv" if rounds == 1 else f"validation-{rounds}.csv")

    def add_round(self, patients: pd.Index) -> None:
        """Take in the latest sheet's new charts. Call it within a transaction."""
        drawn, (fit, _) = {chart.patient_id for chart in self.store.charts(VALIDATION)}, self.store.last_fit()
        for patient in patients:
            if patient not in drawn:
                self.store.insert("charts", patient_id=patient, phase=VALIDATION, design="stratified", fit=fit)
        self.store["rounds"] = (self.store["rounds"] or 0) + 1
        self.export(VALIDATION)

    def export(self, phase: str) -> None:
        """Bring labels.csv, or the validation sheet, up to date. Within a transaction, no later state is lost."""
        if phase == TRAINING:
            self.write(LABELS, self.labels())
        elif self.store["rounds"]:
            self.write(self.sheet_path().name, self.sheet(self.store.charts(VALIDATION)))

    def write(self, name: str, table: pd.DataFrame) -> Path:
        """`write_table` would not let an undo empty a sheet. Here that loses nothing, since the database has it all."""
        with scratch_folder(self.folder) as scratch:
            write_table(table, scratch / name)
            return (scratch / name).replace(self.folder / name)

    def _require_unedited(self) -> None:
        """The sheets are written anew from the database, so an answer that was typed into one would be lost."""
        known = {(row[0], row[1]) for row in self.given.get("labels", [])}
        pairs = self.store.run("SELECT patient_id, answer FROM answers JOIN charts ON charts.id = chart")
        known |= {(patient, CELLS[answer]) for patient, answer in pairs}
        for path in [self.folder / LABELS, *([self.sheet_path()] if self.store["rounds"] else [])]:
            table = read_table(path) if path.exists() else pd.DataFrame()
            if self.condition in table:
                labels = answers(table, self.condition)[0].dropna().astype(int).astype(str)
                if not known.issuperset(zip(table["patient_id"][labels.index], labels, strict=True)):
                    raise InputError(
                        f"{path} has answers that were not given in the app, which would write over them. Move it out "
                        "of the folder and start again. Give your own training labels with --labels."
                    )


def require_ours(folder: Path) -> None:
    """A new study must not write over files that happen to have the names of its own."""
    if not (folder / DATABASE).exists():
        for path in (path for name in FILES for path in folder.glob(name)):
            raise InputError(f"{path} exists, and a study would replace it. Give -o a new folder.")


def read_given(
    condition: str, patients: pd.Index, seeds: Path | None, code_lists: Path | None, labels: Sequence[Path]
) -> dict[str, Any]:
    """This condition's rows of the files that the user named, as the database keeps them."""
    from phenomix.records.code_lists import read_code_lists

    def rows(table: pd.DataFrame, path: Path, columns: list[str]) -> list[list[str]]:
        own = table["condition"] == one_condition(table["condition"].unique(), condition, name_of(path))
        return table.loc[own, columns].fillna("").to_numpy().tolist()

    given = {}
    if seeds:
        given["seeds"] = rows(read_seeds(seeds), seeds, ["token", "source"])
    if code_lists:
        given["code_lists"] = rows(read_code_lists(code_lists), code_lists, ["code", "system", "source"])
    if labels:
        table = read_labels(list(labels), patients)
        own, draws = table[one_condition(table.columns, condition, name_of(labels[0]))], table.attrs.get(DRAW, {})
        given["labels"] = [[patient, str(int(label)), draws.get(patient)] for patient, label in own.dropna().items()]
    return given
