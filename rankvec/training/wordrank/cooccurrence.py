"""WordRank's weighted co-occurrence counts, computed within a memory limit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus._tokenizer import MAX_SENTENCE_LENGTH
from rankvec.corpus.dataset import Dataset
from rankvec.errors import RankvecError
from rankvec.training.wordrank._cooccurrence import InvertedIndex

CELL_BYTES = 8
TOKEN_BYTES = 12  # while counting: its vocabulary row and its entry in the inverted index
WORD_BYTES = 64  # the arrays with an entry for each word


@dataclass(frozen=True, eq=False)
class Cooccurrences:
    """The non-zero cells, row by row. The matrix is symmetric.

    A cell is a context and the cumulative weight r of its row so far, scaled to end at 2^32 - 1.
    """

    row_starts: NDArray[np.int64]  # and the end of the last row
    cells: NDArray[np.uint32]
    row_weights: NDArray[np.float64]  # the sum of r


def count_cooccurrences(dataset: Dataset, window: int, max_bytes: int) -> Cooccurrences:
    """Raises before it stores any row if the counts need more than `max_bytes` of memory."""
    word_count = len(dataset.occurrences)
    max_cell_bytes = max_bytes - TOKEN_BYTES * int(dataset.occurrences.sum()) - WORD_BYTES * word_count
    memory_error = RankvecError(
        f"the co-occurrence counts of {dataset.name} need more than the {max(0, max_bytes) / 1e9:.1f} GB of "
        "memory available for them; use less text, a lower -window or -max-vocab, or another -objective"
    )
    if max_cell_bytes < 0:
        raise memory_error
    try:
        inverted_index = InvertedIndex(
            dataset.occurrences, min(window or MAX_SENTENCE_LENGTH, MAX_SENTENCE_LENGTH)
        )
        for pages in dataset.token_cache.iterate_pages():
            inverted_index.add_pages(pages, dataset.row_of_id)
        row_starts = np.zeros(word_count + 1, np.int64)
        for word in range(1, word_count):
            row_starts[word + 1] = row_starts[word] + inverted_index.count_cells(word)
            if row_starts[word + 1] * CELL_BYTES > max_cell_bytes:
                raise memory_error
        cells = np.empty((row_starts[-1], 2), np.uint32)
    except MemoryError as error:
        raise memory_error from error
    row_weights = np.zeros(word_count)
    for word in range(1, word_count):
        row_weights[word] = inverted_index.write_row(word, cells[row_starts[word] : row_starts[word + 1]])
    return Cooccurrences(row_starts, cells, row_weights)
