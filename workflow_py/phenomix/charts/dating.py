"""Onset dates in a cohort: the washout, OMOP's cohort table, and how close the dates come to a reviewer's."""

import numpy as np
import pandas as pd

from phenomix.charts.keys import ONSET
from phenomix.charts.training import one_condition
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, dates, is_in, key, name_of, read_table, refuse
from phenomix.models.phenotyper.onset.reviewed import onset_columns
from phenomix.records.labels import read_patients, require_once

OMOP_PERIODS = ("person_id", "observation_period_start_date", "observation_period_end_date")
PREPARED_PERIODS = ("patient_id", "start", "end")
NO_DATES = (
    "The patients have no onset dates, so their entry to the cohort cannot be dated. Give --onset the table from "
    "`phenomix onset`, or draw the sample from dated events."
)
WHOLE_PERIODS = "For a prevalent cohort, --whole-periods enters each patient for their whole observation periods."


def read_onsets(source: Source, condition: str) -> pd.DataFrame:
    """The ONSET columns by patient, from the table of `phenomix onset` or any other with `patient_id, onset`."""
    table = read_patients(source, ("onset",), ("condition", "lower", "upper"))
    if "condition" in table:
        table = table[
            table["condition"] == one_condition(table["condition"].dropna().unique(), condition, name_of(table))
        ]
    require_once(table)
    columns = [dates(table, name) if name in table else pd.NaT for name in ("onset", "lower", "upper")]
    onsets = pd.DataFrame(dict(zip(ONSET, columns, strict=True))).astype("datetime64[us]")
    return onsets.set_axis(pd.Index(table["patient_id"], dtype=str))


def reviewed_onsets(sheet: pd.DataFrame, condition: str, alone: bool) -> pd.Series | None:
    """A reviewer's dates by row: the column `CONDITION onset` or, if the condition is `alone` on the sheet, `onset`."""
    subjects = (key(condition), "") if alone else (key(condition),)
    columns = [column for column, subject in onset_columns(sheet).items() if subject in subjects]
    return dates(sheet, columns[0]).dt.normalize() if columns else None


def read_periods(source: Source) -> pd.DataFrame:
    """`patient_id, start, end` from OMOP's observation_period table, or the observation_periods.csv of `prepare`."""
    table = read_table(source, (), (*OMOP_PERIODS, *PREPARED_PERIODS))
    names = PREPARED_PERIODS if set(PREPARED_PERIODS) <= set(table.columns) else OMOP_PERIODS
    if not set(names) <= set(table.columns):
        raise InputError(f"{name_of(table)} needs the columns {', '.join(names)}; or {', '.join(PREPARED_PERIODS)}.")
    periods = table[list(names)].set_axis(PREPARED_PERIODS, axis=1)
    for name, column in zip(("start", "end"), names[1:], strict=True):
        periods[name] = dates(table, column).dt.normalize()
    return periods


def after_washout(onset: pd.Series, periods: pd.DataFrame, days: int) -> np.ndarray:
    """Whose onset falls within one of their observation periods, at least `days` after its start."""
    dated = periods.join(onset.rename("onset"), on="patient_id", how="inner")
    if dated.empty:
        raise InputError(f"{name_of(periods)} has no period for any of these patients. Give that of their database.")
    incident = (dated["onset"] >= dated["start"] + pd.Timedelta(days=days)) & ~(dated["onset"] > dated["end"])
    return is_in(onset.index, dated.loc[incident, "patient_id"])


def omop_cohort(patients: pd.Index, onset: pd.Series | None, periods: pd.DataFrame, cohort_id: int) -> pd.DataFrame:
    """Each patient belongs while they are observed: from their `onset` on or, with none given, throughout."""
    periods = periods[is_in(periods["patient_id"], patients)]
    if missing := len(patients) - periods["patient_id"].nunique():
        raise InputError(
            f"{name_of(periods)} has no period for {missing:,} of the cohort's {len(patients):,} patients. "
            "Give the observation_period table of the database that the events came from."
        )
    whole = periods["patient_id"].map(lambda text: text.removeprefix("-").isdecimal() and abs(int(text)) < 2**63)
    refuse(periods, ~whole.astype(bool), "person_id is not a 64-bit integer, as OMOP requires.")
    refuse(periods, periods[["start", "end"]].isna().any(axis=1), "a date is blank, which OMOP does not allow.")
    start = periods["start"]
    if onset is not None:
        start = np.maximum(start, periods["patient_id"].map(onset))
    table = pd.DataFrame(
        {
            "cohort_definition_id": cohort_id,
            "subject_id": periods["patient_id"].map(int),
            "cohort_start_date": start.dt.date,
            "cohort_end_date": periods["end"].dt.date,
        }
    )
    observed = table[start <= periods["end"]]
    return observed.drop_duplicates().sort_values(["subject_id", "cohort_start_date"], ignore_index=True)


def onset_errors(patients: pd.DataFrame, weights: np.ndarray) -> pd.Series | None:
    """The estimated onsets against a reviewer's, each chart counting for its weight. None if no case has both."""
    if not {"onset", "reviewed_onset"} <= set(patients.columns):
        return None
    days = (patients["onset"] - patients["reviewed_onset"]).dt.days.to_numpy(float)
    both = (weights > 0) & (patients["label"] == 1).to_numpy() & ~np.isnan(days)
    # `phenomix onset --dates` copies the reviewer's dates into its table, and does its own measuring.
    if not days[both].any() and not (patients["onset_lower"] < patients["onset_upper"])[both].any():
        return None
    days, weights, dated = days[both], weights[both], patients[both]
    covered = dated["reviewed_onset"].between(dated["onset_lower"], dated["onset_upper"])
    return pd.Series(
        {
            "charts": both.sum(),
            "mean_absolute_error": np.average(np.abs(days), weights=weights),
            "median_absolute_error": np.quantile(np.abs(days), 0.5, weights=weights, method="inverted_cdf"),
            "mean_error": np.average(days, weights=weights),
            "coverage": np.average(covered, weights=weights) if dated["onset_lower"].notna().any() else np.nan,
        }
    )
