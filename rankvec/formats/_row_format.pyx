"""Formats rows of vectors for word2vec's files and the embedding projector's TSV."""

from cpython.bytearray cimport PyByteArray_Resize
from libc.math cimport fabs, floor, ilogb, isfinite, log10, signbit
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport abs
from libc.string cimport memcpy, strchr

from rankvec.formats._float_bits cimport copy_if_finite

from rankvec.errors import RankvecError

cdef enum:
    MAX_DECIMAL_BYTES = 48  # a sign, 39 digits, the point, 6 decimals and a space
    SCIENTIFIC_BYTES = 16  # a sign, nine digits, the point, e-00 and a tab
    MIN_POWER = -45  # of ten, in a float

cdef bytes digit_triples = "".join([f"{number:03}" for number in range(1000)]).encode()
cdef const char* DIGIT_TRIPLES = digit_triples
cdef double[85] NINE_DIGIT_SCALES = [10.0 ** (8 - power) for power in range(MIN_POWER, 40)]


cdef inline char* write_decimal(char* out, float value) noexcept nogil:
    """Writes `%f` and a space."""
    cdef double magnitude = fabs(value)
    cdef uint64_t millionths = 0
    cdef uint32_t decimals
    cdef double rounding_offset = 4503599627370496.0  # adding 2**52 rounds to an integer, ties to even
    out[0] = b"-"
    out += signbit(value) != 0
    if magnitude < 1e9:
        # The product is exact, since 24 + 14 bits fit a double, so this is the only rounding.
        millionths = <int64_t>((magnitude * 1e6 + rounding_offset) - rounding_offset)
        magnitude = millionths // 1000000
    if magnitude < 10:
        out[0] = 48 + <int>magnitude
        out += 1
    else:
        out += snprintf(out, MAX_DECIMAL_BYTES - 8, "%.0f", magnitude)
    decimals = millionths % 1000000
    out[0] = b"."
    memcpy(out + 1, DIGIT_TRIPLES + 3 * (decimals // 1000), 3)
    memcpy(out + 4, DIGIT_TRIPLES + 3 * (decimals % 1000), 3)
    out[7] = b" "
    return out + 8


cdef inline char* write_scientific(char* out, float value) noexcept nogil:
    """Writes nine digits, which restore any float, with an exponent and a tab."""
    cdef double magnitude = fabs(value)
    cdef int power = <int>floor(ilogb(magnitude) * log10(2)) if value else 0  # or one too low
    power += magnitude * NINE_DIGIT_SCALES[power - MIN_POWER] >= 999999999.5
    cdef uint32_t digits = <uint32_t>(magnitude * NINE_DIGIT_SCALES[power - MIN_POWER] + 0.5)
    out[0] = b"-"
    out += signbit(value) != 0
    memcpy(out + 1, DIGIT_TRIPLES + 3 * (digits // 1000000), 3)
    memcpy(out + 4, DIGIT_TRIPLES + 3 * (digits // 1000 % 1000), 3)
    memcpy(out + 7, DIGIT_TRIPLES + 3 * (digits % 1000), 3)
    out[0], out[1] = out[1], b"."
    out[10] = b"e"
    memcpy(out + 11, DIGIT_TRIPLES + 3 * abs(power), 3)
    out[11] = b"-" if power < 0 else b"+"
    out[14] = b"\t"
    return out + 15


def format_tsv(const float[:, ::1] matrix) -> bytes:
    """Formats the values without words, one row per line."""
    cdef bytearray buffer = bytearray(matrix.shape[0] * matrix.shape[1] * SCIENTIFIC_BYTES)
    cdef char* start = buffer
    cdef char* out = start
    cdef Py_ssize_t row, column
    with nogil:
        for row in range(matrix.shape[0]):
            for column in range(matrix.shape[1]):
                if not isfinite(matrix[row, column]):
                    with gil:
                        raise ValueError("a value is nan or inf")
                out = write_scientific(out, matrix[row, column])
            (out - 1)[0] = b"\n"
    return start[: out - start]


cdef bytes encode_word(str word):
    cdef bytes encoded = word.encode("utf-8", "surrogateescape")
    cdef char character
    cdef bint is_valid = len(encoded) > 0
    for character in encoded:
        is_valid &= character not in b" \t\r\n\0"
    if not is_valid:
        raise RankvecError(
            f"cannot write the word {word[:40]!r}: word2vec's formats do not allow a word that is empty "
            "or contains a space, tab, NUL or line break"
        )
    return encoded


def check_words(list words):
    for word in words:
        encode_word(word)


def format_rows(list words, const float[:, ::1] matrix, bint binary, bytearray buffer, bint trims_lines):
    """Writes the rows to the start of `buffer`, extending it if necessary. Returns their length in bytes.

    `trims_lines` omits the space after the last value of a row of text.
    """
    cdef Py_ssize_t size = matrix.shape[1], row, column, word_bytes
    cdef const float* values
    if len(words) != matrix.shape[0]:
        raise ValueError("there must be one word for each row")
    cdef bytes text = b" ".join([*[encode_word(each) for each in words], b""])
    cdef const char* word = text
    cdef Py_ssize_t max_value_bytes = 4 if binary else MAX_DECIMAL_BYTES
    cdef Py_ssize_t required_bytes = len(text) + len(words) * (size * max_value_bytes + 1)
    if required_bytes > len(buffer):
        PyByteArray_Resize(buffer, required_bytes)  # only the part that is written takes memory
    cdef char* start = buffer
    cdef char* out = start
    with nogil:
        for row in range(matrix.shape[0]):
            word_bytes = strchr(word, c" ") + 1 - word
            memcpy(out, word, word_bytes)
            word += word_bytes
            out += word_bytes
            values = &matrix[row, 0]
            if not copy_if_finite(out, <const char*>values, size):
                with gil:
                    raise RankvecError(
                        f"cannot write the vector of {words[row][:40]!r}: it contains nan or inf"
                    )
            if binary:
                out += 4 * size
            else:
                for column in range(size):
                    out = write_decimal(out, values[column])
                out -= trims_lines
            out[0] = b"\n"
            out += 1
    return out - start
