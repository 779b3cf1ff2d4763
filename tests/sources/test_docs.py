"""The examples of docs/guides/prepare.md and docs/guides/codes.md, run as they are written."""

import pandas as pd

from phenomix.records.labels import read_labels


def test_hospitals(follow):
    names = follow("guides/prepare.md")
    assert read_labels("prepared/labels.csv").shape == (200, 40)
    assert "demographics" in pd.read_csv("with_age/coverage.csv")["source"].tolist()
    assert list(read_labels("windowed/labels.csv").index) == ["10001", "10002"]
    assert pd.read_parquet("new/events.parquet").equals(pd.read_parquet("prepared/events.parquet"))
    assert names["report"].coverage.set_index("source").loc["diagnoses", "events"] > 0


def test_codes(follow):
    follow("guides/codes.md")
    assert (read_labels("by_codes/labels.csv").sum() > 0).to_dict() == {"Heart failure": True, "Pneumonia": True}
