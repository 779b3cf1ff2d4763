"""The two things that are learned while preparing, both from training patients alone: lab limits and words."""

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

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


# Over `facts f` and `limits l`. A bound is in a tail only if all the values that it allows are.
FLAG = """CASE
    WHEN f.flag = 'abnormal' AND f.value < l.middle::FLOAT THEN 'low'
    WHEN f.flag = 'abnormal' AND f.value > l.middle::FLOAT THEN 'high'
    WHEN f.flag = 'below' THEN if(f.value <= l.low::FLOAT, 'low', NULL)
    WHEN f.flag = 'above' THEN if(f.value >= l.high::FLOAT, 'high', NULL)
    WHEN f.flag <> 'unrated' THEN f.flag::TEXT
    WHEN f.value < l.low::FLOAT THEN 'low'
    WHEN f.value > l.high::FLOAT THEN 'high'
    WHEN f.value >= l.low::FLOAT THEN 'normal' END"""


def word_cuts(db: DuckDBPyConnection, words: list[str]) -> dict[str, np.ndarray]:
    """Section 2.3 of the SS3M paper: which words each step drops."""
    query = "SELECT word, sum(n), count(DISTINCT patient) FROM words JOIN training USING (patient) GROUP BY word"
    found = db.sql(query).fetchall()
    uses, holders = np.zeros(len(words)), np.ones(len(words))
    for word, n_uses, n_holders in found:
        uses[word], holders[word] = n_uses, n_holders
    n_patients = max(1, len(db.table("training")))
    seldom = uses <= MIN_USES
    tf_idf = uses * np.log2(n_patients / holders) / n_patients  # Eq. 1, averaged over patients.
    ranked = sorted(np.flatnonzero(~seldom), key=lambda word: (-tf_idf[word], words[word]))
    weak = np.zeros(len(words), dtype=bool)
    weak[ranked[N_WORDS:]] = True
    return {f"used {MIN_USES} times or fewer in training": seldom, f"not among the top {N_WORDS:,} by tf-idf": weak}
