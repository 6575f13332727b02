import numpy as np
from numpy.typing import NDArray

def index_lines(text: bytes) -> tuple[list[str], NDArray[np.int32], NDArray[np.int64]]: ...
