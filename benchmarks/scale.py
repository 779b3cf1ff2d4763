"""`phenomix fit` and `predict` on a simulated hospital of MIMIC-III's size, and on a tenth of it.

    python benchmarks/scale.py [FOLDER]

FOLDER is that hospital, prepared, if you already have it.
"""

import sys
import tempfile
from pathlib import Path

import duckdb
from common import command, heading, hospital, row
from sklearn.metrics import roc_auc_score

from phenomix import Cohort, Phenotyper, load
from phenomix.io.tables import write_table
from phenomix.records.labels import read_labels, read_split
from phenomix.study.ss3m.labelled import draw_labels

N_PATIENTS, N_PHENOTYPES, LABEL_PERCENT = 38_549, 160, 5
HELD_OUT = 5000


def fit(events, labels, scratch):
    write_table(labels, scratch / "labels.csv")
    arguments = ["--labels", scratch / "labels.csv", "--phenotypes", N_PHENOTYPES, "--threads", 2]
    return command("fit", events, *arguments, "-o", scratch / "model")


def main(folder, scratch):
    events, labels = folder / "events.parquet", read_labels(folder / "labels.csv")
    split = read_split(folder / "split.csv")
    known = draw_labels(labels.loc[split.index[split == "train"]], LABEL_PERCENT)
    heading("Job (simulated)", "Patients", "Seconds", "Peak GB")
    tenth = labels[::10]
    ids = tenth.index.to_frame(index=False)
    duckdb.read_parquet(str(events)).join(duckdb.from_df(ids), "patient_id").to_parquet(str(scratch / "tenth.parquet"))
    row("`fit`", f"{len(tenth):,}", *fit(scratch / "tenth.parquet", known[known.index.isin(tenth.index)], scratch))
    row("`fit`", f"{len(labels):,}", *fit(events, known, scratch))
    model, scores = scratch / "model", scratch / "scores.parquet"
    row("`predict`", f"{len(labels):,}", *command("predict", model, events, "-o", scores))

    for n_patients in (100_000, 1_000_000):
        duckdb.sql(
            "WITH few AS (SELECT source, token, row_number() OVER () % 1000 AS part "
            "FROM (FROM read_parquet($1) LIMIT 30000)) "
            "SELECT number::text AS patient_id, source, token FROM range($2) t(number) "
            "JOIN few ON part = number % 1000",
            params=[str(events), n_patients],
        ).to_parquet(str(scratch / "many.parquet"))
        row(
            "`predict`, 30 tokens each",
            f"{n_patients:,}",
            *command("predict", model, scratch / "many.parquet", "-o", scores),
        )

    # Neither fit saw these patients' labels.
    cohort, usual = Cohort.from_events(events), load(model)
    longer = Phenotyper(N_PHENOTYPES, 4 * usual.ss3m_.n_sweeps, n_jobs=2).fit(cohort, known)
    test = cohort.select(split.index[split == "test"][:HELD_OUT])
    heading("Sweeps", "Macro AUROC")
    for model in (usual, longer):
        row(model.ss3m_.n_sweeps, f"{roc_auc_score(labels.loc[test.patients], model.predict_proba(test)):.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]) if sys.argv[1:] else hospital(scratch + "/data", N_PATIENTS, 2000), Path(scratch))
