"""Cohorts of other shapes and labels as people really have them, made from one fully labelled cohort."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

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


def reshapings(split: BenchmarkSplit) -> Iterator[tuple[str, BenchmarkSplit]]:
    """Each source alone, long records, and a small cohort. Conditions are numbered, so their names tell nothing."""
    numbers = {name: f"c{number}" for number, name in enumerate(split.labels.columns)}
    split = split._replace(labels=split.labels.rename(columns=numbers), truth=split.truth.rename(columns=numbers))
    for source in split.train.counts if len(split.train.counts) > 1 else ():
        train, test = (
            Cohort(part.patients, {source: part.counts[source]}, part.tokens) for part in (split.train, split.test)
        )
        yield f"{source} only", split._replace(train=train, test=test)
    yield (
        "five records in one",
        BenchmarkSplit(*_merged(split.train, split.labels, 5), *_merged(split.test, split.truth, 5)),
    )
    few = split.labels.sample(min(2000, len(split.labels) // 2), random_state=0).sort_index()
    yield f"{len(few):,} patients", split._replace(train=split.train.select(few.index), labels=few)


def _merged(cohort: Cohort, labels: pd.DataFrame, size: int) -> tuple[Cohort, pd.DataFrame]:
    """Random groups of patients as one, who has any condition that one of them has."""
    group = np.random.default_rng(0).permutation(len(cohort)) // size
    summing = csr_array((np.ones(len(cohort), np.int32), (group, np.arange(len(cohort)))))
    labels = labels.groupby(group).max().rename(index="{:09}".format).rename_axis("patient_id")
    return Cohort(labels.index, {source: summing @ x for source, x in cohort.counts.items()}, cohort.tokens), labels


def pick(
    labels: pd.DataFrame, cases: int, controls: int, seed: int, obviousness: pd.DataFrame | None = None
) -> pd.DataFrame:
    """So many cases and controls of each condition, at random, or with the cases from the most obvious third."""
    rng = np.random.default_rng(seed)
    picked = {}
    for condition, label in labels.items():
        pool = label[label == 1]
        if obviousness is not None:
            pool = pool[obviousness.loc[pool.index, condition].nlargest(max(cases, len(pool) // 3)).index]
        groups = (pool, cases), (label[label == 0], controls)
        picked[condition] = pd.concat([group.sample(min(n, len(group)), random_state=rng) for group, n in groups])
    return pd.DataFrame(picked).sort_index()
