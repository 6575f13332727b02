"""The training loop, compiled once for each SIMD build. kernels/state.pxd defines its terms."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from rankvec.corpus.page_format cimport PAGE_BYTES, Page
from rankvec.kernels.context_weights cimport accumulate_weight_gradients, update_context_weights
from rankvec.kernels.deferred_updates cimport defer_updates
from rankvec.kernels.examples cimport form_batch, queue_input_prefetches
from rankvec.kernels.hierarchical_softmax cimport plan_hierarchical_softmax
from rankvec.kernels.memory cimport Arena, create_state, free_arena
from rankvec.kernels.negative_sampling cimport list_block_terms, score_block
from rankvec.kernels.positions cimport add_page
from rankvec.kernels.random cimport draw_index
from rankvec.kernels.row_format cimport seed_noise
from rankvec.kernels.search cimport fill_draw_queue
from rankvec.kernels.simd cimport HAS_PACKED_ROWS
from rankvec.kernels.state cimport ChunkStats, Matrix, Position, State
from rankvec.kernels.sum_tiles cimport LISTED, PRODUCT, WINDOWS, SumForm, compute_sums
from rankvec.kernels.sums cimport Sum
from rankvec.kernels.thread_local_rows cimport copy_local_rows, merge_due_rows, merge_rows
from rankvec.splitmix cimport draw_random_bits


cdef extern from *:
    bint read_flag "*(volatile int*)"(int*) nogil


SUPPORTS_PACKED_ROWS = <bint>HAS_PACKED_ROWS

# See `compute_sums`. None is a simple binary fraction, whose products would often tie and always round up.
cdef float MEAN_TERM_SCALE = 1.9  # times a mean of values that start in half of the packed range
cdef float UPDATE_TERM_SCALE = 0.45
cdef float WINDOW_UPDATE_TERM_SCALE = 3.7  # errors are smaller than rows, and mostly uncorrelated


@cython.final
cdef class Worker:
    """Trains one chunk at a time. No other worker uses its scratch memory concurrently.

    Each stage of a batch is a method, because the compiler allocates registers poorly in one large function.
    """

    cdef State* state
    cdef Arena arena
    cdef object referenced_objects  # keeps the arrays behind the state's pointers alive
    cdef float first_rate, last_rate
    cdef int is_stopped
    cdef object observer

    def __cinit__(self, plan, model, int max_pages, observer=None):
        """Calls `observer(is_path, first, count)` after it scores a block and before it updates rows."""
        self.referenced_objects = plan, model
        self.observer = observer
        self.state = create_state(&self.arena, plan, model, max_pages)

    def __dealloc__(self):
        free_arena(&self.arena)

    def load_chunk(self, const uint8_t[::1] pages, uint64_t seed, float first_rate, float last_rate):
        """Reads token cache pages. The learning rate moves linearly from `first_rate` to `last_rate`."""
        cdef State* state = self.state
        cdef Py_ssize_t page
        self.first_rate, self.last_rate = first_rate, last_rate
        with nogil:
            state.random = seed
            seed_noise(&state.format, ~seed)
            state.stats = ChunkStats(0, 0, 0, 0)
            state.position_count = state.lane_offset = 0
            for page in range(pages.shape[0] // PAGE_BYTES):
                add_page(state, <const Page*>&pages[0] + page)
            state.lane_length = (
                (state.position_count + state.config.lane_count - 1) // state.config.lane_count
            )
            if state.outputs.rows:
                fill_draw_queue(state)

    def train_chunk(self):
        """Trains on the loaded chunk, and updates the shared model without locks."""
        cdef State* state = self.state
        cdef Matrix* matrices[3]
        cdef Matrix* matrix
        matrices[:] = [&state.inputs, &state.outputs, &state.nodes]
        with nogil:
            for matrix in matrices:
                copy_local_rows(state, matrix)
            while state.lane_offset < state.lane_length and not read_flag(&self.is_stopped):
                self.train_batch()
                if state.weight_gradients:
                    update_context_weights(state)
                for matrix in matrices:
                    merge_due_rows(state, matrix, state.lane_offset // state.config.strip_length)
            for matrix in matrices:
                merge_rows(state, matrix, matrix.local_row_count)

    @property
    def stats(self) -> dict:
        return self.state.stats

    def stop(self):
        """Makes a training call on another thread return soon."""
        self.is_stopped = True

    cdef int count_batches(self) noexcept nogil:
        return (self.state.lane_length + self.state.config.strip_length - 1) // self.state.config.strip_length

    cdef int train_batch(self) except -1 nogil:
        cdef State* state = self.state
        cdef int first = 0, count, period = state.config.decay_period
        if state.lane_offset >= state.lane_length:
            return 0
        state.rate = (
            self.first_rate + (self.last_rate - self.first_rate) * state.lane_offset / state.lane_length
        )
        state.deferred.count = 0
        state.decay_scale = period
        if period > 1 and draw_index(draw_random_bits(&state.random), period):
            state.decay_scale = 0
        self.form_examples()
        if state.config.slides_window:
            self.write_window_contexts()
        else:
            self.write_sums(state.contexts, state.context_count)
        while first < state.example_count:
            if read_flag(&self.is_stopped):
                return 0
            count = min(state.config.block_size, state.example_count - first)
            queue_input_prefetches(state, state.examples + first, count)
            if state.nodes.rows:
                self.train_paths(first, count)
            if state.outputs.rows:
                self.train_negatives(first, count)
            first += count
        if state.weight_gradients:
            accumulate_weight_gradients(state)
        self.write_sums(state.line_sums, state.line_sum_count)
        self.apply_updates(&state.inputs, state.input_updates, state.input_update_count)
        if state.config.slides_window:
            self.apply_window_updates()
        state.stats.example_count += state.example_count
        state.lane_offset += state.config.strip_length
        return 0

    cdef void form_examples(self) noexcept nogil:
        form_batch(self.state)

    cdef int train_paths(self, int first, int count) except -1 nogil:
        cdef State* state = self.state
        cdef int update_count = plan_hierarchical_softmax(state, first, count, UPDATE_TERM_SCALE)
        self.write_path_errors()
        self.notify_observer(True, first, count)
        self.apply_path_updates(update_count)
        return 0

    cdef int train_negatives(self, int first, int count) except -1 nogil:
        self.score_negatives(first, count)
        cdef int update_count = self.list_negative_terms(first, count)
        self.write_sums(self.state.errors, count)
        self.notify_observer(False, first, count)
        self.apply_updates(&self.state.outputs, self.state.output_updates, update_count)
        return 0

    cdef void score_negatives(self, int first, int count) noexcept nogil:
        score_block(self.state, first, count)

    cdef int list_negative_terms(self, int first, int count) noexcept nogil:
        return list_block_terms(self.state, first, count)

    cdef void write_sums(self, const Sum* sums, int count) noexcept nogil:
        self.compute(LISTED, False, sums, count, 1)

    cdef void write_window_contexts(self) noexcept nogil:
        self.compute(WINDOWS, False, self.state.strip_contexts, self.state.strip_count, MEAN_TERM_SCALE)

    cdef void write_path_errors(self) noexcept nogil:
        self.compute(PRODUCT, False, self.state.path_errors, self.state.path_count, 1)

    cdef void apply_updates(self, const Matrix* matrix, Sum* updates, int count) noexcept nogil:
        self.defer_if_repeatable(matrix, updates, count)
        self.compute(LISTED, True, updates, count, UPDATE_TERM_SCALE)

    cdef void apply_window_updates(self) noexcept nogil:
        cdef State* state = self.state
        self.defer_if_repeatable(&state.inputs, state.window_updates, state.window_update_count)
        self.compute(WINDOWS, True, state.strip_updates, state.strip_count, WINDOW_UPDATE_TERM_SCALE)

    cdef void apply_path_updates(self, int count) noexcept nogil:
        cdef State* state = self.state
        self.defer_if_repeatable(&state.nodes, state.node_updates, count)
        self.compute(PRODUCT, True, state.path_updates, state.path_count, UPDATE_TERM_SCALE)

    cdef void defer_if_repeatable(self, const Matrix* matrix, Sum* updates, int count) noexcept nogil:
        if self.state.deferred.rows:
            defer_updates(self.state, matrix, updates, count)

    cdef inline void compute(
        self, SumForm form, bint is_update, const void* items, int count, float term_scale
    ) noexcept nogil:
        cdef State* state = self.state
        compute_sums(form, is_update, items, count, term_scale, &state.format, &state.prefetch_queue)

    cdef inline int notify_observer(self, bint is_path, int first, int count) except -1 nogil:
        if self.observer is not None:
            with gil:
                self.observer(is_path, first, count)
        return 0

    def inspect_block(self, int first, int count) -> dict:
        """For an observer: returns the random choices for `count` examples from index `first`."""
        cdef State* state = self.state
        cdef const Position* centre
        windows = []
        for index in range(first, first + count):
            centre = state.examples[index].centre
            windows.append((centre - state.positions, centre.before, centre.after))
        return {
            "windows": windows,
            "pool": [state.pool_words[index] for index in range(state.pool_used)],
            "search_starts": [
                state.search_starts[index] for index in range(count if state.search_starts else 0)
            ],
        }

    def get_position_words(self) -> list:
        """For an observer: returns the word at each position of the chunk."""
        return [self.state.positions[index].word for index in range(self.state.position_count)]


include "kernels/synchronized_workers.pxi"
