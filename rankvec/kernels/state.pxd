# The state of one worker. Workers share only the matrices and the read-only tables.
#
#   position:       a token that subsampling kept. Its word is a target, and nearby words are its context.
#   example:        one prediction of a target: from the whole context (CBOW), or from one word (skip-gram)
#   hidden vector:  the weighted mean of the input rows of an example's context words
#   score:          the dot product of a hidden vector and an output row (or the row of a tree's node)
#   gradient:       label - activation(score), which is minus the derivative of the loss by the score
#   error:          an example's sum of output rows times their gradients; it is added to its input rows
#   update:         a weighted sum of rows (a `Sum`) that is added to a row of a matrix
#
#   chunk:  the pages of the token cache that a worker loads together
#   lane:   one of `lane_count` equal, contiguous parts of a chunk's positions
#   strip:  the next `strip_length` positions of a lane
#   batch:  one strip of every lane; its input rows are read once and written once
#   block:  up to `block_size` examples of a batch, from different lanes, that share a pool of negatives
#   slot:   one of the `slot_count` workers of a repeatable run; see synchronized_workers.pxi

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from rankvec.kernels.prefetch cimport PrefetchQueue, queue_prefetch
from rankvec.kernels.random cimport AliasEntry
from rankvec.kernels.row_format cimport RowFormat
from rankvec.kernels.simd cimport prefetch_to_read
from rankvec.kernels.sums cimport Product, Sum, Term, WindowSums, begin_sum


cdef struct KernelConfig:  # training/kernel_config.py supplies the values
    int size
    bint cbow
    int window  # 0 selects the whole line
    int max_offset  # between a target and a context word
    bint is_one_sided  # -context left: a context lies before its target, unless it is reversed
    uint32_t reverse_threshold  # the probability that a one-sided context is reversed, in units of 2^-31
    bint slides_window  # see sliding_windows.pxd
    int max_line_errors  # see training/rules/optimizers.py
    bint restores_context_word  # so that a word that occurs once is trained; see positions.pxd
    int first_excluded_row  # from this row on, a target's copies are excluded from its context
    float input_decay  # for each pair of a target and a context word; in one-sided CBOW, for each target
    float output_decay  # for each example
    int decay_period  # one batch in this many applies the decay, multiplied by this
    int negative
    int max_trials  # of a search; 1 is plain negative sampling
    bint keeps_first_draw
    float epsilon
    float min_gradient  # a negative's smaller gradient is rounded at random to this or to zero
    int shared_pool_size  # 0 draws each candidate when a search needs it
    bint uses_zolu
    float zolu_slope
    bint skips_saturated_nodes  # word2vec's rule for hierarchical softmax
    float error_scale  # multiplies the errors of negative sampling
    float weight_rate_scale  # the context weights' multiple of the learning rate
    int lane_count
    int strip_length
    int block_size
    int slot_count


cdef enum:
    TIER_COUNT = 10
    MAX_STRIP_LENGTH = 64
    MAX_SLOTS = 64
    INDEX_CACHE_SIZE = 4096
    DITHER_OFFSETS = 256
    GRADIENTS_PER_MASK = 64  # the bits of a uint64_t


cdef struct Matrix:
    float* rows
    const float* rate_scales  # each row's multiple of the learning rate
    size_t local_row_count  # leading rows that have a copy; see thread_local_rows.pxd
    float* local_rows
    float* merged_rows  # the copies as they were after their last merge
    float* row_arrays[2]  # `rows` and `local_rows`, so that `get_row` has no branch
    size_t tier_ends[TIER_COUNT]


cdef struct Token:  # the entry for an id of the token cache
    uint32_t word
    uint32_t keep_threshold  # the probability that subsampling keeps the token, in units of 2^-31


cdef struct Position:
    int32_t word
    uint16_t before, after  # the numbers of context words on each side


cdef struct Example:
    const Position* centre
    float* error


cdef struct LineAccumulator:  # the state of a lane's current line; see whole_lines.pxd
    float* sum
    float* errors  # their sum so far, times the learning rate
    float* gains  # for each position, the factor by which its row receives `errors`
    float* target_copies  # for each position, the copies of its row that its context excludes
    float total_gain
    float rate_scale  # limits how far the line's errors move its mean


cdef struct SortedCoordinateIndex:  # see adaptive_sampler.pxd
    const int32_t* extreme_words  # for each coordinate, its highest words and then its lowest
    size_t length
    const float* deviations
    float mean_rank, stored_probability
    float* prefix_sums
    const int32_t** entries


cdef struct RowDelta:
    float* row
    const float* delta


cdef struct DeferredUpdates:  # see deferred_updates.pxd
    float* rows  # the buffer
    size_t count, capacity
    float** model_rows  # the model's row for each buffer row
    uint32_t* index_cache  # maps a row's hash to the index of its buffer row; an entry may be stale
    int32_t* update_indices  # of those that need a new buffer row
    RowDelta* deltas  # `capacity` entries for each partition
    RowDelta* partition_ends[MAX_SLOTS]


cdef struct ChunkStats:
    double loss
    int64_t token_count, example_count, trial_count


cdef struct State:
    KernelConfig config
    size_t stride  # floats from one row to the next
    RowFormat format
    Matrix inputs, outputs, nodes
    uint32_t word_count
    const Token* tokens
    const AliasEntry* noise
    const float* target_weights  # by the total trials of an example's searches
    const int64_t* path_starts
    const uint32_t* path_branches  # node << 1 | bit
    int max_depth
    SortedCoordinateIndex sorted_index
    float* context_weights  # points to the middle of its array, as does weight_gradients
    const float* context_scales  # multiplies the weighted sum of a context, by its number of words

    uint64_t random
    float rate
    float decay_scale  # of the current batch
    ChunkStats stats
    PrefetchQueue prefetch_queue

    # The chunk
    Position* positions
    int position_count
    int lane_length, lane_offset  # lane_offset counts the trained positions of each lane
    LineAccumulator* line_accumulators
    uint16_t* copies_in_line

    # The batch
    Example* examples
    const float** hidden
    int example_count
    float* scratch_rows
    const float* zero_row
    Sum* contexts  # computed in order, before the blocks
    Sum* line_sums  # computed in order, after the blocks
    Sum* input_updates
    int context_count, line_sum_count, input_update_count
    Sum* window_updates  # of the input rows, with a sliding window
    int window_update_count, window_term_count
    Term* window_terms  # for each strip, the input rows of its windows and then its errors
    WindowSums* strip_contexts
    WindowSums* strip_updates
    int strip_count
    float* line_errors
    float* weight_gradients
    const float** paired_errors
    DeferredUpdates deferred

    # The block
    Sum* errors
    Sum* output_updates
    const float** rows
    float* scores
    size_t score_pitch
    int pool_size, pool_used
    int32_t* pool_words
    int32_t* wrapped_indices  # i mod pool_size at index i
    int32_t* queued_words
    uint64_t* queued_bits
    unsigned int taken_draw_count
    int32_t* search_starts
    int32_t* trial_counts
    int32_t* chosen_indices  # the index of each negative in the pool
    int32_t* example_indices  # the example of each negative
    float* dither
    float* gradients  # of the targets, then of each example's negatives; scores until compute_gradients
    float* labels
    float* weights

    # The block's paths
    Product* path_errors
    Product* path_updates
    int path_count
    Sum* node_updates
    float* node_term_factors  # these three have the layout of `scores`
    float* node_total_factors  # the nodes' rate scales until `compute_path_factors`
    float* node_dither_amplitudes


cdef inline float* get_row(const State* state, const Matrix* matrix, size_t row) noexcept nogil:
    return matrix.row_arrays[row < matrix.local_row_count] + row * state.stride


cdef inline void queue_row_prefetch(State* state, const Matrix* matrix, size_t row) noexcept nogil:
    prefetch_to_read(matrix.rate_scales + row)
    queue_prefetch(&state.prefetch_queue, get_row(state, matrix, row))


cdef inline const float* get_excluded_row(const State* state, int32_t target) noexcept nogil:
    """Returns the input row that must not enter the context of `target`, or NULL."""
    return get_row(state, &state.inputs, target) if target >= state.config.first_excluded_row else NULL


cdef inline float* get_scratch_row(const State* state, size_t index) noexcept nogil:
    return state.scratch_rows + index * state.stride


cdef inline float* register_example(
    State* state, const Position* centre, size_t index, Sum* context
) noexcept nogil:
    """Makes `context` the hidden vector of example `index`. Returns the row for its error."""
    # A block's errors overwrite the previous block's hidden vectors, which are unused and still cached.
    cdef float* error = get_scratch_row(state, index)
    cdef float* hidden = error + state.config.block_size * state.stride
    state.examples[index] = Example(centre, error)
    state.hidden[index] = context.destination = hidden
    context.base = state.zero_row
    return error


cdef inline Sum* add_example(State* state, const Position* centre, int index, float scale) noexcept nogil:
    """Registers example `index`. Returns the sum for its hidden vector, which has no terms yet."""
    cdef Sum* context = state.contexts + state.context_count
    state.context_count += 1
    register_example(state, centre, index, context)
    context.scale, context.end = scale, context.terms
    return context


cdef inline int32_t predict_target(const State* state, int index) noexcept nogil:
    """Returns the target of example `index`, or past the batch's end a prediction for the next batch."""
    cdef int shift = 0
    if index >= state.example_count:
        index, shift = min(index - state.example_count, state.example_count - 1), state.config.strip_length
    cdef int position = state.examples[index].centre - state.positions + shift
    return state.positions[min(position, state.position_count - 1)].word
