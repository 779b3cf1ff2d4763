"""Each patient's probability of each class under a fitted model."""

import numpy as np
import pandas as pd

from phenomix.io.errors import InputError
from phenomix.models.latent_class.components.biomarker import Biomarker
from phenomix.models.latent_class.design import LatentDesign
from phenomix.models.latent_class.patients import Patients

# Fewer strange values than this may be a few unusual patients, not a change of units or of spelling.
MIN_STRANGE = 10


def score(design: LatentDesign, draws: np.ndarray, columns: pd.DataFrame) -> np.ndarray:
    """Classes by rows."""
    patients, theta = Patients.encode(design, columns, np.ones(len(columns))), draws.mean(axis=0)
    specification, directions = patients.specification, {}
    _require_comparable(patients, theta, columns)
    parents = {row for component in specification.components for row in component.parents}
    for biomarker in specification.biomarkers:
        alone = not (biomarker.parents or biomarker.row in parents or "loading" in biomarker.blocks)
        if design.n_classes == 2 and biomarker.is_normal and alone:
            directions[biomarker.row] = _side(biomarker, theta)
            continue
        low, high = _monotone_range(biomarker, theta) if design.n_classes == 2 else (-np.inf, np.inf)
        if "power" in biomarker.blocks:
            low = max(low, biomarker.part.origin * (1 - 1e-6))
        patients.y[biomarker.row] = patients.y[biomarker.row].clip(low, high)
    scores = patients.likelihood(directions).probability(draws).clip(0, 1)
    for known in specification.of_kind("known"):
        status = patients.y[known.row]
        scores = np.where(np.isnan(status), scores, [1 - status, status])
    return scores


def _side(biomarker: Biomarker, theta: np.ndarray) -> int:
    """The side of the controls' median on which disease lies."""
    return 1 if theta[biomarker.blocks["mean"][1]] >= 0 else -1


def _monotone_range(biomarker: Biomarker, theta: np.ndarray) -> tuple[float, float]:
    """The values between which the likelihood ratio rises towards disease. Beyond them, the wider class would win."""
    grid = np.unique(biomarker.values_at(np.linspace(-5, 5, 401), theta).round(9))
    grid = grid[grid > biomarker.part.origin] if "power" in biomarker.blocks else grid
    z = biomarker.normal_scores(grid, theta)
    control, case = np.log(np.gradient(z, grid, axis=1).clip(1e-300)) - z**2 / 2
    rising, middle = _side(biomarker, theta) * (case - control), biomarker.medians(theta)
    low = np.where(grid <= middle.min(), rising, np.inf).argmin()
    high = np.where(grid >= middle.max(), rising, -np.inf).argmax()
    return grid[low], grid[high]


def _require_comparable(patients: Patients, theta: np.ndarray, columns: pd.DataFrame) -> None:
    """No limit here is tighter than two SDs of the fitted table, which by Chebyshev's inequality always passes."""

    def refuse(name: str, strange: np.ndarray | pd.Series, share: float, remedy: str) -> None:
        if strange.sum() >= max(MIN_STRANGE, share * columns[name].count()):
            raise InputError(
                f"{columns.attrs['name']}: the values of {name!r} are unlike those the model was fitted to. {remedy}."
            )

    for biomarker in patients.specification.biomarkers:
        values, medians = patients.y[biomarker.row], biomarker.medians(theta)
        reach = biomarker.values_at(np.array([-5, 5]) * (1 if biomarker.is_normal else 0.7), theta)
        strange = (values < min(reach[medians.argmin(), 0], -2)) | (values > max(reach[medians.argmax(), 1], 2))
        refuse(
            biomarker.column,
            strange,
            0.5,
            f"Convert them to its units, in which the mean was {biomarker.part.centre:.3g}",
        )
    for feature in patients.design.features:
        if not (feature.level or feature.blank):
            strange = (columns[feature.column] - feature.centre).abs() > 10 * feature.scale
            refuse(feature.column, strange, 0.5, f"Convert them to its units, in which the mean was {feature.fill:.3g}")
    for name, levels in patients.design.levels.items():
        refuse(name, columns[name].notna() & ~columns[name].isin(levels), 1, f"Spell them as {', '.join(levels)}")
