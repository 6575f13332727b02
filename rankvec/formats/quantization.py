"""Matrices of float16 or int8 values with a float32 scale for each row, which multiplies its values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.formats._dequantize import dequantize_rows
from rankvec.formats.array_archive import RowSource
from rankvec.rows import iterate_row_blocks

MAX_INT8 = 127
FLOAT16_EXPONENT = 14  # a row's largest value is scaled to just below 2 ** 14; float16 overflows at 2 ** 16
MIN_SCALE = np.finfo(np.float32).smallest_subnormal


@dataclass(frozen=True, eq=False)
class QuantizedMatrix:
    """A RowSource that converts only the selected rows to float32."""

    values: RowSource
    scales: RowSource
    row_count: int | None = None  # omits the later rows

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape if self.row_count is None else (self.row_count, self.values.shape[1])

    def __getitem__(self, rows: int | list[int] | slice) -> NDArray[np.float32]:
        if isinstance(rows, slice):
            rows = slice(*rows.indices(self.shape[0])[:2])
        values = self.values[rows]
        result = np.empty(values.shape, np.float32)
        bits = np.ascontiguousarray(values).view(f"i{values.itemsize}")
        dequantize_rows(np.atleast_2d(bits), np.atleast_1d(self.scales[rows]), np.atleast_2d(result))
        return result


def quantize_matrix(matrix: RowSource, precision: str) -> tuple[NDArray[Any], NDArray[np.float32]]:
    """Returns the values and the scales of `matrix`. `precision` is "float16" or "int8"."""
    values, scales = np.empty(matrix.shape, precision), np.empty(matrix.shape[0], np.float32)
    for block in iterate_row_blocks(matrix):
        rows = matrix[block]
        magnitudes = np.abs(rows).max(axis=1)
        if not np.isfinite(magnitudes).all():
            raise RankvecError(f"cannot convert a vector that contains nan or inf to {precision}")
        if precision == "int8":
            scales[block] = np.maximum(magnitudes / MAX_INT8, MIN_SCALE)
            values[block] = np.rint(rows / scales[block, None]).clip(-MAX_INT8, MAX_INT8)
        else:  # a power of two adds no rounding error
            powers = np.ldexp(np.float32(1), np.frexp(magnitudes)[1] - FLOAT16_EXPONENT)
            scales[block] = np.maximum(powers, MIN_SCALE)
            values[block] = rows / scales[block, None]
    return values, scales
