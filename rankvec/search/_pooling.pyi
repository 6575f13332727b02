import numpy as np
from numpy.typing import NDArray

def add_weighted_vectors(
    tokens: NDArray[np.int32],
    starts: NDArray[np.int64],
    word_rows: NDArray[np.int64],
    word_weights: NDArray[np.float32],
    matrix: NDArray[np.float32],
    composed: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None: ...
def scale_to_integers(rows: NDArray[np.float32], length: float) -> NDArray[np.float64]: ...
def normalize_rows(rows: NDArray[np.float64], result: NDArray[np.float32]) -> None: ...
