"""Writes the two TSV files that TensorBoard's embedding projector loads."""

from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankvec.display import escape_unprintable
from rankvec.formats._row_format import format_tsv
from rankvec.rows import iterate_row_blocks
from rankvec.threads import map_in_threads


def write_projector_files(
    value_stream: BinaryIO,
    label_stream: BinaryIO,
    words: list[str],
    matrix: NDArray[np.float32],
    thread_count: int = 1,
) -> None:
    """Writes one row per line, without headers: the projector expects none above a single label column."""
    blocks = (matrix[block] for block in iterate_row_blocks(matrix))
    for lines in map_in_threads(format_tsv, blocks, thread_count):
        value_stream.write(lines)
    label_stream.writelines(f"{_format_label(word)}\n".encode() for word in words)


def _format_label(word: str) -> str:
    """Escapes a word of whitespace, because the projector skips a line that JavaScript's trim() empties."""
    label = escape_unprintable(word)
    is_blank = not label.replace("\ufeff", "").strip()
    return "".join(f"\\x{byte:02x}" for byte in label.encode()) if is_blank else label
