"""What can be validated: a model's scores, computed in batches, or a file of scores or flags."""

from collections.abc import Sequence

import pandas as pd

from phenomix.charts.keys import ONSET
from phenomix.charts.training import one_condition
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, booleans, name_of, numbers, refuse
from phenomix.models.protocol import CalibratedClassifier, Classifier
from phenomix.models.source_check import batches
from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_patients, require_once

MOST_NAMED = 6  # Of a rule's keywords, in a sentence.

Events = Cohort | Source


def model_scores(model: Classifier, events: Events, conditions: Sequence[str]) -> pd.DataFrame:
    """Patients by conditions."""
    return pd.concat([model.predict_proba(cohort, conditions) for cohort in batches(model, events)])


def frozen_columns(model: Classifier, events: Events, conditions: Sequence[str]) -> dict[str, pd.DataFrame]:
    """For each condition, what a key keeps of the model: the `score`, and the `rule` and onset if it has them."""
    if not isinstance(model, CalibratedClassifier):
        return {name: scores.to_frame("score") for name, scores in model_scores(model, events, conditions).items()}
    dated = [name for name in conditions if name in model.onsets_]
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in conditions}
    for cohort in batches(model, events, bool(dated)):
        rule = model.keyword_rule(cohort, conditions)
        own = _scored(model, cohort, conditions, dated if cohort.timelines else [])
        for name in conditions:
            parts[name].append(own[name].assign(rule=rule[name]))
    columns = {name: pd.concat(own) for name, own in parts.items()}
    return {name: own if own["rule"].any() else own.drop(columns="rule") for name, own in columns.items()}


def _scored(
    model: CalibratedClassifier, cohort: Cohort, conditions: Sequence[str], dated: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Each condition's `score`, with the ONSET columns for those that are `dated`."""
    tables: dict[str, pd.DataFrame] = {}
    if undated := [name for name in conditions if name not in dated]:
        tables |= {name: scores.to_frame("score") for name, scores in model.predict_proba(cohort, undated).items()}
    if dated:
        onsets = model.predict_onset(cohort, dated).set_index("patient_id")
        for name, rows in onsets.groupby("condition"):
            tables[name] = rows[["probability", "onset", "lower", "upper"]].set_axis(["score", *ONSET], axis="columns")
    return tables


def keyword_rule_in_words(model: Classifier, condition: str) -> str | None:
    """The model's keyword rule, naming no rare token. None if it has none."""
    if not isinstance(model, CalibratedClassifier):
        return None
    keywords = model.keywords_.loc[lambda table: table["condition"] == condition]
    named = list(keywords.loc[~keywords["rare"], "token"].drop_duplicates()[:MOST_NAMED])
    words = [f'"{token}"' for token in named]
    if others := keywords["token"].nunique() - len(named):
        words.append(f"{others:,} {'other ' * bool(named)}word{'s' * (others > 1)} or code{'s' * (others > 1)}")
    return f"any mention of {listed(words, 'or')}" if words else None


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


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
    if table.empty or columns.empty:
        raise InputError(
            f"{name_of(table)} has no values. It needs patient_id, a column beside it, and a row a patient."
        )
    if condition is None and len(columns) != 1:
        raise InputError(f"{name_of(table)} has {len(columns)} columns beside the id. Name one with --condition.")
    unnamed = [name for name in columns if name.lower() in ("score", "probability", "rule", "flag")]
    column = unnamed[0] if len(unnamed) == 1 else one_condition(columns, condition, name_of(table))
    values = booleans(table, column) if rule else numbers(table, column)
    needed = "A rule needs 1 or 0" if rule else "A validation needs a score"
    refuse(table, values.isna(), f"{column!r} is blank. {needed} for every patient.")
    name = condition if column in unnamed and condition else column
    return values.set_axis(pd.Index(table["patient_id"], dtype=str)).rename(name)
