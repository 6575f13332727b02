"""The epoch loop of every objective, in one process or in several.

An epoch is trained in segments. A segment ends with the epoch, or earlier for a checkpoint or a signal. Only
between segments is the model consistent: no chunk is partly trained, and all processes have equal models.
"""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np

from rankvec.corpus.dataset import Dataset
from rankvec.settings import TrainConfig
from rankvec.signals import SignalDeferrer
from rankvec.training.checks import check_trainable, create_divergence_error
from rankvec.training.parallel.chunk_queue import ChunkQueue
from rankvec.training.parallel.synchronizers import SingleProcessSynchronizer, Synchronizer
from rankvec.training.parallel.worker_pools import WorkerPool
from rankvec.training.parameters import Parameters
from rankvec.training.plan import TreePlan
from rankvec.training.rules.warm_start import WarmStartState
from rankvec.training.schedule import Schedule
from rankvec.training.state import Position, Progress, TrainStats

logger = logging.getLogger(__name__)


class Saver(Protocol):
    def is_due(self, is_epoch_done: bool, /) -> bool: ...
    def save_checkpoint(self) -> None: ...
    def save_on_signal(self) -> None: ...


class Trainer(ABC):
    """A subclass supplies the model, the chunks, the workers and the divergence check of its objectives."""

    model: Parameters
    schedule: Schedule[Any]
    thread_count: int
    slot_count = 1  # a segment's number of chunks is a multiple of this
    tree: TreePlan | None = None  # of hierarchical softmax

    def __init__(
        self, dataset: Dataset, settings: TrainConfig, warm_start: WarmStartState | None = None
    ) -> None:
        check_trainable(dataset, settings)
        self.dataset = dataset
        self.settings = settings
        self.warm_start = warm_start
        self.position = Position()

    @abstractmethod
    def create_worker_pool(self) -> WorkerPool[Any]: ...

    @abstractmethod
    def has_diverged(self, epoch_stats: TrainStats) -> bool:
        """Returns whether training diverged in the finished epoch whose totals are `epoch_stats`."""

    def finish_chunk(self, stats: TrainStats) -> None:  # noqa: B027 - optional
        """Runs on a worker's thread after each chunk with a finite loss."""

    def finish_training(self) -> None:  # noqa: B027 - optional
        """Runs after the last epoch, before the model is saved."""

    def create_synchronizer(self) -> Synchronizer:
        return SingleProcessSynchronizer()

    def prepare_segment(self, queue: ChunkQueue[Any]) -> AbstractContextManager[object]:
        """The segment is trained inside the context, which may shorten `queue` and replace `model`."""
        return nullcontext()

    def create_executor(self) -> Executor:
        return ThreadPoolExecutor(self.thread_count, "rankvec")

    def train_epochs(
        self, on_progress: Callable[[Progress], object] = lambda progress: None, saver: Saver | None = None
    ) -> Parameters:
        """Trains from `self.position` to the end of the last epoch, and returns the model.

        Calls `on_progress` on this thread, a few times a second and after each epoch. Of several processes,
        only rank 0 passes a `saver`.
        """
        _EpochLoop(self, on_progress, saver).run_epochs()
        return self.model


class _EpochLoop:
    """If the run saves checkpoints, a termination signal ends the segment, and the model is then saved.

    One process defers signals only during segments and saves. Several defer them throughout, because rank 0
    must also save if another process receives the signal.
    """

    def __init__(
        self, trainer: Trainer, on_progress: Callable[[Progress], object], saver: Saver | None
    ) -> None:
        self._trainer, self._on_progress, self._saver = trainer, on_progress, saver
        self._communicator = trainer.dataset.communicator
        self._attached_model: Parameters | None = None
        self._signals = SignalDeferrer()
        self._defer_signals = self._signals.defer_signals if self._is_any(saver is not None) else nullcontext
        self._can_save_on_signal = True
        self._token_count = self._example_count = 0  # of this loop's finished segments, in all processes

    def run_epochs(self) -> None:
        trainer = self._trainer
        is_new_run = trainer.position == Position()
        with self._defer_signals() if self._communicator.process_count > 1 else nullcontext():
            try:
                while trainer.position.epoch < trainer.settings.iter:
                    self._deliver_deferred_signals()
                    with self._defer_signals():
                        self._train_segment()
                    is_epoch_done = trainer.position.stats.chunk_count == trainer.schedule.chunks_per_epoch
                    if is_epoch_done:
                        self._finish_epoch()
                    is_run_done = trainer.position.epoch == trainer.settings.iter
                    if is_run_done:
                        trainer.finish_training()
                    elif self._saver and self._saver.is_due(is_epoch_done):
                        self._check_and_save_model()
                self._check_and_save_model()
            except KeyboardInterrupt, SystemExit:
                if not self._signals.has_pending_signal:  # one is pending after a second Ctrl-C
                    self._save_on_signal()
                raise
            self._wait_for_all_processes()  # rank 0 may still be saving
        if is_new_run and not self._example_count:
            logger.warning("subsampling left no two words in a line, so nothing was learned; use -sample 0")

    def _train_segment(self) -> None:
        trainer, start = self._trainer, self._trainer.position
        queue = ChunkQueue(trainer.schedule, start)
        self._can_save_on_signal = False
        with trainer.prepare_segment(queue):
            if trainer.model is not self._attached_model:
                self._worker_pool = trainer.create_worker_pool()
                self._synchronizer = trainer.create_synchronizer()
                self._attached_model = trainer.model
            stats = self._train_chunks(queue)
        trainer.position = Position(start.epoch, stats)
        self._token_count += stats.token_count - start.stats.token_count
        self._example_count += stats.example_count - start.stats.example_count
        self._can_save_on_signal = True

    def _train_chunks(self, queue: ChunkQueue[Any]) -> TrainStats:
        """Returns the epoch's totals over all processes."""
        trainer = self._trainer

        def record_chunk(stats: TrainStats) -> None:
            if not math.isfinite(stats.loss):
                raise create_divergence_error(trainer.settings)
            trainer.finish_chunk(stats)
            queue.record_chunk(stats)

        self._synchronizer.start_segment(queue, self._is_stop_requested)
        with trainer.create_executor() as executor:
            try:
                futures = self._worker_pool.start_workers(executor, queue.take_chunks, record_chunk)
                for _ in self._synchronizer.monitor_workers(queue, futures):
                    estimated_tokens = queue.segment_stats.token_count * self._communicator.process_count
                    self._report_progress(queue.epoch_stats, self._token_count + estimated_tokens, False)
            except BaseException:
                queue.close()
                self._worker_pool.stop()
                raise
        return self._synchronizer.finish_segment(queue)

    def _is_stop_requested(self) -> bool:
        return self._signals.has_pending_signal or bool(self._saver and self._saver.is_due(False))

    def _finish_epoch(self) -> None:
        trainer = self._trainer
        if trainer.has_diverged(trainer.position.stats):
            raise create_divergence_error(trainer.settings)
        self._report_progress(trainer.position.stats, self._token_count, True)
        trainer.position = Position(trainer.position.epoch + 1)

    def _report_progress(self, epoch_stats: TrainStats, token_count: int, is_epoch_done: bool) -> None:
        settings, schedule = self._trainer.settings, self._trainer.schedule
        epoch, example_count = self._trainer.position.epoch, max(1, epoch_stats.example_count)
        fraction_done = schedule.get_fraction_done(epoch, epoch_stats.chunk_count)
        has_searches = settings.objective == "optrank"
        self._on_progress(
            Progress(
                epoch=epoch + 1,
                is_epoch_done=is_epoch_done,
                fraction_done=fraction_done,
                token_count=token_count,
                rate=schedule.get_rate(fraction_done),
                loss=epoch_stats.loss / example_count,
                trials=epoch_stats.trial_count / example_count / settings.negative if has_searches else None,
            )
        )

    def _check_and_save_model(self) -> None:
        if not self._trainer.model.has_valid_values(self._trainer.thread_count):
            raise create_divergence_error(self._trainer.settings)
        if self._saver:
            with self._defer_signals():  # an interrupted save would have to start again
                self._saver.save_checkpoint()

    def _save_on_signal(self) -> None:
        """Tries at most once after a segment, so that a second Ctrl-C does not restart the save."""
        can_save, self._can_save_on_signal = self._can_save_on_signal, False
        if self._saver and can_save and self._trainer.model.has_valid_values():
            self._saver.save_on_signal()

    def _deliver_deferred_signals(self) -> None:
        """If any process has a pending signal, saves in rank 0 and then delivers the signal."""
        if self._is_any(self._signals.has_pending_signal):
            self._save_on_signal()
            self._wait_for_all_processes()
            self._signals.deliver_signals()

    def _is_any(self, condition: bool) -> bool:
        """Returns whether `condition` is true in any process."""
        return bool(self._communicator.sum_arrays(np.array([condition], np.int32))[0])

    def _wait_for_all_processes(self) -> None:
        self._is_any(True)
