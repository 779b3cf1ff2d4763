"""The two things that are learned while preparing, both from training patients alone: lab limits and words."""

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from phenomix.sources.lab_results import FLAGS

MIN_USES = 20  # A word must be used more often than this.
N_WORDS = 10_000
TAIL = 0.1  # Without a reference range, this share of values is low and as many are high.


def totals(db: DuckDBPyConnection, query: str, size: int) -> np.ndarray:
    """The result of a query for positions and whole numbers, as an array."""
    positions, sums = db.sql(query).to_arrow_table().columns
    found = np.zeros(size, dtype=np.int64)
    found[positions.to_numpy()] = sums.cast("int64").to_numpy()
    return found


def lab_limits(db: DuckDBPyConnection) -> pd.DataFrame:
    """For each lab and unit: the middle of its normal values, and the bounds of the tails of its unrated ones."""
    return db.sql(f"""
        WITH tally AS (
            SELECT m.token AS lab, m.unit, if(flag = 'normal', 'normal', 'unrated') AS flag, value, sum(n) AS n
            FROM facts JOIN meanings m USING (code) JOIN training USING (patient)
            WHERE m.rated AND value IS NOT NULL AND facts.flag <> 'abnormal' GROUP BY ALL
        ), shares AS (
            SELECT *, sum(n) OVER (PARTITION BY lab, unit, flag ORDER BY value)
                / sum(n) OVER (PARTITION BY lab, unit, flag) AS share FROM tally
        )
        SELECT lab, unit,
            min(value) FILTER (flag = 'unrated' AND share > {TAIL})::DOUBLE AS low,
            min(value) FILTER (flag = 'normal' AND share >= 0.5)::DOUBLE AS middle,
            min(value) FILTER (flag = 'unrated' AND share >= {1 - TAIL})::DOUBLE AS high
        FROM shares GROUP BY ALL ORDER BY ALL""").df()


LOW, NORMAL, HIGH = map(FLAGS.index, ("low", "normal", "high"))
# Over `facts f` and `limits l`: a position in FLAGS, or NULL. A bound is in a tail only if all that it allows is.
FLAG = f"""CASE
    WHEN f.flag = 'abnormal' AND f.value < l.middle::FLOAT THEN {LOW}
    WHEN f.flag = 'abnormal' AND f.value > l.middle::FLOAT THEN {HIGH}
    WHEN f.flag = 'below' THEN if(f.value <= l.low::FLOAT, {LOW}, NULL)
    WHEN f.flag = 'above' THEN if(f.value >= l.high::FLOAT, {HIGH}, NULL)
    WHEN f.flag <> 'unrated' THEN enum_code(f.flag)
    WHEN f.value < l.low::FLOAT THEN {LOW}
    WHEN f.value > l.high::FLOAT THEN {HIGH}
    WHEN f.value >= l.low::FLOAT THEN {NORMAL} END"""


def word_cuts(words: list[str], uses: np.ndarray, n_with_word: np.ndarray, n_patients: int) -> dict[str, np.ndarray]:
    """Section 2.3 of the SS3M paper: which words each step drops, by their counts among the training patients."""
    n_patients = max(1, n_patients)
    seldom = uses <= MIN_USES
    tf_idf = uses * np.log2(n_patients / np.maximum(n_with_word, 1)) / n_patients  # Eq. 1, averaged over patients.
    ranked = sorted(np.flatnonzero(~seldom), key=lambda word: (-tf_idf[word], words[word]))
    weak = np.zeros(len(words), dtype=bool)
    weak[ranked[N_WORDS:]] = True
    return {f"used {MIN_USES} times or fewer in training": seldom, f"not among the top {N_WORDS:,} by tf-idf": weak}
