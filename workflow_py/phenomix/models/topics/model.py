"""What SS3M and MC3M share: the course of a fit, the phenotypes, and a record's topic proportions."""

from collections.abc import Collection
from functools import cached_property, lru_cache, partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from phenomix import _kernel
from phenomix.io.errors import InputError
from phenomix.io.memory import require_memory
from phenomix.io.tables import Source
from phenomix.models.checkpoint import Checkpoint, Folder
from phenomix.models.diagnostics import ess, r_hat
from phenomix.models.estimator import Estimator, thread_count
from phenomix.models.source_check import check_cohort, describe_sources, unmeasured_sources
from phenomix.models.store import UNSTORED
from phenomix.models.topics.bags import Bags, normalised, require_cohort, require_tokens, source_sizes
from phenomix.models.topics.chains import Chains, Sampler, State, run_chains
from phenomix.models.topics.guidance import Guidance, Labels
from phenomix.records.cohort import Cohort
from phenomix.records.labels import read_seeds
from phenomix.text.reader import PLAIN, Reader

ITERATIONS = 20  # Passes over a new record. A fixed number keeps each patient's result independent of the others.
TOKENS_A_THREAD = 10_000  # With less work than about this, threads spend their time waiting for one another.
MAX_THREADS = 1024  # The kernel's limit.


class Procedure(Protocol):
    """A way to sample one cohort's posterior."""

    token_prior: Any

    def start(self, rng: np.random.Generator) -> State: ...
    def sampler(self, state: State, seed: int) -> Sampler: ...


class MixedMembership(Estimator):
    n_phenotypes: int
    n_sweeps: int
    n_chains: int
    token_prior: float
    coded: Collection[str]
    random_state: int | None
    n_jobs: int | None
    progress: bool
    check_sources: bool
    reader_json_: str = PLAIN.to_json()  # Models of format 1 have none of their own.
    coverage_: float  # Only in format 1.
    share_prior_: np.ndarray  # Chains by phenotypes: the Dirichlet parameters of a patient about whom nothing is known.

    @cached_property
    def sources_(self) -> pd.DataFrame:
        """What scoring expects of each source. `fit` sets it, so this stands in only for a model of format 1."""
        return unmeasured_sources(self.vocabulary_, self.coverage_)

    @property
    def reader_(self) -> Reader:
        """How the model reads notes."""
        return _parsed_reader(self.reader_json_)

    @property
    def phenotypes_(self) -> dict[str, pd.DataFrame]:
        """For each source, phenotypes by tokens: the posterior mean of Phi in the chain that fits best."""
        ends = np.cumsum(source_sizes(self.vocabulary_))
        return {
            self.vocabulary_["source"].iloc[start]: pd.DataFrame(
                self.phi_[0, start:end].T, self.names_, pd.Index(self.vocabulary_["token"].iloc[start:end]), float
            )
            for start, end in zip([0, *ends[:-1]], ends, strict=True)
        }

    def transform(self, cohort: Cohort) -> pd.DataFrame:
        """Give the proportion of each patient's record (rows) that each phenotype (columns) accounts for."""
        return pd.DataFrame(self.topic_proportions(self.bags(cohort)), cohort.patients, self.names_)

    def bags(self, cohort: Cohort) -> Bags:
        """The cohort in the model's vocabulary, once its sources have been checked against the model's."""
        self._require_fitted()
        require_cohort(cohort)
        cohort = cohort.read(self.reader_)
        check_cohort(self, cohort)
        return Bags.of(cohort, self.vocabulary_)

    def topic_proportions(self, bags: Bags) -> np.ndarray:
        """Patients by phenotypes: the expected counts of a record, with the prior, summing to one."""
        prior = self.share_prior_[0]
        counts = _kernel.expected_counts(bags.records, self.phi_[0], prior, ITERATIONS, self._threads(bags)) + prior
        return counts / counts.sum(axis=1, keepdims=True)

    def token_fractions(self, bags: Bags) -> np.ndarray:
        """The fraction of each topic proportion that each token of a single patient supplies. The prior has the rest.

        The rows follow `bags.counts.indices`, and the columns are the phenotypes.
        """
        joint = self.phi_[0, bags.counts.indices] * self.topic_proportions(bags)
        expected_counts = joint * (bags.counts.data / joint.sum(axis=1))[:, None]
        return expected_counts / (expected_counts.sum(axis=0) + self.share_prior_[0])

    def _threads(self, bags: Bags) -> int:
        return min(thread_count(self.n_jobs), 1 + int(bags.lengths.sum()) // TOKENS_A_THREAD, MAX_THREADS)

    def _procedure(self, bags: Bags, guidance: Guidance) -> Procedure:
        raise NotImplementedError

    def _fit(
        self,
        cohort: Cohort,
        labels: Labels,
        seeds: Source | None,
        checkpoint: Folder,
        vocabulary: pd.DataFrame | None = None,
        bags: Bags | None = None,
    ) -> None:
        self.check_parameters()
        require_cohort(cohort)
        if vocabulary is None:
            cohort = cohort.learn(() if seeds is None else read_seeds(seeds)["token"])
            vocabulary = cohort.vocabulary(self.coded)
        require_tokens(vocabulary)
        if bags is None:
            bags = Bags.of(cohort, vocabulary)
        self._sample(bags, Guidance.read(cohort, vocabulary, labels, seeds), checkpoint)
        self.vocabulary_, self.sources_ = vocabulary, describe_sources(cohort, vocabulary)
        self.reader_json_ = cohort.reader.to_json()

    def _sample(self, bags: Bags, guidance: Guidance, checkpoint: Folder) -> None:
        """Run the chains and keep what they found."""
        self.check_job(bags, guidance)
        conditions, guidance = guidance.conditions, guidance.sorted()

        procedure = self._procedure(bags, guidance)
        chains = self._run_chains(procedure, bags, guidance, checkpoint)
        best_first = np.argsort(-chains.log_likelihood[:, chains.kept].mean(axis=1), kind="stable")
        chains = Chains(*(values[best_first] for values in vars(chains).values()))

        self.conditions_ = conditions
        self.names_ = _names(guidance.conditions, self.n_phenotypes)
        self.phi_ = np.stack([normalised(chain + procedure.token_prior, bags.source_sizes) for chain in chains.counts])
        self.strengths_ = chains.strengths[:, chains.kept].mean(axis=1)
        self.prevalences_ = chains.prevalences[:, chains.kept].mean(axis=1)
        self._summarise(guidance, chains)

    def _run_chains(self, procedure: Procedure, bags: Bags, guidance: Guidance, checkpoint: Folder) -> Chains:
        entropy = np.random.SeedSequence(self.random_state).entropy

        def start(chain: int) -> State:
            return procedure.start(np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(chain, 0))))

        def sampler_at(state: State, chain: int) -> Sampler:
            seed = np.random.SeedSequence(entropy, spawn_key=(chain, 1)).generate_state(1, np.uint64)[0]
            return procedure.sampler(state, int(seed))

        settings = {name: value for name, value in self.get_params().items() if name not in (*UNSTORED, "coded")}
        counts = bags.counts
        data = counts.indptr, counts.indices, counts.data, bags.source_sizes
        known = guidance.labels.to_numpy(), guidance.seeds, guidance.guesses
        shape = self.n_chains, self.n_sweeps, counts.shape[1], self.n_phenotypes
        saved = Checkpoint(checkpoint, [settings, entropy, *data, *known])
        run = partial(run_chains, start, sampler_at, shape, saved.within("chains"), self.progress)
        return Chains(**saved.step("chains", lambda: vars(run())))

    def _summarise(self, guidance: Guidance, chains: Chains) -> None:
        """Keep `share_prior_`, the traces, and whatever else is particular to the model."""
        raise NotImplementedError

    def _record(self, traces: dict[str, np.ndarray], kept: slice) -> None:
        """Keep `trace_` and `convergence_`, given each quantity's chains by sweeps."""
        draws = np.dstack(list(traces.values()))
        index = pd.MultiIndex.from_product([range(n) for n in draws.shape[:2]], names=["chain", "sweep"])
        self.trace_ = pd.DataFrame(draws.reshape(-1, len(traces)), index, list(traces))
        self.convergence_ = pd.DataFrame(
            {"r_hat": r_hat(draws[:, kept]), "ess": ess(draws[:, kept])}, pd.Index(list(traces), name="quantity")
        )

    def check_parameters(self) -> None:
        """Refuse a bad setting. `fit` does so too, so this is for a caller with work to do before it."""
        self._require_between("n_phenotypes", 1, _kernel.MAX_PHENOTYPES)
        self._require_between("n_sweeps", 1, 10_000_000)
        self._require_between("n_chains", 1, 1000)
        self._require_between("token_prior", 1e-6, 1e4)
        if self.random_state is not None:
            self._require_between("random_state", 0, 2**64)

    def check_job(self, bags: Bags, guidance: Guidance) -> None:
        """Refuse a fit that is past a limit, or would not fit in memory."""
        n_patients, n_tokens = bags.counts.shape
        if bags.lengths.sum() > _kernel.MAX_COHORT_LENGTH:
            raise InputError(f"A fit takes at most {_kernel.MAX_COHORT_LENGTH:,} tokens. Fit on a sample of patients.")
        if len(guidance.conditions) > self.n_phenotypes:
            raise InputError(
                f"There are {len(guidance.conditions)} conditions but only {self.n_phenotypes} phenotypes. "
                "Raise n_phenotypes."
            )
        # Bytes a phenotype: the tables of the kernel and of its start, and the chains' results.
        # The kernel pads its rows to a whole vector, which adds up to 15 phenotypes.
        per_token = 48 + 12 * self.n_chains
        per_phenotype = 24 * n_patients + per_token * n_tokens + 48 * self.n_chains * self.n_sweeps
        # Either sampler has at most 12 bytes for each token drawn, and ours an inverted index of the records.
        for_records = 12 * float(bags.lengths.sum()) + 8 * bags.counts.nnz
        require_memory(
            per_phenotype * (self.n_phenotypes + 15) + for_records,
            "Ask for fewer phenotypes, or fit on a sample of patients.",
        )


_parsed_reader = lru_cache(maxsize=8)(Reader.from_json)  # A reader compiles its lists once.


def _names(conditions: list[str], n_phenotypes: int) -> pd.Index:
    numbered = (f"phenotype {number}" for number in range(len(conditions) + 1, 2 * n_phenotypes + 1))
    return pd.Index(
        [*conditions, *(name for name in numbered if name not in conditions)][:n_phenotypes], name="phenotype"
    )
