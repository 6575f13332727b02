"""Fits n-gram vectors to trained word vectors, and mixes them into those. docs/methods.md has the method."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rankvec.blas import use_one_blas_thread
from rankvec.rows import compute_row_norms, compute_whitening, invert_norms, iterate_row_blocks
from rankvec.subwords._ngrams import hash_ngrams
from rankvec.subwords._sparse import add_row_sums
from rankvec.subwords.ridge import solve_ridge
from rankvec.subwords.table import SubwordTable, filter_row_starts, find_sorted
from rankvec.threads import map_in_threads, run_in_threads

type Matrix = NDArray[np.float32]

ALPHABETIC_LENGTHS, SYLLABIC_LENGTHS = (3, 6), (1, 3)
SCRIPT_SAMPLE_SIZE = 2000  # words
MAX_AUTOMATIC_BUCKETS = 2_000_000  # fastText's default
MAX_LOOKUP_BUCKETS = 10_000_000  # a lookup table is faster than a binary search, but takes 4 bytes a bucket
BUCKETS_PER_NGRAM = 16
PENALTY = 0.3
HALF_WEIGHT_COUNT = 100  # a word with this count has half the weight of a very frequent one
ASSUMED_MIN_COUNT = 5  # of the last word of a vector file
PASS_COUNT = 6
MIX_WEIGHT = 1.3
WHITENED_WORD_COUNT = 20_000  # the most frequent words give the covariance
WHITENING_RIDGE = 0.05  # of the mean variance; limits the gain of directions that have almost none


def fit_subwords(
    words: Sequence[str],
    matrix: Matrix,
    counts: NDArray[np.int64] | None,
    *,
    min_length: int | None,
    max_length: int | None,
    bucket_count: int | None,
    thread_count: int,
    is_fixed: NDArray[np.bool_] | None = None,
) -> SubwordTable:
    """Returns the table, and mixes it into the rows of `matrix` that lack `is_fixed`, keeping their lengths.

    `words` are in descending order of frequency. Without `counts`, they are assumed to follow Zipf's law.
    A length or `bucket_count` of None is chosen from the words.
    """
    min_length, max_length = choose_ngram_lengths(words, min_length, max_length)
    all_row_starts, hashes = hash_ngrams(words, min_length, max_length)
    distinct_hashes, occurrence_counts = np.unique(hashes, return_counts=True)
    known_hashes = distinct_hashes[occurrence_counts > 1]  # an n-gram of one word would only memorize it
    bucket_count = bucket_count or min(MAX_AUTOMATIC_BUCKETS, BUCKETS_PER_NGRAM * len(known_hashes) + 1)
    buckets, row_starts, columns = _index_buckets(all_row_starts, hashes, known_hashes, bucket_count)
    del hashes, distinct_hashes, occurrence_counts

    estimated_counts = ASSUMED_MIN_COUNT * len(words) / np.arange(1, len(words) + 1)
    weights = np.maximum(estimated_counts if counts is None else counts, 1)
    weights = (weights / (weights + HALF_WEIGHT_COUNT)).astype(np.float32)
    lengths = compute_row_norms(matrix)
    with use_one_blas_thread():
        table = solve_ridge(
            row_starts,
            columns,
            len(buckets),
            matrix,
            PENALTY / weights,
            pass_count=PASS_COUNT,
            thread_count=thread_count,
            target_scales=invert_norms(lengths[:, 0]),
        )
        # Without it, the n-grams would mostly amplify a few dominant directions, such as the part of speech.
        whitening = compute_whitening(
            matrix[:WHITENED_WORD_COUNT], weights[:WHITENED_WORD_COUNT], WHITENING_RIDGE
        )

        def whiten_block(block: slice) -> None:
            table[block] = table[block] @ whitening

        def mix_block(block: slice) -> tuple[float, float]:
            """Returns the summed lengths of the block's vectors and of its words' mean n-gram vectors."""
            sums = np.zeros(matrix[block].shape, np.float32)
            starts = row_starts[block.start : block.stop + 1]
            add_row_sums(starts, columns, table, sums)
            column_counts = np.diff(starts)[:, None].astype(np.float32)
            is_mixed = (column_counts > 0) & (lengths[block] > 0)
            ngram_counts = np.diff(all_row_starts[block.start : block.stop + 1])[:, None]
            totals = (
                lengths[block][is_mixed].sum(),
                (compute_row_norms(sums) / np.maximum(ngram_counts, 1)).sum(),
            )
            sums *= MIX_WEIGHT * lengths[block] * invert_norms(np.sqrt(column_counts))
            sums += matrix[block]
            sums *= lengths[block] * invert_norms(compute_row_norms(sums))
            np.copyto(
                matrix[block], sums, where=is_mixed if is_fixed is None else is_mixed & ~is_fixed[block, None]
            )
            return float(totals[0]), float(totals[1])

        run_in_threads(whiten_block, iterate_row_blocks(table), thread_count)
        block_totals = list(map_in_threads(mix_block, iterate_row_blocks(matrix), thread_count))
    word_length, mean_length = np.sum(block_totals, axis=0)
    if mean_length:
        table *= np.float32(word_length / mean_length)  # so that composed vectors are about as long as others
    return SubwordTable(min_length, max_length, bucket_count, buckets, table, known_hashes)


def choose_ngram_lengths(
    words: Sequence[str], min_length: int | None, max_length: int | None
) -> tuple[int, int]:
    """Completes the lengths. A Hangul, Han or kana character is a syllable, so those get shorter n-grams."""
    sample = "".join(words[:: max(1, len(words) // SCRIPT_SAMPLE_SIZE)])
    wide_count = sum(
        count for each, count in Counter(sample).items() if unicodedata.east_asian_width(each) == "W"
    )
    default_min, default_max = SYLLABIC_LENGTHS if 2 * wide_count > len(sample) else ALPHABETIC_LENGTHS
    min_length = min_length or min(default_min, max_length or default_min)
    return min_length, max_length or max(default_max, min_length)


def _index_buckets(
    row_starts: NDArray[np.int64],
    hashes: NDArray[np.uint32],
    known_hashes: NDArray[np.uint32],
    bucket_count: int,
) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int32]]:
    """Returns the buckets in use, and the sparse matrix of each word's indices among those."""
    buckets = np.unique(known_hashes % np.uint32(bucket_count), return_counts=True)[0]
    if bucket_count > MAX_LOOKUP_BUCKETS:
        columns = find_sorted(buckets, hashes % np.uint32(bucket_count))
    else:
        bucket_columns = np.full(bucket_count, -1, np.int32)
        bucket_columns[buckets] = np.arange(len(buckets))
        columns = bucket_columns[hashes % np.uint32(bucket_count)]
    return buckets, filter_row_starts(row_starts, columns >= 0), columns[columns >= 0]
