# The two representations of a row: 32-bit floats, or packed as 16-bit multiples of a unit.
#
# A part is one SIMD vector of a row. Pointers, strides and parts have the type of floats in both cases, so
# only the loops that do arithmetic on parts depend on the format. training/packing.py converts the model.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from rankvec.kernels.simd cimport WIDTH, advance_noise, floats, quarter_noise, scale_part, splat_float
from rankvec.splitmix cimport draw_random_bits


cdef enum:
    PACKED_FACTOR_ONE = 1 << 15


cdef struct RowFormat:
    bint is_packed
    int part_count
    float unit  # the value of the packed integer 1
    floats noise  # uniform 16-bit integers


cdef inline void configure_row_format(RowFormat* format, int size, float unit) noexcept nogil:
    """A `unit` of 0 selects floats."""
    cdef int values_per_part = 2 * WIDTH if unit else WIDTH
    format.is_packed = unit != 0
    format.part_count = (size + values_per_part - 1) // values_per_part
    format.unit = unit


cdef inline void seed_noise(RowFormat* format, uint64_t seed) noexcept nogil:
    cdef uint64_t bits
    cdef int index
    for index in range(WIDTH // 2):
        bits = draw_random_bits(&seed)
        memcpy(<char*>&format.noise + index * sizeof(bits), &bits, sizeof(bits))


cdef inline float get_factor_one(bint is_packed) noexcept nogil:
    """Returns the argument of `convert_factor` for a factor of 1."""
    return PACKED_FACTOR_ONE if is_packed else 1


cdef inline floats compute_dither_amplitude(floats factor) noexcept nogil:
    """Returns the argument of `draw_dither` for a positive `factor`. Neither is converted."""
    return splat_float(2.0 * PACKED_FACTOR_ONE) / factor - splat_float(2)


cdef inline floats draw_dither(floats* noise, floats amplitude) noexcept nogil:
    """Returns the packed part that, added to another, makes its product with a factor round without bias.

    It is uniform and strictly within ±0.5 / factor, so that zeros, such as a row's padding, stay zeros. It
    uses at most a quarter of the packed range.
    """
    noise[0] = advance_noise(noise[0])
    return scale_part(quarter_noise(noise[0]), amplitude, True)
