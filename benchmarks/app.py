"""The review app: what its first screen holds, and how soon a chart shows in Chromium.

    python benchmarks/app.py screen
    python benchmarks/app.py latency [PATIENTS]

Both need the cohorts under PHENOMIX_TEST_DATA.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import heading, real_cohorts, row

from phenomix import Cohort, Phenotyper
from phenomix.app.display import Display
from phenomix.app.store import Store
from phenomix.charts.evidence import SHORT_RECORD, Highlighter, keywords_of, relative_weights
from phenomix.charts.record import Records
from phenomix.records.labels import read_labels
from phenomix.text.names import alternatives

N_CONDITIONS, N_CASES, N_LABELS = 20, 25, 60
CONDITION = "hypertension"
N_LONG, LONG_NOTES = 8, 2000
PACE = 1.0  # Seconds that the simulated reviewer takes over a chart.
# From the key to the first frame that shows the next chart, on the browser's own clock.
TIMED_KEY = """key => new Promise(done => {
    const began = performance.now();
    const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
    new MutationObserver(painted).observe(document.documentElement, {childList: true});
    document.querySelector("main").dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
})"""


def cohort_folder(name):
    return next(folder for folder in real_cohorts() if folder.name == name)


def screen():
    """Long records of cases. A sentence names the condition if it has the name, or one thing that the name lists."""
    heading("Cohort", "Labels", "Records", "Largest share", "Median share", "Name it", "Shown", "Shown uncut")
    for name in ("mtsamples", "vaers"):
        cohort = Cohort.from_events(cohort_folder(name) / "events.parquet")
        texts = pd.read_parquet(cohort_folder(name) / "events.parquet").set_index("patient_id")["text"]
        truth = read_labels(cohort_folder(name) / "labels.csv")
        truth = truth[truth.sum().nlargest(N_CONDITIONS).index]
        records, long = Records(cohort), truth[texts.str.split().str.len()[truth.index] > SHORT_RECORD]
        for labels in (None, truth.sample(N_LABELS, random_state=0)):
            model, found = Phenotyper(n_jobs=1).fit(cohort, labels, conditions=list(truth)), []
            for condition in truth:
                highlight = Highlighter(
                    model.reader_, keywords_of(condition), weights=relative_weights(model, condition)
                )
                naming = re.compile(rf"(?i)\b(?:{'|'.join(alternatives(condition) or [condition])})\b")
                for patient in long.index[long[condition] == 1][:N_CASES]:
                    text, excerpts = texts[patient], highlight(records[patient]).excerpts()
                    shown = [text[own.start : own.end] for own in excerpts]
                    cuts = [
                        any(own.clipped) for own, words in zip(excerpts, shown, strict=True) if naming.search(words)
                    ]
                    share = len(" ".join(shown).split()) / len(text.split())
                    found.append((share, bool(naming.search(text)), bool(cuts), not all(cuts)))
            share, names, is_shown, uncut = map(np.array, zip(*found, strict=True))
            figures = share.max(), np.median(share), names.sum(), is_shown[names].mean(), uncut[names].mean()
            row(name, 0 if labels is None else N_LABELS, len(found), *figures)


def large_cohort(n_patients):
    """Two notes of ten real sentences and 20 made-up codes each. The first few have LONG_NOTES notes of twice that."""
    rng, notes = np.random.default_rng(0), pd.read_parquet(cohort_folder("mtsamples") / "events.parquet")["text"]
    sentences = np.array([part for note in notes for part in re.split(r"(?<=\.)\s+", note)], object)
    owners = np.r_[np.repeat(np.arange(N_LONG), LONG_NOTES), np.repeat(np.arange(N_LONG, n_patients), 2)]
    starts = rng.integers(len(sentences) - 20, size=len(owners))
    texts = [
        " ".join(sentences[at : at + 10 + 10 * (owner < N_LONG)]) for at, owner in zip(starts, owners, strict=True)
    ]
    coded = np.repeat(np.arange(n_patients), 20)
    codes = np.char.add("code ", (rng.zipf(1.3, len(coded)) % 3000).astype(str))
    parts = [
        pd.DataFrame({"patient_id": owners, "source": "notes", "text": texts}),
        pd.DataFrame({"patient_id": coded, "source": "diagnoses", "token": codes}),
    ]
    events = pd.concat(parts).sort_values("patient_id", kind="stable")
    days = np.datetime64("2015-01-01") + rng.integers(3000, size=len(events))
    return events.assign(patient_id=events["patient_id"].astype(str).str.zfill(7), time=days)


def latency(n_patients=100_000, n_charts=80):
    """A refit is under way throughout, since one takes longer than a chart does."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        events, folder = large_cohort(int(n_patients)), Path(scratch, "study")
        events.to_parquet(Path(scratch, "events.parquet"), index=False)
        cases = set(events.loc[events["text"].str.contains(CONDITION, na=False), "patient_id"])
        long = list(events["patient_id"].unique()[:N_LONG])
        records = Records(Cohort.from_events(events[events["patient_id"] == long[0]]))
        began = time.process_time()
        Display(Highlighter(records.cohort.reader, [CONDITION, "pain"])(records[long[0]]))
        print(f"Preparing a record of {LONG_NOTES:,} notes takes {time.process_time() - began:.2f} CPU seconds.")

        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        line = ["review", f"{scratch}/events.parquet", "--condition", CONDITION, "-o", folder, "--no-browser"]
        began, times = time.perf_counter(), {"ordinary": [], "long": []}
        with subprocess.Popen([sys.executable, "-m", "phenomix", *line], stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().strip())
                print(f"The first chart showed after {time.perf_counter() - began:.0f} s.")
                process = psutil.Process(server.pid)
                loading = sum(process.cpu_times()[:2])
                store, waiting = Store(folder / "study.sqlite"), list(long)
                for number in range(n_charts):
                    if number % (n_charts // N_LONG) == 0:  # As the model's pick for the chart after next.
                        put_second(store, waiting.pop(), page)
                    time.sleep(PACE)
                    taken = page.evaluate(TIMED_KEY, "y" if page.inner_text("#patient") in cases else "n")
                    times["long" if page.inner_text("#patient") in long else "ordinary"].append(taken)
                print(f"The server took {loading:.0f} CPU seconds to start.")
                print(f"{store.last_fit()[0] or 0} fits ended. Load: {os.getloadavg()[0]:.1f}, {os.cpu_count()} cores.")
            finally:
                server.terminate()
    heading("Record", "Charts", "Median (ms)", "95th percentile (ms)")
    for kind, own in times.items():
        row(kind, len(own), *np.percentile(own, [50, 95]).round().astype(int))


def put_second(store, patient, page):
    with store.transaction():
        store.run("DELETE FROM queue WHERE patient_id = ?", patient)
        [(lowest,)] = store.run("SELECT coalesce(min(place), 0) FROM queue")
        store.run("UPDATE queue SET place = place - 2 WHERE place = ?", lowest)
        store.insert("queue", place=lowest - 1, patient_id=patient, design="by-score")
    page.reload()  # The server looks ahead whenever it shows a chart.


if __name__ == "__main__":
    {"screen": screen, "latency": latency}[sys.argv[1]](*sys.argv[2:])
