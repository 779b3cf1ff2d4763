"""A fully labelled cohort, split into patients to fit and patients to score."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_labels
from phenomix.study.ss3m.bootstrap import areas, resamples
from phenomix.study.ss3m.cell import split_cohort


class BenchmarkSplit(NamedTuple):
    """Patients to fit and patients to score, each with labels in the same order."""

    train: Cohort
    labels: pd.DataFrame
    test: Cohort
    truth: pd.DataFrame

    @classmethod
    def read(cls, folder: Path, part: str) -> Self:
        """From events.parquet, labels.csv and split.csv. `part` is the one to score: validation or test."""
        train, test = split_cohort(folder / "events.parquet", folder / "split.csv", "train", part)
        labels = read_labels(folder / "labels.csv")
        return cls(train, labels.reindex(train.patients), test, labels.reindex(test.patients))

    def accuracy(self, scores: pd.DataFrame, n_resamples: int = 0) -> np.ndarray:
        """Macro AUROC and AUPRC (rows) on the test patients, then on resamples of them that are the same each time."""
        weights = resamples(len(self.truth), n_resamples, seed=0)
        scorable = [name for name in scores if self.truth[name].nunique() == 2]
        return np.nanmean(
            [areas(self.truth[[c]].to_numpy(), scores[[c]].to_numpy(), weights) for c in scorable], axis=0
        )

    def calibration(self, scores: pd.DataFrame) -> dict[str, float]:
        """Pooled calibration error and Brier skill, and the median condition's mean score against its prevalence."""
        truth, prevalence = self.truth[scores.columns], self.labels[scores.columns].mean()
        known = truth.notna().to_numpy()
        errors, bins = (scores - truth).to_numpy()[known], np.minimum(scores.to_numpy()[known] * 10, 9).astype(int)
        log_ratio = np.log(scores.mean() / prevalence)
        return {
            "ECE": np.abs(np.bincount(bins, errors)).sum() / len(errors),
            "Brier skill": 1 - np.square(errors).sum() / np.nansum(np.square(truth - prevalence)),
            "ratio": np.exp(log_ratio.median()),
            "factor off": np.exp(log_ratio.abs().median()),
        }
