# SIMD vectors are declared as scalars so that Cython passes their arithmetic through to the C compiler.

from libc.stdint cimport int32_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        WIDTH
        HAS_PACKED_ROWS
    ctypedef float floats
    ctypedef int ints

    floats load_floats(const float*)
    ints load_ints(const int32_t*)
    void store_floats(float*, floats)
    void store_ints(int32_t*, ints)
    floats splat_float(float)
    ints splat_int(int32_t)
    ints compare_greater(floats, floats)
    ints compare_greater_ints(ints, ints)
    ints compare_equal(ints, ints)
    floats select_floats(ints, floats, floats)
    ints select_ints(ints, ints, ints)
    ints mask_first_elements(int32_t)
    uint64_t pack_mask(ints)
    int find_lowest_bit "__builtin_ctzll"(uint64_t)
    bint is_likely "likely"(bint)
    int count_bits "__builtin_popcountll"(uint64_t)
    const float* hide_pointer_origin(const float*)
    floats compute_magnitude(floats)
    ints truncate_to_ints(floats)
    floats convert_to_floats(ints)
    floats compute_power_of_two(ints)
    float sum_elements(floats)
    void store_element_sums(float*, floats, floats, floats, floats, float)
    floats convert_factor(floats, bint)
    floats convert_factors(floats, bint)
    floats scale_part(floats, floats, bint)
    floats repeat_part(floats, int, bint)
    floats add_parts(floats, floats, bint)
    floats subtract_parts(floats, floats, bint)
    floats add_saturated(floats, floats, bint)
    floats multiply_parts(floats, floats, bint)
    floats add_products(floats, floats, bint)
    floats finish_products(floats, bint)
    floats advance_noise(floats)
    floats quarter_noise(floats)
    void prefetch_to_read(const void*)
    void prefetch_to_write(const void*)


cdef inline floats clip_floats(floats value, float low, float high) noexcept nogil:
    """Preserves NaN."""
    value = select_floats(compare_greater(splat_float(low), value), splat_float(low), value)
    return select_floats(compare_greater(value, splat_float(high)), splat_float(high), value)
