"""Writes a float32 matrix in NumPy's `.npy` format, in blocks, and its words as lines."""

from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from rankvec.errors import RankvecError
from rankvec.rows import iterate_row_blocks
lazy from rankvec.formats.array_archive import RowSource

NUMPY_SUFFIX = ".npy"


def write_numpy_header(stream: BinaryIO, shape: tuple[int, ...]) -> None:
    npy.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})


def write_numpy_rows(stream: BinaryIO, matrix: RowSource) -> None:
    for block in iterate_row_blocks(matrix):
        stream.write(np.ascontiguousarray(matrix[block], "<f4").data.cast("B"))


def write_word_lines(stream: BinaryIO, words: list[str]) -> None:
    for word in words:
        if "\n" in word or "\r" in word:
            raise RankvecError(f"cannot write the word {word[:40]!r} as one line: it contains a line break")
    stream.write("".join(f"{word}\n" for word in words).encode(errors="surrogateescape"))
