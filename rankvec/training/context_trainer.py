"""The objectives that predict a token from its context, in CBOW or skip-gram, with _kernels.pyx."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rankvec.corpus.dataset import Dataset
from rankvec.resources import get_usable_threads
from rankvec.settings import TrainConfig
from rankvec.training.blend import estimate_outputs
from rankvec.training.packing import RowPacker
from rankvec.training.parallel.chunk_queue import ChunkQueue
from rankvec.training.parallel.synchronizers import ReplicaSynchronizer, Synchronizer
from rankvec.training.parallel.worker_pools import (
    LockFreeWorkerPool,
    PageWorker,
    RepeatableWorkerPool,
    WorkerPool,
)
from rankvec.training.parameters import create_parameters
from rankvec.training.plan import create_plan
from rankvec.training.rules.optimizers import create_optimizer
from rankvec.training.rules.precision import PackingSchedule, choose_packed_unit
from rankvec.training.rules.warm_start import WarmStartState
from rankvec.training.schedule import PageChunk, PageSchedule, count_page_chunks, derive_seed
from rankvec.training.simd import load_kernels
from rankvec.training.state import TrainStats
from rankvec.training.trainer import Trainer

MAX_LOSS_RATIO = 5  # to an untrained model's loss; vectors become useless long before they overflow
MIN_LOSS_EXAMPLES = 100  # one overshooting batch, from which training recovers, can dominate fewer


class ContextTrainer(Trainer):
    schedule: PageSchedule

    def __init__(
        self, dataset: Dataset, settings: TrainConfig, warm_start: WarmStartState | None = None
    ) -> None:
        super().__init__(dataset, settings, warm_start)
        self._is_distributed = dataset.communicator.process_count > 1
        self.thread_count = min(self.get_max_thread_count(), dataset.token_cache.page_count)
        self.plan = create_plan(dataset, settings, self.thread_count, warm_start)
        self.slot_count, self.tree = self.plan.config.slot_count, self.plan.tree
        if settings.repeatable:
            self.thread_count = min(self.thread_count, self.slot_count)
        self.schedule = self._create_schedule()
        initial_limit = create_optimizer(settings).initial_range * (
            warm_start.vector_scale if warm_start else 1
        )
        self.model = create_parameters(
            len(dataset.vocabulary.words),
            settings,
            scratch_row_count=max(self.thread_count, self.slot_count) * self.plan.config.scratch_row_count,
            initial_limit=initial_limit / settings.size,
            seed=derive_seed(settings.seed, "start"),
            copy_count=2 if self._is_distributed else 1,  # the exchange keeps a copy of every row
        )
        # All processes must use one format. An update keeps the exact values of its untrained rows.
        is_supported = np.array([load_kernels().SUPPORTS_PACKED_ROWS], np.int32)
        can_pack = dataset.communicator.gather_arrays(is_supported).all() and not warm_start
        unit = choose_packed_unit(dataset, settings, self.plan) if can_pack else 0
        self._packer = RowPacker(self.model, unit, self.thread_count) if unit else None

    def get_max_thread_count(self) -> int:
        return get_usable_threads(self.settings.threads)

    def create_kernel_worker(self, observer: Callable[[bool, int, int], object] | None = None) -> Any:
        """The worker calls `observer` after it scores a block and before it writes the block's updates."""
        return load_kernels().Worker(self.plan, self.model, self.schedule.max_chunk_pages, observer)

    @contextmanager
    def prepare_segment(self, queue: ChunkQueue[Any]) -> Iterator[None]:
        model, chunk_count = self.model, queue.start.stats.chunk_count
        if self._packer:
            schedule = PackingSchedule(self._packer.packed_model.unit, queue.end_index, self.slot_count)
            if schedule.should_pack(model, chunk_count, self.thread_count):
                with self._packer.pack_rows():
                    self.model = self._packer.packed_model
                    yield
                    self.model = model
                return
            queue.end_index = schedule.find_next_check(chunk_count)
        yield

    def create_worker_pool(self) -> WorkerPool[PageChunk]:
        worker_count = max(self.slot_count, self.thread_count)
        workers = [
            PageWorker(self.create_kernel_worker(), self.dataset.token_cache) for _ in range(worker_count)
        ]
        if self.slot_count > 1:
            return RepeatableWorkerPool(workers, self.thread_count)
        return LockFreeWorkerPool(workers)

    def create_synchronizer(self) -> Synchronizer:
        if not self._is_distributed:
            return super().create_synchronizer()
        return ReplicaSynchronizer(
            self.dataset.communicator, self.model, self.plan, self.schedule, self.thread_count
        )

    def finish_chunk(self, stats: TrainStats) -> None:
        if self.plan.sampling and self.model.outputs is not None:
            self.plan.sampling.sampler.record_examples(stats.example_count, self.model.outputs)

    def finish_training(self) -> None:
        if self.warm_start and not self.warm_start.has_outputs and self.model.outputs is not None:
            inputs, outputs = (each[:, : self.model.size] for each in (self.model.inputs, self.model.outputs))
            estimate_outputs(inputs, outputs, self.dataset.occurrences, self.thread_count)

    def has_diverged(self, epoch_stats: TrainStats) -> bool:
        example_count = max(epoch_stats.example_count, MIN_LOSS_EXAMPLES)
        return epoch_stats.loss > MAX_LOSS_RATIO * self.plan.untrained_loss * example_count

    def _create_schedule(self) -> PageSchedule:
        """All processes get the same number of chunks, and different seeds."""
        communicator, page_count = self.dataset.communicator, self.dataset.token_cache.page_count
        chunk_counts = communicator.gather_arrays(np.array([count_page_chunks(page_count, self.slot_count)]))
        seed = self.settings.seed
        if self._is_distributed:
            seed = derive_seed(seed, "process", communicator.rank)
        return PageSchedule(self.settings, int(chunk_counts.max()), page_count, seed)
