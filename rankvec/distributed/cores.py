"""Divides the cores of a host among the processes that run on it."""

import logging
import os
import socket

import numpy as np

from rankvec.communicator import Communicator
from rankvec.resources import get_usable_cores
from rankvec.training.schedule import derive_seed

logger = logging.getLogger(__name__)


def choose_thread_count(requested_count: int | None, communicator: Communicator) -> int:
    """Returns `requested_count`, the value of -threads, capped at the cores of this process."""
    core_count = _divide_cores(communicator)
    if requested_count and requested_count > core_count:
        logger.warning(
            "-threads %d is lowered to %d, the number of cores that the launcher gave this process",
            requested_count,
            core_count,
        )
    return min(requested_count or core_count, core_count)


def _divide_cores(communicator: Communicator) -> int:
    """Returns the usable cores divided by the number of processes with the same host and CPU affinity."""
    affinity = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    affinity_hash = np.array([derive_seed(socket.gethostname(), affinity)], np.uint64)
    process_count = int((communicator.gather_arrays(affinity_hash) == affinity_hash).sum())
    return max(1, get_usable_cores() // process_count)
