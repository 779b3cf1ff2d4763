"""What commands and reports may ask of a fitted model. Each can be tested with `isinstance`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import pandas as pd

from phenomix.io.tables import Source
from phenomix.models.topics.ss3m import SS3M
from phenomix.records.cohort import Cohort
from phenomix.text.reader import Reader


@runtime_checkable
class TopicModel(Protocol):
    """MC3M, SS3M and Phenotyper: fitted to events, with readable phenotypes."""

    conditions_: list[str]
    check_sources: bool

    @property
    def vocabulary_(self) -> pd.DataFrame: ...
    @property
    def reader_(self) -> Reader: ...
    @property
    def sources_(self) -> pd.DataFrame: ...
    def get_params(self) -> dict[str, Any]: ...
    def set_params(self, **params: Any) -> Self: ...
    def transform(self, cohort: Cohort) -> pd.DataFrame: ...

    if TYPE_CHECKING:  # Or `isinstance` would build these tables just to see that they exist.

        @property
        def phenotypes_(self) -> dict[str, pd.DataFrame]: ...


@runtime_checkable
class Classifier(TopicModel, Protocol):
    """SS3M and Phenotyper: they score conditions, and can vouch for the labels that they saw."""

    @property
    def labels_digest_(self) -> str: ...
    def predict_proba(self, cohort: Cohort, conditions: Sequence[str] | None = None) -> pd.DataFrame: ...


@runtime_checkable
class CalibratedClassifier(Classifier, Protocol):
    """Phenotyper: its scores are probabilities, and it can say what each one rests on."""

    prevalence_: pd.DataFrame
    samples_: pd.DataFrame
    accuracy_: pd.DataFrame
    name_tokens_: pd.DataFrame
    encoder_: str | None
    hidden_: list[str]
    ss3m_: SS3M
    onsets_: dict[str, Any]

    if TYPE_CHECKING:

        @property
        def keywords_(self) -> pd.DataFrame: ...
        @property
        def stacking_weights_(self) -> pd.DataFrame: ...

    def keyword_rule(self, cohort: Cohort, conditions: Sequence[str] | None = None) -> pd.DataFrame: ...
    def predict_onset(
        self, cohort: Cohort, conditions: Sequence[str] | None = None, dates: Source | Sequence[Source] | None = None
    ) -> pd.DataFrame: ...
    def token_weights(self, condition: str) -> pd.DataFrame: ...
    def contributions(self, cohort: Cohort, patient_id: str, condition: str) -> pd.DataFrame: ...


@runtime_checkable
class TableModel(Protocol):
    """LatentClassModel: it scores a table with a row for each patient."""

    summary_: pd.DataFrame
    known: str | None  # The column of charts that were read.

    def predict_proba(self, table: Source) -> pd.Series: ...
