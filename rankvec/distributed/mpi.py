"""The MPI calls. They pass only numbers and bytes, and sleep while they wait, which frees the core."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
lazy import mpi4py
lazy import mpi4py.run as mpi4py_run
lazy from mpi4py import MPI

from rankvec.communicator import Communicator
from rankvec.distributed.launch import get_launched_process_count, widen_core_binding
from rankvec.errors import SettingError, describe_error
from rankvec.training.parallel._deltas import add_bfloat16

POLL_INTERVAL_SECONDS = 0.0002
MAX_BARRIER_POLL_SECONDS = 0.002
MAX_MESSAGE_ELEMENTS = 1 << 27  # before MPI 4, counts and offsets are 32-bit; this fits in bytes too


@cache
def _get_bfloat16_sum() -> MPI.Op:
    """Is created once, because mpi4py allows only 32 custom operations in a process."""
    # The function is compiled, so no signal handler can raise inside MPI, which would abort the job.
    return MPI.Op.Create(add_bfloat16, commute=True)


class MpiCommunicator(Communicator):
    def __init__(self) -> None:
        try:
            mpi4py.rc(thread_level="funneled")
            self._world = MPI.COMM_WORLD
        except (ImportError, RuntimeError) as error:
            raise SettingError(
                f"-distributed 1 needs the mpi extra, mpi4py, and an MPI library: {describe_error(error)}"
            ) from error
        self.rank, self.process_count = self._world.rank, self._world.size
        if self.process_count < get_launched_process_count():
            raise SettingError("the launcher belongs to another MPI library than the one that mpi4py loaded")
        self.summed_bytes = 0
        self.abort_status = 1  # the job's exit status if this process fails
        self.on_poll: Callable[[], object] = lambda: None

    def sum_arrays[Array: NDArray[Any]](self, values: Array) -> Array:
        total = np.empty(values.shape, values.dtype)
        self._reduce_arrays(values.reshape(-1), total.reshape(-1), MPI.SUM)
        return cast(Array, total)

    def sum_bfloat16(self, values: NDArray[np.uint16], out: NDArray[np.uint16]) -> None:
        # Each poll interrupts a worker thread. A transfer needs frequent polls, but a late process does not.
        self.wait_until(self._world.Ibarrier().Test, MAX_BARRIER_POLL_SECONDS)
        self._reduce_arrays(values, out, _get_bfloat16_sum())

    def _reduce_arrays(self, values: NDArray[Any], out: NDArray[Any], operation: MPI.Op) -> None:
        for start in range(0, len(values), MAX_MESSAGE_ELEMENTS):
            part = slice(start, start + MAX_MESSAGE_ELEMENTS)
            self.wait_until(self._world.Iallreduce(values[part], out[part], op=operation).Test)
        self.summed_bytes += values.nbytes

    def gather_arrays[Array: NDArray[Any]](self, values: Array) -> Array:
        lengths = np.empty(self.process_count, np.int64)
        self.wait_until(self._world.Iallgather(np.array([len(values)], np.int64), lengths).Test)
        offsets = np.cumulative_sum(lengths, include_initial=True)
        gathered = np.empty(offsets[-1], values.dtype)
        for start in range(0, len(gathered), MAX_MESSAGE_ELEMENTS):  # one part of the result in each call
            end = start + MAX_MESSAGE_ELEMENTS
            part_offsets = offsets.clip(start, end)
            local_start, local_end = (part_offsets[self.rank : self.rank + 2] - offsets[self.rank]).clip(0)
            receive_buffer = [gathered[start:end], np.diff(part_offsets).tolist()]
            self.wait_until(self._world.Iallgatherv(values[local_start:local_end], receive_buffer).Test)
        return cast(Array, gathered)

    def poll_messages(self) -> None:
        self.on_poll()

    def send_message(self, destination_rank: int, payload: bytes) -> None:
        """Messages to one destination arrive in the order in which they were sent."""
        request = self._world.Isend(payload, destination_rank)
        while not request.Test():  # not wait_until, because `on_poll` may send messages itself
            time.sleep(POLL_INTERVAL_SECONDS)

    def receive_messages(self) -> Iterator[tuple[int, bytes]]:
        """Yields the source rank and the payload of each message that has arrived."""
        status = MPI.Status()
        while self._world.Iprobe(status=status):
            payload = bytearray(status.Get_count())
            self._world.Recv(payload, status.source, status.tag)
            yield status.source, bytes(payload)

    def wait_until(
        self, is_complete: Callable[[], object], max_poll_seconds: float = POLL_INTERVAL_SECONDS
    ) -> None:
        poll_seconds = POLL_INTERVAL_SECONDS
        while not is_complete():
            self.poll_messages()
            time.sleep(poll_seconds)
            poll_seconds = min(2 * poll_seconds, max_poll_seconds)


@contextmanager
def open_communicator(thread_count: int | None) -> Iterator[MpiCommunicator]:
    """If the block raises, this process calls MPI_Abort at its exit, since the others would wait forever."""
    communicator = MpiCommunicator()
    try:
        with widen_core_binding(thread_count):
            yield communicator
    except BaseException:
        if communicator.process_count > 1:
            mpi4py_run.set_abort_status(communicator.abort_status)
        raise
