"""Encodes Python lists of tokens as the text of an equivalent corpus file."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsEncodedString, PyUnicode_DATA, PyUnicode_GET_LENGTH
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from rankvec.corpus.separators cimport find_word_end
from rankvec.corpus.word_table cimport MAX_WORD_BYTES, PADDING, reserve_or_raise

from collections.abc import Mapping

import numpy as np

from rankvec.errors import RankvecError


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object)


cdef enum:
    MAX_DIGITS = 20  # of a 64-bit integer, with its sign


def encode_sentences(sentences, size_t block_bytes):
    """Yields `sentences` as UTF-8 lines, in blocks of about `block_bytes`."""
    cdef LineWriter writer = LineWriter()
    for sentence in sentences:
        for token in writer.start_line(sentence):
            writer.add_token(token)
            if writer.size >= block_bytes:
                yield writer.take_text()
        writer.end_line()
        if writer.size >= block_bytes:
            yield writer.take_text()
    if writer.size:
        yield writer.take_text()


@cython.final
cdef class LineWriter:
    cdef uint8_t* text
    cdef size_t size, capacity
    cdef int64_t sentence_number

    def __dealloc__(self):
        free(self.text)

    cdef start_line(self, sentence):
        """Returns the sentence's tokens."""
        self.sentence_number += 1
        if type(sentence) is list or type(sentence) is tuple:
            return sentence
        if isinstance(sentence, np.ndarray) and sentence.ndim:
            return sentence.tolist()
        if isinstance(sentence, (str, bytes, bytearray)):
            raise self.create_error(
                f"is the string {sentence[:40]!r}, not a list of tokens; split each sentence into its words"
            )
        if isinstance(sentence, (Mapping, np.ndarray)) or not is_iterable(sentence):
            raise self.create_error(f"is of type {type(sentence).__name__}, not a list of tokens")
        return sentence

    cdef int add_token(self, token) except -1:
        if isinstance(token, str):
            if not PyUnicode_IS_COMPACT_ASCII(token):
                return self.add_encoded(token)
            return self.add_word(<const uint8_t*>PyUnicode_DATA(token), PyUnicode_GET_LENGTH(token), token)
        if type(token) is int:
            return self.add_number(token)
        if isinstance(token, (int, np.integer)) and not isinstance(token, (bool, np.timedelta64)):
            return self.add_number(int(token))
        raise self.create_error(f"has a token of type {type(token).__name__}, {token!r:.40}; use str or int")

    cdef int add_encoded(self, token) except -1:
        cdef bytes word
        try:
            # PyUnicode_AsUTF8 would cache a copy of the bytes in each of the caller's tokens.
            word = PyUnicode_AsEncodedString(token, "utf-8", "surrogateescape")
        except UnicodeEncodeError:
            raise self.create_error(
                f"has the token {token[:40]!r}, with a surrogate that UTF-8 cannot encode"
            ) from None
        return self.add_word(word, len(word), token)

    cdef int add_number(self, number) except -1:
        cdef int overflow
        cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
        if overflow:
            return self.add_encoded(str(number))
        cdef uint8_t digits[MAX_DIGITS]
        cdef int start = MAX_DIGITS
        cdef uint64_t quotient = -<uint64_t>value if value < 0 else <uint64_t>value
        while quotient or start == MAX_DIGITS:
            start -= 1
            digits[start] = c"0" + quotient % 10
            quotient //= 10
        if value < 0:
            start -= 1
            digits[start] = c"-"
        return self.add_word(&digits[start], MAX_DIGITS - start, number)

    cdef int add_word(self, const uint8_t* word, size_t length, token) except -1:
        if not length:
            raise self.create_error("has an empty token")
        if length > MAX_WORD_BYTES:
            raise self.create_error("has a token of over 1 MiB")
        cdef uint8_t* start = self.reserve_bytes(length + 1 + PADDING)
        memcpy(start, word, length)
        memset(start + length, c" ", 1 + PADDING)
        if find_word_end(start) != start + length:
            raise self.create_error(
                f"has the token {token[:40]!r}, whose whitespace or NUL would split it in a file; "
                "replace that with _"
            )
        self.size += length + 1
        return 0

    cdef int end_line(self) except -1:
        self.reserve_bytes(1)[0] = c"\n"
        self.size += 1
        return 0

    cdef uint8_t* reserve_bytes(self, size_t byte_count) except NULL:
        reserve_or_raise(&self.text, &self.capacity, self.size + byte_count, 1)
        return self.text + self.size

    cdef bytes take_text(self):
        cdef size_t size = self.size
        self.size = 0
        return (<char*>self.text)[:size]

    cdef create_error(self, str cause):
        return RankvecError(f"sentence {self.sentence_number} of the corpus {cause}")


cpdef bint is_iterable(value):
    """Inspects the type, because iter() would run the caller's code, which may raise TypeError too."""
    return not isinstance(value, np.generic) and (
        hasattr(type(value), "__iter__") or hasattr(type(value), "__getitem__")
    )
