import numpy as np
from numpy.typing import NDArray

MAX_WORD_BYTES: int

class RowError(Exception):
    offset: int

def parse_text_rows(data: memoryview, words: list[str], matrix: NDArray[np.float32]) -> int: ...
def parse_binary_rows(
    data: memoryview, words: list[str], matrix: NDArray[np.float32], is_at_eof: bool
) -> int: ...
def count_line_breaks(data: memoryview, follows_carriage_return: bool) -> int: ...
