"""Codes for missing among lab results. One column holds every lab, so each is judged against its own other values."""

import logging

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from phenomix.io.errors import InputError
from phenomix.io.missing import CODES, stands_apart

log = logging.getLogger(__name__)

# From this share of all results, the hospital codes its blanks, and other labs' codes may lie among their true values.
# Any large extract has strays: MIMIC-IV's demo has a few results of 999999 among 100,000.
CONVENTION = 0.001
SUSPECT = f"value IN (SELECT unnest({CODES.tolist()}::FLOAT[]))"
CREATE = "CREATE TABLE spreads (code INT, suspect FLOAT, n BIGINT, lowest FLOAT, highest FLOAT)"
# For each chunk of a scan: the uses of each of CODES, and the number and range of the other values.
TALLY = f"""
    INSERT INTO spreads SELECT code, if({SUSPECT}, value, NULL), count(*), min(value), max(value)
    FROM found WHERE isfinite(value) GROUP BY ALL"""


def settle_missing_codes(db: DuckDBPyConnection, codes: pd.DataFrame) -> None:
    """Refuse such codes or, if they are strays, blank them in `facts`. `codes` has each one's table and source."""
    suspects = db.sql("""
        WITH totals AS (
            SELECT code, suspect, sum(n)::BIGINT AS n, min(lowest) AS lowest, max(highest) AS highest
            FROM spreads GROUP BY ALL)
        SELECT code, s.suspect, s.n, rest.n, rest.lowest, rest.highest FROM totals s JOIN totals rest USING (code)
        WHERE s.suspect IS NOT NULL AND rest.suspect IS NULL ORDER BY ALL""").fetchall()
    labs = codes["source"].to_numpy() == "labs"
    rows = [(code, value, n) for code, value, n, *rest in suspects if labs[code] and stands_apart(value, n, *rest)]
    if not rows:
        return
    found = pd.DataFrame(rows, columns=["code", "value", "n"])
    named = [f"{CODES[np.abs(CODES - value).argmin()]:.10g}" for value in sorted(set(found["value"]))]
    problem = (
        f"{codes['table'].iat[rows[0][0]]}: {found['n'].sum():,} results are {' or '.join(named)}, far from their "
        "lab's other values, which looks like a code for missing."
    )
    if found["n"].sum() >= CONVENTION * codes.loc[labs, "n"].sum():
        raise InputError(f"{problem} To read them as blank, give {' '.join(f'--missing {code}' for code in named)}.")
    log.warning("%s They are read as blank.", problem)
    db.register("strays", found)
    db.execute("""
        UPDATE facts SET flag = NULL, value = NULL FROM strays s WHERE facts.code = s.code AND facts.value = s.value""")
