import numpy as np
import pytest

from phenomix.study.ss3m.bars import BARS, Recovery, keep_labels, recovery, simulate_bars
from phenomix.study.ss3m.bars_figure import median_fit

TRUTH = np.stack([BARS] * 3, axis=1)


@pytest.mark.parametrize(("percent", "count"), [(1, 2), (5, 7)])
def test_each_phenotype_keeps_a_few_true_cases_and_controls(percent, count):
    _, truth = simulate_bars(0)
    labels = keep_labels(truth, percent, 0)
    assert set((labels == 1).sum()) == set((labels == 0).sum()) == {count}
    assert (labels - truth).abs().max(axis=None) == 0


def test_a_lone_active_phenotype_fills_the_record():
    cohort, truth = simulate_bars(0)
    alone = (truth.sum(axis=1) == 1).to_numpy()
    own_bar = truth[alone].to_numpy() @ BARS > 0
    counts = cohort.counts["notes"].toarray()[alone]
    assert counts[own_bar].sum() / counts.sum() > 0.98


def test_recovery_tells_wrong_order_from_wrong_shape():
    assert recovery(TRUTH) == Recovery(10, 10, 0)
    swapped = recovery(TRUTH[[1, 0, *range(2, 10)]])
    assert (swapped.recovered, swapped.in_order) == (10, 8)
    blurred = TRUTH.copy()
    blurred[0, 2] = 0.84 * BARS[0] + 0.16 * BARS[1]  # In one source only, and just too far.
    assert recovery(blurred) == Recovery(9, 9, pytest.approx(0.16))


def test_the_figure_draws_neither_the_best_fit_nor_the_worst():
    two_wrong, all_wrong = TRUTH[[1, 0, *range(2, 10)]], TRUTH[::-1]
    assert (median_fit(np.stack([TRUTH, all_wrong, two_wrong])) == two_wrong).all()
