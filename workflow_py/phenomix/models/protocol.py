"""What commands and reports may ask of a fitted model. Each can be tested with `isinstance`."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import pandas as pd

from phenomix.io.tables import Source
from phenomix.records.cohort import Cohort


@runtime_checkable
class TopicModel(Protocol):
    """MC3M, SS3M and Phenotyper: fitted to events, with readable phenotypes."""

    vocabulary_: pd.DataFrame
    conditions_: list[str]

    @property
    def phenotypes_(self) -> dict[str, pd.DataFrame]: ...
    def transform(self, cohort: Cohort) -> pd.DataFrame: ...


@runtime_checkable
class Classifier(TopicModel, Protocol):
    """SS3M and Phenotyper: they score conditions, and can vouch for the labels that they saw."""

    labels_digest_: str

    def predict_proba(self, cohort: Cohort, conditions: Sequence[str] | None = None) -> pd.DataFrame: ...


@runtime_checkable
class CalibratedClassifier(Classifier, Protocol):
    """Phenotyper: its scores are probabilities, and it can say what each one rests on."""

    @property
    def prevalence_(self) -> pd.DataFrame: ...
    def contributions(self, cohort: Cohort, patient_id: str, condition: str) -> pd.DataFrame: ...


@runtime_checkable
class TableModel(Protocol):
    """LatentClassModel: it scores a table with a row for each patient."""

    summary_: pd.DataFrame

    def predict_proba(self, table: Source) -> pd.Series: ...
