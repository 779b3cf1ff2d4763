"""How near the fitted prevalence and probabilities come to the truth, under each way of drawing charts.

The simulated cohorts have one condition each, from 0.3% to 70%. SS3M gets few sweeps, which hardly changes a score.
"""

import logging

import click
import numpy as np
import pandas as pd
from common import heading, row
from splits import pick, review, small_splits

from phenomix import Phenotyper
from phenomix.models import tfidf
from phenomix.simulate.silver import simulate_silver
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit

REAL = ("eicu", "ohsumed", "vaers", "mtsamples")
PREVALENCES = (0.003, 0.03, 0.1, 0.3, 0.5, 0.7)


@click.group(help=__doc__)
def main():
    logging.disable(logging.WARNING)


def draws(default):
    return click.option("--draws", default=default, show_default=True, help="Draws of labels.")


def quick(**settings):
    return Phenotyper(n_sweeps=10, n_jobs=1, warm_start=True, **{"encoder": "none"} | settings)


def simulated(prevalence):
    size = 20_000 if prevalence < 0.01 else 5000
    (train, seeds, labels), (test, _, truth) = (simulate_silver("sparse", prevalence, size, seed) for seed in (0, 1))
    return BenchmarkSplit(train, labels.astype(float), test, truth.astype(float)), seeds


def outcome(model, split):
    """By condition: the fitted prevalence beside the true one."""
    fitted = model.prevalence_.assign(truth=split.labels.mean())
    covered = (fitted["lower"] <= fitted["truth"]) & (fitted["truth"] <= fitted["upper"])
    return fitted.assign(covered=covered, factor=np.exp(np.abs(np.log(fitted["prevalence"] / fitted["truth"]))))


@main.command()
@draws(5)
def random(draws):
    """Random labels whose design is not stated. The error is the mean absolute one, over the sample proportion's."""
    heading("Cohort", "Labels", "Estimates", "Taken as random", "Error", "Covered")
    groups = {"simulated": [simulated(prevalence)[0] for prevalence in PREVALENCES]}
    for name, splits in (groups | {name: [split] for name, split in small_splits("validation", REAL)}).items():
        models = [quick(n_phenotypes=4 if name == "simulated" else None) for _ in splits]
        for n in (n for n in (40, 200, 800, 4000) if n < len(splits[0].labels)):
            parts = []
            for model, split in zip(models, splits, strict=True):
                for seed in range(draws * (3 if name == "simulated" else 1) // (1 if n <= 200 else 3)):
                    labels = split.labels.sample(n, random_state=seed)
                    parts.append(outcome(model.fit(split.train, labels), split).assign(proportion=labels.mean()))
            table = pd.concat(parts)
            error = (table["prevalence"] - table["truth"]).abs().mean() / (
                table["proportion"] - table["truth"]
            ).abs().mean()
            row(
                name,
                n,
                len(table),
                f"{(table['basis'] == 'random sample').mean():.1%}",
                f"{error:.2f}",
                f"{table['covered'].mean():.0%}",
            )


@main.command("case-control")
@draws(3)
def case_control(draws):
    """20 cases and 20 controls of each condition, stated as such."""
    heading("Cohort", "AUROC", "ECE", "Brier skill", "Median factor off", "Covered")
    splits = {f"simulated, {prevalence:.1%}": simulated(prevalence)[0] for prevalence in PREVALENCES}
    for name, split in (splits | dict(small_splits("test", REAL))).items():
        model, results, parts = quick(sampling="case-control", n_phenotypes=4 if name in splits else None), [], []
        for seed in range(draws * (3 if name in splits else 1)):
            scores = model.fit(split.train, pick(split.labels, 20, 20, seed)).predict_proba(split.test)
            errors = split.calibration(scores)
            results.append([split.accuracy(scores)[0, 0], errors["ECE"], errors["Brier skill"]])
            parts.append(outcome(model, split))
        table = pd.concat(parts)
        row(
            name,
            *(f"{value:.3f}" for value in np.mean(results, axis=0)),
            f"{table['factor'].median():.2f}",
            f"{table['covered'].mean():.0%}",
        )


def plausible_seeds(split, condition):
    """The best and the third best token by F1 on the training labels, standing in for what a clinician would know."""
    vocabulary = split.train.vocabulary()
    presence, cases = tfidf.presence(split.train.matrix(vocabulary)), split.labels[condition].fillna(0).to_numpy()
    f1 = presence.T @ cases / (presence.sum(axis=0) + cases.sum()) * ~vocabulary["rare"].to_numpy(bool)
    return vocabulary.iloc[np.argsort(-f1)[[0, 2]]][["token", "source"]].assign(condition=condition)


@main.command()
@draws(5)
@click.option("--conditions", default=10, show_default=True, help="Of each real cohort, evenly from common to rare.")
def loop(draws, conditions):
    """Two seeds, then three rounds of 20 charts from `next-charts`, with a fit for each condition."""
    heading("Cohort", "Fits", "Median factor off", "Within 1.5 times", "Covered")
    groups = {"simulated": [(*simulated(prevalence), range(draws)) for prevalence in PREVALENCES]}
    for name, split in small_splits("validation", REAL):
        chosen = split.labels.columns[np.linspace(0, split.labels.shape[1] - 1, conditions).astype(int)]
        groups[name] = [
            (split._replace(labels=split.labels[[each]]), plausible_seeds(split, each), [0]) for each in chosen
        ]
    for name, studies in groups.items():
        model, parts = quick(n_phenotypes=4 if name == "simulated" else 20), []
        for split, seeds, random_states in studies:
            for seed in random_states:
                review(model, split.train, split.labels, seeds, seed=seed)
                parts.append(outcome(model, split))
        table = pd.concat(parts)
        row(
            name,
            len(table),
            f"{table['factor'].median():.2f}",
            f"{(table['factor'] <= 1.5).mean():.0%}",
            f"{table['covered'].mean():.0%}",
        )


if __name__ == "__main__":
    main()
