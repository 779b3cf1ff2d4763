"""The supervised baselines, with scikit-learn's ordinary settings. They learn from the labelled patients only.

The paper's three take raw counts. The fourth takes sublinear tf-idf, whose weights come from every training patient.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from scipy.sparse import csr_matrix
from sklearn import config_context

from phenomix.records.cohort import Cohort

REGRESSIONS = ("logistic_l1", "logistic_tfidf")
BASELINES = ("random_forest", "knn", *REGRESSIONS)


@dataclass(eq=False)
class Baseline:
    """One of BASELINES. A condition whose labels lack a case or a control gets one score for everybody."""

    name: str
    random_state: int = 0
    n_jobs: int = 1

    def fit(self, cohort: Cohort, labels: pd.DataFrame) -> Self:
        self.vocabulary_ = cohort.vocabulary()
        self.conditions_ = labels.columns
        self.tfidf_ = None
        features = self._features(cohort)
        if self.name == "logistic_tfidf":
            from sklearn.feature_extraction.text import TfidfTransformer

            self.tfidf_ = TfidfTransformer(sublinear_tf=True).fit(features)
            features = self.tfidf_.transform(features)
        labels = labels.reindex(cohort.patients).astype(float)
        self.prevalence_ = labels.mean().fillna(0.5)
        self.fits_ = []
        for conditions in self._groups(labels.loc[:, labels.nunique() == 2]):
            known = labels[conditions[0]].notna().to_numpy()
            targets = labels.loc[known, conditions].squeeze(axis="columns").to_numpy()
            self.fits_.append((conditions, self._learner(known.sum()).fit(features[known], targets)))
        return self

    def predict_proba(self, cohort: Cohort) -> pd.DataFrame:
        features = self._features(cohort)
        scores = pd.DataFrame(self.prevalence_.to_dict(), index=cohort.patients)
        for conditions, fit in self.fits_:
            if self.name in REGRESSIONS:
                scores[conditions] = fit.predict_proba(features)[:, 1:]
            else:
                # One thread, as a forest adds up its trees in the order in which they finish.
                with config_context(working_memory=64):  # Megabytes of distances. The default takes 2 GB in all.
                    scores[conditions] = fit.set_params(n_jobs=1).predict(features).reshape(len(cohort), -1)
        return scores

    def _features(self, cohort: Cohort) -> csr_matrix:
        counts = csr_matrix(cohort.matrix(self.vocabulary_), dtype=float)
        return counts if self.tfidf_ is None else self.tfidf_.transform(counts)

    def _groups(self, labels: pd.DataFrame) -> Iterator[list[str]]:
        """Regressions take one condition each; the others take at once all that were read in the same patients."""
        groups: dict[Any, list[str]] = {}
        for condition, known in labels.notna().items():
            key = condition if self.name in REGRESSIONS else known.to_numpy().tobytes()
            groups.setdefault(key, []).append(condition)
        return iter(groups.values())

    def _learner(self, n_labelled: int) -> Any:
        # On 0/1 targets these two regressors are the multilabel classifiers (Gini impurity is twice the variance),
        # and they return the share of cases directly.
        if self.name == "random_forest":
            from sklearn.ensemble import RandomForestRegressor

            return RandomForestRegressor(max_features="sqrt", random_state=self.random_state, n_jobs=self.n_jobs)
        if self.name == "knn":
            from sklearn.neighbors import KNeighborsRegressor

            return KNeighborsRegressor(n_neighbors=min(5, n_labelled))

        from sklearn.linear_model import LogisticRegression

        l1_ratio = {"logistic_l1": 1.0, "logistic_tfidf": 0.0}[self.name]
        return LogisticRegression(C=1.0, l1_ratio=l1_ratio, solver="liblinear", random_state=self.random_state)
