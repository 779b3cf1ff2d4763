"""The table of onsets."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import Source
from phenomix.models.phenotyper.onset.changepoint import ChangePoint
from phenomix.models.phenotyper.onset.estimation import fit_onset
from phenomix.models.phenotyper.onset.reviewed import Accuracy, fit_to_dates, read_onsets
from phenomix.models.phenotyper.onset.sampling import samples
from phenomix.models.phenotyper.onset.visits import Visits, as_dates, require_dates
from phenomix.models.protocol import Classifier
from phenomix.records.cohort import MIN_PATIENTS, Cohort

log = logging.getLogger(__name__)

N_SHOWN = 8  # Of a condition's markers.


def onset_table(
    model: Classifier,
    stored: Mapping[str, ChangePoint],
    cohort: Cohort,
    conditions: Sequence[str] | None = None,
    dates: Source | Sequence[Source] | None = None,
) -> pd.DataFrame:
    """A row for each patient and condition. A condition with `dates`, or with no stored model, learns from `cohort`."""
    require_dates(cohort)
    cohort = cohort.read(model.reader_)
    probabilities = model.predict_proba(cohort, conditions)
    dated = {} if dates is None else read_onsets(dates, model.conditions_, cohort.patients)
    wanted = [name for name in probabilities if name in dated or name not in stored]
    onsets, accuracy = dict(stored), {}
    for name, sample in samples(cohort, model.vocabulary_, probabilities[wanted], dated) if wanted else ():
        if name in dated and sample.cases.patients.isin(dated[name].index).any():
            onsets[name], accuracy[name] = fit_to_dates(sample, dated[name])
            log.info("%s: %s", name, _in_words(accuracy[name]))
        else:
            onsets[name] = fit_onset(sample)
        log.info("%s", describe(name, onsets[name], model.vocabulary_))
    _report_undatable([name for name in probabilities if name not in onsets], probabilities.shape[1])

    visits = Visits.of(cohort, model.vocabulary_)
    parts = []
    for name, probability in probabilities.items():
        days = np.full((len(cohort), 3), np.nan)
        if name in onsets and len(visits):
            days[cohort.patients.get_indexer(visits.patients)] = onsets[name].predict(visits)
        if name in dated:
            days[cohort.patients.get_indexer(dated[name].index)] = dated[name].to_numpy()[:, None]
        limits = dict(zip(("onset", "lower", "upper"), as_dates(days).T, strict=True))
        parts.append(pd.DataFrame({"condition": name, "probability": probability, **limits}))
    table = pd.concat(parts).reset_index().sort_values("patient_id", kind="stable", ignore_index=True)
    table.attrs["accuracy"] = {name: measured._asdict() for name, measured in accuracy.items()}
    return table


def describe(condition: str, onset: ChangePoint, vocabulary: pd.DataFrame) -> str:
    """What a condition's dates rest on, strongest first. A rare token is never named."""
    if not len(onset.markers):
        return f"{condition}: nothing in the records marks its start, so each interval spans about the whole record."
    markers = vocabulary.iloc[onset.markers[np.argsort(-onset.information(), kind="stable")]]
    shown = markers.loc[~markers["rare"], "token"][:N_SHOWN].tolist()
    others = [f"{len(markers) - len(shown)} more"] if len(markers) > len(shown) else []
    return f"{condition} is dated from: {', '.join(shown + others)}."


def _report_undatable(conditions: list[str], n_asked: int) -> None:
    problem = f"Learning to date a condition needs {2 * MIN_PATIENTS} or more patients with dated events"
    if len(conditions) == n_asked:
        raise InputError(
            f"{problem}. Give the whole cohort's events, or fit the model again on events that have a column `time`."
        )
    if conditions:
        log.warning("%s, so these have no onsets: %s.", problem, ", ".join(conditions))


def _in_words(accuracy: Accuracy) -> str:
    return (
        f"against {accuracy.n_dates:,} reviewed dates, each held out, the estimates are off by "
        f"{accuracy.mean_error:,.0f} days on average (median {accuracy.median_error:,.0f}), and the intervals hold "
        f"{accuracy.coverage:.0%}. Without learning from them the average is {accuracy.mean_error_without_dates:,.0f}."
    )
