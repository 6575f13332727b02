"""What an MPI launcher has set up for this process, which can be read without loading MPI."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
lazy from pathlib import Path

PROCESS_COUNT_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def get_launched_process_count() -> int:
    """Returns how many processes were started together, which is 1 without a launcher."""
    return next(filter(None, map(_read_count_variable, PROCESS_COUNT_VARIABLES)), 1)


@contextmanager
def widen_core_binding(thread_count: int | None) -> Iterator[None]:
    """Lets this thread, and the threads it starts, run on all the cores of Open MPI's launcher.

    By default that launcher binds each process to one core or one NUMA node, however many cores stay idle.
    The binding is kept if it has `thread_count` cores, or this process's fraction of the launcher's cores.
    """
    local_process_count = _read_count_variable("OMPI_COMM_WORLD_LOCAL_SIZE")
    if not local_process_count or not (launcher_cores := _get_launcher_cores()):
        yield
        return
    bound_cores = os.sched_getaffinity(0)
    cores_per_process = len(launcher_cores) // local_process_count
    if len(bound_cores) < min(thread_count or cores_per_process, cores_per_process):
        os.sched_setaffinity(0, launcher_cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, bound_cores)


def _get_launcher_cores() -> set[int]:
    """Returns the CPU affinity of the launcher, or an empty set on a system without /proc.

    Open MPI starts each program in a new process group. The parent of the group's leader is therefore the
    launcher, even if a script wraps this process.
    """
    try:
        _state, parent_id, *_ = Path(f"/proc/{os.getpgrp()}/stat").read_bytes().rpartition(b")")[2].split()
        return os.sched_getaffinity(int(parent_id))
    except OSError:
        return set()


def _read_count_variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0
