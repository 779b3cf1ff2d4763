"""Onsets that a reviewer has dated: reading them, learning from them, and measuring the estimates against them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, xlogy

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key, refuse
from phenomix.models.phenotyper.onset.changepoint import ChangePoint, Places
from phenomix.models.phenotyper.onset.estimation import Sample, enriched_tokens, fit_change_point, strongest
from phenomix.models.phenotyper.onset.visits import Visits, as_days
from phenomix.records.labels import read_patients

MIN_DATES = 10  # Fewer can measure the estimates, but cannot be trusted to correct them.
N_FOLDS = 5
COVERAGE = 0.9  # Intervals are widened only if they hold less than this of the reviewers' dates.
SHIFT_LEVEL = 0.01  # Estimates are moved only if a one-sided sign test at this level finds them early or late.


class Accuracy(NamedTuple):
    """Against the reviewers' dates, each held out from the model that estimated it. Errors are in days."""

    n_dates: int
    mean_error: float
    median_error: float
    coverage: float
    mean_error_without_dates: float


def read_onsets(
    sources: Source | Sequence[Source], conditions: Sequence[str], patients: pd.Index
) -> dict[str, pd.Series]:
    """For each of the model's `conditions` that has dates: the day of onset by patient."""
    files = sources if isinstance(sources, list | tuple) else [sources]
    dates = pd.concat([_read_onsets(file, conditions, patients) for file in files]).drop_duplicates()
    if n_twice := dates.duplicated(["patient_id", "condition"]).sum():
        raise InputError(f"{n_twice:,} patients have two different onsets of one condition. Keep one date for each.")
    return {name: rows.set_index("patient_id")["day"] for name, rows in dates.groupby("condition")}


def onset_columns(table: pd.DataFrame) -> dict[str, str]:
    """The columns of a reviewer's dates, each with the `key` of the condition that it names, or "" if it names none."""
    parts = {name: key(name).replace("dateof", "").replace("onsetdate", "onset").partition("onset") for name in table}
    return {name: subject for name, (subject, onset, rest) in parts.items() if onset and not rest}


def fit_to_dates(sample: Sample, dates: pd.Series) -> tuple[ChangePoint, Accuracy]:
    """The model that cross-validates best, moved and widened to agree with the dates, and its accuracy."""
    cases = sample.cases
    days = dates.reindex(cases.patients).to_numpy(float)
    dated = ~np.isnan(days)
    reviewed, truth = cases.select(dated), days[dated]
    unguided = fit_change_point(sample, enriched := enriched_tokens(sample))
    plain = unguided.predict(reviewed)
    if len(truth) < MIN_DATES:
        return unguided, _accuracy(plain, truth, plain)

    fold = np.full(len(days), -1)
    fold[dated] = np.arange(len(truth)) % N_FOLDS

    def cross_validated(learn: Callable[[np.ndarray], ChangePoint]) -> np.ndarray:
        held_out = np.empty_like(plain)
        for number in range(N_FOLDS):
            model = _shifted(learn(kept := np.where(fold == number, np.nan, days)), cases, kept)
            held_out[fold[dated] == number] = model.predict(cases.select(fold == number))
        return held_out

    learners: list[Callable[[np.ndarray], ChangePoint]] = [
        lambda days: unguided,
        lambda days: _guided(sample, days, _next_visit(cases, days), enriched),
        lambda days: _guided(sample, days, _next_visit(cases, days), enriched[:0]),
        # The best sign may come shortly before the date, as a prescription comes before the bleed that it causes.
        lambda days: _guided(sample, days, np.maximum(_next_visit(cases, days) - 1, 0), enriched[:0]),
    ]
    trials = [cross_validated(learn) for learn in learners]
    best = _simplest_of_the_best([np.abs(trial[:, 0] - truth) for trial in trials])
    model = _shifted(learners[best](days), cases, days)
    return replace(model, margin=_conformal_margin(trials[best], truth)), _accuracy(trials[best], truth, plain)


def _read_onsets(source: Source, conditions: Sequence[str], patients: pd.Index) -> pd.DataFrame:
    table = read_patients(source, (), ("condition",), patients)
    spelled, columns = {key(name): name for name in conditions}, {key(name): name for name in table.columns}
    if "condition" in table:
        named = table["condition"].map(key).map(spelled)
    else:  # A review sheet's column of answers says which condition it is about.
        answered = [name for name in conditions if key(name) in columns] or conditions
        named = pd.Series(answered[0] if len(answered) == 1 else None, table.index, object)
    parts = []
    for column, subject in onset_columns(table).items():
        if not subject or subject in spelled:
            days = as_days(tables.dates(table, column).to_numpy())
            part = pd.DataFrame(
                {"patient_id": table["patient_id"], "condition": spelled.get(subject, named), "day": days}
            )
            unclear = part["day"].notna() & part["condition"].isna()
            remedy = f"Name one, such as {conditions[0]!r}, in a column `condition`."
            refuse(table, unclear, f"this onset is of none of the model's conditions. {remedy}")
            parts.append(part.dropna())
    if not sum(map(len, parts)):
        raise InputError(f"{table.attrs['name']} has no dates. Put them in a column `onset`, such as 2019-03-25.")
    return pd.concat(parts)


def _guided(sample: Sample, days: np.ndarray, n_before: np.ndarray, markers: np.ndarray) -> ChangePoint:
    """EM that holds each dated onset at the visit with `n_before` before it. Tokens that mark those join `markers`."""
    cases = sample.cases
    prevalent = days < cases.day[cases.first] - np.median(np.diff(cases.day).clip(min=0))  # By over a usual gap.
    at_visit = (cases.number == n_before[cases.patient]) & ~prevalent[cases.patient]
    known = Places(np.zeros(len(cases)), 1.0 * at_visit, 1.0 * prevalent, 1.0 * (n_before == cases.n_visits))
    earlier = cases.number < n_before[cases.patient]
    markers = np.union1d(markers, strongest(_rise(cases, at_visit, earlier)))
    return fit_change_point(sample, markers, known)


def _next_visit(visits: Visits, days: np.ndarray) -> np.ndarray:
    """By patient: the number of the first visit on or after the day, or NaN without a day."""
    return np.where(np.isnan(days), np.nan, visits.total(visits.day < days[visits.patient]))


def _rise(visits: Visits, at_onset: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """By token: the signed root of the Poisson deviance of its count at the onsets, at the earlier visits' rate."""
    observed = at_onset @ visits.tokens
    expected = at_onset.sum() * (earlier @ visits.tokens + 1) / (earlier.sum() + 1) + 1e-12
    deviance = 2 * (xlogy(observed, observed / expected) - observed + expected)
    return np.sign(observed - expected) * np.sqrt(deviance.clip(min=0))


def _shifted(model: ChangePoint, cases: Visits, days: np.ndarray) -> ChangePoint:
    dated = ~np.isnan(days)
    residuals = days[dated] - model.predict(cases.select(dated))[:, 0]
    fewer = min((residuals > 0).sum(), (residuals < 0).sum())
    one_sided = bdtr(fewer, np.count_nonzero(residuals), 0.5) < SHIFT_LEVEL
    return replace(model, shift=float(np.median(residuals))) if one_sided else model


def _simplest_of_the_best(errors: list[np.ndarray]) -> int:
    """The first model within one standard error of the best (Breiman et al. 1984), by paired differences."""
    excesses = [error - min(errors, key=np.mean) for error in errors]
    return next(at for at, excess in enumerate(excesses) if excess.mean() <= excess.std(ddof=1) / np.sqrt(len(excess)))


def _conformal_margin(held_out: np.ndarray, truth: np.ndarray) -> float:
    """Conformalised quantile regression (Romano, Patterson and Candès 2019), here never narrowing an interval."""
    outside = np.maximum(held_out[:, 1] - truth, truth - held_out[:, 2])
    level = min(COVERAGE * (1 + 1 / len(truth)), 1)
    return max(float(np.quantile(outside, level, method="inverted_cdf")), 0)


def _accuracy(estimates: np.ndarray, truth: np.ndarray, without_dates: np.ndarray) -> Accuracy:
    errors, plain_errors = (np.abs(onsets[:, 0] - truth) for onsets in (estimates, without_dates))
    coverage = np.mean((estimates[:, 1] <= truth) & (truth <= estimates[:, 2]))
    return Accuracy(len(truth), *map(float, (errors.mean(), np.median(errors), coverage, plain_errors.mean())))
