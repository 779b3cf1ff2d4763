"""One offline page about a model. It shows no patient's id and no rare token."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter

from phenomix.charts.review import Review
from phenomix.charts.training import Labels, divide_labels, known_labels, labels_for, one_condition
from phenomix.charts.validation import Validation
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, name_of
from phenomix.models.store import UNSTORED
from phenomix.records.cohort import MIN_PATIENTS, Cohort
from phenomix.report.page import render
from phenomix.report.wordclouds import phenotype_cloud, source_colours, top_tokens

CALIBRATION_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8)
FEWEST_CHARTS = 5  # For a point on the calibration plot.


def write_report(
    model: Any,
    path: str | PathLike[str],
    cohort: Cohort | None = None,
    labels: Labels = None,
    *,
    split: Source | None = None,
    held_out: Source | None = None,
    reviews: Sequence[Review] = (),
    ppv: float | None = None,
) -> None:
    """Write the page. `labels` and `split` are those of the fit; accuracy comes only from charts it did not see.

    With `ppv`, the methods also describe the cohort that each review selects for that target.
    """
    if ppv is not None and not reviews:
        raise InputError("A cohort is selected from a validation sample. Give --reviewed too, or leave out --ppv.")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{Path(path).name}: a report's name must end in .html.")
    if not hasattr(model, "phenotypes_"):
        raise InputError("This model has no phenotypes to report. Use one from `phenomix fit`.")
    names = list(getattr(model, "conditions_", ()))
    conditions: dict[str, dict[str, Any]] = {name: {} for name in names}
    if cohort is not None and names:
        _add_scores(conditions, model.predict_proba(cohort), reviews)
        if labels is not None or held_out is not None:
            _add_labels(conditions, *_seen_and_unseen(model, cohort, labels, split, held_out))
    elif labels is not None or held_out is not None or reviews:
        raise InputError("Labels can only be compared with scores. Give the events too, and a model with conditions.")

    sampler = getattr(model, "ss3m_", model)
    phenotypes = _phenotypes(model)
    render(
        "model.html",
        path,
        kind=type(model).__name__,
        sampler=sampler,
        settings={name: value for name, value in sampler.get_params().items() if name not in UNSTORED},
        versions={"Python": platform.python_version()}
        | {name: version(name) for name in ("phenomix", "numpy", "scipy", "scikit-learn")},
        vocabulary=model.vocabulary_["source"].value_counts().sort_index().to_dict(),
        colours=source_colours(model.phenotypes_),
        min_patients=MIN_PATIENTS,
        n_patients=None if cohort is None else len(cohort),
        conditions=conditions,
        selections={} if ppv is None else {review: review.select(ppv) for review in reviews},
        prevalence=model.prevalence_.to_dict("index") if hasattr(model, "prevalence_") else {},
        phenotypes=phenotypes,
        trace=_trace(sampler.trace_["log_likelihood"].unstack("chain")),
        convergence=sampler.convergence_.sort_values("r_hat", ascending=False),
    )


def _phenotypes(model: Any) -> dict[str, dict[str, Any]]:
    # A model builds these tables anew each time it is asked.
    tables = SimpleNamespace(phenotypes_=model.phenotypes_, vocabulary_=model.vocabulary_)
    sources = source_colours(tables.phenotypes_)
    return {
        name: {
            "cloud": phenotype_cloud(tables, name),
            "ranked": {source: top_tokens(tables, name, source, 10).to_dict() for source in sources},
        }
        for name in next(iter(tables.phenotypes_.values())).index
    }


def _histogram(scores: pd.Series) -> dict[str, Any]:
    """Heights and ticks from 0 to 1, on a log scale: most patients score near 0, and would hide the rest."""
    counts = np.histogram(scores, 20, (0, 1))[0]
    top = np.log10(2 * counts.max())
    ticks = [(np.log10(2 * 10**power) / top, f"{10**power:,}") for power in range(len(str(counts.max())))]
    return {"heights": np.log10(np.maximum(2 * counts, 1)) / top, "ticks": ticks}


def _trace(chains: pd.DataFrame) -> dict[str, Any]:
    """Each chain's log-likelihood below its best, as points from 0 to 1."""
    chains = chains.iloc[:: 1 + len(chains) // 400] - chains.max(axis=None)
    depth, last = max(-chains.min(axis=None), 1), max(chains.index[-1], 1)
    lines = [list(zip(chains.index / last, 1 + values / depth, strict=True)) for _, values in chains.items()]
    return {
        "lines": lines,
        "sweeps": [(0, 1), (1, last + 1)],
        "ticks": [(0, EngFormatter(places=0, sep="")(-depth)), (1, "0")],
    }


def _seen_and_unseen(
    model: Any, cohort: Cohort, labels: Labels, split: Source | None, held_out: Source | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    seen, unseen = divide_labels(model, cohort.patients, labels, split)
    if held_out is not None:
        unseen = known_labels(held_out, cohort.patients)
        if shared := unseen.index.isin(seen.index).sum():
            raise InputError(f"{name_of(held_out)}: the model was trained on {shared} of these patients. Remove them.")
    return seen, unseen


def _add_scores(conditions: dict[str, dict[str, Any]], scores: pd.DataFrame, reviews: Sequence[Review]) -> None:
    for name, parts in conditions.items():
        parts.update(scores=scores[name], histogram=_histogram(scores[name]), reviews=[])
    for review in reviews:
        name = one_condition(conditions, review.condition)
        Validation(scores[name], name).require_drawn(review)
        tally, strata = review.tally(), review.patients["stratum"]
        read = review.patients[(review.patients["place"] > 0) & review.patients["label"].notna()]
        weights = (tally.size / np.maximum(tally.cases + tally.controls, 1))[strata[read.index]]
        conditions[name]["calibration"] = _calibration(read["score"], read["label"], weights)
        conditions[name]["reviews"].append(review)


def _add_labels(conditions: dict[str, dict[str, Any]], seen: pd.DataFrame, unseen: pd.DataFrame) -> None:
    from sklearn.metrics import average_precision_score, roc_auc_score

    for name, parts in conditions.items():
        training, truth = labels_for(seen, name), labels_for(unseen, name).dropna()
        parts["training"] = {"cases": (training == 1).sum(), "controls": (training == 0).sum()}
        if truth.nunique() == 2:
            scores = parts["scores"][truth.index]
            parts.setdefault("calibration", _calibration(scores, truth, np.ones(len(truth))))
            parts["held_out"] = {
                "charts": len(truth),
                "cases": int(truth.sum()),
                "auroc": roc_auc_score(truth, scores),
                "auprc": average_precision_score(truth, scores),
            }


def _calibration(scores: pd.Series, truth: pd.Series, weights: np.ndarray) -> list[dict[str, float]]:
    """The mean score and the share of cases in each band of scores."""
    charts = pd.DataFrame({"score": scores * weights, "observed": truth * weights, "weight": weights, "charts": 1})
    bands = charts.groupby(np.digitize(scores, CALIBRATION_EDGES)).sum()
    bands[["score", "observed"]] = bands[["score", "observed"]].div(bands["weight"], axis=0)
    return bands[bands["charts"] >= FEWEST_CHARTS].to_dict("records")
