"""Converts between word vectors with a subword table and the rows of fastText's input matrix.

fastText's vector for a word with k n-grams is the mean of k + 1 rows: the word's own and its n-grams'.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import override

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.formats.fasttext_file import FastTextContent
from rankvec.rows import iterate_row_blocks
from rankvec.subwords.table import SubwordTable, collect_hashes


class _MappedTable(SubwordTable):
    """A table with a row for every bucket, in a memory map that may be misaligned for compiled code."""

    @override
    def compose_vectors(self, words: Iterable[str]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The file does not mark unused buckets, but in an exported table they are zero."""
        means, is_composed = super().compose_vectors(words)
        return means, is_composed & means.any(axis=1)

    @override
    def _average_ngrams(
        self, row_starts: NDArray[np.int64], hashes: NDArray[np.uint32]
    ) -> NDArray[np.float32]:
        buckets = np.unique_counts(hashes % np.uint32(self.bucket_count)).values
        aligned_table = replace(self, buckets=buckets, matrix=self.matrix[buckets])
        return SubwordTable._average_ngrams(aligned_table, row_starts, hashes)


def compute_vectors(
    content: FastTextContent, name: str, limit: int | None
) -> tuple[list[str], NDArray[np.float32], SubwordTable | None]:
    """Returns the first `limit` words of the file `name`, their vectors, and the table of all n-grams."""
    words, matrix = content.words[:limit], content.word_rows[:limit].copy()
    min_length, max_length, bucket_count = content.ngrams
    table = None
    if bucket_count:
        # The buckets of all other n-grams contain their random initial values.
        known_hashes = collect_hashes(content.words, min_length, max_length)
        buckets = np.arange(bucket_count, dtype=np.uint32)
        table = _MappedTable(min_length, max_length, bucket_count, buckets, content.bucket_rows, known_hashes)
    for block in iterate_row_blocks(matrix):
        if table is not None:
            means, ngram_counts = table.compute_means(words[block])
            with np.errstate(invalid="ignore", over="ignore"):  # reported below
                matrix[block] = means + (matrix[block] - means) / (ngram_counts[:, None] + 1)
        if not (is_finite := np.isfinite(matrix[block]).all(axis=1)).all():
            raise RankvecError(
                f"{name}: the vector of {words[block][is_finite.argmin()][:40]!r} has nan or inf"
            )
    return words, matrix, table


def iterate_input_blocks(
    words: list[str], matrix: NDArray[np.float32], table: SubwordTable | None
) -> Iterator[NDArray[np.float32]]:
    """Yields the input matrix from which fastText computes `matrix`, and the vectors `table` composes."""
    for block in iterate_row_blocks(matrix):
        rows = matrix[block]
        if table is not None:
            means, ngram_counts = table.compute_means(words[block])
            rows = rows + (rows - means) * ngram_counts[:, None].astype(np.float32)
        yield rows
    if table is not None:
        zero_rows = np.broadcast_to(np.float32(0), (table.bucket_count, matrix.shape[1]))
        for block in iterate_row_blocks(zero_rows):
            start, stop = np.searchsorted(table.buckets, np.array([block.start, block.stop], np.uint32))
            rows = zero_rows[block].copy()
            rows[table.buckets[start:stop] - block.start] = table.matrix[start:stop]
            yield rows
