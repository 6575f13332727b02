# Hierarchical softmax for one block: scores each example with the nodes on its target's path in the tree.
#
# Consecutive examples of one position form a group, which has one update for each node. Its errors and its
# updates are two products; see sums.pxd. The scores of all examples are in one array, with each path padded
# to whole SIMD vectors.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from rankvec.kernels.activation cimport SIGMOID_LIMIT, compute_gradient
from rankvec.kernels.row_format cimport compute_dither_amplitude, get_factor_one
from rankvec.kernels.scores cimport score_all_pairs
from rankvec.kernels.simd cimport (
    HAS_PACKED_ROWS,
    WIDTH,
    clip_floats,
    compare_greater,
    compute_magnitude,
    convert_factors,
    convert_to_floats,
    floats,
    ints,
    load_floats,
    load_ints,
    mask_first_elements,
    prefetch_to_read,
    select_floats,
    splat_float,
    splat_int,
    store_floats,
    sum_elements,
)
from rankvec.kernels.state cimport Example, State, get_row, predict_target, queue_row_prefetch
from rankvec.kernels.sums cimport Product, Sum


cdef enum:
    CACHED_NODE_COUNT = 256


cdef inline void queue_path_prefetches(State* state, int first) noexcept nogil:
    """Queues the deep nodes of a block's paths. The nodes near the root are already cached."""
    cdef int index, block_size = state.config.block_size
    cdef int32_t word, later_word, previous = 0
    cdef int64_t branch_index
    for index in range(first, first + block_size):
        word = predict_target(state, index)
        if word != previous:
            prefetch_to_read(state.path_starts + predict_target(state, index + 2 * block_size))
            later_word = predict_target(state, index + block_size)
            prefetch_to_read(state.path_branches + state.path_starts[later_word])
            prefetch_to_read(state.path_branches + state.path_starts[later_word + 1])
            branch_index = state.path_starts[word + 1] - 1
            while (
                branch_index >= state.path_starts[word]
                and state.path_branches[branch_index] >> 1 >= CACHED_NODE_COUNT
            ):
                queue_row_prefetch(state, &state.nodes, state.path_branches[branch_index] >> 1)
                branch_index -= 1
        previous = word


cdef inline void collect_nodes(
    State* state, const uint32_t* branches, size_t depth, const float** rows, Sum* updates, float* scales
) noexcept nogil:
    cdef const float* rate_scales = state.nodes.rate_scales
    cdef size_t level, node
    for level in range(depth):
        node = branches[level] >> 1
        rows[level] = updates[level].base = updates[level].destination = get_row(state, &state.nodes, node)
        scales[level] = rate_scales[node]


cdef inline void score_paths(State* state, int first, int count) noexcept nogil:
    """Lists the two products of each group, and stores its scores in the errors' factors."""
    cdef const Example* examples = state.examples + first
    cdef const float** hidden = state.hidden + first
    cdef const float** rows = state.rows
    cdef Sum* updates = state.node_updates
    cdef Py_ssize_t index = 0, end = 0, offset = 0, depth, pitch
    cdef const int64_t* path_start
    cdef float* scores
    cdef float* scales
    state.path_count = 0
    while index < count:
        while end < count and examples[end].centre == examples[index].centre:
            state.errors[end].destination = examples[end].error
            end += 1
        path_start = state.path_starts + examples[index].centre.word
        depth = path_start[1] - path_start[0]
        pitch = (depth + WIDTH - 1) & -<Py_ssize_t>WIDTH
        scores, scales = state.scores + offset, state.node_total_factors + offset
        collect_nodes(state, state.path_branches + path_start[0], depth, rows, updates, scales)
        score_all_pairs(
            hidden + index, end - index, rows, depth, state.format, scores, pitch, &state.prefetch_queue
        )
        state.path_errors[state.path_count] = Product(
            state.errors + index, state.errors + end, rows, rows + depth, scores, pitch, 1, NULL, NULL
        )
        state.path_updates[state.path_count] = Product(
            updates,
            updates + depth,
            hidden + index,
            hidden + end,
            state.node_term_factors + offset,
            1,
            pitch,
            scales,
            state.node_dither_amplitudes + offset,
        )
        state.path_count += 1
        offset += (end - index) * pitch
        rows += depth
        updates += depth
        index = end


cdef inline floats compute_path_factors(
    State* state, const Product* updates, int32_t target, float min_term_scale, bint is_packed
) noexcept nogil:
    """Computes the factors of a group's two products from its scores. Returns its losses."""
    cdef const int32_t* branches = <const int32_t*>state.path_branches + state.path_starts[target]
    cdef size_t first = updates.term_factors - state.node_term_factors, pitch = updates.row_pitch
    cdef size_t end = first + (updates.rows_end - updates.rows) * pitch, level = 0, index
    cdef int depth = updates.end - updates.sums
    cdef floats one = splat_float(get_factor_one(is_packed)), zero = splat_float(0), losses = zero
    cdef floats limit = splat_float(SIGMOID_LIMIT if state.config.skips_saturated_nodes else INFINITY)
    cdef floats label, scale, term_scale, score, gradient = zero, loss, factor
    cdef ints path_mask, mask
    while level < pitch:
        label = convert_to_floats(~load_ints(branches + level) & splat_int(1))
        path_mask = mask_first_elements(depth - level)
        # The padding has bits of earlier factors, which are slow operands if they are subnormal as floats.
        scale = select_floats(path_mask, load_floats(state.node_total_factors + first + level), zero)
        scale *= splat_float(state.rate)
        # A term's scale is at least the node's, so that the total's factor is at most 1.
        term_scale = clip_floats(scale, min_term_scale, 1) if is_packed else splat_float(1)
        index = first + level
        while index < end:
            score = select_floats(path_mask, load_floats(state.scores + index), zero)
            mask = path_mask & ~compare_greater(compute_magnitude(score), limit)
            gradient = select_floats(mask, one * compute_gradient(&state.config, score, label, &loss), zero)
            losses += select_floats(mask, loss, zero)
            store_floats(state.scores + index, convert_factors(gradient, is_packed))
            store_floats(state.node_term_factors + index, convert_factors(gradient * term_scale, is_packed))
            index += pitch
        factor = scale * (gradient if end == first + pitch else one / term_scale)
        if is_packed:  # `convert_factors` truncates
            factor += select_floats(compare_greater(factor, zero), splat_float(0.5), splat_float(-0.5))
            store_floats(
                state.node_dither_amplitudes + first + level,
                convert_factors(compute_dither_amplitude(compute_magnitude(factor)), True),
            )
        store_floats(state.node_total_factors + first + level, convert_factors(factor, is_packed))
        level += WIDTH
    return losses


cdef inline int plan_hierarchical_softmax(
    State* state, int first, int count, float update_term_scale
) noexcept nogil:
    """Fills state.path_errors and state.path_updates for a block. Returns the number of updates."""
    cdef const Product* updates = state.path_updates
    cdef floats losses = splat_float(0)
    cdef int32_t target
    cdef int path
    queue_path_prefetches(state, first + count)
    score_paths(state, first, count)
    for path in range(state.path_count):
        target = state.examples[updates[path].rows - state.hidden].centre.word
        if HAS_PACKED_ROWS and state.format.is_packed:
            losses += compute_path_factors(state, updates + path, target, update_term_scale, True)
        else:
            losses += compute_path_factors(state, updates + path, target, 1, False)
    state.stats.loss += sum_elements(losses)
    return updates[state.path_count - 1].end - state.node_updates
