"""Simulated chart reviews of populations whose truth is known, to check what `validate` and `select` promise."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, logit, ndtri

from phenomix.charts.review import Review
from phenomix.charts.training import one_condition
from phenomix.charts.validation import Validation
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, name_of, write_table
from phenomix.records.labels import read_labels, read_patients


def binormal(n: int, prevalence: float, auroc: float, hidden: float = 0, seed: int = 0) -> pd.DataFrame:
    """Calibrated scores and the truth. A share `hidden` of the cases look just like the other patients."""
    random = np.random.default_rng(seed)
    case = np.arange(n) < round(prevalence * n)
    gap = np.sqrt(2) * ndtri(auroc)
    evidence = random.normal(gap * (case & (random.random(n) >= hidden)))
    return _population(expit(logit(prevalence) + gap * (evidence - gap / 2)), case)


def ranked(risk: np.ndarray) -> pd.DataFrame:
    """Patients scored by their falling risk, with cases spread so that every top group has just that PPV."""
    case = np.diff(np.floor(np.r_[0, risk.cumsum()] + 1e-9)) > 0
    return _population(risk.clip(1e-3, 1 - 1e-3) - np.linspace(0, 1e-4, len(risk)), case)


def miscalibrated(population: pd.DataFrame, shift: float) -> pd.DataFrame:
    return population.assign(score=expit(logit(population["score"]) + shift))


def _population(score: np.ndarray, case: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"score": score, "case": case}, pd.RangeIndex(len(case)).astype(str).rename("patient_id"))


def answered(review: Review, case: pd.Series) -> Review:
    """A review by someone who knows the truth."""
    patients = review.patients
    label = np.where(patients["place"] > 0, case.reindex(patients.index), patients["label"])
    return replace(review, patients=patients.assign(label=label))


def fill_in(sheet: Path, answers: Source, condition: str | None = None) -> pd.DataFrame:
    """Answer a blank sheet, in place, from labels that are already known: all, or those of `condition`."""
    blank, known = read_labels(sheet), read_labels(answers)
    if blank.notna().any(axis=None):
        raise InputError(f"{sheet.name} already has answers, which would be lost. Give a blank sheet.")
    known = known.reindex(pd.Index(read_patients(sheet)["patient_id"]))
    # One condition on each side needs no common name.
    alone = blank.shape[1] == 1 and (condition is not None or known.shape[1] == 1)
    names = {name: condition if alone else name for name in blank}
    columns = {name: known[one_condition(known, wanted, name_of(answers))] for name, wanted in names.items()}
    filled = pd.DataFrame(columns)
    write_table(filled.astype("Int8"), sheet)
    return filled


def true_accuracy(flagged: pd.Series, case: pd.Series) -> pd.Series:
    return pd.Series(
        {
            "ppv": case[flagged].mean(),
            "sensitivity": flagged[case].mean(),
            "specificity": (~flagged)[~case].mean(),
            "npv": (~case)[~flagged].mean(),
            "prevalence": case.mean(),
        }
    )


def exact_width(cases: np.ndarray, charts: np.ndarray) -> float:
    """The mean width of Clopper and Pearson's 95% interval."""
    upper = np.nan_to_num(betaincinv(cases + 1, charts - cases, 0.975), nan=1)
    return float((upper - np.nan_to_num(betaincinv(cases, charts - cases + 1, 0.025))).mean())


def validations(population: pd.DataFrame, n_reviews: int, charts: int = 200, ppv: float | None = None) -> pd.Series:
    """Each interval's coverage, and the PPV's mean width beside exact intervals from simple random samples."""
    validation = Validation(population["score"], "condition")
    case = population["case"].reindex(validation.scores.index)
    reviews = (answered(validation.draw(charts, ppv=ppv, random_state=seed), case) for seed in range(n_reviews))
    _, lower, upper = np.array([review.estimates() for review in reviews]).transpose(2, 0, 1)

    first = validation.draw(charts, ppv=ppv)
    flagged = validation.scores >= first.threshold
    truth = true_accuracy(flagged, case)
    result = pd.Series(((lower - 1e-9 <= truth.to_numpy()) & (truth.to_numpy() <= upper + 1e-9)).mean(0), truth.index)
    result["width"] = (upper - lower)[:, 0].mean()
    random, hits = np.random.default_rng(0), case[flagged].sum()
    for name, n_flagged in {
        "random charts": random.hypergeometric(flagged.sum(), (~flagged).sum(), charts, 5000),
        "random flagged charts": np.full(5000, (first.patients["place"][flagged] > 0).sum()),
    }.items():
        result[name] = exact_width(random.hypergeometric(hits, flagged.sum() - hits, n_flagged), n_flagged)
    return result


def selections(population: pd.DataFrame, n_reviews: int, ppv: float, aimed: bool = True) -> pd.Series:
    """How often 200 charts find a cohort, how often its threshold misses `ppv`, and its share of the best size."""
    validation = Validation(population["score"], "condition")
    case = population["case"].reindex(validation.scores.index)
    meets = case.to_numpy().cumsum() > ppv * np.arange(1, len(case) + 1)
    sizes = []
    for seed in range(n_reviews):
        review = answered(validation.draw(200, ppv=ppv if aimed else None, random_state=seed), case)
        try:
            sizes.append(review.select(ppv).n_flagged)
        except InputError:
            continue
    size = np.mean(sizes) / (1 + np.flatnonzero(meets)[-1]) if sizes and meets.any() else np.nan
    missed = sum(not meets[size - 1] for size in sizes)
    return pd.Series({"found": len(sizes) / n_reviews, "missed": missed / n_reviews, "size": size})
