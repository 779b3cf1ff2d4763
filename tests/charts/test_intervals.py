import numpy as np
import pytest
from charts.simulated import binormal, miscalibrated, validations
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from phenomix.charts.design import design
from phenomix.charts.intervals import Tally, melded


def accuracy(flagged, others):
    return np.array(list(melded(flagged, others).values()))


def tally(size, read, cases):
    size, read, cases = map(np.atleast_1d, (size, read, cases))
    return Tally(size, read, cases, read - cases)


@pytest.mark.parametrize(("size", "read"), [(12, 10), (60, 20), (300, 134), (1000, 30), (5000, 134)])
def test_one_stratum_gives_the_exact_hypergeometric_bound(size, read):
    for cases in {0, 1, read // 2, read - 1, read}:
        possible = hypergeom.sf(cases - 1, size, np.arange(size + 1), read) > 0.025
        assert 0 <= possible.argmax() - tally(size, read, cases).fewest(0.025) <= 1


@pytest.mark.parametrize(("size", "read"), [(25, 10), (150, 134), (400, 40), (1000, 134)])
def test_one_stratum_covers_every_possible_truth(size, read):
    seen, truth = np.arange(read + 1), np.arange(size + 1)[:, None]
    lower = np.array([tally(size, read, cases).fewest(0.025) for cases in seen])
    upper = np.array([tally(size, read, cases).most(0.025) for cases in seen])
    assert (hypergeom.pmf(seen, size, truth, read) * ((lower <= truth) & (truth <= upper))).sum(axis=1).min() >= 0.95


def test_seeing_no_missed_case_does_not_prove_a_perfect_sensitivity():
    _, (estimate, lower, upper), *_ = accuracy(tally(100, 50, 45), tally([500, 9000], [30, 30], [0, 0]))
    assert estimate == upper == 1
    assert lower < 0.15  # 30 clean charts leave room for a thousand cases among 9,000.


def test_reading_everything_leaves_no_doubt():
    rows = accuracy(tally(10, 10, 8), tally([20, 70], [20, 70], [3, 1]))
    assert rows == pytest.approx(np.repeat([[0.8], [8 / 12], [86 / 88], [86 / 90], [0.12]], 3, axis=1))


@pytest.mark.parametrize(
    "population",
    [
        miscalibrated(binormal(2000, 0.1, 0.9), 2),
        binormal(20_000, 0.01, 0.99, hidden=0.5),
        binormal(2000, 0.6, 0.85),
    ],
    ids=["overconfident", "rare and half hidden", "common"],
)
def test_simulated_reviews_cover_the_truth(population):
    result = validations(population, 200)
    assert result[:5].min() >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / 200)
    assert result["width"] <= min(result["random charts"], result["random flagged charts"])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(10, 600), st.integers(10, 300), st.sampled_from([1, 2, 9]), st.sampled_from([None, 0.3, 0.8, 0.99]),
    st.floats(0.05, 20), st.integers(0, 99),
)  # fmt: skip
def test_any_scores_give_a_sound_design(n_patients, n, digits, ppv, skew, seed):
    random = np.random.default_rng(seed)
    falling = -np.sort(-(random.random(n_patients) ** skew).round(digits))
    plan = design(falling, n, ppv=ppv)
    ends = plan.size.cumsum()
    assert ends[-1] == n_patients
    assert plan.charts.sum() == min(n, n_patients)
    assert ((np.minimum(plan.size, 2) <= plan.charts) & (plan.charts <= plan.size)).all()
    assert (falling[ends[:-1] - 1] > falling[ends[:-1]]).all()
    assert plan.size[plan.flagged].sum() == (falling >= plan.threshold).sum() > 0

    found = tally(plan.size, plan.charts, random.binomial(plan.charts, falling[ends - 1]))
    estimate, lower, upper = accuracy(found[plan.flagged], found[~plan.flagged]).T
    assert not ((lower < 0) | (lower > estimate + 1e-9) | (estimate > upper + 1e-9) | (upper > 1)).any()
