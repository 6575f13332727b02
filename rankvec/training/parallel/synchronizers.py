"""What the main thread does while the workers train a segment: it waits, or merges the processes' models."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import astuple
from typing import Any, Protocol

import numpy as np

from rankvec.communicator import Communicator
from rankvec.training.parallel.chunk_queue import ChunkQueue
from rankvec.training.parameters import Parameters
from rankvec.training.plan import Plan
from rankvec.training.schedule import Schedule
from rankvec.training.state import TrainStats
lazy from rankvec.training.parallel.exchange import RowExchanger

REPORT_INTERVAL_SECONDS = 0.2
MAX_LOOKAHEAD_INTERVALS = 2  # that the worker threads may train beyond the last finished exchange
MAX_UNSEEN_EPOCHS = 0.25  # that the other processes train in total between two exchanges of any row


class Synchronizer(Protocol):
    def start_segment(self, queue: ChunkQueue[Any], is_stop_requested: Callable[[], bool]) -> None:
        """Configures `queue` before any worker starts. The segment ends early if `is_stop_requested`."""

    def monitor_workers(self, queue: ChunkQueue[Any], futures: set[Future[None]]) -> Iterator[None]:
        """Yields periodically until the segment is trained. Raises the failure of any of `futures`."""

    def finish_segment(self, queue: ChunkQueue[Any]) -> TrainStats:
        """Makes the model equal in all processes, and returns the epoch's totals over all of them."""


class SingleProcessSynchronizer(Synchronizer):
    def start_segment(self, queue: ChunkQueue[Any], is_stop_requested: Callable[[], bool]) -> None:
        queue.is_stop_requested = is_stop_requested

    def monitor_workers(self, queue: ChunkQueue[Any], futures: set[Future[None]]) -> Iterator[None]:
        while futures:
            finished_futures, futures = wait(futures, REPORT_INTERVAL_SECONDS, FIRST_EXCEPTION)
            for future in finished_futures:
                future.result()
            if futures:
                yield

    def finish_segment(self, queue: ChunkQueue[Any]) -> TrainStats:
        return queue.epoch_stats


class ReplicaSynchronizer(Synchronizer):
    """Exchanges rows of `model` with the other processes after each interval of one chunk per thread.

    `schedule` must have the same number of chunks in all processes, so that one position describes them all.
    """

    def __init__(
        self,
        communicator: Communicator,
        model: Parameters,
        plan: Plan,
        schedule: Schedule[Any],
        thread_count: int,
    ) -> None:
        self._communicator = communicator
        self._schedule = schedule
        unseen_fraction = 1 - 1 / communicator.process_count  # of all updates, between exchanges
        self._chunks_per_exchange = int(communicator.gather_arrays(np.array([thread_count])).max())
        exchanges_per_epoch = schedule.chunks_per_epoch / self._chunks_per_exchange
        max_period = int(exchanges_per_epoch * MAX_UNSEEN_EPOCHS / unseen_fraction)
        self._exchanger = RowExchanger(
            model,
            plan,
            communicator,
            1 / exchanges_per_epoch,
            max_period,
            unseen_fraction * schedule.start_rate,
        )

    def start_segment(self, queue: ChunkQueue[Any], is_stop_requested: Callable[[], bool]) -> None:
        self._is_stop_requested = is_stop_requested  # not given to `queue`: all processes must stop together
        lookahead = MAX_LOOKAHEAD_INTERVALS * self._chunks_per_exchange
        queue.set_limits(queue.end_index, queue.start.stats.chunk_count + lookahead)

    def monitor_workers(self, queue: ChunkQueue[Any], futures: set[Future[None]]) -> Iterator[None]:
        for future in futures:
            future.add_done_callback(lambda _: queue.notify_waiters())
        interval_end = queue.start.stats.chunk_count
        while interval_end < queue.end_index:
            interval_end = min(interval_end + self._chunks_per_exchange, queue.end_index)
            queue.wait_for_chunks(interval_end, futures)
            exchange_index, rate = (
                interval_end // self._chunks_per_exchange,
                self._get_rate(queue, interval_end),
            )
            must_stop = self._exchanger.exchange_due_rows(exchange_index, rate, self._is_stop_requested())
            end_index = int(min(queue.end_index, queue.ready_index)) if must_stop else queue.end_index
            queue.set_limits(end_index, queue.ready_index + self._chunks_per_exchange)
            yield

    def finish_segment(self, queue: ChunkQueue[Any]) -> TrainStats:
        self._exchanger.exchange_all_rows(self._get_rate(queue, queue.end_index))
        local_stats = queue.segment_stats
        totals = self._communicator.sum_arrays(np.array(astuple(local_stats), np.float64))
        _, token_count, example_count, trial_count, loss = totals.tolist()
        return queue.start.stats + TrainStats(
            local_stats.chunk_count, int(token_count), int(example_count), int(trial_count), loss
        )

    def _get_rate(self, queue: ChunkQueue[Any], chunk_count: int) -> float:
        fraction_done = self._schedule.get_fraction_done(queue.start.epoch, chunk_count)
        return self._schedule.get_rate(fraction_done)
