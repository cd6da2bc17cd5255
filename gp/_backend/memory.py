"""How much main memory this process can still take."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

OVERRIDE = "GP_MEMORY_GB"

_PROCESS = Path("/proc/self")

# By type of file system: the files of the limit and of the usage, and memory.stat's prefix for
# the counts that include a group's descendants.
_FILES = {
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "cgroup2": ("memory.max", "memory.current", ""),
}


def free_bytes() -> int:
    """The least that the machine and the process's cgroups have left, unless the user says."""
    if given := os.environ.get(OVERRIDE):
        with suppress(ValueError):
            if 0 < (stated := float(given) * 1e9) < math.inf:
                return int(stated)
        raise ValueError(
            f"the environment variable {OVERRIDE} must be a positive number of gigabytes, such as "
            f"16 or 0.5, not {given!r}"
        )
    import psutil

    free = int(psutil.virtual_memory().available)
    for folder, kind in _cgroups():
        with suppress(ValueError):  # the limit is "max", or the group does not control memory
            free = min(free, _left_in(folder, *_FILES[kind]))
    return max(free, 0)


def in_gigabytes(needed: int, free: int) -> tuple[str, str]:
    """With enough decimals to tell the two apart."""
    for decimals in range(1, 10):
        first, second = (f"{each / 1e9:,.{decimals}f}" for each in (needed, free))
        if first != second:
            break
    return first, second


def _cgroups() -> Iterator[tuple[Path, str]]:
    """The folder and type of the process's memory cgroup, and of each ancestor that it can see."""
    paths = {}
    for controllers, path in re.findall(r"^\d+:(.*?):(.*)$", _read(_PROCESS / "cgroup"), re.M):
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    mounts = re.findall(
        r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)$", _read(_PROCESS / "mountinfo"), re.M
    )
    for root, place, kind, options in mounts:
        if kind in paths and (kind == "cgroup2" or "memory" in options.split(",")):
            # A container mounts only its own part of the hierarchy.
            top = _unescaped(root)
            for group in (paths[kind], *paths[kind].parents):
                if group.is_relative_to(top):
                    yield Path(_unescaped(place), group.relative_to(top)), kind


def _left_in(folder: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    limit, usage = int(_read(folder / limit_file)), int(_read(folder / usage_file))
    counts = dict(re.findall(r"^(\w+) (\d+)$", _read(folder / "memory.stat"), re.M))
    # Version 1 also tells the limit of ancestors that are out of sight.
    limit = min(limit, int(counts.get("hierarchical_memory_limit", limit)))
    # The system drops cached files before it ends a process. These counts leave out shared memory.
    cache = sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return limit - max(usage - cache, 0)


def _read(path: Path) -> str:
    """Nothing, where the system has no such file or hides it."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)
