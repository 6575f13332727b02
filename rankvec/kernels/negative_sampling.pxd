# Negative sampling for one block: scores each example with its target and with the negatives found for it.

from libc.stdint cimport int32_t, uint64_t

from rankvec.kernels.activation cimport compute_gradients
from rankvec.kernels.random cimport draw_index
from rankvec.kernels.scores cimport score_pairs
from rankvec.kernels.search cimport find_negatives, score_pool, skip_context_negatives
from rankvec.kernels.simd cimport (
    WIDTH,
    compare_greater,
    find_lowest_bit,
    floats,
    load_floats,
    pack_mask,
    select_floats,
    splat_float,
    store_floats,
)
from rankvec.kernels.state cimport (
    DITHER_OFFSETS,
    GRADIENTS_PER_MASK,
    Example,
    State,
    get_row,
    predict_target,
    queue_row_prefetch,
)
from rankvec.kernels.sums cimport Sum, add_term, add_term_pair, begin_sum, begin_update
from rankvec.splitmix cimport draw_random_bits


cdef inline void queue_target_prefetches(State* state, int first) noexcept nogil:
    """Queues the target rows of the block at example `first`, or of the next batch's first block."""
    cdef int index, word, previous = 0
    for index in range(first, first + state.config.block_size):
        word = predict_target(state, index)
        if word != previous:
            queue_row_prefetch(state, &state.outputs, word)
        previous = word


cdef inline void begin_output_update(State* state, Sum* update, int32_t word) noexcept nogil:
    begin_update(update, get_row(state, &state.outputs, word), state.rate * state.outputs.rate_scales[word])


cdef inline void score_block(State* state, int first, int count) noexcept nogil:
    """Stores the gradient of every target and negative in state.gradients."""
    cdef int negative = state.config.negative, block_size = state.config.block_size, index, trial_count = 0
    cdef const Example* examples = state.examples + first
    cdef const float** hidden = state.hidden + first
    queue_target_prefetches(state, first + count)
    score_pool(state, hidden, count, examples.centre.word)
    for index in range(count):
        state.rows[index] = get_row(state, &state.outputs, examples[index].centre.word)
    score_pairs(hidden, state.rows, count, state.format, state.gradients)
    find_negatives(state, examples, hidden, count)
    if state.config.is_one_sided and state.config.cbow:
        skip_context_negatives(state, examples, count)
    for index in range(count):
        state.weights[index] = state.target_weights[state.trial_counts[index]]
        trial_count += state.trial_counts[index]
    state.stats.trial_count += trial_count
    for index in range(count, block_size):
        state.gradients[index] = state.weights[index] = 0
    cdef int score_count = block_size + count * negative
    state.stats.loss += compute_gradients(
        &state.config, state.gradients, state.labels, state.weights, score_count
    )


cdef inline uint64_t round_small_gradients(State* state, float* gradients, int count) noexcept nogil:
    """Returns a mask of the nonzero results among up to GRADIENTS_PER_MASK gradients of negatives.

    A gradient below `min_gradient` is rounded at random to zero or to that magnitude, without bias.
    """
    cdef const float* dither = state.dither + draw_index(draw_random_bits(&state.random), DITHER_OFFSETS)
    cdef floats min_gradient = splat_float(-state.config.min_gradient), gradient, thresholds
    cdef uint64_t nonzero_bits = 0
    cdef int index = 0
    while index < count:
        gradient = load_floats(gradients + index)
        thresholds = min_gradient * load_floats(dither + index)
        nonzero_bits |= pack_mask(compare_greater(thresholds, gradient)) << index
        store_floats(
            gradients + index, select_floats(compare_greater(gradient, min_gradient), min_gradient, gradient)
        )
        index += WIDTH
    return nonzero_bits & <uint64_t>-1 >> (GRADIENTS_PER_MASK - count)


cdef inline void add_negatives(State* state, const float** hidden, int count) noexcept nogil:
    cdef float* gradients = state.gradients + state.config.block_size
    cdef size_t negative, example
    cdef uint64_t nonzero_bits
    cdef const int32_t* pool_indices = state.chosen_indices
    cdef const int32_t* example_indices = state.example_indices
    cdef Sum* errors = state.errors
    cdef Sum* output_updates = state.output_updates
    cdef Sum* update
    while count > 0:
        nonzero_bits = round_small_gradients(state, gradients, min(<int>GRADIENTS_PER_MASK, count))
        while nonzero_bits:
            negative = find_lowest_bit(nonzero_bits)
            nonzero_bits &= nonzero_bits - 1
            update = output_updates + pool_indices[negative]
            example = example_indices[negative]
            add_term_pair(errors + example, update, update.destination, hidden[example], gradients[negative])
        gradients += GRADIENTS_PER_MASK
        pool_indices += GRADIENTS_PER_MASK
        example_indices += GRADIENTS_PER_MASK
        count -= GRADIENTS_PER_MASK


cdef inline int list_block_terms(State* state, int first, int count) noexcept nogil:
    """Fills state.errors and state.output_updates for a block. Returns the number of updates."""
    cdef const Example* examples = state.examples + first
    cdef const float** hidden = state.hidden + first
    cdef float decay = state.decay_scale * state.config.output_decay
    cdef int index
    cdef Sum* target_update = state.output_updates + state.pool_used - 1
    for index in range(state.pool_used):
        begin_output_update(state, state.output_updates + index, state.pool_words[index])
    for index in range(count):
        if index == 0 or examples[index].centre != examples[index - 1].centre:
            target_update += 1
            begin_output_update(state, target_update, examples[index].centre.word)
            if decay:
                add_term(target_update, target_update.destination, -decay)
        elif decay:
            target_update.terms[0].weight -= decay
        begin_sum(state.errors + index, examples[index].error, NULL, state.config.error_scale)
        if state.nodes.rows:
            add_term(state.errors + index, examples[index].error, 1 / state.config.error_scale)
        add_term_pair(
            state.errors + index,
            target_update,
            target_update.destination,
            hidden[index],
            state.gradients[index],
        )
    add_negatives(state, hidden, count * state.config.negative)
    return target_update + 1 - state.output_updates
