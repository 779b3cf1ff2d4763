"""How `fit` and `predict` grow, on simulated records. Each part prints a Markdown table; with none named, all run."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
import duckdb
import numpy as np
import pandas as pd
from common import command, heading, hospital, row
from sklearn.metrics import roc_auc_score

from phenomix import Cohort, Phenotyper, load
from phenomix.io.tables import write_table
from phenomix.records.labels import read_labels, read_split
from phenomix.study.ss3m.labelled import draw_labels

N_PATIENTS, N_PHENOTYPES, LABEL_PERCENT = 38_549, 160, 5
HELD_OUT = 5000

SHAPES = {  # Patients, conditions, and a patient's mean number of codes.
    "small": (1000, 40, 250),
    "20k": (20_000, 10, 40),
    "200k": (200_000, 10, 40),
    "conditions": (20_000, 40, 40),
    "long": (5000, 10, 1000),
}
N_CODES, N_LABELS = 10_000, 500
N_UNLABELLED, CODES_A_DISEASE = 30, 300  # Further diseases, which nobody asks about, and the codes that each brings.
# It runs under any version of phenomix, and prints the CPU seconds of the fit and of the whole process until then.
TIMED_FIT = """
import json, time, phenomix
model, cohort = phenomix.Phenotyper(n_jobs=1), phenomix.Cohort.from_events("events.parquet")
if "encoder" in model.get_params():
    model.set_params(encoder="none")
began = time.process_time()
model.fit(cohort, "labels.csv")
ended = time.process_time()
model.predict_proba(phenomix.Cohort.from_events("held_out.parquet")).to_parquet("scores.parquet")
print(json.dumps([ended - began, ended]))
"""

shapes_option = click.option(
    "--shape", "shapes", type=click.Choice(list(SHAPES)), multiple=True, help="May be repeated."
)


@click.group(help=__doc__, invoke_without_command=True)
@click.pass_context
def main(context):
    logging.disable(logging.WARNING)
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))
    if context.invoked_subcommand is None:
        for part in (growth, resuming, mimic_sized):
            context.invoke(part)


def write_coded_records(folder, n_patients, n_conditions, length):
    """Half of a record is codes of the patient's diseases, and half anyone's. Gives the held-out patients' labels."""
    rng, size = np.random.default_rng(0), n_patients + HELD_OUT
    prevalences = np.r_[np.geomspace(0.02, 0.2, n_conditions), np.full(N_UNLABELLED, 0.1)]
    codes_of = np.array([rng.choice(N_CODES, CODES_A_DISEASE, replace=False) for _ in prevalences])
    ill, care = rng.random((size, len(prevalences))) < prevalences, rng.lognormal(-0.25, 0.7, size)

    def zipf(n_choices, n_draws):
        weights = 1 / np.arange(1, n_choices + 1)
        return rng.choice(n_choices, n_draws, p=weights / weights.sum())

    patient, disease = ill.nonzero()
    n_own = rng.poisson(care[patient] * rng.gamma(2, 0.5, len(patient)) * length / 2 / prevalences.sum())
    n_other = 1 + rng.poisson(care * length / 2)
    rows = np.r_[patient.repeat(n_own), np.arange(size).repeat(n_other)]
    codes = np.r_[codes_of[disease.repeat(n_own), zipf(CODES_A_DISEASE, n_own.sum())], zipf(N_CODES, n_other.sum())]

    ids = pd.Index([f"p{number:07}" for number in range(size)], name="patient_id")
    columns = {
        "patient_id": (rows, ids),
        "source": (codes % 2, ["diagnoses", "medications"]),
        "token": (codes, [f"c{number:05}" for number in range(N_CODES)]),
    }
    events = pd.DataFrame({name: pd.Categorical.from_codes(*column) for name, column in columns.items()})
    events = events.iloc[np.argsort(rows, kind="stable")].astype(str)
    n_training = (rows < n_patients).sum()
    events[:n_training].to_parquet(folder / "events.parquet", index=False)
    events[n_training:].to_parquet(folder / "held_out.parquet", index=False)
    labels = pd.DataFrame(ill[:, :n_conditions].astype(int), ids).add_prefix("disease ")
    labels[:N_LABELS].to_csv(folder / "labels.csv")
    return labels[n_patients:]


def described(shape):
    return "{:,} x {} x {:,}".format(*SHAPES[shape])


@main.command()
@shapes_option
@click.option("--against", type=click.Path(exists=True), help="The Python of another version, to time beside this one.")
@click.pass_obj
def growth(scratch, shapes, against):
    """CPU seconds of Phenotyper.fit on one thread, with 10,000 codes, 500 labels and no encoder."""
    heading("Patients x conditions x codes each", "Version", "`fit`", "With start and reading", "AUROC")
    versions = {"this": [sys.executable]} | ({"other": [Path(against).absolute(), "-I"]} if against else {})
    for shape in shapes or SHAPES:
        truth = write_coded_records(scratch, *SHAPES[shape])
        for version, python in versions.items():
            times = json.loads(subprocess.check_output([*python, "-c", TIMED_FIT], cwd=scratch))
            scores = pd.read_parquet(scratch / "scores.parquet")[truth.columns]
            row(described(shape), version, *times, f"{roc_auc_score(truth, scores):.4f}")


def forked_seconds(action, limit=0):
    """The CPU seconds of `action` in a process of its own, which is killed without warning after `limit` of them."""
    if not (child := os.fork()):
        signal.setitimer(signal.ITIMER_PROF, limit)
        action()
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    assert os.waitstatus_to_exitcode(status) in (0, -signal.SIGPROF)
    return usage.ru_utime + usage.ru_stime


@main.command()
@shapes_option
@click.option("--kills", default=6, show_default=True, help="Evenly spaced through the fit.")
@click.option("--encoder", default="none", show_default=True)
@click.pass_obj
def resuming(scratch, shapes, kills, encoder):
    """The share of a fit's CPU time that is spent again when Phenotyper.fit is killed once and resumed."""
    heading("Patients x conditions x codes each", "CPU s", "Of that, checkpoints", "Repeated: mean", "Worst", "Each")
    model, labels = Phenotyper(encoder=encoder, n_jobs=1), scratch / "labels.csv"
    for shape in shapes or ("20k", "200k"):
        write_coded_records(scratch, *SHAPES[shape])
        cohort = Cohort.from_events(scratch / "events.parquet")
        model.fit(cohort.select(cohort.patients[:N_LABELS]), labels)  # So that no child imports anything.
        plain = forked_seconds(partial(model.fit, cohort, labels))
        fit = partial(model.fit, cohort, labels, checkpoint=scratch / "checkpoint")
        whole = np.median([forked_seconds(fit) for _ in range(3)])
        limits = whole * np.arange(1, kills + 1) / (kills + 1)
        repeated = np.array([forked_seconds(fit, limit) + forked_seconds(fit) for limit in limits]) / whole - 1
        shares = (f"{share:.0%}" for share in (1 - plain / whole, repeated.mean(), repeated.max()))
        row(described(shape), float(whole), *shares, " ".join(f"{share:.0%}" for share in repeated))


def fit_command(events, labels, scratch):
    write_table(labels, scratch / "labels.csv")
    arguments = ["--labels", scratch / "labels.csv", "--phenotypes", N_PHENOTYPES, "--threads", 2]
    arguments += ["--encoder", "none"]
    return command("fit", events, *arguments, "-o", scratch / "model")


@main.command("hospital")
@click.option("--folder", type=click.Path(exists=True, path_type=Path), help="That hospital, prepared, if you have it.")
@click.pass_obj
def mimic_sized(scratch, folder):
    """`phenomix fit` and `predict` on a hospital of MIMIC-III's size, and on a tenth of it."""
    folder = folder or hospital(scratch / "data", N_PATIENTS, 2000)
    events, labels = folder / "events.parquet", read_labels(folder / "labels.csv")
    split = read_split(folder / "split.csv")
    known = draw_labels(labels.loc[split.index[split == "train"]], LABEL_PERCENT)
    heading("Job (simulated)", "Patients", "Seconds", "Peak GB")
    tenth = labels[::10]
    ids = tenth.index.to_frame(index=False)
    duckdb.read_parquet(str(events)).join(duckdb.from_df(ids), "patient_id").to_parquet(str(scratch / "tenth.parquet"))
    row(
        "`fit`",
        f"{len(tenth):,}",
        *fit_command(scratch / "tenth.parquet", known[known.index.isin(tenth.index)], scratch),
    )
    row("`fit`", f"{len(labels):,}", *fit_command(events, known, scratch))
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
        # These scraps of records lack sources that the model's patients had, which scoring would refuse.
        measured = command("predict", model, scratch / "many.parquet", "--no-source-check", "-o", scores)
        row("`predict`, 30 tokens each", f"{n_patients:,}", *measured)

    # Neither fit saw these patients' labels.
    cohort, usual = Cohort.from_events(events), load(model)
    longer = Phenotyper(N_PHENOTYPES, 4 * usual.ss3m_.n_sweeps, encoder="none", n_jobs=2).fit(cohort, known)
    test = cohort.select(split.index[split == "test"][:HELD_OUT])
    heading("Sweeps", "Macro AUROC")
    for model in (usual, longer):
        row(model.ss3m_.n_sweeps, f"{roc_auc_score(labels.loc[test.patients], model.predict_proba(test)):.4f}")


if __name__ == "__main__":
    main()
