"""Hashes the character n-grams of words exactly as fastText does."""

from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t

import numpy as np


cdef inline bint is_continuation(uint8_t byte) noexcept nogil:
    return byte & 0xC0 == 0x80


cdef int64_t hash_word(
    const uint8_t* word, int64_t byte_count, int min_length, int max_length, uint32_t* hashes
) noexcept nogil:
    """Returns the number of n-grams of `word`, with its marks, and stores them in non-NULL `hashes`."""
    cdef int64_t count = 0, start, end
    cdef uint32_t value
    cdef int length
    for start in range(byte_count):
        if is_continuation(word[start]):
            continue
        value, end, length = 2166136261U, start, 0
        while end < byte_count and length < max_length:
            while True:  # 32-bit FNV-1a, but fastText extends the sign of each byte
                value = (value ^ <uint32_t><int8_t>word[end]) * 16777619U
                end += 1
                if end == byte_count or not is_continuation(word[end]):
                    break
            length += 1
            if length >= min_length and not (length == 1 and (start == 0 or end == byte_count)):
                if hashes:
                    hashes[count] = value
                count += 1
    return count


def hash_ngrams(words, int min_length, int max_length):
    """Returns `row_starts` and `hashes`. Word i has `hashes[row_starts[i]:row_starts[i + 1]]`.

    A word is enclosed in < and >, which count as characters but are no n-grams alone. </s> has no n-grams.
    """
    encoded = [b"" if word == "</s>" else f"<{word}>".encode(errors="surrogateescape") for word in words]
    cdef bytes text = b"".join(encoded)
    cdef const uint8_t* data = text
    cdef const int64_t[::1] offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    row_starts = np.zeros(len(encoded) + 1, np.int64)
    cdef int64_t[::1] starts = row_starts
    cdef Py_ssize_t row, row_count = len(encoded)
    with nogil:
        for row in range(row_count):
            starts[row + 1] = starts[row] + hash_word(
                data + offsets[row], offsets[row + 1] - offsets[row], min_length, max_length, NULL
            )
    hashes = np.empty(starts[row_count] + 1, np.uint32)  # so that the last start is a valid index
    cdef uint32_t[::1] values = hashes
    with nogil:
        for row in range(row_count):
            hash_word(
                data + offsets[row], offsets[row + 1] - offsets[row], min_length, max_length,
                &values[starts[row]],
            )
    return row_starts, hashes[:starts[row_count]]
