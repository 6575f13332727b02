"""Fits floret's table to word vectors.

floret has another hash function than fastText and no rows for words: a word's vector is the mean of the
rows that its strings hash to. So its table can only approximate given vectors.
"""

import logging
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankvec.formats.floret_file import FloretLayout, write_floret_file
from rankvec.resources import get_usable_cores
from rankvec.search.cosine import CosineSearch
from rankvec.subwords.ridge import solve_ridge
from rankvec.vectors import Vectors

logger = logging.getLogger(__name__)

_ROWS_PER_WORD = 5
_AUTOMATIC_ROW_RANGE = (1000, 2_000_000)
_DEFAULT_NGRAM_LENGTHS = (3, 6)
_HASH_COUNT = 1  # 2 doubles the time of the fit and of lookups, and does not reduce the error
# The ridge penalties of the first and the last word. A lower one fits that word more closely, but makes
# the vectors of unknown words noisier.
_PENALTY_RANGE = (0.002, 0.05)
_PASS_COUNT = 25
_SAMPLE_SIZE = 1000
_MIN_MEAN_COSINE = 0.9


def export_floret(stream: BinaryIO, vectors: Vectors, row_count: int | None) -> None:
    """Writes a table of `row_count` rows, with the n-gram lengths of `vectors.subwords` if it has any."""
    row_count = row_count or int(np.clip(_ROWS_PER_WORD * len(vectors), *_AUTOMATIC_ROW_RANGE))
    subwords = vectors.subwords
    lengths = _DEFAULT_NGRAM_LENGTHS if subwords is None else (subwords.min_length, subwords.max_length)
    layout = FloretLayout(row_count, *lengths, _HASH_COUNT)
    table = _fit_table(vectors, layout)
    if (cosine := _estimate_mean_cosine(vectors, layout, table)) < _MIN_MEAN_COSINE:
        message = (
            "with %d rows, floret's vectors have a mean cosine of only %.2f to the originals; raise -bucket"
        )
        logger.warning(message, row_count, cosine)
    write_floret_file(stream, layout, table, get_usable_cores())


def _fit_table(vectors: Vectors, layout: FloretLayout) -> NDArray[np.float32]:
    offsets, indices = layout.compute_row_indices(vectors.words)
    # The solver divides a sum of n rows by the square root of n, and spaCy by n.
    targets = vectors.matrix * np.sqrt(np.diff(offsets), dtype=np.float32)[:, None]
    penalties = np.linspace(*_PENALTY_RANGE, len(vectors), dtype=np.float32)
    return solve_ridge(
        offsets,
        indices,
        layout.row_count,
        targets,
        penalties,
        pass_count=_PASS_COUNT,
        thread_count=get_usable_cores(),
    )


def _estimate_mean_cosine(vectors: Vectors, layout: FloretLayout, table: NDArray[np.float32]) -> float:
    """Compares the table's vectors with the nonzero originals, for evenly spaced words."""
    sample = slice(None, None, 1 + len(vectors) // _SAMPLE_SIZE)
    offsets, indices = layout.compute_row_indices(vectors.words[sample])
    originals, sums = vectors.matrix[sample], np.add.reduceat(table[indices], offsets[:-1])
    rows = np.flatnonzero(originals.any(axis=1)).tolist()
    first, second = (CosineSearch(matrix).get_unit_rows(rows) for matrix in (originals, sums))
    return float(np.vecdot(first, second).mean()) if rows else 1.0
