"""Loops over a sparse matrix of counts, whose row i has `columns[row_starts[i]:row_starts[i + 1]]`."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) nogil


cdef enum:
    TILE = 16  # the floats of a cache line
    PREFETCH_DISTANCE = 24

TILE_SIZE = TILE


def compute_squared_norms(const int64_t[::1] row_starts, const int32_t[::1] columns, Py_ssize_t column_count):
    """Returns each row's squared length divided by its number of entries: 1, unless a column repeats."""
    squared_norms = np.ones(row_starts.shape[0] - 1, np.float32)
    cdef float[::1] values = squared_norms
    cdef int32_t[::1] multiplicities = np.zeros(column_count, np.int32)
    cdef Py_ssize_t row
    cdef int64_t entry, total
    with nogil:
        for row in range(values.shape[0]):
            total = 0
            for entry in range(row_starts[row], row_starts[row + 1]):
                total += 2 * multiplicities[columns[entry]] + 1
                multiplicities[columns[entry]] += 1
            for entry in range(row_starts[row], row_starts[row + 1]):
                multiplicities[columns[entry]] = 0
            if total:
                values[row] = <double>total / (row_starts[row + 1] - row_starts[row])
    return squared_norms


def run_dual_pass(
    const int64_t[::1] row_starts,
    const int32_t[::1] columns,
    const float[::1] squared_norms,
    const float[::1] penalties,
    float[:, ::1] residuals,
    float[:, ::1] solution,
):
    """Does one pass of dual coordinate ascent for `solve_ridge`, on TILE_SIZE dimensions, from the last row.

    Each row's residual is its target less its penalty times its dual variable.
    """
    cdef Py_ssize_t row
    cdef int64_t entry
    cdef float totals[TILE]
    cdef float scale, change
    cdef float* values
    cdef int index
    with nogil:
        for row in range(penalties.shape[0] - 1, -1, -1):
            if row_starts[row] == row_starts[row + 1]:
                continue
            for index in range(TILE):
                totals[index] = 0
            for entry in range(row_starts[row + 1] - 1, row_starts[row] - 1, -1):
                prefetch(&solution[columns[max(entry - PREFETCH_DISTANCE, 0)], 0])
                values = &solution[columns[entry], 0]
                for index in range(TILE):
                    totals[index] += values[index]
            scale = 1 / sqrtf(row_starts[row + 1] - row_starts[row])
            change = 1 / (squared_norms[row] + penalties[row])
            values = &residuals[row, 0]
            for index in range(TILE):
                totals[index] = (values[index] - scale * totals[index]) * change
            change = penalties[row]
            for index in range(TILE):
                values[index] -= change * totals[index]
                totals[index] *= scale
            for entry in range(row_starts[row], row_starts[row + 1]):
                values = &solution[columns[entry], 0]
                for index in range(TILE):
                    values[index] += totals[index]


def add_row_sums(
    const int64_t[::1] row_starts, const int32_t[::1] columns, const float[:, ::1] vectors, float[:, ::1] sums
):
    """Adds the `vectors` of each row's columns to that row of `sums`."""
    cdef Py_ssize_t row, index, size = vectors.shape[1]
    cdef int64_t entry
    cdef const float* source
    cdef float* destination
    with nogil:
        for row in range(sums.shape[0]):
            destination = &sums[row, 0]
            for entry in range(row_starts[row], row_starts[row + 1]):
                source = &vectors[columns[entry], 0]
                for index in range(size):
                    destination[index] += source[index]
