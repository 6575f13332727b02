from libc.stdint cimport uint32_t
from libc.string cimport memcpy


cdef inline bint copy_if_finite(char* target, const char* source, Py_ssize_t count) noexcept nogil:
    """Copies `count` float32 values at any alignment. Returns False if one is nan or inf."""
    cdef uint32_t bits, carries = 0
    cdef Py_ssize_t index
    for index in range(count):
        memcpy(&bits, source + 4 * index, 4)
        memcpy(target + 4 * index, &bits, 4)
        carries |= (bits & 0x7F800000U) + 0x00800000U  # only an exponent of all ones reaches the top bit
    return not carries >> 31
