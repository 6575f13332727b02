# The parallel stage of tokenization: splits a block of text into words, and counts and encodes those that a
# snapshot of the word table has. The other words get their ids later, in the order of the blocks.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from rankvec.corpus.page_format cimport LINE_END, Page, append_id
from rankvec.corpus.separators cimport find_word_end, get_gap_length
from rankvec.corpus.word_counters cimport add_count
from rankvec.corpus.word_table cimport (
    MAX_WORD_BYTES,
    PADDING,
    Word,
    WordTable,
    find_snapshot_id,
    get_home_bucket,
    get_text,
    hash_word,
    predict_id,
    prefetch,
    reserve_or_raise,
)


cdef enum:
    WORDS_PER_BATCH = 64  # words hashed before any is looked up, so that their cache misses overlap
    COUNT_CACHE_BITS = 15
    COUNT_CACHE_SIZE = 1 << COUNT_CACHE_BITS
    TAG_BITS = 16
    TAG_MASK = (1 << TAG_BITS) - 1
    MISSES_PER_EVICTION = 16  # so that frequent words regain their slots much sooner than they lose them


# Consecutive tokens. All but the last are known words, whose ids are encoded in `Scanner.encoded_ids`.
# The last is a line end, an unknown word, or the last word of a batch.
cdef struct Run:
    uint16_t encoded_count, encoded_bytes
    int32_t last_id  # -1 if `last_word` is unknown, and so not yet counted
    Word last_word


cdef struct Scanner:
    uint8_t* text
    uint8_t* encoded_ids
    Run* runs
    size_t text_capacity, encoded_capacity, run_capacity, encoded_bytes, run_count
    # Counts that are not yet added to the table, whose frequent words all threads would contend for.
    # The low bits of an id select its slot, which holds a count above a tag: the id's other bits.
    uint64_t count_cache[COUNT_CACHE_SIZE]
    size_t miss_count


cdef inline Word hash_line_end() noexcept nogil:
    return hash_word(<const uint8_t*>b"</s>        ", 4)


cdef inline int flush_slot(
    Scanner* scanner, WordTable* table, dict overflow_counts, size_t slot
) except -1 nogil:
    cdef uint64_t cached = scanner.count_cache[slot]
    scanner.count_cache[slot] &= TAG_MASK
    if cached > TAG_MASK:
        add_count(table, overflow_counts, (cached & TAG_MASK) << COUNT_CACHE_BITS | slot, cached >> TAG_BITS)
    return 0


cdef inline int count_miss(
    Scanner* scanner, WordTable* table, dict overflow_counts, size_t word_id
) except -1 nogil:
    add_count(table, overflow_counts, word_id, 1)
    scanner.miss_count += 1
    if scanner.miss_count % MISSES_PER_EVICTION == 0:
        flush_slot(scanner, table, overflow_counts, word_id % COUNT_CACHE_SIZE)
        scanner.count_cache[word_id % COUNT_CACHE_SIZE] = word_id >> COUNT_CACHE_BITS
    return 0


cdef inline int scan_batch(
    Scanner* scanner, WordTable* snapshot, dict overflow_counts, const Word* words, int word_count
) except -1 nogil:
    cdef size_t predicted_ids[WORDS_PER_BATCH]
    cdef uint32_t missed_ids[WORDS_PER_BATCH]
    cdef Page encoded
    cdef Run* run
    cdef int index, run_start = 0, run_offset = 0, miss_count = 0
    cdef int64_t word_id
    cdef uint64_t* slot
    cdef bint is_cached
    for index in range(word_count):
        predicted_ids[index] = predict_id(snapshot, words + index)
        prefetch(snapshot.entries + predicted_ids[index])
    for index in range(word_count):
        prefetch(get_text(snapshot, predicted_ids[index]))
        prefetch(scanner.count_cache + predicted_ids[index] % COUNT_CACHE_SIZE)
    reserve_or_raise(&scanner.runs, &scanner.run_capacity, scanner.run_count + word_count, sizeof(Run))
    encoded.used = 0
    for index in range(word_count):
        word_id = find_snapshot_id(snapshot, words + index)
        if word_id >= 0:
            slot = scanner.count_cache + word_id % COUNT_CACHE_SIZE
            is_cached = slot[0] & TAG_MASK == <uint64_t>word_id >> COUNT_CACHE_BITS
            slot[0] += is_cached << TAG_BITS
            missed_ids[miss_count] = word_id
            miss_count += not is_cached
        if word_id > LINE_END and index < word_count - 1:
            append_id(&encoded, word_id)
        else:
            run = scanner.runs + scanner.run_count
            run.encoded_count, run.encoded_bytes = index - run_start, encoded.used - run_offset
            run.last_id, run.last_word = word_id, words[index]
            scanner.run_count += 1
            run_start, run_offset = index + 1, encoded.used
    scanner.encoded_bytes += run_offset
    reserve_or_raise(&scanner.encoded_ids, &scanner.encoded_capacity, scanner.encoded_bytes + PADDING, 1)
    memcpy(scanner.encoded_ids + scanner.encoded_bytes - run_offset, encoded.data, run_offset)
    for index in range(miss_count):
        count_miss(scanner, snapshot, overflow_counts, missed_ids[index])
    return 0


cdef inline Py_ssize_t scan_text(
    Scanner* scanner, WordTable* snapshot, dict overflow_counts, size_t size
) except -2 nogil:
    """Scans `size` bytes of `scanner.text`. Returns -1, or the offset of a word over MAX_WORD_BYTES."""
    cdef Word words[WORDS_PER_BATCH]
    cdef Word line_end = hash_line_end()
    cdef int pending_count = 0, gap
    cdef const uint8_t* cursor = scanner.text
    cdef const uint8_t* end = cursor + size
    cdef const uint8_t* stop
    scanner.run_count = scanner.encoded_bytes = 0
    while cursor < end:
        gap = get_gap_length(cursor)
        if not gap:
            stop = find_word_end(cursor)
            if stop - cursor > MAX_WORD_BYTES:
                return cursor - scanner.text
            words[pending_count] = hash_word(cursor, stop - cursor)
            prefetch(get_home_bucket(snapshot, words[pending_count].hash))
            pending_count += 1
            cursor = stop + (stop[0] == c" ")
        else:
            if cursor[0] == c"\n" or (cursor[0] == c"\r" and cursor[1] != c"\n"):
                words[pending_count] = line_end
                pending_count += 1
            cursor += gap
        if pending_count == WORDS_PER_BATCH or cursor >= end:
            scan_batch(scanner, snapshot, overflow_counts, words, pending_count)
            pending_count = 0
    return -1


cdef inline void free_scanner(Scanner* scanner) noexcept nogil:
    if scanner:
        free(scanner.text)
        free(scanner.encoded_ids)
        free(scanner.runs)
        free(scanner)
