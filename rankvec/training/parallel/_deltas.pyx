"""Encodes the changes of rows for an exchange between processes, and merges their sums.

A message has a row's deltas and then their squared norm, in bfloat16: the upper half of a float32. The part
of a delta that rounding drops stays in its row, and so is part of the next delta. The deltas of packed rows
are in their units; see training/packing.py.
"""

from libc.math cimport copysignf, exp
from libc.stdint cimport int16_t, uint16_t, uint32_t
from libc.string cimport memcpy


ctypedef fused Value:
    float
    int16_t

cdef enum:
    LANE_COUNT = 16  # independent partial sums, which the compiler vectorizes

cdef double CONVERGENCE_SCALE = 10  # the cumulative rate that moves a row 1 - 1/e of the way to its optimum
cdef double MAX_OVERSHOOT = 1.5  # at 2 or more, a row would oscillate and diverge


cdef inline float decode_bfloat16(uint16_t code) noexcept nogil:
    cdef uint32_t bits = <uint32_t>code << 16
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline uint16_t encode_bfloat16(float value) noexcept nogil:
    """Rounds to the nearest value, and ties to even."""
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    return (bits + 0x7FFFU + (bits >> 16 & 1)) >> 16


cdef inline void add_delta(Value* value, float delta) noexcept nogil:
    """Rounds the delta of a packed value to the nearest integer, and saturates."""
    cdef int total
    if Value is float:
        value[0] += delta
    else:
        total = value[0] + <int>(delta + copysignf(0.5, delta))
        value[0] = max(-32768, min(total, 32767))


cdef inline float compute_squared_norm(const uint16_t* codes, Py_ssize_t size) noexcept nogil:
    cdef float lanes[LANE_COUNT]
    cdef float total = 0
    cdef Py_ssize_t lane, group, column
    for lane in range(LANE_COUNT):
        lanes[lane] = 0
    for group in range(size // LANE_COUNT):
        for lane in range(LANE_COUNT):
            column = group * LANE_COUNT + lane
            lanes[lane] += decode_bfloat16(codes[column]) * decode_bfloat16(codes[column])
    for column in range(size - size % LANE_COUNT, size):
        total += decode_bfloat16(codes[column]) * decode_bfloat16(codes[column])
    for lane in range(LANE_COUNT // 2):
        total += lanes[lane] + lanes[lane + LANE_COUNT // 2]
    return total


cdef inline double compute_merge_factor(double cumulative_rate, int process_count) noexcept nogil:
    """Returns how far all updates in sequence would move a row, divided by its summed deltas."""
    cdef double rate = max(cumulative_rate, 1e-6) / CONVERGENCE_SCALE
    return (1 - exp(-rate)) / (process_count * (1 - exp(-rate / process_count)))


cdef inline double compute_overshoot_limit(const uint16_t* sums, Py_ssize_t size) noexcept nogil:
    """Returns the largest merge factor of a row, which is lower the more its deltas are correlated.

    In a few directions a row converges much sooner than its cumulative rate predicts, and all processes move
    it equally. The squared norm of the sum then exceeds the summed squared norms, by up to the process count.
    """
    return MAX_OVERSHOOT * decode_bfloat16(sums[size]) / max(compute_squared_norm(sums, size), 1e-30)


def encode_deltas(const Value[:, ::1] rows, const Value[:, ::1] synchronized_rows, uint16_t[:, ::1] message):
    """`rows` may have more columns than `synchronized_rows`, which are padding. `message` has one more."""
    cdef Py_ssize_t row, column, size = synchronized_rows.shape[1]
    cdef const Value* values
    cdef const Value* synchronized
    cdef uint16_t* codes
    with nogil:
        for row in range(rows.shape[0]):
            values, synchronized, codes = &rows[row, 0], &synchronized_rows[row, 0], &message[row, 0]
            for column in range(size):
                codes[column] = encode_bfloat16(values[column] - synchronized[column])
            codes[size] = encode_bfloat16(compute_squared_norm(codes, size))


def add_bfloat16(const unsigned char[::1] source, unsigned char[::1] target, datatype=None):
    """Adds `source` to `target`. This is the signature of an MPI reduction, which passes bytes."""
    cdef const uint16_t* terms = <const uint16_t*>&source[0]
    cdef uint16_t* sums = <uint16_t*>&target[0]
    cdef Py_ssize_t index, count = target.shape[0] // 2
    with nogil:
        for index in range(count):
            sums[index] = encode_bfloat16(decode_bfloat16(sums[index]) + decode_bfloat16(terms[index]))


def merge_deltas(
    Value[:, ::1] rows,
    Value[:, ::1] synchronized_rows,
    const uint16_t[:, ::1] message,
    const uint16_t[:, ::1] summed_messages,
    const float[::1] cumulative_rates,
    float learning_rate,
    int process_count,
):
    """Adds the scaled sums to both matrices. `rows` has the deltas of `message` already, and later ones."""
    cdef Py_ssize_t row, column, size = synchronized_rows.shape[1]
    cdef float factor, delta
    cdef Value* values
    cdef Value* synchronized
    cdef const uint16_t* codes
    cdef const uint16_t* sums
    with nogil:
        for row in range(rows.shape[0]):
            values, synchronized = &rows[row, 0], &synchronized_rows[row, 0]
            codes, sums = &message[row, 0], &summed_messages[row, 0]
            factor = min(
                compute_merge_factor(cumulative_rates[row] * learning_rate, process_count),
                compute_overshoot_limit(sums, size),
            )
            for column in range(size):
                delta = factor * decode_bfloat16(sums[column])
                add_delta(synchronized + column, delta)
                add_delta(values + column, delta - decode_bfloat16(codes[column]))
