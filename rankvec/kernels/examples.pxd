# Forms a batch's examples. A hidden vector is the weighted mean of a bag of input rows, and the error is
# added to each of those rows. In CBOW a position's context is one bag; in skip-gram each context word is one.

from rankvec.kernels.sliding_windows cimport add_sliding_strip
from rankvec.kernels.state cimport (
    MAX_STRIP_LENGTH,
    Example,
    Position,
    State,
    add_example,
    get_excluded_row,
    get_row,
    get_scratch_row,
    queue_row_prefetch,
)
from rankvec.kernels.sums cimport Sum, add_term, begin_update
from rankvec.kernels.whole_lines cimport add_line_strip


cdef inline Sum* begin_input_updates(State* state, const Position* strip, int length) noexcept nogil:
    """Begins an update for each position in the strip's windows. Returns that of `strip[0]`."""
    cdef int index, first = 0, last = 0, word
    for index in range(length):
        first = min(first, index - strip[index].before)
        last = max(last, index + strip[index].after)
    cdef Sum* updates = state.input_updates + state.input_update_count - first
    for index in range(first, last + 1):
        word = strip[index].word
        begin_update(
            updates + index, get_row(state, &state.inputs, word), state.rate * state.inputs.rate_scales[word]
        )
    state.input_update_count += last + 1 - first
    return updates


cdef inline void add_bag(
    State* state, const Position* centre, Sum* updates, int index, int first, int end
) noexcept nogil:
    """Adds an example for offsets `first` to `end` - 1, where -1 precedes `centre` and 0 follows it."""
    cdef Sum* context = add_example(state, centre, index, 1)
    cdef Sum bag = context[0]
    cdef const float* error = get_scratch_row(state, index)
    cdef const float* weights = state.context_weights
    cdef Sum* update
    cdef const float* excluded_row = get_excluded_row(state, centre.word)
    cdef int offset
    for offset in range(first, end):
        update = updates + offset + (offset >= 0)
        if update.destination != excluded_row:
            add_term(&bag, update.destination, weights[offset])
            add_term(update, error, weights[offset])
    context.end = bag.end
    context.scale = state.context_scales[bag.end - bag.terms]


cdef inline void add_unweighted_pairs(
    State* state, const Position* centre, Sum* updates, int index
) noexcept nogil:
    """Skip-gram without weights: the hidden vectors are the input rows themselves."""
    cdef int offset
    cdef Sum* update
    cdef const float* excluded_row = get_excluded_row(state, centre.word)
    for offset in range(-centre.before, centre.after):
        update = updates + offset + (offset >= 0)
        state.examples[index] = Example(centre, get_scratch_row(state, index))
        if update.destination != excluded_row:
            add_term(update, get_scratch_row(state, index), 1)
            state.hidden[index] = update.destination
        else:
            state.hidden[index] = state.zero_row
        index += 1


cdef inline int count_examples(const State* state, const Position* centre) noexcept nogil:
    return 1 if state.config.cbow else centre.before + centre.after


cdef inline void add_window_strip(
    State* state, const Position* strip, int length, const int* indices
) noexcept nogil:
    cdef Sum* updates = begin_input_updates(state, strip, length)
    cdef const Position* centre
    cdef Sum* update
    cdef float decay = state.decay_scale * state.config.input_decay
    cdef bint decays_once = state.config.is_one_sided and state.config.cbow
    cdef int strip_offset, pair, offset, decay_count
    for strip_offset in range(length):
        centre, update = strip + strip_offset, updates + strip_offset
        if decay:
            decay_count = 1 if decays_once else centre.before + centre.after
            add_term(update, update.destination, -decay * decay_count)
        if state.config.cbow:
            add_bag(state, centre, update, indices[strip_offset], -centre.before, centre.after)
        elif state.weight_gradients:
            for pair in range(centre.before + centre.after):
                offset = pair - centre.before
                add_bag(state, centre, update, indices[strip_offset] + pair, offset, offset + 1)
        else:
            add_unweighted_pairs(state, centre, update, indices[strip_offset])


cdef inline void form_batch(State* state) noexcept nogil:
    """Lists the examples of each lane's next strip, and their sums.

    The lanes are interleaved, so that consecutive targets are far apart in the corpus.
    """
    cdef int next_indices[MAX_STRIP_LENGTH]
    cdef int lane_length = state.lane_length
    cdef int strip_length = min(state.config.strip_length, lane_length - state.lane_offset)
    cdef int strip_offset, position, length, start = state.lane_offset, lane = 0
    cdef const Position* positions = state.positions
    state.example_count = state.context_count = state.line_sum_count = state.input_update_count = 0
    state.window_update_count = state.window_term_count = state.strip_count = 0
    for strip_offset in range(strip_length):
        next_indices[strip_offset] = state.example_count
        position = start + strip_offset
        while position < state.position_count:
            state.example_count += count_examples(state, positions + position)
            position += lane_length
    while start < state.position_count:
        length = min(strip_length, state.position_count - start)
        if state.line_accumulators:
            add_line_strip(state, state.line_accumulators + lane, positions + start, length, next_indices)
        elif state.config.slides_window:
            add_sliding_strip(state, state.positions + start, length, next_indices)
        else:
            add_window_strip(state, positions + start, length, next_indices)
        for strip_offset in range(length):
            next_indices[strip_offset] += count_examples(state, positions + start + strip_offset)
        start += lane_length
        lane += 1


cdef inline void queue_input_prefetches(State* state, const Example* examples, int count) noexcept nogil:
    """Queues the input rows that enter these examples' windows in the next batch."""
    cdef int max_window = MAX_STRIP_LENGTH if state.config.slides_window else 16
    cdef int index, position, distance = state.config.strip_length + min(state.config.max_offset, max_window)
    for index in range(count):
        if index == 0 or examples[index].centre != examples[index - 1].centre:
            position = examples[index].centre - state.positions + distance
            if position < state.position_count:
                queue_row_prefetch(state, &state.inputs, state.positions[position].word)
