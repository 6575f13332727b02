"""Limits on cores and memory, read from mock /proc and cgroup files."""

import os

import pytest

from rankvec import resources


@pytest.fixture
def write_system_files(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "MEMORY_INFO", tmp_path / "meminfo")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)

    def write_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write_files


MEMINFO = {"meminfo": "MemTotal: 9000 kB\nMemAvailable:   3000 kB\nSwapFree: 1000 kB\nHugePages_Free: 0"}
AVAILABLE = 4000 * 1024
V2 = {"own": "0::/pod/job"}
V1 = {
    "own": "5:memory:/job\n4:cpu,cpuacct:/job\n3:cpuset:/other",
    "cpu,cpuacct/job/cpu.cfs_period_us": "1000",
}
# Anonymous memory and tmpfs files are in use. The page cache and reclaimable kernel caches are not.
V2_USAGE = {
    "pod/memory.current": "4800",
    "pod/memory.stat": "file 3500\nshmem 1500\nactive_file 500\ninactive_file 1500\nslab_reclaimable 300",
}
V1_USAGE = {
    "memory/job/memory.usage_in_bytes": "58",
    "memory/job/memory.kmem.usage_in_bytes": "3",
    "memory/job/memory.stat": "active_file 1\ntotal_rss 25\ntotal_active_file 10\ntotal_inactive_file 20",
}


@pytest.mark.parametrize(
    ("files", "cores", "memory"),
    [
        ({}, 16, AVAILABLE),
        (V2 | {"pod/job/cpu.max": "max 1000", "pod/job/memory.max": "max"}, 16, AVAILABLE),
        (V2 | {"pod/job/cpu.max": "2500 1000", "pod/job/memory.max": "5000"}, 3, 5000),
        (V2 | {"pod/job/cpu.max": "8000 1000", "pod/cpu.max": "100 1000", "memory.max": "70"}, 1, 70),
        (V2 | {"cpu.max": "64000 1000", "memory.max": "9999999999", "other/memory.max": "1"}, 16, AVAILABLE),
        (V1 | {"cpu,cpuacct/job/cpu.cfs_quota_us": "4000", "memory/job/memory.limit_in_bytes": "60"}, 4, 60),
        (V2 | V2_USAGE | {"pod/memory.max": "5000"}, 16, 5000 - 2500),
        (V2 | V2_USAGE | {"pod/memory.max": "2000"}, 16, 0),
        (V2 | V2_USAGE | {"pod/memory.max": "5000", "pod/job/memory.max": "3000"}, 16, 5000 - 2500),
        (V1 | V1_USAGE | {"memory/job/memory.limit_in_bytes": "60"}, 16, 60 - 25),
        (V1 | {"cpu,cpuacct/job/cpu.cfs_quota_us": "-1"}, 16, AVAILABLE),
    ],
)
def test_the_lowest_limit_applies(write_system_files, files, cores, memory):
    write_system_files(MEMINFO | files)
    assert (resources.get_usable_cores(), resources.get_usable_memory()) == (cores, memory)


@pytest.mark.parametrize("files", [{}, {"meminfo": "MemTotal: 9000 kB"}])
def test_physical_memory_is_the_fallback_without_meminfo(write_system_files, files):
    write_system_files(files)
    assert resources.get_usable_memory() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
