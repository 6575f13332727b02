"""The only state that the worker threads share in Python. Each accesses it twice for a chunk.

Those accesses hold the GIL and run from cold caches, so the coordinating thread does the summing.
"""

import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from rankvec.training.schedule import Schedule
from rankvec.training.state import Position, TrainStats


class ChunkQueue[Chunk]:
    """Dispenses the chunks of one epoch in order, from `start` on, and totals those that are finished.

    `take_chunks` blocks at `ready_index`, and returns no chunk from `end_index` on.
    """

    def __init__(self, schedule: Schedule[Chunk], start: Position) -> None:
        self.start = start
        self.end_index = schedule.chunks_per_epoch
        self.ready_index = math.inf
        self.is_stop_requested: Callable[[], bool] = lambda: False  # checked after the first chunk
        self._schedule = schedule
        self._next_index = start.stats.chunk_count
        self._epoch_stats, self._segment_stats = start.stats, TrainStats()
        self._unsummed_stats: deque[TrainStats] = deque()
        self._is_awaited = False  # whether `wait_for_chunks` has been called
        self._lock = threading.RLock()
        self._condition = threading.Condition(self._lock)

    @property
    def epoch_stats(self) -> TrainStats:
        """Only the coordinating thread may read this and `segment_stats`."""
        self._sum_recorded_stats()
        return self._epoch_stats

    @property
    def segment_stats(self) -> TrainStats:
        """The totals of this queue's chunks alone."""
        self._sum_recorded_stats()
        return self._segment_stats

    def take_chunks(self, count: int) -> list[Chunk]:
        """Returns the next `count` chunks, or an empty list if the calling thread must stop."""
        with self._lock:
            while self.ready_index <= self._next_index < self.end_index:
                self._condition.wait()
            first_index = self._next_index
            if first_index >= self.end_index:
                return []
            if first_index > self.start.stats.chunk_count and self.is_stop_requested():
                return []
            self._next_index += count
        return [self._schedule.get_chunk(self.start.epoch, first_index + offset) for offset in range(count)]

    def record_chunk(self, stats: TrainStats) -> None:
        self._unsummed_stats.append(stats)
        if self._is_awaited:
            self.notify_waiters()

    def set_limits(self, end_index: int, ready_index: float) -> None:
        with self._condition:
            self.end_index, self.ready_index = end_index, ready_index
            self._condition.notify_all()

    def close(self) -> None:
        self.set_limits(0, 0)

    def wait_for_chunks(self, chunk_count: int, futures: set[Future[None]]) -> None:
        """Waits until the epoch has `chunk_count` finished chunks. Raises the failure of any of `futures`."""
        self._is_awaited = True
        with self._condition:
            while True:
                for future in futures:
                    if future.done():
                        future.result()
                if self.epoch_stats.chunk_count >= chunk_count:
                    return
                self._condition.wait()

    def notify_waiters(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def _sum_recorded_stats(self) -> None:
        for _ in range(len(self._unsummed_stats)):
            stats = self._unsummed_stats.popleft()
            self._epoch_stats += stats
            self._segment_stats += stats
