# Selects negatives. An example has `negative` searches. Each examines one drawn word per trial until one
# scores within epsilon of the target, and returns the best. Plain negative sampling is a search of one trial.
#
# The searches of one example are the elements of a SIMD vector. Trial t of search j examines the pool's entry
# (start + t * negative + j) mod size, where each example has a random start. Without a shared pool, that
# entry is drawn when a search needs it.

from libc.stdint cimport int32_t, uint64_t

from rankvec.kernels.adaptive_sampler cimport draw_adaptive_pool
from rankvec.kernels.random cimport draw_index, draw_word
from rankvec.kernels.scores cimport score_all_pairs
from rankvec.kernels.simd cimport (
    WIDTH,
    compare_equal,
    compare_greater,
    count_bits,
    floats,
    ints,
    load_floats,
    load_ints,
    mask_first_elements,
    pack_mask,
    prefetch_to_read,
    select_floats,
    select_ints,
    splat_float,
    splat_int,
    store_floats,
    store_ints,
)
from rankvec.kernels.state cimport Example, Position, State, get_row, queue_row_prefetch
from rankvec.splitmix cimport draw_random_bits


cdef enum:
    DRAW_QUEUE_LENGTH = 16  # unpooled draws wait in a queue this long while their rows are prefetched
    MAX_BRANCHLESS_TRIALS = 4  # up to this many trials, an early exit costs more than it saves


cdef inline floats get_skipped_score() noexcept nogil:
    """Returns a score that gives a negative a gradient of zero."""
    return splat_float(-1e30)


cdef inline int get_draw_queue_length(const State* state) noexcept nogil:
    return state.config.shared_pool_size or DRAW_QUEUE_LENGTH


cdef inline int32_t take_queued_draw(State* state, int index) noexcept nogil:
    """Returns the word at `index` of the draw queue, and replaces it with a new draw."""
    cdef int32_t word = state.queued_words[index]
    cdef int32_t successor = draw_word(state.queued_bits[index], state.noise, state.word_count)
    cdef uint64_t bits = draw_random_bits(&state.random)
    state.queued_words[index] = successor
    state.queued_bits[index] = bits
    prefetch_to_read(state.noise + draw_index(bits, state.word_count))
    queue_row_prefetch(state, &state.outputs, successor)
    return word


cdef inline void fill_draw_queue(State* state) noexcept nogil:
    cdef int index
    state.taken_draw_count = 0
    for index in range(get_draw_queue_length(state)):
        state.queued_bits[index] = draw_random_bits(&state.random)
        take_queued_draw(state, index)


cdef inline void score_pool(State* state, const float** hidden, int count, int32_t target) noexcept nogil:
    """Draws a block's pool and scores it. Words and scores repeat past its end, where searches wrap."""
    cdef int size = state.config.shared_pool_size, index, example
    cdef float* scores = state.scores
    cdef size_t pitch = state.score_pitch
    cdef int32_t* search_starts = state.search_starts
    state.pool_used = size
    if not size:
        return
    # The adaptive sampler has blocks of one example.
    if not (state.sorted_index.extreme_words and draw_adaptive_pool(state, hidden[0], target)):
        for index in range(size):
            state.pool_words[index] = take_queued_draw(state, index)
    for index in range(size):
        state.rows[index] = get_row(state, &state.outputs, state.pool_words[index])
    for index in range(size, size + WIDTH):
        state.pool_words[index] = state.pool_words[index - size]
    score_all_pairs(
        hidden, count, state.rows, size, state.format, scores, pitch, &state.prefetch_queue
    )
    cdef uint64_t random = state.random
    for example in range(count):
        index = size
        while index < size + WIDTH:
            store_floats(scores + index, load_floats(scores))
            index += size
        scores += pitch
        search_starts[example] = draw_index(draw_random_bits(&random), size)
    state.random = random


cdef inline void draw_unpooled(State* state, const float* hidden, int index, ints active_mask) noexcept nogil:
    """Without a shared pool: draws and scores a word for each active search."""
    cdef int32_t is_active[WIDTH]
    cdef int indices[WIDTH]
    cdef float scores[WIDTH]
    cdef int element, count = 0
    store_ints(is_active, active_mask)
    for element in range(WIDTH):
        if is_active[element]:
            state.pool_words[index + element] = take_queued_draw(
                state, state.taken_draw_count % DRAW_QUEUE_LENGTH
            )
            state.taken_draw_count += 1
            state.rows[count] = get_row(state, &state.outputs, state.pool_words[index + element])
            indices[count] = index + element
            count += 1
    score_all_pairs(&hidden, 1, state.rows, count, state.format, scores, 0, &state.prefetch_queue)
    for element in range(count):
        state.scores[indices[element]] = scores[element]
        state.pool_used = max(state.pool_used, indices[element] + 1)


cdef inline void search_block(
    State* state, const Example* examples, const float** hidden, int count, int max_trials, bint is_pooled
) noexcept nogil:
    cdef int negative = state.config.negative, size = state.pool_size, trial_stride = negative % size
    cdef int example, first, trial, start, index, trial_count
    cdef float epsilon = state.config.epsilon
    cdef const int32_t* words = state.pool_words
    cdef const int32_t* indices = state.wrapped_indices
    cdef const float* scores = state.scores
    cdef float* chosen_scores = state.gradients + state.config.block_size
    cdef int32_t* chosen_indices = state.chosen_indices
    cdef int32_t* trial_counts = state.trial_counts
    cdef floats skipped_score = get_skipped_score()  # replaces a drawn target's score
    cdef floats threshold, score, best
    cdef ints target, active_mask, better_mask, best_index
    cdef ints later_trials_mask = splat_int(0 if state.config.keeps_first_draw else -1)
    for example in range(count):
        target = splat_int(examples[example].centre.word)
        threshold = splat_float(state.gradients[example] - epsilon)
        start = state.search_starts[example]
        first = trial_count = 0
        while True:
            active_mask = mask_first_elements(negative - first)
            best = skipped_score
            best_index = splat_int(0)
            index = start
            for trial in range(max_trials):
                if not is_pooled:
                    draw_unpooled(state, hidden[example], index, active_mask)
                score = select_floats(
                    compare_equal(load_ints(words + index), target),
                    skipped_score,
                    load_floats(scores + index),
                )
                better_mask = active_mask & compare_greater(score, best)
                if trial:
                    better_mask &= later_trials_mask
                best = select_floats(better_mask, score, best)
                best_index = select_ints(better_mask, load_ints(indices + index), best_index)
                trial_count += count_bits(pack_mask(active_mask))
                active_mask &= ~compare_greater(score, threshold)
                if max_trials > MAX_BRANCHLESS_TRIALS and not pack_mask(active_mask):
                    break
                index += trial_stride - (size & -<int>(index + trial_stride >= size))
            store_floats(chosen_scores + first, best)
            store_ints(chosen_indices + first, best_index)
            first += WIDTH
            if first >= negative:
                break
            start = indices[start + WIDTH]
        trial_counts[example] = trial_count
        scores += state.score_pitch
        chosen_scores += negative
        chosen_indices += negative


cdef inline void find_negatives(
    State* state, const Example* examples, const float** hidden, int count
) noexcept nogil:
    """Reads the targets' scores from state.gradients, and appends the scores of the negatives.

    Also fills state.chosen_indices and state.trial_counts. Without a shared pool, a block is one example.
    """
    cdef int max_trials = state.config.max_trials
    if not state.config.shared_pool_size:
        search_block(state, examples, hidden, count, max_trials, False)
    elif max_trials == 1:  # a constant lets the compiler unroll the common cases
        search_block(state, examples, hidden, count, 1, True)
    elif max_trials == 2:
        search_block(state, examples, hidden, count, 2, True)
    else:
        search_block(state, examples, hidden, count, max_trials, True)


cdef inline void skip_context_negatives(State* state, const Example* examples, int count) noexcept nogil:
    """Skips each negative that is in its example's context, and would be excluded from it as a target.

    Such a word is never a target of that context, so lowering its score would only use up the model's rank.
    """
    cdef int negative = state.config.negative, example, first, element, offset
    cdef int32_t chosen_words[WIDTH]
    cdef const int32_t* chosen_indices = state.chosen_indices
    cdef float* scores = state.gradients + state.config.block_size
    cdef const Position* centre
    cdef floats skipped_score = get_skipped_score()
    cdef ints words, mask
    for example in range(count):
        centre, first = examples[example].centre, 0
        while first < negative:
            for element in range(WIDTH):
                chosen_words[element] = state.pool_words[chosen_indices[first + element]]
            words, mask = load_ints(chosen_words), splat_int(0)
            for offset in range(-centre.before, centre.after + 1):
                if centre[offset].word >= state.config.first_excluded_row:
                    mask |= compare_equal(words, splat_int(centre[offset].word))
            mask &= mask_first_elements(negative - first)
            store_floats(scores + first, select_floats(mask, skipped_score, load_floats(scores + first)))
            first += WIDTH
        scores += negative
        chosen_indices += negative
