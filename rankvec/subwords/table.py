"""The vectors of character n-grams, from which any word's vector can be composed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.subwords._ngrams import hash_ngrams
from rankvec.subwords._sparse import add_row_sums

_UNENCODABLE = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # the surrogates that escape no byte


@dataclass(frozen=True, eq=False, repr=False)
class SubwordTable:
    """An n-gram's bucket is its hash modulo `bucket_count`, as in fastText. Unlisted buckets are zero."""

    min_length: int  # in characters
    max_length: int
    bucket_count: int
    buckets: NDArray[np.uint32]  # ascending
    matrix: NDArray[np.float32]  # a row for each of `buckets`
    known_hashes: NDArray[np.uint32]  # ascending; other n-grams reach a row only by collision

    def compose_vectors(self, words: Iterable[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Returns the mean of each word's n-gram vectors, and whether it has a known n-gram or stays zero."""
        words = ["</s>" if _UNENCODABLE.search(word) else word for word in words]  # </s> has no n-grams
        row_starts, hashes = hash_ngrams(words, self.min_length, self.max_length)
        is_known = find_sorted(self.known_hashes, hashes) >= 0
        is_composed = np.diff(filter_row_starts(row_starts, is_known)) > 0
        means = self._average_ngrams(row_starts, hashes)
        means[~is_composed] = 0
        return means, is_composed

    def compute_means(self, words: Iterable[str]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Returns the mean of each word's n-gram vectors, known or not, and the number of its n-grams."""
        row_starts, hashes = hash_ngrams(words, self.min_length, self.max_length)
        return self._average_ngrams(row_starts, hashes), np.diff(row_starts)

    def _average_ngrams(
        self, row_starts: NDArray[np.int64], hashes: NDArray[np.uint32]
    ) -> NDArray[np.float32]:
        rows = find_sorted(self.buckets, hashes % np.uint32(self.bucket_count))
        sums = np.zeros((len(row_starts) - 1, self.matrix.shape[1]), np.float32)
        add_row_sums(filter_row_starts(row_starts, rows >= 0), rows[rows >= 0], self.matrix, sums)
        sums /= np.maximum(np.diff(row_starts), 1).astype(np.float32)[:, None]
        return sums


def collect_hashes(words: Iterable[str], min_length: int, max_length: int) -> NDArray[np.uint32]:
    """Returns the distinct hashes of the n-grams of `words`, in ascending order."""
    return np.unique(hash_ngrams(words, min_length, max_length)[1], return_counts=True)[0]


def filter_row_starts(row_starts: NDArray[np.int64], is_kept: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Returns the row starts of a sparse matrix after removing the entries without `is_kept`."""
    return np.cumulative_sum(is_kept, dtype=np.int64, include_initial=True)[row_starts]


def find_sorted(sorted_values: NDArray[np.uint32], values: NDArray[np.uint32]) -> NDArray[np.int32]:
    """Returns the index of each of `values` in `sorted_values`, or -1."""
    if not len(sorted_values):
        return np.full(len(values), -1, np.int32)
    indices = np.minimum(np.searchsorted(sorted_values, values), len(sorted_values) - 1)
    return np.where(sorted_values[indices] == values, indices, -1).astype(np.int32)
