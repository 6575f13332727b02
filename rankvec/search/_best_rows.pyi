import numpy as np
from numpy.typing import NDArray

def update_best_rows(
    products: NDArray[np.float32],
    scales: NDArray[np.float32],
    first_row: int,
    best_scores: NDArray[np.float32],
    best_rows: NDArray[np.int64],
) -> None: ...
