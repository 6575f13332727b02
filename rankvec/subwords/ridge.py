"""Ridge regression on a sparse matrix of counts, by dual coordinate ascent."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from rankvec.subwords._sparse import TILE_SIZE, compute_squared_norms, run_dual_pass


def solve_ridge(
    row_starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    column_count: int,
    targets: NDArray[np.float32],
    penalties: NDArray[np.float32],
    *,
    pass_count: int,
    thread_count: int,
    target_scales: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    """Returns G, with a vector for each column, that minimises |G|² + Σ |target − prediction|² / penalty.

    Row i has `columns[row_starts[i]:row_starts[i + 1]]`. Its prediction is the sum of their vectors, divided
    by the square root of their number. `target_scales` multiply the rows of `targets`.

    Each pass ends with the first rows, so those fit best before convergence. The dimensions are independent
    problems, so each thread solves one tile of them at a time, and `thread_count` does not affect the result.
    """
    solution = np.empty((column_count, targets.shape[1]), np.float32)
    columns, penalties = np.asarray(columns, np.int32), np.asarray(penalties, np.float32)
    squared_norms = compute_squared_norms(row_starts, columns, column_count)

    def solve_tile(start: int) -> None:
        tile_targets = targets[:, start : start + TILE_SIZE]
        width = tile_targets.shape[1]
        residuals, tile = _allocate_tile(len(targets)), _allocate_tile(column_count)
        residuals[:, :width] = tile_targets
        if target_scales is not None:
            residuals *= target_scales[:, None]
        for _ in range(pass_count):
            run_dual_pass(row_starts, columns, squared_norms, penalties, residuals, tile)
        solution[:, start : start + width] = tile[:, :width]

    with ThreadPoolExecutor(thread_count) as executor:
        for _ in executor.map(solve_tile, range(0, targets.shape[1], TILE_SIZE)):
            pass
    return solution


def _allocate_tile(row_count: int) -> NDArray[np.float32]:
    """Returns zeros whose rows each occupy one cache line."""
    values = np.zeros((row_count + 1) * TILE_SIZE, np.float32)
    offset = -values.ctypes.data // values.itemsize % TILE_SIZE
    return values[offset : offset + row_count * TILE_SIZE].reshape(row_count, TILE_SIZE)
