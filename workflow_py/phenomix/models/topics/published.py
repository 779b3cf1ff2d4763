"""The paper's procedure: collapsed Gibbs from a random start, scored by the probability of activation."""

from dataclasses import dataclass

import numpy as np

from phenomix import _kernel
from phenomix.models.topics.bags import Bags
from phenomix.models.topics.chains import Sampler, State
from phenomix.models.topics.guidance import Guidance
from phenomix.models.topics.priors import ON, STRENGTH_LIMITS, Priors, activations_of

SCORING_SWEEPS = 50  # For a new patient, of which the last half are averaged. The paper gives no number.


@dataclass
class Published:
    bags: Bags
    guidance: Guidance
    n_phenotypes: int
    priors: Priors
    token_prior: float

    def start(self, rng: np.random.Generator) -> State:
        """The paper gives no start. Here the labels alone are active, and each token is drawn from its prior."""
        priors, n = self.priors, self.n_phenotypes
        activations = activations_of(self.guidance, np.zeros((len(self.bags), n)))
        means = [priors.active_shape * priors.active_scale, priors.inactive_shape * priors.inactive_scale]
        strengths = np.repeat(means, [n, 1]).clip(*STRENGTH_LIMITS)
        z = []
        for row, length in zip(activations, self.bags.lengths, strict=True):
            ends = np.where(row & ON, strengths[:-1], strengths[-1]).cumsum()
            z.append(ends[:-1].searchsorted(ends[-1] * rng.random(length)).astype(np.uint16))
        return {
            "z": np.concatenate(z),
            "activations": activations,
            "strengths": strengths,
            "kept_counts": np.zeros((self.bags.counts.shape[1], n), np.float32),
            "n_sweeps": 0,
        }

    def sampler(self, state: State, seed: int) -> Sampler:
        return _kernel.CollapsedSampler(self.bags.records, self.priors, self.token_prior, state, seed)


def activation_probabilities(
    bags: Bags, phi: np.ndarray, strengths: np.ndarray, prevalences: np.ndarray, n_threads: int
) -> np.ndarray:
    """P(A) for new patients with the global variables held (section 4.3.1). Each record seeds its own draws."""
    return _kernel.activation_probabilities(bags.records, phi, strengths, prevalences, SCORING_SWEEPS, 0, n_threads)
