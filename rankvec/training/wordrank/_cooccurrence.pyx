"""The loops that count co-occurrences, one word's row at a time."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport pow
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t

from rankvec.corpus.page_format cimport LINE_END, PAGE_BYTES, Page, read_next_id

import numpy as np


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) nogil


cdef enum:
    PREFETCH_DISTANCE = 8
    SIGNAL_CHECK_INTERVAL = 1024

cdef double SATURATION_COUNT = 100  # x_max
cdef double WEIGHT_POWER = 0.75


@cython.final
cdef class InvertedIndex:
    """A corpus in memory with each word's token indices, from which a row is counted without hashing."""

    cdef uint32_t[::1] tokens  # rows of the vocabulary, with LINE_END before and after every line
    cdef int64_t end_index  # in `tokens`
    cdef int64_t[::1] postings, posting_starts, posting_ends  # indices in `tokens`, grouped by word
    cdef int max_offset
    cdef double[::1] distance_weights  # 1 / distance
    cdef double[::1] counts  # of the current row; all zero between rows
    cdef uint32_t[::1] contexts  # the indices of the non-zero counts

    def __init__(self, occurrences, int max_offset):
        """`occurrences[row]` must be the exact number of tokens that will be added, for each row from 1."""
        ends = np.cumsum(occurrences[1:], dtype=np.int64)
        self.posting_starts = np.concatenate([[0, 0], ends[: len(ends) - 1]])
        self.posting_ends = np.array(self.posting_starts)
        token_count = int(occurrences[1:].sum())
        self.postings = np.empty(token_count + PREFETCH_DISTANCE, np.int64)
        self.postings[token_count:] = 0
        self.tokens = np.zeros(2 * token_count + 2, np.uint32)  # unwritten pages take no memory
        self.end_index = 1
        self.max_offset = max_offset
        self.distance_weights = 1 / np.maximum(1, np.arange(max_offset + 1))
        self.counts = np.zeros(len(occurrences))
        self.contexts = np.empty(len(occurrences) + 1, np.uint32)

    def add_pages(self, const uint8_t[::1] pages, const uint32_t[::1] row_of_id):
        """Appends `pages` of the token cache, omitting the tokens that are not in the vocabulary."""
        cdef const Page* page
        cdef const uint8_t* cursor
        cdef uint32_t word_id, word
        cdef Py_ssize_t offset
        for offset in range(0, pages.shape[0], PAGE_BYTES):
            page = <const Page*>&pages[offset]
            cursor = &page.data[0]
            while cursor < page.data + page.used:
                word_id = read_next_id(&cursor)
                word = row_of_id[word_id]
                if word:
                    self.postings[self.posting_ends[word]] = self.end_index
                    self.posting_ends[word] += 1
                    self.tokens[self.end_index] = word
                    self.end_index += 1
                elif word_id == LINE_END and self.tokens[self.end_index - 1] != LINE_END:
                    self.end_index += 1

    def count_cells(self, uint32_t word) -> int:
        cdef int64_t cell_count = self.count_row(word), cell
        for cell in range(cell_count):
            self.counts[self.contexts[cell]] = 0
        return cell_count

    def write_row(self, uint32_t word, uint32_t[:, ::1] cells) -> float:
        """Fills `count_cells(word)` cells in the format of Cooccurrences. Returns their total weight."""
        cdef int64_t cell_count = self.count_row(word), cell
        cdef double total_weight = 0, cumulative_weight = 0
        cdef uint32_t context
        for cell in range(cell_count):
            context = self.contexts[cell]
            self.counts[context] = pow(min(self.counts[context] / SATURATION_COUNT, 1.0), WEIGHT_POWER)
            total_weight += self.counts[context]
        for cell in range(cell_count):
            context = self.contexts[cell]
            cumulative_weight += self.counts[context]
            self.counts[context] = 0
            cells[cell, 0] = context
            cells[cell, 1] = <uint32_t>(cumulative_weight / total_weight * UINT32_MAX)
        return total_weight

    cdef int64_t count_row(self, uint32_t word) except -1:
        cdef int64_t cell_count = 0, index
        cdef const uint32_t* tokens = &self.tokens[0]
        for index in range(self.posting_starts[word], self.posting_ends[word]):
            if index % SIGNAL_CHECK_INTERVAL == 0:
                PyErr_CheckSignals()
            prefetch(tokens + self.postings[index + PREFETCH_DISTANCE])
            cell_count = self.count_side(tokens + self.postings[index], -1, cell_count)
            cell_count = self.count_side(tokens + self.postings[index], 1, cell_count)
        return cell_count

    cdef inline int64_t count_side(self, const uint32_t* center, int direction, int64_t cell_count) noexcept:
        cdef double* counts = &self.counts[0]
        cdef int distance
        cdef uint32_t context
        for distance in range(1, self.max_offset + 1):
            context = center[direction * distance]
            if context == LINE_END:
                break
            self.contexts[cell_count] = context
            cell_count += counts[context] == 0  # a branch would mispredict
            counts[context] += self.distance_weights[distance]
        return cell_count
