"""Exact nearest-neighbour search by cosine, in blocks, without a normalised copy of the matrix."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import SettingError
from rankvec.rows import get_rows_per_block, iterate_row_blocks
from rankvec.search._best_rows import update_best_rows
lazy from rankvec.formats.array_archive import RowSource

NO_ROW = -1
type Term = int | NDArray[np.float32]  # of a query: a row index, or a vector that is not in the matrix
_QUERIES_PER_BLOCK = 1024
_SCORES_PER_BLOCK = 1 << 21


def check_top(top: int) -> None:
    if top < 0:
        raise SettingError(f"top must be 0 or more, not {top}")


def _compute_inverse_norms(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns the reciprocal of each row's Euclidean norm, or NaN for a row of zeros."""
    with np.errstate(all="ignore"):
        squares = (matrix[:, None, :] @ matrix[:, :, None]).ravel().astype(np.float64)
        # The square of a finite float32 value can overflow or underflow, so such rows use float64.
        extreme = np.flatnonzero((squares < 1e-30) | np.isinf(squares))
        for start in range(0, len(extreme), _QUERIES_PER_BLOCK):
            rows = extreme[start : start + _QUERIES_PER_BLOCK]
            squares[rows] = np.square(matrix[rows], dtype=np.float64).sum(axis=1)
        inverses: NDArray[np.float32] = (1 / np.sqrt(squares)).astype(np.float32)
    inverses[np.isinf(inverses)] = np.nan
    return inverses


def _select_rows(terms: Iterable[Term]) -> list[int]:
    return [term for term in terms if not isinstance(term, np.ndarray)]


class CosineSearch:
    """Ranks a matrix's rows against queries. Rows of zeros are omitted, and a tie favours the lower index.

    A `matrix` that is not an array creates its rows on each access, so it is read in small blocks.
    """

    def __init__(self, matrix: RowSource) -> None:
        self._matrix = matrix
        if isinstance(matrix, np.ndarray):
            self._matrix = np.asarray(matrix, dtype=np.float32)
            self._max_block_size = _SCORES_PER_BLOCK
            self._inverse_norms = _compute_inverse_norms(self._matrix)
        else:
            self._max_block_size = get_rows_per_block(matrix)
            norms = [_compute_inverse_norms(matrix[block]) for block in iterate_row_blocks(matrix)]
            self._inverse_norms = np.concatenate(norms)

    def get_unit_rows(self, rows: Sequence[int]) -> NDArray[np.float32]:
        """Returns these `rows` scaled to length 1. A row of zeros is unchanged."""
        indices = slice(rows.start, rows.stop) if isinstance(rows, range) and rows.step == 1 else list(rows)
        scales = np.fmax(self._inverse_norms[indices], 0)  # fmax maps NaN to 0
        unit_rows: NDArray[np.float32] = self._matrix[indices] * scales[:, None]
        return unit_rows

    def get_unit_vectors(self, terms: Sequence[Term]) -> NDArray[np.float32]:
        """Returns the vectors of `terms`, scaled as in `get_unit_rows`."""
        rows = _select_rows(terms)
        if len(rows) == len(terms):
            return self.get_unit_rows(rows)
        vectors = np.stack([term if isinstance(term, np.ndarray) else self._matrix[term] for term in terms])
        return CosineSearch(vectors).get_unit_rows(range(len(terms)))

    def find_best_rows(
        self, queries: NDArray[np.float32], top: int, excluded: Sequence[Sequence[int]] = ()
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Returns each query's `top` rows, best first, and their cosines. `NO_ROW` pads a shorter result.

        `excluded[i]` lists the rows to omit from the result of query i. A query of zeros has no results.
        """
        queries = np.asarray(queries, dtype=np.float32)
        rows = np.full((len(queries), min(top, self._matrix.shape[0])), NO_ROW, dtype=np.int64)
        cosines = np.full(rows.shape, -np.inf, dtype=np.float32)
        if rows.size:
            for start in range(0, len(queries), _QUERIES_PER_BLOCK):
                block = slice(start, start + _QUERIES_PER_BLOCK)
                self._scan_matrix(queries[block], excluded[block], rows[block], cosines[block])
        order = np.lexsort((rows, -cosines))
        return np.take_along_axis(rows, order, 1), np.take_along_axis(cosines, order, 1).clip(-1, 1)

    def find_nearest(
        self,
        sums: Iterable[tuple[Sequence[Term], Sequence[Term]]],
        top: int,
        excluded_rows: Sequence[int] = (),
    ) -> Iterator[list[tuple[int, float]]]:
        """Yields the (row, cosine) pairs nearest to each sum of unit vectors: (terms to add, to subtract).

        The terms of a sum and `excluded_rows` are omitted. Memory does not grow with the number of `sums`.
        """
        remaining = iter(sums)
        block_size = min(_QUERIES_PER_BLOCK, max(1, _SCORES_PER_BLOCK // max(top, 1)))
        while block := list(islice(remaining, block_size)):
            queries = np.stack(
                [
                    self.get_unit_vectors(added).sum(0) - self.get_unit_vectors(subtracted).sum(0)
                    for added, subtracted in block
                ]
            )
            excluded = [_select_rows([*added, *subtracted, *excluded_rows]) for added, subtracted in block]
            for rows, cosines in zip(*self.find_best_rows(queries, top, excluded), strict=True):
                is_result = rows != NO_ROW
                yield list(zip(rows[is_result].tolist(), cosines[is_result].tolist(), strict=True))

    def _scan_matrix(
        self,
        queries: NDArray[np.float32],
        excluded: Sequence[Sequence[int]],
        rows: NDArray[np.int64],
        cosines: NDArray[np.float32],
    ) -> None:
        unit_queries = queries * _compute_inverse_norms(queries)[:, None]
        pairs = [(query, row) for query, indices in enumerate(excluded) for row in indices]
        excluded_queries, excluded_rows = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        block_size = min(self._max_block_size, _SCORES_PER_BLOCK // len(unit_queries))
        for start in range(0, self._matrix.shape[0], block_size):
            with np.errstate(all="ignore"):
                products = unit_queries @ self._matrix[start : start + block_size].T
            in_block = (excluded_rows >= start) & (excluded_rows < start + block_size)
            products[excluded_queries[in_block], excluded_rows[in_block] - start] = np.nan
            update_best_rows(products, self._inverse_norms[start : start + block_size], start, cosines, rows)
