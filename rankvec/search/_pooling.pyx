"""The loops of document embedding. Each row's result depends on that row alone, to the last bit."""

from libc.math cimport logf, sqrt
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef enum:
    GROUP_SIZE = 4
    LEAD_BONUS = 2  # added to the weight 1 of a document's first word
    HALF_BONUS_OFFSET = 20  # tokens


cdef inline float get_occurrence_weight(Py_ssize_t count, Py_ssize_t first_offset) noexcept nogil:
    """Repetitions add less and less, and documents tend to name their subject early."""
    cdef float weight = 1 + <float>(LEAD_BONUS * HALF_BONUS_OFFSET) / (HALF_BONUS_OFFSET + first_offset)
    return weight if count == 1 else weight * (1 + logf(count))


cdef inline void add_group(
    float* total, const float** rows, const float* weights, Py_ssize_t size
) noexcept nogil:
    """Adds GROUP_SIZE rows in one pass, so that their cache misses overlap."""
    cdef const float* a = rows[0]
    cdef const float* b = rows[1]
    cdef const float* c = rows[2]
    cdef const float* d = rows[3]
    cdef float p = weights[0], q = weights[1], r = weights[2], s = weights[3]
    cdef Py_ssize_t column
    for column in range(size):
        total[column] += (p * a[column] + q * b[column]) + (r * c[column] + s * d[column])


def add_weighted_vectors(
    const int32_t[::1] tokens,
    const int64_t[::1] starts,
    const int64_t[::1] word_rows,
    const float[::1] word_weights,
    const float[:, ::1] matrix,
    const float[:, ::1] composed,
    float[:, ::1] sums,
):
    """Adds the weighted vectors of the words `tokens[starts[i]:starts[i + 1]]` to `sums[i]`.

    A word's row r is `matrix[r]`, or `composed[~r]` if it is negative. A word with the weight 0 needs no row,
    and does not count towards the offsets of the others.
    """
    cdef int64_t[::1] counts = np.zeros(word_rows.shape[0], np.int64)
    cdef Py_ssize_t document, position, word, count, row, slot, used_count, offset, size = sums.shape[1]
    cdef const float* rows[GROUP_SIZE]
    cdef float weights[GROUP_SIZE]
    with nogil:
        for document in range(sums.shape[0]):
            for position in range(starts[document], starts[document + 1]):
                counts[tokens[position]] += 1
            used_count = offset = 0
            for position in range(starts[document], starts[document + 1]):
                word = tokens[position]
                count, row = counts[word], word_rows[word]
                counts[word] = 0
                if count and word_weights[word]:
                    rows[used_count] = &matrix[row, 0] if row >= 0 else &composed[~row, 0]
                    weights[used_count] = word_weights[word] * get_occurrence_weight(count, offset)
                    used_count = (used_count + 1) % GROUP_SIZE
                    if not used_count:
                        add_group(&sums[document, 0], rows, weights, size)
                offset += word_weights[word] != 0
            if used_count:
                for slot in range(used_count, GROUP_SIZE):
                    rows[slot], weights[slot] = rows[0], 0
                add_group(&sums[document, 0], rows, weights, size)


ctypedef fused Real:
    float
    double


cdef inline double invert_norm(const Real* row, Py_ssize_t size) noexcept nogil:
    """Returns 0 for a row of zeros. Four partial sums hide the latency of addition."""
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t group, column
    for group in range(size // 4):
        for column in range(4):
            sums[column] += <double>row[4 * group + column] * row[4 * group + column]
    for column in range(size - size % 4, size):
        sums[0] += <double>row[column] * row[column]
    cdef double total = sums[0] + sums[1] + sums[2] + sums[3]
    return 1 / sqrt(total) if total else 0


def scale_to_integers(const float[:, ::1] rows, double length):
    """Returns `rows` scaled to `length`, which is below 2^31, and truncated to integers."""
    result = np.empty((rows.shape[0], rows.shape[1]))
    cdef double[:, ::1] view = result
    cdef Py_ssize_t row, column
    cdef double scale
    with nogil:
        for row in range(rows.shape[0]):
            scale = length * invert_norm(&rows[row, 0], rows.shape[1])
            for column in range(rows.shape[1]):
                view[row, column] = <int32_t>(rows[row, column] * scale)
    return result


def normalize_rows(const double[:, ::1] rows, float[:, ::1] result):
    cdef Py_ssize_t row, column
    cdef double scale
    with nogil:
        for row in range(rows.shape[0]):
            scale = invert_norm(&rows[row, 0], rows.shape[1])
            for column in range(rows.shape[1]):
                result[row, column] = rows[row, column] * scale + 0.0  # the addition makes −0 positive
