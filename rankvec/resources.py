"""The cores and memory that this process may use, in a container too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
MEMORY_INFO = Path("/proc/meminfo")
MOUNTS = Path("/proc/self/mountinfo")


def get_usable_cores() -> int:
    core_count = os.process_cpu_count() or 1
    for cgroup in _find_cgroups("cpu"):
        quota = _read_integers(cgroup / "cpu.max")
        quota = quota or _read_integers(cgroup / "cpu.cfs_quota_us", cgroup / "cpu.cfs_period_us")
        if quota and quota[0] > 0:
            core_count = min(core_count, math.ceil(quota[0] / quota[1]))
    return core_count


def get_usable_threads(requested_count: int | None) -> int:
    core_count = get_usable_cores()
    return min(requested_count or core_count, core_count)


def get_usable_memory() -> int:
    """Returns the bytes that can still be allocated, on the machine and under each control group's limit."""
    free_bytes = _read_available_memory()
    for cgroup in _find_cgroups("memory"):
        for limit in _read_integers(cgroup / "memory.max") or _read_integers(
            cgroup / "memory.limit_in_bytes"
        ):
            free_bytes = min(free_bytes, max(0, limit - _read_unreclaimable_memory(cgroup)))
    return free_bytes


def is_in_memory(directory: str) -> bool:
    """Whether `directory` is on a file system in memory, such as tmpfs. False without MOUNTS."""
    with suppress(OSError):
        device = os.stat(directory).st_dev
        for mount in MOUNTS.read_bytes().splitlines():
            if mount.split()[2] == b"%d:%d" % (os.major(device), os.minor(device)):
                return mount.partition(b" - ")[2].startswith((b"tmpfs ", b"ramfs ", b"devtmpfs "))
    return False


def _read_unreclaimable_memory(cgroup: Path) -> int:
    """Returns the bytes that the group and its descendants use, less the caches that the kernel can evict.

    Files in tmpfs count as used: the kernel keeps their pages off the two file lists.
    """
    counters = _read_counters(cgroup / "memory.stat")
    if usage := _read_integers(cgroup / "memory.current"):  # cgroup v2
        cache_names = ["active_file", "inactive_file", "slab_reclaimable"]
    else:  # cgroup v1 does not report how much of its kernel memory is cache, so none is counted as used
        usage = _read_integers(cgroup / "memory.usage_in_bytes")
        counters["kernel"] = sum(_read_integers(cgroup / "memory.kmem.usage_in_bytes"))
        cache_names = ["total_active_file", "total_inactive_file", "kernel"]
    return max(0, sum(usage) - sum(counters.get(name, 0) for name in cache_names))


def _read_available_memory() -> int:
    """Returns the free and reclaimable bytes, swap included, or without MEMORY_INFO all physical memory."""
    kibibytes = _read_counters(MEMORY_INFO)
    if "MemAvailable:" not in kibibytes:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 1024 * (kibibytes["MemAvailable:"] + kibibytes.get("SwapFree:", 0))


def _find_cgroups(controller: str) -> Iterator[Path]:
    """Yields the directories of this process's control group and its ancestors, under cgroup v2 or v1."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                yield from (CGROUP_ROOT / controllers / directory for directory in (group, *group.parents))


def _read_counters(path: Path) -> dict[str, int]:
    """Parses lines of a name and an integer. Returns no counters if the file is missing or malformed."""
    try:
        return {name: int(value) for name, value, *_ in map(str.split, path.read_text().splitlines())}
    except OSError, ValueError:
        return {}


def _read_integers(*paths: Path) -> list[int]:
    """Returns an empty list if a file is missing or contains "max"."""
    try:
        return [int(number) for path in paths for number in path.read_text().split()]
    except OSError, ValueError:
        return []
