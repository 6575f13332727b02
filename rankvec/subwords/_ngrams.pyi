from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

def hash_ngrams(
    words: Iterable[str], min_length: int, max_length: int
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]: ...
