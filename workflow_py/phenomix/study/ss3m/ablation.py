"""What each part of Phenotyper adds: one fit a label draw, stacked again as each part's base learners are added."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenomix.io.writers import write_table
from phenomix.models.phenotyper.calibration import calibrate
from phenomix.models.phenotyper.model import Phenotyper
from phenomix.models.phenotyper.silver import Silver
from phenomix.study.ss3m.baselines import Baseline
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit
from phenomix.study.ss3m.labelled import draw_labels

PARTS = {  # Each with the first words of its base learners' names.
    "ridge regression, calibrated": ("ridge",),
    "with the LSA prior": ("lsa prior",),
    "with self-training": ("self-training", "adaptive ridge"),
    "with a few decisive tokens": ("sparse",),
    "with related conditions": ("related",),
    "with record length": ("length",),
    "with SS3M's topics": ("own topic", "all topics"),
    "with the condition's name": ("",),
}


def ladder(split: BenchmarkSplit, labels: pd.DataFrame, **settings: Any) -> Iterator[tuple[str, pd.DataFrame]]:
    """The test patients' scores at each step. The last step is Phenotyper itself."""
    yield "tf-idf regression", Baseline("logistic_tfidf").fit(split.train, labels).predict_proba(split.test)
    model = Phenotyper(warm_start=True, **settings).fit(split.train, labels)
    yield "SS3M alone", model.ss3m_.predict_proba(split.test)
    training = model.last_training
    assert training is not None
    n_conditions = len(training.task.conditions)
    no_silver = Silver({}, np.zeros(n_conditions), np.full(n_conditions, np.inf))
    so_far: tuple[str, ...] = ()
    for step, names in PARTS.items():
        so_far += names
        out_of_fold = training.out_of_fold.only(
            [name for name in training.out_of_fold.learners if name.startswith(so_far)]
        )
        silver = training.silver if "" in so_far else no_silver
        model.classifiers_[-1] = calibrate(training.task, training.labelled, silver, out_of_fold, {}).classifier
        yield step, model.predict_proba(split.test)


def write_ablation(
    prepared: Path, percents: Iterable[int], draws: int, seed: int, output: Path, **settings: Any
) -> None:
    """Macro AUROC and AUPRC on the test split, as means over label draws."""
    split = BenchmarkSplit.read(prepared, "test")
    rows = [
        (percent, step, *split.accuracy(scores)[:, 0])
        for percent in percents
        for draw in range(seed, seed + (draws if percent < 100 else 1))
        for step, scores in ladder(split, draw_labels(split.labels, percent, draw), random_state=draw, **settings)
    ]
    table = pd.DataFrame(rows, columns=["label_percent", "step", "auroc", "auprc"])
    write_table(table.groupby(["label_percent", "step"], sort=False, as_index=False).mean(), output)
