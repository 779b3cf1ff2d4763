"""Phenotyper against two regressions that are fitted to the same labels. Each part prints a Markdown table.

FOLDER has events.parquet, labels.csv and split.csv. With no arguments, this times fits of the real cohorts.
"""

from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import heading, real_cohorts, row, seconds

from phenomix import SS3M, Phenotyper
from phenomix.models.topics.guidance import Guidance
from phenomix.study.ss3m.baselines import Baseline
from phenomix.study.ss3m.benchmark_split import BenchmarkSplit, pick, reshapings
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
            bed = BenchmarkSplit.read(folder, "validation")
            for percent in (1, 25, 100):
                fit = partial(Phenotyper(n_jobs=2).fit, bed.train, draw_labels(bed.labels, percent))
                row(folder.name, f"{percent}%", seconds(fit))


def part(function):
    for decorate in (
        click.option("--draws", default=5, show_default=True, help="Label draws to average."),
        click.option("--split", type=click.Choice(["validation", "test"]), default="validation", show_default=True),
        click.argument("folder", type=click.Path(exists=True, path_type=Path)),
        main.command(),
    ):
        function = decorate(function)
    return function


def compare(name, bed, draws, alone=False, **settings):
    """A row of means over `draws` of labels. The standard error is paired, from resampling the scored patients."""
    areas, calibrations = [], []
    for seed, labels in enumerate(draws):
        models = Phenotyper(random_state=seed, **settings), Baseline("logistic_tfidf"), Baseline("logistic_l1")
        groups = [labels[[name]] for name in labels] if alone else [labels]
        scores = [
            pd.concat([model.fit(bed.train, group).predict_proba(bed.test) for group in groups], axis=1)
            for model in models
        ]
        areas.append([bed.accuracy(each, RESAMPLES) for each in scores])
        calibrations.append(bed.calibration(scores[0]))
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
def budgets(folder, split, draws, percent):
    """Each share of the training patients labelled."""
    bed = BenchmarkSplit.read(folder, split)
    heading("Labelled", *COLUMNS)
    for share in percent:
        compare(f"{share}%", bed, at(share, bed.labels, draws))


@click.option("--percent", multiple=True, default=[1, 5], show_default=True)
@part
def ss3m(folder, split, draws, percent):
    """SS3M's own score, with its default settings."""
    bed = BenchmarkSplit.read(folder, split)
    heading("Labelled", "AUROC", "AUPRC")
    for share in percent:
        fits = (SS3M(random_state=seed).fit(bed.train, some) for seed, some in enumerate(at(share, bed.labels, draws)))
        row(f"{share}%", *np.mean([bed.accuracy(fit.predict_proba(bed.test))[:, 0] for fit in fits], axis=0))


@click.option("--percent", multiple=True, default=[5, 100], show_default=True)
@part
def shapes(folder, split, draws, percent):
    """Cohorts of other shapes, cut from this one, with names that mean nothing."""
    heading("Shape", *COLUMNS)
    for name, bed in reshapings(BenchmarkSplit.read(folder, split)):
        for share in percent:
            compare(f"{name}, {share}%", bed, at(share, bed.labels, draws))


@click.option("--only", multiple=True, help="A row's name. May be repeated.")
@part
def ways(folder, split, draws, only):
    """Labels as people really have them."""
    bed = BenchmarkSplit.read(folder, split)
    labels = bed.labels.dropna()
    obviousness = Baseline("logistic_tfidf").fit(bed.train, labels).predict_proba(bed.train)
    obvious = partial(pick, labels, 20, 20, obviousness=obviousness)
    stated = {"prevalence": labels.mean().to_dict()}
    heading("Labels", *COLUMNS)
    for name, draw, settings in [
        ("200 at random", lambda seed: labels.sample(200, random_state=seed), {}),
        ("20 cases, 20 controls", partial(pick, labels, 20, 20), {}),
        ("the same, a fit for each condition", partial(pick, labels, 20, 20), {"alone": True}),
        ("20 obvious cases, 20 controls", obvious, {}),
        ("the same, prevalence stated", obvious, stated),
        ("20 cases only", partial(pick, labels, 20, 0), {}),
        ("3 cases, 3 controls", partial(pick, labels, 3, 3), {}),
    ]:
        if not only or name in only:
            compare(name, bed, map(draw, range(draws)), **settings)


@click.option("--seeds", "path", default=Path(__file__).with_name("ohsumed_seeds.csv"), show_default=True)
@part
def seeds(folder, split, draws, path):
    """No labels. ohsumed's seeds were chosen from the conditions' names, before any score was seen."""
    bed = BenchmarkSplit.read(folder, split)
    vocabulary = bed.train.vocabulary()
    guidance = Guidance.read(bed.train.patients, vocabulary, None, path)
    counted = pd.DataFrame(bed.test.matrix(vocabulary) @ guidance.seeds, bed.test.patients, guidance.conditions)
    fits = [Phenotyper(random_state=seed).fit(bed.train, seeds=path) for seed in range(draws)]
    heading("Score", "AUROC", "AUPRC")
    row("Counting the seeds", *bed.accuracy(counted)[:, 0])
    row("Phenotyper", *np.mean([bed.accuracy(fit.predict_proba(bed.test))[:, 0] for fit in fits], axis=0))


if __name__ == "__main__":
    main()
