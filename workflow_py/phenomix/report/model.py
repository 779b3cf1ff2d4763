"""One offline page about a model and its validation. It shows no patient's id and no rare token."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenomix.charts.findings import NAMES, Findings
from phenomix.charts.review import Review
from phenomix.charts.scores import Events, model_scores
from phenomix.charts.training import divide_labels, known_labels, labels_for, one_condition
from phenomix.charts.validation import Validation
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, name_of
from phenomix.models.phenotyper.leakage import seen_definitions, warn_of_copies
from phenomix.models.protocol import CalibratedClassifier, Classifier, TopicModel
from phenomix.models.store import UNSTORED
from phenomix.records.cohort import MIN_PATIENTS, Cohort
from phenomix.records.labels import Labels
from phenomix.report import methods, plots
from phenomix.report.page import render
from phenomix.report.wordclouds import Phenotypes

MOST_CONDITIONS = 100  # With more, a page describes only those that were asked for or reviewed.
MOST_IN_METHODS = 3  # With more, the methods describe the training of the reviewed ones alone.
DRIVERS = 10  # Tokens listed for a score, and half as many against it.
LEAST_WEIGHT = 0.005  # A smaller weight would be printed as 0.00.


def write_report(
    model: TopicModel | None,
    path: str | PathLike[str],
    cohort: Events | None = None,
    labels: Labels = None,
    *,
    split: Source | None = None,
    held_out: Source | None = None,
    reviews: Sequence[Review] = (),
    ppv: float | None = None,
    washout: int | None = None,
    periods: Source | None = None,
    by: Sequence[pd.Series] | pd.Series = (),
    conditions: Sequence[str] = (),
) -> None:
    """Write the page of `phenomix report`. `labels` and `split` are those of the fit, whose charts give no accuracy.

    `ppv`, `washout` and `periods` are those of `Review.select`, and `by` gives patients' groups. With no model, the
    page has the reviews alone, as for a rule or another program's scores.
    """
    by = [by] if isinstance(by, pd.Series) else by
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{Path(path).name}: a report's name must end in .html.")
    if not reviews and (model is None or ppv is not None or washout is not None or by):
        raise InputError("A cohort and its accuracy come from a validation sample. Give --reviewed too.")
    if model is not None and not isinstance(model, TopicModel):
        raise InputError("This model has no phenotypes to report. Use one from `phenomix fit`, or --reviewed alone.")

    names = [] if model is None else _described(model, conditions, reviews)
    parts: dict[str, dict[str, Any]] = {name: {} for name in names}
    if isinstance(model, Classifier) and names and cohort is not None:
        _add_scores(parts, model, cohort, labels, split, held_out, reviews)
    elif model is not None and (labels is not None or held_out is not None or reviews):
        raise InputError("Labels can only be compared with scores. Give the events too, and a model with conditions.")
    if isinstance(model, CalibratedClassifier):
        _add_drivers(parts, model)

    findings = [Findings.of(review, ppv, washout, periods, always_select=True) for review in reviews]
    reviewed = [one_condition(names, review.condition) for review in reviews if names]
    text = methods.paragraphs(
        model, names if len(names) <= MOST_IN_METHODS else list(dict.fromkeys(reviewed)), findings
    )
    render(
        "model.html",
        path,
        names=NAMES,
        min_patients=MIN_PATIENTS,
        answers=[_answer(own, by) for own in findings],
        conditions=parts,
        model=None if model is None else _about(model, names, everything=not conditions),
        methods=text,
        references=methods.references(text),
    )


def _described(model: TopicModel, conditions: Sequence[str], reviews: Sequence[Review]) -> list[str]:
    """The conditions that the page describes, the reviewed ones first."""
    asked = [one_condition(model.conditions_, name) for name in (*(own.condition for own in reviews), *conditions)]
    if len(model.conditions_) > MOST_CONDITIONS and not asked:
        raise InputError(f"The model has {len(model.conditions_):,} conditions. Name some with --condition.")
    others = [] if conditions or len(model.conditions_) > MOST_CONDITIONS else model.conditions_
    return list(dict.fromkeys([*asked, *others]))


def _answer(findings: Findings, by: Sequence[pd.Series]) -> dict[str, Any]:
    """What the page says of one review."""
    review, sample = findings.review, findings.review.sample
    columns = {"The cohort": findings.estimates()} if findings.selection else {}
    columns["The rule" if review.is_rule else "The score alone"] = own = findings.score_estimates()
    if (rule := review.rule_estimates()) is not None:
        columns["The rule"] = rule.reindex(own.index)
    compared = ["ppv", "sensitivity"]
    groups = {str(values.name or "group"): (findings.estimates(values), review.rule_estimates(values)) for values in by}
    steps = plots.flow_steps(findings.selection) if findings.selection else []
    charts = sample.risk[sample.decided], sample.label[sample.decided], sample.weights()[sample.decided]
    return {
        "findings": findings,
        "review": review,
        "headline": findings.estimates(),
        "columns": columns,
        "rule_wins": rule is not None and (rule.loc[compared, "estimate"] >= own.loc[compared, "estimate"]).all(),
        "flow": steps and {"plot": plots.flow_diagram(steps), "steps": steps},
        "groups": {name: {"own": own, "rule": rule, "plot": plots.forest(own)} for name, (own, rule) in groups.items()},
        "calibration": plots.calibration(*charts) if review.has_probabilities else None,
    }


def _add_scores(
    parts: dict[str, dict[str, Any]],
    model: Classifier,
    events: Events,
    labels: Labels,
    split: Source | None,
    held_out: Source | None,
    reviews: Sequence[Review],
) -> None:
    if not isinstance(events, Cohort) and (split is not None or held_out is not None):
        events = Cohort.from_events(events, dated=False)  # Copies of a record can only be found among all of them.
    scores = model_scores(model, events, list(parts))
    for name, part in parts.items():
        part.update(n_patients=len(scores), histogram=plots.histogram(scores[name]))
    for review in reviews:
        name = one_condition(parts, review.condition)
        Validation(scores[name], name).require_drawn(review)
    if labels is None and held_out is None:
        return

    seen, unseen = divide_labels(model, scores.index, labels, split)
    if held_out is not None:
        unseen = known_labels(held_out, scores.index)
        if shared := unseen.index.isin(seen.index).sum():
            raise InputError(f"{name_of(held_out)}: the model was trained on {shared} of these patients. Remove them.")
    leaked = False
    if isinstance(events, Cohort) and len(unseen):
        warn_of_copies(events, seen.index, unseen.index)
        leaked = bool(seen_definitions(model.vocabulary_, events, labels if held_out is None else held_out))
    for name, part in parts.items():
        training, truth = labels_for(seen, name), labels_for(unseen, name).dropna()
        part["training"] = {"cases": (training == 1).sum(), "controls": (training == 0).sum()}
        if leaked:
            part["leaked"] = True
        elif truth.nunique() == 2:
            part["held_out"] = _held_out(scores.loc[truth.index, name].to_numpy(), truth.to_numpy())


def _held_out(scores: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    from sklearn.metrics import average_precision_score, roc_auc_score

    return {
        "charts": len(truth),
        "cases": int(truth.sum()),
        "auroc": roc_auc_score(truth, scores),
        "auprc": average_precision_score(truth, scores),
        "calibration": plots.calibration(scores, truth, np.ones(len(truth))),
    }


def _add_drivers(parts: dict[str, dict[str, Any]], model: CalibratedClassifier) -> None:
    """Tokens are ranked by how much they spread the scores: their weight times the deviation of their presence."""
    for name, part in parts.items():
        tokens = model.token_weights(name).loc[lambda table: ~table["rare"]]
        tokens = tokens.assign(
            spread=tokens["weight"] * np.sqrt(tokens["share"] * (1 - tokens["share"]).clip(lower=0.01))
        )
        drawn = model.name_tokens_
        part["drivers"] = {
            "For": tokens[tokens["weight"] >= LEAST_WEIGHT].nlargest(DRIVERS, "spread"),
            "Against": tokens[tokens["weight"] <= -LEAST_WEIGHT].nsmallest(DRIVERS // 2, "spread"),
        }
        part["drawn"] = list(drawn.loc[drawn["condition"] == name, "token"].unique())
        part["prevalence"] = model.prevalence_.loc[name]


def _about(model: Any, names: Sequence[str], everything: bool) -> dict[str, Any]:
    """The phenotypes and settings. Convergence is shown only where the sampler's draws are themselves the result."""
    phenotypes = Phenotypes(model)
    unlabelled = [name for name in phenotypes.names if name not in model.conditions_ and everything]
    sampler = model.ss3m_ if isinstance(model, CalibratedClassifier) else model
    settings = sampler.get_params() | {name: value for name, value in model.get_params().items() if value is not None}
    about = {
        "kind": type(model).__name__,
        "colours": phenotypes.colours,
        "unlabelled": unlabelled,
        "phenotypes": {
            name: {"cloud": phenotypes.cloud(name), "ranked": phenotypes.top_tokens(name, 10)}
            for name in phenotypes.names.intersection([*names, *unlabelled])
        },
        # The encoder and the sampling may be given as paths, and the methods say what they were.
        "settings": {name: value for name, value in settings.items() if name not in (*UNSTORED, "encoder", "sampling")},
    }
    if sampler is model:
        about["convergence"] = sampler.convergence_.sort_values("r_hat", ascending=False)
        about["trace"] = plots.trace(sampler.trace_["log_likelihood"].unstack("chain"))
    return about
