"""Objects of earlier model formats, as today's classes take them. Inner objects are migrated first."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from phenomix.records.sampling import SAMPLE_COLUMNS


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
            }
            return Record("StackedClassifier", parts, {"prevalence_": parameters["prevalence"]})
        case "LatentClassModel":
            from phenomix.models.latent_class import migration

            return Record(name, *migration.from_format_1(parameters, fitted))
        case "Phenotyper":
            return Record(name, parameters, _phenotyper(fitted))
    return record


def _phenotyper(fitted: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no interval, no seeds and no account of the labels, so those are blank."""
    from phenomix.models.phenotyper.accuracy import ACCURACY_COLUMNS
    from phenomix.models.phenotyper.conditions import Keywords

    classifier, conditions, idf = fitted.pop("readout_"), fitted["ss3m_"].conditions_, fitted["idf_"]
    prevalence = vars(classifier).pop("prevalence_").loc[conditions]
    nothing = csc_array((len(idf), len(conditions)), dtype=np.float32)
    return fitted | {
        "conditions_": conditions,
        "classifiers_": [classifier],
        "prevalence_": prevalence.reindex(columns=["prevalence", "lower", "upper", "basis"]),
        "samples_": pd.DataFrame(columns=SAMPLE_COLUMNS),
        "accuracy_": pd.DataFrame(columns=ACCURACY_COLUMNS, dtype=float),
        "keyword_matrices_": Keywords(pd.Index(conditions, dtype=object), nothing, nothing, nothing),
        "hidden_": [],
        "encoder_": None,
        "onsets_": {},
        "name_tokens_": pd.DataFrame(columns=["condition", "source", "token", "weight"]),
    }


MIGRATIONS = {1: from_format_1}  # From each format to the next.
