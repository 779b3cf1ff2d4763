"""The onset as a change point in the rates at which a condition's markers are recorded (as in Smith 1975).

A marker is present at a visit with a probability that depends on its history and on the visit's phase: before the
onset, the first visit from the onset on, or a later one. Given the onset, markers are independent.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from phenomix.models.phenotyper.onset.visits import N_HISTORIES, NEVER, Visits
from phenomix.models.phenotyper.special import expit, logit
from phenomix.models.store import Stored

BEFORE, AT_ONSET, AFTER = range(3)
LIMITS = 0.025, 0.975
MAX_AT_VISIT = 0.5  # For the interval, which then spans the gap before a visit as well as its day.
FIRST_MENTION_ODDS = 0.6  # For the interval, which without this covered 88% where a late code was the main sign.
GAPS_AVERAGED = 4  # The gaps before a visit that say how often the patient was then being seen.


class Places(NamedTuple):
    """A number for each place where an onset may lie."""

    in_gap: np.ndarray  # By visit: in the days since the previous one.
    at_visit: np.ndarray  # By visit: on its day.
    prevalent: np.ndarray  # By patient: before the record began.
    unseen: np.ndarray  # By patient: after the last visit.

    def total(self, visits: Visits) -> np.ndarray:
        return visits.total(self.in_gap + self.at_visit) + self.prevalent + self.unseen

    def over(self, total: np.ndarray, visits: Visits) -> "Places":
        """Divided by a number for each patient."""
        by_visit = total[visits.patient]
        return Places(self.in_gap / by_visit, self.at_visit / by_visit, self.prevalent / total, self.unseen / total)

    def phases(self, visits: Visits) -> np.ndarray:
        """For a posterior: visits by the probability of each phase."""
        at_onset = self.in_gap + self.at_visit
        begun = visits.running_total(at_onset) + self.prevalent[visits.patient]
        return np.column_stack([self.total(visits)[visits.patient] - begun, at_onset, begun - at_onset]).clip(min=0)


class Gaps(NamedTuple):
    """The spacing of visits, in days."""

    edge: np.ndarray  # By patient: how long observation is likely to last before the first visit and after the last.
    before: np.ndarray  # By visit: since the previous one.
    usual: np.ndarray  # By visit: the mean of the gaps before that, scaled to the same total for each patient.

    @classmethod
    def of(cls, visits: Visits, typical: float) -> "Gaps":
        """The cohort's `typical` gap counts as one more of each patient's, so a single visit has a spacing too."""
        between = np.where(visits.number > 0, np.diff(visits.day, prepend=0), 0)
        span = visits.total(between) + typical
        # The mean wait from a random day to the next visit, in a renewal process (Cox 1962): E[gap^2] / 2 E[gap].
        edge = (visits.total(between**2) + 2 * typical**2) / (2 * span)
        own_mean = (span / visits.n_visits)[visits.patient]
        lags = range(1, GAPS_AVERAGED + 1)
        usual = (between > 0) * sum(np.where(visits.number > lag, np.roll(between, lag), own_mean) for lag in lags)
        usual *= (visits.total(between) / visits.total(usual).clip(min=1))[visits.patient]
        return cls(edge, *(np.where(between > 0, gaps, edge[visits.patient]) for gaps in (between, usual)))


@dataclass(eq=False)
class ChangePoint(Stored):
    """One condition's model of onset."""

    markers: np.ndarray  # Rows of the vocabulary.
    rates: np.ndarray  # Phases by markers by histories: the probability that the marker is present.
    powers: np.ndarray  # Of each marker's likelihood: lower where markers repeat one another.
    typical_gap: float
    p_prevalent: float  # That the onset came before the record.
    p_at_visit: float  # That an onset within the record is on the day of a visit, as when the illness causes one.
    shift: float = 0.0  # Days from the change point to the date that reviewers give.
    margin: float = 0.0  # Days added to each side of the interval, so that it covers the reviewers' dates.

    def predict(self, visits: Visits) -> np.ndarray:
        """Patients by onset, lower and upper limit, in whole days, supposing that each patient is a case."""
        gaps, outcomes = Gaps.of(visits, self.typical_gap), visits.outcomes(self.markers)
        (onset,) = self._quantiles(visits, gaps, outcomes, [0.5])
        lower, upper = self._hedged()._quantiles(visits, gaps, outcomes, LIMITS)
        onset = np.minimum(np.rint(onset), visits.day[visits.last])
        lower = np.minimum(np.floor(lower - self.margin), onset)
        return np.column_stack([onset, lower, np.maximum(np.ceil(upper + self.margin), onset)])

    def joint(self, visits: Visits, gaps: Gaps, outcomes: csr_array) -> Places:
        """The prior times the likelihood, up to a factor for each patient."""
        at_onset, after = (self.log_ratios(outcomes, phase) for phase in (AT_ONSET, AFTER))
        prevalent = visits.total(after)
        incident = at_onset + prevalent[visits.patient] - visits.running_total(after)
        peak = np.maximum(np.maximum.reduceat(incident, visits.first), prevalent).clip(min=0)
        likelihood, prior = np.exp(incident - peak[visits.patient]), self.prior(visits, gaps)
        return Places(
            prior.in_gap * likelihood,
            prior.at_visit * likelihood,
            prior.prevalent * np.exp(prevalent - peak),
            prior.unseen * np.exp(-peak),
        )

    def prior(self, visits: Visits, gaps: Gaps) -> Places:
        """In days of a constant incidence: a long gap is likelier to hold the onset than a short one."""
        prevalent = (visits.total(gaps.before) + gaps.edge) * self.p_prevalent / (1 - self.p_prevalent)
        return Places((1 - self.p_at_visit) * gaps.before, self.p_at_visit * gaps.usual, prevalent, gaps.edge)

    def log_ratios(self, outcomes: csr_array, phase: int) -> np.ndarray:
        """By visit: the log likelihood ratio of `phase` against the time before the onset."""
        ratios = self.powers[:, None, None] * (log_bernoulli(self.rates[phase]) - log_bernoulli(self.rates[BEFORE]))
        left_out = ratios[:, NEVER, 0]
        return outcomes @ (ratios - left_out[:, None, None]).ravel() + left_out.sum()

    def information(self) -> np.ndarray:
        """By marker: how much its first mention says at the onset, as a Kullback-Leibler divergence."""
        at_onset, before = (log_bernoulli(self.rates[phase, :, NEVER]) for phase in (AT_ONSET, BEFORE))
        return (np.exp(at_onset) * (at_onset - before)).sum(axis=-1)

    def _hedged(self) -> "ChangePoint":
        """For the interval: more cautious on what undated records say least about, which is how soon a sign follows."""
        rates = self.rates.copy()
        slower = expit(logit(rates[AT_ONSET:, :, NEVER]) + np.log(FIRST_MENTION_ODDS))
        rates[AT_ONSET:, :, NEVER] = np.maximum(slower, rates[BEFORE, :, NEVER])
        return replace(self, rates=rates, p_at_visit=min(self.p_at_visit, MAX_AT_VISIT))

    def _quantiles(self, visits: Visits, gaps: Gaps, outcomes: csr_array, levels: Iterable[float]) -> list[np.ndarray]:
        joint = self.joint(visits, gaps, outcomes)
        posterior = joint.over(joint.total(visits), visits)
        return [self._quantile(visits, gaps, posterior, level) + self.shift for level in levels]

    def _quantile(self, visits: Visits, gaps: Gaps, posterior: Places, level: float) -> np.ndarray:
        """The posterior is uniform within a gap, and before the record over at most its length. After it, it decays."""
        reached = visits.running_total(posterior.in_gap + posterior.at_visit) + posterior.prevalent[visits.patient]
        n_short = visits.total(reached < level).astype(int)
        visit = np.minimum(visits.first + n_short, visits.last)
        gap_start = reached[visit] - posterior.at_visit[visit] - posterior.in_gap[visit]
        record_start = visits.day[visits.first] - gaps.edge
        reach = np.minimum(self.prior(visits, gaps).prevalent, visits.total(gaps.before))
        return np.select(
            [posterior.prevalent >= level, n_short < visits.n_visits],
            [
                record_start - reach * (1 - _fraction(level, posterior.prevalent)),
                visits.day[visit] - gaps.before[visit] * (1 - _fraction(level - gap_start, posterior.in_gap[visit])),
            ],
            visits.day[visit] + gaps.edge * _exponential_quantile(_fraction(level - reached[visit], posterior.unseen)),
        )


def log_bernoulli(rates: np.ndarray) -> np.ndarray:
    """The log probabilities of absent and of present, along a new last axis."""
    return np.log(np.stack([1 - rates, rates], axis=-1))


def by_marker(outcomes: csr_array, values: np.ndarray) -> np.ndarray:
    """Visits by markers: the entry of `values` (markers by histories by absent or present) for what happened."""
    table = np.tile(values[:, NEVER, 0], (outcomes.shape[0], 1))
    visit, column = outcomes.tocoo().coords
    table[visit, column // (2 * N_HISTORIES)] = values.ravel()[column]
    return table


def count_outcomes(outcomes: csr_array, weights: np.ndarray) -> np.ndarray:
    """Markers by histories by absent or present: the visits with each outcome, each counted at its weight."""
    counts = (weights @ outcomes).reshape(-1, N_HISTORIES, 2)
    counts[:, NEVER, 0] = (weights.sum() - counts.sum(axis=(1, 2))).clip(min=0)
    return counts


def _exponential_quantile(level: np.ndarray) -> np.ndarray:
    return -np.log1p(-level.clip(max=max(LIMITS)))


def _fraction(part: np.ndarray | float, whole: np.ndarray) -> np.ndarray:
    return (part / np.maximum(whole, 1e-12)).clip(0, 1)
