"""Simulated reviews of populations whose truth is known. The tests and benchmarks/charts.py share them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, logit, ndtri

from phenomix import InputError, Validation
from phenomix.charts.thresholds import simultaneous_bounds


def binormal(n, prevalence, auroc, hidden=0, seed=0):
    """Calibrated scores and the truth. A share `hidden` of the cases look just like the other patients."""
    random = np.random.default_rng(seed)
    case = np.arange(n) < round(prevalence * n)
    gap = np.sqrt(2) * ndtri(auroc)
    evidence = random.normal(gap * (case & (random.random(n) >= hidden)))
    return population(expit(logit(prevalence) + gap * (evidence - gap / 2)), case)


def ranked(risk):
    """Patients scored by their falling risk, with cases spread so that every top group has just that PPV."""
    case = np.diff(np.floor(np.r_[0, risk.cumsum()] + 1e-9)) > 0
    return population(risk.clip(1e-3, 1 - 1e-3) - np.linspace(0, 1e-4, len(risk)), case)


def miscalibrated(people, shift):
    return people.assign(score=expit(logit(people["score"]) + shift))


def population(score, case, **others):
    ids = pd.RangeIndex(len(case)).astype(str).rename("patient_id")
    return pd.DataFrame({"score": score, "case": case, **others}, ids)


def study(n, auroc, differential=False, hidden=0, prevalence=0.1, seed=0):
    """A new cohort in which the exposure doubles the odds of the phenotype, and the phenotype has effects of its own.

    If errors are `differential`, the exposed are seen more often: their cases and their controls both score higher.
    """
    random = np.random.default_rng(seed)
    exposure, age = (random.random(n) < 0.3) * 1.0, random.normal(size=n)
    case = random.random(n) < expit(logit(prevalence) - 0.3 + np.log(2) * exposure + 0.3 * age)
    gap = np.sqrt(2) * ndtri(auroc)
    seen = case & (random.random(n) >= hidden * (1 - differential * exposure))
    evidence = random.normal(gap * seen + 0.8 * differential * (exposure - 0.3))
    return population(
        expit(logit(prevalence) + gap * (evidence - gap / 2)),
        case,
        exposure=exposure,
        age=age,
        died=(random.random(n) < expit(-1.5 + np.log(2) * case + 0.5 * exposure)) * 1.0,
        pressure=0.5 * case + 0.3 * exposure + random.normal(size=n),
    )


def answered(review, case, upto=np.inf, unsure=None):
    """A review by someone who knows the truth, reads `upto` that place, and cannot decide the `unsure` charts."""
    patients = review.patients
    read = patients["place"].between(1, upto) & ~patients["training"]
    unsure = read & (False if unsure is None else unsure.reindex(patients.index))
    label = np.where(read & ~unsure, case.reindex(patients.index), patients["label"].where(patients["training"]))
    return replace(review, patients=patients.assign(label=label, unsure=unsure))


def true_accuracy(flagged, case):
    flagged, case = np.asarray(flagged), np.asarray(case)
    return pd.Series(
        {
            "ppv": case[flagged].mean(),
            "sensitivity": flagged[case].mean(),
            "specificity": (~flagged)[~case].mean(),
            "npv": (~case)[~flagged].mean(),
            "prevalence": case.mean(),
        }
    )


def covers(table, truth):
    """Whether each interval holds the truth. One that is not given says nothing false."""
    table = table.reindex(truth.index)
    return ~((table["lower"] - 1e-9 > truth) | (table["upper"] + 1e-9 < truth))


def exact_width(cases, charts):
    """The mean width of Clopper and Pearson's 95% interval."""
    upper = np.nan_to_num(betaincinv(cases + 1, charts - cases, 0.975), nan=1)
    return float((upper - np.nan_to_num(betaincinv(cases, charts - cases + 1, 0.025))).mean())


def draws(people, n_reviews, charts=200, **options):
    """Blank reviews of one population, and its truth in their order."""
    validation = Validation(people["score"], "condition")
    first = validation.draw(charts, **options)
    return (redrawn(first, seed) for seed in range(n_reviews)), people["case"].reindex(validation.scores.index)


def redrawn(review, seed):
    """Another sample by the same design, without the cost of planning it again."""
    random, place = np.random.default_rng(seed), review.patients["place"].to_numpy()
    stratum, shuffled = review.patients["stratum"].to_numpy(), np.zeros_like(place)
    shuffled[np.argsort(stratum, kind="stable")] = place[np.lexsort([random.random(len(place)), stratum])]
    for start, end in pairwise([0, *review.plan.rounds]):
        shuffled[(start < shuffled) & (shuffled <= end)] = start + 1 + random.permutation(end - start)
    return replace(review, patients=review.patients.assign(place=shuffled), plan=replace(review.plan, seed=seed))


def validations(people, n_reviews, charts=200, ppv=None):
    """Each interval's coverage, and the PPV's mean width beside exact intervals from simple random samples."""
    validation, tables = Validation(people["score"], "condition"), []
    case = people["case"].reindex(validation.scores.index)
    for seed in range(n_reviews):
        review = validation.draw(charts, ppv=ppv, random_state=seed)
        tables.append(answered(review, case).estimates())
    flagged = review.patients["score"] >= review.threshold
    truth = true_accuracy(flagged, case)
    result = pd.concat([covers(table, truth) for table in tables], axis=1).mean(axis=1)
    result["width"] = np.mean([table.at["ppv", "upper"] - table.at["ppv", "lower"] for table in tables])
    random, hits = np.random.default_rng(0), case[flagged].sum()
    for name, n_flagged in {
        "random charts": random.hypergeometric(flagged.sum(), (~flagged).sum(), charts, 5000),
        "random flagged charts": np.full(5000, (review.patients["place"][flagged] > 0).sum()),
    }.items():
        result[name] = exact_width(random.hypergeometric(hits, flagged.sum() - hits, n_flagged), n_flagged)
    return result


def selected(review, ppv):
    """The cohort, or None if there is none or the request is refused."""
    try:
        return review.select(ppv)
    except InputError:
        return None


def misses(cohort, case):
    """Whether a cohort's threshold breaks its guarantee, before any chart overruled a score."""
    return cohort is not None and case.to_numpy()[cohort.classification.flagged].mean() <= cohort.target


def selections(people, n_reviews, ppv, aimed=True):
    """How often 200 charts find a cohort, miss `ppv`, or give it a wrong interval; and its share of the best size."""
    reviews, case = draws(people, n_reviews, ppv=ppv if aimed else None)
    cohorts = list(filter(None, (selected(answered(review, case), ppv) for review in reviews)))
    meets = np.flatnonzero(case.to_numpy().cumsum() > ppv * np.arange(1, len(case) + 1))
    wrong = sum(~covers(cohort.estimates(), true_accuracy(cohort.classification.members, case)) for cohort in cohorts)
    return pd.Series(
        {
            "found": len(cohorts) / n_reviews,
            "missed": sum(misses(cohort, case) for cohort in cohorts) / n_reviews,
            "size": np.mean([cohort.n_flagged for cohort in cohorts]) / (1 + meets[-1])
            if cohorts and len(meets)
            else np.nan,
            "worst coverage": 1 - np.max(wrong) / n_reviews,
        }
    )


def peeking(people, n_reviews, every=10, extensions=(100, 200)):
    """How often the PPV's interval holds at every look: after `every` few charts, and after each extension too.

    Nobody can do worse than to stop at the first look that misleads.
    """
    review, case = Validation(people["score"], "condition").draw(200), people["case"]
    for charts in extensions:
        review = answered(review, case).extend(charts)
    flagged, case = review.classification().flagged, case[review.patients.index].to_numpy()
    rounds, held = review.plan.rounds, []
    looks = [(upto, rounds[:1]) for upto in range(every, rounds[0] + 1, every)]
    looks += [(rounds[number], rounds[: number + 1]) for number in range(1, len(rounds))]
    for seed in range(n_reviews):
        sample, row = redrawn(review, seed).sample, []
        for upto, so_far in looks:
            label = np.where((sample.place > 0) & (sample.place <= upto), case, np.nan)
            tally = replace(sample, label=label, rounds=so_far).tally(flagged)
            row.append(tally.fewest(0.025) <= case[flagged].sum() <= tally.most(0.025))
        held.append(row)
    held, planned = np.array(held), len(looks) - len(extensions)
    return pd.Series(
        {
            "one look": held[:, planned - 1].mean(),
            "stopping early": held[:, :planned].all(axis=1).mean(),
            "extending": held[:, planned - 1 :].all(axis=1).mean(),
            "both": held.all(axis=1).mean(),
        }
    )


def any_target(people, n_reviews):
    """How often a sample drawn without a target keeps the guarantee of `select` for every target at once."""
    reviews, case = draws(people, n_reviews)
    running, kept = case.to_numpy().cumsum(), 0
    for review in reviews:
        scores, sample = review.patients["score"].to_numpy(), answered(review, case).sample
        bounds = simultaneous_bounds(sample, scores, sample.eligible, review.threshold)
        sizes = np.searchsorted(-scores, -bounds.index, side="right")
        kept += (bounds <= running[sizes - 1] / sizes + 1e-9).all()
    return kept / n_reviews


def by_group(people, n_reviews, column, planned=False):
    """Each measure's worst coverage among the groups, and the mean width of the widest interval for sensitivity."""
    reviews, case = draws(people, n_reviews, by=people[column] if planned else None)
    groups, tables = people[column][case.index].astype(int), []
    for review in reviews:
        tables.append(answered(review, case).estimates(groups))
    score, truth = review.patients["score"], {}
    for name, own in case.groupby(groups):
        truth[name] = true_accuracy(score[own.index] >= review.threshold, own)
        truth[name]["calibration"] = own.mean() / score[own.index].mean()
    coverage = pd.concat([covers(table, pd.concat(truth)) for table in tables], axis=1).mean(axis=1)
    result = coverage.groupby(level=1).min()[["ppv", "sensitivity", "calibration"]]
    widths = pd.concat([table["upper"] - table["lower"] for table in tables], axis=1).mean(axis=1)
    result["width"] = widths.xs("sensitivity", level=1).max()
    return result
