"""Writes word2vec's binary and text vector files, and GloVe's text."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from rankvec.formats._row_format import format_rows
from rankvec.rows import iterate_row_blocks
from rankvec.threads import map_in_threads
lazy from rankvec.formats.array_archive import RowSource


def write_vectors(
    stream: BinaryIO, words: list[str], matrix: RowSource, binary: bool, thread_count: int = 1
) -> None:
    """Writes the header and every row. The matrix may be a strided view: it is never copied whole."""
    write_header(stream, matrix.shape)
    write_rows(stream, words, matrix, binary, thread_count)


def write_header(stream: BinaryIO, shape: tuple[int, ...]) -> None:
    stream.write(b"%d %d\n" % shape)


def write_rows(
    stream: BinaryIO, words: list[str], matrix: RowSource, binary: bool, thread_count: int = 1
) -> None:
    for data in _format_blocks(words, matrix, binary, thread_count):
        stream.write(data)


def write_glove_rows(stream: BinaryIO, words: list[str], matrix: RowSource, thread_count: int = 1) -> None:
    """Omits word2vec's trailing spaces, because readers of GloVe's files often split at single spaces."""
    for data in _format_blocks(words, matrix, False, thread_count, trims_lines=True):
        stream.write(data)


def _format_blocks(
    words: list[str], matrix: RowSource, binary: bool, thread_count: int, trims_lines: bool = False
) -> Iterator[memoryview]:
    """Each view is valid until the next one is requested."""
    idle_buffers: list[bytearray] = []  # reused, since new buffers would fault in every page

    def format_block(task: tuple[slice, bytearray]) -> tuple[bytearray, int]:
        block, buffer = task
        values = np.ascontiguousarray(matrix[block], dtype=np.float32)
        return buffer, format_rows(words[block], values, binary, buffer, trims_lines)

    tasks = (
        (block, idle_buffers.pop() if idle_buffers else bytearray()) for block in iterate_row_blocks(matrix)
    )
    for buffer, length in map_in_threads(format_block, tasks, thread_count):
        with memoryview(buffer)[:length] as view:
            yield view
        idle_buffers.append(buffer)
