"""`phenomix fit --code-lists` and `predict --above` on a simulated phenome.

python benchmarks/phenome.py [PATIENTS [CONDITIONS]]
"""

import resource
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
from common import command, heading, row
from pyarrow.parquet import ParquetWriter

from phenomix.records.events import SCHEMA
from phenomix.simulate.silver import simulate_phenome


def write_phenome(folder, n_patients, n_conditions):
    """Gives the true cases as `patient_id, condition`."""
    cohort, seeds, truth = simulate_phenome(n_patients, n_conditions)
    seeds.rename(columns={"token": "code"}).to_csv(folder / "lists.csv", index=False)
    vocabulary = cohort.vocabulary(coded=cohort.counts)
    cells = cohort.matrix(vocabulary).tocoo()
    words = {"patient_id": (cells.row, cohort.patients)} | {
        name: (cells.col, vocabulary[name]) for name in ("source", "token")
    }
    columns = {name: pa.DictionaryArray.from_arrays(at, list(values)) for name, (at, values) in words.items()}
    with ParquetWriter(folder / "events.parquet", SCHEMA) as writer:
        for rows in pa.table(columns | {"count": cells.data}).to_batches(1 << 20):
            writer.write_batch(rows.cast(SCHEMA))
    cases = truth.sparse.to_coo()
    return pd.DataFrame({"patient_id": cohort.patients[cases.row], "condition": truth.columns[cases.col]})


def timed(name, folder, *arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, peak = command(name, *arguments, "--threads", 2, cwd=folder)
    row(f"`{name}`", round(seconds), round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before), peak)


def main(folder, n_patients=1_000_000, n_conditions=1800):
    cases = write_phenome(folder, n_patients, n_conditions)
    heading(f"{n_patients:,} simulated patients by {n_conditions:,} conditions", "Seconds", "CPU seconds", "Peak GB")
    timed("fit", folder, "events.parquet", "--code-lists", "lists.csv", "-o", "model")
    timed("predict", folder, "model", "events.parquet", "--above", 0.5, "-o", "cases.parquet")
    found = pd.read_parquet(folder / "cases.parquet", columns=["patient_id", "condition"])
    right = len(found.merge(cases))
    heading("Model, MB", "PPV above 0.5", "Sensitivity")
    row((folder / "model").stat().st_size / 1e6, right / len(found), right / len(cases))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
