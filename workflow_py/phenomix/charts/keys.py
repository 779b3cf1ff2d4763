"""A review's key: the frozen scores, the strata and the plan, in a Parquet file beside the sheet.

It has a row for each patient. Format 2 has the first condition's columns under their plain names, and those of the
others with a suffix .1, .2 and so on. Format 1 has one condition, and no plan.
"""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from phenomix.charts.sample import TRAINING, Plan
from phenomix.io.errors import InputError
from phenomix.io.readers import reading

FORMAT = 2
SHARED = ["stratum", "place"]
ONSET = ["onset", "onset_lower", "onset_upper"]
OWN = ["score", "label", "training", "rule", *ONSET]

Part = tuple[dict[str, Any], pd.DataFrame]  # One condition: its name, threshold and rule, and its patients.


def key_of(sheet: str | PathLike[str]) -> Path:
    return Path(sheet).with_suffix(".key.parquet")


def write_key(path: Path, plan: Plan, parts: list[Part]) -> None:
    """Answers stay on the sheet: the key holds the labels of training patients alone."""
    columns = [parts[0][1][SHARED]]
    for number, (_, patients) in enumerate(parts):
        own = patients.assign(label=patients["label"].where(patients["training"])).filter(OWN)
        columns.append(own.add_suffix(_suffix(number)))
    key = pd.concat(columns, axis=1)
    first, *others = (about for about, _ in parts)
    key.attrs = {"format": FORMAT, **first, "others": others, "plan": asdict(plan)}
    key.to_parquet(path)


def read_key(path: Path) -> tuple[Plan, list[Part]]:
    with reading(path.name):
        key = pd.read_parquet(path)
    about, key.attrs = key.attrs, {}
    if about.get("format", 1) > FORMAT:
        raise InputError(f"{path.name} was written by a later release of phenomix. Upgrade to open it.")
    if not ({"score", "label", *SHARED} <= set(key.columns) and {"condition", "threshold"} <= about.keys()):
        raise InputError(f"{path.name} is not a key. Give the file that `phenomix validate` wrote beside the sheet.")
    if "format" not in about:
        about, key = _from_format_1(about, key)

    parts = []
    for number, own in enumerate([about, *about["others"]]):
        names = {name + _suffix(number): name for name in OWN}
        patients = key.filter([*SHARED, *names]).rename(columns=names).assign(unsure=False)
        parts.append(({name: own[name] for name in ("condition", "threshold", "rule")}, ranked(patients)))
    return Plan(**about["plan"] | {"rounds": tuple(about["plan"]["rounds"])}), parts


def ranked(patients: pd.DataFrame) -> pd.DataFrame:
    """From the top score down, and by id among equals."""
    return patients.sort_index().sort_values("score", ascending=False, kind="stable")


def _from_format_1(about: dict[str, Any], key: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
    plan = {"rounds": [int(key["place"].max())], "recorded": False}
    return about | {"rule": None, "others": [], "plan": plan}, key.assign(training=key["stratum"] == TRAINING)


def _suffix(number: int) -> str:
    return f".{number}" if number else ""
