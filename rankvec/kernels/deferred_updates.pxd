# In a repeatable run, a batch does not modify the model. It writes each updated row's delta to a buffer.
# The deltas are grouped into one partition for each slot, by a hash of their rows.

from libc.stdint cimport int32_t, uint32_t, uint64_t

from rankvec.kernels.prefetch cimport LINE_FLOATS
from rankvec.kernels.simd cimport (
    WIDTH,
    add_saturated,
    floats,
    load_floats,
    prefetch_to_read,
    prefetch_to_write,
    store_floats,
)
from rankvec.kernels.state cimport INDEX_CACHE_SIZE, DeferredUpdates, Matrix, RowDelta, State
from rankvec.kernels.sums cimport Sum


cdef enum:
    PREFETCH_DISTANCE = 10


cdef inline uint64_t hash_row(const State* state, const Matrix* matrix, const float* row) noexcept nogil:
    """Hashes the row's offset in its matrix, because its address differs between runs."""
    return <uint64_t>(row - matrix.rows + (matrix - &state.inputs)) * 0x9E3779B97F4A7C15ULL


cdef inline uint32_t* get_cache_entry(const State* state, uint64_t row_hash) noexcept nogil:
    return state.deferred.index_cache + (row_hash >> 20) % INDEX_CACHE_SIZE


cdef inline void defer_updates(State* state, const Matrix* matrix, Sum* updates, int count) noexcept nogil:
    """Redirects each update without an empty list of terms to a buffer row: new, or an earlier delta's.

    Lookups and stores are in separate loops without branches, so that the lookups overlap.
    """
    cdef DeferredUpdates* deferred = &state.deferred
    cdef int32_t* new_indices = deferred.update_indices
    cdef size_t buffer_end = deferred.count, stride = state.stride, cached_index, new_count = 0, index
    cdef size_t cached_mask
    cdef float* row
    cdef float* delta
    cdef Sum* update
    for index in range(<size_t>count):
        update = updates + index
        row = update.destination
        cached_index = get_cache_entry(state, hash_row(state, matrix, row))[0]
        cached_mask = -<size_t>((cached_index < buffer_end) & (deferred.model_rows[cached_index] == row))
        delta = deferred.rows + cached_index * stride
        update.base = update.destination = <float*>(<size_t>delta & cached_mask | <size_t>row & ~cached_mask)
        new_indices[new_count] = index
        new_count += <size_t>((update.end != update.terms) | (not update.terms)) & ~cached_mask
    cdef uint64_t row_hash, partition
    for index in range(new_count):
        update = updates + new_indices[index]
        row, delta = update.destination, deferred.rows + buffer_end * stride
        row_hash = hash_row(state, matrix, row)
        partition = (row_hash >> 32) * state.config.slot_count >> 32
        deferred.partition_ends[partition][0] = RowDelta(row, delta)
        deferred.partition_ends[partition] += 1
        update.destination, update.base = delta, state.zero_row
        deferred.model_rows[buffer_end] = row
        get_cache_entry(state, row_hash)[0] = buffer_end
        buffer_end += 1
    deferred.count = buffer_end


cdef inline void prefetch_delta(const State* state, const RowDelta* row_delta) noexcept nogil:
    cdef size_t line
    for line in range(state.stride // LINE_FLOATS):
        prefetch_to_write(row_delta.row + line * LINE_FLOATS)
        prefetch_to_read(row_delta.delta + line * LINE_FLOATS)


cdef inline void apply_partition(State* state, int partition) noexcept nogil:
    cdef RowDelta* first = state.deferred.deltas + partition * state.deferred.capacity
    cdef Py_ssize_t count = state.deferred.partition_ends[partition] - first, index
    cdef size_t column, end = state.format.part_count * WIDTH
    cdef RowDelta row_delta
    cdef bint is_packed = state.format.is_packed
    cdef floats row, delta
    for index in range(-PREFETCH_DISTANCE, count):
        if index + PREFETCH_DISTANCE < count:
            prefetch_delta(state, first + index + PREFETCH_DISTANCE)
        if index >= 0:
            row_delta = first[index]
            column = 0
            while column < end:
                row, delta = load_floats(row_delta.row + column), load_floats(row_delta.delta + column)
                store_floats(row_delta.row + column, add_saturated(row, delta, is_packed))
                column += WIDTH
    state.deferred.partition_ends[partition] = first
