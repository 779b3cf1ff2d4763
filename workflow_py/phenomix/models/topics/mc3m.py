"""The unsupervised multi-channel mixed membership model of Pivovarov et al. (2015): SS3M without activations."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Self

from phenomix.models.checkpoint import Folder, remove_checkpoints
from phenomix.models.topics.bags import Bags
from phenomix.models.topics.blocked import Blocked
from phenomix.models.topics.chains import Chains
from phenomix.models.topics.guidance import Guidance
from phenomix.models.topics.model import MixedMembership, Procedure
from phenomix.records.cohort import CODED, Cohort


@dataclass(eq=False, repr=False)
class MC3M(MixedMembership):
    """The mixed membership model of Pivovarov et al. (2015), which is SS3M without labels.

    `phenotype_prior` and `token_prior` are the Dirichlet priors of a patient's topic proportions and of a phenotype's
    tokens. The other settings and the fitted attributes are those of `SS3M`.
    """

    n_phenotypes: int = 80
    n_sweeps: int = 500
    phenotype_prior: float = 0.1
    token_prior: float = 0.01
    _: KW_ONLY
    n_chains: int = 1
    coded: Collection[str] = CODED
    random_state: int | None = 0
    n_jobs: int | None = None
    progress: bool = False
    check_sources: bool = True

    def fit(
        self, cohort: Cohort, labels: None = None, checkpoint: Folder = None, *, keep_checkpoint: bool = False
    ) -> Self:
        """Learn the phenotypes, ignoring `labels`. With a `checkpoint` folder, a fit that is cut off resumes."""
        self._fit(cohort, None, None, checkpoint)
        if not keep_checkpoint:
            remove_checkpoints(checkpoint)
        return self

    def _summarise(self, guidance: Guidance, chains: Chains) -> None:
        self.share_prior_ = self.strengths_[:, :-1]
        self._record({"log_likelihood": chains.log_likelihood}, chains.kept)

    def _procedure(self, bags: Bags, guidance: Guidance) -> Procedure:
        threads = self._threads(bags)
        return Blocked(
            bags,
            guidance,
            self.n_phenotypes,
            self.n_sweeps,
            self.token_prior,
            threads,
            phenotype_prior=self.phenotype_prior,
        )

    def check_parameters(self) -> None:
        super().check_parameters()
        self._require_between("phenotype_prior", 1e-6, 1e4)
