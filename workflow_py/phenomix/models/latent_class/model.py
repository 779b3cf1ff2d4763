"""LatentClassModel: who has a condition, from biomarkers and codes, without labels."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.io.progress import progress
from phenomix.models.latent_class import checks, fitting, reading, selection
from phenomix.models.latent_class import columns as read
from phenomix.models.latent_class.candidates import stated_extensions
from phenomix.models.latent_class.comparison import compare_classes
from phenomix.models.latent_class.design import LatentDesign, learn_design
from phenomix.models.latent_class.inference import is_large
from phenomix.models.latent_class.joint_prior import JointPrior, eta_range
from phenomix.models.latent_class.patients import Patients
from phenomix.models.latent_class.posterior import Posterior
from phenomix.models.latent_class.priors import Statement, hubbard
from phenomix.models.latent_class.scoring import score
from phenomix.models.latent_class.settings import LatentClassSettings, listed
from phenomix.models.latent_class.summary import class_means, histograms

# The posterior draws that a model keeps, to average each patient's probability over. A large table's differ so little
# that fewer serve, and scoring takes a pass over the table for each.
N_KEPT, N_KEPT_IF_LARGE = 400, 50
# Past this the Hessians and the variational fit, which grow with its square and cube, take too long.
MAX_PARAMETERS = 600
# Under mle a random effect has one loading, as in Qu, Tan and Kutner (1996).
ONE_LOADING = "loading_difference = 0"

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class LatentClassModel(LatentClassSettings):
    """A Bayesian latent class model, after Hubbard et al. (2019), for a table with a row for each patient.

    - `biomarkers`: columns of numbers, or of limits such as <5.7; blank where not measured.
    - `indicators`: columns of 1/0, yes/no, true/false or 1/2 (codes, medications, tests), or of levels without order.
    - `ordinal`, `counts`: columns of ordered levels, and of numbers of events. In all three a blank is unknown.
    - `covariates`: columns of numbers or categories; or a mapping from any of "phenotype", "availability", "biomarkers"
      and "indicators" to the columns that enter that part. A list enters the first two.
    - `known`: a column with the status of the patients whose charts were read, blank for the others.
    - `method`: "vb", which moves to HMC if it fails its own check; "hmc"; "cavi"; or "mle".
    - `priors`: statements such as "sensitivity[stool] ~ beta(4.4, 13.3)" or "shift[CBC] <= -3".
    - `preset`: "hubbard" for that paper's priors, which `priors` may amend.
    - `n_draws`: posterior draws. vb takes a quarter as many if its fit is nearly exact, and otherwise twice as many.
    - `n_classes`: a number, or several to choose among by BIC, such as "2-5" or range(2, 6).
    - `select`: fit only the columns that tell the classes apart.
    - `plain`: fit the model as stated, and do not look for extensions. A preset, "mle" and "cavi" imply it.
    - `random_effect`, `pairs`, `skewed`: extensions to have in any case: a patient-level random effect, pairs of
      columns that are dependent within a class, and biomarkers that are not normal.
    - `survey_weights`, `survey_strata`, `survey_clusters`: the columns of a survey's design.

    After `fit`:

    - `summary_`, `checks_`: the estimates with their intervals, and the checks of fit.
    - `extensions_`, `models_`: what the most probable model adds to the plain one, and the models that came close.
    - `comparison_`, `n_classes_`, `log_likelihood_`, `bic_`: each number of classes that was fitted, and the one kept.
    - `selection_`, `selected_`: with `select`, each column's role, and the names of those chosen.
    - `modes_`, `class_means_`: the rival solutions, and each column's mean in each class.
    - `method_`, `diagnostics_`: the method of inference that ran, and its own checks.
    """

    def fit(self, table: tables.Source, y: None = None, sample_weight: Any = None) -> Self:
        """Fit a DataFrame or a file. `sample_weight` gives the patients in each row, as numbers or a column."""
        if y is not None:
            raise InputError("fit takes no labels. Name a column of them in `known`; pass weights as sample_weight=.")
        self._fit(self._read(table, sample_weight))
        return self

    def fit_predict_proba(self, table: tables.Source, sample_weight: Any = None) -> pd.Series | pd.DataFrame:
        """Fit the model and score its table, which is read only once."""
        found = self._read(table, sample_weight)
        self._fit(found)
        return self._scores(table, found.cells, found.columns)

    def predict_proba(self, table: tables.Source) -> Any:
        """Give each row's probability of being a case or, with more than two classes, of each class.

        A known status, if the table has one, is returned as it is. The index is the DataFrame's or, for a file, its
        `patient_id` column or else its row numbers.
        """
        self._require_fitted()
        fitted = {part.column for part in self.design_.parts}
        roles = {name: role for name, role in self._roles().items() if name in fitted}
        evidence = [name for name in roles if name != self.known]
        cells = read.read_cells(table, [*evidence, *self._covariates()], listed(self.known))
        return self._scores(table, cells, reading.read_columns(cells, roles, self._covariates(), self.design_))

    def select_columns(self, table: tables.Source, sample_weight: Any = None) -> pd.DataFrame:
        """Give each column's role, as `selection_` has it, without fitting the model."""
        return self._select(self._read(table, sample_weight))

    def posterior(self, table: tables.Source, sample_weight: Any = None) -> Posterior:
        """The table, checked and scaled, under this model's priors: what any method of inference starts from."""
        return next(self._posteriors(self._read(table, sample_weight).collapsed(self._roles())))

    def _read(self, table: tables.Source, sample_weight: Any) -> reading.Table:
        for text in listed(self.priors):
            Statement.parse(text)
        self._require_valid(sample_weight if isinstance(sample_weight, str) else None)
        survey = self.survey_weights, self.survey_strata, self.survey_clusters
        return reading.Table(table, self._roles(), self._covariates(), sample_weight, *survey)

    def _fit(self, table: reading.Table) -> None:
        # The search has a stream of its own, so that the draws do not depend on how many starts it took.
        rng = np.random.default_rng(self.random_state)
        [search_rng] = rng.spawn(1)
        with np.errstate(all="ignore"):  # A search or a sampler turns back from points whose density is not finite.
            verdicts = self._select(table) if self.select else None
            rows = table.collapsed(self._selected_roles(verdicts))
            posteriors = progress(
                "Fitting", list(self._posteriors(rows)), unit="numbers of classes", show=len(self._class_counts()) > 1
            )
            solutions = [fitting.solve(posterior, self._is_plain(), search_rng) for posterior in posteriors]
            fits = [solution.fit for solution in solutions]
            comparison = compare_classes(fits, rows.counts, search_rng if len(fits) > 1 else None)
            solution = solutions[chosen := int(comparison["chosen"].argmax())]
            fit = solution.fit
            extensions = [str(extension) for extension in fit.posterior.design.extensions]
            if len(solution.weighed.tried) > 1 and extensions:
                log.info(f"The data call for more than the plain model. Fitting it with {'; '.join(extensions)}.")
            fitting.question(solution, search_rng)
            summary, draws = fitting.infer(solution, self.method, self.n_draws, rows.survey, rng)
            found = [*checks.check_fit(solution.weighed, draws, summary), *solution.doubts, *table.checks()]
            self.summary_, self.checks_, self.modes_ = summary, checks.tabulate(found), checks.solutions(fit)
            self.class_means_, self.histograms_ = class_means(fit), histograms(fit, rows.counts)
        self.method_, self.diagnostics_, self.n_patients_ = draws.method, draws.diagnostics, int(rows.counts.sum())
        self.design_, self.n_classes_ = fit.posterior.design, fit.posterior.design.n_classes
        n_kept = N_KEPT_IF_LARGE if is_large(fit) else N_KEPT
        self.draws_ = fit.mode.theta[None] if fit.posterior.flat else draws.resample(n_kept)
        self.log_likelihood_, self.bic_ = (float(comparison.at[chosen, name]) for name in ("log_likelihood", "bic"))
        self.comparison_, self.extensions_, self.models_ = comparison, extensions, solution.models()
        self.selection_, self.selected_ = verdicts, [name for name, role in rows.roles.items() if role != "known"]
        self._warn(solution)

    def _select(self, table: reading.Table) -> pd.DataFrame:
        rng = np.random.default_rng(self.random_state)
        roles, rows = self._roles(), table.collapsed(self._roles())
        candidates = rows.columns[[name for name, role in roles.items() if role != "known"]]
        known = rows.columns[self.known].to_numpy(float) if self.known else np.full(len(candidates), np.nan)
        return selection.select(
            candidates, rows.weights, listed(self.biomarkers), known, max(self._class_counts()), rng
        )

    def _selected_roles(self, verdicts: pd.DataFrame | None) -> dict[str, str]:
        if verdicts is None:
            return self._roles()
        if not (chosen := list(verdicts.loc[verdicts["role"] == "informative", "variable"])):
            raise InputError("No column tells any classes apart: one class fits as well. Add other columns.")
        log.info(f"Selected {len(chosen)} of {len(verdicts)} columns: {', '.join(chosen)}.")
        return {name: role for name, role in self._roles().items() if name in chosen or role == "known"}

    def _posteriors(self, rows: reading.Rows) -> Iterator[Posterior]:
        """One for each number of classes that the data can identify."""
        design = learn_design(rows.columns, rows.weights, rows.counts, rows.roles, self._places())
        statements = [Statement.parse(text) for text in listed(self.priors)]
        preset = [Statement.parse(text) for text in self._preset(design)]
        if eta := eta_range([*preset, *statements]):
            if self._class_counts() != [2]:
                raise InputError("A prior on eta describes cases and controls. Use it with two classes.")
            design.half_width = (eta[1] - eta[0]) / 2
        design.extensions = stated_extensions(design, self.random_effect, self.pairs, listed(self.skewed))
        encoded, counts = Patients.encode(design, rows.columns, rows.weights), self._class_counts()
        for n_classes in counts:
            patients = encoded.under(n_classes=n_classes)
            if (n_parameters := patients.under(extensions=()).specification.n_parameters) > MAX_PARAMETERS:
                raise InputError(
                    f"The model has {n_parameters:,} parameters, and the limit is {MAX_PARAMETERS}. Select or merge "
                    "columns, ask for fewer classes, or let covariates enter fewer parts."
                )
            # A statement may name a quantity of another number of classes, or a column that was not selected.
            lenient = self.select or (len(counts) > 1 and n_classes != (2 if 2 in counts else counts[-1]))
            prior = (
                JointPrior(patients, (), preset + statements) if lenient else JointPrior(patients, statements, preset)
            )
            try:
                prior.require_identified(patients, use_priors=self.method != "mle")
            except InputError as error:
                if n_classes == counts[0]:
                    raise
                log.warning(f"Stopping below {n_classes} classes. {error}")
                return
            yield Posterior(patients, prior, flat=self.method == "mle")

    def _preset(self, design: LatentDesign) -> list[str]:
        means = {part.column: part.centre for part in design.parts if part.kind == "biomarker"}
        return (hubbard(means, listed(self.indicators)) if self.preset else []) + [ONE_LOADING] * (self.method == "mle")

    def _warn(self, solution: fitting.Solution) -> None:
        """Of what `fitting.question` has not told already. Without classes, every other failure follows from that."""
        if solution.doubted("one class"):
            return
        untold = ~self.checks_["passed"] & (
            (self.checks_["check"] != "continuous trait") | (self.checks_["result"] != checks.FAILED)
        )
        for finding in checks.findings(self.checks_[untold]):
            log.warning(finding["message"])

    def _scores(self, table: tables.Source, cells: pd.DataFrame, columns: pd.DataFrame) -> pd.Series | pd.DataFrame:
        with np.errstate(all="ignore"):
            scores = score(self.design_, self.draws_, columns)
        in_file = pd.Index(cells[read.ID]) if read.ID in cells else cells.index.rename("row")
        index = table.index if isinstance(table, pd.DataFrame) else in_file
        if len(scores) == 2:
            return pd.Series(scores[1], index, name="probability")
        return pd.DataFrame(scores.T, index, self.design_.class_names)
