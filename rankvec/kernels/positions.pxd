# Converts token cache pages to positions: the tokens that subsampling keeps, each with its window.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from rankvec.corpus.page_format cimport LINE_END, MAX_SENTENCE, Page, read_next_id
from rankvec.kernels.random cimport draw_index
from rankvec.kernels.state cimport Position, State, Token
from rankvec.splitmix cimport draw_random_bits


cdef inline void shuffle_sentence(State* state, Position* sentence, int length) noexcept nogil:
    cdef int index, other
    for index in range(1, length):
        other = draw_index(draw_random_bits(&state.random), index + 1)
        sentence[index].word, sentence[other].word = sentence[other].word, sentence[index].word


cdef inline void draw_one_sided_windows(State* state, Position* sentence, int length) noexcept nogil:
    """CBOW weights its context by distance, so only skip-gram draws the length of a window."""
    cdef int index, max_offset = state.config.max_offset
    cdef bint is_reversed
    for index in range(length):
        if not state.config.cbow:
            max_offset = 1 + draw_index(draw_random_bits(&state.random), state.config.window)
        is_reversed = draw_random_bits(&state.random) >> 33 < state.config.reverse_threshold
        sentence[index].before = 0 if is_reversed else min(max_offset, index)
        sentence[index].after = min(max_offset, length - 1 - index) if is_reversed else 0


cdef inline int draw_windows(State* state, Position* sentence, int length) noexcept nogil:
    """Returns the number of positions to keep, which is 0 for a single word, since it has no context."""
    cdef int index, max_offset = state.config.max_offset
    if length < 2:
        return 0
    if state.config.is_one_sided:
        draw_one_sided_windows(state, sentence, length)
        return length
    if not state.config.window and length > max_offset + 1:
        # Skip-gram pairs each word of a long line with a sample: its neighbours after a shuffle.
        shuffle_sentence(state, sentence, length)
        max_offset //= 2
    for index in range(length):
        if state.config.window and not state.config.slides_window:
            max_offset = 1 + draw_index(draw_random_bits(&state.random), state.config.window)
        sentence[index].before = min(max_offset, index)
        sentence[index].after = min(max_offset, length - 1 - index)
    return length


cdef inline int restore_context_word(
    State* state, Position* sentence, const uint8_t* cursor, const uint8_t* end
) noexcept nogil:
    """Restores a random discarded word if subsampling kept only one rare word. Returns the new length."""
    cdef uint32_t candidate_count = 0
    cdef Token token
    while cursor < end:
        token = state.tokens[read_next_id(&cursor)]
        if token.word == <uint32_t>sentence[0].word:
            if not token.keep_threshold >> 31:  # a subsampled word has many other occurrences
                return 1
        elif token.word:
            candidate_count += 1
            if draw_index(draw_random_bits(&state.random), candidate_count) == 0:
                sentence[1].word = token.word
    return 1 + (candidate_count > 0)


cdef inline void add_page(State* state, const Page* page) noexcept nogil:
    cdef const uint8_t* cursor = &page.data[0]
    cdef const uint8_t* line = cursor
    cdef Position* sentence = state.positions + state.position_count
    cdef uint64_t random = draw_random_bits(&state.random)
    cdef int length = 0, token_count = 0
    cdef uint32_t word_id
    cdef Token token
    while cursor < page.data + page.used:
        word_id = read_next_id(&cursor)
        token = state.tokens[word_id]
        token_count += token.word != 0
        sentence[length].word = token.word
        length += draw_random_bits(&random) >> 33 < token.keep_threshold
        if word_id == LINE_END or length == MAX_SENTENCE:
            if length == 1 and state.config.restores_context_word:
                length = restore_context_word(state, sentence, line, cursor)
            sentence += draw_windows(state, sentence, length)
            length, line = 0, cursor
    sentence += draw_windows(state, sentence, length)
    state.position_count = sentence - state.positions
    state.stats.token_count += token_count
