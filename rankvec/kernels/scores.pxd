# Dot products of rows, four at a time. A list of rows must be padded with valid rows to a multiple of four,
# and a list of scores must have the same capacity.

from rankvec.kernels.prefetch cimport PrefetchQueue, issue_prefetches
from rankvec.kernels.row_format cimport RowFormat
from rankvec.kernels.simd cimport (
    HAS_PACKED_ROWS,
    WIDTH,
    add_products,
    finish_products,
    floats,
    load_floats,
    multiply_parts,
    store_element_sums,
)


cdef enum:
    MAX_TILE_EXAMPLES = 3  # with four rows, the products and operands fill sixteen registers


cdef inline void store_scores(
    float* scores, const floats* products, RowFormat format, bint is_packed
) noexcept nogil:
    store_element_sums(
        scores,
        finish_products(products[0], is_packed),
        finish_products(products[1], is_packed),
        finish_products(products[2], is_packed),
        finish_products(products[3], is_packed),
        format.unit * format.unit if is_packed else 1,
    )


cdef inline void accumulate_product(
    floats* total, floats part, const float* other_part, bint is_first, bint is_packed
) noexcept nogil:
    cdef floats product = multiply_parts(part, load_floats(other_part), is_packed)
    total[0] = product if is_first else add_products(total[0], product, is_packed)


cdef inline void accumulate_column(
    floats* products,
    const float** hidden,
    int example_count,
    const float** rows,
    size_t column,
    bint is_first,
    bint is_packed,
) noexcept nogil:
    cdef floats hidden_parts[MAX_TILE_EXAMPLES]
    cdef int example, row
    for example in range(example_count):
        hidden_parts[example] = load_floats(hidden[example] + column)
    for row in range(4):
        for example in range(example_count):
            accumulate_product(
                products + 4 * example + row, hidden_parts[example], rows[row] + column, is_first, is_packed
            )


cdef inline void score_tile(
    const float** hidden,
    int example_count,
    const float** rows,
    RowFormat format,
    bint is_packed,
    float* scores,
    size_t pitch,
) noexcept nogil:
    cdef floats products[MAX_TILE_EXAMPLES * 4]
    cdef int example
    cdef size_t column = WIDTH
    accumulate_column(products, hidden, example_count, rows, 0, True, is_packed)
    while column < <size_t>format.part_count * WIDTH:
        accumulate_column(products, hidden, example_count, rows, column, False, is_packed)
        column += WIDTH
    for example in range(example_count):
        store_scores(scores + example * pitch, products + 4 * example, format, is_packed)


cdef inline void score_tiles(
    const float** hidden,
    int example_count,
    const float** rows,
    int row_count,
    RowFormat format,
    bint is_packed,
    float* scores,
    size_t pitch,
    PrefetchQueue* queue,
) noexcept nogil:
    # A packed product needs one more register before it is added.
    cdef int example = 0, row, tile_examples = MAX_TILE_EXAMPLES - is_packed
    cdef float* tile_scores
    while example < example_count:
        for row in range(0, row_count, 4):
            issue_prefetches(queue)
            tile_scores = scores + example * pitch + row
            if example_count - example >= tile_examples:
                score_tile(hidden + example, tile_examples, rows + row, format, is_packed, tile_scores, pitch)
            elif example_count - example == 2:
                score_tile(hidden + example, 2, rows + row, format, is_packed, tile_scores, pitch)
            else:
                score_tile(hidden + example, 1, rows + row, format, is_packed, tile_scores, pitch)
        example += tile_examples


cdef inline void score_all_pairs(
    const float** hidden,
    int example_count,
    const float** rows,
    int row_count,
    RowFormat format,
    float* scores,
    size_t pitch,
    PrefetchQueue* queue,
) noexcept nogil:
    """scores[example * pitch + row] = hidden[example] . rows[row]"""
    if HAS_PACKED_ROWS and format.is_packed:
        score_tiles(hidden, example_count, rows, row_count, format, True, scores, pitch, queue)
    else:
        score_tiles(hidden, example_count, rows, row_count, format, False, scores, pitch, queue)


cdef inline void score_four_pairs(
    const float** hidden, const float** rows, RowFormat format, bint is_packed, float* scores
) noexcept nogil:
    cdef floats products[4]
    cdef int pair
    cdef size_t column = WIDTH
    for pair in range(4):
        accumulate_product(products + pair, load_floats(hidden[pair]), rows[pair], True, is_packed)
    while column < <size_t>format.part_count * WIDTH:
        for pair in range(4):
            accumulate_product(
                products + pair, load_floats(hidden[pair] + column), rows[pair] + column, False, is_packed
            )
        column += WIDTH
    store_scores(scores, products, format, is_packed)


cdef inline void score_pairs(
    const float** hidden, const float** rows, int count, RowFormat format, float* scores
) noexcept nogil:
    """scores[pair] = hidden[pair] . rows[pair]"""
    cdef int first
    for first in range(0, count, 4):
        if HAS_PACKED_ROWS and format.is_packed:
            score_four_pairs(hidden + first, rows + first, format, True, scores + first)
        else:
            score_four_pairs(hidden + first, rows + first, format, False, scores + first)
