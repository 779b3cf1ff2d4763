"""Labels as people really have them, cut from a fully labelled cohort. The benchmarks use this too."""

import numpy as np
import pandas as pd

from phenomix import next_charts


def pick(
    labels: pd.DataFrame, cases: int, controls: int, seed: int, obviousness: pd.DataFrame | None = None
) -> pd.DataFrame:
    """So many cases and controls of each condition, at random, or with the cases from the most obvious third."""
    rng = np.random.default_rng(seed)
    picked = {}
    for condition, label in labels.items():
        pool = label[label == 1]
        if obviousness is not None:
            pool = pool[obviousness.loc[pool.index, condition].nlargest(max(cases, len(pool) // 3)).index]
        groups = (pool, cases), (label[label == 0], controls)
        picked[condition] = pd.concat([group.sample(min(n, len(group)), random_state=rng) for group, n in groups])
    return pd.DataFrame(picked).sort_index()


def review(model, cohort, truth, seeds=None, rounds=3, n=20, seed=0):
    """The tutorial's loop, with `truth` as the reviewer. Gives the sheets, and leaves `model` fitted to them."""
    (condition,), sheets = truth.columns, []
    for _ in range(rounds):
        model.fit(cohort, sheets, seeds, conditions=[condition])
        sheet = next_charts(model, cohort, sheets, n, random_state=seed)
        sheets.append(sheet.assign(**{condition: truth[condition]}))
    model.fit(cohort, sheets, seeds)
    return sheets
