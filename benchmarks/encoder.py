"""The encoder's base learner by itself, from names alone: macro AUROC on validation patients, as Markdown tables.

Each FOLDER holds an encoder; the default is the downloaded one. The first also runs with each step left out.
"""

import os
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from common import heading, row
from splits import small_splits

from phenomix import Cohort, prepare
from phenomix.models.phenotyper import linking
from phenomix.models.phenotyper.features import Corpus, Features
from phenomix.models.phenotyper.learners import encoder as learner
from phenomix.models.phenotyper.learners.base import Examples, Task
from phenomix.records.labels import read_labels
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit
from phenomix.text.encoder import Encoder
from phenomix.text.encoder_download import default_folder

FEWEST_CASES = 8
ABLATIONS = {
    "without the glossary": patch.object(linking, "GLOSSARY_RELEVANCE", 0),
    "without self-training": patch.object(learner, "SELF_TRAINING_WEIGHT", 0),
    "without the LSA": patch.object(Corpus, "lsa_smoothed", lambda self, weights: weights),
}


class Trial:
    def __init__(self, split):
        self.split, vocabulary = split, split.train.vocabulary()
        self.corpus = Corpus(split.train.matrix(vocabulary), vocabulary, 0)
        self.scored = Features(split.test.matrix(vocabulary), vocabulary, self.corpus.idf, None)

    def linker(self, encoder):
        return linking.NameLinker(encoder, self.corpus.vocabulary, self.corpus.document_frequency)

    def auroc(self, linker):
        names = list(self.split.truth)
        nothing = np.zeros((len(self.corpus.vocabulary), len(names)), np.float32)
        task = Task(self.corpus, names, nothing, nothing, nothing > 0, linker, Examples.none(len(names)))
        scores = pd.DataFrame(task.score(learner)(self.scored), self.split.test.patients, names)
        return self.split.accuracy(scores)[0, 0]


def splits():
    yield from small_splits("validation")
    for name in ("mimic3", "mimic4"):
        yield name, demo(name)


def demo(name):
    """A MIMIC demo's labs and drugs. It has only 100 patients and no label is used, so all of them are scored."""
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(os.environ["PHENOMIX_TEST_DATA"], f"{name}_demo"), name, folder, threads=1)
        whole, labels = Cohort.from_events(Path(folder, "events.parquet")), read_labels(Path(folder, "labels.csv"))
    cohort = Cohort(whole.patients, {source: whole.counts[source] for source in ("labs", "medications")}, whole.tokens)
    labels = labels.reindex(cohort.patients).loc[:, labels.sum() >= FEWEST_CASES]
    return BenchmarkSplit(cohort, labels, cohort, labels)


@click.command(help=__doc__)
@click.argument("folders", metavar="[FOLDER]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(folders):
    trials = {name: Trial(split) for name, split in splits()}
    heading("Encoder", *trials, "CPU s")
    for number, folder in enumerate(folders or [default_folder()]):
        began, encoder = time.process_time(), Encoder(folder)
        linkers = {trial: trial.linker(encoder) for trial in trials.values()}
        taken = time.process_time() - began
        for label, change in ({encoder.name: nullcontext()} | (ABLATIONS if number == 0 else {})).items():
            with change:
                row(label, *(f"{trial.auroc(linker):.3f}" for trial, linker in linkers.items()), taken)


if __name__ == "__main__":
    main()
