"""Running samplers: the first half of each chain warms up, and the second half is kept."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from phenomix.io.progress import progress
from phenomix.models.checkpoint import Checkpoint

State = dict[str, Any]


class Sampler(Protocol):
    def sweep(self, keep: bool) -> float: ...
    def state(self) -> State: ...
    def strengths(self) -> np.ndarray | float: ...
    def prevalences(self) -> np.ndarray | float: ...
    def kept_counts(self) -> np.ndarray: ...


@dataclass
class Chains:
    counts: np.ndarray  # Chains by tokens by phenotypes: the mean over the kept sweeps.
    log_likelihood: np.ndarray  # Chains by sweeps.
    strengths: np.ndarray  # Chains by sweeps by phenotypes, and B* last. NaN before Gibbs sampling starts.
    prevalences: np.ndarray  # Chains by sweeps by phenotypes.

    @property
    def kept(self) -> slice:
        return slice(self.log_likelihood.shape[1] // 2, None)


def run_chains(
    start: Callable[[int], State],
    sampler_at: Callable[[State, int], Sampler],
    shape: tuple[int, int, int, int],
    checkpoint: Checkpoint,
    show_progress: bool,
) -> Chains:
    """`start(chain)` gives a first state, `sampler_at(state, chain)` a sampler in it. Each chain has every thread."""
    n_chains, n_sweeps, n_tokens, n_phenotypes = shape
    chains = Chains(
        np.zeros((n_chains, n_tokens, n_phenotypes), np.float32),
        *(np.zeros((n_chains, n_sweeps, *more)) for more in ((), (n_phenotypes + 1,), (n_phenotypes,))),
    )
    first_chain, done = 0, 0
    if state := checkpoint.read():
        chains = Chains(*(state.pop(f"chains.{name}") for name in vars(chains)))
        first_chain = int(state.pop("chain"))
        state["n_sweeps"] = int(state["n_sweeps"])
        done = first_chain * n_sweeps + state["n_sweeps"]

    with progress("Sampling", unit="sweeps", total=n_chains * n_sweeps, initial=done, show=show_progress) as bar:
        for chain in range(first_chain, n_chains):
            state = state or start(chain)
            sampler, first_sweep, state = sampler_at(state, chain), state["n_sweeps"], None
            for sweep in range(first_sweep, n_sweeps):
                chains.log_likelihood[chain, sweep] = sampler.sweep(keep=sweep >= chains.kept.start)
                chains.strengths[chain, sweep] = sampler.strengths()
                chains.prevalences[chain, sweep] = sampler.prevalences()
                bar.update()
                if checkpoint.due():
                    so_far = {f"chains.{name}": values for name, values in vars(chains).items()}
                    checkpoint.write(sampler.state() | so_far | {"chain": chain})
            chains.counts[chain] = sampler.kept_counts() / (n_sweeps - chains.kept.start)
            del sampler  # Before the next one is made.
    return chains
