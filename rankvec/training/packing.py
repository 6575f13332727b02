"""Packs the model's rows as 16-bit multiples of a unit during a segment, which speeds up training.

Packed rows are contiguous at the start of their matrix's memory, so packing needs no more of it. Unpacking
is exact. kernels/row_format.pxd describes how the kernels use both formats.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rankvec.rows import iterate_row_blocks
from rankvec.threads import run_in_threads
from rankvec.training._tables import CACHE_LINE_FLOATS
from rankvec.training.parameters import Matrix, Parameters


class RowPacker:
    def __init__(self, model: Parameters, unit: float, thread_count: int) -> None:
        self._model, self._thread_count = model, thread_count
        self._stride = -(-model.size // (2 * CACHE_LINE_FLOATS)) * CACHE_LINE_FLOATS
        views = {name: self._view_packed_rows(matrix) for name, matrix in model.get_matrices().items()}
        self.packed_model = replace(model, unit=unit, **views)  # type: ignore[arg-type]

    @contextmanager
    def pack_rows(self) -> Iterator[None]:
        """`packed_model` is valid inside the context, and the model after it, unless an error ends it."""
        for matrix in self._model.get_matrices().values():
            for blocks in self._list_rounds(matrix):
                run_in_threads(partial(self._pack_block, matrix), blocks, self._thread_count)
        yield
        for matrix in self._model.get_matrices().values():
            for blocks in reversed(self._list_rounds(matrix)):
                run_in_threads(partial(self._unpack_block, matrix), blocks, self._thread_count)

    def _view_packed_rows(self, matrix: Matrix) -> Matrix:
        return matrix.reshape(-1)[: len(matrix) * self._stride].reshape(-1, self._stride)

    def _view_integers(self, matrix: Matrix, block: slice) -> NDArray[np.int16]:
        return self._view_packed_rows(matrix)[block].view(np.int16)

    def _list_rounds(self, matrix: Matrix) -> list[list[slice]]:
        """Groups the blocks so that a round's packed rows overwrite only the floats of earlier rounds.

        A round of one block may also overwrite its own.
        """
        rounds: list[list[slice]] = []
        for block in iterate_row_blocks(matrix):
            if not rounds or block.stop * self._stride > rounds[-1][0].start * matrix.shape[1]:
                rounds.append([])
            rounds[-1].append(block)
        return rounds

    def _pack_block(self, matrix: Matrix, block: slice) -> None:
        multiples = matrix[block] * np.float32(1 / self.packed_model.unit)
        integers, stride = self._view_integers(matrix, block), matrix.shape[1]
        np.rint(multiples, out=integers[:, :stride], casting="unsafe")
        integers[:, stride:] = 0
        # An initial vector can be below the unit, and if it is never trained it must still have a direction.
        is_zero = ~integers.view(np.int64).any(axis=1)
        integers[is_zero, :stride] = np.sign(multiples[is_zero])

    def _unpack_block(self, matrix: Matrix, block: slice) -> None:
        integers = self._view_integers(matrix, block)[:, : matrix.shape[1]]
        np.multiply(integers, np.float32(self.packed_model.unit), out=matrix[block])
