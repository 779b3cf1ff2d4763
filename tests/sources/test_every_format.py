"""One simulated hospital gives the same patients, labels and dates in whichever format it is written."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sources import formats

from phenomix import prepare

GROUPS = [108, 128]
SOURCES = {"diagnoses": "diagnoses", "labs": "labs", "medications": "drugs"}  # And the simulated table of each.


def expected(hospital, index):
    """Straight from the simulation. A stay's codes label from its start, and are events from its end."""
    diagnoses = hospital["diagnoses"]
    begun = diagnoses[diagnoses["admitted"] <= diagnoses["patient"].map(index)]
    labels = pd.DataFrame({group: index.index.isin(begun["patient"][begun["ccs"] == group]) for group in GROUPS})
    events = pd.concat(hospital[table].assign(source=source) for source, table in SOURCES.items())
    events = events[events["time"] <= events["patient"].map(index)]
    counts = events.groupby([events["patient"].astype(str), "source", "time"]).size()
    return labels.set_axis(index.index.astype(str)).sort_index().astype(int), counts


@pytest.mark.parametrize("windowed", [False, True])
@settings(max_examples=1, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), n_patients=st.integers(5, 30))
@example(seed=1, n_patients=40)
def test_five_formats_agree(tmp_path_factory, windowed, seed, n_patients):
    folder, hospital = tmp_path_factory.mktemp("formats"), formats.simulate(n_patients, seed)
    # OMOP and MEDS date a diagnosis at discharge, so all agree only at an index date between stays.
    stays = hospital["stays"].sample(frac=1, random_state=seed % 100)
    ends = stays.groupby("patient")["discharged"]
    index = (ends.first() if windowed else ends.max()) + np.timedelta64(1, "D")
    labels, counts = expected(hospital, index)
    for format in formats.LAYOUTS:
        formats.write_files(hospital, format, folder / format)
    places = [(folder / format, format) for format in formats.LAYOUTS]
    places.append((formats.write_sqlite(folder / "omop", folder / "cdm.db"), "omop"))

    words = []
    for number, (place, format) in enumerate(places):
        dated = windowed or format == "mimic4"  # Without index dates, MIMIC is read for the first admission alone.
        choices = {"index_dates": index.rename("index_date").rename_axis("patient_id").reset_index()} if dated else {}
        out = folder / f"out{number}"
        prepare(place, format, out, ccs=GROUPS, sources=[*SOURCES, "notes"], threads=1, **choices)
        found = pd.read_csv(out / "labels.csv", dtype={"patient_id": str}, index_col=0)
        assert list(found.index) == list(labels.index), place
        assert found.to_numpy().tolist() == labels.to_numpy().tolist(), place
        events = pd.read_parquet(out / "events.parquet")
        coded = events[events["source"] != "notes"].groupby(["patient_id", "source", "time"])["count"].sum()
        assert coded.to_dict() == counts.to_dict(), place
        words.append(events.loc[events["source"] == "notes", ["patient_id", "token", "time", "count"]].values.tolist())
        sexes = pd.read_csv(out / "patients.csv", index_col=0)["sex"].str[0].str.upper()
        assert sexes.to_dict() == hospital["patients"].set_index("id")["sex"].to_dict(), place
    assert all(found == words[0] for found in words) and (words[0] or n_patients < 40)
