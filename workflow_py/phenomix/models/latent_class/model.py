"""LatentClassModel: who has one condition, from biomarkers and codes, without labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.models.estimator import Estimator
from phenomix.models.latent_class import columns as read
from phenomix.models.latent_class.beliefs import Beliefs
from phenomix.models.latent_class.checks import run_checks, solutions
from phenomix.models.latent_class.design import learn_design
from phenomix.models.latent_class.inference import METHODS
from phenomix.models.latent_class.modes import solve
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.priors import Statement, hubbard
from phenomix.models.latent_class.scoring import score
from phenomix.models.latent_class.summary import class_means, histograms, log_likelihood, summarise

PLACES = ("phenotype", "availability", "biomarkers", "indicators")
# The posterior draws that a model keeps, to average each patient's probability over.
N_KEPT = 400
# Past this the Hessians and the variational fit, which grow with its square and cube, take too long.
MAX_PARAMETERS = 600

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class LatentClassModel(Estimator):
    """The Bayesian latent class model of Hubbard et al. (2019), for a table with a row a patient.

    biomarkers: columns of numbers, blank where not measured.
    indicators: columns of 1/0, yes/no or true/false (codes, medications, tests), blank where unknown.
    covariates: columns of numbers or categories; or a mapping from any of "phenotype", "availability",
        "biomarkers" and "indicators" to the columns that enter that part. A list enters the first two.
    known: a column with the status of the patients whose charts were read, blank for the others.
    method: "vb", which moves to HMC if it fails its own check; "hmc"; "cavi"; or "mle".
    priors: statements such as "sensitivity[stool] ~ beta(4.4, 13.3)" or "shift[CBC] <= -3".
    preset: "hubbard" for that paper's priors, which `priors` may amend.
    n_draws: posterior draws. vb takes a quarter as many if its fit is nearly exact, and otherwise twice as many.

    Fitted: `summary_`, `checks_`, `modes_`, `class_means_`, `method_` (what ran), `diagnostics_`, `log_likelihood_`.
    """

    biomarkers: Sequence[str] = ()
    indicators: Sequence[str] = ()
    covariates: Sequence[str] | Mapping[str, Sequence[str]] = ()
    known: str | None = None
    method: str = "vb"
    priors: Sequence[str] = ()
    preset: str | None = None
    n_draws: int = 4000
    random_state: int | None = 0

    def fit(self, table: tables.Source, y: None = None, sample_weight: Any = None) -> Self:
        """`table` is a DataFrame or a path. `sample_weight` is the patients in each row: numbers or a column."""
        if y is not None:
            raise InputError("fit takes no labels. Name a column of them in `known`; pass weights as sample_weight=.")
        posterior = self.posterior(table, sample_weight)
        with np.errstate(all="ignore"):  # A search or a sampler turns back from points whose density is not finite.
            posterior, modes = solve(posterior)
            draws = METHODS[self.method](posterior, modes, self.n_draws, np.random.default_rng(self.random_state))
            theta = modes[0].theta
            self.summary_ = summarise(posterior, draws, theta if posterior.flat else None)
            self.checks_, self.modes_ = run_checks(posterior, modes, draws, self.summary_), solutions(posterior, modes)
        self.method_, self.diagnostics_, self.n_patients_ = draws.method, draws.diagnostics, int(posterior.n_patients)
        self.design_, self.draws_ = posterior.design, theta[None] if posterior.flat else draws.resample(N_KEPT)
        self.log_likelihood_ = log_likelihood(posterior, theta)
        self.class_means_, self.histograms_ = class_means(posterior, theta), histograms(posterior, theta)
        for message in self.checks_.loc[~self.checks_["passed"], "message"]:
            log.warning(message)
        return self

    def posterior(self, table: tables.Source, sample_weight: Any = None) -> Posterior:
        """The table, checked and scaled, under this model's priors: what any method of inference starts from."""
        statements = [Statement.parse(text) for text in _listed(self.priors)]
        self._require_valid(sample_weight if isinstance(sample_weight, str) else None)
        columns, weights = self._distinct_rows(table, sample_weight)
        biomarkers, indicators = _listed(self.biomarkers), _listed(self.indicators)
        design = learn_design(columns, weights, biomarkers, indicators, self.known, self._places())
        if design.n_parameters > MAX_PARAMETERS:
            raise InputError(
                f"The model has {design.n_parameters:,} parameters, and the limit is {MAX_PARAMETERS}. Merge or leave "
                "out columns, or let covariates enter fewer parts."
            )
        patients = design.encode(columns, weights)
        means = {part.column: part.centre for _, part, _ in design.placed("biomarker")}
        preset = hubbard(means, indicators) if self.preset else []
        beliefs = Beliefs(patients, statements, [Statement.parse(text) for text in preset])
        beliefs.require_identified(patients, use_priors=self.method != "mle")
        return Posterior(patients, beliefs, flat=self.method == "mle")

    def predict_proba(self, table: tables.Source) -> pd.Series:
        """Each row's probability of being a case. A known status, if the table has one, is returned as it is.

        The index is the DataFrame's or, for a file, its `patient_id` column or else its row numbers.
        """
        self._require_fitted()
        cells = read.read_cells(table, self._names(), _listed(self.known))
        scores = score(self.design_, self.summary_, self.draws_, self._read(cells, self.design_.levels))
        in_file = pd.Index(cells[read.ID]) if read.ID in cells else cells.index.rename("row")
        return pd.Series(scores, table.index if isinstance(table, pd.DataFrame) else in_file, name="probability")

    def _places(self) -> dict[str, list[str]]:
        given = self.covariates if isinstance(self.covariates, Mapping) else dict.fromkeys(PLACES[:2], self.covariates)
        if unknown := [place for place in given if place not in PLACES]:
            raise InputError(f"covariates cannot enter {unknown[0]!r}. Use {', '.join(PLACES)}.")
        return {place: _listed(given.get(place, ())) for place in PLACES}

    def _covariates(self) -> list[str]:
        return list(dict.fromkeys(name for names in self._places().values() for name in names))

    def _names(self) -> list[str]:
        return [*_listed(self.biomarkers), *_listed(self.indicators), *self._covariates()]

    def _require_valid(self, weights: str | None) -> None:
        if self.method not in METHODS:
            raise InputError(f"There is no method {self.method!r}. Use {', '.join(METHODS)}.")
        if self.preset not in (None, "hubbard"):
            raise InputError(f"There is no preset {self.preset!r}. Use 'hubbard', or none.")
        self._require_between("n_draws", 200, 1_000_000)
        if not (_listed(self.biomarkers) or _listed(self.indicators) or self.known):
            raise InputError("Nothing tells cases from controls. Name at least one biomarker or indicator.")
        names = pd.Series([*self._names(), *filter(None, (self.known, weights))])
        for name in names[names.map(tables.key).duplicated()]:
            raise InputError(f"The column {name!r} is named twice. Give it one role.")

    def _distinct_rows(self, table: tables.Source, sample_weight: Any) -> tuple[pd.DataFrame, np.ndarray]:
        extra = [name for name in (self.known, sample_weight) if isinstance(name, str)]
        cells = read.read_cells(table, [*self._names(), *extra])
        read.require_one_row_each(cells)
        return read.collapse(self._read(cells), read.frequencies(cells, sample_weight))

    def _read(self, cells: pd.DataFrame, categories: Mapping[str, list[str]] | None = None) -> pd.DataFrame:
        """`categories` names the covariates that are text, once a fit has found them."""
        columns = {name: read.biomarker(cells, name) for name in _listed(self.biomarkers)}
        columns |= {name: tables.booleans(cells, name) for name in _listed(self.indicators)}
        for name in self._covariates():
            columns[name] = read.covariate(cells, name, None if categories is None else name in categories)
        if self.known:
            columns[self.known] = tables.booleans(cells, self.known) if self.known in cells else np.nan
        frame = pd.DataFrame(columns, cells.index)
        frame.attrs["name"] = tables.name_of(cells)
        return frame


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)
