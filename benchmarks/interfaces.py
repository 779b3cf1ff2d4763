"""Each step of the everyday path, from Python and from the command line, and then the default workflow.

python benchmarks/interfaces.py [steps] [workflow]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import command, heading, hospital, row, seconds

from phenomix import Cohort, Phenotyper, load
from phenomix.io.tables import write_table
from phenomix.records.labels import read_labels
from phenomix.report.wordclouds import Phenotypes


def time_steps(folder):
    events, model_file = folder / "events.parquet", folder / "model"
    cohort, labels = Cohort.from_events(events), read_labels(folder / "labels.csv").sample(200, random_state=0)
    write_table(labels, folder / "read.csv")
    write_table(pd.read_parquet(events, filters=[("patient_id", "==", cohort.patients[0])]), folder / "one.csv")
    model, one = Phenotyper(), cohort.select(cohort.patients[:1])
    in_python = {
        "`Cohort.from_events`": lambda: Cohort.from_events(events),
        "`Phenotyper.fit`, 40 conditions": lambda: model.fit(cohort, labels),
        "`save`": lambda: model.save(model_file),
        "`load`": lambda: load(model_file),
        "`predict_proba`": lambda: model.predict_proba(cohort),
        "`predict_proba`, one patient": lambda: model.predict_proba(one),
        "a word cloud": lambda: Phenotypes(model).cloud(model.conditions_[0]),
    }
    commands = {
        "`phenomix --help`": ["--help"],
        "`phenomix fit`": ["fit", events, "--labels", "read.csv", "-o", "model"],
        "`phenomix predict`": ["predict", "model", events, "-o", "scores.csv"],
        "`phenomix predict`, one patient": ["predict", "model", "one.csv", "-o", "scores.csv"],
    }
    times = {name: seconds(action) for name, action in in_python.items()}
    return times | {name: command(*arguments, cwd=folder)[0] for name, arguments in commands.items()}


def steps():
    columns = {}
    for n_patients, length in ((1000, 100), (10_000, 1000)):
        with tempfile.TemporaryDirectory() as folder:
            columns[f"{n_patients:,} simulated patients of {length:,} tokens, s"] = time_steps(
                hospital(Path(folder), n_patients, length, seed=1)
            )
    heading("Step", *columns)
    for name, times in pd.DataFrame(columns).iterrows():
        row(name, *times)


def workflow():
    heading("Default workflow, 2 cores", "Seconds", "Peak GB")
    with tempfile.TemporaryDirectory() as folder:
        for run in ("first run", "second run"):
            row(run, *command("workflow", "--cores", 2, cwd=folder))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("steps", "workflow"):
        {"steps": steps, "workflow": workflow}[name]()
