import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[np.float32] | NDArray[np.int16]

def encode_deltas(rows: Rows, synchronized_rows: Rows, message: NDArray[np.uint16]) -> None: ...
def add_bfloat16(source: object, target: object, datatype: object = None) -> None: ...
def merge_deltas(
    rows: Rows,
    synchronized_rows: Rows,
    message: NDArray[np.uint16],
    summed_messages: NDArray[np.uint16],
    cumulative_rates: NDArray[np.float32],
    learning_rate: float,
    process_count: int,
) -> None: ...
