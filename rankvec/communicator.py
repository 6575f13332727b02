"""Collective operations among the processes of a run. distributed/mpi.py implements them for several."""

import hashlib
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError


class Communicator(Protocol):
    """Every process must call the sums and `gather_arrays` in the same order."""

    rank: int  # the index of this process, from 0
    process_count: int

    def sum_arrays[Array: NDArray[Any]](self, values: Array) -> Array:
        """Returns the elementwise sum over all processes."""

    def sum_bfloat16(self, values: NDArray[np.uint16], out: NDArray[np.uint16]) -> None:
        """Writes the elementwise sum to `out`. Each element is the upper half of a float32."""

    def gather_arrays[Array: NDArray[Any]](self, values: Array) -> Array:
        """Returns the one-dimensional arrays of all processes, concatenated in rank order."""

    def poll_messages(self) -> None:
        """Raises another process's failure, if one has arrived. Long local work calls it periodically."""


class SingleProcessCommunicator(Communicator):
    rank = 0
    process_count = 1

    def sum_arrays[Array: NDArray[Any]](self, values: Array) -> Array:
        return values

    def sum_bfloat16(self, values: NDArray[np.uint16], out: NDArray[np.uint16]) -> None:
        out[:] = values

    def gather_arrays[Array: NDArray[Any]](self, values: Array) -> Array:
        return values

    def poll_messages(self) -> None:
        pass


SINGLE_PROCESS = SingleProcessCommunicator()


def check_same_value(communicator: Communicator, description: str, value: object) -> None:
    """Raises in every process unless `repr(value)` is the same in all of them."""
    digest = np.frombuffer(hashlib.sha256(repr(value).encode()).digest(), np.uint64, count=1)
    if (communicator.gather_arrays(digest) != digest).any():
        raise RankvecError(f"the processes do not all see the same {description}")
