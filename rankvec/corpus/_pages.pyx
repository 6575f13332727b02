"""Scans of the token cache's pages that prepare training, and conversions between pages and ids."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.errno cimport EINTR, EIO, errno
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from posix.types cimport off_t
from posix.unistd cimport pread

from rankvec.corpus.page_format cimport (
    LINE_END,
    MAX_SENTENCE,
    PAGE_BYTES,
    PAGE_CAPACITY,
    Page,
    append_id,
    read_next_id,
)
from rankvec.splitmix cimport draw_random_bits

import os

import numpy as np


cdef extern from *:
    """
    #include <fcntl.h>
    #ifdef POSIX_FADV_WILLNEED
    #define request_bytes(file, offset, size) posix_fadvise(file, offset, size, POSIX_FADV_WILLNEED)
    #else
    #define request_bytes(file, offset, size)
    #endif
    """
    void request_bytes(int descriptor, off_t offset, off_t size) nogil


def read_scattered_pages(int descriptor, page_indices) -> bytes:
    """Returns the concatenated pages of a file. It releases the GIL once, not for each system call."""
    cdef Py_ssize_t page_count = len(page_indices), index, size
    cdef int error_number
    cdef bytes pages = PyBytes_FromStringAndSize(NULL, page_count * PAGE_BYTES)
    cdef Page* destination = <Page*><char*>pages
    for index in range(page_count):  # until it is read, each page holds its own offset
        (<off_t*>(destination + index))[0] = <off_t>page_indices[index] * PAGE_BYTES
    with nogil:
        for index in range(page_count):  # the reads then overlap, without the kernel's read-ahead
            request_bytes(descriptor, (<off_t*>(destination + index))[0], PAGE_BYTES)
        index = 0
        while index < page_count:
            size = pread(descriptor, destination + index, PAGE_BYTES, (<off_t*>(destination + index))[0])
            if size == PAGE_BYTES:
                index += 1
            elif size >= 0 or errno != EINTR:
                error_number = errno if size < 0 else EIO
                with gil:
                    raise OSError(error_number, os.strerror(error_number))
    return pages


def decode_pages(const uint8_t[::1] pages):
    """Returns the ids in `pages`, including the line ends."""
    ids = np.empty(pages.shape[0], np.uint32)
    cdef uint32_t[::1] id_view = ids
    cdef Py_ssize_t count = 0, page_index
    cdef const Page* page
    cdef const uint8_t* cursor
    with nogil:
        for page_index in range(pages.shape[0] // PAGE_BYTES):
            page = <const Page*>&pages[0] + page_index
            cursor = &page.data[0]
            while cursor < page.data + page.used:
                id_view[count] = read_next_id(&cursor)
                count += 1
    return ids[:count]


def encode_pages(const uint32_t[::1] ids):
    """Returns the pages that store `ids`, including the line ends. The last page may be partly filled."""
    # A page that ends early, at a line end, still has at least MAX_SENTENCE ids.
    cdef uint8_t[::1] pages = np.zeros((ids.shape[0] // MAX_SENTENCE + 1) * PAGE_BYTES, np.uint8)
    cdef Page* page = <Page*>&pages[0]
    cdef Py_ssize_t start = 0, end, index
    with nogil:
        while start < ids.shape[0]:
            end = start + 1
            while end < ids.shape[0] and end - start <= MAX_SENTENCE and ids[end - 1] != LINE_END:
                end += 1
            if page.used + 4 * (end - start) > PAGE_CAPACITY:
                page += 1
            for index in range(start, end):
                append_id(page, ids[index])
            start = end
    return (<char*>&pages[0])[: <uint8_t*>(page + (page.used > 0)) - &pages[0]]


def collect_successor_pairs(const uint8_t[::1] pages, const uint8_t[::1] is_selected):
    """Returns id << 32 | successor for each id with `is_selected` that has a successor in its line."""
    pairs = np.empty(pages.shape[0], np.int64)
    cdef int64_t[::1] pair_view = pairs
    cdef Py_ssize_t count = 0, page_index
    cdef const Page* page
    cdef const uint8_t* cursor
    cdef int64_t previous, word_id
    with nogil:
        for page_index in range(pages.shape[0] // PAGE_BYTES):
            page = <const Page*>&pages[0] + page_index
            cursor = &page.data[0]
            previous = LINE_END
            while cursor < page.data + page.used:
                word_id = read_next_id(&cursor)
                if is_selected[previous] and word_id != LINE_END:
                    pair_view[count] = previous << 32 | word_id
                    count += 1
                previous = word_id
    return pairs[:count]


def mark_paired_rows(const uint8_t[::1] pages, const uint32_t[::1] row_of_id, uint8_t[::1] is_paired):
    """Sets `is_paired` for each row that is in a line with a different row. Row 0 is ignored.

    Threads may share `is_paired`. Flags that are already set are only read, which avoids contention.
    """
    cdef const Page* page
    cdef const uint8_t* cursor
    cdef uint32_t word_id, row, previous_row
    cdef Py_ssize_t page_index
    with nogil:
        for page_index in range(pages.shape[0] // PAGE_BYTES):
            page = <const Page*>&pages[0] + page_index
            cursor = &page.data[0]
            previous_row = 0
            while cursor < page.data + page.used:
                word_id = read_next_id(&cursor)
                row = row_of_id[word_id]
                if row == 0:
                    previous_row *= word_id != LINE_END
                    continue
                if not is_paired[row] & is_paired[previous_row] and previous_row and row != previous_row:
                    is_paired[row] = is_paired[previous_row] = True
                previous_row = row


def split_holdout_lines(const uint8_t[::1] pages, double fraction):
    """Returns `pages` without about `fraction` of their lines, and those lines' ids with line ends.

    A line is selected by a hash of its ids, so that all its duplicates are in the same split.
    """
    kept_pages = bytearray(pages.shape[0])
    holdout_ids = np.empty(2 * pages.shape[0], np.uint32)
    cdef uint8_t[::1] kept = kept_pages
    cdef uint32_t[::1] holdout = holdout_ids
    cdef const Page* page
    cdef Py_ssize_t count = 0, page_index
    with nogil:
        for page_index in range(pages.shape[0] // PAGE_BYTES):
            page = <const Page*>&pages[0] + page_index
            count += split_page(page, fraction, <Page*>&kept[0] + page_index, &holdout[count])
    return bytes(kept_pages), holdout_ids[:count]


cdef int split_page(const Page* page, double fraction, Page* kept, uint32_t* holdout) noexcept nogil:
    cdef const uint8_t* cursor = &page.data[0]
    cdef uint32_t word_id = LINE_END
    cdef uint64_t line_hash
    cdef int count = 0, length, index
    while cursor < page.data + page.used:
        length = line_hash = 0
        while cursor < page.data + page.used and length < MAX_SENTENCE:
            word_id = read_next_id(&cursor)
            if word_id == LINE_END:
                break
            holdout[count + length] = word_id
            length += 1
            line_hash ^= word_id
            line_hash = draw_random_bits(&line_hash)
        if length and (line_hash >> 11) < fraction * (1ULL << 53):
            holdout[count + length] = word_id = LINE_END
            count += length + 1
        else:
            for index in range(length):
                append_id(kept, holdout[count + index])
        if word_id == LINE_END:
            append_id(kept, LINE_END)
    return count
