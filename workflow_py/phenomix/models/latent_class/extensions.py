"""The search for what the data call for beyond the plain model, and the posterior probability of each model tried.

It is stepwise: residuals suggest extensions, each is fitted, and the one with the greatest evidence is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log

import numpy as np
from scipy.special import softmax

from phenomix.io.progress import progress
from phenomix.models.latent_class.anchoring import loses_anchor
from phenomix.models.latent_class.candidates import is_open, suggestions
from phenomix.models.latent_class.design import LOADINGS, OVERDISPERSION, RANDOM_EFFECT, SKEW, TAILS
from phenomix.models.latent_class.design import LatentExtension as Extension
from phenomix.models.latent_class.modes import Fit, choose, find_modes
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.search import Mode, continue_from

Extensions = frozenset[Extension]

# The prior odds of having an extension. For a pair they are 1 over the number of pairs (Scott and Berger 2010).
PRIOR_ODDS = {RANDOM_EFFECT: 1 / 2, LOADINGS: 1 / 2, SKEW: 1 / 3, TAILS: 1 / 3, OVERDISPERSION: 1 / 2}
# The search stops at this many extensions, or after about this many nanoseconds of gradients.
MAX_EXTENSIONS, MAX_WORK = 20, 2e10
# A larger table is searched in a sample of this many patients.
MAX_ROWS = 40_000
# A change of log density beyond this needs no Hessian to judge it, and may have moved the best solution elsewhere.
DECISIVE = 25.0
# The estimates average over at most this many models, each of at least this probability.
MAX_AVERAGED, MIN_PROBABILITY = 4, 0.03


@dataclass
class Weighed:
    """The fits to average, most probable first."""

    fits: list[Fit]
    probabilities: np.ndarray
    tried: dict[Extensions, float] = field(default_factory=dict)  # Each model's log odds against the most probable.
    declined: set[str] = field(default_factory=set)  # Biomarkers whose better shape would have cost the anchor.

    def rejects(self, extension: Extension) -> bool:
        """Whether it was added to the most probable model, and did not help."""
        return frozenset([*self.fits[0].posterior.design.extensions, extension]) in self.tried


class ExtensionSearch:
    def __init__(self, base: Fit, rng: np.random.Generator) -> None:
        """`base` is the model as stated. Its own extensions are never dropped."""
        self.rng, self.work = rng, 0.0
        self.stated = frozenset(base.posterior.design.extensions)
        self.n_pairs = max(len(base.residuals.columns) * (len(base.residuals.columns) - 1) // 2, 2)
        self.fits = {self.stated: base}
        self.unanchored: set[Extensions] = set()
        # For each extension that helped decisively, the fit where it last did. A step that helped more may have moved
        # the classes to where this one's residual no longer shows, as when near-copies become the class.
        self.promising: dict[Extension, Fit] = {}

    def run(self) -> Weighed:
        current = self.stated
        with progress("Trying extensions", unit="models") as bar:
            while self.work < MAX_WORK:
                for extensions in dict.fromkeys(self._neighbours(current)):
                    if extensions not in {*self.fits, *self.unanchored} and self.work < MAX_WORK:
                        self._try(extensions, self.fits[current])
                        bar.update()
                if (best := max(self.fits, key=self._score)) == current:
                    break
                self._settle(best, thorough=self._score(best) > self._score(current) + DECISIVE)
                current = best
        ranked = sorted(self.fits, key=self._score, reverse=True)
        scores = np.array([self._score(extensions) for extensions in ranked])
        n_kept = max(1, int(np.sum(softmax(scores)[:MAX_AVERAGED] >= MIN_PROBABILITY)))
        for extensions in ranked[:n_kept]:
            self._settle(extensions, thorough=False)
        fits = [self.fits[extensions] for extensions in ranked[:n_kept]]
        added = [extension for model in self.unanchored if model > ranked[0] for extension in model - ranked[0]]
        declined = {extension.columns[0] for extension in added if extension.kind in (SKEW, TAILS)}
        return Weighed(fits, softmax(scores[:n_kept]), dict(zip(ranked, scores - scores[0], strict=True)), declined)

    def _score(self, extensions: Extensions) -> float:
        odds = [PRIOR_ODDS.get(extension.kind, 1 / self.n_pairs) for extension in extensions - self.stated]
        return self.fits[extensions].log_evidence + sum(map(log, odds))

    def _try(self, extensions: Extensions, source: Fit) -> None:
        posterior = source.posterior.related(source.posterior.patients.under(extensions=tuple(sorted(extensions))))
        if posterior.prior.degrees_of_freedom() < 0 and not extensions < set(source.posterior.design.extensions):
            return
        found: list[Mode] = []
        # A solution that trails in a model that does not fit may lead in one that does.
        added = sorted(extensions - set(source.posterior.design.extensions))
        earlier = [self.promising[extension] for extension in added if extension in self.promising]
        for start, mode in [*((source, mode) for mode in source.modes[:3]), *((fit, fit.mode) for fit in earlier)]:
            found += filter(None, [continue_from(posterior, start.posterior, mode, found)])
            self.work += 2 * posterior.size * posterior.cost
        if not found:
            return
        found.sort(key=lambda mode: -mode.log_density)
        fit = choose(posterior, found, exact=abs(found[0].log_density - source.mode.log_density) < DECISIVE)
        if posterior.specification.biomarkers and fit.log_evidence > source.log_evidence and loses_anchor(fit, source):
            self.unanchored.add(extensions)
            return
        self.fits[extensions] = fit
        if len(added) == 1 and added[0].kind != LOADINGS and fit.log_evidence > source.log_evidence + DECISIVE:
            self.promising[added[0]] = fit

    def _settle(self, extensions: Extensions, thorough: bool) -> None:
        """Take its Hessian and, if `thorough`, look for its modes afresh."""
        fit = self.fits[extensions]
        posterior = fit.posterior.varied(penalised=False)
        if thorough and posterior.design.n_classes == 2:
            self.work += 20 * posterior.size * posterior.cost
            self.fits[extensions] = find_modes(posterior, self.rng, fit.modes)
        elif not fit.mode.polished:
            self.fits[extensions] = choose(posterior, fit.modes)

    def _neighbours(self, current: Extensions) -> Iterator[Extensions]:
        """The models that have one extension fewer, or one more that the residuals suggest."""
        if len(current) < MAX_EXTENSIONS:
            yield from (current | set(added) for added in suggestions(self.fits[current]))
            yield from (current | {added} for added in list(self.promising) if is_open(self.fits[current], added))
        for extension in sorted(current - self.stated):
            fewer = current - {extension} - ({Extension(LOADINGS)} if extension.kind == RANDOM_EFFECT else set())
            yield fewer
            if extension.kind in (SKEW, TAILS):
                yield fewer | {Extension(TAILS if extension.kind == SKEW else SKEW, extension.columns)}


def extend(base: Fit, rng: np.random.Generator) -> Weighed:
    whole = base.posterior
    if whole.patients.n_rows <= 2 * MAX_ROWS:
        return ExtensionSearch(base, rng).run()
    weighed = ExtensionSearch(refit(base, whole.related(whole.patients.sample(MAX_ROWS)), rng), rng).run()
    for i, fit in enumerate(weighed.fits):
        patients = whole.patients.under(extensions=fit.posterior.design.extensions)
        weighed.fits[i] = base if patients.design == whole.design else refit(fit, whole.related(patients), rng)
    return weighed


def refit(fit: Fit, posterior: Posterior, rng: np.random.Generator, exact: bool = True) -> Fit:
    """A related posterior, from the first few modes of `fit`."""
    found: list[Mode] = []
    for mode in fit.modes[: 3 if exact else 1]:
        found += filter(None, [continue_from(posterior, fit.posterior, mode, found)])
    found.sort(key=lambda mode: -mode.log_density)
    return choose(posterior, found, exact) if found else find_modes(posterior, rng)
