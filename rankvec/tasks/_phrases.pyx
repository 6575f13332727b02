"""Counts the adjacent pairs in a cached corpus, scores them, and joins those above a threshold."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memchr, memcpy

from rankvec.corpus._tokenizer cimport Tokenizer
from rankvec.corpus.page_format cimport LINE_END, PAGE_CAPACITY, Page, read_next_id
from rankvec.corpus.word_table cimport (
    MAX_WORD_BYTES,
    PADDING,
    Word,
    WordTable,
    find_bucket,
    free_table,
    get_bucket_id,
    get_length,
    get_text,
    hash_word,
    intern_word,
    mix_bits,
    prefetch,
    rebuild_buckets,
    reserve_items,
)

import numpy as np


cdef enum:
    MAX_PHRASE_BYTES = 2 * MAX_WORD_BYTES + 1  # a joined pair
    FLUSH_BYTES = 1 << 18
    PREFETCH_DISTANCE = 24  # pairs prefetched ahead of their use, so that their cache misses overlap


cdef struct Pair:
    uint32_t first, second
    int64_t count  # zero marks an empty bucket


cdef struct PairTable:
    Pair* buckets
    size_t bucket_count
    int shift


cdef inline size_t get_home_index(const PairTable* table, uint32_t first, uint32_t second) noexcept nogil:
    # The hash's top bits keep pairs in order when the table is resized, which makes that a linear copy.
    return mix_bits(<uint64_t>first << 32 | second) >> table.shift


cdef inline void prefetch_pair(const PairTable* table, const uint32_t* ids) noexcept nogil:
    prefetch(table.buckets + get_home_index(table, ids[0], ids[1]))


cdef inline Pair* find_pair(const PairTable* table, uint32_t first, uint32_t second) noexcept nogil:
    """Returns the pair's bucket, or the empty bucket where it would be inserted."""
    cdef size_t index = get_home_index(table, first, second)
    cdef Pair* buckets = table.buckets
    while buckets[index].count and (buckets[index].first != first or buckets[index].second != second):
        index = (index + 1) & (table.bucket_count - 1)
    return buckets + index


cdef inline size_t decode_page(const Page* page, uint32_t* word_ids) noexcept nogil:
    cdef const uint8_t* cursor = &page.data[0]
    cdef size_t count = 0
    while cursor < &page.data[page.used]:
        word_ids[count] = read_next_id(&cursor)
        count += 1
    return count


@cython.final
cdef class PhraseFinder:
    """Call count_pairs on all pages, select_pairs once, join_pairs on all pages, and then flush_text."""

    cdef Tokenizer tokenizer  # owns `words`
    cdef const WordTable* words
    cdef int64_t[::1] word_counts
    cdef PairTable pairs
    cdef object pair_memory
    cdef size_t pair_count
    cdef WordTable merged  # strings with an underscore, which several words and pairs may be equal to
    cdef int64_t* merged_counts
    cdef size_t merged_capacity
    cdef uint8_t[::1] text
    cdef size_t text_size
    cdef uint32_t previous_id  # the word that the next one may pair with, or LINE_END
    cdef readonly int64_t line_end_count, entry_count, frequent_entry_count

    def __cinit__(self, Tokenizer tokenizer not None):
        self.tokenizer = tokenizer
        self.words = &tokenizer.table
        self.word_counts = tokenizer.get_counts()
        self.text = np.empty(FLUSH_BYTES + MAX_PHRASE_BYTES + PADDING, np.uint8)
        self.resize_pairs(0)

    def __dealloc__(self):
        free_table(&self.merged)
        free(self.merged_counts)

    def count_pairs(self, bytes pages):
        cdef const Page* first_page = <const Page*><const char*>pages
        cdef uint32_t ids[1 + PAGE_CAPACITY]
        cdef size_t page_index, index, size
        cdef Pair* pair
        for page_index in range(len(pages) // sizeof(Page)):
            ids[0] = self.previous_id
            size = decode_page(first_page + page_index, ids + 1)
            self.previous_id = ids[size]
            if 4 * (self.pair_count + size) > 3 * self.pairs.bucket_count:
                self.resize_pairs(self.pair_count + size)
            for index in range(size):
                if index + PREFETCH_DISTANCE < size:
                    prefetch_pair(&self.pairs, ids + index + PREFETCH_DISTANCE)
                if ids[index + 1] == LINE_END:
                    self.line_end_count += 1
                elif ids[index] != LINE_END:
                    pair = find_pair(&self.pairs, ids[index], ids[index + 1])
                    self.pair_count += pair.count == 0
                    pair[0] = Pair(ids[index], ids[index + 1], pair.count + 1)

    def select_pairs(self, int64_t min_count, float threshold, int64_t token_count):
        """Keeps the pairs that score above `threshold`, and sets `entry_count` and `frequent_entry_count`."""
        cdef size_t index, selected_count = 0
        cdef int64_t joint_count, first_count, second_count
        cdef float score
        cdef Pair* pair
        self.merge_equal_strings()
        for index in range(LINE_END + 1, self.words.size):
            self.record_entry(self.word_counts[index], min_count)
        for index in range(self.merged.size):
            self.record_entry(self.merged_counts[index], min_count)
        for index in range(self.pairs.bucket_count):
            pair = self.pairs.buckets + index
            if not pair.count:
                continue
            self.record_entry(pair.count, min_count)
            score, joint_count = 0, self.resolve_count(pair.count)
            if joint_count >= min_count:
                first_count = self.resolve_count(self.word_counts[pair.first])
                second_count = self.resolve_count(self.word_counts[pair.second])
                if min(first_count, second_count) >= min_count:
                    # In word2phrase's precision and order, so that scores at the threshold round alike.
                    score = <float>(joint_count - min_count) / <float>first_count / <float>second_count
                    score *= <float>token_count
            pair.count = score > threshold
            selected_count += pair.count
        self.resize_pairs(min(4 * selected_count, self.pair_count))  # sparse, as most lookups miss
        self.previous_id = LINE_END

    def join_pairs(self, bytes pages, write):
        """Calls `write` with the text of `pages`. Its end stays buffered for the next call or flush_text."""
        cdef const Page* first_page = <const Page*><const char*>pages
        cdef uint32_t ids[PAGE_CAPACITY]
        cdef size_t page_index, index, size
        cdef bint is_joined
        for page_index in range(len(pages) // sizeof(Page)):
            size = decode_page(first_page + page_index, ids)
            for index in range(size):
                if index + PREFETCH_DISTANCE < size:
                    prefetch_pair(&self.pairs, ids + index + PREFETCH_DISTANCE - 1)
                    prefetch(self.words.entries + ids[index + PREFETCH_DISTANCE])
                if self.text_size >= FLUSH_BYTES:
                    write(self.take_text())
                if ids[index] == LINE_END:
                    self.append_byte(c"\n")
                    self.previous_id = LINE_END
                else:
                    is_joined = find_pair(&self.pairs, self.previous_id, ids[index]).count != 0
                    self.append_byte(c"_" if is_joined else c" ")
                    self.append_word(ids[index])
                    self.previous_id = LINE_END if is_joined else ids[index]

    def flush_text(self) -> bytes:
        """Returns the text that join_pairs left buffered, which includes the last line end."""
        return self.take_text()

    cdef bytes take_text(self):
        cdef size_t size = self.text_size
        self.text_size = 0
        return (<char*>&self.text[0])[:size]

    cdef inline void append_byte(self, uint8_t byte) noexcept:
        self.text[self.text_size] = byte
        self.text_size += 1

    cdef inline void append_word(self, uint32_t word_id) noexcept:
        cdef size_t length = get_length(self.words, word_id)
        memcpy(&self.text[self.text_size], get_text(self.words, word_id), 8)
        if length > 8:
            memcpy(&self.text[self.text_size], get_text(self.words, word_id), length)
        self.text_size += length

    cdef int resize_pairs(self, size_t capacity) except -1:
        """Moves the pairs with a nonzero count to a new table that can store `capacity` pairs."""
        cdef int bits = 4
        while 4 * capacity > <size_t>3 << bits:
            bits += 1
        memory = np.zeros(sizeof(Pair) << bits, np.uint8)  # NumPy asks for huge pages
        cdef uint8_t[::1] view = memory
        cdef PairTable table = PairTable(<Pair*>&view[0], <size_t>1 << bits, 64 - bits)
        cdef Pair pair
        for pair in self.pairs.buckets[:self.pairs.bucket_count]:
            if pair.count:
                find_pair(&table, pair.first, pair.second)[0] = pair
        self.pairs, self.pair_memory = table, memory
        return 0

    cdef int merge_equal_strings(self) except -1:
        """Sums the counts of the word `a_b_c` and the pairs `a_b c` and `a b_c`, as word2phrase does.

        Each of their counts becomes a reference to the total, which `resolve_count` dereferences.
        """
        cdef size_t index
        cdef const uint8_t* text
        cdef const uint8_t* underscore
        cdef Pair* pair
        cdef uint8_t[::1] has_underscore = np.zeros(self.words.size, np.uint8)
        if not rebuild_buckets(&self.merged, 1 << 12):
            raise MemoryError
        for index in range(self.words.size):
            text = get_text(self.words, index)
            underscore = <const uint8_t*>memchr(text, c"_", get_length(self.words, index))
            if underscore != NULL:
                has_underscore[index] = True
                self.merge_count(&self.word_counts[index], text, get_length(self.words, index))
                # The only pair that can be equal to this word although neither half has an underscore.
                pair = find_pair(
                    &self.pairs,
                    self.find_word_id(text, underscore),
                    self.find_word_id(underscore + 1, text + get_length(self.words, index)),
                )
                if pair.count:
                    self.merge_pair(pair)
        for index in range(self.pairs.bucket_count if self.merged.size else 0):
            pair = self.pairs.buckets + index
            if pair.count > 0 and (has_underscore[pair.first] or has_underscore[pair.second]):
                self.merge_pair(pair)
        return 0

    cdef uint32_t find_word_id(self, const uint8_t* start, const uint8_t* end) noexcept:
        """Returns the word's id, or else LINE_END, which is in no pair."""
        if start == end:
            return LINE_END
        cdef Word word = hash_word(start, end - start)
        return max(get_bucket_id(self.words, find_bucket(self.words, &word)), <int64_t>LINE_END)

    cdef int merge_pair(self, Pair* pair) except -1:
        self.append_word(pair.first)
        self.append_byte(c"_")
        self.append_word(pair.second)
        self.merge_count(&pair.count, &self.text[0], self.text_size)
        self.text_size = 0
        return 0

    cdef int merge_count(self, int64_t* count, const uint8_t* text, size_t length) except -1:
        cdef Word key = hash_word(text, length)
        cdef int64_t old_size = self.merged.size, index = intern_word(&self.merged, &key)
        if index < 0 or not reserve_items(
            <void**>&self.merged_counts, &self.merged_capacity, index + 1, sizeof(int64_t)
        ):
            raise MemoryError
        self.merged_counts[index] = count[0] + (self.merged_counts[index] if index < old_size else 0)
        count[0] = ~index
        return 0

    cdef inline int64_t resolve_count(self, int64_t count) noexcept:
        return count if count >= 0 else self.merged_counts[~count]

    cdef inline void record_entry(self, int64_t count, int64_t min_count) noexcept:
        """Skips references, so that a merged string is counted once."""
        if count > 0:
            self.entry_count += 1
            self.frequent_entry_count += count >= min_count
