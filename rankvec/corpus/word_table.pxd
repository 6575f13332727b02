# An exact hash table of words, which assigns ids in order of first appearance.
# Besides its text, a word costs an 8-byte entry and 6 to 12 bytes of buckets.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy


cdef extern from *:
    """
    #include <stdint.h>
    #include <sys/mman.h>
    #include <unistd.h>
    static inline void prefer_huge_pages(void *block, size_t size) {
    #ifdef MADV_HUGEPAGE
        size_t page_offset = (uintptr_t)block % sysconf(_SC_PAGESIZE);
        if (size >= 1 << 22) madvise((char *)block - page_offset, size + page_offset, MADV_HUGEPAGE);
    #endif
    }
    """
    void prefer_huge_pages(void* block, size_t size) nogil
    void prefetch "__builtin_prefetch"(const void*) nogil
    uint32_t load_bucket "*(volatile uint32_t*)"(const uint32_t*) nogil


cdef enum:
    MAX_WORD_BYTES = 1 << 20
    PADDING = 8  # readable bytes that must follow any word, since words are read eight bytes at a time
    COUNTER_BITS = 24
    REHASH_BATCH_SIZE = 64  # words hashed before any is inserted, so that their cache misses overlap


cdef struct WordTable:
    # Each word's offset in `text`, shifted above a counter of COUNTER_BITS. A last entry holds `text_size`.
    uint64_t* entries
    size_t size, entry_capacity
    # Zero if empty. Otherwise the bits in bucket_mask hold the word's id + 1, and the others a hash tag.
    uint32_t* buckets
    size_t bucket_mask
    uint8_t* text
    size_t text_size, text_capacity


cdef struct Word:
    const uint8_t* text
    size_t length
    uint64_t head, hash


cdef inline uint64_t load_prefix(const uint8_t* text, size_t length) noexcept nogil:
    cdef uint64_t packed_bytes
    memcpy(&packed_bytes, text, 8)
    return packed_bytes & (<uint64_t>-1 >> (64 - 8 * min(length, <size_t>8)))


cdef inline uint64_t mix_bits(uint64_t value) noexcept nogil:
    value = (value ^ value >> 29) * 0x9E3779B97F4A7C15ULL
    return value ^ value >> 32


cdef inline Word hash_word(const uint8_t* text, size_t length) noexcept nogil:
    cdef Word word
    cdef size_t offset = 8
    word.text = text
    word.length = length
    word.head = load_prefix(text, length)
    word.hash = mix_bits(word.head)
    while offset < length:
        word.hash = mix_bits(word.hash * 31 + load_prefix(text + offset, length - offset))
        offset += 8
    return word


cdef inline const uint8_t* get_text(const WordTable* table, size_t word_id) noexcept nogil:
    return table.text + (table.entries[word_id] >> COUNTER_BITS)


cdef inline size_t get_length(const WordTable* table, size_t word_id) noexcept nogil:
    return (table.entries[word_id + 1] >> COUNTER_BITS) - (table.entries[word_id] >> COUNTER_BITS)


cdef inline uint32_t get_tag(const WordTable* table, uint64_t hash) noexcept nogil:
    return hash >> 32 & ~table.bucket_mask


cdef inline uint32_t* get_home_bucket(const WordTable* table, uint64_t hash) noexcept nogil:
    return table.buckets + (hash & table.bucket_mask)


cdef inline int64_t get_bucket_id(const WordTable* table, const uint32_t* bucket) noexcept nogil:
    """Returns -1 for an empty bucket."""
    return <int64_t>(bucket[0] & table.bucket_mask) - 1


cdef inline size_t predict_id(const WordTable* table, const Word* word) noexcept nogil:
    """Returns an id to prefetch: that in the word's home bucket if their tags match, or else 0."""
    cdef size_t untagged = get_home_bucket(table, word.hash)[0] ^ get_tag(table, word.hash)
    return untagged - 1 if untagged - 1 < table.size else 0


cdef inline bint matches_word(const WordTable* table, size_t word_id, const Word* word) noexcept nogil:
    return (
        get_length(table, word_id) == word.length
        and load_prefix(get_text(table, word_id), word.length) == word.head
        and (word.length <= 8 or memcmp(get_text(table, word_id), word.text, word.length) == 0)
    )


cdef inline uint32_t* find_bucket(const WordTable* table, const Word* word) noexcept nogil:
    """Returns the word's bucket, or the empty bucket where it would be inserted."""
    cdef size_t index = word.hash & table.bucket_mask
    cdef uint32_t tag = get_tag(table, word.hash)
    cdef uint32_t* bucket
    while True:
        bucket = table.buckets + index
        if bucket[0] == 0 or (
            (bucket[0] ^ tag) <= table.bucket_mask and matches_word(table, get_bucket_id(table, bucket), word)
        ):
            return bucket
        index = (index + 1) & table.bucket_mask


cdef inline int64_t find_snapshot_id(const WordTable* snapshot, const Word* word) noexcept nogil:
    """Returns the word's id, or -1, in a copy of a table's struct. Words inserted since then are absent.

    Another thread may insert words meanwhile, except those that `needs_reallocation`.
    """
    cdef size_t index = word.hash & snapshot.bucket_mask, word_id
    cdef uint32_t tag = get_tag(snapshot, word.hash), bucket = load_bucket(snapshot.buckets + index)
    while bucket:
        word_id = <size_t>(bucket ^ tag) - 1
        if word_id < snapshot.size and matches_word(snapshot, word_id, word):
            return word_id
        index = (index + 1) & snapshot.bucket_mask
        bucket = load_bucket(snapshot.buckets + index)
    return -1


cdef inline bint is_overloaded(const WordTable* table, size_t word_count) noexcept nogil:
    return 10 * word_count > 7 * table.bucket_mask


cdef inline bint needs_reallocation(const WordTable* table, const Word* word) noexcept nogil:
    """Returns whether inserting `word` would move one of the table's arrays."""
    return (
        table.size + 2 > table.entry_capacity
        or table.text_size + word.length + PADDING > table.text_capacity
        or is_overloaded(table, table.size + 1)
    )


cdef inline bint rebuild_buckets(WordTable* table, size_t bucket_count) noexcept nogil:
    """Hashes the text again, so that the old and the new buckets are never allocated together."""
    cdef uint64_t hashes[REHASH_BATCH_SIZE]
    cdef size_t first = 0, batch_size, offset, index, word_id
    free(table.buckets)
    table.buckets = <uint32_t*>calloc(bucket_count, sizeof(uint32_t)) if bucket_count <= 1ULL << 32 else NULL
    table.bucket_mask = bucket_count - 1
    if table.buckets == NULL:
        return False
    prefer_huge_pages(table.buckets, bucket_count * sizeof(uint32_t))
    while first < table.size:
        batch_size = min(table.size - first, <size_t>REHASH_BATCH_SIZE)
        for offset in range(batch_size):
            word_id = first + offset
            hashes[offset] = hash_word(get_text(table, word_id), get_length(table, word_id)).hash
            prefetch(get_home_bucket(table, hashes[offset]))
        for offset in range(batch_size):
            index = hashes[offset] & table.bucket_mask
            while table.buckets[index]:
                index = (index + 1) & table.bucket_mask
            table.buckets[index] = get_tag(table, hashes[offset]) | (first + offset + 1)
        first += batch_size
    return True


cdef inline bint reserve_items(void** block, size_t* capacity, size_t size, size_t item_size) noexcept nogil:
    if size <= capacity[0]:
        return True
    cdef void* new_block = realloc(block[0], 2 * size * item_size)
    if new_block != NULL:
        block[0] = new_block
        capacity[0] = 2 * size
    return new_block != NULL


cdef inline int reserve_or_raise(
    void* block, size_t* capacity, size_t size, size_t item_size
) except -1 nogil:
    """`block` is the address of the pointer to reallocate."""
    if not reserve_items(<void**>block, capacity, size, item_size):
        with gil:
            raise MemoryError
    return 0


cdef inline int64_t intern_word(WordTable* table, const Word* word) noexcept nogil:
    """Returns the word's id, or -1 if allocation fails. A new word is inserted with a zero counter."""
    cdef uint32_t* bucket = find_bucket(table, word)
    if bucket[0]:
        return get_bucket_id(table, bucket)
    cdef size_t text_size = table.text_size + word.length
    if text_size >> (64 - COUNTER_BITS) or not (
        reserve_items(<void**>&table.entries, &table.entry_capacity, table.size + 2, sizeof(uint64_t))
        and reserve_items(<void**>&table.text, &table.text_capacity, text_size + PADDING, 1)
    ):
        return -1
    memcpy(table.text + table.text_size, word.text, word.length)
    table.entries[table.size] = <uint64_t>table.text_size << COUNTER_BITS
    table.text_size = text_size
    table.size += 1
    table.entries[table.size] = <uint64_t>table.text_size << COUNTER_BITS
    bucket[0] = get_tag(table, word.hash) | table.size
    cdef size_t bucket_count = table.bucket_mask + 1
    if is_overloaded(table, table.size) and not rebuild_buckets(table, 2 * bucket_count):
        return -1
    return table.size - 1


cdef inline void free_table(WordTable* table) noexcept nogil:
    free(table.entries)
    free(table.buckets)
    free(table.text)
