"""Splits lines of text into tokens as `train` does, without creating an object for each token."""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from rankvec.corpus.separators cimport find_word_end, get_gap_length
from rankvec.corpus.word_table cimport (
    PADDING,
    Word,
    WordTable,
    free_table,
    get_length,
    get_text,
    hash_word,
    intern_word,
    rebuild_buckets,
)

import numpy as np


cdef str decode_word(const WordTable* table, size_t word_id):
    cdef const char* text = <const char*>get_text(table, word_id)
    return PyUnicode_DecodeUTF8(text, get_length(table, word_id), "surrogateescape")


def index_lines(bytes text):
    """Returns the distinct words of `text`, each token's index among them, and each line's first token.

    Every line must end with LF. The last of the line starts is the number of tokens.
    """
    cdef bytes padded_text = text + b" " * (1 + PADDING)
    cdef const uint8_t* cursor = padded_text
    cdef const uint8_t* end = cursor + len(text)
    # Only the parts that are written take memory.
    tokens, line_starts = np.empty(len(text) // 2, np.int32), np.empty(len(text) + 1, np.int64)
    line_starts[0] = 0
    cdef int32_t[::1] token_view = tokens
    cdef int64_t[::1] start_view = line_starts
    cdef int64_t token_count = 0, line_count = 0, word_id = 0
    cdef int gap
    cdef Word word
    cdef WordTable table
    memset(&table, 0, sizeof(table))
    try:
        with nogil:
            word_id = 0 if rebuild_buckets(&table, 1 << 12) else -1
            while cursor < end and word_id >= 0:
                gap = get_gap_length(cursor)
                if gap:
                    if cursor[0] == c"\n":
                        line_count += 1
                        start_view[line_count] = token_count
                    cursor += gap
                else:
                    word = hash_word(cursor, find_word_end(cursor) - cursor)
                    word_id = intern_word(&table, &word)
                    token_view[token_count] = word_id
                    token_count += 1
                    cursor += word.length
                    cursor += cursor[0] == c" "
        if word_id < 0:
            raise MemoryError
        words = [decode_word(&table, word_id) for word_id in range(<int64_t>table.size)]
    finally:
        free_table(&table)
    return words, tokens[:token_count], line_starts[:line_count + 1]
