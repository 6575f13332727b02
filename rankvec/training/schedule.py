"""The order of training: the chunks of each epoch, with their seeds and learning rates.

A chunk is the unit of work that a thread takes. It depends on the run's seed, the epoch and its index alone,
never on the thread.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

from rankvec.settings import TrainConfig

MAX_CHUNK_PAGES = 16
MIN_CHUNKS_PER_EPOCH = 64  # so that the learning rate decays smoothly on a small corpus
MIN_RATE_FRACTION = 1e-4  # of the initial learning rate


def derive_seed(*parts: object) -> int:
    """Returns a 64-bit hash of `repr(parts)`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


class Schedule[Chunk](ABC):
    """Divides each epoch into `chunks_per_epoch` chunks, over which the learning rate decays linearly."""

    def __init__(self, settings: TrainConfig, chunks_per_epoch: int) -> None:
        self.epoch_count = settings.iter
        self.start_rate = settings.alpha
        self.seed = settings.seed
        self.chunks_per_epoch = chunks_per_epoch

    @abstractmethod
    def get_chunk(self, epoch: int, index: int) -> Chunk: ...

    def get_fraction_done(self, epoch: int, chunk_count: int) -> float:
        """Returns the fraction of the run that is complete after `chunk_count` chunks of `epoch`."""
        return (epoch + chunk_count / self.chunks_per_epoch) / self.epoch_count

    def get_rate(self, fraction_done: float) -> float:
        return self.start_rate * max(MIN_RATE_FRACTION, 1 - fraction_done)


@dataclass(frozen=True)
class PageChunk:
    pages: list[int]  # indices in the token cache
    seed: int
    first_rate: float
    last_rate: float


def count_page_chunks(page_count: int, slot_count: int = 1) -> int:
    """Returns the number of chunks in an epoch: a multiple of `slot_count`, and at most `page_count`."""
    target_count = max(MIN_CHUNKS_PER_EPOCH, -(-page_count // MAX_CHUNK_PAGES))
    return min(-(-target_count // slot_count), page_count // slot_count) * slot_count


@lru_cache
def _derive_first_page(seed: int, epoch: int, page_count: int) -> int:
    return derive_seed(seed, "order", epoch) % page_count


class PageSchedule(Schedule[PageChunk]):
    """Visits each of `page_count` pages once in an epoch, in an order that depends on `seed`."""

    def __init__(self, settings: TrainConfig, chunks_per_epoch: int, page_count: int, seed: int) -> None:
        super().__init__(settings, chunks_per_epoch)
        self.page_count = page_count
        self.seed = seed
        self.max_chunk_pages = -(-page_count // chunks_per_epoch)
        # A stride coprime to `page_count` visits every page. One near the golden section also distributes
        # any range of consecutive visits evenly over the corpus.
        self._stride = round(page_count * 0.618)
        while math.gcd(self._stride, page_count) != 1:
            self._stride += 1

    def get_chunk(self, epoch: int, index: int) -> PageChunk:
        page_count, stride = self.page_count, self._stride
        start, end = (
            index * page_count // self.chunks_per_epoch,
            (index + 1) * page_count // self.chunks_per_epoch,
        )
        first_page = _derive_first_page(self.seed, epoch, page_count)
        return PageChunk(
            pages=[(first_page + offset * stride) % page_count for offset in range(start, end)],
            seed=derive_seed(self.seed, "chunk", epoch, index),
            first_rate=self.get_rate((epoch + start / self.page_count) / self.epoch_count),
            last_rate=self.get_rate((epoch + end / self.page_count) / self.epoch_count),
        )
