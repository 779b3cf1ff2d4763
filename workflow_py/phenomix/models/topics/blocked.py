"""Our procedure: the kernel's blocked sampler, with each labelled phenotype tied to what sets its cases apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from phenomix import _kernel
from phenomix.models.topics.bags import Bags, normalised
from phenomix.models.topics.chains import State
from phenomix.models.topics.guidance import Guidance
from phenomix.models.topics.priors import Priors, activations_of

MOST_ANCHOR = 10  # Pseudo-counts for each token of a vocabulary. Small vocabularies are learned without help.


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
        counts, sizes = self.bags.counts, self.bags.source_sizes
        totals = counts.sum(axis=0, dtype=np.int32)[:, None]
        self.background = normalised(totals + 1.0, sizes)
        self.guided = np.flatnonzero(self.guidance.guided)
        self.contrasts = self._contrasts()
        # A few labels are outvoted by the unlabelled records, so a phenotype would drift away from its condition.
        average = np.add.reduceat(totals[:, 0], np.cumsum(sizes) - sizes) / self.n_phenotypes
        weights = np.minimum(self.anchor * average, MOST_ANCHOR * sizes).clip(max=9e5)
        self.token_prior = np.full((len(totals), self.n_phenotypes), self.gamma, np.float32)
        self.token_prior[:, self.guided] += np.repeat(weights, sizes)[:, None] * self.contrasts

    def start(self, rng: np.random.Generator) -> State:
        """A guided phenotype starts at its contrast, and any other half-way between one record and the average."""
        bags, n = self.bags, self.n_phenotypes
        chosen = rng.choice(len(bags), n, replace=n > len(bags))
        phi = normalised(bags.counts[chosen].toarray().T + self.background, bags.source_sizes)
        phi = (phi + self.background) / 2
        phi[:, self.guided] = 0.95 * self.contrasts + 0.05 * self.background
        phi = normalised(phi, bags.source_sizes)
        counts = _kernel.expected_counts(bags.records, phi, np.full(n, 0.1), 3, self.n_threads)
        counts = np.rint(counts, out=counts).astype(np.int32)
        if self.priors is None:
            activations, strengths = np.zeros(counts.shape, np.uint8), np.full(n + 1, self.phenotype_prior)
        else:
            activations = activations_of(self.guidance, counts > 2 * bags.lengths[:, None] / n)
            strengths = np.r_[np.ones(n), 0.05]
        return {
            "activations": activations,
            "strengths": strengths,
            "logit_prevalences": np.full(n, -2.0),
            "phi": phi,
            "patient_counts": counts,
            "kept_counts": np.zeros_like(phi),
            "n_sweeps": 0,
        }

    def sampler(self, state: State, seed: int) -> Any:
        return _kernel.BlockedSampler(
            self.bags.records, self.priors, self.token_prior, state, seed, self.n_threads, n_annealed=self.n_sweeps // 2
        )

    def _contrasts(self) -> np.ndarray:
        """Tokens by guided conditions: how much commoner each is in the cases and the seeds' holders than overall."""
        counts, sizes = self.bags.counts, self.bags.source_sizes
        if not len(self.guided):
            return np.zeros((counts.shape[1], 0), np.float32)
        cases = self.guidance.labels.to_numpy()[:, self.guided]
        if (seeds := self.guidance.seeds[:, self.guided]).any():
            cases = np.where(np.isnan(cases), counts @ seeds.astype(np.int32) > 0, cases)
        # Repeats and long records are damped, or the one sickest case would stand for the condition.
        damped = csr_array((1 + np.log(counts.data, dtype=np.float32), counts.indices, counts.indptr), counts.shape)
        say = (cases == 1).T / np.sqrt(1 + damped.sum(axis=1))
        usual = normalised(damped.sum(axis=0)[:, None] + 1.0, sizes)
        seen = (csr_array(say, dtype=np.float32) @ damped).toarray().T + 1e-3 * usual
        profile = normalised(seen, sizes)
        excess = np.maximum(profile - usual, 0)
        # An excess counts in proportion to its z-score, and at the token's undamped frequency.
        weights = excess * excess * np.sqrt(seen) / profile * self.background / usual
        return normalised(weights + (1e-3 * weights.sum(axis=0) + 1e-12) * self.background, sizes)
