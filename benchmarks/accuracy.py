"""Phenotyper against two regressions that are fitted to the same labels. Each part prints a Markdown table.

Only `names` uses the text encoder, which the two regressions of the other parts would not have.
FOLDER has events.parquet, labels.csv and split.csv. With no arguments, this times fits of the real cohorts.
"""

from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import heading, real_cohorts, row, seconds
from name_baselines import KeywordRule, NameRegression
from splits import pick, reshapings, small_splits

from phenomix import SS3M, Phenotyper
from phenomix.study.ss3m.baselines import Baseline
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit
from phenomix.study.ss3m.labelled import draw_labels

RESAMPLES = 200
COLUMNS = ["AUROC", "over tf-idf (SE)", "over L1", "AUPRC", "over tf-idf", "over L1", "ECE", "Brier skill"]
COLUMNS += ["Factor off", "Ratio"]


@click.group(help=__doc__, invoke_without_command=True)
@click.pass_context
def main(context):
    if context.invoked_subcommand is None:
        heading("Cohort", "Labelled", "Phenotyper.fit on 2 threads, s")
        for folder in real_cohorts():
            split = BenchmarkSplit.read(folder, "validation")
            for percent in (1, 25, 100):
                fit = partial(Phenotyper(encoder="none", n_jobs=2).fit, split.train, draw_labels(split.labels, percent))
                row(folder.name, f"{percent}%", seconds(fit))


def part(function):
    for decorate in (
        click.option("--draws", default=5, show_default=True, help="Label draws to average."),
        click.option(
            "--split", "scored", type=click.Choice(["validation", "test"]), default="validation", show_default=True
        ),
        click.argument("folder", type=click.Path(exists=True, path_type=Path)),
        main.command(),
    ):
        function = decorate(function)
    return function


def compare(name, split, draws, alone=False, **settings):
    """A row of means over `draws` of labels. The standard error is paired, from resampling the scored patients."""
    areas, calibrations = [], []
    for seed, labels in enumerate(draws):
        ours = Phenotyper(encoder="none", random_state=seed, **settings)
        models = ours, Baseline("logistic_tfidf"), Baseline("logistic_l1")
        groups = [labels[[name]] for name in labels] if alone else [labels]
        scores = [
            pd.concat([model.fit(split.train, group).predict_proba(split.test) for group in groups], axis=1)
            for model in models
        ]
        areas.append([split.accuracy(each, RESAMPLES) for each in scores])
        calibrations.append(split.calibration(scores[0]))
    ours, tfidf, l1 = np.mean(areas, axis=0)
    cells = [
        [f"{a[0]:.3f}", f"{a[0] - b[0]:+.3f}", f"{a[0] - c[0]:+.3f}"] for a, b, c in zip(ours, tfidf, l1, strict=True)
    ]
    cells[0][1] += f" ({(ours - tfidf)[0, 1:].std():.3f})"
    mean = pd.DataFrame(calibrations).mean()
    errors = [f"{mean['ECE']:.3f}", *(f"{mean[column]:.2f}" for column in ("Brier skill", "factor off", "ratio"))]
    row(name, *cells[0], *cells[1], *errors)


def at(percent, labels, draws):
    return [draw_labels(labels, percent, seed) for seed in range(draws if percent < 100 else 1)]


@click.option("--percent", multiple=True, default=[1, 5, 25, 50, 75, 100], show_default=True)
@part
def budgets(folder, scored, draws, percent):
    """Each share of the training patients labelled."""
    split = BenchmarkSplit.read(folder, scored)
    heading("Labelled", *COLUMNS)
    for share in percent:
        compare(f"{share}%", split, at(share, split.labels, draws))


@click.option("--percent", multiple=True, default=[1, 5], show_default=True)
@part
def ss3m(folder, scored, draws, percent):
    """SS3M's own score, with its default settings."""
    split = BenchmarkSplit.read(folder, scored)
    heading("Labelled", "AUROC", "AUPRC")
    for share in percent:
        fits = (
            SS3M(random_state=seed).fit(split.train, some) for seed, some in enumerate(at(share, split.labels, draws))
        )
        row(f"{share}%", *np.mean([split.accuracy(fit.predict_proba(split.test))[:, 0] for fit in fits], axis=0))


@click.option("--percent", multiple=True, default=[5, 100], show_default=True)
@part
def shapes(folder, scored, draws, percent):
    """Cohorts of other shapes, cut from this one, with names that mean nothing."""
    heading("Shape", *COLUMNS)
    for name, split in reshapings(BenchmarkSplit.read(folder, scored)):
        for share in percent:
            compare(f"{name}, {share}%", split, at(share, split.labels, draws))


@click.option("--only", multiple=True, help="A row's name. May be repeated.")
@part
def ways(folder, scored, draws, only):
    """Labels as people really have them."""
    split = BenchmarkSplit.read(folder, scored)
    labels = split.labels.dropna()
    obviousness = Baseline("logistic_tfidf").fit(split.train, labels).predict_proba(split.train)
    obvious = partial(pick, labels, 20, 20, obviousness=obviousness)
    sought = {"sampling": "case-control"}
    stated = sought | {"prevalence": labels.mean().to_dict()}
    heading("Labels", *COLUMNS)
    for name, draw, settings in [
        ("200 at random", lambda seed: labels.sample(200, random_state=seed), {}),
        ("20 cases, 20 controls", partial(pick, labels, 20, 20), sought),
        ("the same, design not stated", partial(pick, labels, 20, 20), {}),
        ("the same, a fit for each condition", partial(pick, labels, 20, 20), sought | {"alone": True}),
        ("20 obvious cases, 20 controls", obvious, sought),
        ("the same, prevalence stated", obvious, stated),
        ("20 cases only", partial(pick, labels, 20, 0), {}),
        ("3 cases, 3 controls", partial(pick, labels, 3, 3), sought),
    ]:
        if not only or name in only:
            compare(name, split, map(draw, range(draws)), **settings)


@main.command()
@click.option("--split", "scored", type=click.Choice(["validation", "test"]), default="validation", show_default=True)
@click.option("--labels", "budgets", multiple=True, default=[0, 10, 40, 200, 900], show_default=True)
@click.option("--draws", default=3, show_default=True, help="Label draws to average, for up to 200 labels.")
@click.option("--only", multiple=True, help="A cohort's name. May be repeated.")
def names(scored, budgets, draws, only):
    """From names alone and with random labels, against baselines that get the names and the downloaded encoder too."""
    heading("Cohort", "Labels", "AUROC", "Keyword rule", "Regression", "AUPRC", "Regression", "ECE", "Brier skill")
    for cohort, split in small_splits(scored, only):
        model, regression = Phenotyper(warm_start=True), NameRegression()
        rule = split.accuracy(KeywordRule().fit(split.train, split.labels).predict_proba(split.test))[0, 0]
        for n in (n for n in budgets if n <= len(split.labels)):
            results = []
            for seed in range(draws if 0 < n <= 200 else 1):
                labels = split.labels.sample(n, random_state=seed)
                ours = model.fit(split.train, labels if n else None, conditions=list(labels)).predict_proba(split.test)
                theirs = regression.fit(split.train, labels).predict_proba(split.test)
                (auroc, auprc), (their_auroc, their_auprc) = (split.accuracy(each)[:, 0] for each in (ours, theirs))
                errors = split.calibration(ours)
                results.append([auroc, rule, their_auroc, auprc, their_auprc, errors["ECE"], errors["Brier skill"]])
            row(cohort, n, *(f"{value:.3f}" for value in np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
