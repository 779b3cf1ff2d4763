"""What makes a command start quickly. Most of the time to score one patient goes on importing libraries."""

import atexit
import gc

# New objects between two searches for cyclic garbage. Importing pandas and SciPy makes a few hundred thousand that all
# stay, and at Python's 700 the searches take a sixth of the time to score one patient.
GC_THRESHOLD = 50_000


def collect_garbage_seldom() -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Nor need those objects be searched once more at the end.
