"""One fit of the study, on the training patients alone."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.io.tables import write_table
from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_labels, read_split
from phenomix.study.ss3m.grid import RESUMABLE, SAMPLERS, Cell, estimator

log = logging.getLogger(__name__)


def score_cell(
    cell: Cell, events: Path, split: Path, labelled: Path, scores: Path, showcase: bool = False, **settings: Any
) -> None:
    """Write the test patients' scores, for each condition with a case and a control among the labelled patients.

    SS3M's model is saved beside them. A cell with more conditions than phenotypes is left out: its scores have no rows
    and its model's file is empty. The figures need the `showcase`, so that one is fitted to the commonest conditions.
    """
    train, test = split_cohort(events, split, "train", "test")
    labels = read_labels(labelled, train.patients)
    model = estimator(cell.model, n_phenotypes=cell.n_phenotypes, **settings)
    resume = {"checkpoint": scores.with_suffix(".checkpoint")} if cell.model in RESUMABLE else {}
    if cell.label_percent == 0:
        write_table(model.fit(train, conditions=list(labels.columns), **resume).predict_proba(test), scores)
        return

    usable = labels.loc[:, labels.nunique() == 2]
    log.info("%d labelled patients, with a case and a control of %d conditions.", *usable.shape)
    if cell.n_phenotypes and usable.shape[1] > cell.n_phenotypes:
        log.warning("Each condition needs a phenotype, so this cell is left out of the tables.")
        scores.with_suffix(".model").touch()
        if showcase:
            commonest = usable[usable.sum().nlargest(cell.n_phenotypes).index]
            model.fit(train, commonest, **resume).save(scores.with_suffix(".model"))
        write_table(usable.iloc[:0], scores)
        return

    if not usable.empty or cell.model in SAMPLERS:
        model.fit(train, None if usable.empty else usable, **resume)
    if cell.model in SAMPLERS:
        model.save(scores.with_suffix(".model"))
    write_table(pd.DataFrame(index=test.patients) if usable.empty else model.predict_proba(test), scores)


def fit_mc3m(events: Path, split: Path, output: Path, **settings: Any) -> None:
    (train,) = split_cohort(events, split, "train")
    estimator("mc3m", **settings).fit(train, checkpoint=output.with_suffix(".checkpoint")).save(output)


def split_cohort(events: Path, split: Path, *parts: str) -> list[Cohort]:
    cohort = Cohort.from_events(events, dated=False)
    part_of = read_split(split, cohort.patients)
    return [cohort.select(part_of.index[part_of == part]) for part in parts]
