"""Checks the settings, and names what every stage shares."""

import atexit
import math
import shlex
import sys
from contextlib import ExitStack

from snakemake.exceptions import WorkflowError

from phenomix.cli.job_server import job_server
from phenomix.io.errors import InputError
from phenomix.study import provenance, settings
from phenomix.study.fingerprint import code_hash

try:
    config.update(settings.checked(config, Path(workflow.basedir, "rules", "config.schema.yaml")))
except InputError as error:
    raise WorkflowError(str(error)) from None

PHENOMIX = f"{shlex.quote(sys.executable)} -m phenomix.cli.job"
OUT = f"results/{config['cohort']}"
PREPARED = f"{OUT}/data"
EVENTS, LABELS, SPLIT = (f"{PREPARED}/{name}" for name in ("events.parquet", "labels.csv", "split.csv"))

# Priorities, so that no core waits at the end: first what others wait for, then the long jobs, and last the figures.
FIRST, LONG, SHORT = 3, 2, 1


def code(*modules):
    """For `params`: makes a job rerun when these modules, or anything that they use, change."""
    return lambda wildcards: code_hash(*modules)


def memory(base_mb, per_input_mb=0):
    """An estimate from the size of a job's inputs, doubled at each retry."""
    return lambda wildcards, input, attempt: math.ceil(base_mb + per_input_mb * input.size_mb) * 2 ** (attempt - 1)


minutes = memory


def threads_by_size(wildcards, input):
    """A thread for every 10 MB of input. Below that, several jobs at once use the cores better."""
    # A dry run has no inputs yet. A real one asks again when the job is ready.
    size = sum(path.stat().st_size for path in map(Path, input) if path.exists())
    return min(1 + size // (10 << 20), config["max_threads"])


def start_job_server():
    """Saves each small job the time to import its libraries. A cluster's jobs must stay within their allocations."""
    if workflow.local_exec:
        until_exit = ExitStack()
        until_exit.enter_context(job_server())
        atexit.register(until_exit.close)


def record_provenance():
    done = [job for job in workflow.dag.jobs if workflow.dag.finished(job) or not workflow.dag.needrun(job)]
    provenance.record(done)
