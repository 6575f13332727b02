import numpy as np
from numpy.typing import NDArray

def update_best_answers(
    cosines: NDArray[np.float32],
    candidates: NDArray[np.int64],
    questions: NDArray[np.int64],
    query_rows: NDArray[np.int64],
    best_scores: NDArray[np.float32],
    answers: NDArray[np.int64],
) -> None: ...
