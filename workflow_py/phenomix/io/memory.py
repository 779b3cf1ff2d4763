"""How much memory this process may still take: the least that the machine, a container, a job or a ulimit leaves."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from phenomix.io.errors import InputError

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# By controller, which is blank in cgroup version 2: the files of the cap and of the use, and the cache's counters.
CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
}


def require_memory(n_bytes: float, remedy: str) -> None:
    """Refuse work that would not fit, before it starts."""
    free, where = min(_allowances())
    if n_bytes > free:
        raise InputError(
            f"This needs about {n_bytes / 1e9:,.1f} GB of memory, and {max(free, 0) / 1e9:,.1f} GB is free {where}. "
            f"{remedy}"
        )


def _allowances() -> Iterator[tuple[int, str]]:
    import psutil

    used = psutil.Process().memory_info()
    yield psutil.virtual_memory().available, "on this machine"
    for free in _cgroup_allowances():
        yield free, "under the memory cap of this container or job"
    if cap := _slurm_cap():
        yield cap - used.rss, "of the memory that this Slurm job asked for"
    for limit, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, getattr(used, "data", used.rss))):
        if (cap := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            yield cap - taken, "under this shell's ulimit"


def _cgroup_allowances() -> Iterator[int]:
    """A cap may be on this process's group or any above it. The kernel gives cached files up, so they count as free."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controller, name in (line.split(":", 2) for line in lines):
        if controller not in CGROUP_FILES:
            continue
        cap, use, cache = CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for folder in (CGROUPS / controller / above for above in (group, *group.parents)):
            with suppress(OSError, ValueError):  # A container hides the groups above its own, and "max" is no cap.
                free = int((folder / cap).read_text()) - int((folder / use).read_text())
                counters = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                yield free + sum(int(counters.get(counter, 0)) for counter in cache)


def _slurm_cap() -> int:
    """Bytes, or 0 for none. Some clusters enforce it by polling and not through a cgroup."""

    def number(name: str) -> int:
        return int(text) if (text := os.environ.get(name, "")).isdigit() else 0

    return (number("SLURM_MEM_PER_NODE") or number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE")) << 20
