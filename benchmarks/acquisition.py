"""40 charts from `next-charts`, starting from the name and the downloaded encoder, against random charts.

Each condition has a fit of its own for the picked charts. The random charts are read for all conditions at once.
"""

import logging

import click
import numpy as np
import pandas as pd
from common import heading, row
from splits import review, small_splits

from phenomix import Phenotyper


@click.command(help=__doc__)
@click.option("--conditions", default=8, show_default=True, help="Of each cohort, evenly from common to rare.")
@click.option("--only", multiple=True, default=["eicu", "ohsumed", "vaers", "mtsamples"], show_default=True)
def main(conditions, only):
    logging.disable(logging.WARNING)
    heading("AUPRC", "40 picked", "40 random", "200 random", "200 random, no encoder")
    for name, split in small_splits("test", only):
        chosen = split.labels.columns[np.linspace(0, split.labels.shape[1] - 1, conditions).astype(int)]
        model, picked = Phenotyper(n_sweeps=10, warm_start=True), []
        for condition in chosen:
            review(model, split.train, split.labels[[condition]], rounds=2)
            picked.append(model.predict_proba(split.test))
        areas = [split.accuracy(pd.concat(picked, axis="columns"))[1, 0]]
        for n, encoder in ((40, None), (200, None), (200, "none")):
            draws = (split.labels[chosen].sample(n, random_state=seed) for seed in range(3))
            fits = (model.set_params(encoder=encoder).fit(split.train, labels) for labels in draws)
            areas.append(np.mean([split.accuracy(fit.predict_proba(split.test))[1, 0] for fit in fits]))
        row(name, *(f"{area:.3f}" for area in areas))


if __name__ == "__main__":
    main()
