"""Splits text into words, counts them, and encodes the text as token cache pages.

Any number of threads scan blocks at once (see scanner.pxd), while one thread appends the scanned blocks in
order. Only that thread assigns ids and fills pages, so the result does not depend on the others.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memmove, memset, strchr

from rankvec.corpus.page_format cimport (
    LINE_END,
    MAX_ID,
    MAX_SENTENCE,
    PAGE_BYTES,
    PAGE_CAPACITY,
    Page,
    append_id,
    read_next_id,
)
from rankvec.corpus.scanner cimport (
    COUNT_CACHE_SIZE,
    Run,
    Scanner,
    flush_slot,
    free_scanner,
    hash_line_end,
    scan_text,
)
from rankvec.corpus.separators cimport get_separator_length
from rankvec.corpus.word_counters cimport add_count, get_count
from rankvec.corpus.word_table cimport (
    MAX_WORD_BYTES,
    PADDING,
    Word,
    WordTable,
    find_bucket,
    free_table,
    get_bucket_id,
    get_home_bucket,
    get_length,
    get_text,
    hash_word,
    intern_word,
    needs_reallocation,
    prefetch,
    rebuild_buckets,
    reserve_or_raise,
)

import numpy as np

from rankvec.errors import RankvecError


cdef extern from "<pthread.h>" nogil:
    int pthread_rwlock_init(pthread_rwlock_t*, void*)
    int pthread_rwlock_destroy(pthread_rwlock_t*)
    int pthread_rwlock_rdlock(pthread_rwlock_t*)
    int pthread_rwlock_wrlock(pthread_rwlock_t*)
    int pthread_rwlock_unlock(pthread_rwlock_t*)


cdef extern from * nogil:
    int ACQUIRE "__ATOMIC_ACQUIRE", RELEASE "__ATOMIC_RELEASE"
    size_t atomic_load "__atomic_load_n"(size_t*, int)
    void atomic_store "__atomic_store_n"(size_t*, size_t, int)


cdef enum:
    PREFETCH_DISTANCE = 12  # runs

CACHE_PAGE_BYTES = PAGE_BYTES
MAX_SENTENCE_LENGTH = MAX_SENTENCE
cdef bytes END_PADDING = b" " * (1 + PADDING)


class WordTooLongError(Exception):
    """A word is longer than 1 MiB. `args[0]` is its offset in the scanned text."""


def find_split_offset(bytes text) -> int:
    """Returns an offset near the end of `text` that splits no word, separator or CRLF, or 0 if there is none.

    Text without one is split at its end once it must contain a word that `scan_block` refuses.
    """
    cdef const uint8_t* data = text
    cdef Py_ssize_t offset
    for offset in range(len(text) - 3, 0, -1):
        if get_separator_length(data + offset):
            return offset - (data[offset - 1] == c"\r")
    return len(text) if len(text) > 2 * MAX_WORD_BYTES else 0


cdef str decode_word(const WordTable* table, size_t word_id, const char* errors):
    cdef const char* text = <const char*>get_text(table, word_id)
    return PyUnicode_DecodeUTF8(text, get_length(table, word_id), errors)


cdef inline bint is_ascii(const uint8_t* text, size_t length) noexcept:
    cdef uint8_t bits = 0
    cdef size_t index
    for index in range(length):
        bits |= text[index]
    return bits < 0x80


@cython.final
cdef class ScannedBlock:
    """Owns a Scanner, which the tokenizer reuses for a later block after it has appended this one."""

    cdef Scanner* scanner

    def __cinit__(self):
        self.scanner = <Scanner*>calloc(1, sizeof(Scanner))
        if not self.scanner:
            raise MemoryError

    def __dealloc__(self):
        free_scanner(self.scanner)


@cython.final
cdef class Tokenizer:
    """Assigns word ids in order of first occurrence. Id 0 is </s>, and each line end counts as one."""

    def __cinit__(self, bint keep_blank_lines=False):
        cdef Word line_end = hash_line_end()
        self.overflow_counts = {}
        self.idle_blocks = []
        self.keep_blank_lines = keep_blank_lines
        pthread_rwlock_init(&self.reallocation_lock, NULL)
        if not rebuild_buckets(&self.table, 1 << 12) or intern_word(&self.table, &line_end) < 0:
            raise MemoryError
        self.published_size = self.table.size

    def __dealloc__(self):
        pthread_rwlock_destroy(&self.reallocation_lock)
        free_table(&self.table)
        free(self.full_pages)

    def __len__(self):
        return self.table.size

    def scan_block(self, bytes prefix, bytes block, size_t block_size) -> ScannedBlock:
        """Scans `prefix + block[:block_size]`, which ends with its file or at a `find_split_offset`.

        This is the only method that other threads may call concurrently.
        """
        cdef ScannedBlock scanned
        with cython.critical_section(self):
            scanned = self.idle_blocks.pop() if self.idle_blocks else ScannedBlock()
        cdef Scanner* scanner = scanned.scanner
        cdef size_t prefix_size = len(prefix), size = prefix_size + min(block_size, <size_t>len(block))
        cdef const char* prefix_text = prefix
        cdef const char* block_text = block
        cdef WordTable snapshot
        cdef Py_ssize_t error_offset
        with nogil:
            reserve_or_raise(&scanner.text, &scanner.text_capacity, size + 1 + PADDING, 1)
            memcpy(scanner.text, prefix_text, prefix_size)
            memcpy(scanner.text + prefix_size, block_text, size - prefix_size)
            memset(scanner.text + size, c" ", 1 + PADDING)
            pthread_rwlock_rdlock(&self.reallocation_lock)
            try:
                snapshot = self.table
                snapshot.size = atomic_load(&self.published_size, ACQUIRE)
                if not snapshot.buckets:  # their reallocation failed
                    with gil:
                        raise MemoryError
                error_offset = scan_text(scanner, &snapshot, self.overflow_counts, size)
            finally:
                pthread_rwlock_unlock(&self.reallocation_lock)
        if error_offset >= 0:
            raise WordTooLongError(error_offset)
        return scanned

    def append_block(self, ScannedBlock scanned not None, bint ends_file) -> bytes:
        """Consumes the next block of the corpus. Returns the completed pages."""
        with nogil:
            self.append_runs(scanned.scanner)
            if ends_file and self.line_length:
                self.append_token(LINE_END)
            atomic_store(&self.published_size, self.table.size, RELEASE)
        with cython.critical_section(self):
            self.idle_blocks.append(scanned)
        return self.take_pages()

    def finish_corpus(self) -> bytes:
        """Completes the counts, and returns the last page. Call it after appending every scanned block."""
        cdef ScannedBlock scanned
        cdef size_t slot
        for scanned in self.idle_blocks:
            for slot in range(min(self.table.size, <size_t>COUNT_CACHE_SIZE)):
                flush_slot(scanned.scanner, &self.table, self.overflow_counts, slot)
        self.idle_blocks.clear()
        if self.page.used:
            self.complete_page(self.page.used)
        return self.take_pages()

    def get_counts(self, const int64_t[::1] word_ids=None):
        """Returns the counts of `word_ids`, or of all words. The id -1, of an absent word, has count 0."""
        counts = np.zeros(self.table.size if word_ids is None else len(word_ids), np.int64)
        cdef int64_t[::1] view = counts
        cdef int64_t index, word_id
        for index in range(view.shape[0]):
            word_id = index if word_ids is None else word_ids[index]
            if word_id >= 0:
                view[index] = get_count(&self.table, self.overflow_counts, word_id)
        return counts

    def join_words(self, size_t start_id, size_t stop_id) -> bytes:
        """Returns the words with the ids from `start_id` to before `stop_id`, each followed by a space."""
        cdef size_t word_id, length, size = 0
        for word_id in range(start_id, stop_id):
            size += get_length(&self.table, word_id) + 1
        cdef bytes text = PyBytes_FromStringAndSize(NULL, size)
        cdef char* cursor = text
        for word_id in range(start_id, stop_id):
            length = get_length(&self.table, word_id)
            memcpy(cursor, get_text(&self.table, word_id), length)
            cursor[length] = c" "
            cursor += length + 1
        return text

    def add_counts(self, bytes text, const int64_t[::1] counts):
        """Adds `counts` to the words in `text`, each of which is followed by a space."""
        text += END_PADDING
        cdef const char* cursor = text
        cdef Py_ssize_t index
        cdef Word word
        for index in range(counts.shape[0]):
            word = hash_word(<const uint8_t*>cursor, strchr(cursor, c" ") - cursor)
            self.count_word(&word, counts[index])
            cursor += word.length + 1

    def find_frequent_ids(self, int64_t min_count, int64_t tie_count):
        """Returns the ids of </s>, all words above `min_count`, and the first `tie_count` equal to it."""
        word_ids = np.empty(self.table.size, np.int64)  # only the part that is written takes memory
        cdef int64_t[::1] view = word_ids
        cdef size_t word_id, id_count = 1
        cdef int64_t count
        view[0] = LINE_END
        for word_id in range(1, self.table.size):
            count = get_count(&self.table, self.overflow_counts, word_id)
            if count > min_count or (count == min_count and tie_count > 0):
                tie_count -= count == min_count
                view[id_count] = word_id
                id_count += 1
        return word_ids[:id_count]

    def get_words(self, const int64_t[::1] word_ids) -> list:
        return [decode_word(&self.table, word_id, "surrogateescape") for word_id in word_ids]

    def find_id(self, str word) -> int:
        """Returns the id of `word`, or -1 if it is absent."""
        cdef bytes text = word.encode(errors="surrogateescape") + END_PADDING
        if not word:
            return -1
        cdef Word key = hash_word(text, len(text) - len(END_PADDING))
        return get_bucket_id(&self.table, find_bucket(&self.table, &key))

    def count_invalid_words(self) -> int:
        """Returns the number of distinct words that are not valid UTF-8."""
        cdef size_t word_id, invalid_count = 0
        for word_id in range(self.table.size):
            if is_ascii(get_text(&self.table, word_id), get_length(&self.table, word_id)):
                continue
            try:
                decode_word(&self.table, word_id, NULL)
            except UnicodeDecodeError:
                invalid_count += 1
        return invalid_count

    cdef int64_t count_word(self, const Word* word, int64_t count) except -1 nogil:
        """Returns the word's id. While other threads scan, the caller must not hold the GIL."""
        cdef bint needs_lock = needs_reallocation(&self.table, word)
        if needs_lock:
            pthread_rwlock_wrlock(&self.reallocation_lock)
        cdef int64_t word_id = intern_word(&self.table, word)
        if needs_lock:
            pthread_rwlock_unlock(&self.reallocation_lock)
        if not 0 <= word_id <= MAX_ID:
            with gil:
                if word_id < 0:
                    raise MemoryError
                raise RankvecError("the corpus has over 2^30 distinct words")
        add_count(&self.table, self.overflow_counts, word_id, count)
        return word_id

    cdef int append_runs(self, const Scanner* scanner) except -1 nogil:
        cdef const uint8_t* cursor = scanner.encoded_ids
        cdef const Run* run
        cdef size_t index
        cdef int64_t word_id
        for index in range(scanner.run_count):
            run = scanner.runs + min(index + PREFETCH_DISTANCE, scanner.run_count - 1)
            if run.last_id < 0:
                prefetch(get_home_bucket(&self.table, run.last_word.hash))
            run = scanner.runs + index
            if self.page.used + run.encoded_bytes <= PAGE_CAPACITY - 4:
                memcpy(self.page.data + self.page.used, cursor, run.encoded_bytes)
                cursor += run.encoded_bytes
                self.page.used += run.encoded_bytes
                self.line_length += run.encoded_count
            else:
                for _ in range(run.encoded_count):
                    self.append_token(read_next_id(&cursor))
            word_id = run.last_id if run.last_id >= 0 else self.count_word(&run.last_word, 1)
            if word_id != LINE_END or self.line_length or self.keep_blank_lines:
                self.append_token(word_id)
        return 0

    cdef int append_token(self, uint32_t word_id) except -1 nogil:
        cdef bint line_can_move
        if self.page.used > PAGE_CAPACITY - 4:
            line_can_move = self.page.used - self.line_start <= 4 * MAX_SENTENCE
            self.complete_page(self.line_start if line_can_move else self.page.used)
        append_id(&self.page, word_id)
        if word_id == LINE_END:
            self.max_line_length = max(self.max_line_length, self.line_length)
            self.line_length_sum += self.line_length
            self.line_length_square_sum += <double>self.line_length * self.line_length
            self.line_length = 0
            self.line_start = self.page.used
        else:
            self.line_length += 1
        return 0

    cdef int complete_page(self, size_t used_bytes) except -1 nogil:
        """Completes the page after `used_bytes`, pads it with zeros, and moves the rest to a new one."""
        reserve_or_raise(&self.full_pages, &self.full_page_capacity, self.full_page_count + 1, sizeof(Page))
        cdef Page* full_page = self.full_pages + self.full_page_count
        full_page[0] = self.page
        full_page.used = used_bytes
        memset(full_page.data + used_bytes, 0, sizeof(self.page.data) - used_bytes)
        self.full_page_count += 1
        self.page.used -= used_bytes
        memmove(self.page.data, self.page.data + used_bytes, self.page.used)
        self.line_start = 0
        return 0

    cdef bytes take_pages(self):
        cdef size_t size = self.full_page_count * sizeof(Page)
        self.full_page_count = 0
        return (<char*>self.full_pages)[:size] if size else b""
