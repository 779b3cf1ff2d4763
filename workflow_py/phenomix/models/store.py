"""Model files: a zip archive of one JSON document and its arrays. See docs/reference/model-files.md."""

import hashlib
import json
import zipfile
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from importlib import import_module
from os import PathLike, fspath
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from phenomix.io.errors import InputError
from phenomix.io.output import atomic
from phenomix.models.migrations import MIGRATIONS, Record

FORMAT = 2
DOCUMENT, DIGEST = "model.json", "digest.txt"
# The only modules that a file can cause to be imported, by the class at its root.
ROOTS = {"LatentClassModel", "MC3M", "Phenotyper", "SS3M"}
# These say how to run on one machine, and change no result.
UNSTORED = ("n_jobs", "progress", "check_sources", "warm_start")


class Stored:
    """A dataclass that a model file may hold: its fields, and its attributes whose names end in `_`."""

    classes: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        Stored.classes[cls.__name__] = cls


def save(model: Stored, path: str | PathLike[str]) -> None:
    arrays: list[np.ndarray] = []
    document = {"format": FORMAT, "model": _encode(model, arrays)}
    # A bare ZipInfo carries no date, so equal models give equal files.
    with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), json.dumps(document, ensure_ascii=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)
        archive.writestr(zipfile.ZipInfo(DIGEST), _digest(archive))


def load(path: str | PathLike[str]) -> Any:
    """Read a model written by `save`. Nothing in the file is executed."""
    name = fspath(path)
    with open(name, "rb") as stream:  # noqa: PTH123
        try:
            with zipfile.ZipFile(stream) as archive:
                document = json.loads(archive.read(DOCUMENT))
                if document["format"] <= FORMAT:
                    if archive.read(DIGEST).decode() != _digest(archive):
                        raise ValueError("the contents have changed")
                    if (root := document["model"]["class"]) in ROOTS:
                        getattr(import_module("phenomix"), root)
                    return _decode(document["model"], archive, document["format"])
        except Exception as error:  # Damage can surface from zipfile, json, numpy or pandas, as almost anything.
            raise InputError(f"{name} is damaged or is not a phenomix model. Copy it again, or refit.") from error
    raise InputError(
        f"{name} has model format {document['format']}, and this phenomix reads up to {FORMAT}. Upgrade phenomix."
    )


def _digest(archive: zipfile.ZipFile) -> str:
    """zipfile checks each member against its own checksum. This ties the members together."""
    members = sorted(f"{member.filename} {member.CRC}\n" for member in archive.filelist if member.filename != DIGEST)
    return hashlib.sha256("".join(members).encode()).hexdigest()


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    def inner(item: Any) -> Any:
        return _encode(item, arrays)

    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [inner(item) for item in value]
        case tuple():
            return {"type": "tuple", "items": inner(list(value))}
        case Set():
            return {"type": "set", "items": inner(sorted(value))}
        case Mapping():
            return {"type": "dict", "items": [[inner(key), inner(item)] for key, item in value.items()]}
        case np.ndarray() if value.dtype == object:
            return {"type": "text", "items": [None if pd.isna(item) else inner(item) for item in value]}
        case np.ndarray():
            arrays.append(value)
            return {"type": "array", "number": len(arrays) - 1}
        case csc_array():
            parts = [value.data, value.indices, value.indptr]
            return {"type": "sparse", "parts": inner(parts), "shape": inner(list(value.shape))}
        case pd.Index():
            return {"type": "index", "values": inner(value.to_numpy()), "names": inner(list(value.names))}
        case pd.Series():
            return {
                "type": "series",
                "values": inner(value.to_numpy()),
                "index": inner(value.index),
                "name": value.name,
            }
        case pd.DataFrame():
            values = [inner(column.to_numpy()) for _, column in value.items()]
            return {"type": "frame", "values": values, "index": inner(value.index), "columns": inner(value.columns)}
        case Stored() if is_dataclass(value):
            return {
                "type": "object",
                "class": type(value).__name__,
                "parameters": {
                    field.name: inner(getattr(value, field.name))
                    for field in fields(value)
                    if field.init and field.name not in UNSTORED
                },
                "fitted": {name: inner(item) for name, item in vars(value).items() if name.endswith("_")},
            }
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def _decode(node: Any, archive: zipfile.ZipFile, format: int) -> Any:
    def inner(item: Any) -> Any:
        return _decode(item, archive, format)

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [inner(item) for item in node]
        case {"type": "tuple", "items": items}:
            return tuple(inner(items))
        case {"type": "set", "items": items}:
            return frozenset(inner(items))
        case {"type": "dict", "items": items}:
            return dict(inner(items))
        case {"type": "text", "items": items}:
            return np.fromiter(inner(items), object)
        case {"type": "array", "number": number}:
            with archive.open(f"{number}.npy") as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
                stream.read()  # The checksum is compared only at the member's end.
            return array
        case {"type": "sparse", "parts": parts, "shape": shape}:
            matrix = csc_array(tuple(inner(parts)), shape=tuple(shape))
            matrix.check_format()  # SciPy's products trust the indices.
            return matrix
        case {"type": "index", "values": values, "names": [name]}:
            return pd.Index(inner(values), name=inner(name), tupleize_cols=False)
        case {"type": "index", "values": values, "names": names}:
            return pd.MultiIndex.from_tuples(inner(values), names=inner(names))
        case {"type": "series", "values": values, "index": index, "name": name}:
            return pd.Series(inner(values), inner(index), name=name)
        case {"type": "frame", "values": values, "index": index, "columns": columns}:
            return pd.DataFrame(dict(enumerate(inner(values))), inner(index)).set_axis(inner(columns), axis="columns")
        case {"type": "object", "class": name, "parameters": parameters, "fitted": fitted}:
            record = Record(name, *({key: inner(item) for key, item in part.items()} for part in (parameters, fitted)))
            for earlier in range(format, FORMAT):
                record = MIGRATIONS[earlier](record)
            model = Stored.classes[record.class_name](**record.parameters)
            vars(model).update({key: item for key, item in record.fitted.items() if key.endswith("_")})
            return model
    raise ValueError("unknown kind of node")
