"""The two ways in which threads train one model: lock-free, or synchronized for a repeatable result."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import Any, Protocol

from rankvec.corpus.token_cache import TokenCache
from rankvec.training.schedule import PageChunk
from rankvec.training.simd import load_kernels
from rankvec.training.state import TrainStats

type TakeChunks[Chunk] = Callable[[int], list[Chunk]]  # returns that many chunks, or none to stop the caller
type RecordChunk = Callable[[TrainStats], None]

MAX_SLEEP_FRACTION = 0.25  # of the threads' time; more means that other programs use their cores
GROUPS_BEFORE_RETRY = 8  # chunk groups without contention, after which the thread count is doubled


class Worker[Chunk](Protocol):
    def train_chunk(self, chunk: Chunk) -> TrainStats: ...

    def stop(self) -> None:
        """Makes a `train_chunk` call on another thread return soon, possibly with its chunk unfinished."""


class WorkerPool[Chunk](Protocol):
    def start_workers(
        self, executor: Executor, take_chunks: TakeChunks[Chunk], record_chunk: RecordChunk
    ) -> set[Future[None]]:
        """Submits tasks that train until `take_chunks` returns no chunk."""

    def stop(self) -> None:
        """Aborts the chunks in progress. The pool cannot be started again."""


class PageWorker:
    """Passes pages of `token_cache` to `kernel`, which is a `Worker` of _kernels.pyx."""

    def __init__(self, kernel: Any, token_cache: TokenCache) -> None:
        self.kernel = kernel
        self._token_cache = token_cache

    def load_chunk(self, chunk: PageChunk) -> None:
        self.kernel.load_chunk(
            self._token_cache.read_pages(chunk.pages), chunk.seed, chunk.first_rate, chunk.last_rate
        )

    def get_chunk_stats(self) -> TrainStats:
        return TrainStats(chunk_count=1, **self.kernel.stats)

    def train_chunk(self, chunk: PageChunk) -> TrainStats:
        self.load_chunk(chunk)
        self.kernel.train_chunk()
        return self.get_chunk_stats()

    def stop(self) -> None:
        self.kernel.stop()


class LockFreeWorkerPool[Chunk]:
    """Each worker has a thread, takes one chunk at a time, and writes to the model without locks."""

    def __init__(self, workers: Sequence[Worker[Chunk]]) -> None:
        self._workers = workers

    def start_workers(
        self, executor: Executor, take_chunks: TakeChunks[Chunk], record_chunk: RecordChunk
    ) -> set[Future[None]]:
        def run_worker(worker: Worker[Chunk]) -> None:
            while chunks := take_chunks(1):
                record_chunk(worker.train_chunk(chunks[0]))

        return {executor.submit(run_worker, worker) for worker in self._workers}

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop()


class RepeatableWorkerPool:
    """Trains groups of one chunk for each worker, between barriers that the kernel implements.

    A barrier delays all threads if one is preempted. The thread count does not affect the result, so it is
    halved under contention, and later doubled again, up to `max_thread_count`.
    """

    def __init__(self, workers: list[PageWorker], max_thread_count: int) -> None:
        self._workers = workers
        self._synchronized_workers = load_kernels().SynchronizedWorkers([worker.kernel for worker in workers])
        self._max_thread_count = self._thread_count = max_thread_count
        self._groups_without_contention = 0

    def start_workers(
        self, executor: Executor, take_chunks: TakeChunks[PageChunk], record_chunk: RecordChunk
    ) -> set[Future[None]]:
        def run_coordinator() -> None:
            while chunks := take_chunks(len(self._workers)):
                self._train_chunk_group(executor, chunks)
                for worker in self._workers:
                    record_chunk(worker.get_chunk_stats())

        return {executor.submit(run_coordinator)}

    def stop(self) -> None:
        self._synchronized_workers.stop()

    def _train_chunk_group(self, executor: Executor, chunks: list[PageChunk]) -> None:
        first_rate, last_rate, thread_count = chunks[0].first_rate, chunks[-1].last_rate, self._thread_count

        def train_slots(thread_index: int) -> None:
            start, end = (len(chunks) * bound // thread_count for bound in (thread_index, thread_index + 1))
            try:
                for slot in range(start, end):
                    chunk = replace(chunks[slot], first_rate=first_rate, last_rate=last_rate)
                    self._workers[slot].load_chunk(chunk)
            except BaseException:
                self.stop()  # otherwise the other threads would wait forever for these slots
                raise
            self._synchronized_workers.train_slots(start, end)

        start_time = time.monotonic()
        self._synchronized_workers.reset_counters()
        futures = [executor.submit(train_slots, thread_index) for thread_index in range(1, thread_count)]
        train_slots(0)
        for future in futures:
            future.result()
        max_sleep_seconds = MAX_SLEEP_FRACTION * thread_count * (time.monotonic() - start_time)
        self._adjust_thread_count(self._synchronized_workers.sleep_seconds > max_sleep_seconds)

    def _adjust_thread_count(self, has_contention: bool) -> None:
        self._groups_without_contention = 0 if has_contention else self._groups_without_contention + 1
        if has_contention:
            self._thread_count = max(1, self._thread_count // 2)
        elif self._groups_without_contention % GROUPS_BEFORE_RETRY == 0:
            self._thread_count = min(self._max_thread_count, 2 * self._thread_count)
