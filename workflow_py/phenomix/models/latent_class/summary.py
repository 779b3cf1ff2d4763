"""What a fit tells: estimates with 95% intervals, and totals over the patients for figures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from phenomix.models import diagnostics
from phenomix.models.latent_class.components.base import Derived
from phenomix.models.latent_class.components.biomarker import Biomarker
from phenomix.models.latent_class.design import moments
from phenomix.models.latent_class.inference import N_CHAINS, Draws
from phenomix.models.latent_class.modes import Fit
from phenomix.models.latent_class.patients import Patients
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.specification import EVIDENCE
from phenomix.records.cohort import MIN_PATIENTS

# What most readers want comes first.
HEADLINE = ("prevalence", "shift", "sensitivity", "specificity", "covariate_effect")
N_BINS = 70


def evaluate(posterior: Posterior, theta: np.ndarray, noise: np.ndarray | float = 0.0) -> Derived:
    """Each row of the summary at each draw. `noise` is added to the classes' shares."""
    rows = {(q.name, q.variable): q.value(theta) for q in posterior.prior.quantities if q.shown}
    rows |= posterior.specification.derived(theta)
    shares = (posterior.shares(theta) + noise).clip(0, 1).T
    if len(shares) == 2:
        rows["prevalence", ""] = shares[1]
    else:
        rows |= {("prevalence", name): share for name, share in zip(posterior.design.class_names, shares, strict=True)}
    effects = {variable: values for (name, variable), values in rows.items() if name == "covariate_effect"}
    rows |= {("odds_ratio", variable): np.exp(values) for variable, values in effects.items()}
    order = list(dict.fromkeys([*HEADLINE, *(name for name, _ in rows)]))
    return dict(sorted(rows.items(), key=lambda row: order.index(row[0][0])))


def summarise(
    values: Sequence[Derived], draws: Sequence[Draws], probabilities: Sequence[float], estimate: Derived | None = None
) -> pd.DataFrame:
    """The first model's rows, each averaged over the models that have it. `estimate` stands in the column of means."""
    keys = list(values[0])
    blocks, weights = [], []
    for rows, sample, probability in zip(values, draws, probabilities, strict=True):
        n = len(sample.theta)
        blocks.append(np.array([rows.get(key, np.zeros(n)) for key in keys]))
        each = np.full(n, 1 / n) if sample.weights is None else sample.weights
        weights.append(probability * np.outer([key in rows for key in keys], each))
    samples, shares = np.hstack(blocks), np.hstack(weights)
    shares /= shares.sum(axis=1, keepdims=True)
    mean = np.einsum("qd,qd->q", samples, shares)
    lower, upper = _interval(samples, shares)
    summary = pd.DataFrame(keys, columns=["quantity", "variable"]).assign(
        mean=mean if estimate is None else [estimate[key][0] for key in keys],
        sd=np.sqrt(np.einsum("qd,qd->q", (samples - mean[:, None]) ** 2, shares)),
        lower=lower,
        upper=upper,
    )
    fixed = (summary["sd"] <= 1e-11 * np.abs(mean)).to_numpy()
    summary.loc[fixed, ["mean", "sd"]] = np.column_stack([lower, 0 * lower])[fixed]
    if draws[0].method == "hmc":
        chains = np.where(fixed, 0, blocks[0].T).reshape(N_CHAINS, -1, len(keys))
        summary["r_hat"], summary["ess"] = diagnostics.r_hat(chains), diagnostics.ess(chains)
    return summary


def _interval(samples: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
    """The 2.5% and 97.5% points of each row."""
    if (shares == shares[0, 0]).all():
        return list(np.sort(samples)[:, np.ceil(np.array([0.025, 0.975]) * samples.shape[1]).astype(int) - 1].T)
    order, rows = np.argsort(samples), np.arange(len(samples))
    below = np.take_along_axis(shares, order, axis=1).cumsum(axis=1)
    return [samples[rows, order[rows, (below < level).sum(axis=1)]] for level in (0.025, 0.975)]


def class_means(fit: Fit) -> pd.DataFrame:
    """Of each column and covariate, over the patients weighted by their probability of the class."""
    patients, design = fit.residuals.patients, fit.posterior.design
    values: dict[str, np.ndarray] = {}
    for component in fit.posterior.specification.of_kind(*EVIDENCE):
        part, y = component.part, patients.y[component.row]
        if part.kind in ("item", "ordinal"):
            values |= {f"{part.column}={level}": (y == i) + 0 * y for i, level in enumerate(part.levels)}
        else:
            values[part.column] = part.centre + part.scale * y
    values |= {f.name: f.centre + f.scale * x for f, x in zip(design.features, patients.x, strict=True) if not f.blank}
    means = [[moments(column, mass)[0] for mass in fit.residuals.masses] for column in values.values()]
    return pd.DataFrame(means, pd.Index(list(values), name="variable"), design.class_names)


def histograms(fit: Fit, counts: np.ndarray) -> dict[str, pd.DataFrame]:
    """For each biomarker, less any covariates' effects: bins, the patients in each, and how many each class expects.

    So that no patient's own value is kept, the end bins are open and none holds fewer than `MIN_PATIENTS` of `counts`.
    """
    patients, theta, result = fit.posterior.patients, fit.mode.theta, {}
    biomarkers = fit.posterior.specification.biomarkers
    weights = patients.weights * (counts.sum() / patients.weights.sum())
    masses = fit.posterior.responsibilities(theta) * weights if biomarkers else None
    for biomarker in biomarkers:
        part, seen = biomarker.part, ~np.isnan(patients.y[biomarker.row])
        values = (patients.y[biomarker.row] - patients.predictor(biomarker, theta))[seen]
        sides = patients.censoring.get(biomarker.row, np.zeros(len(seen)))[seen]
        edges = _edges(patients, biomarker, theta, values, sides)
        values = np.where(sides == 0, values, np.copysign(np.inf, sides))
        if len(edges := _merged(edges, values, counts[seen])) >= 2:
            [mean], [variance] = fit.posterior.specification.score_moments(biomarker, theta[None])
            below = ndtr((biomarker.normal_scores(edges, theta).T - mean) / np.sqrt(variance))
            expected = np.diff(below, axis=0, prepend=0, append=1) * (masses @ seen)
            ends = part.centre + part.scale * np.r_[-np.inf, edges, np.inf]
            observed = np.bincount(np.searchsorted(edges, values, "right"), weights[seen], len(edges) + 1)
            bins = pd.DataFrame(expected, columns=fit.posterior.design.class_names)
            result[part.column] = bins.assign(low=ends[:-1], high=ends[1:], patients=observed)
    return result


def _edges(
    patients: Patients, biomarker: Biomarker, theta: np.ndarray, values: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    reach = biomarker.values_at(np.array([-4, 4]), theta)
    low, high = max(reach.min(), np.floor(values.min())), min(reach.max(), np.ceil(values.max()))
    # Each bin holds a whole number of the lab's rounding steps, or the bars would be a comb.
    step = patients.resolution(biomarker.row)
    width = step * np.ceil((high - low) / N_BINS / step)
    zero = -biomarker.part.centre / biomarker.part.scale
    edges = zero % step + step * (low // step - 0.5) + width * np.arange(1, N_BINS)
    # Censored values belong in the open bins.
    lower_limit, upper_limit = values[sides < 0].max(initial=-np.inf), values[sides > 0].min(initial=np.inf)
    return edges[(edges > lower_limit - step) & (edges < upper_limit + step)]


def _merged(edges: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    below = np.bincount(np.searchsorted(edges, values, "right"), counts, len(edges) + 1).cumsum()
    kept, passed = [], 0.0
    for i in range(len(edges)):
        if min(below[i] - passed, below[-1] - below[i]) >= MIN_PATIENTS:
            kept.append(i)
            passed = below[i]
    return edges[kept]
