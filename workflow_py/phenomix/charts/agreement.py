"""How well reviewers agree."""

from itertools import combinations

import numpy as np
import pandas as pd


def kappa(answers: pd.DataFrame) -> float:
    """Cohen's kappa on the items that both raters answered; with more raters, its mean over pairs of them.

    `answers` has a row for each item and a column for each rater, blank where unanswered. NaN if it is undefined.
    """
    from sklearn.metrics import cohen_kappa_score

    values = []
    for pair in combinations(answers.columns, 2):
        both = answers[list(pair)].dropna()
        codes, kinds = pd.factorize(both.to_numpy().ravel())
        if len(kinds) > 1:
            values.append(cohen_kappa_score(*codes.reshape(-1, 2).T))
    return float(np.mean(values)) if values else np.nan
