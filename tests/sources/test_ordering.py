import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from phenomix.sources.ordering import NUMBERED, sorted_and_summed, whole_patients


@pytest.mark.parametrize("sizes", [(1, 50), (7, 3), (500, 500)])
def test_merged_streams_are_sorted_and_summed_as_one_table_would_be(sizes):
    rng = np.random.default_rng(0)
    frames = [
        pd.DataFrame(
            {
                "patient": np.sort(rng.integers(lowest, lowest + 12, 100)),
                "kind": rng.integers(3, size=100),
                "time": rng.choice(np.array(["2020-01-02", "1960-05-01", "NaT"], "datetime64[us]"), 100),
                "n": rng.integers(1, 4, 100),
            }
        )
        for lowest in (0, 5)
    ]
    streams = [pa.table(frame, NUMBERED).to_batches(size) for frame, size in zip(frames, sizes, strict=True)]
    found = pa.concat_tables(map(sorted_and_summed, whole_patients(*streams, [])))
    expected = pd.concat(frames).groupby(["patient", "kind", "time"], dropna=False, as_index=False).sum()
    assert found.to_pylist() == pa.table(expected, NUMBERED).to_pylist()
