"""The index of CBOW-a's sampler (our reconstruction): the words, sorted by each output coordinate."""

import math
import threading

import numpy as np
from numpy.typing import NDArray

from rankvec.training.parameters import Matrix, get_padded_size

STORED_MEAN_RANKS = 12  # one draw in 160,000 would exceed this multiple of the mean rank
COORDINATES_PER_BLOCK = 16


class SortedCoordinateIndex:
    """Stores only each coordinate's highest and lowest words. Threads read it while one thread sorts."""

    def __init__(self, word_count: int, size: int, power: float) -> None:
        candidate_count = word_count - 1  # </s> is never drawn
        self.mean_rank = max(min(power, 1e6) * candidate_count, 1e-3)
        length = min(candidate_count, math.ceil(STORED_MEAN_RANKS * self.mean_rank))
        self.stored_probability = -math.expm1(-length / self.mean_rank)  # of a rank below `length`
        self.extreme_words = np.ones((size, 2, length), np.int32)
        self.deviations = np.zeros(get_padded_size(size), np.float32)
        self._examples_per_sort = math.ceil(candidate_count * math.log(candidate_count))
        self._example_count = 0
        self._lock = threading.Lock()

    def record_examples(self, example_count: int, outputs: Matrix) -> None:
        """Sorts the words again after every V ln V examples, where V is the number of words."""
        with self._lock:
            self._example_count += example_count
            if self._example_count < self._examples_per_sort:
                return
            self._example_count %= self._examples_per_sort
        self.sort_words(outputs)

    def sort_words(self, outputs: Matrix) -> None:
        size = len(self.extreme_words)
        for first in range(0, size, COORDINATES_PER_BLOCK):
            block = slice(first, min(first + COORDINATES_PER_BLOCK, size))
            coordinates = np.ascontiguousarray(outputs[1:, block].copy().T)  # the copy fits in the cache
            self.extreme_words[block, 0] = self._find_lowest_words(-coordinates)
            self.extreme_words[block, 1] = self._find_lowest_words(coordinates)
            with np.errstate(all="ignore"):  # the trainer reports divergence
                self.deviations[block] = coordinates.std(axis=1)

    def _find_lowest_words(self, coordinates: Matrix) -> NDArray[np.intp]:
        length = self.extreme_words.shape[2]
        lowest = np.argpartition(coordinates, length - 1)[:, :length]
        order = np.argsort(np.take_along_axis(coordinates, lowest, 1))
        return 1 + np.take_along_axis(lowest, order, 1)
