"""Phenotyper with seeds and no labels, beside PheNorm, MAP, sureLDA and KOMAP. Each part prints a Markdown table.

The peers run if their R packages are installed. Every method scores the patients that it was fitted to, as the peers
must. Phenotyper runs without its text encoder, so that it has nothing that they lack.
"""

import logging
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import heading, row
from silver_peers import PEERS, installed_peers, run_peer
from sklearn.metrics import roc_auc_score

from phenomix import Cohort, Phenotyper
from phenomix.records.labels import read_labels, read_seeds
from phenomix.records.seeds import match_seeds
from phenomix.simulate.silver import KINDS, simulate_phenome, simulate_silver

UTILISATION = ["utilisation", "visits"]  # The sources that the peers are told count a patient's care.
N_ABSTRACTS = 6000
BATCH = 10_000  # Patients scored at a time.
SIZES = {0.005: 4000, 0.1: 1000, 0.65: 1000}  # Patients for each simulated prevalence. PheNorm is slow on more.

data_option = click.option(
    "--data", type=click.Path(exists=True, path_type=Path), envvar="PHENOMIX_TEST_DATA", required=True
)


@click.group(help=__doc__)
@click.option("--peer", "peers", type=click.Choice(PEERS), multiple=True, help="Run only these. May be repeated.")
@click.option("--cache", type=click.Path(path_type=Path), help="A folder that keeps the peers' scores between runs.")
@click.pass_context
def main(context, peers, cache):
    logging.disable(logging.WARNING)
    context.obj = Comparison(peers or installed_peers(), cache)


class Comparison:
    def __init__(self, peers, cache):
        self.peers, self.cache = peers, cache

    def heading(self):
        print("AUROC / Brier score / the median condition's mean probability over its prevalence.")
        heading("Data", "Seed count", *self.peers, "Phenotyper", "Intervals that cover")

    def row(self, name, cohort, seeds, labels):
        vocabulary = cohort.vocabulary()
        matches = match_seeds(read_seeds(seeds), cohort, vocabulary)
        counts, seed_matrix = cohort.matrix(vocabulary), matches.matrix.toarray()
        truth = labels.reindex(cohort.patients)[matches.conditions].astype(float)
        peers = [self.run(name, peer, counts, seed_matrix, utilisation_token(vocabulary))[0] for peer in self.peers]

        model = Phenotyper(encoder="none", n_jobs=1).fit(cohort, seeds=seeds)
        ours, interval = model.predict_proba(cohort)[truth.columns].to_numpy(), model.prevalence_.loc[truth.columns]
        covered = truth.mean().between(interval["lower"], interval["upper"])
        cells = [summary(truth.to_numpy(), scores) for scores in [*peers, ours]]
        row(name, summary(truth.to_numpy(), counts @ seed_matrix)[:5], *cells, f"{covered.sum()} of {len(covered)}")

    def run(self, name, peer, *arguments):
        """A peer's probabilities and CPU seconds."""
        if self.cache is None:
            return run_peer(peer, *arguments)
        self.cache.mkdir(parents=True, exist_ok=True)
        path = self.cache / f"{name}.{peer}.npz"
        if not path.exists():
            np.savez(path, *run_peer(peer, *arguments))
        return tuple(np.load(path).values())


def utilisation_token(vocabulary):
    return next(iter(np.flatnonzero(vocabulary["source"].isin(UTILISATION))), None)


def summary(truth, scores):
    """Means over the conditions that the method could fit."""
    figures = []
    for label, score in zip(truth.T, scores.T, strict=True):
        label, score = label[np.isfinite(label)], score[np.isfinite(label)]
        if np.isfinite(score).all():
            figures.append([roc_auc_score(label, score), np.mean((label - score) ** 2), score.mean() / label.mean()])
    if not figures:
        return "fails"
    areas, briers, ratios = np.transpose(figures)
    failed = f" ({truth.shape[1] - len(figures)} fail)" if len(figures) < truth.shape[1] else ""
    return f"{areas.mean():.3f} / {briers.mean():.3f} / {np.median(ratios):.2f}{failed}"


@main.command()
@data_option
@click.pass_obj
def examples(comparison, data):
    """KOMAP's and sureLDA's own example data."""
    comparison.heading()
    for name in ("komap", "surelda"):
        folder = data / "silver" / name
        cohort = Cohort.from_events(folder / "events.parquet")
        comparison.row(name, cohort, folder / "seeds.csv", read_labels(folder / "labels.csv"))


@main.command()
@data_option
@click.pass_obj
def ohsumed(comparison, data):
    """Abstracts from ohsumed's test split."""
    comparison.heading()
    folder = data / "cohorts" / "ohsumed"
    split = pd.read_csv(folder / "split.csv", dtype=str).set_index("patient_id").iloc[:, 0]
    chosen = split[split == "test"].sample(N_ABSTRACTS, random_state=0).index
    cohort = Cohort.from_events(folder / "events.parquet").select(chosen)
    seeds = Path(__file__).with_name("ohsumed_seeds.csv")
    comparison.row("ohsumed", cohort, seeds, read_labels(folder / "labels.csv"))


@main.command()
@click.option("--seed", default=2, show_default=True, help="The defaults were chosen with seed 1.")
@click.pass_obj
def simulated(comparison, seed):
    """Dense and sparse counts, from rare to common."""
    comparison.heading()
    for kind in KINDS:
        for prevalence, n_patients in SIZES.items():
            name = f"{kind}, {prevalence:.1%}" + (f", seed {seed}" if seed != 2 else "")
            comparison.row(name, *simulate_silver(kind, prevalence, n_patients, seed))


@main.command()
@click.option("--patients", default=1_000_000, show_default=True)
@click.option("--conditions", default=1800, show_default=True)
@click.option("--sample", default=4, show_default=True, help="The conditions that each peer is timed on.")
@click.pass_obj
def speed(comparison, patients, conditions, sample):
    """Conditions fitted and scored a CPU second, in a simulated phenome."""
    cohort, seeds, labels = simulate_phenome(patients, conditions)
    names = list(labels.columns[:sample])
    truth = labels[names].to_numpy(float)

    began = time.process_time()
    model = Phenotyper(encoder="none", n_jobs=1).fit(cohort, seeds=seeds)
    for start in range(0, patients, BATCH):
        model.predict_proba(cohort.select(cohort.patients[start : start + BATCH]))
    ours = conditions / (time.process_time() - began)
    heading("Method", "Conditions a CPU second", "Ours over this", "AUROC / Brier score / level on the sample")
    row("Phenotyper", ours, 1, summary(truth, model.predict_proba(cohort, names).to_numpy()))

    vocabulary = cohort.vocabulary()
    seed_matrix = match_seeds(read_seeds(seeds[seeds["condition"].isin(names)]), cohort, vocabulary).matrix.toarray()
    arguments = cohort.matrix(vocabulary), seed_matrix, utilisation_token(vocabulary)
    for peer in (peer for peer in comparison.peers if peer.startswith(("PheNorm", "MAP"))):
        scores, seconds = comparison.run(f"phenome of {patients} by {conditions}, {sample}", peer, *arguments)
        row(peer, float(sample / seconds), float(ours * seconds / sample), summary(truth, scores))


if __name__ == "__main__":
    main()
