"""How soon does each program reach the maximum likelihood of three classes on `election`? Prints a Markdown table.

    PHENOMIX_TEST_DATA=DIR uv run --with stepmix python benchmarks/latent_class_maximum.py

poLCA runs if Rscript finds it. Times are CPU seconds on one thread, from the table in memory. Ours are of the whole
fit, with its intervals and checks. The peers get ten random starts each, and
poLCA leaves out its standard errors.
"""

import logging
import shutil
import subprocess
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import heading, row
from threadpoolctl import threadpool_limits

from phenomix import LatentClassModel
from phenomix.cli.options import FOLDER

MAXIMUM, N_CLASSES, N_STARTS = -16714.66, 3, 10
POLCA = """
suppressMessages(library(poLCA)); set.seed({seed}); items <- read.csv(file("stdin"))
formula <- as.formula(paste0("cbind(", paste(names(items), collapse = ","), ") ~ 1"))
taken <- system.time(fit <- poLCA(formula, items, {classes}, nrep = {starts}, verbose = FALSE, calc.se = FALSE))
cat(format(fit$llik, nsmall = 4), taken[["user.self"]] + taken[["sys.self"]])
"""


def ours(items, seed):
    start = time.process_time()
    model = LatentClassModel(indicators=list(items), n_classes=N_CLASSES, method="mle", random_state=seed).fit(items)
    return model.log_likelihood_, time.process_time() - start


def stepmix(items, seed):
    from stepmix.stepmix import StepMix

    start = time.process_time()
    model = StepMix(N_CLASSES, measurement="categorical", n_init=N_STARTS, random_state=seed, progress_bar=0)
    model.fit(items - 1)
    return model.score(items - 1) * len(items), time.process_time() - start


def polca(items, seed):
    script = POLCA.format(seed=seed, classes=N_CLASSES, starts=N_STARTS)
    run = subprocess.run(["Rscript", "-e", script], input=items.to_csv(index=False), capture_output=True, text=True)
    return tuple(map(float, run.stdout.split())) if run.returncode == 0 else (np.nan, np.nan)


@click.command(help=__doc__)
@click.option("--data", type=FOLDER, envvar="PHENOMIX_TEST_DATA", required=True, help="Holds latent_class/.")
@click.option("--seeds", type=click.IntRange(min=1), default=5, show_default=True)
def main(data: Path, seeds: int) -> None:
    logging.disable()
    items = pd.read_csv(data / "latent_class/election.csv").iloc[:, :12].dropna().astype(int)
    programs = {"phenomix": ours, "StepMix": stepmix} | ({"poLCA": polca} if shutil.which("Rscript") else {})
    with threadpool_limits(1):
        runs = {name: np.array([fit(items, seed) for seed in range(seeds)]) for name, fit in programs.items()}
    heading("Program", "Seeds that reach the maximum", "CPU s", "Times ours")
    for name, results in runs.items():
        reached, seconds = np.sum(results[:, 0] > MAXIMUM - 0.01), float(np.median(results[:, 1]))
        row(name, f"{reached} of {seeds}", seconds, seconds / float(np.median(runs["phenomix"][:, 1])))


if __name__ == "__main__":
    main()
