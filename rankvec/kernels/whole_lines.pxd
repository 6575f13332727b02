# CBOW with the whole line as context, in constant time for each position.
#
# A position's context is the sum of the line's rows minus its own row, and its row receives the sum of the
# line's errors minus its own error. If a target's copies are excluded from its context, all are subtracted.
# Until a lane leaves a line, it defers those errors, and adjusts the line's sum as if it had applied them.

from libc.stdint cimport uint16_t

from rankvec.kernels.state cimport LineAccumulator, Position, State, add_example, get_row, get_scratch_row
from rankvec.kernels.sums cimport Sum, add_term, begin_sum, begin_update


cdef struct LineFragment:  # the intersection of a strip and a line
    const Position* line
    int line_length
    int first, end  # within the line
    const int* indices  # of its examples
    bint is_first, is_last  # among the lane's fragments of this line


cdef inline float* get_input_row(const State* state, const Position* position) noexcept nogil:
    return get_row(state, &state.inputs, position.word)


cdef inline void compute_gains(
    State* state, LineAccumulator* accumulator, const LineFragment* fragment
) noexcept nogil:
    """A word that occurs n times in the line receives each error n times."""
    cdef uint16_t* copies = state.copies_in_line
    cdef const Position* line = fragment.line
    cdef int offset, pair_count = 0
    cdef bint is_excluded
    for offset in range(fragment.line_length):
        copies[line[offset].word] += 1
    accumulator.total_gain = 0
    for offset in range(fragment.line_length):
        accumulator.gains[offset] = copies[line[offset].word] * state.inputs.rate_scales[line[offset].word]
        accumulator.total_gain += accumulator.gains[offset]
        pair_count += copies[line[offset].word]
        is_excluded = line[offset].word >= state.config.first_excluded_row
        accumulator.target_copies[offset] = copies[line[offset].word] if is_excluded else 1
    for offset in range(fragment.line_length):
        copies[line[offset].word] = 0
    accumulator.rate_scale = min(1, <float>state.config.max_line_errors / pair_count)


cdef inline void add_contexts(
    State* state, LineAccumulator* accumulator, const LineFragment* fragment
) noexcept nogil:
    cdef Sum* sum
    cdef float scale, copies
    cdef int offset
    if fragment.is_first:
        sum = state.contexts + state.context_count
        state.context_count += 1
        begin_sum(sum, accumulator.sum, state.zero_row, 1)
        for offset in range(fragment.line_length):
            add_term(sum, get_input_row(state, fragment.line + offset), 1)
        compute_gains(state, accumulator, fragment)
    for offset in range(fragment.first, fragment.end):
        copies = accumulator.target_copies[offset]
        scale = 1 / (fragment.line_length - copies) if copies < fragment.line_length else 0
        sum = add_example(state, fragment.line + offset, fragment.indices[offset - fragment.first], scale)
        add_term(sum, accumulator.sum, 1)
        add_term(sum, get_input_row(state, fragment.line + offset), -copies)
        if not fragment.is_first:
            add_term(sum, accumulator.errors, -copies * accumulator.gains[offset])


cdef inline Sum* begin_line_sum(State* state, float* destination) noexcept nogil:
    state.line_sum_count += 1
    begin_sum(state.line_sums + state.line_sum_count - 1, destination, state.zero_row, 1)
    return state.line_sums + state.line_sum_count - 1


cdef inline const float* get_error_row(
    const State* state, const LineFragment* fragment, int offset
) noexcept nogil:
    return get_scratch_row(state, fragment.indices[offset - fragment.first])


cdef inline void add_input_updates(
    State* state, LineAccumulator* accumulator, const LineFragment* fragment
) noexcept nogil:
    cdef float* errors = accumulator.errors
    if fragment.is_last:
        errors = state.line_errors + fragment.indices[0] * state.stride
    cdef Sum* sum = begin_line_sum(state, errors)
    cdef int offset, first = 0, end = fragment.line_length
    cdef float decay = state.decay_scale * state.config.input_decay
    cdef float gain, rate = state.rate * accumulator.rate_scale
    if not fragment.is_first:
        add_term(sum, accumulator.errors, 1)
    for offset in range(fragment.first, fragment.end):
        add_term(sum, get_error_row(state, fragment, offset), rate)
    if not fragment.is_last:
        first, end = fragment.first, fragment.end
        sum = begin_line_sum(state, accumulator.sum)
        add_term(sum, accumulator.sum, 1)
        for offset in range(first, end):
            gain = accumulator.total_gain - accumulator.target_copies[offset] * accumulator.gains[offset]
            add_term(sum, get_error_row(state, fragment, offset), rate * gain)
    for offset in range(first, end):
        sum = state.input_updates + state.input_update_count
        state.input_update_count += 1
        begin_update(
            sum,
            get_input_row(state, fragment.line + offset),
            state.inputs.rate_scales[fragment.line[offset].word],
        )
        if fragment.is_last:
            add_term(sum, errors, 1)
        if fragment.first <= offset < fragment.end:
            add_term(sum, get_error_row(state, fragment, offset), -rate * accumulator.target_copies[offset])
            if decay:
                add_term(sum, sum.destination, -rate * decay * (fragment.line_length - 1))


cdef inline void add_line_strip(
    State* state, LineAccumulator* accumulator, const Position* strip, int length, const int* indices
) noexcept nogil:
    cdef bint ends_lane = (
        state.lane_offset + length == state.lane_length
        or strip + length == state.positions + state.position_count
    )
    cdef LineFragment fragment
    cdef int strip_offset = 0
    while strip_offset < length:
        fragment.first = strip[strip_offset].before
        fragment.line = strip + strip_offset - fragment.first
        fragment.line_length = fragment.first + 1 + strip[strip_offset].after
        fragment.end = min(fragment.line_length, fragment.first + length - strip_offset)
        fragment.indices = indices + strip_offset
        fragment.is_first = fragment.first == 0 or state.lane_offset == 0
        fragment.is_last = fragment.end == fragment.line_length or ends_lane
        add_contexts(state, accumulator, &fragment)
        add_input_updates(state, accumulator, &fragment)
        strip_offset += fragment.end - fragment.first
