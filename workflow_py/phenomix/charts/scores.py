"""What can be validated: a model's scores, computed in batches, or a file of scores or flags."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from phenomix.charts.training import one_condition
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, booleans, name_of, numbers, refuse
from phenomix.models.protocol import Classifier
from phenomix.models.source_check import checked_batches
from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_patients, require_once

BATCH = 5000  # Patients scored at a time.

Events = Cohort | Source


def batches(model: Any, events: Events, dated: bool = False) -> Iterator[Cohort]:
    if isinstance(events, Cohort):
        return iter([events])
    return checked_batches(model, Cohort.batches(events, BATCH, dated))


def model_scores(model: Classifier, events: Events, conditions: Sequence[str]) -> pd.DataFrame:
    """Patients by conditions."""
    return pd.concat([model.predict_proba(cohort)[list(conditions)] for cohort in batches(model, events)])


def frozen_columns(model: Classifier, events: Events, conditions: Sequence[str]) -> dict[str, pd.DataFrame]:
    """For each condition, what a key keeps of the model: the `score`, and its `rule` and `onset` if it has them."""
    scores = model_scores(model, events, conditions)
    return {name: scores[name].to_frame("score") for name in conditions}


def read_column(source: Source, condition: str | None, rule: bool) -> pd.Series:
    """One column of a table of patients, named for its condition: scores, or the 1 and 0 of a `rule`."""
    table = read_patients(source, (), ("condition",))
    if "condition" in table:
        raise InputError(
            f"{name_of(table)} is in long form, which may leave out low scores. Give a row for every patient and a "
            "column for each condition, as `phenomix predict` writes without --above."
        )
    require_once(table)
    # The names are not quoted in a message: if the header is missing, they are a patient's row.
    columns = table.columns.drop("patient_id")
    if condition is None and len(columns) != 1:
        raise InputError(f"{name_of(table)} has {len(columns)} columns beside the id. Name one with --condition.")
    unnamed = [name for name in columns if name.lower() in ("score", "probability", "rule", "flag")]
    column = unnamed[0] if len(unnamed) == 1 else one_condition(columns, condition, name_of(table))
    values = booleans(table, column) if rule else numbers(table, column)
    needed = "A rule needs 1 or 0" if rule else "A validation needs a score"
    refuse(table, values.isna(), f"{column!r} is blank. {needed} for every patient.")
    name = condition if column in unnamed and condition else column
    return values.set_axis(pd.Index(table["patient_id"], dtype=str)).rename(name)
