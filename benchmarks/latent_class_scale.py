"""Time and memory of `phenomix lca` with default settings, from a CSV to the report, on simulated cohorts."""

import tempfile
from pathlib import Path

from common import command, heading, row
from latent_class_cohorts import wide

from phenomix.simulate.latent_class import OPTUM_COLUMNS, optum_like

if __name__ == "__main__":
    heading("Patients (simulated)", "Seconds", "Peak GB")
    roles = [f"--{role}={','.join(names)}" for role, names in OPTUM_COLUMNS.items()]
    with tempfile.TemporaryDirectory() as folder:
        for n_patients in (1_000, 10_000, 100_000, 1_000_000):
            optum_like(n_patients, seed=2).to_csv(Path(folder, "table.csv"), index_label="patient_id")
            row(f"{n_patients:,}", *command("lca", "table.csv", *roles, "-o", "out", cwd=folder))
        (table := wide()).to_csv(Path(folder, "table.csv"), index=False)
        indicators = f"--indicators={','.join(table)}"
        row("20,000 with 200 indicators", *command("lca", "table.csv", indicators, "-o", "out", cwd=folder))
