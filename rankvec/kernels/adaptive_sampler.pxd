# CBOW-a's sampler, as we reconstruct it. It draws a coordinate in proportion to |hidden value| times the
# standard deviation of the output values. It then draws one of the words with the highest values in that
# coordinate if the hidden value is positive, or else one of those with the lowest.

from libc.math cimport logf
from libc.stdint cimport int32_t, uint32_t, uint64_t

from rankvec.kernels.prefetch cimport LINE_FLOATS
from rankvec.kernels.simd cimport (
    WIDTH,
    compare_greater,
    count_bits,
    floats,
    load_floats,
    pack_mask,
    prefetch_to_read,
    prefetch_to_write,
    select_floats,
    splat_float,
    store_floats,
)
from rankvec.kernels.state cimport SortedCoordinateIndex, State, get_row
from rankvec.splitmix cimport draw_random_bits


cdef enum:
    MAX_REDRAWS = 4  # after these, a draw of the target is kept, and its gradient is zero


cdef inline float accumulate_coordinate_weights(
    State* state, const float* hidden, float* element_sums
) noexcept nogil:
    """Returns the total weight of all coordinates, and stores two levels of prefix sums.

    `prefix_sums` accumulates each SIMD element over the row, and `element_sums` those elements' totals.
    """
    cdef floats prefix_sum = splat_float(0), value
    cdef const float* deviations = state.sorted_index.deviations
    cdef int vector
    for vector in range(state.format.part_count):
        value = load_floats(hidden + vector * WIDTH) * load_floats(deviations + vector * WIDTH)
        prefix_sum += select_floats(compare_greater(value, splat_float(0)), value, splat_float(0) - value)
        store_floats(state.sorted_index.prefix_sums + vector * WIDTH, prefix_sum)
    store_floats(element_sums, prefix_sum)
    for vector in range(1, WIDTH):
        element_sums[vector] += element_sums[vector - 1]
    return element_sums[WIDTH - 1]


cdef inline const int32_t* draw_entry(
    State* state, const float* hidden, const float* element_sums
) noexcept nogil:
    cdef const SortedCoordinateIndex* index = &state.sorted_index
    cdef uint64_t bits = draw_random_bits(&state.random)
    cdef float unit = 1.0 / (1 << 24), threshold = (bits >> 40) * unit * element_sums[WIDTH - 1]
    cdef uint64_t is_above = pack_mask(compare_greater(load_floats(element_sums), splat_float(threshold)))
    cdef int element = min(WIDTH - count_bits(is_above), WIDTH - 1)
    threshold -= element_sums[element - 1] if element else 0
    cdef int vector = 0, length = state.format.part_count, half
    while length > 1:
        half = length // 2
        vector += half & -<int>(index.prefix_sums[(vector + half - 1) * WIDTH + element] <= threshold)
        length -= half
    cdef size_t coordinate = min(vector * WIDTH + element, state.config.size - 1)
    cdef float rank = -index.mean_rank * logf(1 - (<uint32_t>bits >> 8) * unit * index.stored_probability)
    cdef size_t list_index = 2 * coordinate + (hidden[coordinate] <= 0)
    return index.extreme_words + list_index * index.length + min(<size_t>rank, index.length - 1)


cdef inline bint draw_adaptive_pool(State* state, const float* hidden, int32_t target) noexcept nogil:
    """Fills the pool for one example. Returns False, and draws nothing, if no coordinate has a weight."""
    cdef float element_sums[WIDTH]
    cdef const int32_t** entries = state.sorted_index.entries
    cdef int pool_index, _attempt
    cdef size_t line
    cdef int32_t word
    if not accumulate_coordinate_weights(state, hidden, element_sums) > 0:
        return False
    for pool_index in range(state.config.shared_pool_size):
        entries[pool_index] = draw_entry(state, hidden, element_sums)
        prefetch_to_read(entries[pool_index])
    for pool_index in range(state.config.shared_pool_size):
        word = entries[pool_index][0]
        for _attempt in range(MAX_REDRAWS):
            if word != target:
                break
            word = draw_entry(state, hidden, element_sums)[0]
        state.pool_words[pool_index] = word
        for line in range(state.stride // LINE_FLOATS):
            prefetch_to_write(get_row(state, &state.outputs, word) + line * LINE_FLOATS)
    return True
