"""Places to start a search: guesses at who the cases are, with the parameters that would follow, and random ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phenomix.models.latent_class.design import moments
from phenomix.models.latent_class.patients import Patients

# How many indicators and biomarkers get starts of their own.
MAX_SINGLED_OUT = 6
# The information that a patient is taken to give about an extension's parameter, until BFGS has learned better.
UNKNOWN_INFORMATION = 0.05


class Start(NamedTuple):
    theta: np.ndarray
    information: np.ndarray  # Roughly how much the data would say about each parameter if the guess were the truth.


def informed_starts(patients: Patients, rng: np.random.Generator) -> Iterator[Start]:
    """The guessed cases are the last class. Any classes between are scattered about the first."""
    n_others = patients.design.n_classes - 1
    for guess in _guesses(patients):
        if 0 < guess @ patients.weights < patients.weights.sum():
            start = estimate(patients, np.array([*[(1 - guess) / n_others] * n_others, guess]))
            yield _scattered(patients, start, slice(1, n_others), rng)


def random_starts(patients: Patients, rng: np.random.Generator) -> Iterator[Start]:
    """Without end: classes of equal size, scattered about the cohort's means."""
    n_classes = patients.design.n_classes
    centre = estimate(patients, np.full((n_classes, patients.n_rows), 1 / n_classes))
    while True:
        yield _scattered(patients, centre, slice(None), rng)


def estimate(patients: Patients, responsibilities: np.ndarray) -> Start:
    """The parameters that would follow if each row had these probabilities of the classes."""
    specification, masses = patients.specification, patients.weights * responsibilities
    theta = specification.start.copy()
    information = np.full(len(theta), UNKNOWN_INFORMATION * patients.weights.sum())
    size = masses.sum(axis=1) + 0.5
    theta[specification.membership[:, 0]] = np.log(size[1:] / size[0])
    information[specification.membership] = (size * (1 - size / size.sum()))[1:, None]
    for component in specification.components:
        component.estimate(patients.y[component.row], masses, theta, information)
    for known in specification.of_kind("known"):
        theta[known.blocks["log_odds"].ravel()] = -50, 50
    return Start(theta, information)


def _scattered(patients: Patients, start: Start, classes: slice, rng: np.random.Generator) -> Start:
    components = patients.specification.components
    slots = np.concatenate([component.blocks[component.LOCATION][classes].ravel() for component in components])
    theta = start.theta.copy()
    theta[slots] += rng.normal(0, rng.uniform(0.5, 1.5), len(slots))
    return Start(theta, start.information)


def _guesses(patients: Patients) -> Iterator[np.ndarray]:
    """Each patient's chance of being a case."""
    specification, weights = patients.specification, patients.weights

    def spread(flagged: np.ndarray, seen: np.ndarray) -> np.ndarray:
        return np.where(seen, flagged, weights[seen] @ flagged[seen] / max(weights[seen].sum(), 1))

    values = patients.y[[component.row for component in specification.of_kind("indicator", "ordinal", "count")]]
    positive = values > np.array([moments(row, weights)[0] for row in values])[:, None]
    count = positive.sum(axis=0)
    # Among very many columns everyone has a few, and nobody has half.
    common = np.quantile(count, [0.7, 0.95], weights=weights, method="inverted_cdf").tolist() * (len(positive) > 12)
    for least in sorted({1, 2, (len(positive) + 1) // 2, len(positive), *common}):
        yield 1.0 * (count >= least)
    if not specification.biomarkers:
        yield from 1.0 * positive[np.argsort(-(positive @ (weights * count)), kind="stable")[:MAX_SINGLED_OUT]]
        yield np.full(len(weights), 0.3)
    for known in specification.of_kind("known"):
        yield spread(patients.y[known.row] == 1, ~np.isnan(patients.y[known.row]))
    plain = patients.under(n_classes=2, extensions=())
    likelihood = plain.likelihood() if specification.biomarkers else None
    for biomarker in specification.biomarkers[:MAX_SINGLED_OUT]:
        values = patients.y[biomarker.row]
        if (seen := ~np.isnan(values)).any():
            rare = min(max(0.004, 4 / weights[seen].sum()), 0.1)
            cuts = np.quantile(values[seen], [0.2, rare, 0.8, 1 - rare], weights=weights[seen], method="inverted_cdf")
            for side, (wide, narrow) in zip((-1, 1), cuts.reshape(2, 2), strict=True):
                yield spread(side * values >= side * wide, seen)
                yield _gather(plain, likelihood, spread(side * values >= side * narrow, seen))


def _gather(patients: Patients, likelihood: Any, guess: np.ndarray) -> np.ndarray:
    """A rare disease hides in a tail, behind the wider class that would fit a skew.

    Its members are gathered all or none and at the controls' SD, so that the class cannot widen on the way. Then
    stragglers are dropped, so that the search comes upon the class from within.
    """
    biomarkers = patients.specification.biomarkers
    for _ in range(2):
        theta = estimate(patients, np.array([1 - guess, guess])).theta
        for biomarker in biomarkers:
            theta[biomarker.blocks["log_sd"]] = theta[biomarker.blocks["log_sd"][0]]
        if not (members := likelihood.probability(theta[None])[1] > 0.5).any():
            return guess
        guess = 1.0 * members
    for biomarker in 3 * biomarkers:
        [members] = guess.nonzero()
        values = patients.y[biomarker.row, members]
        mean, sd = moments(values, patients.weights[members])
        guess[members[np.abs(values - mean) > 2 * sd]] = 0
    return guess
