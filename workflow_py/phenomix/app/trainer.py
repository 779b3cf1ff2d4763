"""The process that refits the model, picks training charts and draws the validation sample.

It talks to the server through the study's folder alone. Its standard input is a pipe from the server, which closes
however the server ends, so a kill leaves no process behind.
"""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenomix.app.store import TRAINING
from phenomix.app.study import CODE_LISTS, EVIDENCE, MISLEADING, MODEL, SEEDS, Study
from phenomix.charts import stopping
from phenomix.charts.acquisition import next_charts
from phenomix.charts.keys import key_of
from phenomix.charts.review import read_blank
from phenomix.charts.validation import Validation
from phenomix.io.errors import InputError
from phenomix.models.phenotyper.model import Phenotyper
from phenomix.records.cohort import Cohort
from phenomix.records.labels import DRAW, read_seeds
from phenomix.records.sampling import BY_SCORE, RANDOM, draw_mark
from phenomix.records.seeds import match_seeds
from phenomix.text.lexicon import spell
from phenomix.text.tokens import PREFIXES

ROUND, RESERVE = 10, 40  # Charts picked after each fit, and more for reviewers who outpace the next one.
KEPT = 2  # The head of the queue survives a refit, because the server has already prepared those charts.
WORDS_SHOWN = 12
POLL_SECONDS = 0.25


def start(folder: Path, events: Path, threads: int) -> "subprocess.Popen[bytes]":
    # -P keeps the user's own files from being imported, and a new session leaves Ctrl-C to the server.
    line = [sys.executable, "-P", "-m", __name__, str(folder), str(events), str(threads)]
    return subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)


class Trainer:
    def __init__(self, study: Study, cohort: Cohort, threads: int) -> None:
        self.study, self.store, self.given, self.condition = study, study.store, study.given, study.condition
        options = {name: self.given[name] for name in ("sampling", "encoder", "defining_codes") if name in self.given}
        self.seed = self.given.get("seed", 0)
        self.model = Phenotyper(random_state=self.seed, n_jobs=threads, warm_start=True, **options)
        self._unread, self._phrases, self.cohort = cohort, list[str](), cohort
        self._fitted: object = None  # What the model was last fitted on.
        self._tried: object = None
        self.warnings = BufferingHandler(sys.maxsize)
        self.warnings.setLevel(logging.WARNING)

    def step(self) -> None:
        """Do whatever the study is waiting for. If that fails, say why in the database, and thaw the model."""
        with self.store.transaction():
            frozen, labels = self.store["frozen"], self.study.labels()
            words = frozen["words"] if frozen else self.study.words
        inputs = labels[["patient_id", self.condition]].to_numpy().tolist(), words
        if self.store["rounds"] or (inputs, frozen) == self._tried:
            return
        self._tried = inputs, frozen
        try:
            drawn = frozen and key_of(self.study.sheet_path(1)).exists()  # Just before a kill.
            if inputs != self._fitted and not drawn:
                self._fitted = None
                self._fit(labels, words)
                self._fitted = inputs
            if frozen:
                self._draw(labels, frozen)
        except (InputError, OSError, MemoryError) as error:
            with self.store.transaction():
                self.store["failure"] = str(error) or "The fit ran out of memory."
                if frozen:
                    self.store["frozen"], self._tried = None, (inputs, None)
                    self.study.export(TRAINING)

    def _fit(self, labels: pd.DataFrame, words: dict[str, str]) -> None:
        self.warnings.flush()
        seeds = self._seeds([word for word, kind in words.items() if kind == EVIDENCE])
        lists = self.given.get("code_lists")
        lists = lists and pd.DataFrame(lists, columns=["code", "system", "source"]).assign(condition=self.condition)
        strike = self._struck([word for word, kind in words.items() if kind == MISLEADING])
        known = labels if len(labels) else None
        self.model.fit(self.cohort, known, seeds, conditions=[self.condition], code_lists=lists, strike=strike)
        summary = self._summary()
        summary["strike"] = strike
        watched = self.cohort.select(stopping.watched(self.cohort.patients))
        scores = self.model.predict_proba(watched)[self.condition].to_numpy("<f4")
        picks = self._picks(known)

        self.model.save(self.study.folder / MODEL)
        for name, table in {SEEDS: seeds, CODE_LISTS: lists}.items():
            if table is None:
                (self.study.folder / name).unlink(missing_ok=True)
            else:
                self.study.write(name, table)
        n_labels = summary["cases"] + summary["controls"]
        with self.store.transaction():
            earlier = self.store.run(
                "SELECT scores FROM fits WHERE labels <= ? ORDER BY id DESC LIMIT 1", n_labels - stopping.SPAN
            )
            summary["turnover"] = stopping.turnover(np.frombuffer(earlier[0][0], "<f4"), scores) if earlier else None
            fit = self.store.insert("fits", labels=n_labels, summary=json.dumps(summary), scores=scores.tobytes())
            self.store.run(
                "DELETE FROM queue WHERE place NOT IN (SELECT place FROM queue ORDER BY place LIMIT ?)", KEPT
            )
            taken = self.store.run("SELECT patient_id FROM queue UNION SELECT patient_id FROM charts")
            for patient, design in picks.items():
                if (patient,) not in taken:
                    self.store.insert("queue", patient_id=patient, design=design, fit=fit)
            self.store["failure"] = None

    def _seeds(self, marked: list[str]) -> pd.DataFrame | None:
        """The user's seeds and the words marked as evidence. It also has the notes searched for them."""
        rows = self.given.get("seeds", [])
        optional = bool(marked) and not rows
        if optional and not self.given.get("code_lists"):
            marked = [self.condition, *marked]  # Seeds take the name's place, and one marked word should not.
        rows = [*rows, *([word, ""] for word in marked)]
        table = pd.DataFrame(rows, columns=["token", "source"]).assign(condition=self.condition)
        seeds = read_seeds(table) if rows else None
        self._search_for([] if seeds is None else list(seeds["token"]))
        if optional:
            try:
                match_seeds(seeds, self.cohort, self.cohort.vocabulary(hidden=None if "labels" in self.given else ()))
            except InputError:
                logging.getLogger("phenomix").warning("No word marked as evidence is common enough for the model.")
                return self._seeds([])
        return seeds

    def _search_for(self, seeds: list[str]) -> None:
        if (phrases := [*seeds, self.condition]) != self._phrases:
            self.cohort, self._phrases = self._unread.learn(phrases), phrases

    def _struck(self, words: list[str]) -> list[str]:
        """The tokens that spell these words, in any context."""
        forms = {prefix + form for form in (*words, *spell(words)) for prefix in PREFIXES.values()}
        return sorted({form for form in forms for tokens in self.cohort.all_tokens.values() if form in tokens})

    def _summary(self) -> dict[str, Any]:
        """What the progress page says of the model. It names no rare token."""
        model, name = self.model, self.condition
        weights = model.token_weights(name).loc[lambda table: ~table["rare"].astype(bool)]
        weights = weights.sort_values("weight", ascending=False)[["source", "token", "weight"]]
        accuracy = model.accuracy_.dropna()
        return {
            "cases": int(model.samples_["cases"].sum()),
            "controls": int(model.samples_["controls"].sum()),
            "prevalence": model.prevalence_.loc[name].to_dict(),
            "accuracy": accuracy.loc[name].to_dict() if name in accuracy.index else None,
            "for": weights[weights["weight"] > 0][:WORDS_SHOWN].to_dict("records"),
            "against": weights[weights["weight"] < 0][::-1][:WORDS_SHOWN].to_dict("records"),
            "listed": model.keywords_.loc[model.keywords_["kind"] == "seed", "token"].tolist(),
            "warnings": list(dict.fromkeys(record.getMessage() for record in self.warnings.buffer)),
        }

    def _picks(self, labels: pd.DataFrame | None) -> dict[str, str]:
        """The next charts, each with the way in which it was drawn."""
        kept = self.store.run("SELECT patient_id FROM queue ORDER BY place LIMIT ?", KEPT)
        taken = {patient for (patient,) in kept + self.store.run("SELECT patient_id FROM charts")}
        taken.update([] if labels is None else labels["patient_id"])
        picks: dict[str, str] = {}
        for n in (ROUND, RESERVE):
            if len(taken) + len(picks) >= len(self.cohort) or self.store["frozen"]:
                break
            skip = [pd.DataFrame({"patient_id": [*taken, *picks]})] if taken or picks else []
            sheet = next_charts(self.model, self.cohort, labels, n, self.condition, skip=skip, random_state=self.seed)
            picks |= {own: RANDOM if mark == draw_mark(own, RANDOM) else BY_SCORE for own, mark in sheet[DRAW].items()}
        return picks

    def _draw(self, labels: pd.DataFrame, frozen: dict[str, Any]) -> None:
        sheet = self.study.sheet_path(1)
        if not key_of(sheet).exists():
            sheet.unlink(missing_ok=True)  # A blank one, whose key a kill cut off.
            validation = Validation.of_model(self.model, self.cohort, labels if len(labels) else None, self.condition)
            validation.draw(frozen["charts"], ppv=frozen["ppv"], random_state=self.seed).write(sheet)
        (review,) = read_blank(sheet)
        with self.store.transaction():
            self.study.add_round(review.sheet.index)
            self.store["failure"] = None


def _end_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(folder: str, events: str, threads: str) -> None:
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    trainer = Trainer(Study(Path(folder)), Cohort.from_events(events), int(threads))
    logging.getLogger("phenomix").addHandler(trainer.warnings)
    seen = None
    while not trainer.store["rounds"]:
        if (version := trainer.store.run("PRAGMA data_version")) != seen:  # It changes when the server writes.
            seen = version
            trainer.step()
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
