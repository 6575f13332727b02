# Converts the random bits of rankvec/splitmix.pxd to indices and words.

from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef struct AliasEntry:
    uint32_t threshold  # a draw of this index returns it if 32 random bits are below `threshold`,
    uint32_t alias  # and otherwise returns `alias`


cdef inline uint32_t draw_index(uint64_t bits, uint32_t bound) noexcept nogil:
    """Returns a uniform integer below `bound`, from the high 32 of `bits`."""
    return (bits >> 32) * bound >> 32


cdef inline int32_t draw_word(uint64_t bits, const AliasEntry* table, uint32_t word_count) noexcept nogil:
    cdef uint32_t word = draw_index(bits, word_count)
    cdef uint32_t keep_mask = -<uint32_t>(<uint32_t>bits < table[word].threshold)  # a branch would mispredict
    return word & keep_mask | table[word].alias & ~keep_mask
