"""A user's table, read for a model: its columns by role, its weights, and its distinct rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from phenomix.io import tables
from phenomix.models.latent_class import columns as read
from phenomix.models.latent_class import survey
from phenomix.models.latent_class.checks import Check
from phenomix.models.latent_class.design import LatentDesign, censoring_column

# Frequency weights with a mean above this, on rows that have ids or mostly repeat, are probably a survey's.
SURVEY_LIKE = 20


@dataclass
class Rows:
    """The distinct rows of some columns."""

    roles: Mapping[str, str]
    columns: pd.DataFrame
    weights: np.ndarray  # In the likelihood.
    counts: np.ndarray  # Of patients, which differ from the weights in a survey.
    survey: survey.Survey | None


class Table:
    def __init__(
        self,
        source: tables.Source,
        roles: Mapping[str, str],
        covariates: Sequence[str],
        frequencies: Any,
        survey_weights: str | None,
        *design: str | None,
    ) -> None:
        """`design` names the columns of a survey's strata and clusters."""
        extra = [name for name in (frequencies, survey_weights, *design) if isinstance(name, str)]
        self.cells = read.read_cells(source, list(dict.fromkeys([*roles, *covariates, *extra])))
        read.require_one_row_each(self.cells)
        self.covariates, self.design, self.is_survey = covariates, list(design), bool(survey_weights)
        self.columns = read_columns(self.cells, roles, covariates)
        self.counts = read.frequencies(self.cells, frequencies)
        self.weights = survey.read_weights(self.cells, survey_weights, self.counts) if survey_weights else np.ones(1)

    def collapsed(self, roles: Mapping[str, str]) -> Rows:
        names = [name for name in (*roles, *map(censoring_column, roles), *self.covariates) if name in self.columns]
        weights = self.counts * self.weights
        rows = read.collapse(self.columns[names], weights > 0)
        design = None
        if self.is_survey:
            design = survey.Survey.read(self.cells, self.weights, self.counts, rows.places, self.design)
        return Rows(roles, rows.columns, rows.total(weights), rows.total(self.counts), design)

    def checks(self) -> Iterator[Check]:
        if self.is_survey or self.counts.mean() < SURVEY_LIKE:
            return
        if read.ID in self.cells or self.columns.duplicated().mean() > 0.9:
            message = (
                f"The weights make {len(self.counts):,} rows count as {self.counts.sum():,.0f} patients. If they are a "
                "survey's sampling weights, the intervals are far too narrow: give them as --survey-weights."
            )
            yield Check("weights", "", self.counts.mean(), False, message)


def read_columns(
    cells: pd.DataFrame, roles: Mapping[str, str], covariates: Sequence[str], fitted: LatentDesign | None = None
) -> pd.DataFrame:
    """With `fitted`, each column is read as the kind that the fit found it to be."""
    levels = {part.column: part.levels for part in fitted.parts if part.levels} if fitted else {}
    columns: dict[str, Any] = {}
    for name, role in roles.items():
        if role == "biomarker":
            columns[name], sides = read.biomarker(cells, name)
            columns |= {} if sides is None else {censoring_column(name): sides}
        elif role == "count":
            columns[name] = read.count(cells, name)
        elif role == "ordinal" or name in levels:
            columns[name] = read.item(cells, name, role == "ordinal", levels.get(name, ()))
        elif role == "indicator" and not fitted:
            columns[name] = read.indicator(cells, name)
        else:
            columns[name] = tables.booleans(cells, name) if name in cells else np.nan
    for name in covariates:
        columns[name] = read.covariate(cells, name, name in fitted.levels if fitted else None)
    frame = pd.DataFrame(columns, cells.index)
    frame.attrs["name"] = tables.name_of(cells)
    return frame
