# A queue of rows that will soon be accessed. The arithmetic loops prefetch one span, a few cache lines of a
# row, in each iteration. Prefetching a whole batch together would stall on the core's few line fill buffers.

from rankvec.kernels.simd cimport is_likely, prefetch_to_read, prefetch_to_write


cdef enum:
    LINE_FLOATS = 16
    SPAN_LINES = 5
    QUEUE_CAPACITY = 1024


cdef struct PrefetchQueue:
    const float* spans[QUEUE_CAPACITY]
    unsigned int queued_count, issued_count
    int spans_per_row
    size_t span_floats
    size_t step  # floats between the prefetches of a span; a shorter span repeats lines
    bint is_read_only  # if so, other cores keep their cached copies


cdef inline void configure_prefetch_queue(PrefetchQueue* queue, int float_count) noexcept nogil:
    cdef int line_count = (float_count + LINE_FLOATS - 1) // LINE_FLOATS
    queue.spans_per_row = (line_count + SPAN_LINES - 1) // SPAN_LINES
    cdef int span_lines = (line_count + queue.spans_per_row - 1) // queue.spans_per_row
    queue.span_floats = span_lines * LINE_FLOATS
    queue.step = (span_lines - 1) * LINE_FLOATS // (SPAN_LINES - 1)


cdef inline void queue_prefetch(PrefetchQueue* queue, const float* row) noexcept nogil:
    cdef unsigned int index = queue.queued_count, end = index + queue.spans_per_row
    if index - queue.issued_count > QUEUE_CAPACITY // 2:
        return
    prefetch_to_read(row)  # so that the address translations of a block's rows overlap
    queue.queued_count = end
    while True:
        queue.spans[index % QUEUE_CAPACITY] = row
        index += 1
        if is_likely(index == end):
            break
        row += queue.span_floats


cdef inline void issue_prefetches(PrefetchQueue* queue) noexcept nogil:
    cdef size_t line, step = queue.step
    if queue.issued_count == queue.queued_count:
        return
    cdef const float* span = queue.spans[queue.issued_count % QUEUE_CAPACITY]
    queue.issued_count += 1
    for line in range(<size_t>SPAN_LINES):
        if queue.is_read_only:
            prefetch_to_read(span + line * step)
        else:
            prefetch_to_write(span + line * step)
