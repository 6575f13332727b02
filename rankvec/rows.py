"""Operations on the rows of a matrix: blocks that keep temporary arrays in cache, norms and whitening."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

VALUES_PER_BLOCK = 1 << 17


class _HasShape(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


def iterate_row_blocks(matrix: _HasShape) -> Iterator[slice]:
    """Yields consecutive slices that cover the rows of `matrix`."""
    row_count, block_size = matrix.shape[0], get_rows_per_block(matrix)
    return (slice(start, min(start + block_size, row_count)) for start in range(0, row_count, block_size))


def get_rows_per_block(matrix: _HasShape) -> int:
    return max(256, VALUES_PER_BLOCK // matrix.shape[1])


def compute_row_norms(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns the Euclidean norm of each row, as a column."""
    norms: NDArray[np.float32] = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return norms


def invert_norms(norms: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns the reciprocals of `norms`, and 0 for a norm of 0."""
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def normalize_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns `rows` scaled to length 1. A row of zeros is unchanged."""
    return rows * invert_norms(compute_row_norms(rows))


def compute_whitening(
    rows: NDArray[np.float32], weights: NDArray[np.float32], ridge: float
) -> NDArray[np.float32]:
    """Returns the symmetric map that gives the weighted directions of `rows` equal variance on every axis.

    `ridge`, a fraction of the mean variance, limits the gain of axes that have almost none.
    """
    covariance = np.zeros((rows.shape[1],) * 2)
    for block in iterate_row_blocks(rows):
        weighted = rows[block] * (
            np.sqrt(weights[block, None]) * invert_norms(compute_row_norms(rows[block]))
        )
        covariance += weighted.T @ weighted
    variances, directions = np.linalg.eigh(covariance)
    gains = (variances / (variances.mean() or 1) + ridge) ** -0.5
    return np.asarray((directions * gains) @ directions.T, np.float32)
