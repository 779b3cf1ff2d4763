"""vb and hmc against Stan's NUTS, side by side on the reference cohort and model. Prints a Markdown table.

    PHENOMIX_TEST_DATA=DIR uv run python benchmarks/latent_class_peers.py

Every time is CPU time on one thread. Ours runs from the table in memory to the summary, with the search for modes and
the checks of fit. Stan's leaves out its compilation and its start values, and counts its warm-up.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from phenomix.cli.options import FOLDER
from phenomix.simulate.latent_class import OPTUM_COLUMNS
from phenomix.study.poster.comparison import timed_fit
from phenomix.study.poster.comparison_cohort import reference_model

KEY = ["quantity", "variable"]


def reference_names() -> dict[str, tuple[str, str]]:
    """From the names in reference_posterior.csv to the summary's quantity and variable."""
    covariates = OPTUM_COLUMNS["covariates"]
    names = {f"bD.{i}": ("covariate_effect", name) for i, name in enumerate(covariates, 1)}
    for j, lab in enumerate(OPTUM_COLUMNS["biomarkers"], 1):
        effects = [("availability_effect", f"{lab}:{name}") for name in covariates]
        availability = [("availability_log_odds", lab), *effects, ("availability_log_odds_ratio", lab)]
        names |= {f"bR{j}.{i}": key for i, key in enumerate(availability, 1)}
        names |= {f"y0.{j}": ("control_mean", lab), f"y1.{j}": ("shift", lab), f"sigma.{j}": ("control_sd", lab)}
    for k, code in enumerate(OPTUM_COLUMNS["indicators"], 1):
        names |= {f"w0.{k}": ("control_log_odds", code), f"w1.{k}": ("log_odds_ratio", code)}
        names |= {f"sens.{code}": ("sensitivity", code), f"spec.{code}": ("specificity", code)}
    return names


def measure(summary: pd.DataFrame, seconds: float, reference: pd.DataFrame) -> dict[str, float]:
    """The worst case over all of the reference's quantities."""
    found = summary.set_index(KEY).loc[reference.index]
    width = (found["upper"] - found["lower"]) / (reference["q97.5"] - reference["q2.5"])
    return {
        "seconds": seconds,
        "error": ((found["mean"] - reference["mean"]).abs() / reference["sd"]).max(),
        "narrowest": width.min(),
        "widest": width.max(),
        "rate": found["ess"].min() / seconds if "ess" in found else np.nan,
    }


@click.command(help=__doc__)
@click.option("--peers", type=FOLDER, default=".peers", show_default=True, help="Made from envs/peers.yaml.")
@click.option("--data", type=FOLDER, envvar="PHENOMIX_TEST_DATA", required=True, help="Holds latent_class/.")
@click.option("--seeds", type=click.IntRange(min=1), default=5, show_default=True, help="Runs of vb and of hmc.")
@click.option("--stan-seeds", type=click.IntRange(min=1), default=1, show_default=True, help="Runs of Stan.")
def main(peers: Path, data: Path, seeds: int, stan_seeds: int) -> None:
    table = pd.read_csv(data / "latent_class/reference_cohort.csv.gz")
    reference = pd.read_csv(data / "latent_class/reference_posterior.csv")
    reference.index = pd.MultiIndex.from_tuples(reference["parameter"].map(reference_names()), names=KEY)

    runs = []
    with threadpool_limits(1):
        for method, n_runs in {"stan_nuts": stan_seeds, "vb": seeds, "hmc": seeds}.items():
            for seed in range(n_runs):
                model = reference_model(seed)
                seconds = timed_fit(model, method, table, None, peers)
                runs.append({"method": method, **measure(model.summary_, seconds, reference)})
                click.echo(f"Seed {seed}, fitted by {model.method_}: {runs[-1]}", err=True)
    # Times and rates are medians over the seeds; errors and widths are the worst of any seed.
    how = {"seconds": "median", "error": "max", "narrowest": "min", "widest": "max", "rate": "median"}
    rows = pd.DataFrame(runs).groupby("method", sort=False).agg(how)
    peer = rows.loc["stan_nuts"]

    print("| Method | CPU s | Stan's time / this | Worst error (SDs) | Widths | Effective draws / s | Times Stan's |")
    print("|---|---|---|---|---|---|---|")
    for row in rows.itertuples():
        rates = "| | |" if row.Index == "vb" else f"| {row.rate:,.1f} | {row.rate / peer.rate:.0f} |"
        print(
            f"| {row.Index} | {row.seconds:.3g} | {peer.seconds / row.seconds:.0f} | {row.error:.2f} "
            f"| {row.narrowest:.2f} to {row.widest:.2f} {rates}"
        )


if __name__ == "__main__":
    main()
