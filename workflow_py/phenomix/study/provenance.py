"""provenance.json in each result folder: for each output its command, settings, seed, versions and input checksums.

The record is by output, because a folder's files may come from different runs.
"""

import json
import platform
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from phenomix.io.output import atomic, file_sha256


def record(jobs: Iterable[Any]) -> None:
    """Bring the records up to date with these Snakemake jobs, each finished now or still current from before."""
    checksum = cache(_checksum)
    folders = defaultdict(list)
    for job in jobs:
        for output in map(Path, job.output):
            if output.exists():
                folders[Path(*output.parts[:2])].append((job, output))
    for folder, outputs in folders.items():
        file = folder / "provenance.json"
        entries = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
        for job, output in outputs:
            name, written = output.relative_to(folder).as_posix(), output.stat().st_mtime
            if entries.get(name, {}).get("written") != written:
                entries[name] = {
                    "written": written,
                    "sha256": checksum(output),
                    "command": job.shellcmd,
                    "settings": {**dict(job.wildcards.items()), **dict(job.params.items())},
                    "inputs": {str(path): checksum(Path(path)) for path in job.input if Path(path).exists()},
                    "versions": _versions(),
                }
        entries = {name: entry for name, entry in sorted(entries.items()) if (folder / name).exists()}
        with atomic(file) as draft:
            draft.write_text(json.dumps(entries, indent=1, default=str) + "\n", encoding="utf-8")


def _checksum(path: Path) -> str | dict[str, Any]:
    if path.is_dir():
        return {file.name: _checksum(file) for file in sorted(path.iterdir()) if not file.name.startswith(".")}
    return file_sha256(path)


@cache
def _versions() -> dict[str, str]:
    required = [re.split(r"[^\w.-]", line)[0] for line in metadata.requires("phenomix") or () if ";" not in line]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in ("phenomix", *required)}
