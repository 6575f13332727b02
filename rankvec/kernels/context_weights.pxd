# Learned context weights: one for each offset in the window, which scales the input row at that offset.

from rankvec.kernels.scores cimport score_pairs
from rankvec.kernels.state cimport Position, State, get_excluded_row, get_row


cdef inline void accumulate_weight_gradients(State* state) noexcept nogil:
    """Adds, for each offset, the dot products of the batch's errors with the input rows at that offset."""
    cdef const Position* centre
    cdef int index = 0, pair, pair_count, offset
    while index < state.example_count:
        centre = state.examples[index].centre
        pair_count = centre.before + centre.after
        for pair in range(pair_count):
            offset = pair - centre.before
            state.rows[pair] = get_row(state, &state.inputs, centre[offset + (offset >= 0)].word)
            if state.rows[pair] == get_excluded_row(state, centre.word):
                state.rows[pair] = state.zero_row
            state.paired_errors[pair] = state.examples[index + (0 if state.config.cbow else pair)].error
        score_pairs(state.paired_errors, state.rows, pair_count, state.format, state.scores)
        for pair in range(pair_count):
            state.weight_gradients[pair - centre.before] += state.scores[pair]
        index += 1 if state.config.cbow else pair_count


cdef inline void update_context_weights(State* state) noexcept nogil:
    cdef int offset
    for offset in range(-state.config.max_offset, state.config.max_offset):
        state.context_weights[offset] += (
            state.rate * state.config.weight_rate_scale * state.weight_gradients[offset]
        )
        state.weight_gradients[offset] = 0
