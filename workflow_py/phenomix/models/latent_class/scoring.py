"""Each patient's probability under a fitted model."""

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.models.latent_class.design import LatentDesign

# Fewer strange values than this may be a few unusual patients, not a change of units or of spelling.
MIN_STRANGE = 10


def score(design: LatentDesign, summary: pd.DataFrame, draws: np.ndarray, columns: pd.DataFrame) -> np.ndarray:
    means = summary.set_index(["variable", "quantity"])["mean"].sort_index()
    _require_comparable(design, means, columns)
    sides = {part.column: _side(means[part.column]) for _, part, _ in design.placed("biomarker")}
    scores = design.encode(columns, np.ones(len(columns))).likelihood(sides).probability(draws)
    for _, part, _ in design.placed("known"):
        scores = np.where(columns[part.column].isna(), scores, columns[part.column])
    return scores


def _side(fitted: pd.Series) -> int:
    """The side of the control mean on which disease lies."""
    return 1 if fitted["shift"] >= 0 else -1


def _require_comparable(design: LatentDesign, means: pd.Series, columns: pd.DataFrame) -> None:
    """No limit here is tighter than two SDs of the fitted table, which by Chebyshev's inequality always passes."""

    def refuse(name: str, strange: pd.Series, share: float, remedy: str) -> None:
        if strange.sum() >= max(MIN_STRANGE, share * columns[name].count()):
            raise InputError(
                f"{columns.attrs['name']}: the values of {name!r} are unlike those the model was fitted to. {remedy}."
            )

    for _, part, _ in design.placed("biomarker"):
        values, fitted = columns[part.column], means[part.column]
        excess = _side(fitted) * (values - fitted["control_mean"])
        possible = excess.between(-5 * fitted["control_sd"], abs(fitted["shift"]) + 5 * fitted["case_sd"])
        strange = ~possible & ((values - part.centre).abs() > 2 * part.scale)
        refuse(part.column, strange, 0.5, f"Convert them to its units, in which the mean was {part.centre:.3g}")
    for feature in design.features:
        if not (feature.level or feature.blank):
            strange = (columns[feature.column] - feature.centre).abs() > 10 * feature.scale
            refuse(feature.column, strange, 0.5, f"Convert them to its units, in which the mean was {feature.fill:.3g}")
    for name, levels in design.levels.items():
        refuse(name, columns[name].notna() & ~columns[name].isin(levels), 1, f"Spell them as {', '.join(levels)}")
