"""Draws the README's picture: heart failure in the simulated hospital, from two seeds and 60 random charts."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phenomix import Cohort, Phenotyper, explain
from phenomix.records.labels import read_labels
from phenomix.report.wordclouds import phenotype_cloud
from phenomix.simulate.hospital import simulate_hospital
from phenomix.sources.prepare import prepare

NAME, CASE, CONTROL = "heart failure", "#c0392b", "#8fa3b5"

with tempfile.TemporaryDirectory() as folder:
    simulate_hospital(f"{folder}/raw")
    prepare(f"{folder}/raw", "mimic3", folder)
    cohort = Cohort.from_events(f"{folder}/events.parquet")
    truth = read_labels(f"{folder}/labels.csv").filter(like=NAME).set_axis([NAME], axis=1)
read = truth.sample(60, random_state=0)
model = Phenotyper().fit(cohort, read, pd.DataFrame({"condition": NAME, "token": ["chf", "furosemide"]}))
scores, cases = model.predict_proba(cohort)[NAME].drop(read.index), truth[NAME].drop(read.index) == 1

figure = Figure((11, 3.4), layout="constrained")
cloud, spread, reasons = figure.subplots(1, 3, width_ratios=[2.4, 3, 2.2])
cloud.imshow(phenotype_cloud(model, NAME, 10).convert("RGB"))
cloud.set(title="Two seed words and 60 charts\ngive a phenotype,")
cloud.axis("off")
spread.hist([scores[cases], scores[~cases]], np.linspace(0, 1, 16), color=[CASE, CONTROL], label=["cases", "others"])
spread.set(
    title=f"a probability for {len(scores):,} unread patients,", xlabel=f"Probability of {NAME}", ylabel="Patients"
)
spread.legend(frameon=False)
patient = (scores[cases] - 0.9).abs().idxmin()
tokens = explain(model, cohort, patient, top=4).dropna(subset="source")[::-1]
reasons.barh(tokens["token"], tokens["contribution"], color=np.where(tokens["contribution"] > 0, CASE, CONTROL))
reasons.set(title="and the reasons for each", xlabel=f"Log-odds, for a patient at {scores[patient]:.2f}")
for axes in (spread, reasons):
    axes.spines[["top", "right"]].set_visible(False)
figure.supxlabel("Simulated hospital", fontsize="small", color="grey", x=0.01, ha="left")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
