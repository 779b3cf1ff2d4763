"""Whether lab flags help: cross-validated AUROC of tf-idf regression, as a Markdown table."""

import logging
import tempfile
from pathlib import Path

import click
import pandas as pd
from common import heading, row
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from phenomix import Cohort
from phenomix.records.labels import read_labels
from phenomix.simulate.hospital import simulate_hospital
from phenomix.sources.prepare import prepare

DEMOS = {"mimic3_demo": "mimic3", "mimic4_demo": "mimic4", "meds_mimic4_demo": "meds"}


def aurocs(cohort, labels):
    """For each condition with 10 cases and 10 controls."""
    x = TfidfTransformer(sublinear_tf=True).fit_transform(cohort.matrix(cohort.vocabulary()))
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)

    def auroc(y, train, test):
        model = LogisticRegression(solver="liblinear").fit(x[train], y[train])
        return roc_auc_score(y[test], model.decision_function(x[test]))

    known = {name: y.to_numpy() for name, y in labels.loc[cohort.patients].items() if 10 <= y.sum() <= len(y) - 10}
    return pd.DataFrame({name: [auroc(y, *fold) for fold in folds.split(x, y)] for name, y in known.items()}).mean()


def prepared(folder, format, **choices):
    with tempfile.TemporaryDirectory() as out:
        prepare(folder, format, out, threads=1, **choices)
        return aurocs(Cohort.from_events(Path(out, "events.parquet")), read_labels(Path(out, "labels.csv")))


def compare(name, off, on):
    gain = on - off
    row(name, len(gain), f"{off.mean():.3f}", f"{on.mean():.3f}", f"{gain.mean():+.4f} ({gain.sem():.4f})")


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path), envvar="PHENOMIX_TEST_DATA")
def main(data):
    logging.disable()
    heading("Data", "Conditions", "Off", "On", "Gain (standard error)")
    for folder, format in DEMOS.items():
        runs = [prepared(data / folder, format, sources=["labs", "medications"], lab_flags=on) for on in (False, True)]
        compare(f"`{folder}`", *runs)
    with tempfile.TemporaryDirectory() as folder:
        simulate_hospital(folder, 1000, 1)
        compare("Simulated hospital", *(prepared(folder, "mimic3", paper=True, lab_flags=on) for on in (False, True)))


if __name__ == "__main__":
    main()
