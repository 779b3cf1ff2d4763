"""What each part of Phenotyper adds: one fit a label draw, blended again as each part's views are let in."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenomix.io.writers import write_table
from phenomix.models.phenotyper.classifier import calibrate
from phenomix.models.phenotyper.cross_validation import Trial
from phenomix.models.phenotyper.model import Phenotyper
from phenomix.study.ss3m.baselines import Baseline
from phenomix.study.ss3m.benchmark_split import Bed
from phenomix.study.ss3m.labelled import draw_labels

PARTS = {  # Each with the first words of its views' names.
    "plain regression, calibrated": ("ridge",),
    "with tokens that keep company": ("lsa prior",),
    "with self-training": ("self-training", "adaptive ridge"),
    "with a few decisive tokens": ("sparse",),
    "with related conditions": ("related",),
    "with record length": ("length",),
    "with SS3M's shares": ("own topic", "all topics"),
    "with the condition's name": ("keyword",),
}


class _Dissected(Phenotyper):
    def _try_views(self, *arguments: Any) -> tuple[np.ndarray, Trial]:
        idf, self.trial = super()._try_views(*arguments)
        return idf, self.trial


def ladder(bed: Bed, labels: pd.DataFrame, **settings: Any) -> Iterator[tuple[str, pd.DataFrame]]:
    """The test patients' scores at each step. The last step is Phenotyper itself."""
    yield "tf-idf regression", Baseline("logistic_tfidf").fit(bed.train, labels).predict_proba(bed.test)
    model = _Dissected(**settings).fit(bed.train, labels)
    yield "SS3M alone", model.ss3m_.predict_proba(bed.test)
    so_far: tuple[str, ...] = ()
    for step, views in PARTS.items():
        so_far += views
        model.classifier_ = calibrate(
            model.trial.only([name for name in model.trial.views if name.startswith(so_far)]), {}
        )
        yield step, model.predict_proba(bed.test)


def write_ablation(
    prepared: Path, percents: Iterable[int], draws: int, seed: int, output: Path, **settings: Any
) -> None:
    """Macro AUROC and AUPRC on the test split, as means over label draws."""
    bed = Bed.read(prepared, "test")
    rows = [
        (percent, step, *bed.accuracy(scores)[:, 0])
        for percent in percents
        for draw in range(seed, seed + (draws if percent < 100 else 1))
        for step, scores in ladder(bed, draw_labels(bed.labels, percent, draw), random_state=draw, **settings)
    ]
    table = pd.DataFrame(rows, columns=["label_percent", "step", "auroc", "auprc"])
    write_table(table.groupby(["label_percent", "step"], sort=False, as_index=False).mean(), output)
