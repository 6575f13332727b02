# CBOW with an unweighted window, as window sums; see sum_tiles.pxd.
#
# The positions of a strip share one random window size, so each end of the window moves in one direction.
# A word is then in the windows of exactly the positions that are in its own window, so the updates of the
# input rows are window sums too, over the strip's errors. Both kinds of sum include the centre, and exclude
# it again with all copies of its row that the context must omit.

from libc.stdint cimport int32_t

from rankvec.kernels.random cimport draw_index
from rankvec.kernels.simd cimport (
    WIDTH,
    compare_equal,
    compare_greater_ints,
    ints,
    load_ints,
    splat_int,
    store_ints,
)
from rankvec.kernels.state cimport MAX_STRIP_LENGTH, Position, State, get_row, register_example
from rankvec.kernels.sums cimport Sum, Term, WindowSums, add_term, begin_update, set_window
from rankvec.splitmix cimport draw_random_bits


cdef inline ints find_copies(ints centres, const int32_t* words, ints window_mask) noexcept nogil:
    return compare_equal(centres, load_ints(words)) & window_mask


cdef inline void count_copies(const Position* strip, int length, int window, int32_t* counts) noexcept nogil:
    """Stores, at twice each position's index, how often its word is in its window, with the centre.

    A SIMD vector holds whole positions, whose even elements are their words.
    """
    cdef const int32_t* words
    cdef ints centres, limits, before, after, total, passed_count
    cdef Py_ssize_t index = 0, offset
    while index < 2 * length:
        words = &strip.word + index
        centres, limits = load_ints(words), load_ints(words + 1)
        before, after = limits & splat_int(0xFFFF), limits >> splat_int(16)
        total, passed_count = splat_int(1), splat_int(0)
        for offset in range(2, 2 * window + 2, 2):  # a true comparison is -1
            total -= find_copies(centres, words - offset, compare_greater_ints(before, passed_count))
            total -= find_copies(centres, words + offset, compare_greater_ints(after, passed_count))
            passed_count += splat_int(1)
        store_ints(counts + index, total)
        index += WIDTH


cdef inline void add_input_decay(State* state, const Position* centre, const Sum* update) noexcept nogil:
    cdef Sum* decay = state.input_updates + state.input_update_count
    cdef float pair_decay = state.decay_scale * state.config.input_decay
    state.input_update_count += 1
    begin_update(decay, update.destination, update.scale * pair_decay * (centre.before + centre.after))
    add_term(decay, update.destination, -1)


cdef inline void add_sliding_strip(
    State* state, Position* strip, int length, const int* indices
) noexcept nogil:
    """Shortens the windows of the strip's positions, which have the maximum size on entry."""
    cdef Py_ssize_t window = 1 + draw_index(draw_random_bits(&state.random), state.config.window), index
    cdef Py_ssize_t first = -min(window, strip.before), end = length + min(window, strip[length - 1].after)
    # These four are indexed by the offset from the start of the strip.
    cdef Term* rows = state.window_terms + state.window_term_count - first
    cdef Term* errors = rows + end
    cdef Sum* updates = state.window_updates + state.window_update_count - first
    cdef Sum* contexts = state.contexts + state.context_count
    state.window_term_count += end - first + length
    state.window_update_count += end - first
    state.context_count += length

    cdef float rate = state.rate
    cdef float* row
    for index in range(first, end):
        row = get_row(state, &state.inputs, strip[index].word)
        rows[index].row = updates[index].base = updates[index].destination = row
        updates[index].scale = rate * state.inputs.rate_scales[strip[index].word]

    cdef const float* zero_row = state.zero_row
    cdef Term* errors_end = errors + length
    cdef Term* first_line_end = errors + min(length, 1 + strip.after)
    cdef Term* last_line = errors + max(0, length - 1 - strip[length - 1].before)
    for index in range(first, 0):
        set_window(updates + index, errors, min(first_line_end, errors + index + window + 1), zero_row, 0)
    for index in range(length, end):
        set_window(updates + index, max(last_line, errors + index - window), errors_end, zero_row, 0)
    for index in range(length):
        errors[index].row = register_example(state, strip + index, indices[index], contexts + index)

    cdef int32_t copy_counts[2 * MAX_STRIP_LENGTH]
    cdef Py_ssize_t before, after, max_width = 0
    cdef int copy_count, max_copy_count = 0
    for index in range(length):
        strip[index].before = before = min(window, strip[index].before)
        strip[index].after = after = min(window, strip[index].after)
        max_width = max(max_width, before + 1 + after)
    count_copies(strip, length, min(window, max_width - 1), copy_counts)
    for index in range(length):
        before, after = strip[index].before, strip[index].after
        copy_count = copy_counts[2 * index] if strip[index].word >= state.config.first_excluded_row else 1
        max_copy_count = max(max_copy_count, copy_count)
        contexts[index].scale = state.context_scales[before + 1 + after - copy_count]
        set_window(
            contexts + index, rows + index - before, rows + index + after + 1, rows[index].row, copy_count
        )
        set_window(
            updates + index,
            max(errors, errors + index - before),
            min(errors_end, errors + index + after + 1),
            errors[index].row,
            copy_count,
        )
    state.strip_contexts[state.strip_count] = WindowSums(contexts, contexts + length, max_width)
    state.strip_updates[state.strip_count] = WindowSums(
        updates + first, updates + end, max(max_copy_count, min(max_width, length))
    )
    state.strip_count += 1
    if state.decay_scale * state.config.input_decay:
        for index in range(length):
            add_input_decay(state, strip + index, updates + index)
