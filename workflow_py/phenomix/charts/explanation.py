"""Why a patient scored as they did."""

from typing import Any

import pandas as pd

from phenomix.charts.scores import Events
from phenomix.charts.training import conditions_of, one_condition
from phenomix.io.errors import InputError
from phenomix.models.protocol import CalibratedClassifier
from phenomix.models.source_check import batches, check_cohort
from phenomix.records.cohort import Cohort

RARE = "(rare codes)"


def explain(
    model: Any, cohort: Events, patient_id: str, condition: str | None = None, top: int | None = None
) -> pd.DataFrame:
    """Split a patient's log-odds into rows of `source, token, count, contribution`, from most for to most against.

    Rows with no source, which come last, are not tokens: the baseline, the record's length. With `top`, only that
    many tokens are named on each side, and one row sums the others. `cohort` may be an events file, which is streamed.
    """
    condition = one_condition(conditions_of(model), condition)
    if not isinstance(model, CalibratedClassifier):
        raise InputError(f"{type(model).__name__} cannot explain a score. Use a model from `phenomix fit`.")
    patient_id = str(patient_id).strip()
    if isinstance(cohort, Cohort):
        check_cohort(model, cohort.read(model.reader_))  # One short record cannot show another hospital's codes.
    holding = [batch for batch in batches(model, cohort) if patient_id in batch.patients]
    if not holding:
        raise InputError("That patient is not in the events. Give the id as it is there, with any leading zeros.")
    rows = model.contributions(holding[0], patient_id, condition)
    tokens = rows[rows["source"].notna()].merge(model.vocabulary_, how="left", on=["source", "token"])
    tokens["token"] = tokens["token"].mask(tokens["rare"].eq(True), RARE)
    tokens = tokens.groupby(["source", "token"], as_index=False)[["count", "contribution"]].sum()
    tokens = tokens.sort_values("contribution", ascending=False, kind="stable", ignore_index=True)
    parts = [tokens]
    if top is not None:
        amount = tokens["contribution"]
        named = ((tokens.index < top) & (amount > 0)) | ((tokens.index >= len(tokens) - top) & (amount < 0))
        others = tokens.loc[~named, ["count", "contribution"]].sum().to_frame().T
        parts = parts if named.all() else [tokens[named], others.assign(token=f"({(~named).sum():,} other tokens)")]
    return pd.concat([*parts, rows[rows["source"].isna()]], ignore_index=True).astype({"count": "Int64"})
