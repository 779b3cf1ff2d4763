"""Regression on a phenotype that is known only for the charts that were read.

The corrected estimate counts each patient as a case with weight p = m + w (chart - m), and as a control with 1 - p.
Here m predicts the chart from the score and the regression's own variables, and w is the chart's sampling weight, or 0
if it was not read. That is augmented inverse probability weighting (Robins, Rotnitzky and Zhao, 1994), of which
prediction-powered inference (Angelopoulos et al., 2023) is a case. Over the draw, p averages to the truth whatever m
is, so a poor score costs only precision.
"""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from phenomix.charts.accuracy import COLUMNS
from phenomix.charts.equations import Fit, as_both, solve
from phenomix.charts.formulas import Variables
from phenomix.charts.intervals import ERROR
from phenomix.charts.sample import ENOUGH_EFFECTIVE_CHARTS, TRAINING, Sample, has_enough_charts
from phenomix.io.errors import InputError
from phenomix.io.tables import Source, key

log = logging.getLogger(__name__)

# The working model m starts from believing the score. These prior standard deviations let the charts move its level,
# its slope and each standardised variable's effect. In simulations, a third of the last did no better.
LEVEL_SD, SLOPE_SD, VARIABLE_SD = 2.0, 0.5, 0.3
SCORE_LIMIT = 1e-3  # No score is believed beyond this, so a rule's 1 and 0 have finite log-odds.
# A thinly read stratum may hide cases that its few charts missed, and then shows no variance at all. So this much of
# an imagined surprising chart is added where it counts most: it keeps 95% coverage in simulated studies.
IMAGINED_CHARTS = 0.2
DISBELIEF = 0.1  # An aimed draw supposes that this share of the scores say nothing.


@dataclass(frozen=True, eq=False)
class Charts:
    """The sample among the regression's patients. Stratum 0 holds the training charts, all of which were read."""

    stratum: np.ndarray
    label: np.ndarray
    read: np.ndarray

    @cached_property
    def decided(self) -> np.ndarray:
        return ~np.isnan(self.label)

    @cached_property
    def size(self) -> np.ndarray:
        return np.bincount(self.stratum)

    @cached_property
    def patients_per_chart(self) -> np.ndarray:
        """In each patient's stratum."""
        return (self.size / np.maximum(self.total(self.decided), 1))[self.stratum]

    @cached_property
    def weight(self) -> np.ndarray:
        """How many patients each decided chart stands for; 0 for everyone else."""
        return self.decided * self.patients_per_chart

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of each column in each stratum."""
        return np.apply_along_axis(lambda column: np.bincount(self.stratum, column), 0, values)

    def variance(self, contributions: np.ndarray, risk: np.ndarray) -> np.ndarray:
        """The variance over draws of a weighted sum of the charts' `contributions`, as controls and as cases.

        The usual stratified estimate is too small just when the charts happen to miss the surprises. So it gains an
        imagined chart, and may not fall below what the patients' `risk` leads one to expect.
        """
        size, charts = np.maximum(self.size, 1)[:, None], np.maximum(self.total(self.decided), 1)[:, None]
        factor = size * (size - charts) / charts

        def sum_of_squares(chance: np.ndarray, n: np.ndarray) -> np.ndarray:
            first, second = (self.total((chance[..., None] * contributions**power).sum(axis=0)) for power in (1, 2))
            return second - first**2 / n

        seen = sum_of_squares(as_both(np.nan_to_num(self.label)) * self.decided, charts) / np.maximum(charts - 1, 1)
        expected = sum_of_squares(as_both(risk), size) / size
        surprise = self.total((contributions[1] - contributions[0]) ** 2) / size / charts
        imagined = IMAGINED_CHARTS * (factor * surprise).max(axis=0)
        return np.maximum((factor * seen).sum(axis=0) + imagined, (factor * expected).sum(axis=0))

    def doubt(self, swing: np.ndarray, risk: np.ndarray) -> np.ndarray:
        """How far down and up the coefficients could move if every unsure chart went the worst way.

        The patients of a stratum in which no chart fell are as unsure.
        """
        read = self.total(self.read)[self.stratum]
        weight = np.where(read > 0, self.read * self.size[self.stratum] / np.maximum(read, 1), 1) * ~self.decided
        moves = np.array([-risk, 1 - risk])[..., None] * swing
        return np.array([weight @ moves.min(axis=0), weight @ moves.max(axis=0)])


def regress(sample: Sample, patients: pd.DataFrame, flagged: np.ndarray, table: Source, formula: str) -> pd.DataFrame:
    """See `Review.regress`."""
    covered = sample.eligible | ~np.isnan(sample.label)
    variables = Variables.read(table, formula, patients.index[covered])
    rows = np.flatnonzero(covered)[variables.rows]
    training = sample.stratum[rows] == TRAINING
    charts = Charts(sample.stratum[rows] + 1, sample.label[rows], sample.read[rows] | training)
    if len(np.unique(charts.label[charts.decided])) < 2:
        raise InputError("The charts of the table's patients must include both cases and controls. Read more charts.")
    rule = patients.filter(["rule"]).to_numpy(float)[rows]
    risk = working_model(sample.risk[rows], np.c_[variables.x[0], variables.y[0], rule], charts.label, ~training)

    within = np.isin(np.arange(len(flagged)), rows)
    sides = [sample.tally(within & side) for side in (flagged, ~flagged)]
    z = -ndtri(min(side.error for side in sides) / 2)
    results = {
        "": _corrected(variables, charts, risk, z),
        "naive_": _naive(variables, flagged[rows]),
        "charts_only_": _charts_only(variables, charts, risk, z),
    }
    if np.isnan(results[""]).all():
        results[""] = results["charts_only_"].copy()
    if np.isnan(results[""]).all():
        raise InputError(
            "These charts cannot estimate the formula: some group in it has no case, or no control. "
            "Leave out or merge rare terms, or read more charts."
        )
    if not all(has_enough_charts(side, ENOUGH_EFFECTIVE_CHARTS) for side in sides):
        results[""][0] = results["charts_only_"][0] = np.nan
        log.warning(
            "Too few charts lie on one side of the threshold to estimate the coefficients, so only intervals are "
            "given. Add charts with `phenomix validate --reviewed SHEET --add N`."
        )
    # Only the working model would speak for a term that is the same on every chart, as a rare category may be.
    unread = (np.ptp(variables.x[:, charts.decided], axis=(0, 1)) == 0) & (np.ptp(variables.x, axis=(0, 1)) > 0)
    if unread.any():
        results[""][:, unread] = np.nan
        log.warning("No chart bears on %d of the terms, so they have no estimate. Merge rare categories.", unread.sum())
    columns = {prefix + name: row for prefix, rows in results.items() for name, row in zip(COLUMNS, rows, strict=True)}
    result = pd.DataFrame(columns, pd.Index(variables.terms, name="term"))
    result.attrs = {"logistic": variables.logistic, "patients": len(rows), "charts": int(charts.read.sum())}
    return result


def working_model(score: np.ndarray, others: np.ndarray, label: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Each patient's chance of being a case, by a ridge logistic regression of the validation charts.

    A chart's own answer is left out of its prediction, by one Newton step, so that its residual is not too small.
    """
    charts = unseen & ~np.isnan(label)
    offset = logit(score.clip(SCORE_LIMIT, 1 - SCORE_LIMIT))
    centred = offset - (offset[charts].mean() if charts.any() else 0)
    others = others[:, np.ptp(others, axis=0) > 0]
    # Low scores, where missed cases hide, get a slope of their own.
    features = np.c_[np.ones(len(score)), centred, np.minimum(centred, 0), (others - others.mean(0)) / others.std(0)]
    precision = np.diag(np.r_[LEVEL_SD, SLOPE_SD, SLOPE_SD, np.full(others.shape[1], VARIABLE_SD)] ** -2)

    x, y, coefficients = features[charts], label[charts], np.zeros(features.shape[1])
    for _ in range(100):
        fitted = expit(offset[charts] + x @ coefficients)
        covariance = np.linalg.inv((x.T * fitted * (1 - fitted)) @ x + precision)
        step = covariance @ (x.T @ (y - fitted) - precision @ coefficients)
        coefficients += step / max(np.abs(x @ step).max(initial=0) / 2, 1)
        if np.abs(step).max() < 1e-6:
            break
    log_odds, variance = offset + features @ coefficients, ((x @ covariance) * x).sum(axis=1)
    log_odds[charts] -= variance * (y - fitted) / (1 - variance * fitted * (1 - fitted))
    return expit(log_odds)


def _corrected(variables: Variables, charts: Charts, risk: np.ndarray, z: float) -> np.ndarray:
    residual = np.nan_to_num(charts.label - risk)
    fit = solve(variables, as_both(risk + charts.weight * residual))
    if fit is None:
        return _nothing(variables)
    swing = np.diff(fit.influence, axis=0)[0]
    variance = charts.variance(np.array([-risk, 1 - risk])[..., None] * swing, risk)
    # The noise that the working model expects, and not that of the few residuals, which would add to the variance.
    bias = fit.bias((charts.patients_per_chart - 1) * risk * (1 - risk))
    limit = np.sqrt(variance) / 2  # The expansion holds only while the bias is small.
    return _interval(fit, variance, z, charts.doubt(swing, risk)) - bias.clip(-limit, limit)


def _charts_only(variables: Variables, charts: Charts, risk: np.ndarray, z: float) -> np.ndarray:
    fit = solve(variables, as_both(np.nan_to_num(charts.label)) * charts.weight)
    if fit is None:
        return _nothing(variables)
    influence = fit.influence
    return _interval(fit, charts.variance(influence, risk), z, charts.doubt(influence[1] - influence[0], risk))


def _naive(variables: Variables, flagged: np.ndarray) -> np.ndarray:
    fit = solve(variables, as_both(flagged.astype(float)))
    return _nothing(variables) if fit is None else _interval(fit, np.zeros(1), -ndtri(ERROR / 2), np.zeros(2))


def _interval(fit: Fit, sampling_variance: np.ndarray, z: float, doubt: np.ndarray) -> np.ndarray:
    """Rows of estimate, lower bound and upper bound."""
    margin = z * np.sqrt(fit.sandwich_variance() + sampling_variance)
    return fit.coefficients + np.array([0 * margin, doubt[0] - margin, doubt[1] + margin])


def _nothing(variables: Variables) -> np.ndarray:
    return np.full((len(COLUMNS), len(variables.terms)), np.nan)


def expected_influence(risk: pd.Series, table: Source, formula: str, term: str) -> pd.Series:
    """By patient, how far reading the chart is expected to move one coefficient: the rate of Neyman's allocation."""
    variables = Variables.read(table, formula, risk.index)
    matches = [
        number for number, name in enumerate(variables.terms) if key(term) in (key(name), key(name.split("[")[0]))
    ]
    if len(matches) != 1:
        raise InputError(f"{term!r} is not one coefficient of the formula. Name one of: {', '.join(variables.terms)}.")
    risk = risk.iloc[variables.rows]
    chance = (1 - DISBELIEF) * risk.to_numpy() + DISBELIEF * risk.mean()
    fit = solve(variables, as_both(chance))
    if fit is None:
        raise InputError("The formula cannot be fitted to these scores. Leave out or merge rare terms.")
    swing = np.diff(fit.influence[..., matches[0]], axis=0)[0]
    return pd.Series(np.abs(swing) * np.sqrt(chance * (1 - chance)), risk.index, name=variables.terms[matches[0]])
