"""What makes a command start quickly. Most of the time to score one patient goes on importing libraries."""

import atexit
import gc
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

# New objects between two searches for cyclic garbage. Importing pandas and SciPy makes a few hundred thousand that all
# stay, and at Python's 700 the searches take a sixth of the time to score one patient.
GC_THRESHOLD = 50_000
# SciPy touches every attribute of NumPy, which imports these. They take 40 ms, and no command needs them.
UNUSED_IN_NUMPY = ("f2py", "testing")


def collect_garbage_seldom() -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Nor need those objects be searched once more at the end.


def import_numpy() -> None:
    """With its unused parts left to load if they are ever used."""
    import numpy

    for name in UNUSED_IN_NUMPY:
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            module = sys.modules[spec.name] = module_from_spec(spec)
            LazyLoader(spec.loader).exec_module(module)
            setattr(numpy, name, module)
