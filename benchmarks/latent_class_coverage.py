"""Do the latent class model's default 95% intervals cover the truth, on simulated cohorts of every kind?

It measures accuracy, not speed, and takes about 7 CPU minutes.

uv run python benchmarks/latent_class_coverage.py [--cohorts 200] [--first-seed 1000] [--compare 25]
"""

import logging
import time

import click
import pandas as pd
from latent_class_cohorts import varied

from phenomix import InputError, LatentClassModel

KEY = ["quantity", "variable"]


def measure(seed: int, compare: bool) -> pd.DataFrame:
    """A row for each true value. A refusal leaves the intervals blank, so that it counts as a miss."""
    cohort = varied(seed)
    rows = pd.Series(cohort.truth, name="truth").rename_axis(KEY).to_frame()
    start = time.process_time()
    try:
        model = LatentClassModel(**cohort.columns).fit(cohort.table)
    except InputError:
        return rows.assign(seed=seed, strong=cohort.strong, method="refused").reset_index()
    rows = rows.assign(seed=seed, strong=cohort.strong, method=model.method_, seconds=time.process_time() - start)
    rows = rows.join(model.summary_.set_index(KEY)[["mean", "lower", "upper"]])
    rows["swapped"] = model.predict_proba(cohort.table).corr(cohort.table["true_class"]) < 0
    rows["flagged"] = ", ".join(model.checks_.query("not passed")["check"].unique())
    if compare:
        longer = LatentClassModel(**cohort.columns, method="hmc", n_draws=12_000, random_state=1).fit(cohort.table)
        rows["hmc_width"] = longer.summary_.set_index(KEY).eval("upper - lower")
    return rows.reset_index()


def show(results: pd.DataFrame) -> None:
    results["covered"] = results.eval("lower <= truth <= upper")
    by_evidence = results.groupby(["quantity", "strong"])["covered"].mean().unstack()
    table = results.groupby("quantity")["covered"].agg(intervals="size", coverage="mean")
    table = table.join(by_evidence.rename(columns={True: "strong", False: "weak"}))
    print(table.reset_index().to_markdown(index=False, floatfmt=".3f"))
    cohorts = results.groupby("seed").first()
    print(f"\nScores correlate negatively with the truth in {cohorts['swapped'].sum()} of {len(cohorts)} cohorts.\n")
    print(cohorts.groupby("method")["seconds"].agg(["size", "median", "max"]).to_markdown(floatfmt=".2f"), "\n")
    print(
        cohorts["flagged"]
        .replace("", "none")
        .str.get_dummies(", ")
        .sum()
        .rename("cohorts that failed this check")
        .to_markdown(),
        "\n",
    )
    if "hmc_width" in results:
        compared = results.dropna(subset="hmc_width").eval("ratio = (upper - lower) / hmc_width")
        widths = compared.groupby("method").agg(
            cohorts=("seed", "nunique"),
            intervals=("ratio", "size"),
            narrowest=("ratio", "min"),
            median=("ratio", "median"),
            widest=("ratio", "max"),
            within_15_percent=("ratio", lambda ratio: ratio.between(0.85, 1.15).mean()),
        )
        print(widths.to_markdown(floatfmt=".3f"))


@click.command()
@click.option("--cohorts", default=200)
@click.option("--first-seed", default=1000)
@click.option("--compare", default=25, help="How many of the cohorts also get a long run of HMC.")
def main(cohorts: int, first_seed: int, compare: int) -> None:
    logging.disable()
    show(pd.concat([measure(first_seed + i, i < compare) for i in range(cohorts)], ignore_index=True))


if __name__ == "__main__":
    main()
