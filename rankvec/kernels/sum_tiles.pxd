# Computes the sums of sums.pxd. A tile is the range of a row's parts that stays in registers while the terms
# are added, and a pass computes one tile of every sum.
#
# A pass over windows keeps its total, adds the rows that enter the range and subtracts those that leave it,
# so the time for each sum does not depend on the window's width.
#
# Packed terms are multiplied by `term_scale`, which keeps their total in range. The rest of the sum's scale
# is applied to the total. An update is rounded at random, so that one below a unit keeps its mean.

from rankvec.kernels.prefetch cimport LINE_FLOATS, PrefetchQueue, issue_prefetches
from rankvec.kernels.row_format cimport RowFormat, compute_dither_amplitude, draw_dither, get_factor_one
from rankvec.kernels.simd cimport (
    HAS_PACKED_ROWS,
    WIDTH,
    add_parts,
    add_saturated,
    convert_factor,
    floats,
    hide_pointer_origin,
    is_likely,
    load_floats,
    prefetch_to_read,
    repeat_part,
    scale_part,
    splat_float,
    store_floats,
    subtract_parts,
)
from rankvec.kernels.sums cimport Product, Sum, Term, WindowSums


cdef enum:
    MAX_TILE_LENGTH = 13
    WINDOW_PREFETCH_DISTANCE = 4


cdef enum SumForm:
    LISTED
    WINDOWS
    PRODUCT


cdef enum Operation:
    ASSIGN
    ADD
    SUBTRACT


cdef struct Pass:
    # These four are constants after inlining.
    SumForm form
    bint is_update, is_packed
    int tile_length

    const void* items  # `Sum`, `WindowSums` or `Product`, according to `form`
    int item_count
    size_t column
    float term_scale
    float term_factor, total_factor  # for `convert_factor`: the present term scale and its reciprocal
    floats noise
    PrefetchQueue* queue


cdef inline void set_term_scale(Pass* tile_pass, float term_scale) noexcept nogil:
    tile_pass.term_factor = get_factor_one(True) * term_scale if tile_pass.is_packed else <float>1
    tile_pass.total_factor = get_factor_one(True) / term_scale if tile_pass.is_packed else <float>1


cdef inline void clear_totals(const Pass* tile_pass, floats* totals) noexcept nogil:
    cdef int index
    for index in range(tile_pass.tile_length):
        totals[index] = splat_float(0)


cdef inline void accumulate_row(
    const Pass* tile_pass, floats* totals, Operation operation, const float* row, floats factor
) noexcept nogil:
    cdef const float* source = hide_pointer_origin(row + tile_pass.column)
    cdef floats part
    cdef int index
    for index in range(tile_pass.tile_length):
        part = scale_part(load_floats(source + index * WIDTH), factor, tile_pass.is_packed)
        if operation == ASSIGN:
            totals[index] = part
        elif operation == ADD:
            totals[index] = add_parts(totals[index], part, tile_pass.is_packed)
        else:
            totals[index] = subtract_parts(totals[index], part, tile_pass.is_packed)


cdef inline void store_totals(const Pass* tile_pass, const Sum* sum, const floats* totals) noexcept nogil:
    cdef float* destination = <float*>hide_pointer_origin(sum.destination + tile_pass.column)
    cdef int index
    for index in range(tile_pass.tile_length):
        store_floats(destination + index * WIDTH, totals[index])


cdef inline void add_totals_to_base(
    Pass* tile_pass, const Sum* sum, const floats* totals, const float* base, floats factor, floats amplitude
) noexcept nogil:
    cdef bint is_packed = tile_pass.is_packed, is_dithered = is_packed and tile_pass.is_update
    cdef floats dither = draw_dither(&tile_pass.noise, amplitude) if is_dithered else splat_float(0), part
    cdef floats term_factor = convert_factor(splat_float(tile_pass.term_factor), is_packed)
    cdef const float* source = hide_pointer_origin(base + tile_pass.column)
    cdef float* destination = <float*>hide_pointer_origin(sum.destination + tile_pass.column)
    cdef const float* excluded = NULL
    cdef int index, copy_count = 0
    if tile_pass.form == WINDOWS:
        excluded, copy_count = hide_pointer_origin(sum.excluded_row + tile_pass.column), sum.copy_count
    for index in range(tile_pass.tile_length):
        part = totals[index]
        if tile_pass.form == WINDOWS:
            part = scale_part(load_floats(excluded + index * WIDTH), term_factor, is_packed)
            part = subtract_parts(totals[index], repeat_part(part, copy_count, is_packed), is_packed)
        part = scale_part(add_parts(part, dither, True) if is_dithered else part, factor, is_packed)
        store_floats(
            destination + index * WIDTH, add_saturated(load_floats(source + index * WIDTH), part, is_packed)
        )


cdef inline void add_scaled_totals(Pass* tile_pass, const Sum* sum, const floats* totals) noexcept nogil:
    """A packed factor is at most 1, so a larger one takes several iterations."""
    cdef bint is_packed = tile_pass.is_packed
    cdef float remaining_factor = sum.scale * tile_pass.total_factor
    if is_packed:
        remaining_factor += <float>0.5  # `convert_factor` truncates
    cdef const float* base = sum.base
    cdef floats factor, amplitude
    while True:
        factor = convert_factor(splat_float(remaining_factor), is_packed)
        amplitude = convert_factor(compute_dither_amplitude(splat_float(remaining_factor)), is_packed)
        add_totals_to_base(tile_pass, sum, totals, base, factor, amplitude)
        if not is_packed or is_likely(remaining_factor < get_factor_one(True) + 1):
            break
        remaining_factor -= get_factor_one(True)
        base = sum.destination


cdef inline void compute_listed_sum(Pass* tile_pass, const Sum* sum, floats* totals) noexcept nogil:
    cdef const Term* term = sum.terms
    cdef const Term* end = sum.end
    cdef bint is_packed = tile_pass.is_packed
    cdef floats scale = splat_float(tile_pass.term_factor * (<float>1 if tile_pass.is_update else sum.scale))
    issue_prefetches(tile_pass.queue)
    if is_likely(term != end):
        accumulate_row(
            tile_pass, totals, ASSIGN, term.row, convert_factor(splat_float(term.weight) * scale, is_packed)
        )
        term += 1
        while term != end:
            accumulate_row(
                tile_pass, totals, ADD, term.row, convert_factor(splat_float(term.weight) * scale, is_packed)
            )
            term += 1
    elif tile_pass.is_update:
        return
    else:
        clear_totals(tile_pass, totals)
    if tile_pass.is_update:
        add_scaled_totals(tile_pass, sum, totals)
    else:
        store_totals(tile_pass, sum, totals)


cdef inline void prefetch_tile(const Pass* tile_pass, const float* row) noexcept nogil:
    cdef int line
    for line in range((tile_pass.tile_length * WIDTH + LINE_FLOATS - 1) // LINE_FLOATS):
        prefetch_to_read(row + tile_pass.column + line * LINE_FLOATS)


cdef inline void compute_windows(Pass* tile_pass, const WindowSums* windows, floats* totals) noexcept nogil:
    set_term_scale(tile_pass, min(<float>1, tile_pass.term_scale / windows.max_term_count))
    cdef floats factor = convert_factor(splat_float(tile_pass.term_factor), tile_pass.is_packed)
    cdef const Sum* sum = windows.sums
    cdef const Term* first = sum.terms
    cdef const Term* end = first
    clear_totals(tile_pass, totals)
    while sum != windows.end:
        if tile_pass.is_update:
            prefetch_tile(tile_pass, sum[WINDOW_PREFETCH_DISTANCE].destination)
        while end != sum.end:
            prefetch_tile(tile_pass, end[WINDOW_PREFETCH_DISTANCE].row)
            accumulate_row(tile_pass, totals, ADD, end.row, factor)
            end += 1
        while first != sum.terms:
            accumulate_row(tile_pass, totals, SUBTRACT, first.row, factor)
            first += 1
        add_scaled_totals(tile_pass, sum, totals)
        sum += 1


cdef inline void compute_product(
    Pass* tile_pass, const Product* source, floats* totals, bint has_one_row
) noexcept nogil:
    cdef Product product = source[0]
    cdef const float** row
    cdef const float* factor
    cdef size_t index = 0
    cdef int part_index
    if has_one_row:
        for part_index in range(tile_pass.tile_length):
            totals[part_index] = load_floats(product.rows[0] + tile_pass.column + part_index * WIDTH)
    while product.sums != product.end:
        issue_prefetches(tile_pass.queue)
        if not has_one_row:
            row, factor = product.rows + 1, product.term_factors + index * product.sum_pitch
            accumulate_row(tile_pass, totals, ASSIGN, product.rows[0], splat_float(factor[0]))
            while row != product.rows_end:
                factor += product.row_pitch
                accumulate_row(tile_pass, totals, ADD, row[0], splat_float(factor[0]))
                row += 1
        if tile_pass.is_update:
            add_totals_to_base(
                tile_pass,
                product.sums,
                totals,
                product.sums.base,
                splat_float(product.total_factors[index]),
                splat_float(product.dither_amplitudes[index]),
            )
        else:
            store_totals(tile_pass, product.sums, totals)
        product.sums += 1
        index += 1


cdef inline void compute_pass(Pass* tile_pass, int tile_length) noexcept nogil:
    cdef floats totals[MAX_TILE_LENGTH]
    cdef const Product* products = <const Product*>tile_pass.items
    cdef int index
    tile_pass.tile_length = tile_length
    for index in range(tile_pass.item_count):
        if tile_pass.form == LISTED:
            compute_listed_sum(tile_pass, <const Sum*>tile_pass.items + index, totals)
        elif tile_pass.form == WINDOWS:
            compute_windows(tile_pass, <const WindowSums*>tile_pass.items + index, totals)
        elif tile_pass.is_update and products[index].rows + 1 == products[index].rows_end:
            compute_product(tile_pass, products + index, totals, True)
        else:
            compute_product(tile_pass, products + index, totals, False)


cdef inline void dispatch_pass(Pass* tile_pass, int tile_length) noexcept nogil:
    """The compiler keeps a tile in registers only if its length is a constant."""
    if tile_length == 1:
        compute_pass(tile_pass, 1)
    elif tile_length == 2:
        compute_pass(tile_pass, 2)
    elif tile_length == 3:
        compute_pass(tile_pass, 3)
    elif tile_length == 4:
        compute_pass(tile_pass, 4)
    elif tile_length == 5:
        compute_pass(tile_pass, 5)
    elif tile_length == 6:
        compute_pass(tile_pass, 6)
    elif tile_length == 7:
        compute_pass(tile_pass, 7)
    elif tile_length == 8:
        compute_pass(tile_pass, 8)
    elif tile_length == 9:
        compute_pass(tile_pass, 9)
    elif tile_length == 10:
        compute_pass(tile_pass, 10)
    elif tile_length == 11:
        compute_pass(tile_pass, 11)
    elif tile_length == 12:
        compute_pass(tile_pass, 12)
    else:
        compute_pass(tile_pass, MAX_TILE_LENGTH)


cdef inline void compute_passes(Pass* tile_pass, RowFormat* format, bint is_packed) noexcept nogil:
    cdef int remaining_parts = format.part_count, tile_length
    cdef int pass_count = (remaining_parts + MAX_TILE_LENGTH - 1) // MAX_TILE_LENGTH
    tile_pass.is_packed, tile_pass.noise, tile_pass.column = is_packed, format.noise, 0
    set_term_scale(tile_pass, tile_pass.term_scale)
    while pass_count:
        tile_length = (remaining_parts + pass_count - 1) // pass_count
        dispatch_pass(tile_pass, tile_length)
        tile_pass.column += tile_length * WIDTH
        remaining_parts -= tile_length
        pass_count -= 1
    format.noise = tile_pass.noise


cdef inline void compute_sums(
    SumForm form,
    bint is_update,
    const void* items,
    int item_count,
    float term_scale,
    RowFormat* format,
    PrefetchQueue* queue,
) noexcept nogil:
    """Computes the sums in order. For windows, `term_scale` is divided by their `max_term_count`.

    A listed sum or a product that is not an update has no base, and its `term_scale` must be 1.
    """
    cdef Pass tile_pass
    tile_pass.form, tile_pass.is_update, tile_pass.queue = form, is_update, queue
    tile_pass.items, tile_pass.item_count, tile_pass.term_scale = items, item_count, term_scale
    if HAS_PACKED_ROWS and format.is_packed:
        compute_passes(&tile_pass, format, True)
    else:
        compute_passes(&tile_pass, format, False)
