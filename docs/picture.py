"""Takes the README's picture: the review app on simulated records, with 40 earlier labels. It needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

DEFINITION = "A clinician's diagnosis of heart failure, with any ejection fraction. A raised BNP alone is not enough."
CAPTION = "Simulated records: no real patient is shown."
# A model wrote these sentences. Each has its chance in a note or on a day, without heart failure and with it.
SENTENCES = {
    "Admitted with acute on chronic heart failure and diuresed four litres.": (0, 0.1),
    "Echo today shows a reduced ejection fraction of 30%, in keeping with CHF.": (0, 0.1),
    "Reports orthopnea and now sleeps on three pillows.": (0.01, 0.25),
    "There is pitting edema to both knees.": (0.03, 0.25),
    "Denies orthopnea or chest pain.": (0.1, 0.08),
    "Her mother had heart failure in her seventies.": (0.04, 0.06),
    "No signs of heart failure on the radiograph.": (0.05, 0.01),
    "Lungs are clear on both sides.": (0.4, 0.08),
}
ROUTINE = [
    "Seen in the clinic for a planned visit, together with a relative.",
    "Weight and blood pressure were recorded by the nurse this morning.",
    "We talked about diet, walking, sleep and the vaccines that are due this season.",
    "The skin is warm and dry, the pupils are equal, and the abdomen is soft.",
    "The list of medicines was checked against the pharmacy's and renewed for a year.",
]
CODES = {
    ("medications", "furosemide"): (0.02, 0.4),
    ("medications", "carvedilol"): (0.02, 0.3),
    ("medications", "atorvastatin"): (0.3, 0.3),
    ("labs", "nt-probnp high"): (0.02, 0.25),
    ("labs", "glucose high"): (0.3, 0.3),
}


def simulate(is_case, rng):
    for patient, case in is_case.items():
        for day in pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 1800, 12), "D"):
            said = [words for words, chances in SENTENCES.items() if rng.random() < chances[case]]
            yield patient, "notes", day, None, " ".join(rng.permutation([*ROUTINE, *said]))
            for (source, token), chances in CODES.items():
                if rng.random() < chances[case]:
                    yield patient, source, day, token, None


rng = np.random.default_rng(0)
truth = pd.Series(rng.binomial(1, 0.3, 400), [f"SIM-{number:04}" for number in range(400)])
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    events = pd.DataFrame(simulate(truth, rng), columns=["patient_id", "source", "time", "token", "text"])
    events.to_parquet(f"{folder}/events.parquet")
    truth[:40].rename_axis("patient_id").rename("heart failure").to_csv(f"{folder}/earlier.csv")
    line = [sys.executable, "-m", "phenomix", "review", "events.parquet", "--condition", "heart failure", "-o", "study"]
    line += ["--labels", "earlier.csv", "--definition", DEFINITION, "--reviewer", "A. Reviewer", "--no-browser"]
    with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 700})
            page.goto(server.stdout.readline().strip())
            while page.locator("q").count() < 4 or not page.locator("q [data-context]").count():  # One that shows much.
                patient = page.inner_text("#patient")
                page.keyboard.press("y" if truth[patient] else "n")
                page.wait_for_selector(f"#patient:not(:text-is('{patient}'))")
            page.locator("#notice").evaluate("(own, text) => { own.textContent = text; own.hidden = false }", CAPTION)
            page.screenshot(path=Path(__file__).with_suffix(".png"))
        finally:
            server.terminate()
