# Weighted sums of rows. Every vector that training writes is one: a hidden vector, an error, or the update
# of an input or output row. sum_tiles.pxd computes them. A sum's terms are given in one of three forms:
#
#   listed:   each sum has its own list of rows and weights
#   windows:  all weights are 1, and the sums of a `WindowSums` are ranges of one list, where neither end of
#             the range moves backwards
#   product:  the sums of a `Product` share one list of rows. Its weights and scales are already converted,
#             with `convert_factors`. An update from a single row has its weight in its total's factor.


cdef struct Term:
    const float* row
    float weight


cdef struct Sum:  # destination = base + scale * (the weighted sum of the terms)
    float* destination
    const float* base
    float scale
    int copy_count  # of `excluded_row`, which a window omits
    const float* excluded_row
    Term* terms
    Term* end


cdef struct WindowSums:
    const Sum* sums
    const Sum* end
    int max_term_count


cdef struct Product:  # of its sums, only `destination` and `base` are used
    const Sum* sums
    const Sum* end
    const float** rows
    const float** rows_end
    const float* term_factors
    size_t sum_pitch, row_pitch  # in `term_factors`
    const float* total_factors  # for each update
    const float* dither_amplitudes  # for each update


cdef inline void begin_sum(Sum* sum, float* destination, const float* base, float scale) noexcept nogil:
    sum.destination = destination
    sum.base = base
    sum.scale = scale
    sum.end = sum.terms


cdef inline void begin_update(Sum* sum, float* row, float scale) noexcept nogil:
    begin_sum(sum, row, row, scale)


cdef inline void set_window(
    Sum* sum, Term* terms, Term* end, const float* excluded_row, int copy_count
) noexcept nogil:
    sum.terms, sum.end, sum.excluded_row, sum.copy_count = terms, end, excluded_row, copy_count


cdef inline void add_term(Sum* sum, const float* row, float weight) noexcept nogil:
    sum.end[0] = Term(row, weight)
    sum.end += 1


cdef inline void add_term_pair(
    Sum* first, Sum* second, const float* first_row, const float* second_row, float weight
) noexcept nogil:
    """Adds a term to each of two sums. The loads come first, because a load may wait for earlier stores."""
    cdef Term* first_end = first.end
    cdef Term* second_end = second.end
    first.end = first_end + 1
    second.end = second_end + 1
    first_end[0] = Term(first_row, weight)
    second_end[0] = Term(second_row, weight)
