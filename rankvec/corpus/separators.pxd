# Word separators in UTF-8: NUL, and every character that Python's str.split() treats as whitespace.
# The text must end with a space and eight more readable bytes.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


cdef extern from *:
    int count_trailing_zeros "__builtin_ctzll"(uint64_t) nogil


cdef inline int get_separator_length(const uint8_t* text) noexcept nogil:
    """Returns the length in bytes of the separator at `text`, or zero if there is none."""
    cdef uint8_t first_byte = text[0]
    if first_byte <= 0x20:
        return first_byte >= 0x1C or 0x09 <= first_byte <= 0x0D or first_byte == 0
    if first_byte == 0xC2:
        return 2 if text[1] == 0x85 or text[1] == 0xA0 else 0
    if not 0xE1 <= first_byte <= 0xE3:
        return 0
    cdef int code = first_byte << 16 | text[1] << 8 | text[2]
    if 0xE28080 <= code <= 0xE2808A or code in (0xE19A80, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE38080):
        return 3
    return 0


cdef inline int get_gap_length(const uint8_t* text) noexcept nogil:
    """Like get_separator_length, but also skips a byte order mark, which concatenated files contain."""
    if text[0] == 0xEF and text[1] == 0xBB and text[2] == 0xBF:
        return 3
    return get_separator_length(text)


cdef inline const uint8_t* find_word_end(const uint8_t* text) noexcept nogil:
    cdef uint64_t packed_bytes, unprintable_mask = 0
    while not unprintable_mask:  # eight bytes at a time, up to the first that is not printable ASCII
        memcpy(&packed_bytes, text, 8)
        unprintable_mask = ((packed_bytes - 0x2121212121212121ULL) | packed_bytes) & 0x8080808080808080ULL
        text += count_trailing_zeros(unprintable_mask) >> 3 if unprintable_mask else 8
    while text[0] != c" " and not get_separator_length(text):
        text += 1
    return text
