"""The blinded kit for the expert review (section 4.3.2 of the SS3M paper): one page for raters, and a key for you."""

import base64
import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from phenomix.io.tables import write_table
from phenomix.report.page import image, render
from phenomix.study.results import data_name
from phenomix.study.ss3m.cloud_figures import compared


def write_kit(files: dict[str, Path], prepared: Path, seed: int, folder: Path) -> None:
    """Write kit.html and keys/<kit>.csv. Items are named after the kit, so answers cannot meet another kit's key."""
    phenotypes, names = compared(files, seed)
    shown = [(model, name) for model in names for name in names[model]]
    shown = [shown[at] for at in np.random.default_rng([seed, 1]).permutation(len(shown))]
    clouds = [image(phenotypes[model].cloud(name)) for model, name in shown]
    kit = "kit" + hashlib.sha256(repr((shown, clouds)).encode()).hexdigest()[:6]
    key = pd.DataFrame(shown, columns=["model", "phenotype"]).assign(data=data_name(prepared))
    key.insert(0, "item", [f"{kit}-{number}" for number in range(1, len(key) + 1)])
    write_table(key, folder / "keys" / f"{kit}.csv")

    # Sealed against a glance at the source or a search of the page; all are of one length, MC3M's being blank.
    labels = [name.encode() if model == "ss3m" else b"" for model, name in shown]
    length = max(map(len, labels), default=0)
    items = [
        {"id": item, "cloud": cloud, "sealed": _seal(label.ljust(length), item)}
        for item, cloud, label in zip(key["item"], clouds, labels, strict=True)
    ]
    colours = phenotypes["ss3m"].colours
    render("review_kit.html", folder / "kit.html", kit=kit, items=items, data=data_name(prepared), colours=colours)


def _seal(label: bytes, item: str) -> str:
    """XOR with a pad, which goes in front."""
    pad = hashlib.shake_128(item.encode()).digest(len(label))
    return base64.b64encode(pad + bytes(a ^ b for a, b in zip(label, pad, strict=True))).decode()
