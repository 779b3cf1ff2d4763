"""The examples of docs/reference/formats.md, run as they are written."""

from phenomix.records.labels import read_labels, read_seeds, read_split


def test_formats(follow):
    names = follow("reference/formats.md")
    cohort = names["cohort"]
    assert list(cohort.tokens["notes"]) == ["ankles", "breath", "short", "swollen"]
    assert names["labels"].equals(read_labels("long.csv", cohort.patients))
    assert read_split("split.csv", cohort.patients).tolist() == ["train", "test"]
    assert len(read_seeds("seeds.csv")) == 3
