"""Objects of earlier model formats, as today's classes take them. Inner objects are migrated first."""

from typing import Any, NamedTuple


class Record(NamedTuple):
    """One stored object."""

    class_name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]


FORMAT_1_LEARNERS = {
    "plain": "ridge",
    "broad": "lsa prior",
    "lift": "self-training",
    "focused": "adaptive ridge",
    "own share": "own topic",
    "all shares": "all topics",
    "hints": "keywords",
    "hinted": "keyword enrichment",
}


def from_format_1(record: Record) -> Record:
    name, parameters, fitted = record
    match name:
        case "View":
            block = "topics" if parameters["block"] == "shares" else parameters["block"]
            return Record("LinearScore", parameters | {"block": block}, fitted)
        case "ReadOut":
            parts = {
                "learners": {FORMAT_1_LEARNERS.get(old, old): score for old, score in parameters["views"].items()},
                "weights": parameters["trust"].rename(columns=FORMAT_1_LEARNERS),
                "intercept": parameters["intercept"],
                "prevalence": parameters["prevalence"],
            }
            return Record("StackedClassifier", parts, fitted)
        case "Phenotyper":
            fitted["classifier_"] = fitted.pop("readout_")
    return record


MIGRATIONS = {1: from_format_1}  # From each format to the next.
