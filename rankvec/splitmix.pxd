# SplitMix64 (Steele, Lea and Flood, 2014): any 64-bit number is a good seed.

from libc.stdint cimport uint64_t


cdef inline uint64_t draw_random_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31
