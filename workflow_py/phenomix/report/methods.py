"""The methods paragraph: what was really done, read from the model and from each review's key."""

import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import pandas as pd

from phenomix.charts.findings import NAMES, Findings
from phenomix.charts.scores import listed
from phenomix.models.protocol import CalibratedClassifier, TopicModel
from phenomix.models.topics.ss3m import SS3M
from phenomix.records.cohort import MIN_PATIENTS
from phenomix.records.sampling import BY_SCORE, CASE_CONTROL, RANDOM

SS3M_CITED = "a semi-supervised mixed membership model (SS3M; Rodriguez and Perotte, 2019)"
MC3M_CITED = "a multi-channel mixed membership model (MC3M; Rodriguez and Perotte, 2019)"
SS3M_SCORES = {
    "published": "A patient's score was the posterior probability that the condition's phenotype was active.",
    "blocked": "A patient's score rose with the proportion of the record that the condition's phenotype accounted for, "
    "relative to the cohort's. It ranks patients, and is not a calibrated probability.",
}
SS3M_LEARNERS = ["own topic", "all topics"]
BASES_WITHOUT_LABELS = ("seeds", "name", "weak name", "nothing")
MOST_NAMED = 10  # Of a condition's seeds, and of the tokens that its name drew.
DESIGNS = {
    RANDOM: "drawn at random",
    BY_SCORE: "picked by a model's scores before they were read",
    CASE_CONTROL: "sought as cases and as controls",
}
# Each is listed if the paragraph cites it.
REFERENCES = {
    "Fay et al., 2015": "Fay MP, Proschan MA, Brittain E. Combining one-sample confidence procedures for inference in "
    "the two-sample case. Biometrics 2015;71:146-156.",
    "Rodriguez and Perotte, 2019": "Rodriguez V, Perotte A. Phenotype inference with semi-supervised mixed membership "
    "models. Proceedings of Machine Learning Research 2019;106:304-324.",
    "Wiens, 2003": "Wiens BL. A fixed sequence Bonferroni procedure for testing multiple endpoints. Pharmaceutical "
    "Statistics 2003;2:211-215.",
    "Wolpert, 1992": "Wolpert DH. Stacked generalization. Neural Networks 1992;5:241-259.",
}


def paragraphs(model: TopicModel | None, conditions: Sequence[str], findings: Sequence[Findings]) -> list[str]:
    """One for the software and the model, one for the training of each of `conditions`, and one for each review."""
    parts: list[Iterator[str]] = [_software(model)]
    if isinstance(model, CalibratedClassifier):
        parts += [_training(model, name) for name in conditions]
    return [" ".join(sentences) for sentences in (*parts, *map(_validation, findings))]


def references(text: Sequence[str]) -> list[str]:
    return [reference for cited, reference in REFERENCES.items() if any(cited in paragraph for paragraph in text)]


def _with_interval(row: pd.Series, first: bool = False) -> str:
    return f"{row['estimate']:.2f} ({'95% CI ' * first}{row['lower']:.2f} to {row['upper']:.2f})"


def _software(model: TopicModel | None) -> Iterator[str]:
    libraries = {"NumPy": "numpy", "SciPy": "scipy", "scikit-learn": "scikit-learn"}
    versions = ", ".join(f"{name} {version(package)}" for name, package in libraries.items())
    yield f"We used phenomix {version('phenomix')} (Python {platform.python_version()}, {versions})."
    if model is None:
        return
    sizes = model.vocabulary_["source"].value_counts().sort_index()
    by_source = "; ".join(f"{source}: {size:,}" for source, size in sizes.items())
    yield f"Each record was reduced to counts of {sizes.sum():,} distinct words, codes and drugs ({by_source})."
    yield f"Outside coded sources, those that fewer than {MIN_PATIENTS} patients had were left out."
    settings = (model.ss3m_ if isinstance(model, CalibratedClassifier) else model).get_params()
    if isinstance(model, CalibratedClassifier):
        yield "Each probability came from a weighted sum of several linear scores of the record, on the log-odds scale."
    else:
        kind, chains = SS3M_CITED if isinstance(model, SS3M) else MC3M_CITED, settings["n_chains"]
        yield (
            f"We fitted {kind} with {settings['n_phenotypes']} phenotypes, by {chains} Markov "
            f"chain{'s' * (chains > 1)} of {settings['n_sweeps']:,} sweeps, and discarded the first half."
        )
        if isinstance(model, SS3M) and model.conditions_:
            yield SS3M_SCORES[model.procedure]
    if settings["random_state"] is not None:
        yield f"The random seed was {settings['random_state']}."


def _training(model: CalibratedClassifier, name: str) -> Iterator[str]:
    keywords, drawn, samples = (
        table[table["condition"] == name] for table in (model.keywords_, model.name_tokens_, model.samples_)
    )
    weights, (prevalence, lower, upper, basis) = model.stacking_weights_.loc[name].abs(), model.prevalence_.loc[name]
    if samples.empty and keywords.empty and drawn.empty and basis not in BASES_WITHOUT_LABELS and pd.isna(lower):
        yield f"An earlier version of phenomix fitted the model for {name}, and did not record its labels or seeds."
    else:
        yield from _sources(model, name, keywords, drawn)
        yield from _labels(samples)
    if name in model.accuracy_.dropna().index:
        yield "Cross-validated AUROC was {:.2f} (95% CI {:.2f} to {:.2f}).".format(*model.accuracy_.loc[name])
    if share := weights.filter(SS3M_LEARNERS).sum() / (weights.sum() or 1):
        part = f"{share:.0%}" if share >= 0.01 else "under 1%"
        yield f"Of the {(weights > 0).sum()} scores, those from {SS3M_CITED} carried {part} of the weight."
    interval = f" (95% interval {lower:.1%} to {upper:.1%})" if lower < upper else ""
    kind = "a stated" if basis == "stated" else "an estimated"
    yield f"The probabilities were set to {kind} prevalence of {prevalence:.1%}{interval}."


def _sources(model: CalibratedClassifier, name: str, keywords: pd.DataFrame, drawn: pd.DataFrame) -> Iterator[str]:
    seeded = (keywords["kind"] == "seed").any()
    starts = [f'the name "{name}"']
    if seeded:
        starts.append(f"the seeds {_quoted(keywords.loc[~keywords['rare'], 'token'], keywords['token'].nunique())}")
    yield f"The model for {name} started from {listed(starts)}."
    if len(drawn):
        linked = _quoted(drawn["token"], drawn["token"].nunique())
        yield f"The text encoder {model.encoder_} linked the name to {linked}."
    elif model.encoder_ is None:
        yield "No text encoder was used."
    if model.prevalence_.at[name, "basis"] == "weak name":
        yield "Nothing in the records was close to the name."
    if model.hidden_:
        hidden = _quoted(pd.Series(model.hidden_), len(model.hidden_))
        yield f"The codes that define {hidden} were hidden from the model, since labels may have been made from them."


def _labels(samples: pd.DataFrame) -> Iterator[str]:
    if samples.empty:
        yield "No labelled chart was used."
        return
    cases, controls = samples[["cases", "controls"]].sum()
    charts = (
        (samples["cases"] + samples["controls"]).groupby([samples["design"], samples["origin"] == "inferred"]).sum()
    )
    ways = [
        f"{count:,} {'assumed to have been ' * inferred}{DESIGNS[design]}"
        for (design, inferred), count in charts.items()
    ]
    yield f"It was trained on {cases:,} labelled cases and {controls:,} controls: {listed(ways)}."
    yield "The scores were weighted by their out-of-fold performance on those charts (stacking; Wolpert, 1992)."


def _validation(findings: Findings) -> Iterator[str]:
    review, plan, counts = findings.review, findings.review.plan, findings.review.counts()
    yield (
        f"To validate {review.condition}, {plan.rounds[0]:,} charts were drawn at random within {len(review.strata())} "
        f"strata from the {review.sample.eligible.sum():,} patients whose labels were not used in training, and listed "
        f"for review in random order without their scores; {counts['read']:,} charts were read."
    )
    if plan.groups or plan.aim:
        purpose = (
            f"spread the charts evenly by {plan.groups}" if plan.groups else f"was aimed at the effect of {plan.aim}"
        )
        yield f"The draw {purpose}."
    yield from _threshold(findings)
    yield f"At that threshold, among the patients not used in training, {_measures(findings.score_estimates())}."
    if cohort := findings.selection:
        if "onset" in cohort.patients:
            yield "Each patient's onset was estimated from the dated events, or taken from the reviewer where given."
        if cohort.washout is not None:
            yield f"Only patients observed for {cohort.washout:,} days before their onset entered the cohort."
        yield (
            f"With each chart that was read overruling its score, the cohort had {len(cohort.patients):,} patients; "
            f"among all patients, its {_measures(findings.estimates().loc[['ppv', 'sensitivity']])}."
        )
    yield (
        "Estimates weight each stratum by its size, and intervals allow for stratified sampling without replacement "
        "(melded intervals; Fay et al., 2015). The reviewer's answers were taken as the truth."
    )
    if (rule := review.rule_estimates()) is not None:
        yield f"For a rule ({review.rule}), on the same charts, {_measures(rule.loc[['ppv', 'sensitivity']])}."
    if not counts["unsure"]:
        yield "No chart was marked unsure."
    yield from findings.notes(advice=False)


def _threshold(findings: Findings) -> Iterator[str]:
    review, plan = findings.review, findings.review.plan
    if findings.target is not None:
        fixed = plan.target is not None
        method = "a fallback procedure (Wiens, 2003)" if fixed or not plan.recorded else "simultaneous bounds"
        goal = (
            f"a PPV above {findings.target:g}{', the target fixed at the draw,' * fixed} with 95% confidence, "
            f"allowing for the many thresholds tested by {method}"
        )
        if cohort := findings.selection:
            yield f"From the same charts we chose the lowest threshold ({cohort.threshold:.4g}) that showed {goal}."
            return
        yield f"No threshold showed {goal}."
    yield f"Before any chart was read, we chose to flag those who {review.flagging(review.threshold)}."


def _measures(table: pd.DataFrame) -> str:
    table = table.dropna(subset="lower")
    return listed(
        [
            f"{NAMES[measure]} was {_with_interval(row, number == 0)}"
            if pd.notna(row["estimate"])
            else f"{NAMES[measure]} lay between {row['lower']:.2f} and {row['upper']:.2f}"
            for number, (measure, row) in enumerate(table.iterrows())
        ]
    )


def _quoted(tokens: pd.Series, total: int) -> str:
    """The first few tokens, and the number of the `total` that are left."""
    named = [f'"{token}"' for token in tokens.drop_duplicates()[:MOST_NAMED]]
    return listed(named + [f"{total - len(named):,} not named here"] * (total > len(named)))
