"""The inner loop of the analogy solver."""

from libc.stdint cimport int64_t

cdef enum:
    SCORES_PER_GROUP = 128  # compared in one vectorised pass, before any is examined individually


cdef inline bint has_score_above(
    const float* a, const float* b, const float* c, Py_ssize_t count, float best
) noexcept nogil:
    """The loop has no branch, so compilers vectorise it. They do not vectorise a maximum of floats."""
    cdef int above = 0
    cdef Py_ssize_t index
    for index in range(count):
        above |= -<int>(b[index] - a[index] + c[index] > best)
    return above != 0


def update_best_answers(
    const float[:, ::1] cosines,
    const int64_t[::1] candidates,
    const int64_t[:, ::1] questions,
    const int64_t[::1] query_rows,
    float[::1] best_scores,
    int64_t[::1] answers,
):
    """Updates `answers` and `best_scores` with a block of `candidates`. A tie keeps the earlier candidate.

    `cosines[i, j]` is the cosine between the rows `query_rows[i]` and `candidates[j]`. Each question is
    three indices into `query_rows`, and those three rows are excluded from its answers.
    """
    cdef Py_ssize_t width = cosines.shape[1], question, start, stop, index
    cdef const float* a
    cdef const float* b
    cdef const float* c
    cdef float best, score
    cdef int64_t i, j, k, row
    with nogil:
        for question in range(questions.shape[0]):
            i, j, k = questions[question, 0], questions[question, 1], questions[question, 2]
            a, b, c = &cosines[i, 0], &cosines[j, 0], &cosines[k, 0]
            best = best_scores[question]
            stop = 0
            while stop < width:
                start, stop = stop, min(stop + SCORES_PER_GROUP, width)
                if not has_score_above(a + start, b + start, c + start, stop - start, best):
                    continue
                for index in range(start, stop):
                    score = b[index] - a[index] + c[index]
                    if score > best:
                        row = candidates[index]
                        if row != query_rows[i] and row != query_rows[j] and row != query_rows[k]:
                            best = score
                            answers[question] = row
            best_scores[question] = best
