"""What the latent class fits are held against: the true classes, where known, and the rule-based phenotypes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from phenomix.io.tables import booleans
from phenomix.models.latent_class.columns import biomarker
from phenomix.models.latent_class.design import moments
from phenomix.study.poster.comparison_cohort import ComparisonCohort


def accuracy(score: np.ndarray, status: np.ndarray, counts: np.ndarray) -> pd.DataFrame:
    """How well `score` above a half finds the cases. `status` is 1, 0, NaN for unknown, or a probability."""
    known = ~np.isnan(status)
    # Sums over the distinct scores, so that row order cannot matter and ties count a half in the AUROC.
    levels, level = np.unique(score[known], return_inverse=True)
    cases, controls = (np.bincount(level, (counts * share)[known]) for share in (status, 1 - status))
    flagged = levels > 0.5
    values = {
        "share_flagged": counts @ (score > 0.5) / counts.sum(),
        "phenotype_sensitivity": cases @ flagged / cases.sum(),
        "phenotype_specificity": controls @ ~flagged / controls.sum(),
        "phenotype_ppv": cases @ flagged / n_flagged if (n_flagged := (cases + controls) @ flagged) else np.nan,
        "phenotype_auroc": cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()),
    }
    return pd.DataFrame(values.items(), columns=["quantity", "mean"])


def score_rules(cohort: ComparisonCohort, probability: np.ndarray) -> Iterator[pd.DataFrame]:
    """Without a true status, a rule's accuracy is what vb's `probability` expects of it."""
    status, basis = cohort.status, "run"
    if status is None:
        status, basis = probability, "scored against vb's probabilities"
    for name, flagged in cohort.rules().items():
        yield accuracy(1.0 * flagged, status, cohort.counts).assign(method=name, status=basis)
    if cohort.biomarkers and not cohort.abnormal:
        yield pd.DataFrame({"method": ["rule_abnormal_lab"], "status": "not run: latent_class.abnormal is not set"})


def counted(cohort: ComparisonCohort, status: np.ndarray) -> pd.DataFrame:
    """The same quantities, counted directly among the patients whose true status is known."""

    def by_class(values: pd.Series) -> list[float]:
        masses = (cohort.counts * (status == d) * values.notna().to_numpy() for d in (0, 1))
        return [moments(values.to_numpy(), mass)[0] if mass.any() else np.nan for mass in masses]

    rows = [("prevalence", "", moments(status, cohort.counts)[0])]
    rows += [("shift", name, np.diff(by_class(biomarker(cohort.cells, name)[0]))[0]) for name in cohort.biomarkers]
    for name in [*cohort.codes, *cohort.medications]:
        control, case = by_class(booleans(cohort.cells, name))
        rows += [("sensitivity", name, case), ("specificity", name, 1 - control)]
    return pd.DataFrame(rows, columns=["quantity", "variable", "mean"]).assign(method="true_classes", status="run")
