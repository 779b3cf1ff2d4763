"""The steps from a posterior to its estimates: find the modes, extend the model, question the classes, then sample."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from phenomix.models.latent_class import checks
from phenomix.models.latent_class.checks import Check
from phenomix.models.latent_class.comparison import against_one_class, against_trait
from phenomix.models.latent_class.extensions import Weighed, extend
from phenomix.models.latent_class.inference import METHODS, Draws, Effort
from phenomix.models.latent_class.modes import Fit, find_modes, has_statuses, with_one_sd_if_needed
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.summary import evaluate, summarise
from phenomix.models.latent_class.survey import Survey

# Where the classes are in doubt, HMC gets one attempt; or none, if one class fits and a gradient costs more
# nanoseconds than this. Such a posterior takes minutes to sample, and says only that nothing is known.
MAX_FUTILE_COST = 5e4
# An extended model costs ten times as much for each draw. So vb stands with this effective share of its draws, and
# where it does not, HMC takes this share of them.
EXTENDED_EFFICIENCY, EXTENDED_HMC_SHARE = 0.4, 0.25
# If its gradient costs more nanoseconds than this, HMC would take minutes: vb stands with less, and HMC tries once.
COSTLY, COSTLY_EFFICIENCY = 3e5, 0.15
# Under vb, Laplace's approximation serves for a model with less weight than this in the average.
MINOR = 0.15
# The models that `models_` lists are within this of the best, in log odds, or are the model as stated.
LISTED = 7.0

log = logging.getLogger(__name__)


@dataclass
class Solution:
    """The models for one number of classes, at their modes."""

    weighed: Weighed
    doubts: list[Check] = field(default_factory=list)  # Whether there are classes at all.

    @property
    def fit(self) -> Fit:
        return self.weighed.fits[0]

    def doubted(self, check: str) -> bool:
        return any(doubt.check == check and doubt.passed is False for doubt in self.doubts)

    def models(self) -> pd.DataFrame:
        """The models that came close, and the one as stated, with the weight that each has in the estimates."""
        weighed = self.weighed
        weights = {
            frozenset(fit.posterior.design.extensions): p
            for fit, p in zip(weighed.fits, weighed.probabilities, strict=True)
        }
        tried = weighed.tried or dict.fromkeys(weights, 0.0)
        stated = min(tried, key=len)
        rows = [
            ("; ".join(map(str, sorted(model))) or "none", log_odds, weights.get(model, 0.0))
            for i, (model, log_odds) in enumerate(tried.items())
            if (log_odds > -LISTED and i < 10) or model == stated
        ]
        return pd.DataFrame(rows, columns=["extensions", "log_odds", "weight"])


def solve(posterior: Posterior, plain: bool, rng: np.random.Generator) -> Solution:
    base = find_modes(posterior, rng)
    weighed = Weighed([base], np.ones(1)) if plain else extend(base, rng)
    if weighed.fits[0] is base:
        weighed.fits[0] = with_one_sd_if_needed(base, rng)
    return Solution(weighed)


def question(solution: Solution, rng: np.random.Generator) -> None:
    """Would one class, or a continuous trait, fit as well?

    There is no such doubt where known statuses, fixed values or priors alone define the classes.
    """
    fit, prior = solution.fit, solution.fit.posterior.prior
    n_classes, n_columns = fit.posterior.design.n_classes, len(fit.residuals.columns)
    fixed = {prior.fixed[slot][0].name for slot in prior.stated if slot in prior.fixed}
    fixed -= {"loading_difference", "sd_ratio"}  # These only tie the classes together, and so define neither.
    if n_classes == 1 or has_statuses(fit.posterior) or fixed or prior.degrees_of_freedom() < 0:
        return
    if n_columns > 1 or fit.posterior.specification.of_kind("biomarker", "count"):
        solution.doubts.append(checks.check_one_class(against_one_class(fit, rng), n_classes))
    if n_columns > 1 and not solution.doubted("one class"):
        testable = prior.degrees_of_freedom() > 0
        solution.doubts.append(checks.check_trait(against_trait(fit, rng) if testable else None))
    for doubt in solution.doubts:
        if doubt.passed is False:  # Sampling may take a while yet.
            log.warning(doubt.message)


def infer(
    solution: Solution, method: str, n_draws: int, survey: Survey | None, rng: np.random.Generator
) -> tuple[pd.DataFrame, Draws]:
    """The summary, averaged over the models, and the most probable model's draws."""
    samples, values = [], []
    for fit, probability in zip(solution.weighed.fits, solution.weighed.probabilities, strict=True):
        draws = METHODS[method](fit, _effort(solution, fit, probability, n_draws), rng)
        noise = survey.covariate_noise(fit, len(draws.theta), rng) if survey and fit.posterior.design.phenotype else 0.0
        samples.append(survey.adjust(fit, draws) if survey else draws)
        values.append(evaluate(fit.posterior, samples[-1].theta, noise))
    best = solution.fit
    estimate = evaluate(best.posterior, best.mode.theta[None]) if best.posterior.flat else None
    return summarise(values, samples, solution.weighed.probabilities.tolist(), estimate), samples[0]


def _effort(solution: Solution, fit: Fit, probability: float, n_draws: int) -> Effort:
    effort = Effort(n_draws)
    if fit.posterior.design.extensions:
        effort = replace(effort, hmc_share=EXTENDED_HMC_SHARE, min_efficiency=EXTENDED_EFFICIENCY)
        if fit.posterior.cost > COSTLY:
            effort = replace(effort, n_attempts=1, min_efficiency=COSTLY_EFFICIENCY)
    if fit is not solution.fit:  # A model counts for its probability, and so do its errors.
        fewer = max(int(n_draws * probability), min(n_draws, 800))
        return replace(effort, n_draws=fewer, n_attempts=int(probability >= MINOR))
    if solution.doubted("one class"):
        return replace(effort, n_attempts=int(fit.posterior.cost < MAX_FUTILE_COST), hmc_share=EXTENDED_HMC_SHARE)
    if solution.doubted("continuous trait") and fit.posterior.design.extensions:
        return replace(effort, n_attempts=1)
    return effort
