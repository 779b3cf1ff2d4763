"""The patients of the latent class comparison: a simulated cohort like the poster's, or a user's own table."""

import operator
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from phenomix.io import tables
from phenomix.io.errors import InputError
from phenomix.models.latent_class import columns as read
from phenomix.models.latent_class.model import LatentClassModel
from phenomix.simulate.latent_class import OPTUM_COLUMNS, optum_like

SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def reference_model(seed: int = 0) -> LatentClassModel:
    """Hubbard et al.'s priors on the poster's variables, with eta's range narrowed to a prevalence near 3%."""
    columns = OPTUM_COLUMNS["biomarkers"], OPTUM_COLUMNS["indicators"], OPTUM_COLUMNS["covariates"]
    priors = ["eta ~ uniform(-7, -2)"]
    return LatentClassModel(*columns, preset="hubbard", priors=priors, random_state=seed)


@dataclass
class ComparisonCohort:
    """The fields are the `latent_class` settings of config.yaml."""

    table: str | None = None
    n_patients: int = 16_580
    biomarkers: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    medications: list[str] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)
    priors: list[str] = field(default_factory=list)
    weights: str | None = None
    truth: str | None = None
    abnormal: dict[str, str] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        fitted = [*self.biomarkers, *self.codes, *self.medications, *self.covariates]
        if not self.table:
            if fitted or self.priors or self.weights or self.truth:
                raise InputError("The latent_class settings describe a table, but latent_class.table is not set.")
            self.biomarkers, self.truth = OPTUM_COLUMNS["biomarkers"], "true_class"
            self.codes, self.medications = OPTUM_COLUMNS["indicators"][:3], OPTUM_COLUMNS["indicators"][3:]
            # The usual diagnostic thresholds for a random glucose and for HbA1c.
            self.abnormal = self.abnormal or {"glucose": ">= 200", "hba1c": ">= 6.5"}
        elif self.truth and tables.key(self.truth) in map(tables.key, fitted):
            raise InputError(f"latent_class.truth, {self.truth!r}, is also fitted. It can only be one or the other.")

    @cached_property
    def source(self) -> tables.Source:
        return self.table or optum_like(self.n_patients, self.seed)

    @cached_property
    def cells(self) -> pd.DataFrame:
        extras = filter(None, (self.weights, self.truth))
        return read.read_cells(self.source, [*self.biomarkers, *self.codes, *self.medications, *extras])

    @cached_property
    def counts(self) -> np.ndarray:
        return read.frequencies(self.cells, self.weights)

    @cached_property
    def status(self) -> np.ndarray | None:
        """The true status of each row, NaN where it is unknown."""
        if not self.truth:
            return None
        status = tables.booleans(self.cells, self.truth).to_numpy()
        if not {0, 1} <= set(status[self.counts > 0]):
            raise InputError(f"{tables.name_of(self.cells)}: {self.truth!r} needs both cases and controls to score.")
        return status

    @property
    def description(self) -> str:
        return f"{Path(self.table).name if self.table else 'Simulated'} ({self.counts.sum():.0f} patients)"

    def model(self, use_priors: bool) -> LatentClassModel:
        if not self.table:
            model = reference_model(self.seed)
        else:
            columns = self.biomarkers, [*self.codes, *self.medications], self.covariates
            model = LatentClassModel(*columns, priors=self.priors, random_state=self.seed, plain=True)
        return model if use_priors else model.set_params(preset=None, priors=())

    def rules(self) -> dict[str, np.ndarray]:
        """Whom each rule-based phenotype flags. As in practice, a blank flags nobody."""
        evidence = {
            "rule_code": [tables.booleans(self.cells, name) == 1 for name in self.codes],
            "rule_drug": [tables.booleans(self.cells, name) == 1 for name in self.medications],
            "rule_abnormal_lab": [self._abnormal(name, limit) for name, limit in self.abnormal.items()],
        }
        rules = {name: np.any(flags, axis=0) for name, flags in evidence.items() if flags}
        if len(rules) > 1:
            votes = np.sum(list(rules.values()), axis=0)
            rules |= {"rule_any": votes >= 1, "rule_two_kinds": votes >= 2}
        return rules

    def _abnormal(self, name: str, limit: str) -> pd.Series:
        column = {tables.key(column): column for column in self.biomarkers}.get(tables.key(name))
        found = re.fullmatch(r"\s*([<>]=?)\s*(-?\d*\.?\d+)\s*", limit)
        if not (column and found):
            raise InputError(
                f"Cannot use latent_class.abnormal {{{name}: {limit!r}}}. Give one of the biomarkers and a limit, "
                'such as {hba1c: ">= 6.5"}.'
            )
        values, sides = read.biomarker(self.cells, column)
        # A censored result such as <5.7 counts as a value just beyond its limit.
        return SIGNS[found[1]](values if sides is None else values + 1e-9 * sides * values.abs(), float(found[2]))
