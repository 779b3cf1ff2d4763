"""The real cohorts as the accuracy benchmarks use them, and cohorts of other shapes cut from them."""

import sys
from pathlib import Path

import numpy as np
from common import real_cohorts
from scipy.sparse import csr_array

from phenomix import Cohort
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from phenotyper.labelling import pick, review

__all__ = ["pick", "reshapings", "review", "small_splits"]

MOST_TRAINING, MOST_CONDITIONS = 4000, 40


def small_splits(part, only=()):
    """Each real cohort by name, with at most 4,000 training patients and its 40 commonest conditions."""
    for folder in real_cohorts():
        if not only or folder.name in only:
            split = BenchmarkSplit.read(folder, part)
            labels = split.labels.sample(min(MOST_TRAINING, len(split.labels)), random_state=0).sort_index()
            names = split.labels.sum().nlargest(MOST_CONDITIONS).index
            yield (
                folder.name,
                BenchmarkSplit(split.train.select(labels.index), labels[names], split.test, split.truth[names]),
            )


def reshapings(split):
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


def _merged(cohort, labels, size):
    """Random groups of patients as one, who has any condition that one of them has."""
    group = np.random.default_rng(0).permutation(len(cohort)) // size
    summing = csr_array((np.ones(len(cohort), np.int32), (group, np.arange(len(cohort)))))
    labels = labels.groupby(group).max().rename(index="{:09}".format).rename_axis("patient_id")
    return Cohort(labels.index, {source: summing @ x for source, x in cohort.counts.items()}, cohort.tokens), labels
