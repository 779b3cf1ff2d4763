"""Our procedure: the kernel's blocked Gibbs sampler, with each labelled phenotype anchored to its cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phenomix import _kernel
from phenomix.models.topics.anchors import anchor_distributions, background_frequencies
from phenomix.models.topics.bags import Bags, normalised
from phenomix.models.topics.chains import State
from phenomix.models.topics.guidance import Guidance
from phenomix.models.topics.priors import Priors, activations_of

# An anchor's pseudo-counts for each token of a source, at most: a small vocabulary is learned without help.
MAX_ANCHOR_COUNTS = 10
MAX_TOKEN_PRIOR = 9e5  # With gamma added, this stays under the kernel's limit of a million.

# The start. These are round values that only have to be plausible, since the warm-up replaces them all.
START_ANCHOR, START_BACKGROUND = 0.95, 0.05  # The background keeps every token possible in a labelled phenotype.
START_PRIOR, START_ITERATIONS = 0.1, 3  # For the first expected counts.
START_ACTIVE = 2  # A phenotype starts active where it has this many times an even share of the record.
START_B, START_B_STAR, START_LOGIT_C = 1.0, 0.05, -2.0  # The last two are near their priors' means.


@dataclass
class Blocked:
    """With `priors` of None there are no activations, and every phenotype has `phenotype_prior`: that is MC3M."""

    bags: Bags
    guidance: Guidance
    n_phenotypes: int
    n_sweeps: int
    gamma: float
    n_threads: int
    priors: Priors | None = None
    anchor: float = 0
    phenotype_prior: float = 0.1

    def __post_init__(self) -> None:
        self.background = background_frequencies(self.bags)
        self.guided = np.flatnonzero(self.guidance.guided)
        self.anchors = self._anchors()
        # A few labels are outvoted by the unlabelled records, so a phenotype would drift away from its condition.
        self.token_prior = np.full((len(self.background), self.n_phenotypes), self.gamma, np.float32)
        self.token_prior[:, self.guided] += self._anchor_counts()[:, None] * self.anchors

    def start(self, rng: np.random.Generator) -> State:
        bags, n = self.bags, self.n_phenotypes
        phi = self._starting_phenotypes(rng)
        counts = _kernel.expected_counts(bags.records, phi, np.full(n, START_PRIOR), START_ITERATIONS, self.n_threads)
        counts = np.rint(counts, out=counts).astype(np.int32)
        if self.priors is None:
            activations, strengths = np.zeros(counts.shape, np.uint8), np.full(n + 1, self.phenotype_prior)
        else:
            activations = activations_of(self.guidance, counts > START_ACTIVE * bags.lengths[:, None] / n)
            strengths = np.r_[np.full(n, START_B), START_B_STAR]
        return {
            "activations": activations,
            "strengths": strengths,
            "logit_prevalences": np.full(n, START_LOGIT_C),
            "phi": phi,
            "patient_counts": counts,
            "kept_counts": np.zeros_like(phi),
            "n_sweeps": 0,
        }

    def sampler(self, state: State, seed: int) -> Any:
        return _kernel.BlockedSampler(
            self.bags.records, self.priors, self.token_prior, state, seed, self.n_threads, n_annealed=self.n_sweeps // 2
        )

    def _anchors(self) -> np.ndarray:
        """Tokens by the conditions that have a case, a seed or a guess."""
        if not len(self.guided):
            return np.zeros((len(self.background), 0), np.float32)
        return anchor_distributions(self.bags, self.guidance.case_weights(self.bags.counts)[:, self.guided])

    def _anchor_counts(self) -> np.ndarray:
        """For each token, its source's pseudo-counts: `anchor` times what an average phenotype has of that source."""
        sizes, totals = self.bags.source_sizes, self.bags.counts.sum(axis=0, dtype=np.int32)
        average = np.add.reduceat(totals, np.cumsum(sizes) - sizes) / self.n_phenotypes
        return np.repeat(np.minimum(self.anchor * average, MAX_ANCHOR_COUNTS * sizes).clip(max=MAX_TOKEN_PRIOR), sizes)

    def _starting_phenotypes(self, rng: np.random.Generator) -> np.ndarray:
        """A labelled phenotype starts at its anchor, and any other half-way between one record and the background."""
        bags, n = self.bags, self.n_phenotypes
        chosen = rng.choice(len(bags), n, replace=n > len(bags))
        phi = normalised(bags.counts[chosen].toarray().T + self.background, bags.source_sizes)
        phi = (phi + self.background) / 2
        phi[:, self.guided] = START_ANCHOR * self.anchors + START_BACKGROUND * self.background
        return normalised(phi, bags.source_sizes)
