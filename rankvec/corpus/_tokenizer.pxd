cimport cython
from libc.stdint cimport int64_t, uint32_t

from rankvec.corpus.page_format cimport Page
from rankvec.corpus.scanner cimport Scanner
from rankvec.corpus.word_table cimport Word, WordTable


cdef extern from "<pthread.h>":
    ctypedef struct pthread_rwlock_t:
        pass


@cython.final
cdef class Tokenizer:
    cdef WordTable table
    cdef dict overflow_counts  # see word_counters.pxd
    cdef pthread_rwlock_t reallocation_lock  # each scan holds it for reading, so that no array moves
    cdef size_t published_size  # the words of `table` that a scan may read
    cdef list idle_blocks
    cdef Page page  # the page being filled
    cdef size_t line_start  # the current line's offset in `page`
    cdef Page* full_pages
    cdef size_t full_page_count, full_page_capacity
    cdef int64_t line_length
    cdef bint keep_blank_lines
    cdef readonly int64_t max_line_length
    cdef readonly double line_length_sum, line_length_square_sum

    cdef int64_t count_word(self, const Word* word, int64_t count) except -1 nogil
    cdef int append_runs(self, const Scanner* scanner) except -1 nogil
    cdef int complete_page(self, size_t used_bytes) except -1 nogil
    cdef int append_token(self, uint32_t word_id) except -1 nogil
    cdef bytes take_pages(self)
