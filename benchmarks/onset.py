"""The tables of docs/results/onset.md. Run as: python benchmarks/onset.py [studies a scenario | gibleed]."""

import logging
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import heading, row

from phenomix import Cohort, Phenotyper, prepare
from phenomix.simulate.onset import CODE, CONDITION, SCENARIOS, simulate_onsets

FIRST_SEED = 100  # The method's constants were set on seeds below 5.
N_LABELS, N_DATES = 200, 30
BLEED, BLEED_CONCEPT = "gastrointestinal haemorrhage", 192671


def fitted(cohort, labels, seed):
    sample = labels.reindex(cohort.patients).sample(N_LABELS, random_state=seed)
    return Phenotyper(encoder="none", sampling="random", random_state=seed, n_jobs=1).fit(cohort, sample)


def judged(table, onsets):
    """For each case: the error in days, whether the interval holds the onset, and its width."""
    table = table.set_index("patient_id").reindex(onsets.index)
    return pd.DataFrame(
        {
            "error": (table["onset"] - onsets).dt.days.abs(),
            "covered": onsets.between(table["lower"], table["upper"]),
            "width": (table["upper"] - table["lower"]).dt.days,
        }
    )


def simulations(n_studies):
    heading("Simulated records", "First code", "`onset`", "Ratio", "Coverage", "Median width")
    for name, scenario in SCENARIOS.items():
        parts = []
        for seed in range(FIRST_SEED, FIRST_SEED + n_studies):
            events, truth = simulate_onsets(scenario, seed=seed)
            cohort, onsets = Cohort.from_events(events), truth["onset"].dropna()
            first_code = events[events["token"] == CODE].groupby("patient_id")["time"].min().reindex(onsets.index)
            table = fitted(cohort, truth[[CONDITION]], seed).predict_onset(cohort)
            parts.append(judged(table, onsets).assign(first_code=(first_code - onsets).dt.days.abs()))
        cases = pd.concat(parts)
        theirs, ours = cases.dropna(subset="first_code")[["first_code", "error"]].mean()
        ratio = f"{ours / theirs:.2f}" if theirs else "-"
        row(
            name.capitalize(),
            f"{theirs:.0f}",
            f"{ours:.0f}",
            ratio,
            f"{cases['covered'].mean():.1%}",
            f"{cases['width'].median():.0f}",
        )


def gibleed(folder, n_draws=3):
    """The bleed's own code is removed. It gives the labels and the true dates."""
    conditions = pd.read_csv(folder / "condition_occurrence.csv.gz").rename(columns=str.lower)
    bleeds = conditions[conditions["condition_concept_id"] == BLEED_CONCEPT].astype({"person_id": str})
    onsets = pd.to_datetime(bleeds.groupby("person_id")["condition_start_date"].min())
    onsets = onsets.rename("onset").rename_axis("patient_id")
    with tempfile.TemporaryDirectory() as output:
        prepare(folder, "omop", output, threads=1)
        events = pd.read_parquet(Path(output, "events.parquet"))
    events = events[~events["token"].str.contains("gastrointestinal hemorrhage", case=False)]

    heading("Events", "Dated charts", "Mean error", "Median error", "Coverage", "Median width")
    for name, kept in {"All": events, "Without visits": events[events["source"] != "visits"]}.items():
        cohort = Cohort.from_events(kept)
        labels = pd.DataFrame({BLEED: cohort.patients.isin(onsets.index).astype(int)}, cohort.patients)
        parts = {0: [], N_DATES: []}
        for seed in range(n_draws):
            model, dated = fitted(cohort, labels, seed), onsets.sample(N_DATES, random_state=seed)
            for n_dates, dates in ((0, None), (N_DATES, dated.reset_index())):
                parts[n_dates].append(judged(model.predict_onset(cohort, dates=dates), onsets.drop(dated.index)))
        for n_dates, cases in ((n_dates, pd.concat(each)) for n_dates, each in parts.items()):
            errors = (f"{average(cases['error']):,.0f}" for average in (np.mean, np.median))
            row(name, n_dates, *errors, f"{cases['covered'].mean():.1%}", f"{cases['width'].median():,.0f}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    (choice,) = sys.argv[1:] or ["10"]
    if choice == "gibleed":
        gibleed(Path(os.environ["PHENOMIX_TEST_DATA"], "omop_gibleed"))
    else:
        simulations(int(choice))
