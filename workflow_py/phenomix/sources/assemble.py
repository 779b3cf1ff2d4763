"""From the tallies of a scan to events."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from phenomix.records.code_systems import CONCEPT, FREE_TEXT, dotted
from phenomix.records.database import stream
from phenomix.records.events import FULL_SCHEMA, KIND
from phenomix.sources.definitions import with_synonyms
from phenomix.sources.extract import Meaning, main_coding
from phenomix.sources.features import FLAG, totals
from phenomix.sources.lab_results import FLAGS, WORDS
from phenomix.sources.ordering import ranked, spelled_out, with_kinds
from phenomix.sources.scan import UNFINISHED, Found, Scan
from phenomix.sources.words import Words

SUFFIXES = (*(f" {flag}" for flag in FLAGS[:4]), "")  # Of a lab's token: low, normal, high, abnormal or none.


class Unmapped(NamedTuple):
    share: pd.Series  # Of each source's rows, features or not.
    codes: pd.DataFrame  # source, token, code, system, problem, rows: the commonest first.


class Assembly:
    """The steps after a scan, in the order in which they are taken. `codes` has a row for each of `meanings`."""

    def __init__(self, scan: Scan, words: Words, with_results: bool) -> None:
        self.db, self.attrition, self.dated = scan.db, scan.attrition, scan.dated
        self.ids = pd.Index(scan.people["patient_id"], name="patient_id")
        distinct = list(dict.fromkeys(found.code for found in scan.codes))
        meaning_of = dict(zip(distinct, with_synonyms(scan.hospital.meanings(distinct)), strict=True))
        self.meanings = [_completed(meaning_of[found.code], found, with_results) for found in scan.codes]
        self.codes = pd.DataFrame(map(_described, self.meanings), columns=[*KIND, "unit", "rated"], dtype=object)
        self.codes["table"] = [found.table for found in scan.codes]
        self.codes["kept"] = True
        self._register("chosen", code=np.flatnonzero([meaning.from_diagnoses for meaning in self.meanings]))
        self.db.execute("UPDATE facts SET late = true WHERE unfinished AND code IN (FROM chosen)")
        self.codes["n"] = totals(self.db, "SELECT code, sum(n) FROM facts GROUP BY code", len(self.codes))
        self.words = words
        dropped = pd.Series([meaning.dropped for meaning in self.meanings], dtype=object)
        self.is_event = dropped.isna()
        for reason in sorted(dropped.dropna().unique()):
            self.drop_codes(reason, dropped == reason)
        self.drop_codes("blank", self.codes["token"] == "")

    def _register(self, name: str, **columns: Any) -> None:
        self.db.register(name, pa.table(columns))

    def patients_by_codes(self, codes: np.ndarray) -> sparse.csr_array:
        """Whether each patient has each of `meanings`, as far as these are among `codes`."""
        self._register("chosen", code=np.flatnonzero(codes))
        held = self.db.sql("SELECT DISTINCT patient, code FROM facts JOIN chosen USING (code)").fetchnumpy()
        ones = np.ones(len(held["code"]), dtype=bool)
        return sparse.csr_array((ones, (held["patient"], held["code"])), shape=(len(self.ids), len(self.meanings)))

    def unmapped(self, problems: np.ndarray) -> Unmapped:
        """The codes that no dictionary knows, or that have `problems` with a label."""
        unknown = np.array([None if meaning.mapped else "in no dictionary" for meaning in self.meanings], dtype=object)
        problem = np.where(pd.isna(problems), unknown, problems)
        codes = self.codes.assign(problem=problem, rows=self.codes["n"])[self.is_event]
        failed = codes["rows"].where(codes["problem"].notna(), 0)
        share = failed.groupby(codes["source"]).sum() / codes["rows"].groupby(codes["source"]).sum()
        names = ["source", "token", "code", "system", "problem"]
        listed = codes.dropna(subset="problem").groupby(names, dropna=False, as_index=False)["rows"].sum()
        return Unmapped(share, listed.sort_values("rows", ascending=False, kind="stable"))

    def last_seen(self) -> pd.Series:
        """The time of each patient's last event."""
        rows = "SELECT patient, time FROM facts UNION ALL SELECT patient, time FROM noted"
        last = self.db.sql(f"SELECT patient, max(time) AS time FROM ({rows}) GROUP BY patient").df()
        return last.set_index("patient")["time"].astype("datetime64[us]").reindex(range(len(self.ids)))

    def drop_codes(self, step: str, codes: Any) -> None:
        dropped = self.codes[codes & self.codes["kept"]]
        for table, n in dropped.groupby("table")["n"].sum().items():
            self.attrition.drop(table, step, n)
        self.codes.loc[dropped.index, "kept"] = False

    def add_lasting(self, source: str, tokens: pd.Series) -> None:
        """Add an undated event for each token, by the patient's position."""
        codes, distinct = pd.factorize(tokens)
        self._register("found", patient=tokens.index.to_numpy(), code=len(self.codes) + codes)
        self.db.execute("INSERT INTO facts BY NAME SELECT *, false AS late, 1 AS n FROM found")
        new = pd.DataFrame({"source": source, "token": distinct, "unit": "", "rated": False, "kept": True, "n": 0})
        self.codes = pd.concat([self.codes, new], ignore_index=True)

    def settle_codes(self) -> None:
        """Leave in `facts` only what is a feature."""
        late = totals(self.db, "SELECT code, sum(n) FROM facts WHERE late GROUP BY code", len(self.codes))
        kept = self.codes.assign(late=late)[self.codes["kept"]]
        for table, n in kept.groupby("table")["late"].sum().items():
            self.attrition.drop(table, UNFINISHED, n)
        names = {name: pa.array(kept[name], pa.string()) for name in ("token", "unit")}
        self._register("meanings", code=kept.index.to_numpy(), rated=kept["rated"].to_numpy(bool), **names)
        self.db.execute("DELETE FROM facts WHERE late OR code NOT IN (SELECT code FROM meanings)")

    def with_events(self) -> np.ndarray:
        """Whether each patient has a coded event or a word left."""
        return (totals(self.db, "SELECT DISTINCT patient, 1 FROM facts", len(self.ids)) > 0) | self.words.has_word()

    def train_on(self, patients: np.ndarray) -> None:
        self._register("training", patient=np.flatnonzero(patients))

    def schema(self) -> pa.Schema:
        absent = {"time": not self.dated, "concept_id": self.codes["concept_id"].isna().all()}
        return pa.schema(field for field in FULL_SCHEMA if not absent.get(field.name))

    def events(self, limits: pd.DataFrame | None) -> Iterator[pa.Table]:
        """Chunks of the events table, sorted. With `limits`, a lab's name says whether it was high, low or normal."""
        kinds, kind_of_code, kind_of_word = self._kinds()
        words = (with_kinds(rows, kind_of_word[rows["kind"].to_numpy()]) for rows in self.words.counted())
        coded = (
            with_kinds(rows, kind_of_code[rows["suffix"].to_numpy(), rows["code"].to_numpy()])
            for rows in stream(self.db, self._facts_by_patient(limits))
        )
        return spelled_out([coded, words], self.ids, kinds, self.schema())

    def _facts_by_patient(self, limits: pd.DataFrame | None) -> str:
        """A query that gives each fact the position of its `suffix` in SUFFIXES."""
        flag, join = "NULL", ""
        if limits is not None:
            self.db.register("limits", limits.astype({"lab": "string", "unit": "string"}))
            # Limits that were learned without any unit serve them all.
            unit = "m.unit" if (limits["unit"] != "").any() else "''"
            by_code = f"SELECT code, low, middle, high FROM meanings m JOIN limits l ON lab = token AND l.unit = {unit}"
            flag, join = FLAG, f"LEFT JOIN ({by_code}) l USING (code)"
        suffix = f"coalesce({flag}, {SUFFIXES.index('')})::TINYINT"
        return f"SELECT patient, code, {suffix} AS suffix, time, n FROM facts f {join} ORDER BY patient"

    def _kinds(self) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """The distinct KINDs in order; the position there of each code, by suffix and code; and that of each word."""
        codes, words = self.codes[self.codes["kept"]], np.flatnonzero(self.words.kept)
        labs = codes[codes["rated"].to_numpy(bool)]
        parts = [pd.DataFrame({"source": "notes", "token": [self.words.spellings[word] for word in words]}), codes]
        parts += [labs.assign(token=labs["token"] + suffix) for suffix in SUFFIXES]
        kinds, ranks = ranked(pd.concat(parts))
        of_words, of_codes, of_labs = np.split(ranks, [len(words), len(words) + len(codes)])
        kind_of_word = np.zeros(len(self.words.kept), np.int32)
        kind_of_word[words] = of_words
        kind_of_code = np.zeros((len(SUFFIXES), len(self.codes)), np.int32)
        kind_of_code[:, codes.index] = of_codes
        kind_of_code[:, labs.index] = of_labs.reshape(len(SUFFIXES), len(labs))
        return kinds, kind_of_code, kind_of_word


def _completed(meaning: Meaning, found: Found, with_results: bool) -> Meaning:
    """With the row's unit and result, and the token in its final spelling."""
    result = (found.result or meaning.result) if with_results and meaning.token else ""
    verbatim = meaning.verbatim or (bool(result) and found.result.lower() not in ("", *WORDS))
    token = " ".join(f"{meaning.token} {result}".lower().split())
    return meaning._replace(token=token, result=result, unit=found.unit or meaning.unit, verbatim=verbatim)


def _described(meaning: Meaning) -> dict[str, Any]:
    """KIND, the unit, and whether the token is `rated` high, low or normal."""
    main = main_coding(meaning.codings)
    code, system = (None, FREE_TEXT) if meaning.verbatim else (dotted(main), main.system) if main else (None, None)
    concept = next((one.code for one in meaning.codings if one.system == CONCEPT), None)
    rated = meaning.source == "labs" and not meaning.result
    kind = {"source": meaning.source, "token": meaning.token, "code": code, "system": system or None}
    return kind | {"concept_id": concept, "unit": meaning.unit, "rated": rated}
