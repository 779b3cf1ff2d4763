"""One fit of the study, on the training patients alone."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.io.tables import write_table
from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_labels, read_split
from phenomix.study.ss3m.grid import SAMPLERS, Cell, estimator


def score_cell(cell: Cell, events: Path, split: Path, labelled: Path, scores: Path, **settings: Any) -> None:
    """Write the test patients' scores, for each condition with a case and a control among the labelled patients.

    SS3M's model is saved beside them.
    """
    train, test = split_cohort(events, split, "train", "test")
    labels = read_labels(labelled, train.patients)
    usable = labels.loc[:, labels.nunique() == 2]
    logging.getLogger(__name__).info("%d labelled patients, with a case and a control of %d conditions.", *usable.shape)
    model = estimator(cell.model, n_phenotypes=cell.n_phenotypes, **settings)
    resume = {"checkpoint": scores.with_suffix(".checkpoint")} if hasattr(model, "n_sweeps") else {}
    if not usable.empty or cell.model in SAMPLERS:
        model.fit(train, None if usable.empty else usable, **resume)
    if cell.model in SAMPLERS:
        model.save(scores.with_suffix(".model"))
    write_table(pd.DataFrame(index=test.patients) if usable.empty else model.predict_proba(test), scores)


def fit_mc3m(events: Path, split: Path, output: Path, **settings: Any) -> None:
    (train,) = split_cohort(events, split, "train")
    estimator("mc3m", **settings).fit(train, checkpoint=output.with_suffix(".checkpoint")).save(output)


def split_cohort(events: Path, split: Path, *parts: str) -> list[Cohort]:
    cohort = Cohort.from_events(events)
    part_of = read_split(split, cohort.patients)
    return [cohort.select(part_of.index[part_of == part]) for part in parts]
