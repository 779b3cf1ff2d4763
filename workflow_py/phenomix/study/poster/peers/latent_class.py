"""A latent class posterior, restated for Stan and JAGS: the same scaled columns, parts and priors.

The programs return draws of the same parameters as our own methods, so one function summarises them all.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from phenomix.io.errors import InputError
from phenomix.models.latent_class.components.base import Component
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.priors import Density
from phenomix.models.latent_class.quantities import Quantity
from phenomix.models.latent_class.search import MIRROR
from phenomix.models.latent_class.starts import informed_starts
from phenomix.study.poster.peers import jags, stan
from phenomix.study.poster.peers.environment import source

N_WARMUP, N_DRAWS = 500, 1000
# JAGS visits every patient's nodes many times an iteration.
JAGS_WARMUP, JAGS_DRAWS, JAGS_MAX_PATIENTS = 200, 500, 100_000
# Stan's default tolerance, 1% of the bound, stops a fit to thousands of patients long before it has converged.
ADVI = {"tol_rel_obj": 1e-4, "iter": 10_000}

Draws = tuple[np.ndarray, float]  # Draws by parameters, and the CPU seconds that they took.


def start(posterior: Posterior) -> np.ndarray:
    """The best of the guesses that our own methods start from, before any fitting. Random starts find other modes."""
    guesses = np.array([theta for theta, _ in informed_starts(posterior.patients, np.random.default_rng(0))])
    swapped = posterior.contrast(guesses)[:, None] < 0
    points = posterior.coordinates(
        np.where(swapped, posterior.specification.permuted(guesses, MIRROR), guesses), margin=0.05
    )
    return posterior.theta(points[[np.nanargmax(posterior(points)[0])]])[0]


def _layout(posterior: Posterior) -> dict[str, Any]:
    """What both programs are told: the sizes, and where in theta, counted from 1, each part's parameters are."""
    design, patients, specification = posterior.design, posterior.patients, posterior.specification
    measured, labs, tests = map(specification.of_kind, ("availability", "biomarker", "indicator"))
    if posterior.prior.on_prevalence or any(component.part.features for component in labs + tests):
        raise InputError("the peers take no prior on the prevalence beside covariates, nor covariates in every part")
    if patients.censoring or specification.of_kind("item"):
        raise InputError("the peers take no censored values, and no items with several levels")

    def places(components: list[Component], block: str, of_class: int) -> np.ndarray:
        return np.array([component.blocks[block].flat[of_class] + 1 for component in components], int)

    def regression(intercept: int, features: list[int], effects: np.ndarray) -> np.ndarray:
        slots = np.full(1 + len(design.features), specification.n_parameters)
        slots[[0, *(1 + feature for feature in features)]] = intercept, *effects
        return slots + 1

    availability = [regression(c.blocks["log_odds"][0, 0], c.part.features, c.blocks["effects"]) for c in measured]
    [membership] = specification.membership
    return {
        "N": len(patients.weights),
        "F": 1 + len(design.features),
        "A": len(availability),
        "J": len(labs),
        "K": len(tests),
        "half_width": design.half_width,
        "x": np.column_stack([np.ones(len(patients.weights)), patients.x.T]),
        "phenotype": regression(membership[0], design.phenotype, membership[1:]),
        "availability": np.array(availability, int).reshape(-1, 1 + len(design.features)),
        "case_availability": places(measured, "log_odds", 1),
        "control_mean": places(labs, "mean", 0),
        "shift": places(labs, "mean", 1),
        "control_sd": places(labs, "log_sd", 0),
        "case_sd": places(labs, "log_sd", 1),
        "control_rate": places(tests, "log_odds", 0),
        "case_rate": places(tests, "log_odds", 1),
    }


def _outcomes(posterior: Posterior) -> list[np.ndarray]:
    """Availabilities, biomarkers and indicators, each with a row a variable."""
    kinds = ("availability", "biomarker", "indicator")
    return [posterior.patients.y[[part.row for part in posterior.specification.of_kind(kind)]] for kind in kinds]


def stan_data(posterior: Posterior) -> dict[str, Any]:
    data, prior, n = _layout(posterior), posterior.prior, posterior.specification.n_parameters
    measured, y, w = _outcomes(posterior)
    forms, offsets, densities = prior.forms()
    picking = np.eye(n + 2, n, -1)  # Row i picks parameter i, and the last row nothing.
    return data | {
        "weights": posterior.patients.weights,
        "measured": measured,
        "seen": 1.0 - np.isnan(y.T),
        "y": np.nan_to_num(y.T),
        "yes": 1.0 * (w.T == 1),
        "no": 1.0 * (w.T == 0),
        "T": n,
        "U": posterior.size,
        "embedding": posterior.embedding.T,
        "origin": posterior.origin,
        "phenotype": picking[data["phenotype"]],
        "availability": picking[data["availability"]],
        "availability_ratio": picking[data["case_availability"]] - picking[data["availability"][:, 0]],
        "low": prior.low[prior.free],
        "high": prior.high[prior.free],
        "forms": forms,
        "offsets": offsets,
        **dict(zip(["centre", "precision", "rise", "total", "rate"], densities, strict=True)),
    }


def stan_draws(method: str, peers: Path, posterior: Posterior, seed: int) -> Draws:
    data, first = stan_data(posterior), {"free": start(posterior)[posterior.prior.free]}
    model, nuts = stan.compiled(peers, "latent_class.stan"), method == "stan_nuts"
    draws, seconds = model.nuts(data, first, seed, N_WARMUP, N_DRAWS) if nuts else model.advi(data, first, seed, **ADVI)
    return draws.filter(like="free.").to_numpy() @ posterior.embedding + posterior.origin, seconds


def _named_family(density: Density, t: float) -> tuple[str, str, float]:
    """In BUGS: a distribution, the function that turns its draw into t, and the draw that gives this t."""
    if density.precision:
        return f"dnorm({density.mean}, {density.precision})", "", t
    if density.total:
        return f"dbeta({density.rise}, {density.total - density.rise})", "logit", expit(t)
    if density.rate:
        return f"dgamma({-density.rise}, {density.rate})", "-log", np.exp(-t)
    if density.rise:
        return f"dunif({np.exp(density.low)}, {np.exp(density.high)})", "log", np.exp(t)
    return f"dunif({density.low}, {density.high})", "", t


def _solved(quantity: Quantity, t: str) -> str:
    """The line that defines a quantity's last parameter from the quantity's linear form t."""
    slot = quantity.slot
    others = "".join(f" - ({weight}) * theta[{i + 1}]" for i, weight in quantity.weights.items() if i != slot)
    return f"theta[{slot + 1}] <- ({t} - ({quantity.offset}){others}) / ({quantity.weights[slot]})"


def jags_priors(posterior: Posterior, theta: np.ndarray) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The priors as lines of BUGS, which hold numbers alone, with their data and the start that gives `theta`."""
    prior = posterior.prior
    lines = [f"theta[{len(theta) + 1}] <- 0", *(_solved(q, f"({value})") for q, value in prior.fixed.values())]
    data: dict[str, Any] = {}
    initial = {}
    for slot in prior.free:
        quantity, density = prior.densities[slot]
        family, link, initial[f"draw{slot}"] = _named_family(density, float(quantity.linear(theta)))
        lines += [f"draw{slot} ~ {family}", _solved(quantity, f"{link}(draw{slot})")]
        if np.isfinite(prior.low[slot]):
            lines.append(f"inside{slot} ~ dinterval(theta[{slot + 1}], bounds{slot})")
            data |= {f"inside{slot}": 1, f"bounds{slot}": [prior.low[slot], prior.high[slot]]}
    return "\n  ".join(lines), data, initial


def jags_draws(peers: Path, posterior: Posterior, seed: int) -> Draws:
    if posterior.n_patients > JAGS_MAX_PATIENTS:
        raise InputError(f"JAGS would take hours on more than {JAGS_MAX_PATIENTS:,} patients")
    rows = np.repeat(np.arange(len(posterior.patients.weights)), posterior.patients.weights.astype(int))
    layout, theta = _layout(posterior), start(posterior)
    measured, y, w = (outcome[:, rows] for outcome in _outcomes(posterior))
    lab, who = np.nonzero(~np.isnan(y))
    priors, data, initial = jags_priors(posterior, theta)
    data |= layout | {"N": len(rows), "x": layout["x"][rows], "measured": measured, "w": w.T}
    data |= {"M": len(who), "lab": lab + 1, "who": who + 1, "y": y[lab, who]}
    if not posterior.design.half_width:
        data["eta"] = np.zeros(len(rows))
    chance = posterior.responsibilities(theta)[1, rows]
    initial["D"] = np.random.default_rng(seed).random(len(rows)) < chance
    model = source("latent_class.jags").replace("PRIORS", priors)
    draws, seconds = jags.gibbs(peers, model, data, initial, ["theta"], seed, JAGS_WARMUP, JAGS_DRAWS)
    return draws.to_numpy()[:, :-1], seconds


def draws(method: str, peers: Path, posterior: Posterior, seed: int) -> Draws:
    """`method` is jags, stan_nuts or stan_advi."""
    return jags_draws(peers, posterior, seed) if method == "jags" else stan_draws(method, peers, posterior, seed)
