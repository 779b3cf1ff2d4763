"""What a model was trained on, so that nothing is judged on those charts."""

from collections.abc import Iterable

import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import Source, is_in, key
from phenomix.models.protocol import Classifier
from phenomix.records.labels import Labels, labels_digest, read_labels, read_split


def known_labels(labels: Labels, patients: pd.Index | None = None) -> pd.DataFrame:
    """The patients with at least one label, from any number of tables."""
    if labels is None or (isinstance(labels, list | tuple) and not labels):
        return pd.DataFrame(index=pd.Index([], dtype=str))
    return read_labels(labels, patients).dropna(how="all")


def training_patients(split: Source | None, patients: pd.Index) -> pd.Index:
    return patients if split is None else patients.intersection(read_split(split).loc[lambda s: s == "train"].index)


def divide_labels(
    model: Classifier, patients: pd.Index, labels: Labels, split: Source | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The labels that the model saw, checked against its digest, and those that the split held out."""
    # The events may be a later extract that lacks some training patients. The digest vouches for their ids.
    known = known_labels(labels)
    seen = is_in(known.index, training_patients(split, known.index))
    if labels_digest(known[seen]) != model.labels_digest_:
        known_labels(labels, patients)  # A spoilt id has a more helpful message.
        raise InputError(
            "These are not the labels that the model was trained on, so its training charts cannot be kept apart. "
            "Give the same --labels (every round) and --split as to fit, unchanged, or fit again."
        )
    if is_in(known.index[seen].difference(patients).str.lstrip("0"), patients.str.lstrip("0")).any():
        known_labels(labels, patients)  # Under another spelling, a training chart could be drawn.
    return known[seen], known[~seen & is_in(known.index, patients)]


def conditions_of(model: object) -> list[str]:
    if not (isinstance(model, Classifier) and len(model.conditions_)):
        raise InputError("This model scores no condition from events. Use one from `phenomix fit`.")
    return list(model.conditions_)


def one_condition(choices: Iterable[str], name: str | None, owner: str = "The model") -> str:
    """The choice that `name` spells, in any case; with no name, the only choice."""
    choices = list(choices)
    matches = [choice for choice in choices if name is None or key(choice) == key(name)]
    if len(matches) == 1:
        return matches[0]
    problem = f"has {len(choices)} conditions" if name is None else f"has no condition {name!r}"
    raise InputError(f"{owner} {problem}. Give --condition one of: {', '.join(map(repr, choices))}.")


def labels_for(labels: pd.DataFrame, condition: str) -> pd.Series:
    """One condition's column, blank if the table has none."""
    return labels.rename(columns=key).reindex(columns=[key(condition)]).iloc[:, 0].astype(float)
