import numpy as np
from numpy.typing import NDArray

TILE_SIZE: int

def compute_squared_norms(
    row_starts: NDArray[np.int64], columns: NDArray[np.int32], column_count: int
) -> NDArray[np.float32]: ...
def run_dual_pass(
    row_starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    squared_norms: NDArray[np.float32],
    penalties: NDArray[np.float32],
    residuals: NDArray[np.float32],
    solution: NDArray[np.float32],
) -> None: ...
def add_row_sums(
    row_starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    vectors: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None: ...
