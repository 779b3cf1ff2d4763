"""Our procedure: the kernel's blocked Gibbs sampler, with each labelled phenotype anchored to its cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phenomix import _kernel
from phenomix.models.topics.anchors import anchor_distributions
from phenomix.models.topics.bags import Bags, normalised
from phenomix.models.topics.chains import Sampler, State
from phenomix.models.topics.guidance import Guidance
from phenomix.models.topics.priors import Priors, activations_of

# An anchor's pseudo-counts for each token of a source, at most: a small vocabulary is learned without help.
MAX_ANCHOR_COUNTS = 10
MAX_TOKEN_PRIOR = 9e5  # With gamma added, this stays under the kernel's limit of a million.

# The chain begins with passes of expected counts: this share of its sweeps, and no more than converge.
PASS_SHARE, MOST_PASSES = 0.4, 60

# The sparse step is the quicker where there are this many phenotypes for each repeat of an average distinct token.
SPARSE_PHENOTYPES = 200

# One record's share of an unlabelled phenotype at the start. A small share reaches the best held-out likelihood. But
# beside anchors, which start sharp, vague phenotypes would leave the common topics to the labelled ones. Both were
# chosen on validation patients of eicu, ohsumed, vaers and the simulated hospital.
START_RECORD, START_RECORD_BESIDE_ANCHORS = 0.1, 0.8

# A labelled case's prior count of its own phenotype during the passes. With less, the phenotypes drift from the labels
# before the activations can hold them. It was chosen on the same patients.
CASE_PRIOR = 20.0

# The rest of the start. These are round values that only have to be plausible, since the warm-up replaces them.
START_ANCHOR = 0.95  # The background has the rest, which keeps every token possible in a labelled phenotype.
START_PRIOR = 0.1  # For the expected counts.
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
        self.guided = np.flatnonzero(self.guidance.guided)
        self.anchors = self._anchors()
        # A few labels are outvoted by the unlabelled records, so a phenotype would drift away from its condition.
        self.token_prior = np.full((len(self.bags.background), self.n_phenotypes), self.gamma, np.float32)
        self.token_prior[:, self.guided] += self._anchor_counts()[:, None] * self.anchors

    @property
    def n_passes(self) -> int:
        return min(int(PASS_SHARE * self.n_sweeps), MOST_PASSES)

    def start(self, rng: np.random.Generator) -> State:
        """The state before the first pass. Only labelled cases are active."""
        n, phi = self.n_phenotypes, self._starting_phenotypes(rng)
        prior = self.phenotype_prior if self.priors is None else START_PRIOR
        theta = _kernel.expected_counts(self.bags.records, phi, np.full(n, prior), 1, self.n_threads)
        theta += prior
        return {
            "activations": activations_of(self.guidance, np.zeros(theta.shape, bool)),
            "strengths": np.r_[np.full(n, CASE_PRIOR), prior],
            "theta": theta,
            "token_counts": phi * self._average_counts()[:, None].astype(np.float32),
            "n_sweeps": 0,
        }

    def sampler(self, state: State, seed: int) -> Sampler:
        return _Chain(self, state, seed)

    def gibbs_start(self, theta: np.ndarray, phi: np.ndarray, seed: int) -> State:
        """Where Gibbs sampling takes over from the expected counts."""
        bags, n = self.bags, self.n_phenotypes
        if self.priors is None:
            activations, strengths = np.zeros(theta.shape, np.uint8), np.full(n + 1, self.phenotype_prior)
        else:
            threshold = START_PRIOR + START_ACTIVE * bags.lengths[:, None] / n
            activations = activations_of(self.guidance, theta > threshold.astype(np.float32))
            strengths = np.r_[np.full(n, START_B), START_B_STAR]
        if n * bags.counts.nnz >= SPARSE_PHENOTYPES * max(bags.lengths.sum(), 1):
            assignments = {"z": _kernel.draw_assignments(bags.records, theta, phi, seed, self.n_threads)}
        else:
            assignments = {"patient_counts": np.rint(theta).clip(max=_kernel.MAX_RECORD_LENGTH)}
        return assignments | {
            "activations": activations,
            "strengths": strengths,
            "logit_prevalences": np.full(n, START_LOGIT_C),
            "phi": phi,
            "kept_counts": np.zeros_like(phi),
            "n_sweeps": self.n_passes,
        }

    def _anchors(self) -> np.ndarray:
        """Tokens by the conditions that have a case, a seed or a guess."""
        if not len(self.guided):
            return np.zeros((len(self.bags.background), 0), np.float32)
        return anchor_distributions(self.bags, self.guidance.case_weights(self.bags.counts)[:, self.guided])

    def _average_counts(self) -> np.ndarray:
        """For each token, how many tokens of its source an average phenotype has."""
        sizes, totals = self.bags.source_sizes, self.bags.token_totals
        return np.repeat(np.add.reduceat(totals, np.cumsum(sizes) - sizes) / self.n_phenotypes, sizes)

    def _anchor_counts(self) -> np.ndarray:
        """For each token, its source's pseudo-counts."""
        sizes = self.bags.source_sizes
        most = np.minimum(MAX_ANCHOR_COUNTS * np.repeat(sizes, sizes), MAX_TOKEN_PRIOR)
        return np.minimum(self.anchor * self._average_counts(), most)

    def _starting_phenotypes(self, rng: np.random.Generator) -> np.ndarray:
        """The background, with its anchor in a labelled phenotype and one record in any other."""
        bags, n, background = self.bags, self.n_phenotypes, self.bags.background
        chosen = rng.choice(len(bags), n, replace=n > len(bags))
        records = normalised(bags.counts[chosen].toarray().T + background, bags.source_sizes)
        share = START_RECORD_BESIDE_ANCHORS if len(self.guided) else START_RECORD
        phi = share * records + (1 - share) * background
        phi[:, self.guided] = START_ANCHOR * self.anchors + (1 - START_ANCHOR) * background
        return phi


class _Chain:
    """Passes of expected counts and then Gibbs sweeps, as one sampler."""

    def __init__(self, procedure: Blocked, state: State, seed: int) -> None:
        self.procedure, self.seed, self.n_sweeps = procedure, seed, state["n_sweeps"]
        self.passes: Any = None
        self.gibbs: Any = None
        if "theta" in state:
            records, n_threads = procedure.bags.records, procedure.n_threads
            self.passes = _kernel.WarmUp(records, procedure.token_prior, state, procedure.n_passes, n_threads)
        else:
            self._start_gibbs(state)

    def sweep(self, keep: bool) -> float:
        if self.passes and self.n_sweeps == self.procedure.n_passes:
            theta, phi, self.passes = self.passes.state()["theta"], self.passes.phi(), None
            self._start_gibbs(self.procedure.gibbs_start(theta, phi, self.seed))
        self.n_sweeps += 1
        return self.passes.sweep() if self.passes else self.gibbs.sweep(keep)

    def state(self) -> State:
        return (self.passes or self.gibbs).state()

    def strengths(self) -> np.ndarray | float:
        return np.nan if self.passes else self.gibbs.strengths()

    def prevalences(self) -> np.ndarray | float:
        return np.nan if self.passes else self.gibbs.prevalences()

    def kept_counts(self) -> np.ndarray:
        return self.gibbs.kept_counts()

    def _start_gibbs(self, state: State) -> None:
        job = self.procedure
        self.gibbs = _kernel.BlockedSampler(
            job.bags.records, job.priors, job.token_prior, state, self.seed, job.n_threads
        )
