"""Parses the rows of vector files.

Each parser appends to `words` and fills the matching rows of `matrix`, until the matrix is full or `data`
contains no further complete row. It returns the number of bytes consumed. A blank word is appended as "".
"""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport NAN, fabs, isfinite
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcpy

from rankvec.formats._float_bits cimport copy_if_finite

cdef enum:
    MAX_EXACT_DIGITS = 19  # in a uint64
    MAX_EXACT_POWER = 22  # of ten, in a double
    LOOKAHEAD_BYTES = 256  # after a binary row, for a word that contains spaces

cdef double POWERS_OF_TEN[MAX_EXACT_POWER + 1]
POWERS_OF_TEN = [float(10**power) for power in range(<object>MAX_EXACT_POWER + 1)]
cdef double SIGNS[2]
SIGNS = [1.0, -1.0]

MAX_WORD_BYTES = 1 << 20
cdef Py_ssize_t max_word_bytes = MAX_WORD_BYTES


class RowError(Exception):
    """An invalid row, which starts at `offset` in the parser's `data`."""

    def __init__(self, message, offset):
        super().__init__(message)
        self.offset = offset


cdef inline bint is_line_break(char character) noexcept:
    return character == b"\n" or character == b"\r"


cdef inline bint is_blank(char character) noexcept:
    return character == b" " or character == b"\t"


cdef inline bint is_digit(char character) noexcept:
    return b"0" <= character <= b"9"


cdef inline const char* skip_blanks(const char* cursor) noexcept:
    while is_blank(cursor[0]):
        cursor += 1
    return cursor


cdef inline const char* skip_field(const char* cursor) noexcept:
    while not is_blank(cursor[0]) and not is_line_break(cursor[0]):
        cursor += 1
    return cursor


cdef str quote_text(bytes text):
    return repr(text[:40].decode(errors="replace") + "..." * (len(text) > 40))


cdef str decode_word(const char* start, const char* stop, Py_ssize_t offset):
    if stop - start > max_word_bytes:
        raise RowError("a word is longer than 1 MiB", offset)
    if stop == start or (is_blank(start[0]) and not start[:stop - start].strip(b" \t")):
        return ""
    return PyUnicode_DecodeUTF8(start, stop - start, "surrogateescape")


cdef inline const char* accumulate_digits(const char* cursor, uint64_t* number) noexcept:
    cdef uint64_t total = number[0]
    while is_digit(cursor[0]):
        total = total * 10 + (cursor[0] - 48)
        cursor += 1
    number[0] = total
    return cursor


cdef inline const char* parse_number_fast(const char* cursor, double* value) noexcept:
    """Returns the end of the field, or NULL unless it is a decimal within the MAX_EXACT limits."""
    cdef bint is_negative = cursor[0] == b"-", is_exponent_negative
    cdef uint64_t mantissa = 0, exponent = 0
    cdef Py_ssize_t digit_count, power = 0
    cdef const char* start = cursor + is_negative
    cursor = accumulate_digits(start, &mantissa)
    digit_count = cursor - start
    if cursor[0] == b".":
        start = cursor + 1
        cursor = accumulate_digits(start, &mantissa)
        power = start - cursor
        digit_count -= power
    if cursor[0] == b"e" or cursor[0] == b"E":
        is_exponent_negative = cursor[1] == b"-"
        start = cursor + 1 + (is_exponent_negative or cursor[1] == b"+")
        cursor = accumulate_digits(start, &exponent)
        if not 0 < cursor - start <= 3:
            return NULL
        power += -<Py_ssize_t>exponent if is_exponent_negative else <Py_ssize_t>exponent
    if not (0 < digit_count <= MAX_EXACT_DIGITS and -MAX_EXACT_POWER <= power <= 0):
        return NULL
    value[0] = SIGNS[is_negative] * (mantissa / POWERS_OF_TEN[-power])
    return cursor if is_blank(cursor[0]) or is_line_break(cursor[0]) else NULL


cdef double parse_number_slow(bytes field) except? -1:
    """Returns nan if `field` is not a number."""
    try:
        return float(field.replace(b"_", b"?"))  # float() reads 1_0 as 10
    except ValueError:
        return NAN


cdef const char* parse_values(const char* cursor, float* row, Py_ssize_t size) except? NULL:
    """Returns the end of the line, or NULL unless the rest of the line is exactly `size` finite values."""
    cdef const char* stop
    cdef double value = 0
    cdef Py_ssize_t column
    for column in range(size):
        cursor = skip_blanks(cursor)
        stop = parse_number_fast(cursor, &value)
        if stop == NULL:
            stop = skip_field(cursor)
            value = parse_number_slow(cursor[:stop - cursor])
            if not isfinite(<float>value):
                return NULL
        row[column] = <float>value
        cursor = stop
    cursor = skip_blanks(cursor)
    return cursor if is_line_break(cursor[0]) else NULL


cdef Py_ssize_t find_word_end(bytes line, Py_ssize_t size) except -2:
    """Returns the end of a word that is empty or contains spaces, or -1 if the row is ambiguous."""
    cdef list fields = line.rsplit(None, size)
    if len(fields) <= size:
        return 0 if is_blank(line[0]) else -1
    cdef bytes word = fields[0]
    if b"\t" in word.lstrip():
        return -1
    if line[len(word)] == b"\t":
        return len(word)
    # A last number may be a surplus value, and several numbers may be the values of a concatenated row.
    cdef list is_number = [isfinite(parse_number_slow(part.replace(b",", b"."))) for part in word.split()[1:]]
    return -1 if any(is_number[len(is_number) - 1:]) or sum(is_number) >= min(2, size) else len(word)


cdef str describe_invalid_row(bytes line, Py_ssize_t size):
    word, *fields = line.split() or [b""]
    for field in fields[max(0, len(fields) - size):]:
        if not isfinite(<float>parse_number_slow(field)):
            is_number = field.lower().lstrip(b"+-") == b"nan" or parse_number_slow(field) ** 2 > 0
            expected = "a finite 32-bit number" if is_number else "a number"
            return f"the value {quote_text(field)} of {quote_text(word)} is not {expected}"
    count = len(fields)
    advice = "; if the word contains a number, end it with a tab" if count > size else ""
    return f"{quote_text(word)} has {count} value{'s' * (count != 1)}, not {size}{advice}"


def parse_text_rows(const unsigned char[::1] data, list words, float[:, ::1] matrix):
    """Parses lines of a word and its values, separated by spaces or tabs. Skips blank lines."""
    cdef const char* start = <const char*>&data[0]
    cdef const char* end = start + data.shape[0]
    cdef const char* cursor = start
    cdef const char* line_start
    cdef const char* word_start
    cdef const char* word_end
    cdef Py_ssize_t size = matrix.shape[1], word_end_index
    cdef float* row
    # Every scan stops at a line break, so none needs a bounds check if the last byte is one.
    while end > start and not is_line_break((end - 1)[0]):
        end -= 1
    while cursor < end and len(words) < matrix.shape[0]:
        line_start = cursor
        word_start = skip_blanks(cursor)
        if is_line_break(word_start[0]):
            cursor = word_start + 1
            continue
        row = &matrix[len(words), 0]
        word_end = skip_field(word_start)
        cursor = parse_values(word_end, row, size)
        if cursor == NULL:
            cursor = word_end
            while not is_line_break(cursor[0]):
                cursor += 1
            line = line_start[:cursor - line_start]
            word_end_index = find_word_end(line, size)
            if word_end_index < 0 or parse_values(line_start + word_end_index, row, size) == NULL:
                raise RowError(describe_invalid_row(line, size), line_start - start)
            word_end = max(word_start, line_start + word_end_index)
        words.append(decode_word(word_start, word_end, line_start - start))
    return cursor - start


cdef bint are_plausible_values(const char* values, Py_ssize_t size) noexcept:
    """Misaligned float32 values have random exponents, and each passes this test about one time in five."""
    cdef float value
    cdef Py_ssize_t column
    for column in range(size):
        memcpy(&value, values + 4 * column, 4)
        if not (value == 0 or 1e-9 < fabs(value) < 1e6):
            return False
    return True


cdef bint is_utf8(bytes text) except -1:
    return "\ufffd" not in text.decode(errors="replace")


cdef const char* find_values(const char* values, const char* end, Py_ssize_t size) except NULL:
    """Returns the start of a row's values, given the position after the first space of the row.

    gensim writes words that contain spaces. A later space ends the word if text precedes it, plausible values
    follow it, and the first space instead gives implausible values or a next word that is not text.
    """
    cdef const char* cursor = values
    cdef const char* stop = min(values + LOOKAHEAD_BYTES // 2, end - 4 * size)
    cdef const char* row_end = values + 4 * size
    while cursor < stop and <uint8_t>cursor[0] >= 32:
        cursor += 1
        if (cursor - 1)[0] != b" " or not are_plausible_values(cursor, size):
            continue
        if is_utf8(values[:cursor - values]):
            next_word = row_end[:min(end - row_end, LOOKAHEAD_BYTES)].lstrip(b"\r\n").partition(b" ")[0]
            is_next_word_text = is_utf8(next_word) and min(next_word, default=32) >= 32
            if not (is_next_word_text and are_plausible_values(values, size)):
                return cursor
    return values


def parse_binary_rows(const unsigned char[::1] data, list words, float[:, ::1] matrix, bint is_at_eof):
    """Parses rows of a word, a space and raw float32 values, with or without line breaks between them."""
    cdef const char* start = <const char*>&data[0]
    cdef const char* end = start + data.shape[0]
    cdef const char* row_end = start
    cdef const char* word_start
    cdef const char* space
    cdef const char* values
    cdef Py_ssize_t size = matrix.shape[1], required_bytes = 4 * size + (0 if is_at_eof else LOOKAHEAD_BYTES)
    while len(words) < matrix.shape[0]:
        word_start = row_end
        while word_start < end and is_line_break(word_start[0]):
            word_start += 1
        space = <const char*>memchr(word_start, b" ", end - word_start) if word_start < end else NULL
        if space == NULL or end - space <= required_bytes:
            break
        if memchr(word_start, b"\n", space - word_start) or memchr(word_start, 0, space - word_start):
            raise RowError("no word starts here", word_start - start)
        values = space + 1
        # Line feeds before and after the row confirm its length.
        if word_start == row_end or (values + 4 * size < end and values[4 * size] != b"\n"):
            values = find_values(values, end, size)
        word = decode_word(word_start, values - 1, word_start - start)
        if not copy_if_finite(<char*>&matrix[len(words), 0], values, size):
            raise RowError(f"the vector of {word[:40]!r} contains nan or inf", word_start - start)
        words.append(word)
        row_end = values + 4 * size
    return row_end - start


def count_line_breaks(const unsigned char[::1] data, bint follows_carriage_return):
    """Counts LF, CRLF and CR in `data`."""
    cdef Py_ssize_t index
    cdef unsigned int count
    if data.shape[0] == 0:
        return 0
    cdef const unsigned char* text = &data[0]
    count = text[0] == 13 or (text[0] == 10 and not follows_carriage_return)
    for index in range(1, data.shape[0]):
        count += (text[index] == 13) | ((text[index] == 10) & (text[index - 1] != 13))
    return count
