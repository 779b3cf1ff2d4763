"""A small made-up clinic, and `phenomix review` as a process."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd

CONDITION = "heart failure"
MARKUP = "<script>window.ran = 1</script> <img src=x onerror='window.ran = 1'> <b>bold</b> &amp; more."
ROUTINE = [
    "The patient came to the clinic for a planned visit and was seen without delay.",
    "Weight and blood pressure were written in the chart by the nurse this morning.",
    "We talked about diet, walking, sleep and the vaccines that are due this season.",
    "The skin is warm and dry, the pupils are equal, and the abdomen is soft.",
    "She lives with her daughter and still does the shopping and the cooking herself.",
    "Hearing and sight are the same as last year, and the teeth are in good repair.",
    "The list of medicines was checked against the pharmacy's and renewed for a year.",
    "We will meet again in six months, or sooner if anything new should come up.",
]
OF_CASES = {"She has heart failure.": 0.8, "There is edema of both ankles.": 0.7, "He reports orthopnea.": 0.6}
OF_CONTROLS = {"No heart failure.": 0.3, "Her mother had heart failure.": 0.2, "There is edema of one ankle.": 0.1}


def clinic(n=120):
    """Dated notes and drugs, and who is a case."""
    rng, rows = np.random.default_rng(0), []
    truth = pd.Series(rng.random(n) < 0.35, [f"P{number:04}" for number in range(n)])
    for patient, is_case in truth.items():
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 1200, 3)), "D")
        for day in days:
            signs = [words for words, chance in (OF_CASES if is_case else OF_CONTROLS).items() if rng.random() < chance]
            text = " ".join(rng.permutation([*rng.choice(ROUTINE, 6, replace=False), *signs]))
            rows.append((patient, "notes", day, None, f"{text} {MARKUP}"))
            drug = "furosemide" if rng.random() < (0.7 if is_case else 0.05) else rng.choice(["aspirin", "statin"])
            rows.append((patient, "medications", day, drug, None))
    return pd.DataFrame(rows, columns=["patient_id", "source", "time", "token", "text"]), truth


@contextmanager
def running(events, folder, *options):
    """The process, with its `address`. It is killed at the end, and its messages are in `folder`.log."""
    line = [sys.executable, "-m", "phenomix", "review", events, "--condition", CONDITION, "-o", folder, "--no-browser"]
    with (
        folder.with_suffix(".log").open("a") as log,
        subprocess.Popen([*line, "--threads", "1", *options], stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            process.address = process.stdout.readline().strip()
            assert process.address, folder.with_suffix(".log").read_text()
            yield process
        finally:
            process.kill()
