"""Comparison with other explanations of the table: other numbers of classes, no classes, and a continuous trait."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, entr

from phenomix.models.latent_class.design import LOADINGS, RANDOM_EFFECT
from phenomix.models.latent_class.design import LatentExtension as Extension
from phenomix.models.latent_class.extensions import refit
from phenomix.models.latent_class.modes import Fit
from phenomix.models.latent_class.posterior import Posterior, log_jacobian
from phenomix.models.latent_class.search import SEARCH_PRIOR_WEIGHT, continue_from, optimise_from
from phenomix.models.latent_class.starts import estimate

N_FOLDS = 5
TRAIT = {Extension(RANDOM_EFFECT), Extension(LOADINGS)}
# The classes must lead a continuous trait by this much in log-likelihood, less one for each further parameter.
TRAIT_MARGIN = 2.0
# Both alternatives are tried on this many patients or cells first, and on ten times as many until the classes lead
# by this much.
FIRST_SAMPLE, FIRST_CELLS, CLEAR_LEAD = 2000, 100_000, 20.0
TOLERANCE = 1e-2


class Alternative(NamedTuple):
    """How far the classes lead a model without any, in log-likelihood, and how far they must."""

    gain: float
    needed: float
    n_patients: float

    @property
    def fits_as_well(self) -> bool:
        return self.gain < self.needed


def against_one_class(fit: Fit, rng: np.random.Generator) -> Alternative:
    """The classes must win by BIC, or beyond chance.

    With one class the likelihood ratio is not chi-squared. In simulations it stays below that with twice the degrees
    of freedom, as Wolfe (1971) proposed.
    """
    return _compare(fit, rng, trait=False)


def against_trait(fit: Fit, rng: np.random.Generator) -> Alternative:
    """The trait is one class with a loading for each column: a probit item response model. The comparison is AIC's."""
    return _compare(fit, rng, trait=True)


def _compare(fit: Fit, rng: np.random.Generator, trait: bool) -> Alternative:
    whole = fit.posterior
    size = min(FIRST_SAMPLE, FIRST_CELLS // len(whole.design.parts))
    while True:
        patients = whole.patients.sample(size)
        # Nothing predicts the trait, so covariates must not help the classes either.
        changed = patients.under(phenotype=[]) if trait and whole.design.phenotype else patients
        classes = fit if changed is whole.patients else refit(fit, whole.related(changed), rng, exact=False)
        other = _without_classes(classes, trait)
        n_patients, n_more = classes.posterior.n_patients, classes.n_parameters - other.n_parameters
        by_bic, by_chance = n_more * np.log(n_patients) / 2, chdtri(2 * max(n_more, 1), 0.001) / 2
        needed = n_more + TRAIT_MARGIN if trait else min(by_bic, by_chance)
        found = Alternative(classes.log_likelihood - other.log_likelihood, float(needed), n_patients)
        if patients is whole.patients or found.gain > found.needed + CLEAR_LEAD or size >= 100 * FIRST_SAMPLE:
            return found
        size *= 10


def _without_classes(fit: Fit, trait: bool) -> Fit:
    source = fit.posterior
    extensions = set(source.design.extensions) - TRAIT | (TRAIT if trait else set())
    patients = source.patients.under(n_classes=1, phenotype=[], half_width=0.0, extensions=tuple(sorted(extensions)))
    posterior = Posterior(patients, source.prior.for_model(patients))
    start = estimate(patients, np.ones((1, patients.n_rows)))
    if trait:  # Each column starts out rising or falling as it does along the line that best separates the classes.
        profiles = source.specification.profiles(fit.mode.theta)
        scores = np.linalg.svd(profiles - profiles.mean(axis=0), full_matrices=False)[0][:, 0]
        for old, new in zip(source.specification.components, patients.specification.components, strict=True):
            direction = np.sign(scores @ old.profile(fit.mode.theta)[:, 0]) * np.sign(scores[-1])
            start.theta[new.blocks["loading"]] = 0.6 * direction
    mode = optimise_from(posterior.varied(prior_weight=SEARCH_PRIOR_WEIGHT), start, tolerance=TOLERANCE)
    assert mode is not None  # A column's own mean and SD always give it a finite likelihood.
    return Fit(posterior, [mode])


def bic(fit: Fit, n_patients: float) -> float:
    """Schwarz (1978). `n_patients` differs from the sum of the weights in a survey."""
    return float(-2 * scaled_log_likelihood(fit, n_patients) + fit.n_parameters * np.log(n_patients))


def scaled_log_likelihood(fit: Fit, n_patients: float) -> float:
    return fit.log_likelihood * (n_patients / fit.posterior.n_patients)


def relative_entropy(fit: Fit) -> float:
    """1 if every patient's class is certain, and 0 if nothing tells them apart (Ramaswamy et al. 1993)."""
    residuals, n_classes = fit.residuals, fit.posterior.design.n_classes
    mean = np.average(entr(residuals.responsibilities).sum(axis=0), weights=residuals.patients.weights)
    return float(1 - mean / np.log(n_classes)) if n_classes > 1 else np.nan


def held_out_log_likelihood(fit: Fit, folds: np.ndarray) -> float:
    """Each fold's, at the posterior mode of the others. A maximum likelihood could give an unseen level no chance."""
    source, total = fit.posterior, 0.0
    for held in folds:
        rest = source.patients.with_weights((source.patients.weights - held).clip(0))
        mode = continue_from(
            Posterior(rest, source.prior), source, replace(fit.mode, covariance=_start_covariance(fit))
        )
        total += source.likelihood.pointwise((mode or fit.mode).theta[None])[0] @ held
    return float(total + log_jacobian(source.patients))


def _start_covariance(fit: Fit) -> np.ndarray:
    """A maximum likelihood's is vast at a rate of 0 or 1, where a prior will bring the estimate back."""
    return np.linalg.inv(fit.mode.precision + np.eye(fit.posterior.size))


def compare_classes(fits: Sequence[Fit], counts: np.ndarray, rng: np.random.Generator | None) -> pd.DataFrame:
    """A row for each fit. `counts` are each row's patients. With `rng`, they are dealt into folds and held out."""
    n_patients, weights = counts.sum(), fits[0].posterior.patients.weights
    table = pd.DataFrame(
        {
            "classes": [fit.posterior.design.n_classes for fit in fits],
            "log_likelihood": [scaled_log_likelihood(fit, n_patients) for fit in fits],
            "parameters": [fit.n_parameters for fit in fits],
            "bic": [bic(fit, n_patients) for fit in fits],
            "entropy": [relative_entropy(fit) for fit in fits],
            "held_out_log_likelihood": np.nan,
            "smallest_class": [fit.posterior.shares(fit.mode.theta[None]).min() for fit in fits],
            "extensions": ["; ".join(map(str, fit.posterior.design.extensions)) for fit in fits],
        }
    )
    if rng is not None:
        folds = rng.multinomial(counts.astype(np.int64), np.full(N_FOLDS, 1 / N_FOLDS)).T * (weights / counts)
        held_out = [held_out_log_likelihood(fit, folds) for fit in fits]
        table["held_out_log_likelihood"] = np.array(held_out) * n_patients / weights.sum()
    return table.assign(chosen=table.index == table["bic"].idxmin())
