"""How well and how fast notes are read. Each part prints a Markdown table, and all times are CPU seconds.

The data are under PHENOMIX_TEST_DATA. --medspacy names the Python of an environment with medspacy and numpy<2.
"""

import gzip
import hashlib
import json
import logging
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import heading, process, row
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from phenomix import Cohort, Phenotyper, annotate
from phenomix.records.labels import read_labels, read_split
from phenomix.simulate.notes import DISEASE, simulate_notes
from phenomix.text.lexicon import spell
from phenomix.text.lists import read_lists, spellings
from phenomix.text.markup import as_column
from phenomix.text.reader import PLAIN, default_reader

DATA = Path(os.environ.get("PHENOMIX_TEST_DATA", "."))
peer_option = click.option("--medspacy", type=click.Path(exists=True))
DIRECTIONS = {"negated_after": "FORWARD", "negated_clause": "FORWARD", "negated_before": "BACKWARD"}
DIRECTIONS |= {"turn": "TERMINATE", "false_cue": "PSEUDO"}
QUICK = {"n_sweeps": 6, "n_jobs": 1, "encoder": "none"}


@click.group(help=__doc__)
def main():
    logging.disable()


def peer(python, language, texts):
    """medspaCy 1.3.1 has no Spanish rules, so it is given our cues."""
    spanish = read_lists()["spanish"]
    rules = [
        (cue, direction)
        for name, direction in (DIRECTIONS if language == "es" else {}).items()
        for cue in spellings(spanish[name], spanish["sets"])
    ]
    script = Path(__file__).with_name("medspacy_peer.py")
    result = subprocess.run(
        [python, script], input=json.dumps([language, rules, texts]), capture_output=True, text=True
    )
    if result.returncode:
        raise click.ClickException(result.stderr)
    return json.loads(result.stdout)


def digest(text):
    """It puts a sentence or a file in a half: the cues were written with only the even first bytes in view."""
    hashed = hashlib.sha256(text.encode()).digest()
    return hashed[0] % 2, hashed


def context_kit(held_out):
    """Sentences, each with its concept's place, and whether the concept is negated."""
    for case in pd.read_csv(DATA / "negation/context_kit.csv.gz", dtype=str, keep_default_na=False).itertuples():
        concept = r"\s+".join(map(re.escape, case.concept.upper().split()))
        place = re.search(concept, case.sentence) or re.search(concept, case.sentence, re.I)
        if place and digest(" ".join(case.sentence.lower().split()))[0] == held_out:
            yield case.sentence.lower(), [place.span()], [case.negation == "Negated"]


def nubes(held_out):
    """Files, each with the places of its words, less cues and stop words, and whether each is in a negation's scope."""
    with gzip.open(DATA / "negation/nubes.jsonl.gz", "rt", encoding="utf-8") as lines:
        files = sorted(map(json.loads, lines), key=lambda file: digest(file["file"]))
    stop_words = set(spell(spellings(read_lists()["spanish"]["stop_words"], {})))
    for file in np.array_split(files, 2)[held_out]:
        marks, scopes = {}, set()
        for name, kind, ranges in re.findall(r"^(T\d+)\t(\w+) ([\d; ]+)\t", file["ann"], re.M):
            marks[name] = kind, {at for pair in ranges.split(";") for at in range(*map(int, pair.split()))}
        for cue, scope in re.findall(r"Arg1:(T\d+) Arg2:(T\d+)", file["ann"]):
            scopes |= marks[scope][1] if marks[cue][0].startswith("Neg") else set()
        cues = {at for kind, places in marks.values() if kind.startswith("Neg") for at in places} - scopes
        words = list(re.finditer(r"\b[^\W\d_][^\W_]+", file["txt"]))
        spelled = spell(word[0] for word in words)
        kept = [at.span() for at, word in zip(words, spelled, strict=True) if word not in stop_words]
        kept = [place for place in kept if place[0] not in cues]
        yield file["txt"], kept, [start in scopes for start, _ in kept]


def by_line(text, places):
    """A line of NUBes is a sentence, which medspaCy's own splitter does not see."""
    for line in re.finditer(r".+", text):
        own = [
            (first - line.start(), last - line.start()) for first, last in places if line.start() <= first < line.end()
        ]
        yield line[0], own


def negated_tokens(text, places):
    found = annotate(text)
    start, end, negated = found["start"].to_numpy(), found["end"].to_numpy(), found["context"].to_numpy() == "negated"
    return [negated[(start < last) & (end > first)].tolist() or [False] for first, last in places]


@main.command()
@peer_option
@click.option("--seen", is_flag=True, help="Use the half that was in view while the cues were written.")
def negation(medspacy, seen):
    """Precision, recall and F of negation."""
    heading("Data", "Negated", "Reader", "Precision", "Recall", "F")
    for name, language, cases in (("context_kit", "en", context_kit), ("nubes", "es", nubes)):
        texts, places, truth = zip(*cases(int(not seen)), strict=True)
        tokens = [own for case in zip(texts, places, strict=True) for own in negated_tokens(*case)]
        answers = {"phenomix": [own[0] for own in tokens]}
        if name == "context_kit":
            answers |= {f"phenomix, {rule.__name__} of its words": list(map(rule, tokens)) for rule in (all, any)}
        if medspacy:
            sentences = [line for case in zip(texts, places, strict=True) for line in by_line(*case)]
            answers["medspaCy"] = peer(medspacy, language, sentences)["negated"]
        truth = np.concatenate(truth).astype(bool)
        for reader, guess in answers.items():
            scores = precision_recall_fscore_support(truth, guess, average="binary")[:3]
            row(name, f"{truth.sum()} of {len(truth)}", reader, *(f"{score:.3f}" for score in scores))


def cpu_seconds(action):
    began = time.process_time()
    action()
    return time.process_time() - began


@main.command()
@peer_option
def speed(medspacy):
    """Words a second, the time for notes of one repeated thing, and peak memory."""
    notes = pd.read_parquet(DATA / "cohorts/mtsamples/events.parquet")
    n_words, column, reader = notes["text"].str.split().str.len().sum(), as_column(notes["text"]), default_reader()
    heading("What", "Words a second")
    for what, action in {
        "Tokens with their context": lambda: reader.read(column),
        "`Cohort.from_events` and its counts": lambda: Cohort.from_events(notes).counts,
    }.items():
        row(what, f"{n_words / min(cpu_seconds(action) for _ in range(3)):,.0f}")
    if medspacy:
        few = notes["text"][::60]
        taken = peer(medspacy, "en", [[text, []] for text in few])["seconds"]
        row("medspaCy's sentences and ConText, with no targets", f"{few.str.split().str.len().sum() / taken:,.0f}")

    heading("A note of nothing but", "1 MB, s", "4 MB, s")
    for pieces in (["no "], ["fever ruled out, "], ["[x] "], ["FH:\n"], ["<div>"], ["<b>", "</i>"], ["[**"]):
        texts = [
            "".join(piece * (size // len(piece) // len(pieces)) for piece in pieces) for size in (10**6, 4 * 10**6)
        ]
        row(repr(pieces), *(cpu_seconds(lambda text=text: reader.read(as_column([text]))) for text in texts))

    heading("Words in the file, in random order", "Peak GB of `Cohort.batches`")
    code = "from phenomix import Cohort; [batch.counts and 0 for batch in Cohort.batches({!r}, 1000)]"
    with tempfile.TemporaryDirectory() as folder:
        for copies in (10, 30):
            many = pd.concat(notes.assign(patient_id=notes["patient_id"] + f"-{copy}") for copy in range(copies))
            many.sample(frac=1, random_state=0).to_parquet(path := f"{folder}/events.parquet", row_group_size=2000)
            row(f"{copies * n_words:,}", process("-c", code.format(path))[1])


def real_notes(name):
    """The raw text and the 40 commonest conditions, without the test patients."""
    folder = DATA / "cohorts" / name
    notes = pd.read_parquet(folder / "events.parquet")
    notes = notes if "text" in notes else pd.read_csv(folder / "text_sample.csv.gz", dtype=str)
    cohort = Cohort.from_events(notes[notes["patient_id"].map(read_split(folder / "split.csv")) != "test"])
    labels = read_labels(folder / "labels.csv").loc[cohort.patients].iloc[:, :40]
    return cohort, labels.loc[:, labels.sum() >= 15]


def unlabelled_scores(cohort, labels, n_labels, draw, **guidance):
    """The truth and the scores of the patients whose labels the model did not see."""
    known = labels.sample(n_labels, random_state=draw)
    model = Phenotyper(labels.shape[1] + 10, random_state=draw, **QUICK)
    scores = model.fit(cohort, known if n_labels else None, **guidance).predict_proba(cohort)
    return labels.drop(known.index), scores.drop(known.index)[labels.columns]


@main.command()
@click.option("--draws", default=2, show_default=True)
def accuracy(draws):
    """Macro AUROC / AUPRC of one model on plain words and on the default reading."""
    heading("Cohort", "Labels", "Plain words", "Default")
    for name in ("vaers", "mtsamples", "ohsumed"):
        cohort, labels = real_notes(name)
        readings = cohort.read(PLAIN), cohort.learn(labels.columns)
        for n_labels in (0, 40, 300):
            cells = []
            for read in readings:
                runs = [
                    unlabelled_scores(read, labels, n_labels, draw, conditions=list(labels))
                    for draw in range(draws if n_labels else 1)
                ]
                means = (np.mean([area(*run) for run in runs]) for area in (roc_auc_score, average_precision_score))
                cells.append(" / ".join(f"{mean:.3f}" for mean in means))
            row(name, n_labels, *cells)


@main.command()
@click.option("--draws", default=2, show_default=True)
def keywords(draws):
    """A keyword as the seed, against the rule that a patient has it affirmed. Then who scores high in a simulation."""
    notes, kinds = simulate_notes(2000)
    simulated = Cohort.from_events(notes), (kinds == "case").astype(float).to_frame(DISEASE)
    vaers, reactions = real_notes("vaers")
    heading("Cohort", "Labels", "Rule's AUPRC", "Model's AUPRC", "Rule's F", "Model's F at 0.5")
    by_kind = {}
    for name, (cohort, labels) in {
        "Simulated": simulated,
        "vaers": (vaers, reactions[["chills", "headache", "nausea", "fatigue", "migraine", "rash"]]),
    }.items():
        seeds = pd.DataFrame({"condition": labels.columns, "token": labels.columns})
        cohort = cohort.learn(labels.columns)
        held = cohort.matrix(seeds.assign(source=next(iter(cohort.tokens)))).toarray() > 0
        rule = pd.DataFrame(held, cohort.patients, labels.columns)
        for n_labels in (0, 20, 60, 300):
            results = []
            for draw in range(draws if n_labels else 1):
                truth, scores = unlabelled_scores(cohort, labels, n_labels, draw, seeds=seeds)
                both = rule.loc[truth.index], scores
                areas = [average_precision_score(truth, each) for each in both]
                results.append([*areas, *(mean_f(truth, each > 0.5) for each in both)])
            row(name, n_labels, *(f"{mean:.3f}" for mean in np.mean(results, axis=0)))
            if name == "Simulated":
                by_kind[n_labels] = scores[DISEASE].groupby(kinds).mean()
    heading("Simulated, mean score with labels", *by_kind[0].index)
    for n_labels, means in by_kind.items():
        row(n_labels, *(f"{mean:.3f}" for mean in means))


def mean_f(truth, flagged):
    return (2 * (truth * flagged).sum() / (truth.sum() + flagged.sum())).mean()


if __name__ == "__main__":
    main()
