"""How many workers this machine has the cores and the memory for."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

_BYTES_A_WORKER = 800 * 10**6


def usable_workers(root: Path = Path("/")) -> int:
    """One a core, unless memory is too short for that."""
    limits = [
        _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        for folder in _groups(root, "memory")
    ]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory = min([installed, *(int(limit) for limit in limits if limit.isdecimal())])
    return max(1, min(usable_cores(root), memory // _BYTES_A_WORKER))


def usable_cores(root: Path = Path("/")) -> int:
    """The fewest that the affinity mask and any control group's quota allow."""
    affinity = getattr(os, "sched_getaffinity", None)
    return max(1, min([len(affinity(0)) if affinity else os.cpu_count() or 1, *_quotas(root)]))


def _quotas(root: Path) -> Iterator[int]:
    for folder in _groups(root, "cpu"):
        words = _read(folder / "cpu.max").split()
        words = words or [_read(folder / "cpu.cfs_quota_us"), _read(folder / "cpu.cfs_period_us")]
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            yield math.ceil(int(words[0]) / int(words[1]))


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's groups and their ancestors, in versions 2 and 1 of cgroups."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        controllers, _, name = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = Path(name.lstrip("/"))
            yield from (mount / each for each in (group, *group.parents))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
