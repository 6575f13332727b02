"""Measures how much more often a corpus repeats its word pairs than independent draws would."""

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus._pages import collect_successor_pairs
from rankvec.corpus.dataset import Dataset

SAMPLED_WORD_COUNT = 400
SAMPLED_TOKEN_COUNT = 200_000
MIN_SAMPLED_WORD_COUNT = 8
MAX_UNMERGED_BATCHES = 256


def measure_overdispersion(dataset: Dataset) -> float:
    """Returns the expected number of distinct successors of a word, divided by the observed number.

    The result is little above 1 for text, and 10 to 100 for walks over a graph, which cross each edge many
    times. It is estimated from a sample of the words.
    """
    communicator, row_of_id = dataset.communicator, dataset.row_of_id
    sampled_rows = _sample_rows(dataset.occurrences)
    is_sampled_row = np.zeros(len(dataset.occurrences), np.uint8)
    is_sampled_row[sampled_rows] = True
    is_sampled = is_sampled_row.take(row_of_id)

    def scan_pages(pages: bytes) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns each sampled row's pair count, and the distinct pairs as index << 32 | successor row."""
        id_pairs = collect_successor_pairs(pages, is_sampled)
        rows, successors = row_of_id[id_pairs >> 32], row_of_id[id_pairs & 0xFFFFFFFF]
        pairs = np.searchsorted(sampled_rows, rows) << 32 | successors
        pairs = pairs[(successors != 0) & (successors != rows)]
        return np.bincount(pairs >> 32, minlength=len(sampled_rows)), _find_distinct_values([pairs])

    pair_counts, pair_arrays = np.zeros(len(sampled_rows), np.int64), []
    with dataset.map_pages(scan_pages) as results:
        for batch_counts, pairs in results:
            pair_counts += batch_counts
            pair_arrays.append(pairs)
            if len(pair_arrays) == MAX_UNMERGED_BATCHES:
                pair_arrays = [_find_distinct_values(pair_arrays)]
    local_pairs = _find_distinct_values(pair_arrays)
    observed_count = len(_find_distinct_values([communicator.gather_arrays(local_pairs)]))
    expected_count = _compute_expected_pairs(communicator.sum_arrays(pair_counts), dataset.occurrences[1:])
    return max(1.0, expected_count / max(observed_count, 1))


def _find_distinct_values(arrays: list[NDArray[np.int64]]) -> NDArray[np.int64]:
    """Without counts, np.unique uses a hash table that is slower than its sort, and imports numpy.ma."""
    return np.unique_counts(np.concatenate(arrays)).values


def _sample_rows(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Returns ascending rows that are in neither the most nor the least frequent quarter of the words."""
    rows = 1 + np.flatnonzero(counts[1:])
    rows = rows[len(rows) // 4 : len(rows) - len(rows) // 4]
    stride = max(1, len(rows) // SAMPLED_WORD_COUNT, counts[rows].sum() // SAMPLED_TOKEN_COUNT)
    return rows[:: min(stride, max(1, len(rows) // MIN_SAMPLED_WORD_COUNT))]


def _compute_expected_pairs(draw_counts: NDArray[np.int64], counts: NDArray[np.int64]) -> float:
    """Returns the expected total of distinct words in samples of `draw_counts` draws, each by `counts`."""
    values, multiplicities = np.unique(counts, return_counts=True)
    frequencies = values / counts.sum()
    return sum(float((-np.expm1(-draws * frequencies) * multiplicities).sum()) for draws in draw_counts)
