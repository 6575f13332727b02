import numpy as np
from numpy.typing import NDArray

def dequantize_rows(
    values: NDArray[np.int8 | np.int16], scales: NDArray[np.float32], result: NDArray[np.float32]
) -> None: ...
