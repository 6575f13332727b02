"""Splits the lines of an edge list into fields, and numbers the nodes in order of first occurrence."""

cimport cython
from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memchr

from rankvec.corpus.separators cimport get_gap_length
from rankvec.corpus.word_table cimport (
    PADDING,
    Word,
    WordTable,
    free_table,
    get_home_bucket,
    get_length,
    get_text,
    hash_word,
    intern_word,
    predict_id,
    prefetch,
    rebuild_buckets,
)

from array import array

from rankvec.errors import RankvecError


cdef enum:
    MAX_FIELDS = 256  # the rest of a line is not split
    EDGES_PER_BATCH = 64
    IDS_PER_BATCH = 2 * EDGES_PER_BATCH  # hashed before any is looked up, so that their cache misses overlap
    UNTERMINATED_QUOTE = -1


cdef struct Field:
    uint8_t* text
    size_t length


cdef inline uint8_t* skip_whitespace(uint8_t* cursor, uint8_t delimiter) noexcept:
    """Stops at a newline, and at `delimiter` unless that is a space."""
    while cursor[0] != c"\n" and (cursor[0] != delimiter or delimiter == c" ") and get_gap_length(cursor):
        cursor += get_gap_length(cursor)
    return cursor


cdef inline bint is_field_end(uint8_t* cursor, uint8_t delimiter) noexcept:
    if delimiter == c" ":
        return get_gap_length(cursor)
    return skip_whitespace(cursor, delimiter)[0] in (delimiter, c"\n")


cdef uint8_t* find_closing_quote(uint8_t* cursor) noexcept:
    """Returns NULL if the line has none. A doubled quotation mark is an escaped one."""
    while cursor[0] != c"\n":
        if cursor[0] == c'"' and cursor[1] != c'"':
            return cursor
        cursor += 1 + (cursor[0] == c'"')
    return NULL


cdef Field unquote_field(uint8_t* start, uint8_t* end) noexcept:
    """Replaces each doubled quotation mark by one, in place."""
    cdef Field field = Field(start, 0)
    while start < end:
        field.text[field.length] = start[0]
        field.length += 1
        start += 1 + (start[0] == c'"')
    return field


cdef int split_fields(uint8_t* cursor, uint8_t delimiter, bytes comments, Field* fields) noexcept:
    """Splits up to the next newline. Returns the field count without trailing empty fields.

    A space as `delimiter` stands for any run of whitespace, and allows a comment after the second field.
    """
    cdef int index, field_count = 0
    cdef uint8_t* end
    for index in range(MAX_FIELDS):
        cursor = skip_whitespace(cursor, delimiter)
        if delimiter == c" " and index >= 2 and memchr(<char*>comments, cursor[0], len(comments)):
            break
        end = find_closing_quote(cursor + 1) if cursor[0] == c'"' else NULL
        if cursor[0] == c'"' and end == NULL and delimiter > c" ":
            return UNTERMINATED_QUOTE
        if end != NULL and is_field_end(end + 1, delimiter):
            fields[index] = unquote_field(cursor + 1, end)
            cursor = skip_whitespace(end + 1, delimiter)
        else:
            fields[index].text = end = cursor
            while cursor[0] != c"\n" and cursor[0] != delimiter:
                if not get_gap_length(cursor):
                    end = cursor = cursor + 1
                elif delimiter == c" ":
                    break
                else:
                    cursor += get_gap_length(cursor)
            fields[index].length = end - fields[index].text
        if fields[index].length:
            field_count = index + 1
        if cursor[0] == c"\n":
            break
        cursor += delimiter != c" "
    return field_count


cdef str decode_text(const uint8_t* text, size_t length):
    return PyUnicode_DecodeUTF8(<const char*>text, length, NULL)


cdef list decode_fields(const Field* fields, int field_count):
    return [decode_text(fields[index].text, fields[index].length) for index in range(field_count)]


cdef bytearray encode_lines(str text):
    return bytearray(text + "\n" + " " * PADDING, "utf-8")


cdef double parse_weight(Field field) noexcept:
    """Returns -1 unless the whole field is a number."""
    cdef char* end
    cdef double weight
    try:
        weight = PyOS_string_to_double(<char*>field.text, &end, NULL)
    except ValueError:
        return -1
    return weight if end == <char*>field.text + field.length else -1


def split_row(str line, str delimiter, str comments) -> list:
    """Returns the fields of one line, or none if it has an unterminated quoted field."""
    cdef Field fields[MAX_FIELDS]
    cdef bytearray buffer = encode_lines(line)
    return decode_fields(fields, split_fields(buffer, ord(delimiter), comments.encode(), fields))


@cython.final
cdef class EdgeParser:
    """Parses regular rows itself, and passes the others to the methods of `layout`, which may raise."""

    cdef WordTable table
    cdef object layout
    cdef int64_t line_number
    cdef readonly object endpoints, weights
    cdef readonly int64_t decimal_point_line  # the number of the last line with a point in its weight, or 0

    def __cinit__(self, layout):
        self.layout = layout
        self.endpoints, self.weights = array("i"), array("d")
        if not rebuild_buckets(&self.table, 1 << 12):
            raise MemoryError

    def __dealloc__(self):
        free_table(&self.table)

    def get_nodes(self) -> list:
        return [
            decode_text(get_text(&self.table, node), get_length(&self.table, node))
            for node in range(self.table.size)
        ]

    def parse_lines(self, str text):
        """Consumes whole lines, which end with LF except at the end of the file."""
        cdef bytearray buffer = encode_lines(text.removesuffix("\n"))
        cdef bytes comments = self.layout.options.comment_characters.encode()
        cdef uint8_t delimiter = ord(self.layout.delimiter)
        cdef int source = self.layout.columns[0], target = self.layout.columns[1]
        cdef int weight_column = self.layout.columns[2] if len(self.layout.columns) > 2 else -1
        cdef int min_field_count = max(self.layout.columns) + 1
        cdef int max_field_count = self.layout.max_field_count or MAX_FIELDS
        cdef int64_t first_line_number = self.layout.first_line_number
        cdef Field fields[MAX_FIELDS]
        cdef Word ids[IDS_PER_BATCH]
        cdef double weights[EDGES_PER_BATCH]
        cdef int field_count, id_count = 0
        cdef double weight = 0
        cdef uint8_t* line
        cdef uint8_t* next_line = buffer
        cdef uint8_t* end = next_line + len(buffer) - PADDING
        while next_line < end:
            line = skip_whitespace(next_line, delimiter)
            next_line = <uint8_t*>memchr(line, c"\n", end - line) + 1
            self.line_number += 1
            if memchr(<char*>comments, line[0], len(comments)):
                if line[1] != line[0] and not get_gap_length(line + 1):
                    field_count = split_fields(line, delimiter, comments, fields)
                    self.layout.check_comment(self.line_number, decode_fields(fields, field_count))
                continue
            if self.line_number < first_line_number:
                continue
            field_count = split_fields(line, delimiter, comments, fields)
            if field_count == UNTERMINATED_QUOTE:
                raise self.layout.create_error(self.line_number, "a quoted field does not end on its line")
            if not field_count:
                continue
            if 0 <= weight_column < field_count:
                weight = parse_weight(fields[weight_column])
                if memchr(fields[weight_column].text, c".", fields[weight_column].length):
                    self.decimal_point_line = self.line_number
            if not (
                min_field_count <= field_count <= max_field_count
                and fields[source].length
                and fields[target].length
                and 0 <= weight < INFINITY
            ):
                weight = self.layout.parse_row(self.line_number, decode_fields(fields, field_count))
            ids[id_count] = hash_word(fields[source].text, fields[source].length)
            ids[id_count + 1] = hash_word(fields[target].text, fields[target].length)
            weights[id_count // 2] = weight
            id_count += 2
            if id_count == IDS_PER_BATCH:
                self.add_edges(ids, weights if weight_column >= 0 else NULL, id_count)
                id_count = 0
        self.add_edges(ids, weights if weight_column >= 0 else NULL, id_count)

    cdef add_edges(self, const Word* ids, const double* weights, int id_count):
        cdef int32_t nodes[IDS_PER_BATCH]
        cdef int64_t index, node
        for index in range(id_count):
            prefetch(get_home_bucket(&self.table, ids[index].hash))
        for index in range(id_count if self.table.size else 0):
            prefetch(get_text(&self.table, predict_id(&self.table, &ids[index])))
        for index in range(id_count):
            node = intern_word(&self.table, &ids[index])
            if node < 0:
                raise MemoryError
            if node == INT32_MAX:
                raise RankvecError("the graph has over 2^31 - 1 nodes")
            nodes[index] = node
        self.endpoints.frombytes((<char*>nodes)[: id_count * sizeof(int32_t)])
        if weights != NULL:
            self.weights.frombytes((<char*>weights)[: id_count // 2 * sizeof(double)])
