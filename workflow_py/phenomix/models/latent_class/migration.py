"""A LatentClassModel of model format 1, as today's class takes it. Its design and draws need no change."""

from typing import Any

import numpy as np
import pandas as pd


def from_format_1(parameters: dict[str, Any], fitted: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """It was the plain model of two classes, on every column. It kept no BIC and no entropy, so those are blank."""
    checks = fitted["checks_"]
    unknown = dict.fromkeys(["parameters", "bic", "entropy", "held_out_log_likelihood", "smallest_class"], np.nan)
    comparison = {
        "classes": 2,
        "log_likelihood": fitted["log_likelihood_"],
        **unknown,
        "extensions": "",
        "chosen": True,
    }
    return parameters | {"plain": True}, fitted | {
        "checks_": checks.assign(result=np.where(checks["passed"], "passed", "failed")),
        "n_classes_": 2,
        "bic_": np.nan,
        "comparison_": pd.DataFrame([comparison]),
        "extensions_": [],
        "models_": pd.DataFrame({"extensions": ["none"], "log_odds": 0.0, "weight": 1.0}),
        "selection_": None,
        "selected_": [part.column for part in fitted["design_"].parts if part.kind in ("biomarker", "indicator")],
    }
