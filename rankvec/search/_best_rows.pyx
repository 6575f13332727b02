"""Maintains a heap of each query's best rows over consecutive blocks of scores."""

from libc.stdint cimport int64_t


cdef enum:
    GROUP_LENGTH = 64


cdef inline bint has_better_score(const float* products, const float* scales, float worst) noexcept nogil:
    """Tests GROUP_LENGTH scores without a branch, so that the compiler vectorizes the loop."""
    cdef int i, better_count = 0
    for i in range(GROUP_LENGTH):
        better_count += products[i] * scales[i] > worst
    return better_count > 0


cdef inline bint is_worse(float score, int64_t row, float other_score, int64_t other_row) noexcept nogil:
    return score < other_score or (score == other_score and row > other_row)


cdef void replace_heap_root(
    float* scores, int64_t* rows, Py_ssize_t size, float score, int64_t row
) noexcept nogil:
    """`scores` and `rows` form one binary heap, whose root is the worst entry."""
    cdef Py_ssize_t parent = 0, child = 1
    while child < size:
        if child + 1 < size and is_worse(scores[child + 1], rows[child + 1], scores[child], rows[child]):
            child += 1
        if not is_worse(scores[child], rows[child], score, row):
            break
        scores[parent] = scores[child]
        rows[parent] = rows[child]
        parent = child
        child = 2 * parent + 1
    scores[parent] = score
    rows[parent] = row


def update_best_rows(
    const float[:, ::1] products,
    const float[::1] scales,
    int64_t first_row,
    float[:, ::1] best_scores,
    int64_t[:, ::1] best_rows,
):
    """Pushes row `first_row + i` with the score `products[query, i] * scales[i]`. NaN is skipped."""
    cdef Py_ssize_t query, group, start, i, top = best_scores.shape[1], count = products.shape[1]
    cdef float score, worst
    with nogil:
        for query in range(products.shape[0]):
            worst = best_scores[query, 0]
            for group in range((count + GROUP_LENGTH - 1) // GROUP_LENGTH):
                start = group * GROUP_LENGTH
                if start + GROUP_LENGTH <= count:
                    if not has_better_score(&products[query, start], &scales[start], worst):
                        continue
                for i in range(start, min(start + GROUP_LENGTH, count)):
                    score = products[query, i] * scales[i]
                    if score > worst:
                        replace_heap_root(
                            &best_scores[query, 0], &best_rows[query, 0], top, score, first_row + i
                        )
                        worst = best_scores[query, 0]
