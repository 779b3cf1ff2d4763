"""Labels from codes. A patient is a control only if all their diagnoses were understood."""

import logging
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from phenomix.records.code_systems import ICD
from phenomix.records.events import SEPARATOR
from phenomix.sources.definitions import Definitions, leaking_codes, outer, vocabularies_of
from phenomix.sources.extract import Meaning, is_diagnosis
from phenomix.sources.people import Attrition

log = logging.getLogger(__name__)

TABLE = "labels from codes"
UNREADABLE = "a diagnosis is in no system that defines the condition"
VAGUE = "a code may or may not be the condition"


class Labelling:
    """Conditions that are defined in the same systems can read the same diagnoses, so they are of one `kind`.

    `readable` and `unreadable` have a row for each code and a column for each kind.
    """

    def __init__(self, meanings: Sequence[Meaning], definitions: Definitions, ignore_unmapped: bool) -> None:
        self.meanings, self.definitions, self.ignore_unmapped = meanings, definitions, ignore_unmapped
        kinds = list(dict.fromkeys(definitions.vocabularies))
        self.kind = np.array([kinds.index(systems) for systems in definitions.vocabularies], dtype=int)
        diagnosis = np.array(list(map(is_diagnosis, meanings)), dtype=bool)
        held = [vocabularies_of(meaning) for meaning in meanings] if kinds else []
        self.unreadable = np.zeros((len(meanings), len(kinds)), dtype=bool)
        self.readable = self.unreadable.copy()
        self.no_diagnoses = np.zeros(len(kinds), dtype=bool)  # Then nobody's absence of one says anything.
        for kind, systems in enumerate(kinds):
            if systems:
                readable = np.array([not systems.isdisjoint(own) for own in held], dtype=bool)
                defining = definitions.certain[:, self.kind == kind].sum(axis=1) > 0
                self.unreadable[:, kind] = diagnosis & ~readable & ~defining
                self.readable[:, kind] = (diagnosis & readable) | defining
                self.no_diagnoses[kind] = not self.readable[:, kind].any()
        for systems in (systems for systems, none in zip(kinds, self.no_diagnoses, strict=True) if none):
            system = "an ICD code" if systems == set(ICD) else "a code of the lists' systems"
            log.warning("No diagnosis has %s, so those labels are blank. Give other code lists, or labels.", system)

    def relevant(self) -> np.ndarray:
        """Which codes bear on a label."""
        return (self.definitions.possible.sum(axis=1) > 0) | (self.unreadable | self.readable).any(axis=1)

    def labels(self, has_code: sparse.csr_array, ids: pd.Index, attrition: Attrition) -> pd.DataFrame:
        """`has_code` says which of the patients `ids` have which codes."""
        cases = (has_code @ self.definitions.certain).tocsc()
        possible = (has_code @ self.definitions.possible).tocsc()
        unread = has_code @ self.unreadable
        excused = unread & (has_code @ self.readable) & self.ignore_unmapped
        unread = (unread & ~excused) | self.no_diagnoses
        if n_excused := excused.any(axis=1).sum():
            log.warning("%d patients may be controls although some of their diagnoses could not be read.", n_excused)
        columns, blanks = {}, {UNREADABLE: 0, VAGUE: 0}
        affected = np.zeros(len(ids), dtype=bool)
        for column, name in enumerate(self.definitions.names):
            case = _column(cases, column)
            unreadable = unread[:, self.kind[column]] & ~case
            vague = _column(possible, column) & ~case & ~unreadable
            columns[name] = pd.arrays.IntegerArray(case.astype(np.int8), unreadable | vague)
            blanks[UNREADABLE] += unreadable.sum()
            blanks[VAGUE] += vague.sum()
            affected |= unreadable | vague
        if columns:
            attrition.start(TABLE, len(ids) * len(columns))
        for why, n in blanks.items():
            attrition.drop(TABLE, f"blank: {why}", n)
        if affected.any() and not self.no_diagnoses.all():
            why = "; ".join(f"{n:,} where {why}" for why, n in blanks.items() if n)
            advice = "unmapped.csv lists the codes. Add their system to your code lists, or see --ignore-unmapped"
            log.warning("%d of %d patients have blank labels: %s. %s.", affected.sum(), len(ids), why, advice)
        return pd.DataFrame(columns, ids)

    def problems(self) -> np.ndarray:
        """For each code, why it leaves a label blank, or None."""
        vague = self.definitions.possible.sum(axis=1) > self.definitions.certain.sum(axis=1)
        return np.where(self.unreadable.any(axis=1), UNREADABLE, np.where(vague, VAGUE, np.array(None)))

    def defines(self) -> list[str | None]:
        """For each code, the conditions whose labels it would give away."""
        marks = leaking_codes(self.meanings, self.definitions)
        # Of the patients with an unreadable code only the cases have a label, so a model would learn the code.
        with_cases = self.definitions.certain.sum(axis=0) > 0
        for kind, unreadable in enumerate([] if self.ignore_unmapped else self.unreadable.T):
            marks = marks + outer(unreadable, with_cases & (self.kind == kind))
        marks.sort_indices()
        rows = [tuple(marks.indices[start:stop].tolist()) for start, stop in pairwise(marks.indptr)]
        spelled = {row: SEPARATOR.join(self.definitions.names[column] for column in row) for row in set(rows)}
        return [spelled[row] or None for row in rows]


def _column(matrix: sparse.csc_array, column: int) -> np.ndarray:
    dense = np.zeros(matrix.shape[0], dtype=bool)
    dense[matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]] = True
    return dense
