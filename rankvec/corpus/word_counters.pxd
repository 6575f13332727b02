# Exact counts of the words in a WordTable, to which several threads may add at once.
# The part of a count that exceeds the word's counter is in a dict, `overflow_counts`, under the word's id.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from rankvec.corpus.word_table cimport COUNTER_BITS, WordTable


cdef extern from * nogil:
    """
    #define load_entry(entry) __atomic_load_n(entry, __ATOMIC_RELAXED)
    #define replace_entry(entry, expected, desired) \\
        __atomic_compare_exchange_n(entry, expected, desired, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
    """
    uint64_t load_entry(uint64_t* entry)
    bint replace_entry(uint64_t* entry, uint64_t* expected, uint64_t desired)


cdef enum:
    COUNTER_MASK = (1 << COUNTER_BITS) - 1
    OVERFLOW_UNIT = 1 << (COUNTER_BITS - 1)  # a counter below this has never overflowed


cdef inline int add_count(
    WordTable* table, dict overflow_counts, size_t word_id, uint64_t count
) except -1 nogil:
    cdef uint64_t entry = load_entry(table.entries + word_id), counter, excess
    while True:
        counter = (entry & COUNTER_MASK) + count
        excess = 0 if counter <= COUNTER_MASK else counter - counter % OVERFLOW_UNIT - OVERFLOW_UNIT
        if replace_entry(table.entries + word_id, &entry, entry + count - excess):
            break
    if excess:
        with gil, cython.critical_section(overflow_counts):
            overflow_counts[word_id] = overflow_counts.get(word_id, 0) + excess
    return 0


cdef inline int64_t get_count(const WordTable* table, dict overflow_counts, size_t word_id) except -1:
    cdef int64_t counter = table.entries[word_id] & COUNTER_MASK
    return counter if counter < OVERFLOW_UNIT else counter + <int64_t>overflow_counts.get(word_id, 0)
