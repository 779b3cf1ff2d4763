"""From the tallies of a scan to labels and events."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenomix.records.database import stream
from phenomix.records.events import SCHEMA
from phenomix.sources.extract import Meaning
from phenomix.sources.features import FLAG
from phenomix.sources.scan import Scan


class Assembly:
    """The steps after a scan, in the order in which they are taken."""

    def __init__(self, scan: Scan) -> None:
        self.db, self.attrition = scan.db, scan.attrition
        self.ids = pd.Index(scan.people["patient_id"], name="patient_id")
        self.words = list(scan.words)
        self.meanings = pd.DataFrame(scan.hospital.meanings([code for _, code in scan.codes]), columns=Meaning._fields)
        self.meanings["token"] = [" ".join(token.lower().split()) for token in self.meanings["token"]]
        self.meanings["table"] = [table for table, _ in scan.codes]
        self.meanings["kept"] = True
        self.meanings["n"] = self._totals(
            "SELECT code, sum(n) FROM facts WHERE NOT late GROUP BY code", len(scan.codes)
        )
        self.meanings["late"] = self._totals("SELECT code, sum(n) FROM facts WHERE late GROUP BY code", len(scan.codes))
        self.kept_words = np.ones(len(self.words), dtype=bool)
        self.db.execute(
            "CREATE OR REPLACE TABLE words AS SELECT patient, word, sum(n)::INT AS n FROM words GROUP BY ALL"
        )
        self.uses = self._totals("SELECT word, sum(n) FROM words GROUP BY word", len(self.words))
        if self.words:
            self.attrition.start("words of notes", self.uses.sum())
        for reason in sorted(self.meanings["dropped"].dropna().unique()):
            self.drop_codes(reason, self.meanings["dropped"] == reason)

    def _totals(self, query: str, size: int) -> np.ndarray:
        totals = np.zeros(size, dtype=np.int64)
        for position, total in self.db.sql(query).fetchall():
            totals[position] = total
        return totals

    def _register(self, name: str, **columns: Any) -> None:
        self.db.register(name, pa.table(columns))

    def patients_with(self, codes: Any) -> np.ndarray:
        """Whether each patient has any of these codes, a truth value for each of `meanings`."""
        self._register("chosen", code=np.flatnonzero(codes))
        query = "SELECT DISTINCT patient, 1 FROM facts JOIN chosen USING (code)"
        return self._totals(query, len(self.ids)) > 0

    def drop_codes(self, step: str, codes: Any) -> None:
        dropped = self.meanings[codes & self.meanings["kept"]]
        for table, n in (dropped["n"] + dropped["late"]).groupby(dropped["table"]).sum().items():
            self.attrition.drop(table, step, n)
        self.meanings.loc[dropped.index, "kept"] = False

    def drop_words(self, step: str, words: np.ndarray) -> None:
        self.attrition.drop("words of notes", step, self.uses[words & self.kept_words].sum())
        self.kept_words &= ~words

    def settle_codes(self) -> None:
        """Leave in `facts` only what is a feature."""
        kept = self.meanings[self.meanings["kept"]]
        for table, n in kept.groupby("table")["late"].sum().items():
            self.attrition.drop(table, "of an admission that ends after the index date", n)
        names = {name: pa.array(kept[name], pa.string()) for name in ("source", "token")}
        self._register("meanings", code=kept.index.to_numpy(), **names)
        self.db.execute("DELETE FROM facts WHERE late OR code NOT IN (SELECT code FROM meanings)")

    def with_events(self) -> np.ndarray:
        self._register("chosen", word=np.flatnonzero(self.kept_words))
        query = "SELECT patient, 1 FROM words JOIN chosen USING (word) UNION SELECT patient, 1 FROM facts"
        return self._totals(query, len(self.ids)) > 0

    def train_on(self, patients: np.ndarray) -> None:
        self._register("training", patient=np.flatnonzero(patients))

    def events(self, limits: pd.DataFrame | None) -> Iterator[pa.Table]:
        """Chunks of the events table, sorted. With `limits`, a lab's name says whether it was high, low or normal."""
        flag, join = "NULL::TEXT", ""
        if limits is not None:
            self.db.register("limits", limits.astype({"lab": "string", "unit": "string"}))
            flag = f"if(m.source = 'labs', {FLAG}, NULL)"
            join = "LEFT JOIN limits l ON l.lab = m.token AND l.unit = f.unit"
        kept = np.flatnonzero(self.kept_words)
        self._register("chosen", word=kept, token=pa.array([self.words[word] for word in kept], pa.string()))
        self.db.execute(f"""
            CREATE TABLE coded AS SELECT patient, m.source, concat_ws(' ', m.token, {flag}) AS token, sum(n)::INT AS n
                FROM facts f JOIN meanings m USING (code) {join} GROUP BY ALL;
            DROP TABLE facts;
            CREATE TABLE tokens AS SELECT *, (row_number() OVER (ORDER BY source, token) - 1)::INT AS rank
                FROM (SELECT source, token FROM coded UNION SELECT 'notes', token FROM chosen)""")
        tokens = self.db.sql("SELECT source, token FROM tokens ORDER BY rank").to_arrow_table().combine_chunks()
        ids = pa.array(self.ids)
        query = """
            SELECT patient, rank, n FROM coded JOIN tokens USING (source, token) UNION ALL
            SELECT patient, rank, n FROM words JOIN chosen USING (word) JOIN tokens USING (token) WHERE source = 'notes'
            ORDER BY patient, rank"""
        for rows in stream(self.db, query):
            named = tokens.take(rows["rank"])
            yield pa.table([ids.take(rows["patient"]), *named.columns, rows["n"]], names=SCHEMA.names).cast(SCHEMA)

    def unmapped(self) -> pd.Series:
        """The share of each source's rows, features or not, whose code no dictionary knows."""
        real = self.meanings[self.meanings["dropped"].isna()]
        rows = real["n"] + real["late"]
        return (
            rows.mask(real["mapped"].astype(bool), 0).groupby(real["source"]).sum() / rows.groupby(real["source"]).sum()
        )
