"""Checks of fit. A failed one says what is wrong and what to do about it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from phenomix.models.latent_class.cavi import MAX_SWEEPS
from phenomix.models.latent_class.comparison import Alternative
from phenomix.models.latent_class.design import PAIR, LatentExtension
from phenomix.models.latent_class.extensions import Weighed
from phenomix.models.latent_class.inference import MAX_RIVAL_MASS, MIN_EFFICIENCY, Draws
from phenomix.models.latent_class.joint_prior import ONE_SD
from phenomix.models.latent_class.modes import MIN_CASES, Fit, pressed_bounds
from phenomix.models.latent_class.residuals import MAX_CORRELATION
from phenomix.models.latent_class.search import follows_rule

PASSED, FAILED, UNTESTED = "passed", "failed", "cannot be tested"
# A misfit must be both beyond chance and at least this large, for in a large cohort everything is beyond chance.
MAX_SKEW, MAX_GAP, MAX_LOG_SD_RATIO, MAX_DISPERSION = 0.3, 0.02, 0.25, 1.2
# The odds at the top of the prevalence's interval over those at its bottom.
MAX_PREVALENCE_SPREAD = 20
MAX_PAIRS_NAMED = 10
DECLINED = (
    "A more flexible shape fits better, but was not used, because its classes predict the indicators worse. That is a "
    "sign of degrees of disease, so the prevalence depends on where the line is drawn, and the intervals are too "
    "narrow. Try more classes, or give known statuses."
)
# Checks that mostly fail for one cause, and are told together.
TOPICS = {
    "classes": ("one class", "continuous trait", "class size", "identification", "rival modes"),
    "distributions": ("biomarker shape", "biomarker SD", "dispersion"),
}


class Check(NamedTuple):
    check: str
    variable: str
    statistic: float
    passed: bool | None  # None if it cannot be tested.
    message: str


def tabulate(checks: Iterable[Check]) -> pd.DataFrame:
    table = pd.DataFrame(list(checks), columns=list(Check._fields))
    results = [UNTESTED if passed is None else PASSED if passed else FAILED for passed in table["passed"]]
    return table.assign(result=results).assign(passed=lambda table: table["result"] == PASSED)


def findings(checks: pd.DataFrame) -> list[dict[str, str]]:
    """The checks with related ones merged: a topic, a result, and a message that gives each sentence once."""
    topics = {check: topic for topic, members in TOPICS.items() for check in members}
    merged: dict[tuple[str, str], list[str]] = {}
    for check, result, message in zip(checks["check"], checks["result"], checks["message"], strict=True):
        merged.setdefault((topics.get(check, check), result), []).extend(re.split(r"(?<=\.) (?=\S)", message))
    return [
        # Keeping a repeated sentence's last place puts the shared remedy after all the faults.
        {"topic": topic, "result": result, "message": " ".join(reversed(dict.fromkeys(reversed(sentences))))}
        for (topic, result), sentences in sorted(
            merged.items(), key=lambda item: [FAILED, UNTESTED, PASSED].index(item[0][1])
        )
    ]


def check_fit(weighed: Weighed, draws: Draws, summary: pd.DataFrame) -> Iterator[Check]:
    """Residuals are taken at the chosen mode of the most probable model."""
    fit = weighed.fits[0]
    shapes = [*_shapes(fit, weighed), *_dispersions(fit)]
    yield _inference(draws, fit)
    if fit.posterior.design.n_classes > 1:
        yield _size(fit)
        yield _identification(fit, summary[summary["quantity"] == "prevalence"])
        yield from _naming(fit)
    yield from _bounds(fit)
    yield _rivals(fit, misfit=not all(check.passed for check in shapes))
    yield from shapes
    yield from _dependence(fit, weighed)


def check_one_class(found: Alternative, n_classes: int) -> Check:
    many = "two" if n_classes == 2 else str(n_classes)
    gain = f"gain {max(found.gain, 0):,.1f} in log-likelihood on {found.n_patients:,.0f} patients"
    message = f"The {many} classes {gain} over one class."
    if found.fits_as_well:
        message = (
            f"One class fits as well as {many}: they {gain}, where {found.needed:,.1f} would be needed. The table "
            "shows no classes, so do not use the prevalence or the scores."
        )
    return Check("one class", "", found.gain, not found.fits_as_well, message)


def check_trait(found: Alternative | None) -> Check:
    if found is None:
        message = "Whether a continuous trait would fit as well as classes cannot be tested with so few columns."
        return Check("continuous trait", "", np.nan, None, message)
    lead = f"{found.gain:,.1f} in log-likelihood on {found.n_patients:,.0f} patients"
    message = f"The classes lead a continuous trait by {lead}."
    if found.fits_as_well:
        message = (
            f"A continuous trait, such as severity or use of care, fits as well as the classes, which lead it by "
            f"{lead}. The classes may be only the two ends of that trait, so confirm them by chart review."
        )
    return Check("continuous trait", "", found.gain, not found.fits_as_well, message)


def solutions(fit: Fit) -> pd.DataFrame:
    """The modes in the users' terms; the chosen one is first."""
    posterior, modes = fit.posterior, [mode for mode in fit.modes if mode is fit.mode or mode.converged]
    theta, columns = np.array([mode.theta for mode in modes]), {}
    shares = posterior.shares(theta).T
    if len(shares) == 2:
        shown = [q for q in posterior.prior.quantities if q.name in ("shift", "sensitivity", "specificity")]
        columns = {"prevalence": shares[1], **{quantity.label: quantity.value(theta) for quantity in shown}}
    else:
        columns = {
            f"prevalence[{name}]": share for name, share in zip(posterior.design.class_names, shares, strict=True)
        }
    return pd.DataFrame({"log_density": [mode.log_density - fit.mode.log_density for mode in modes], **columns})


def _inference(draws: Draws, fit: Fit) -> Check:
    found = draws.diagnostics
    if draws.method == "vb":
        k, passed = found["pareto_k"], draws.weights is not None or found["importance_efficiency"] > MIN_EFFICIENCY
        message = f"{found['importance_efficiency']:.0%} of draws are effective."
        if draws.weights is not None:
            message = f"Pareto k is {k:.2f}, and {message}"
        remedy = " Without classes the posterior is not worth sampling, so the intervals are rough."
        return Check("inference", "", k, passed, message + remedy * (not passed))
    if draws.method == "hmc":
        passed = found["r_hat"] < 1.05 and found["ess"] > 100 and found["divergences"] < 0.05 * len(draws.theta)
        message = (
            f"HMC's largest R-hat is {found['r_hat']:.3f} and its smallest ESS {found['ess']:,.0f}, with "
            f"{found['divergences']:.0f} divergent paths."
        )
        remedy = (
            " The chains have not settled, so the intervals are rough. Add priors or known statuses, or more draws."
        )
        return Check("inference", "", found["r_hat"], passed, message + remedy * (not passed))
    if draws.method == "cavi":
        state = "converged in" if found["sweeps"] < MAX_SWEEPS else "was still moving after"
        message = f"cavi {state} {found['sweeps']:.0f} sweeps. Its intervals are too narrow: publish those of vb."
        return Check("inference", "", found["sweeps"], False, message)
    message = "The likelihood is at its maximum." if fit.mode.converged else "The likelihood is still rising. Use vb."
    return Check("inference", "", np.nan, fit.mode.converged, message)


def _size(fit: Fit) -> Check:
    sizes = fit.residuals.masses.sum(axis=1)
    smallest = float(sizes.min() / sizes.sum() * fit.posterior.n_patients)
    message = f"The {'smaller' if len(sizes) == 2 else 'smallest'} class holds about {smallest:,.0f} patients."
    remedy = " The data say little about so few. Add indicators, biomarkers, priors or known statuses."
    return Check("class size", "", smallest, smallest >= MIN_CASES, message + remedy * (smallest < MIN_CASES))


def _identification(fit: Fit, shares: pd.DataFrame) -> Check:
    design = fit.posterior.design
    spreads = np.exp(logit(shares["upper"].to_numpy()) - logit(shares["lower"].to_numpy()))
    spread, widest = float(spreads.max()), shares.iloc[spreads.argmax()]
    subject = f"The share of {widest['variable']}" if widest["variable"] else "The prevalence"
    message = f"{subject} lies between {100 * widest['lower']:.3g}% and {100 * widest['upper']:.3g}%."
    if [part.kind for part in design.parts] == ["availability", "biomarker"] and 0 not in fit.posterior.prior.stated:
        message += (
            f" Nothing tells the class of a patient without {design.parts[0].column}, so the data cannot identify it. "
            "Add an indicator, give a prior on the prevalence, or leave those patients out."
        )
        return Check("identification", "", spread, False, message)
    if spread > MAX_PREVALENCE_SPREAD:
        message += " The data hardly show these classes. Add indicators, biomarkers, priors or known statuses."
    return Check("identification", "", spread, not spread > MAX_PREVALENCE_SPREAD, message)


def _naming(fit: Fit) -> Iterator[Check]:
    if fit.posterior.indicators and not follows_rule(fit.posterior, fit.mode):
        message = (
            "The priors or known statuses make cases the class in which the indicators are less common. Check that "
            "they, and the indicators, are not coded the wrong way round."
        )
        yield Check("naming", "", np.nan, False, message)


def _bounds(fit: Fit) -> Iterator[Check]:
    prior = fit.posterior.prior
    if any(statement is ONE_SD for statement in prior.preset):
        message = (
            "With an SD for each class, the cases widened until they leaned on a bound in the priors. This fit, with "
            "one SD for both classes, stays inside the bounds. Its intervals on the shifts may be too narrow."
        )
        yield Check("bound", "", np.nan, False, message)
    for slot in pressed_bounds(fit):
        quantity = prior.densities[slot][0]
        message = (
            f"The data press {quantity.label} against the bound in {prior.stated[slot]!r}. Check that it is right."
        )
        yield Check("bound", quantity.variable, np.nan, False, message)


def _rivals(fit: Fit, misfit: bool) -> Check:
    """When the model does not fit, even a solution of far lower density may be the disease."""
    others = [mode for mode in fit.modes[1:] if mode.converged]
    rivals = [m for m in others if misfit or m.mass > MAX_RIVAL_MASS or m.log_density > fit.mode.log_density]
    if not rivals:
        message = (
            f"{len(others)} other solution(s), none of any weight." if others else "Every start gave this solution."
        )
        return Check("rival modes", "", 0, True, message)
    shares = 100 * fit.posterior.shares(np.array([mode.theta for mode in [fit.mode, *rivals[:3]]]))
    if shares.shape[1] == 2:
        message = (
            f"Besides this solution, with prevalence {shares[0, 1]:.3g}%, there are others with "
            f"{', '.join(f'{value:.3g}%' for value in shares[1:, 1])}. If one of those is the disease, pick it out "
            "with a bound on a shift or on the prevalence, or with known statuses."
        )
    else:
        message = f"There are {len(rivals)} other solution(s) of some weight. Compare them, or ask for fewer classes."
    return Check("rival modes", "", len(rivals), False, message)


def _shapes(fit: Fit, weighed: Weighed) -> Iterator[Check]:
    """Is each biomarker, after any transformation, normal in each class?"""
    classes = [name + "s" * (len(fit.residuals.masses) == 2) for name in fit.posterior.design.class_names]
    remedy = "Its classes may describe that shape and not the disease. " + (
        "Blank any placeholder such as 999, add indicators, or try more classes."
        if weighed.tried
        else "Let phenomix extend the model, blank any placeholder such as 999, bound its shift, or add indicators."
    )
    for biomarker in fit.posterior.specification.biomarkers:
        column, faults, skews = biomarker.column, [], []
        subject = column if biomarker.is_normal else f"{column}, even when transformed,"
        for name, shape in zip(classes, fit.residuals.shapes[column], strict=True):
            if shape.n < MIN_CASES:
                continue
            skews.append(shape.skewness)
            if abs(np.log(shape.sd)) > max(MAX_LOG_SD_RATIO, 4 / np.sqrt(shape.n)):
                message = (
                    f"The SD of {column} in {name} is {shape.sd:.2g} times the fitted one. A prior, or one SD for "
                    "both classes, may force that. If most of the column is one value, turn it into an indicator."
                )
                yield Check("biomarker SD", column, shape.sd, False, message)
                break
            if abs(shape.skewness) > max(MAX_SKEW, 4 * np.sqrt(6 / shape.n)):
                faults.append(f"skewed in {name} (skewness {shape.skewness:.2f})")
            elif shape.distance > max(MAX_GAP, 1.5 / np.sqrt(shape.n)):
                faults.append(f"not normal in {name} (off by {shape.distance:.0%} of them)")
        else:
            fitted = "a normal" if biomarker.is_normal else "its fitted"
            message = f"{column} is consistent with {fitted} distribution in each class."
            if faults:
                message = f"{subject} is {' and '.join(faults)}. The model does not fit. {remedy}"
            if column in weighed.declined:
                faults = faults or ["not quite of the fitted shape"]
                message = f"{subject} is {' and '.join(faults)}. {DECLINED}"
            yield Check("biomarker shape", column, max(skews, key=abs, default=np.nan), not faults, message)


def _dispersions(fit: Fit) -> Iterator[Check]:
    for column, (ratio, z) in fit.residuals.dispersions.items():
        failed = bool(ratio > MAX_DISPERSION and z > 3)
        message = f"Within a class, the variance of {column} is {ratio:.2g} times the fitted one."
        remedy = " Group its values into an ordinal item."
        yield Check("dispersion", column, ratio, not failed, message + remedy * failed)


def _dependence(fit: Fit, weighed: Weighed) -> Iterator[Check]:
    """For each pair of columns, a score test of a correlation within the classes that the model does not have."""
    names = [column.column for column in fit.residuals.columns]
    if len(names) < 2:
        return
    if fit.posterior.prior.degrees_of_freedom() <= 0:
        message = (
            f"Independence within a class cannot be tested: with {len(names)} columns the model can match any table. "
            "The intervals assume it, and near-copies would go unnoticed. Add a column to test it."
        )
        yield Check("independence", "", np.nan, None, message)
        return
    correlation, z, *_ = fit.residuals.dependence
    least_z = -ndtri(0.01 / len(names) / (len(names) - 1))
    failed = [
        (abs(correlation[i, j]), i, j)
        for i, j in np.argwhere((np.abs(correlation) > MAX_CORRELATION) & (np.abs(z) > least_z))
        if not weighed.rejects(LatentExtension(PAIR, (names[i], names[j])))
    ]
    more = f" So are {len(failed) - MAX_PAIRS_NAMED:,} other pairs." * (len(failed) > MAX_PAIRS_NAMED)
    remedy = "Merge such columns or leave one out" + (", or try more classes." if weighed.tried else ".")
    for _, i, j in sorted(failed, reverse=True)[:MAX_PAIRS_NAMED]:
        message = (
            f"{names[i]} and {names[j]} are correlated within a class beyond what the model allows "
            f"({correlation[i, j]:.2f}).{more} Their evidence is miscounted. {remedy}"
        )
        yield Check("independence", f"{names[i]}, {names[j]}", correlation[i, j], False, message)
    if not failed:
        largest = correlation.flat[np.abs(correlation).argmax()]
        beyond = ", beyond what the model allows" * bool(fit.posterior.design.extensions)
        yield Check("independence", "", largest, True, f"No two columns are clearly correlated within a class{beyond}.")
