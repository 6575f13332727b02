# Thread-local copies of the most frequent rows. Sharing those rows would move their cache lines between cores
# at every update. A merge adds the copy's delta to the model's row, and then copies that row again.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from rankvec.kernels.simd cimport (
    WIDTH,
    add_saturated,
    find_lowest_bit,
    floats,
    load_floats,
    prefetch_to_write,
    store_floats,
    subtract_parts,
)
from rankvec.kernels.state cimport TIER_COUNT, Matrix, State


cdef inline void copy_local_rows(const State* state, Matrix* matrix) noexcept nogil:
    cdef size_t byte_count = sizeof(float) * matrix.local_row_count * state.stride
    if byte_count:
        memcpy(matrix.local_rows, matrix.rows, byte_count)
        memcpy(matrix.merged_rows, matrix.local_rows, byte_count)


cdef inline void merge_rows(const State* state, Matrix* matrix, size_t row_count) noexcept nogil:
    cdef float* shared = matrix.rows
    cdef float* local = matrix.local_rows
    cdef float* merged = matrix.merged_rows
    cdef size_t index = 0, end = row_count * state.stride
    cdef bint is_packed = state.format.is_packed
    cdef floats value
    while index < end:
        prefetch_to_write(shared + min(index + 256, end - 1))
        value = subtract_parts(load_floats(local + index), load_floats(merged + index), is_packed)
        value = add_saturated(load_floats(shared + index), value, is_packed)
        store_floats(shared + index, value)
        store_floats(local + index, value)
        store_floats(merged + index, value)
        index += WIDTH


cdef inline void merge_due_rows(const State* state, Matrix* matrix, uint64_t batch_count) noexcept nogil:
    """The rows of tier t are merged every 2^t batches."""
    if matrix.local_row_count:
        merge_rows(state, matrix, matrix.tier_ends[min(find_lowest_bit(batch_count), TIER_COUNT - 1)])
