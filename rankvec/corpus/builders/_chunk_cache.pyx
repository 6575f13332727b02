"""Rewrites each whitespace-separated chunk of a text, and computes each distinct chunk's result once."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from rankvec.corpus.separators cimport find_word_end, get_gap_length
from rankvec.corpus.word_table cimport (
    Word,
    WordTable,
    free_table,
    get_home_bucket,
    get_length,
    get_text,
    hash_word,
    intern_word,
    predict_id,
    prefetch,
    rebuild_buckets,
    reserve_or_raise,
)

cdef enum:
    LINE_END = 0  # the id of the chunk "\n"
    CHUNKS_PER_BATCH = 128  # chunks hashed before any is looked up, so that their cache misses overlap
    COPY_BYTES = 16  # text of at most this length is copied with one instruction

cdef enum:  # the character classes, which word_boundaries.py defines
    OTHER
    BREAK
    INFIX
    CAPITAL
    FIRST_ALPHABET

cdef bytes END_PADDING = b" " * (1 + COPY_BYTES)


cdef struct Insertion:
    size_t offset  # in the plain text
    uint32_t chunk_id


cdef inline void copy_text(uint8_t* destination, const uint8_t* source, size_t length) noexcept nogil:
    """Both buffers need COPY_BYTES of padding."""
    if length <= COPY_BYTES:
        memcpy(destination, source, COPY_BYTES)
    else:
        memcpy(destination, source, length)


cdef inline uint8_t read_class(const uint8_t** cursor, const uint8_t* classes) noexcept nogil:
    """Returns the class of the UTF-8 character at `cursor`, and advances `cursor` past it."""
    cdef const uint8_t* text = cursor[0]
    if text[0] < 0x80:
        cursor[0] += 1
        return classes[text[0]]
    if text[0] < 0xE0:
        cursor[0] += 2
        return classes[(text[0] & 0x1F) << 6 | text[1] & 0x3F]
    if text[0] < 0xF0:
        cursor[0] += 3
        return classes[(text[0] & 0x0F) << 12 | (text[1] & 0x3F) << 6 | text[2] & 0x3F]
    cursor[0] += 4
    return OTHER


cdef inline uint8_t* write_plain_chunk(
    const uint8_t* cursor, const uint8_t* end, const uint8_t* classes, uint8_t* output
) noexcept nogil:
    """Writes each word and a space. Returns the end of the output, or NULL if the chunk is not plain."""
    cdef const uint8_t* start
    cdef const uint8_t* next_start
    cdef uint8_t character_class, alphabet
    cdef bint follows_word = False, follows_infix = False
    while cursor < end:
        start = cursor
        character_class = read_class(&cursor, classes)
        if character_class == OTHER or (follows_infix and character_class >= CAPITAL):
            return NULL
        follows_infix = follows_word and character_class == INFIX
        follows_word = character_class >= CAPITAL
        if not follows_word:
            continue
        alphabet = max(character_class, <uint8_t>FIRST_ALPHABET)
        next_start = cursor
        while cursor < end and read_class(&next_start, classes) == alphabet:
            cursor = next_start
        copy_text(output, start, cursor - start)
        output[0] |= 0x20 if character_class == CAPITAL else 0
        output += cursor - start
        if alphabet != FIRST_ALPHABET or cursor[0] >= 0x80 or classes[cursor[0]] != CAPITAL:
            output[0] = c" "
            output += 1
    return output


@cython.final
cdef class ChunkCache:
    """One thread at a time may use a cache.

    `character_classes` has a byte for each code point below 65536. A chunk is plain if those determine its
    tokens. It then bypasses the cache.
    """

    cdef bytes character_classes
    cdef WordTable table
    cdef bytearray results
    cdef size_t* result_offsets  # the result of chunk i is results[result_offsets[i] : result_offsets[i + 1]]
    # The current text is its plain chunks, with the results of the other chunks inserted.
    cdef uint8_t* plain_text
    cdef Insertion* insertions
    cdef size_t result_count, offset_capacity, plain_size, plain_capacity, insertion_count, insertion_capacity

    def __cinit__(self, bytes character_classes not None):
        cdef Word line_end = hash_word(b"\n        ", 1)
        if len(character_classes) != 1 << 16:
            raise ValueError("character_classes must have 65536 bytes")
        self.character_classes = character_classes
        self.results = bytearray(b"\n" + bytes(COPY_BYTES))
        if not rebuild_buckets(&self.table, 1 << 12) or intern_word(&self.table, &line_end) < 0:
            raise MemoryError
        reserve_or_raise(&self.result_offsets, &self.offset_capacity, 2, sizeof(size_t))
        self.result_offsets[0], self.result_offsets[1] = 0, 1
        self.result_count = 1

    def __dealloc__(self):
        free_table(&self.table)
        free(self.result_offsets)
        free(self.plain_text)
        free(self.insertions)

    def count_bytes(self) -> int:
        """Returns the approximate memory of the cached chunks and results."""
        return self.table.text_size + len(self.results) + 24 * self.table.size

    def rewrite_text(self, bytes text, split_chunks) -> bytes:
        """Returns the tokens of `text`, with a space after each that is not followed by a line break.

        `split_chunks` maps lines of one chunk each to as many lines of tokens, each followed by a space.
        """
        cdef bytes padded_text = text + END_PADDING
        reserve_or_raise(&self.plain_text, &self.plain_capacity, 2 * len(padded_text), 1)
        reserve_or_raise(&self.insertions, &self.insertion_capacity, len(padded_text), sizeof(Insertion))
        cdef const uint8_t* cursor = padded_text
        cdef const uint8_t* classes = self.character_classes
        cdef size_t size = len(text)
        with nogil:
            self.scan_text(cursor, cursor + size, classes)
        if self.table.size > self.result_count:
            self.compute_results(self.result_count, split_chunks)
        cdef bytearray buffer = bytearray(self.count_output_bytes() + COPY_BYTES)
        cdef uint8_t* output = buffer
        cdef const uint8_t* results = self.results
        with nogil:
            size = self.join_results(results, output)
        return output[:size]

    cdef int scan_text(
        self, const uint8_t* cursor, const uint8_t* end, const uint8_t* classes
    ) except -1 nogil:
        cdef Word chunks[CHUNKS_PER_BATCH]
        cdef size_t length, batch_size = 0, plain_size = 0
        cdef uint8_t* plain_end
        self.insertion_count = 0
        while cursor < end:
            if cursor[0] == c"\n":
                length = 1
            elif length := get_gap_length(cursor):
                cursor += length
                continue
            else:
                length = find_word_end(cursor) - cursor
            plain_end = write_plain_chunk(cursor, cursor + length, classes, self.plain_text + plain_size)
            if plain_end != NULL:
                plain_size = plain_end - self.plain_text
            else:
                chunks[batch_size] = hash_word(cursor, length)
                prefetch(get_home_bucket(&self.table, chunks[batch_size].hash))
                self.insertions[self.insertion_count + batch_size].offset = plain_size
                batch_size += 1
                if batch_size == CHUNKS_PER_BATCH:
                    self.intern_chunks(chunks, batch_size)
                    batch_size = 0
            cursor += length + (cursor[length] == c" ")
        self.plain_size = plain_size
        return self.intern_chunks(chunks, batch_size)

    cdef int intern_chunks(self, const Word* chunks, size_t chunk_count) except -1 nogil:
        cdef size_t index
        cdef int64_t chunk_id
        for index in range(chunk_count):
            prefetch(self.table.entries + predict_id(&self.table, chunks + index))
        for index in range(chunk_count):
            chunk_id = intern_word(&self.table, chunks + index)
            if chunk_id < 0:
                with gil:
                    raise MemoryError
            self.insertions[self.insertion_count].chunk_id = chunk_id
            self.insertion_count += 1
        return 0

    cdef int compute_results(self, size_t first_id, split_chunks) except -1:
        cdef size_t chunk_id, size = self.result_offsets[first_id]
        cdef bytes lines = split_chunks(b"\n".join([
            get_text(&self.table, chunk_id)[:get_length(&self.table, chunk_id)]
            for chunk_id in range(first_id, self.table.size)
        ]) + b"\n")
        if <size_t>lines.count(b"\n") != self.table.size - first_id:
            raise ValueError("split_chunks must return one line for each chunk")
        reserve_or_raise(&self.result_offsets, &self.offset_capacity, self.table.size + 1, sizeof(size_t))
        self.results[size:] = lines.replace(b"\n", b"") + bytes(COPY_BYTES)
        cdef char byte
        chunk_id = first_id
        for byte in lines:
            if byte == c"\n":
                chunk_id += 1
                self.result_offsets[chunk_id] = size
            else:
                size += 1
        self.result_count = self.table.size  # only now, so that the chunks of a failed call stay pending
        return 0

    cdef size_t count_output_bytes(self) noexcept:
        cdef size_t index, chunk_id, size = self.plain_size
        for index in range(self.insertion_count):
            chunk_id = self.insertions[index].chunk_id
            size += self.result_offsets[chunk_id + 1] - self.result_offsets[chunk_id]
        return size

    cdef size_t join_results(self, const uint8_t* results, uint8_t* output) noexcept nogil:
        """Returns the size of the output."""
        cdef size_t index, length, plain_offset = 0, size = 0
        cdef const size_t* offsets = self.result_offsets
        cdef Insertion insertion
        for index in range(self.insertion_count):
            insertion = self.insertions[index]
            copy_text(output + size, self.plain_text + plain_offset, insertion.offset - plain_offset)
            size += insertion.offset - plain_offset
            plain_offset = insertion.offset
            if insertion.chunk_id == LINE_END and size and output[size - 1] == c" ":
                size -= 1
            length = offsets[insertion.chunk_id + 1] - offsets[insertion.chunk_id]
            copy_text(output + size, results + offsets[insertion.chunk_id], length)
            size += length
        copy_text(output + size, self.plain_text + plain_offset, self.plain_size - plain_offset)
        return size + self.plain_size - plain_offset
