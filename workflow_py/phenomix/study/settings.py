"""Checks the workflow's settings, before any job starts."""

import difflib
import glob
import hashlib
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError

from phenomix.io.errors import InputError
from phenomix.text.encoder import encoder_folder

TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".ndjson", ".jsonl", ".txt")
SHARED_FOLDERS = ("simulation", "pima", "latent_class")


def checked(config: dict[str, Any], schema_file: Path) -> dict[str, Any]:
    """The settings with their proper types, and with the cohort's name and the encoder's folder filled in."""
    schema = yaml.safe_load(schema_file.read_text(encoding="utf-8"))
    config = _typed(config, schema)
    for error in Draft202012Validator(schema).iter_errors(config):
        raise InputError(_explain(error))
    for name in ("data", "ratings"):
        if config[name]:
            config[name] = str(Path(config[name]).expanduser())
            if not (files := table_files(config[name])):
                raise InputError(f"The setting {name} must be a folder with tables in it, and {config[name]} is not.")
            if braced := [file for file in files if set(file) & set("{}")]:
                raise InputError(f"Snakemake cannot take a path with braces in it. Rename or link {braced[0]}.")
    if not config["data"] and config["format"] != "mimic3":
        raise InputError(f"format={config['format']} needs data=FOLDER. The built-in hospital's format is mimic3.")
    cohort = config["cohort"] or (Path(config["data"]).resolve().name if config["data"] else "synthetic")
    if cohort in (*SHARED_FOLDERS, "", ".", "..") or set(cohort) & set("/{}"):
        raise InputError(f"results/{cohort} cannot hold a cohort's results. Name another folder with cohort=NAME.")
    if config["data"] and Path(config["data"]).resolve().is_relative_to(Path("results", cohort).resolve()):
        raise InputError(f"The data is inside results/{cohort}, which the workflow overwrites. Add cohort=NAME.")
    encoder = encoder_folder(config["encoder"])
    return config | {"cohort": cohort, "encoder": str(encoder) if encoder else "none"}


def table_files(folder: str) -> list[str]:
    """The tables in and below a folder, without hidden files, Excel's lock files or the workflow's own results."""
    results = Path("results").resolve()
    inside_results = Path(folder).resolve().is_relative_to(results)
    # Unlike pathlib's, this glob follows links to folders and skips hidden names.
    paths = (Path(folder, name) for name in glob.glob("**", root_dir=folder, recursive=True))  # noqa: PTH207
    tables = (path for path in paths if path.suffix.lower() in TABLE_SUFFIXES and not path.name.startswith("~$"))
    return sorted(str(path) for path in tables if inside_results or not path.resolve().is_relative_to(results))


def stamp(folder: str) -> str:
    """Changes with any table in the folder, even if an older file takes its place, which Snakemake would miss."""
    files = [(name, Path(name).stat().st_size, int(Path(name).stat().st_mtime)) for name in table_files(folder)]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def _typed(value: Any, schema: dict[str, Any]) -> Any:
    """`--config` hands over numbers within lists as text, and a folder named 2024 as a number."""
    kinds = schema.get("type", "string")
    if isinstance(value, dict):
        return {key: _typed(item, schema.get("properties", {}).get(key, {})) for key, item in value.items()}
    if "array" in kinds:
        return [_typed(item, schema["items"]) for item in (value if isinstance(value, list) else [value])]
    if value is None or value == "null":
        return None
    if "integer" in kinds and str(value).removesuffix(".0").isdecimal():
        return int(str(value).removesuffix(".0"))
    if kinds == "number" and str(value).replace(".", "", 1).isdecimal():
        return float(value)
    return str(value) if "string" in kinds and isinstance(value, int | float) else value


def _explain(error: ValidationError) -> str:
    path = [part for part in error.absolute_path if isinstance(part, str)]
    if error.validator != "additionalProperties":
        return f"The setting {'.'.join(path)} is wrong: {error.message}. config.yaml explains each setting."
    known = list(error.schema["properties"])
    name = next(str(key) for key in error.instance if key not in known)
    close = difflib.get_close_matches(name.lower(), known, n=1)
    remedy = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
    return f"There is no setting {'.'.join([*path, name])}. {remedy}"
