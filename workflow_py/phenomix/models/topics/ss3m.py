"""The semi-supervised mixed membership model of Rodriguez and Perotte (2019). See docs/methods/ss3m.md."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from phenomix import _kernel
from phenomix.io.errors import InputError
from phenomix.io.tables import Source
from phenomix.models.checkpoint import Folder, remove_checkpoints
from phenomix.models.topics.bags import Bags
from phenomix.models.topics.blocked import Blocked
from phenomix.models.topics.chains import Chains
from phenomix.models.topics.guidance import Guidance, Labels
from phenomix.models.topics.model import MixedMembership, Procedure
from phenomix.models.topics.priors import STRENGTH_LIMITS, Priors
from phenomix.models.topics.published import Published, activation_probabilities
from phenomix.records.cohort import CODED, Cohort


@dataclass(eq=False, repr=False)
class SS3M(MixedMembership):
    """The semi-supervised mixed membership model of Rodriguez and Perotte (2019).

    It learns a phenotype for each labelled or seeded condition, and unlabelled ones up to `n_phenotypes` in all.
    docs/methods/ss3m.md explains the settings.

    After `fit`, `phenotypes_` has a table of phenotypes by tokens for each source, `trace_` a row for each chain and
    sweep, and `convergence_` the R-hat and effective sample size of what was traced.
    """

    n_phenotypes: int = 80
    n_sweeps: int = 500
    n_chains: int = 1
    _: KW_ONLY
    prevalence_prior: tuple[float, float] = Priors()[:2]
    active_prior: tuple[float, float] = Priors()[2:4]
    inactive_prior: tuple[float, float] = Priors()[4:]
    # These two were chosen on the validation patients of eicu and ohsumed. docs/methods/ss3m.md says what they do.
    token_prior: float = 0.1
    anchor: float = 0.3
    procedure: str = "blocked"
    coded: Collection[str] = CODED
    random_state: int | None = 0
    n_jobs: int | None = None
    progress: bool = False
    check_sources: bool = True

    @classmethod
    def published(cls, n_phenotypes: int = 80, *settings: Any, token_prior: float = 0.01, **named: Any) -> Self:
        """Make a model that follows the paper's procedure, step for step."""
        return cls(n_phenotypes, *settings, token_prior=token_prior, procedure="published", **named)

    def fit(
        self,
        cohort: Cohort,
        labels: Labels = None,
        seeds: Source | None = None,
        checkpoint: Folder = None,
        *,
        keep_checkpoint: bool = False,
        vocabulary: pd.DataFrame | None = None,
        bags: Bags | None = None,
    ) -> Self:
        """Learn the phenotypes. `labels` holds 1, 0 or NA by patient and condition, and `seeds` has `condition, token`.

        With a `checkpoint` folder, a fit that is cut off resumes. A caller that has more to do can ask to
        `keep_checkpoint`. `vocabulary` defaults to `cohort.vocabulary(coded)`, and `bags` to the cohort's counts of it.
        """
        if seeds is not None and self.procedure == "published":
            raise InputError("The paper's procedure takes no seeds. Use SS3M() or Phenotyper().")
        self._fit(cohort, labels, seeds, checkpoint, vocabulary, bags)
        if not keep_checkpoint:
            remove_checkpoints(checkpoint)
        return self

    def _summarise(self, guidance: Guidance, chains: Chains) -> None:
        self.labels_digest_ = guidance.digest()
        active, inactive = self.strengths_[:, :-1], self.strengths_[:, -1:]
        self.share_prior_ = (self.prevalences_ * active + (1 - self.prevalences_) * inactive).clip(*STRENGTH_LIMITS)
        self.guided_ = guidance.guided
        # C says how many records use a phenotype, and with few labels that is not how many have the condition.
        prior_cases, prior_controls = self.prevalence_prior
        cases, controls = ((guidance.labels == label).sum().to_numpy() for label in (1, 0))
        self.base_odds_ = (cases + prior_cases) / (controls + prior_controls)
        traces = {"log_likelihood": chains.log_likelihood, "B*": chains.strengths[:, :, -1]}
        for p, name in enumerate(guidance.conditions):
            traces |= {f"B[{name}]": chains.strengths[:, :, p], f"C[{name}]": chains.prevalences[:, :, p]}
        self._record(traces, chains.kept)

    def predict_proba(self, cohort: Cohort, conditions: Sequence[str] | None = None) -> pd.DataFrame:
        """Score each patient (rows) for each condition (columns). The scores rank well, but are not calibrated."""
        bags, n = self.bags(cohort), len(self.conditions_)
        conditions = self.conditions_ if conditions is None else list(conditions)
        if unknown := [name for name in conditions if name not in self.conditions_]:
            raise InputError(f"The model has no condition {unknown[0]!r}. It has: {', '.join(self.conditions_)}.")
        scores = np.mean([self._scores(bags, chain, n) for chain in range(len(self.phi_))], axis=0)
        return pd.DataFrame(scores, cohort.patients, self.names_[:n].rename(None))[conditions]

    def _scores(self, bags: Bags, chain: int, n: int) -> np.ndarray:
        phi, threads = self.phi_[chain], self._threads(bags)
        if self.procedure == "published":
            return activation_probabilities(bags, phi, self.strengths_[chain], self.prevalences_[chain], threads)[:, :n]
        # Each token is allotted at the cohort's proportions. At the patient's own, a strong phenotype would take all
        # from a weak one, and the score would be a step.
        prior = self.share_prior_[chain]
        counts = _kernel.expected_counts(bags.records, phi, prior, 1, threads)[:, :n]
        usual_counts = np.outer(bags.lengths + prior.sum(), prior[:n] / prior.sum())
        enrichment = counts / usual_counts
        odds = self.base_odds_ * np.where(np.outer(bags.lengths > 0, self.guided_), enrichment, 1)
        return odds / (1 + odds)

    def _procedure(self, bags: Bags, guidance: Guidance) -> Procedure:
        priors = Priors(*self.prevalence_prior, *self.active_prior, *self.inactive_prior)
        if self.procedure == "published":
            return Published(bags, guidance, self.n_phenotypes, priors, self.token_prior)
        return Blocked(
            bags, guidance, self.n_phenotypes, self.n_sweeps, self.token_prior, self._threads(bags), priors, self.anchor
        )

    def check_parameters(self) -> None:
        super().check_parameters()
        self._require_between("anchor", 0.0, 100)
        if self.procedure not in ("blocked", "published"):
            raise InputError(f"procedure must be 'blocked' or 'published', not {self.procedure!r}.")
        for name in ("prevalence_prior", "active_prior", "inactive_prior"):
            pair = np.asarray(getattr(self, name))
            if not (pair.shape == (2,) and pair.dtype.kind in "if" and ((pair >= 1e-8) & (pair <= 1e6)).all()):
                raise InputError(f"{name} must be two numbers from 1e-8 to 1e6, not {getattr(self, name)!r}.")
