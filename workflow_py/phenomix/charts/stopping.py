"""Whether more training charts still help: stop when they no longer change who is flagged.

This is the rule of stabilising predictions (Bloodgood and Vijay-Shanker 2009). Accuracy on the training charts cannot
tell, because the model picks the charts that it finds hardest.
"""

import numpy as np
import pandas as pd

# All by judgement. The rule is advice to the reviewer, and no estimate rests on it.
WATCHED = 10_000  # Patients whose scores are kept from each fit.
SPAN = 15  # A fit is compared with the last one that had at least so many fewer labels.
SETTLED = 0.05  # The share of flagged patients who may be new.
FEWEST = 10  # Of cases, of controls, and of patients compared.


def watched(patients: pd.Index) -> pd.Index:
    """The same random patients at every call."""
    return patients[np.random.default_rng(0).permutation(len(patients))[:WATCHED]]


def turnover(earlier: np.ndarray, later: np.ndarray) -> float:
    """The share of newcomers among the top patients, who are as many as the later probabilities expect cases."""
    n = min(max(round(float(later.sum())), FEWEST), len(later))
    before, now = (np.argsort(-scores, kind="stable")[:n] for scores in (earlier, later))
    return 1 - len(np.intersect1d(before, now)) / n


def advice(cases: int, controls: int, change: float | None) -> str:
    """`change` is the `turnover` over the last SPAN labels, if there are so many."""
    if change is None or min(cases, controls) < FEWEST:
        return f"Keep going. It takes {FEWEST} cases and {FEWEST} controls to tell whether more charts still help."
    changed = f"The last {SPAN} or so answers changed {change:.0%} of the likeliest cases."
    if change > SETTLED:
        return f"More charts still help. {changed}"
    return f"More charts now help little, so this is a good time to validate. {changed}"
