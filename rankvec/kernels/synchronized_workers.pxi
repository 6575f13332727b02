# Repeatable training. The number of slots is fixed. Each is a Worker with its own chunk, and any number of
# threads up to `slot_count` divide the slots among them.
#
# In a round, every slot trains one batch on the unchanged model, and defers its updates. Then the slots
# apply them: partition p of the rows receives those of slot p first, and then those of the following slots
# in cyclic order. So each row's updates have a fixed order, and a thread writes rows that it has cached.

from cpython.ref cimport PyObject

from rankvec.kernels.atomic_counters cimport (
    Counter,
    Waiters,
    increase_counter,
    init_waiters,
    wait_for_counter,
)
from rankvec.kernels.context_weights cimport update_context_weights
from rankvec.kernels.deferred_updates cimport apply_partition
from rankvec.kernels.state cimport MAX_SLOTS, DeferredUpdates


cdef inline void swap_scratch_memory(State* state, State* other) noexcept nogil:
    """A thread reuses the same scratch memory for all its slots, so that it stays in the cache."""
    state.examples, other.examples = other.examples, state.examples
    state.hidden, other.hidden = other.hidden, state.hidden
    state.scratch_rows, other.scratch_rows = other.scratch_rows, state.scratch_rows
    state.contexts, other.contexts = other.contexts, state.contexts
    state.input_updates, other.input_updates = other.input_updates, state.input_updates
    state.window_updates, other.window_updates = other.window_updates, state.window_updates
    state.window_terms, other.window_terms = other.window_terms, state.window_terms
    state.output_updates, other.output_updates = other.output_updates, state.output_updates
    state.node_updates, other.node_updates = other.node_updates, state.node_updates
    state.errors, other.errors = other.errors, state.errors
    state.scores, other.scores = other.scores, state.scores
    cdef DeferredUpdates* first = &state.deferred
    cdef DeferredUpdates* second = &other.deferred
    first.index_cache, second.index_cache = second.index_cache, first.index_cache
    first.model_rows, second.model_rows = second.model_rows, first.model_rows
    first.update_indices, second.update_indices = second.update_indices, first.update_indices


@cython.final
cdef class SynchronizedWorkers:
    cdef list workers
    cdef PyObject* slot_workers[MAX_SLOTS]
    cdef int slot_count
    cdef Waiters waiters
    cdef Counter trained_batches
    cdef Counter applied_batches[MAX_SLOTS]  # for each partition, the batches applied to it

    def __cinit__(self, list workers):
        cdef Worker worker
        self.workers = workers
        for worker in workers:
            self.slot_workers[self.slot_count] = <PyObject*>worker
            self.slot_count += 1
        init_waiters(&self.waiters)

    def reset_counters(self):
        """Must be called before the threads load and train a chunk in every slot."""
        self.waiters.sleep_nanoseconds = self.trained_batches.value = 0
        for partition in range(self.slot_count):
            self.applied_batches[partition].value = 0

    @property
    def sleep_seconds(self) -> float:
        return self.waiters.sleep_nanoseconds / 1e9

    def stop(self):
        for worker in self.workers:
            worker.stop()
        increase_counter(&self.waiters, &self.waiters.is_stopped, 1)

    def train_slots(self, int first, int end):
        """Trains the loaded chunks of slots `first` to `end` - 1. Other threads train the other slots."""
        cdef int round_index = 0, round_count = 1, slot
        if not 0 <= first < end <= self.slot_count:
            raise ValueError("first and end must select at least one slot")
        with nogil:
            while round_index < round_count:
                for slot in range(first, end):
                    if slot > first:
                        swap_scratch_memory(self.get_state(slot), self.get_state(slot - 1))
                    (<Worker>self.slot_workers[slot]).train_batch()
                swap_scratch_memory(self.get_state(first), self.get_state(end - 1))
                increase_counter(&self.waiters, &self.trained_batches.value, end - first)
                if not self.wait_until(&self.trained_batches, (round_index + 1) * self.slot_count):
                    break
                if round_index == 0:
                    for slot in range(self.slot_count):
                        round_count = max(round_count, (<Worker>self.slot_workers[slot]).count_batches())
                if not self.apply_deferred_updates(first, end, round_index * self.slot_count):
                    break
                round_index += 1

    cdef inline bint wait_until(self, Counter* counter, int value) noexcept nogil:
        return wait_for_counter(&self.waiters, &counter.value, value)

    cdef inline State* get_state(self, int slot) noexcept nogil:
        return (<Worker>self.slot_workers[slot]).state

    cdef bint apply_deferred_updates(self, int first, int end, int applied_before) noexcept nogil:
        cdef int slot_count = self.slot_count, phase, slot, partition
        cdef State* state
        for phase in range(slot_count):
            for slot in reversed(range(first, end)):  # the next thread waits for the last slot only
                partition = (slot + slot_count - phase) % slot_count
                if not self.wait_until(&self.applied_batches[partition], applied_before + phase):
                    return False
                state = self.get_state(slot)
                apply_partition(state, partition)
                if partition == 0 and state.weight_gradients:
                    update_context_weights(state)
                increase_counter(&self.waiters, &self.applied_batches[partition].value, 1)
        for partition in range(slot_count):
            if not self.wait_until(&self.applied_batches[partition], applied_before + slot_count):
                return False
        return not self.waiters.is_stopped
