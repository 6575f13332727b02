"""The distributions of negatives, and the size of the pool: the draws that a block of examples shares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.settings import DEFAULT_POWER, MAX_POOLED_TRIALS, TrainConfig
from rankvec.training._tables import build_alias_table
from rankvec.training.rules.adaptive_sampler import SortedCoordinateIndex


@dataclass(frozen=True, eq=False)
class Sampler:
    """The tables from which kernels/search.pxd draws. `noise` is an alias table."""

    noise: NDArray[np.uint32]
    sorted_index: SortedCoordinateIndex | None = None

    def record_examples(self, example_count: int, outputs: NDArray[np.float32]) -> None:
        if self.sorted_index:
            self.sorted_index.record_examples(example_count, outputs)


def create_sampler(settings: TrainConfig, counts: NDArray[np.int64]) -> Sampler:
    if settings.objective == "adaptive":
        sorted_index = SortedCoordinateIndex(len(counts), settings.size, settings.power)
        return Sampler(build_alias_table(compute_noise_weights(counts, DEFAULT_POWER)), sorted_index)
    return Sampler(build_alias_table(compute_noise_weights(counts, settings.power)))


def get_shared_pool_size(settings: TrainConfig) -> int:
    """Returns the number of words drawn for each block, or 0 if each is drawn when a search needs it."""
    if settings.objective == "adaptive":
        return settings.negative
    if settings.pool is not None:
        return settings.pool
    trials = settings.max_trials
    return 0 if trials > MAX_POOLED_TRIALS else -(-settings.negative * trials // 4) * 4


def can_train_in_blocks(settings: TrainConfig) -> bool:
    """Returns whether examples can share their draws. If not, the model is updated after each example."""
    return not settings.negative or (settings.objective != "adaptive" and get_shared_pool_size(settings) > 0)


def compute_noise_weights(counts: NDArray[np.int64], power: float) -> NDArray[np.float64]:
    """Returns weights proportional to count^power. As in word2vec, that of </s> goes to the other words."""
    logs = np.log(np.maximum(counts, 1)) * np.clip(power, -1e6, 1e6)
    logs[counts == 0] = -np.inf
    weights: NDArray[np.float64] = np.exp(logs - logs.max())
    weights[1:] += weights[0] / np.count_nonzero(counts[1:]) * (counts[1:] > 0)
    weights[0] = 0
    return weights
