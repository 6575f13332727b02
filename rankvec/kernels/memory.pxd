# Creates a worker's state from the plan: sets its pointers to shared arrays, and allocates scratch memory.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset
from posix.stdlib cimport posix_memalign

from rankvec.corpus.page_format cimport PAGE_CAPACITY
from rankvec.kernels.prefetch cimport configure_prefetch_queue
from rankvec.kernels.random cimport AliasEntry
from rankvec.kernels.row_format cimport configure_row_format
from rankvec.kernels.search cimport get_draw_queue_length
from rankvec.kernels.simd cimport WIDTH
from rankvec.kernels.state cimport (
    DITHER_OFFSETS,
    GRADIENTS_PER_MASK,
    INDEX_CACHE_SIZE,
    MAX_SLOTS,
    MAX_STRIP_LENGTH,
    Example,
    KernelConfig,
    LineAccumulator,
    Matrix,
    Position,
    RowDelta,
    State,
    Token,
)
from rankvec.kernels.sum_tiles cimport WINDOW_PREFETCH_DISTANCE
from rankvec.kernels.sums cimport Product, Sum, Term, WindowSums


cdef enum:
    MAX_ALLOCATIONS = 64


cdef struct Arena:  # separate allocations, so that AddressSanitizer detects an overflow of each
    void* allocations[MAX_ALLOCATIONS]
    int count


cdef inline void free_arena(Arena* arena) noexcept:
    for index in range(arena.count):
        free(arena.allocations[index])


cdef inline void* allocate_uninitialized(Arena* arena, size_t size) except NULL:
    """Aligned so that no two threads share a pair of cache lines."""
    size = max(size, <size_t>1)
    if arena.count == MAX_ALLOCATIONS or posix_memalign(&arena.allocations[arena.count], 128, size):
        raise MemoryError
    arena.count += 1
    return arena.allocations[arena.count - 1]


cdef inline void* allocate_zeroed(Arena* arena, size_t size) except NULL:
    return memset(allocate_uninitialized(arena, size), 0, size)


cdef inline int32_t* allocate_ints(Arena* arena, size_t count) except NULL:
    """Like `allocate_floats`, adds padding so that a SIMD vector can start at the last element."""
    return <int32_t*>allocate_zeroed(arena, sizeof(int32_t) * (count + WIDTH))


cdef inline float* allocate_floats(Arena* arena, size_t count, float value) except NULL:
    cdef float* values = <float*>allocate_zeroed(arena, sizeof(float) * (count + WIDTH))
    cdef size_t index
    for index in range(count + WIDTH):
        values[index] = value
    return values


cdef inline const float** allocate_row_pointers(
    Arena* arena, size_t count, const float* default_row
) except NULL:
    """Every entry is a valid row, because scoring rounds the length of a list up to a multiple of four."""
    cdef const float** rows = <const float**>allocate_zeroed(arena, sizeof(float*) * (count + 4))
    cdef size_t index
    for index in range(count + 4):
        rows[index] = default_row
    return rows


cdef inline Sum* allocate_sums(Arena* arena, size_t count, size_t max_terms) except NULL:
    cdef Sum* sums = <Sum*>allocate_zeroed(arena, sizeof(Sum) * count)
    cdef size_t pitch = max_terms | 1, index  # an odd pitch avoids cache set conflicts
    cdef Term* terms = <Term*>allocate_uninitialized(arena, sizeof(Term) * count * pitch)
    for index in range(count):
        sums[index].terms = terms + index * pitch
    return sums


cdef inline int attach_matrix(Arena* arena, Matrix* matrix, float[:, ::1] rows, updates) except -1:
    cdef const float[::1] rate_scales = updates.rate_scales
    matrix.rows = &rows[0, 0]
    matrix.rate_scales = &rate_scales[0]
    matrix.tier_ends = updates.tier_ends
    matrix.local_row_count = updates.local_row_count
    matrix.local_rows = allocate_floats(arena, matrix.local_row_count * rows.shape[1], 0)
    matrix.row_arrays = [matrix.rows, matrix.local_rows]
    matrix.merged_rows = allocate_floats(arena, matrix.local_row_count * rows.shape[1], 0)
    return 0


cdef inline int prepare_batch(Arena* arena, State* state, size_t scratch_row_count) except -1:
    cdef const KernelConfig* config = &state.config
    cdef size_t max_offset = config.max_offset
    if config.strip_length > MAX_STRIP_LENGTH or config.slot_count > MAX_SLOTS:
        raise ValueError("strip_length exceeds MAX_STRIP_LENGTH, or slot_count exceeds MAX_SLOTS")
    state.examples = <Example*>allocate_zeroed(arena, sizeof(Example) * scratch_row_count)
    state.scratch_rows = allocate_floats(arena, state.stride * scratch_row_count, 0)
    state.zero_row = allocate_floats(arena, state.stride, 0)
    state.hidden = allocate_row_pointers(arena, scratch_row_count, state.scratch_rows)
    cdef size_t max_bag_size = 2 * max_offset if config.cbow and not config.slides_window else 1
    state.contexts = allocate_sums(arena, 2 * scratch_row_count, max_bag_size)
    state.input_updates = allocate_sums(
        arena, config.lane_count * (config.strip_length + 2 * max_offset), max(config.strip_length, 2) + 1
    )
    return 0


cdef inline int prepare_sliding_windows(Arena* arena, State* state) except -1:
    cdef size_t position_count = state.config.lane_count * state.config.strip_length
    cdef size_t row_count = position_count + 2 * state.config.lane_count * state.config.max_offset
    row_count += WINDOW_PREFETCH_DISTANCE
    state.window_updates = <Sum*>allocate_zeroed(arena, sizeof(Sum) * row_count)
    state.window_terms = <Term*>allocate_zeroed(arena, sizeof(Term) * (row_count + position_count))
    state.strip_contexts = <WindowSums*>allocate_zeroed(arena, sizeof(WindowSums) * state.config.lane_count)
    state.strip_updates = <WindowSums*>allocate_zeroed(arena, sizeof(WindowSums) * state.config.lane_count)
    return 0


cdef inline int prepare_whole_lines(Arena* arena, State* state) except -1:
    cdef size_t lane_count = state.config.lane_count, strip_length = state.config.strip_length, lane
    cdef float* rows = allocate_floats(arena, 2 * lane_count * state.stride, 0)
    cdef float* gains = allocate_floats(arena, 2 * lane_count * state.config.max_offset, 0)
    state.line_accumulators = <LineAccumulator*>allocate_zeroed(arena, sizeof(LineAccumulator) * lane_count)
    for lane in range(lane_count):
        state.line_accumulators[lane].sum = rows + 2 * lane * state.stride
        state.line_accumulators[lane].errors = rows + (2 * lane + 1) * state.stride
        state.line_accumulators[lane].gains = gains + 2 * lane * state.config.max_offset
        state.line_accumulators[lane].target_copies = gains + (2 * lane + 1) * state.config.max_offset
    state.copies_in_line = <uint16_t*>allocate_zeroed(arena, sizeof(uint16_t) * state.word_count)
    state.line_sums = allocate_sums(arena, lane_count * (strip_length + 1), strip_length + 1)
    state.line_errors = allocate_floats(arena, lane_count * strip_length * state.stride, 0)
    return 0


cdef inline int prepare_context_weights(Arena* arena, State* state, plan, learned_weights) except -1:
    cdef int max_offset = state.config.max_offset
    cdef float[::1] weights = plan.context_weights.by_offset if learned_weights is None else learned_weights
    cdef const float[::1] scales = plan.context_weights.scales
    state.context_weights, state.context_scales = &weights[max_offset], &scales[0]
    if learned_weights is not None:
        state.weight_gradients = allocate_floats(arena, 2 * max_offset, 0) + max_offset
        state.paired_errors = allocate_row_pointers(arena, 2 * max_offset, state.scratch_rows)
    return 0


cdef inline int prepare_sorted_index(Arena* arena, State* state, index) except -1:
    cdef const int32_t[:, :, ::1] extreme_words = index.extreme_words
    cdef const float[::1] deviations = index.deviations
    state.sorted_index.extreme_words = &extreme_words[0, 0, 0]
    state.sorted_index.length = extreme_words.shape[2]
    state.sorted_index.deviations = &deviations[0]
    state.sorted_index.mean_rank = index.mean_rank
    state.sorted_index.stored_probability = index.stored_probability
    state.sorted_index.prefix_sums = allocate_floats(arena, state.stride, 0)
    state.sorted_index.entries = <const int32_t**>allocate_zeroed(
        arena, sizeof(int32_t*) * state.config.shared_pool_size
    )
    return 0


cdef inline int prepare_deferred_updates(Arena* arena, State* state, size_t scratch_row_count) except -1:
    """Allocates for the worst case of a batch. Pages that are never written use no physical memory."""
    cdef const KernelConfig* config = &state.config
    cdef size_t block_count = scratch_row_count // config.block_size, partition
    cdef size_t position_count = config.lane_count * config.strip_length
    cdef size_t capacity = 2 * position_count + 2 * config.lane_count * config.max_offset
    capacity += (position_count + block_count) * (1 + state.max_depth)
    capacity += block_count * min(state.pool_size, config.block_size * config.negative)
    state.prefetch_queue.is_read_only = True
    state.deferred.capacity = capacity = capacity | 1
    state.deferred.rows = <float*>allocate_uninitialized(arena, sizeof(float) * capacity * state.stride)
    state.deferred.model_rows = <float**>allocate_zeroed(arena, sizeof(float*) * (capacity + 1))
    state.deferred.index_cache = <uint32_t*>allocate_ints(arena, INDEX_CACHE_SIZE)
    state.deferred.update_indices = allocate_ints(arena, capacity)
    state.deferred.deltas = <RowDelta*>allocate_uninitialized(
        arena, sizeof(RowDelta) * capacity * config.slot_count
    )
    for partition in range(<size_t>config.slot_count):
        state.deferred.partition_ends[partition] = state.deferred.deltas + partition * capacity
    return 0


cdef inline int prepare_tree(Arena* arena, State* state, tree) except -1:
    cdef const int64_t[::1] path_starts = tree.path_starts
    cdef const uint32_t[::1] branches = tree.path_branches
    state.path_starts = &path_starts[0]
    state.path_branches = &branches[0]
    state.max_depth = tree.max_depth
    cdef size_t block_size = state.config.block_size
    state.path_errors = <Product*>allocate_zeroed(arena, sizeof(Product) * block_size)
    state.path_updates = <Product*>allocate_zeroed(arena, sizeof(Product) * block_size)
    state.node_updates = <Sum*>allocate_zeroed(arena, sizeof(Sum) * block_size * state.max_depth)
    cdef size_t score_count = block_size * (state.max_depth + WIDTH)
    state.node_term_factors = allocate_floats(arena, score_count, 0)
    state.node_total_factors = allocate_floats(arena, score_count, 0)
    state.node_dither_amplitudes = allocate_floats(arena, score_count, 0)
    return 0


cdef inline int prepare_pool(Arena* arena, State* state, const uint32_t[:, ::1] noise) except -1:
    cdef const KernelConfig* config = &state.config
    cdef int draw_count = config.negative * config.max_trials, pool_index
    state.noise = <const AliasEntry*>&noise[0, 0]
    state.pool_size = config.shared_pool_size or draw_count
    state.pool_words = allocate_ints(arena, state.pool_size)
    state.wrapped_indices = allocate_ints(arena, state.pool_size)
    for pool_index in range(state.pool_size + WIDTH):
        state.wrapped_indices[pool_index] = pool_index % state.pool_size
    state.queued_words = allocate_ints(arena, get_draw_queue_length(state))
    state.queued_bits = <uint64_t*>allocate_zeroed(arena, sizeof(uint64_t) * get_draw_queue_length(state))
    state.search_starts = allocate_ints(arena, config.block_size)
    # If the pool is small, an example's searches can choose the same entry several times.
    cdef size_t max_repeats = min((draw_count + state.pool_size - 1) // state.pool_size, config.negative)
    state.output_updates = allocate_sums(
        arena, state.pool_size + config.block_size, config.block_size * max_repeats + 1
    )
    return 0


cdef inline int prepare_gradients(Arena* arena, State* state, const float[::1] target_weights) except -1:
    cdef int block_size = state.config.block_size, negative_count = block_size * state.config.negative, index
    state.target_weights = &target_weights[0]
    state.trial_counts = allocate_ints(arena, block_size)
    state.chosen_indices = allocate_ints(arena, negative_count)
    state.example_indices = allocate_ints(arena, negative_count)
    for index in range(negative_count):
        state.example_indices[index] = index // state.config.negative
    state.gradients = allocate_floats(arena, block_size + negative_count, 0)
    state.weights = allocate_floats(arena, block_size + negative_count, 1)
    state.labels = allocate_floats(arena, block_size + negative_count, 0)
    for index in range(block_size):
        state.labels[index] = 1
    # Equidistant thresholds in a permuted order. From a random offset, each is uniformly distributed.
    state.dither = allocate_floats(arena, DITHER_OFFSETS + GRADIENTS_PER_MASK, 0)
    for index in range(DITHER_OFFSETS + GRADIENTS_PER_MASK):
        state.dither[index] = (index * 157 % DITHER_OFFSETS + 0.5) / DITHER_OFFSETS
    return 0


cdef inline int prepare_block(Arena* arena, State* state) except -1:
    cdef size_t rows = max(state.pool_size, state.max_depth, state.config.block_size, <int>WIDTH)
    if state.weight_gradients:
        rows = max(rows, <size_t>2 * state.config.max_offset)
    state.errors = allocate_sums(arena, state.config.block_size, 2 + state.config.negative)
    state.rows = allocate_row_pointers(
        arena, rows + state.config.block_size * state.max_depth, state.scratch_rows
    )
    state.score_pitch = (rows + 3 * WIDTH - 1) // WIDTH * WIDTH
    state.scores = allocate_floats(arena, state.config.block_size * state.score_pitch, 0)
    return 0


cdef inline State* create_state(Arena* arena, plan, model, size_t max_pages) except NULL:
    cdef State* state = <State*>allocate_zeroed(arena, sizeof(State))
    cdef const uint32_t[:, ::1] tokens = plan.tokens
    state.config = vars(plan.config)
    state.word_count, state.stride = model.inputs.shape
    configure_row_format(&state.format, state.config.size, model.unit)
    state.tokens = <const Token*>&tokens[0, 0]
    cdef size_t padding = state.config.max_offset + WIDTH  # for `count_copies`
    cdef size_t position_count = max_pages * PAGE_CAPACITY + 2 * padding
    state.positions = <Position*>allocate_zeroed(arena, sizeof(Position) * position_count) + padding
    configure_prefetch_queue(&state.prefetch_queue, state.stride)
    attach_matrix(arena, &state.inputs, model.inputs, plan.input_updates)
    prepare_batch(arena, state, plan.config.scratch_row_count)
    prepare_context_weights(arena, state, plan, model.context_weights)
    if state.config.slides_window:
        prepare_sliding_windows(arena, state)
    if state.config.cbow and not state.config.window:
        prepare_whole_lines(arena, state)
    if plan.tree is not None:
        attach_matrix(arena, &state.nodes, model.nodes, plan.tree.updates)
        prepare_tree(arena, state, plan.tree)
    if plan.sampling is not None:
        attach_matrix(arena, &state.outputs, model.outputs, plan.sampling.updates)
        prepare_pool(arena, state, plan.sampling.sampler.noise)
        prepare_gradients(arena, state, plan.sampling.target_weights)
        if plan.sampling.sampler.sorted_index is not None:
            prepare_sorted_index(arena, state, plan.sampling.sampler.sorted_index)
    prepare_block(arena, state)
    if state.config.slot_count > 1:
        prepare_deferred_updates(arena, state, plan.config.scratch_row_count)
    return state
