"""Adjusts an n-gram table so that it composes the vectors of words that are removed from the vocabulary."""

import numpy as np
from numpy.typing import NDArray

from rankvec.rows import iterate_row_blocks
from rankvec.subwords._ngrams import hash_ngrams
from rankvec.subwords.ridge import solve_ridge
from rankvec.subwords.table import SubwordTable, filter_row_starts, find_sorted

PENALTY = 1.0  # a lower one fits the dropped words more closely, but worsens the vectors of misspellings
PASS_COUNT = 6


def fit_dropped_words(
    table: SubwordTable, words: list[str], matrix: NDArray[np.float32], thread_count: int
) -> SubwordTable:
    """Returns a copy of `table` with the smallest change that makes it compose about `matrix` for `words`.

    The n-grams of a word without any known n-gram are added to the table.
    """
    residuals, is_composed = np.empty(matrix.shape, np.float32), np.empty(len(words), np.bool_)
    for block in iterate_row_blocks(matrix):
        is_composed[block] = table.compose_vectors(words[block])[1]
        residuals[block] = matrix[block] - table.compute_means(words[block])[0]
    row_starts, hashes = hash_ngrams(words, table.min_length, table.max_length)
    ngram_counts, bucket_count = np.diff(row_starts), np.uint32(table.bucket_count)
    new_hashes = hashes[np.repeat(~is_composed, ngram_counts)]
    buckets = np.union1d(table.buckets, new_hashes % bucket_count)
    columns = find_sorted(buckets, hashes % bucket_count)
    row_starts = filter_row_starts(row_starts, columns >= 0)
    # The solver divides a sum by the square root of its number of terms, and the table by `ngram_counts`.
    scales = ngram_counts / np.sqrt(np.maximum(np.diff(row_starts), 1))
    ngram_matrix = solve_ridge(
        row_starts,
        columns[columns >= 0],
        len(buckets),
        residuals,
        np.full(len(words), PENALTY, np.float32),
        pass_count=PASS_COUNT,
        thread_count=thread_count,
        target_scales=scales.astype(np.float32),
    )
    for block in iterate_row_blocks(table.matrix):
        ngram_matrix[np.searchsorted(buckets, table.buckets[block])] += table.matrix[block]
    known_hashes = np.union1d(table.known_hashes, new_hashes)
    return SubwordTable(
        table.min_length, table.max_length, table.bucket_count, buckets, ngram_matrix, known_hashes
    )
