"""Converts scaled int8 and float16 rows to float32 in one vectorised pass."""

from libc.stdint cimport int8_t, int16_t, uint32_t
from libc.string cimport memcpy

ctypedef fused Bits:
    int8_t
    int16_t  # the bits of a float16


cdef inline float decode_float16(int16_t bits) noexcept nogil:
    """Moves a finite value's fields to their float32 positions, and corrects the exponent's bias by 2^112."""
    cdef uint32_t wide_bits = <uint32_t>bits << 13 & 0x8FFFE000U
    cdef float value
    memcpy(&value, &wide_bits, 4)
    return value * <float>5.192296858534828e33


def dequantize_rows(const Bits[:, ::1] values, const float[::1] scales, float[:, ::1] result):
    cdef Py_ssize_t row, column, size = values.shape[1]
    cdef const Bits* source
    cdef float* destination
    cdef float scale
    with nogil:
        for row in range(values.shape[0]):
            source, destination, scale = &values[row, 0], &result[row, 0], scales[row]
            for column in range(size):
                if Bits is int8_t:
                    destination[column] = source[column] * scale
                else:
                    destination[column] = decode_float16(source[column]) * scale
