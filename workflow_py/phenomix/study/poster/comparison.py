"""The poster's Table 3: one latent class model fitted by every method, beside the rules that it is meant to beat.

The table is long: a row for each method and quantity.
"""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.io.tables import Source
from phenomix.models.diagnostics import ess_mean
from phenomix.models.latent_class.inference import Draws
from phenomix.models.latent_class.model import N_KEPT, LatentClassModel
from phenomix.models.latent_class.summary import HEADLINE, evaluate, summarise
from phenomix.study.poster import scoring
from phenomix.study.poster.comparison_cohort import ComparisonCohort
from phenomix.study.poster.peers import latent_class as restated

log = logging.getLogger(__name__)

PROGRAMS = {"phenomix": ("vb", "hmc", "cavi", "mle"), "jags": ("jags",), "stan": ("stan_nuts", "stan_advi")}
COLUMNS = ["method", "data", "status", "quantity", "variable", "mean", "lower", "upper", "ess", "cpu_seconds"]


def timed_fit(model: LatentClassModel, method: str, table: Source, weights: str | None, peers: Path) -> float:
    """Fit by one of our methods or by a peer, and return the CPU seconds.

    The model adopts a peer's draws, so that it summarises and scores them as it would its own.
    """
    if method in PROGRAMS["phenomix"]:
        start = time.process_time()
        model.set_params(method=method).fit(table, sample_weight=weights)
        return time.process_time() - start
    posterior = model.posterior(table, weights)
    theta, seconds = restated.draws(method, peers, posterior, model.random_state or 0)
    draws = Draws(method, theta)
    model.design_, model.draws_, model.method_ = posterior.design, draws.resample(N_KEPT), method
    values = evaluate(posterior, theta)
    model.summary_ = summarise([values], [draws], [1.0])
    if method != "stan_advi":
        model.summary_["ess"] = ess_mean(np.column_stack(list(values.values()))[None])
    return seconds


def _describe(method: str, model: LatentClassModel, cohort: ComparisonCohort) -> Iterator[pd.DataFrame]:
    """The estimates, then the class means for Figure 2, then the accuracy of the model's probabilities."""
    yield model.summary_[model.summary_["quantity"].isin(HEADLINE)]
    if method in ("mle", "vb"):
        for name, means in model.class_means_.items():
            yield means.rename("mean").reset_index().assign(quantity=f"mean_in_{name}s")
    if cohort.status is not None:
        yield scoring.accuracy(model.predict_proba(cohort.source).to_numpy(), cohort.status, cohort.counts)


def fit_methods(program: str, peers: Path, cohort: ComparisonCohort) -> pd.DataFrame:
    """One program's rows of the table. Ours bring the true classes and the rules with them."""
    parts = []
    for method in PROGRAMS[program]:
        model = cohort.model(use_priors=method != "mle")  # Like clustMD, `mle` takes none.
        try:
            seconds = timed_fit(model, method, cohort.source, cohort.weights, peers)
        except (InputError, ChildProcessError) as error:
            if method == "vb":  # Then the table or the settings are at fault, not one method's limits.
                raise
            log.warning("%s: %s", method, error)
            why = f"not run: {error}" if isinstance(error, InputError) else f"failed: see logs/{program}.log"
            parts.append(pd.DataFrame({"method": [method], "status": why}))
            continue
        log.info("%s: %.3g CPU seconds.", method, seconds)
        status = "run" if model.method_ == method else f"moved to {model.method_}"
        rows = pd.concat(_describe(method, model, cohort))
        parts.append(rows.assign(method=method, status=status, cpu_seconds=seconds))
        if method == "vb":
            parts += [] if cohort.status is None else [scoring.counted(cohort, cohort.status)]
            parts += scoring.score_rules(cohort, model.predict_proba(cohort.source).to_numpy())
    return pd.concat(parts).assign(data=cohort.description).reindex(columns=COLUMNS)
