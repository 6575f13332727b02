"""WordRank's updates; docs/methods.md derives them. Compiled once for each SIMD build.

A block is a few words, some cells from the row of each, and one pool of contexts that they all share.
"""

cimport cython
from libc.math cimport log2f
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from rankvec.kernels.memory cimport (
    Arena,
    allocate_floats,
    allocate_ints,
    allocate_row_pointers,
    allocate_sums,
    free_arena,
)
from rankvec.kernels.prefetch cimport PrefetchQueue, configure_prefetch_queue, queue_prefetch
from rankvec.kernels.random cimport AliasEntry, draw_word
from rankvec.kernels.row_format cimport RowFormat, configure_row_format
from rankvec.kernels.scores cimport score_all_pairs
from rankvec.kernels.simd cimport (
    WIDTH,
    compare_greater,
    floats,
    load_floats,
    select_floats,
    splat_float,
    store_floats,
    sum_elements,
)
from rankvec.kernels.sum_tiles cimport LISTED, compute_sums
from rankvec.kernels.sums cimport Sum, add_term_pair, begin_update
from rankvec.splitmix cimport draw_random_bits


cdef enum:
    MARGIN = 1
    WORDS_PER_BLOCK = 12
    CELLS_PER_WORD = 32  # drawn from the row of each word in a block
    POOL_SIZE = 128


CELLS_PER_BLOCK = WORDS_PER_BLOCK * CELLS_PER_WORD
CONTEXTS_PER_POOL = POOL_SIZE


cdef struct Cell:
    uint32_t context
    uint32_t cumulative_weight


@cython.final
cdef class Worker:
    """One thread's scratch memory and training loop. It updates the shared model without locks."""

    cdef Arena arena
    cdef PrefetchQueue prefetch_queue
    cdef float[:, ::1] inputs, outputs
    cdef RowFormat format
    cdef float phi, rho, max_positive_gradient
    cdef const int64_t[::1] row_starts
    cdef const uint32_t[:, ::1] cells, word_table, pool_table
    cdef const float[::1] importance_weights, word_weights, rate_scales

    # The current block
    cdef int32_t* words
    cdef int32_t* contexts  # CELLS_PER_WORD for each word
    cdef int32_t* pool
    cdef const float** word_rows
    cdef const float** context_rows  # of one word
    cdef const float** pool_rows
    cdef float* pool_scores  # POOL_SIZE for each word
    cdef float* pool_weights
    cdef float* context_scores
    cdef float* xi_sums  # per pool context, the sum of xi over the cells whose margin it violates
    cdef float* word_copies  # the pool is updated with the vectors that it was scored against
    cdef Sum* word_update
    cdef Sum* context_updates
    cdef Sum* pool_updates

    def __cinit__(self, plan, model):
        cdef Arena* arena = &self.arena
        self.inputs, self.outputs = model.inputs, model.outputs
        configure_row_format(&self.format, model.size, 0)
        self.phi, self.rho = plan.phi, plan.rho
        self.max_positive_gradient = plan.max_positive_gradient
        self.row_starts, self.cells = plan.counts.row_starts, plan.counts.cells
        self.word_table, self.pool_table = plan.word_table, plan.pool_table
        self.importance_weights, self.word_weights = plan.importance_weights, plan.word_weights
        self.rate_scales = plan.rate_scales
        configure_prefetch_queue(&self.prefetch_queue, self.inputs.shape[1])

        self.words = allocate_ints(arena, WORDS_PER_BLOCK)
        self.contexts = allocate_ints(arena, WORDS_PER_BLOCK * CELLS_PER_WORD)
        self.pool = allocate_ints(arena, POOL_SIZE)
        self.word_copies = allocate_floats(arena, WORDS_PER_BLOCK * self.inputs.shape[1], 0)
        self.word_rows = allocate_row_pointers(arena, WORDS_PER_BLOCK, self.word_copies)
        self.context_rows = allocate_row_pointers(arena, CELLS_PER_WORD, self.word_copies)
        self.pool_rows = allocate_row_pointers(arena, POOL_SIZE, self.word_copies)
        self.pool_scores = allocate_floats(arena, WORDS_PER_BLOCK * POOL_SIZE, 0)
        self.pool_weights = allocate_floats(arena, POOL_SIZE, 0)
        self.context_scores = allocate_floats(arena, CELLS_PER_WORD, 0)
        self.xi_sums = allocate_floats(arena, POOL_SIZE, 0)
        self.word_update = allocate_sums(arena, 1, CELLS_PER_WORD + POOL_SIZE)
        self.context_updates = allocate_sums(arena, CELLS_PER_WORD, 1)
        self.pool_updates = allocate_sums(arena, POOL_SIZE, WORDS_PER_BLOCK)

    def __dealloc__(self):
        free_arena(&self.arena)

    def train_blocks(self, int block_count, uint64_t seed, float rate) -> float:
        """Draws and trains `block_count` blocks. Returns their estimate of the mean loss."""
        cdef double loss = 0
        with nogil:
            for _ in range(block_count):
                self.draw_block(&seed)
                loss += self.train_block(rate)
        return loss / block_count / (WORDS_PER_BLOCK * CELLS_PER_WORD)

    def get_last_block(self) -> tuple:
        """Returns the last block's words, the contexts of each word, and the pool, for tests."""
        cdef int count = CELLS_PER_WORD, word_count = WORDS_PER_BLOCK
        return (
            [word for word in self.words[:WORDS_PER_BLOCK]],
            [[self.contexts[index * count + cell] for cell in range(count)] for index in range(word_count)],
            [context for context in self.pool[: POOL_SIZE]],
        )

    cdef void draw_block(self, uint64_t* random) noexcept nogil:
        cdef uint32_t word_count = self.inputs.shape[0]
        cdef const AliasEntry* word_table = <const AliasEntry*>&self.word_table[0, 0]
        cdef const AliasEntry* pool_table = <const AliasEntry*>&self.pool_table[0, 0]
        cdef int index
        for index in range(POOL_SIZE):
            self.pool[index] = draw_word(draw_random_bits(random), pool_table, word_count)
        for index in range(WORDS_PER_BLOCK):
            self.words[index] = draw_word(draw_random_bits(random), word_table, word_count)
            self.draw_cells(self.words[index], self.contexts + index * CELLS_PER_WORD, random)

    cdef void draw_cells(self, int32_t word, int32_t* contexts, uint64_t* random) noexcept nogil:
        """Draws a stratified sample of the row. The binary searches interleave, so cache misses overlap."""
        cdef const Cell* cursors[CELLS_PER_WORD]
        cdef uint32_t targets[CELLS_PER_WORD]
        cdef int64_t length = self.row_starts[word + 1] - self.row_starts[word], half
        cdef int draw
        for draw in range(CELLS_PER_WORD):
            targets[draw] = (<uint64_t>draw << 32 | draw_random_bits(random) >> 32) // CELLS_PER_WORD
            cursors[draw] = <const Cell*>&self.cells[self.row_starts[word], 0]
        while length > 1:
            half = length // 2
            for draw in range(CELLS_PER_WORD):
                cursors[draw] += half & -<int64_t>(cursors[draw][half - 1].cumulative_weight <= targets[draw])
            length -= half
        for draw in range(CELLS_PER_WORD):
            contexts[draw] = cursors[draw].context

    cdef double train_block(self, float rate) noexcept nogil:
        cdef size_t stride = self.inputs.shape[1]
        cdef double loss = 0
        cdef int index
        cdef int32_t context
        for index in range(WORDS_PER_BLOCK):
            self.word_rows[index] = <float*>memcpy(
                self.word_copies + index * stride, &self.inputs[self.words[index], 0], stride * sizeof(float)
            )
        for index in range(POOL_SIZE):
            context = self.pool[index]
            self.pool_rows[index] = &self.outputs[context, 0]
            self.pool_weights[index] = self.importance_weights[context]
            self.begin_context_update(self.pool_updates + index, context, rate)
            queue_prefetch(&self.prefetch_queue, self.pool_rows[index])
        self.queue_context_prefetches(0)
        self.score_rows(self.word_rows, WORDS_PER_BLOCK, self.pool_rows, POOL_SIZE, self.pool_scores)
        for index in range(WORDS_PER_BLOCK):
            if index + 1 < WORDS_PER_BLOCK:
                self.queue_context_prefetches(index + 1)
            loss += self.train_word(index, rate)
        self.write_updates(self.pool_updates, POOL_SIZE)
        return loss

    cdef float train_word(self, int index, float rate) noexcept nogil:
        """Updates the block's word `index` and its cells' contexts, and adds its terms to `pool_updates`."""
        cdef const int32_t* contexts = self.contexts + index * CELLS_PER_WORD
        cdef const float* pool_scores = self.pool_scores + index * POOL_SIZE
        cdef const float* word_row = self.word_rows[index]
        cdef int32_t word = self.words[index]
        cdef float weight = self.word_weights[word], loss = 0
        cdef float positive_gradient = 0, gradient
        cdef int cell, negative
        cdef Sum* context_update
        for cell in range(CELLS_PER_WORD):
            self.context_rows[cell] = &self.outputs[contexts[cell], 0]
        self.score_rows(&word_row, 1, self.context_rows, CELLS_PER_WORD, self.context_scores)
        begin_update(self.word_update, &self.inputs[word, 0], rate * self.rate_scales[word])
        for cell in range(CELLS_PER_WORD):
            loss += self.compute_cell_loss(self.context_scores[cell], pool_scores, &positive_gradient)
            context_update = self.context_updates + cell
            self.begin_context_update(context_update, contexts[cell], rate)
            if positive_gradient:
                gradient = weight * positive_gradient
                add_term_pair(self.word_update, context_update, self.context_rows[cell], word_row, gradient)
        for negative in range(POOL_SIZE):
            gradient = weight * self.xi_sums[negative] * self.pool_weights[negative]
            self.xi_sums[negative] = 0
            if gradient:
                context_update = self.pool_updates + negative
                add_term_pair(self.word_update, context_update, self.pool_rows[negative], word_row, -gradient)
        self.write_updates(self.word_update, 1)
        self.write_updates(self.context_updates, CELLS_PER_WORD)
        return weight * loss

    cdef inline float compute_cell_loss(
        self, float score, const float* pool_scores, float* positive_gradient
    ) noexcept nogil:
        """Sets `positive_gradient`, adds xi to `xi_sums`, and returns the loss, with S from the pool."""
        cdef floats threshold = splat_float(score - MARGIN), zero = splat_float(0)
        cdef floats hinges = zero, violations = zero
        cdef floats excess, weights
        cdef const float* pool_weights = self.pool_weights
        cdef float* xi_sums = self.xi_sums
        cdef int vector_count = POOL_SIZE // WIDTH, vector_index
        for vector_index in range(vector_count):
            excess = load_floats(pool_scores + vector_index * WIDTH) - threshold
            weights = select_floats(
                compare_greater(excess, zero), load_floats(pool_weights + vector_index * WIDTH), zero
            )
            violations += weights
            hinges += weights * excess
        cdef float bound = sum_elements(hinges)
        if bound < 1:  # the cell's context adds 1 to the exact sum; a NaN propagates to the loss
            bound = 1
        cdef float violation_count = sum_elements(violations)
        cdef float xi = self.phi / max(bound + self.rho, violation_count / self.max_positive_gradient)
        for vector_index in range(vector_count):
            weights = select_floats(
                compare_greater(load_floats(pool_scores + vector_index * WIDTH), threshold),
                splat_float(xi),
                zero,
            )
            store_floats(
                xi_sums + vector_index * WIDTH, load_floats(xi_sums + vector_index * WIDTH) + weights
            )
        positive_gradient[0] = xi * violation_count
        return log2f((bound + self.rho) / self.phi)

    cdef inline void begin_context_update(self, Sum* update, int32_t context, float rate) noexcept nogil:
        begin_update(update, &self.outputs[context, 0], rate * self.rate_scales[context])

    cdef void queue_context_prefetches(self, int index) noexcept nogil:
        cdef int cell
        for cell in range(index * CELLS_PER_WORD, (index + 1) * CELLS_PER_WORD):
            queue_prefetch(&self.prefetch_queue, &self.outputs[self.contexts[cell], 0])

    cdef void score_rows(
        self, const float** words, int word_count, const float** rows, int row_count, float* scores
    ) noexcept nogil:
        score_all_pairs(
            words, word_count, rows, row_count, self.format, scores, row_count, &self.prefetch_queue
        )

    cdef void write_updates(self, const Sum* sums, int count) noexcept nogil:
        compute_sums(LISTED, True, sums, count, 1, &self.format, &self.prefetch_queue)
