# The token cache stores a corpus as word ids, in fixed-size pages that can be decoded independently.
# A page ends at a line end unless that line exceeds MAX_SENTENCE. An id takes one to four bytes, and the
# two low bits of its first byte are the number of bytes that follow.

from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy


cdef enum:
    LINE_END = 0  # the id of </s>
    PAGE_BYTES = 8192
    PAGE_CAPACITY = 8184  # the rest is the header, and padding for a four-byte access to the last id
    MAX_SENTENCE = 1000  # words; a line of up to this length never spans two pages
    MAX_ID = (1 << 30) - 1


cdef struct Page:
    uint16_t used
    uint8_t data[PAGE_BYTES - 2]


cdef inline void append_id(Page* page, uint32_t word_id) noexcept nogil:
    cdef uint32_t extra = <int>(word_id >= 1 << 6) + <int>(word_id >= 1 << 14) + <int>(word_id >= 1 << 22)
    cdef uint32_t coded = word_id << 2 | extra
    memcpy(page.data + page.used, &coded, 4)
    page.used += extra + 1


cdef inline uint32_t read_next_id(const uint8_t** cursor) noexcept nogil:
    """Returns the id at `cursor`, and advances `cursor` past it."""
    cdef uint32_t coded
    memcpy(&coded, cursor[0], 4)
    cdef uint32_t extra = coded & 3
    cursor[0] += extra + 1
    return (coded & (<uint32_t>-1 >> (24 - 8 * extra))) >> 2
