"""The accuracy of a classification: which estimates its charts support, and how many more the others need."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import pandas as pd

from phenomix.charts.design import in_proportion, search_effort
from phenomix.charts.intervals import Tally, melded, restated, two_by_two
from phenomix.charts.sample import ENOUGH_CHARTS, Sample, has_enough_charts
from phenomix.io.errors import InputError
from phenomix.records.cohort import MIN_PATIENTS

COLUMNS = ["estimate", "lower", "upper"]
# An estimate is withheld if its interval takes in more than half of what is possible. A prevalence may be tiny, so its
# interval is judged by the ratio of its ends.
WIDEST, WIDEST_RATIO = 0.5, 4.0
FLAGGED_EFFORT = 0.5  # If the flagged need charts too, they get this many for each one below: missed cases take more.
SAFETY = 0.8  # More charts are asked for until an interval is expected to be this share of the widest.


@dataclass(frozen=True, eq=False)
class Classification:
    """`flagged` patients are called cases on grounds other than their charts.

    A delivered cohort also has `members`: the same patients once the charts that were read have overruled their scores.
    Its accuracy then takes in the training patients too.
    """

    sample: Sample
    flagged: np.ndarray
    members: np.ndarray | None = None
    proven: float | None = None  # A PPV that the charts have shown the flagged to exceed.

    @property
    def counted(self) -> np.ndarray:
        """The patients whom the accuracy describes."""
        return self.sample.eligible | (self.members is not None and ~np.isnan(self.sample.label))

    def estimates(self, prevalence: float | None = None, within: np.ndarray | None = None) -> pd.DataFrame:
        """By measure, the estimate and its 95% interval. An estimate that the charts cannot support is NaN."""
        if prevalence is not None and not 0 < prevalence < 1:
            raise InputError(f"A prevalence must be a fraction between 0 and 1, such as 0.02, not {prevalence:g}.")
        within = np.ones_like(self.flagged) if within is None else within
        flagged, others = (self.sample.tally(within & side) for side in (self.flagged, ~self.flagged))
        table = self._table(flagged, others, within, prevalence)
        return table.assign(estimate=table["estimate"].where(_supported(table, flagged, others)))

    def by_group(self, groups: pd.Categorical, calibrated: bool, prevalence: float | None = None) -> pd.DataFrame:
        """`estimates` for each group, with its `calibration`: the cases observed over those that the scores expect.

        Nothing is given that rests on fewer than MIN_PATIENTS charts.
        """
        tables = {}
        for number, name in enumerate(groups.categories):
            within = groups.codes == number
            table = self.estimates(prevalence, within)
            if calibrated:
                risk = pd.Series(self.sample.risk[within & self.counted])
                table.loc["calibration"] = table.loc["prevalence"] / risk.mean()
            charts = [(within & side & self.sample.decided).sum() for side in (self.flagged, ~self.flagged)]
            resting_on = {"ppv": charts[0], "npv": charts[1]}
            table.loc[[resting_on.get(measure, sum(charts)) < MIN_PATIENTS for measure in table.index]] = np.nan
            tables[name] = table
        return pd.concat(tables, names=["group"])

    def charts_needed(self) -> int | None:
        """About how many more charts would support every estimate: 0 if none, and None if no number would."""
        sample, everyone = self.sample, np.ones_like(self.flagged)
        if not self._lacking().any():
            return 0
        drawn = sample.total(sample.drawn(sample.rounds[-1]))
        read, size, effort = sample.total(sample.read), sample.total(everyone), self._effort()
        sides = (self.flagged, ~self.flagged)

        def enough(n: int) -> bool:
            chance = (in_proportion(effort, drawn, size, drawn.sum() + n) - read) / np.maximum(size - read, 1)
            flagged, others = (self._expected(side, chance) for side in sides)
            table = self._table(flagged, others, everyone)
            return bool((_supported(table, flagged, others, SAFETY) | table["lower"].isna()).all())

        options = range(10, int((size - drawn).sum()) + 10, 10)
        found = bisect_left(options, True, key=enough)
        return min(options[found], int((size - drawn).sum())) if found < len(options) else None

    def extension(self, n: int) -> np.ndarray:
        """By stratum, where `n` more charts do most for the estimates that are withheld, or else for all."""
        drawn = self.sample.total(self.sample.drawn(self.sample.rounds[-1]))
        return in_proportion(self._effort(), drawn, self.sample.total(self.sample.eligible), drawn.sum() + n) - drawn

    def _lacking(self) -> pd.Series:
        table = self.estimates()
        return table["estimate"].isna() & table["lower"].notna()

    def _effort(self) -> np.ndarray:
        """By stratum, the proportions that an extended sample should come near."""
        sample, lacking = self.sample, self._lacking()
        if not lacking.any():
            return sample.total(sample.drawn(sample.rounds[-1])).astype(float)
        flagged, others = sample.eligible & self.flagged, sample.eligible & ~self.flagged
        effort, search = np.zeros(len(flagged)), search_effort(sample.risk[others])
        effort[others] = search / search.sum()
        if lacking["ppv"] or not has_enough_charts(sample.tally(flagged)):
            effort[flagged] = FLAGGED_EFFORT / flagged.sum()
        return sample.total(sample.eligible, effort)

    def _expected(self, side: np.ndarray, chance: np.ndarray) -> Tally:
        """A side's tally once each unread chart has had its stratum's `chance` of being read."""
        tally = self.sample.tally(side)
        added = (tally.size - tally.read) * chance
        promised = self.sample.total(side, self.sample.risk) / np.maximum(tally.size, 1)
        rate = (tally.cases + 2 * promised) / (tally.cases + tally.controls + 2)  # The scores count for two charts.
        error = self.sample.error(side, extended=True) if added.any() else tally.error
        return Tally(
            tally.size, tally.read + added, tally.cases + added * rate, tally.controls + added * (1 - rate), error
        )

    def _table(
        self, flagged: Tally, others: Tally, within: np.ndarray, prevalence: float | None = None
    ) -> pd.DataFrame:
        sample, counted = self.sample, within & self.counted
        inside = counted & (self.flagged if self.members is None else self.members)
        outside, confirmed = counted & ~inside, (sample.label == 1) & (sample.read | ~sample.eligible)
        # Cases that were read count where they ended up, and not where their scores had put them.
        moved_in = (inside & confirmed).sum() - (within & self.flagged & sample.read & confirmed).sum()
        moved_out = (outside & confirmed).sum() - (within & ~self.flagged & sample.read & confirmed).sum()

        def measures(hits: np.ndarray, misses: np.ndarray) -> dict[str, np.ndarray]:
            found = two_by_two(hits + moved_in, misses + moved_out, inside.sum(), outside.sum())
            return found | (
                {} if prevalence is None else restated(found["sensitivity"], found["specificity"], prevalence)
            )

        # A part of a stratum in which no chart fell takes the whole stratum's rate, and its bounds allow for any.
        rows = melded(flagged, others, measures, sample.tally(sample.eligible).rates())
        table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="measure"), COLUMNS)
        if self.proven is not None and within.all():  # That is a lower bound too, and may be the better one.
            table.loc["ppv"] = table.loc["ppv"].clip(lower=self.proven)
        # Bounds are whole numbers of patients, so rounding can leave an estimate just outside them.
        return table.assign(estimate=table["estimate"].clip(table["lower"], table["upper"]))


def _supported(table: pd.DataFrame, flagged: Tally, others: Tally, safety: float = 1) -> pd.Series:
    above, below = has_enough_charts(flagged), has_enough_charts(others)
    width = table["upper"] - table["lower"]
    # A cohort may reach a little way into a thinly read stratum. Its PPV stands if the interval is narrow all the same.
    enough_for_ppv = above or (flagged.read.sum() >= ENOUGH_CHARTS and width["ppv"] <= WIDEST / 2)
    enough = [{"ppv": enough_for_ppv, "npv": below}.get(measure, above and below) for measure in table.index]
    narrow = width <= safety * WIDEST
    narrow["prevalence"] &= table.at["prevalence", "upper"] <= safety * WIDEST_RATIO * table.at["prevalence", "lower"]
    narrow |= width == 0
    narrow[table.index.str.endswith("at_prevalence")] &= narrow["sensitivity"]
    return narrow & np.array(enough)
