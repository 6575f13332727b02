"""The chunks and workers of WordRank (Ji et al., EMNLP 2016). docs/methods.md gives its formulas."""

import math
from dataclasses import dataclass
from typing import Any

from rankvec.corpus.dataset import Dataset
from rankvec.resources import get_usable_memory, get_usable_threads
from rankvec.settings import TrainConfig, create_config
from rankvec.training.parallel.worker_pools import LockFreeWorkerPool, WorkerPool
from rankvec.training.parameters import create_parameters
from rankvec.training.schedule import MIN_CHUNKS_PER_EPOCH, Schedule, derive_seed
from rankvec.training.simd import load_kernels
from rankvec.training.state import TrainStats
from rankvec.training.trainer import Trainer
from rankvec.training.wordrank.cooccurrence import count_cooccurrences
from rankvec.training.wordrank.plan import create_wordrank_plan

DRAWS_PER_WEIGHT = 100  # in an epoch, a cell of weight r is drawn about this many times r
INITIAL_NORM = 0.5  # of a word vector
MAX_CHUNK_VALUES = 1 << 26  # cells times dimensions; a thread can stop only between chunks
MAX_EXCESS_LOSS = 1  # in bits above an untrained model's loss


@dataclass(frozen=True)
class BlockChunk:
    block_count: int
    cell_count: int
    token_count: int  # the chunk's nominal part of the corpus, for progress reports
    seed: int
    rate: float


class BlockSchedule(Schedule[BlockChunk]):
    """Divides `draw_count` draws of cells into chunks of equally many blocks."""

    def __init__(
        self, settings: TrainConfig, draw_count: float, cells_per_block: int, token_count: int
    ) -> None:
        blocks_per_epoch = draw_count / cells_per_block
        max_block_count = MAX_CHUNK_VALUES / cells_per_block / settings.size
        self._block_count = math.ceil(min(blocks_per_epoch / MIN_CHUNKS_PER_EPOCH, max_block_count))
        self._cell_count = self._block_count * cells_per_block
        self._token_count = token_count
        super().__init__(settings, max(MIN_CHUNKS_PER_EPOCH, round(blocks_per_epoch / self._block_count)))

    def get_chunk(self, epoch: int, index: int) -> BlockChunk:
        start, end = (bound * self._token_count // self.chunks_per_epoch for bound in (index, index + 1))
        return BlockChunk(
            block_count=self._block_count,
            cell_count=self._cell_count,
            token_count=end - start,
            seed=derive_seed(self.seed, "chunk", epoch, index),
            rate=self.get_rate(self.get_fraction_done(epoch, index)),
        )


class BlockWorker:
    """Passes chunks to `kernel`, which is a `Worker` of this package's _kernels.pyx."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def train_chunk(self, chunk: BlockChunk) -> TrainStats:
        mean_loss = self._kernel.train_blocks(chunk.block_count, chunk.seed, chunk.rate)
        return TrainStats(1, chunk.token_count, chunk.cell_count, loss=mean_loss * chunk.cell_count)

    def stop(self) -> None:
        """Does nothing, because MAX_CHUNK_VALUES keeps a chunk short."""


class WordRankTrainer(Trainer):
    def __init__(self, dataset: Dataset, settings: TrainConfig) -> None:
        super().__init__(dataset, settings)
        usable_bytes = get_usable_memory()
        self.thread_count = get_usable_threads(settings.threads)
        self.model = create_parameters(
            len(dataset.vocabulary.words),
            create_config(size=settings.size),  # input and output vectors, regardless of -negative and -hs
            scratch_row_count=0,
            initial_limit=INITIAL_NORM * math.sqrt(3 / settings.size),
            seed=derive_seed(settings.seed, "start"),
        )
        counts = count_cooccurrences(dataset, settings.window, usable_bytes - 2 * self.model.inputs.nbytes)
        self._plan = create_wordrank_plan(counts, *settings.rank_constants)
        self._kernels = load_kernels("rankvec.training.wordrank")
        self.schedule = BlockSchedule(
            settings,
            DRAWS_PER_WEIGHT * float(counts.row_weights.sum()),
            self._kernels.CELLS_PER_BLOCK,
            int(dataset.occurrences.sum()),
        )

    def create_worker_pool(self) -> WorkerPool[BlockChunk]:
        return LockFreeWorkerPool(
            [BlockWorker(self._kernels.Worker(self._plan, self.model)) for _ in range(self.thread_count)]
        )

    def has_diverged(self, epoch_stats: TrainStats) -> bool:
        untrained_loss = math.log2((len(self.model.inputs) + self._plan.rho) / self._plan.phi)
        mean_loss = epoch_stats.loss / epoch_stats.example_count
        return mean_loss > untrained_loss + MAX_EXCESS_LOSS or not self.model.has_valid_values()
