"""A regression formula over a table of patients, in which `phenotype` is the unknown truth."""

import logging
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from phenomix.charts.groups import categories, holds_numbers, require_same_spelling
from phenomix.io.cells import TRUTH
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, booleans, is_in, key, measurements, name_of, read_table, refuse
from phenomix.records.labels import require_once

log = logging.getLogger(__name__)

PHENOTYPE = "phenotype"
EXAMPLE = "phenotype ~ exposure + age"
PLAIN_WORD = r"""(?<![\w.'"`])[^\W\d]\w*(?![\w.'"`]|\s*[(=])"""  # Not a function, a keyword or a quotation.
MOST_TERMS = 100  # Far more than any chart review can support, and it bounds the memory.


@dataclass(frozen=True, eq=False)
class Variables:
    """The variables twice over: `x[0]` and `y[0]` if nobody were a case, and `x[1]` and `y[1]` if all were."""

    rows: np.ndarray  # Where these patients are among the review's.
    x: np.ndarray  # 2 by patients by terms
    y: np.ndarray  # 2 by patients
    terms: list[str]

    @cached_property
    def logistic(self) -> bool:
        return bool(np.isin(self.y, (0, 1)).all())

    @classmethod
    def read(cls, source: Source, formula: str, patients: pd.Index) -> Self:
        """For those of `patients` who have a complete row in the table."""
        from formulaic import Formula, ModelMatrix
        from formulaic.errors import FormulaicError

        try:
            parsed = Formula(formula)
            # Formulaic does not list the variables within center(), bs() and the like, so any plain word may be one.
            required, words = set(map(str, parsed.required_variables)), set(re.findall(PLAIN_WORD, formula))
            if PHENOTYPE not in required | words or "~" not in formula:
                raise InputError(f"The formula needs a ~ and the word {PHENOTYPE}, as in {EXAMPLE!r}.")
            table = _read_columns(
                source, sorted(required - {PHENOTYPE}), sorted(words - required - {PHENOTYPE}), patients
            )
            twice = pd.concat([table.assign(**{PHENOTYPE: value}) for value in (0.0, 1.0)], ignore_index=True)
            with np.errstate(all="ignore"):
                y, x = parsed.get_model_matrix(twice, context={}, na_action="ignore")
        except (FormulaicError, SyntaxError) as error:
            reason = str(error).splitlines()[0].split(" This can be")[0]
            raise InputError(f"The formula cannot be used: {reason} Write it as in {EXAMPLE!r}.") from error
        if not (isinstance(x, ModelMatrix) and isinstance(y, ModelMatrix)):
            raise InputError(f"The formula may have only one part on each side, as in {EXAMPLE!r}.")
        if y.shape[1] != 1:
            raise InputError("The outcome must be one column of numbers, or of 1 and 0.")
        shape = (2, len(table))
        variables = cls(
            patients.get_indexer(table.index),
            x.to_numpy(float).reshape(*shape, -1),
            y.to_numpy(float).reshape(shape),
            list(x.columns),
        )
        variables._require_estimable()
        return variables

    def _require_estimable(self) -> None:
        if not (np.isfinite(self.x).all() and np.isfinite(self.y).all()):
            raise InputError(
                "The formula gives an infinite or undefined value, as the logarithm of 0 would. Change it."
            )
        stacked = self.x.reshape(-1, len(self.terms))
        norms = np.linalg.norm(stacked, axis=0)
        # Each diagonal entry of R is what a column adds to those before it.
        added = np.abs(np.diag(np.linalg.qr(stacked / np.where(norms > 0, norms, 1), mode="r")))
        if len(added) < len(self.terms) or added.min() < 1e-8:
            term = self.terms[int(np.argmax(np.r_[added, 0] < 1e-8))]
            raise InputError(f"The term {term!r} is constant, or follows from the terms before it. Leave it out.")


def _read_columns(source: Source, required: list[str], optional: list[str], patients: pd.Index) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame) and key("patient_id") not in map(key, source.columns):
        source = source.rename_axis("patient_id")
    table = read_table(source, ("patient_id", *required), optional, typed=True).dropna(how="all")
    names = [name for name in (*required, *optional) if name in table]
    refuse(table, table["patient_id"].isna(), "the patient_id is blank. Fill it in or remove the row.")
    require_once(table)
    require_same_spelling(table, patients, name_of(table))
    columns = pd.DataFrame({name: _variable(table, name) for name in names}, table.index)
    columns = columns.set_axis(pd.Index(table["patient_id"], dtype=str))
    scored, complete = is_in(columns.index, patients), columns.notna().all(axis=1).to_numpy()
    if not (scored & complete).any():
        raise InputError(f"{name_of(table)}: every row has a blank in a column of the formula.")
    for count, why in (
        ((~scored).sum(), "have no score"),
        ((scored & ~complete).sum(), "have a blank in the formula's columns"),
    ):
        if count:
            log.warning("%s patients of %s are left out: they %s.", f"{count:,}", name_of(table), why)
    columns = columns[scored & complete]
    for name, cells in columns.select_dtypes("category").items():
        columns[name] = cells.cat.remove_unused_categories()
        if cells.nunique() > MOST_TERMS:
            raise InputError(f"{name!r} has {cells.nunique():,} categories, and the limit is {MOST_TERMS}. Merge some.")
    return columns


def _variable(table: pd.DataFrame, name: str) -> pd.Series:
    """Numbers, yes and no as 1 and 0, or else categories."""
    if table[name].dtype.kind in "biuf" or holds_numbers(table, name):
        return measurements(table, name)
    values = categories(table, name)
    # F and M are categories, although F alone could mean false.
    if values.dropna().astype(str).str.lower().isin(TRUTH).all():
        return booleans(table, name)
    return values.astype("category")
