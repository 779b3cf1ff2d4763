"""Automatic coherence: do a phenotype's likeliest tokens occur together in patients that the fit did not see?

NPMI runs from -1 (never together) through 0 (independent) to 1 (always).
"""

from pathlib import Path

import numpy as np
import pandas as pd

from phenomix.io.tables import write_table
from phenomix.models.protocol import TopicModel
from phenomix.models.store import load
from phenomix.records.cohort import Cohort
from phenomix.report.wordclouds import Phenotypes
from phenomix.study.results import data_name
from phenomix.study.ss3m.cell import split_cohort
from phenomix.text.phrases import npmi

N_TOKENS = 10  # From each source: the usual number for topic coherence.


def mean_npmi(present: np.ndarray) -> float:
    """The mean over pairs of columns of a 0/1 matrix of patients by tokens. A token that nobody has is left out."""
    present = present[:, present.any(axis=0)].astype(float)
    if present.shape[1] < 2:
        return np.nan
    joint = present.T @ present / len(present)
    first, second = np.triu_indices(len(joint), 1)
    both, alone = joint[first, second], joint.diagonal()
    with np.errstate(divide="ignore", invalid="ignore"):
        # Tokens that everybody has say nothing about each other.
        return float(np.select([both == 0, both == 1], [-1, 0], npmi(both, alone[first], alone[second])).mean())


def coherence(model: TopicModel, cohort: Cohort) -> pd.Series:
    present = (cohort.matrix(model.vocabulary_) > 0).tocsc()
    column = {pair: at for at, pair in enumerate(model.vocabulary_[["source", "token"]].itertuples(index=False))}
    phenotypes, scores = Phenotypes(model), {}
    for name in phenotypes.names:
        top = phenotypes.top_tokens(name, N_TOKENS)
        columns = [column[source, token] for source in top for token in top[source]]
        scores[name] = mean_npmi(present[:, columns].toarray())
    return pd.Series(scores, name="npmi").rename_axis("phenotype")


def write_coherence(files: dict[str, Path], prepared: Path, output: Path) -> None:
    (test,) = split_cohort(prepared / "events.parquet", prepared / "split.csv", "test")
    parts = []
    for name, file in files.items():
        model = load(file)
        scores = coherence(model, test).reset_index()
        labelled = scores["phenotype"].isin(model.conditions_).astype(int)
        parts.append(scores.assign(model=name, labelled=labelled))
    table = pd.concat(parts)[["model", "phenotype", "labelled", "npmi"]]
    write_table(table.round(4).assign(data=data_name(prepared)), output)
