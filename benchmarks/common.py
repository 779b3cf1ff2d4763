"""What the benchmarks share: a clock, a simulated hospital, and Markdown tables."""

import os
import subprocess
import sys
import time
from pathlib import Path

from phenomix.simulate.hospital import simulate_hospital
from phenomix.sources.prepare import prepare


def timed(action):
    """Its seconds and its result."""
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result


def seconds(action):
    return timed(action)[0]


def process(*arguments, cwd=None):
    """Seconds and peak gigabytes of a fresh Python process."""
    # A child's peak is never less than its parent's, so a small process starts it.
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    result = subprocess.run(line, cwd=cwd, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    taken, peak = map(float, result.stdout.split())
    return taken, peak / 1e9 * (1 if sys.platform == "darwin" else 1024)


def command(*arguments, cwd=None):
    return process("-m", "phenomix", *arguments, cwd=cwd)


def hospital(folder, n_patients, tokens_per_patient, seed=0):
    """A simulated hospital's events, labels and split, in `folder`."""
    simulate_hospital(Path(folder, "raw"), n_patients, seed, tokens_per_patient)
    prepare(Path(folder, "raw"), "mimic3", folder, paper=True)
    return Path(folder)


def real_cohorts():
    """The folders of the cohorts under PHENOMIX_TEST_DATA, if it is set."""
    data = os.environ.get("PHENOMIX_TEST_DATA")
    return sorted(Path(data, "cohorts").iterdir()) if data else []


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
