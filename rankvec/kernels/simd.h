/* SIMD primitives on the compiler's vector types. The build's flags set WIDTH, the number of elements. */
#pragma once
#include <stdint.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#ifndef WIDTH
#if defined(__AVX512F__)
#define WIDTH 16
#elif defined(__AVX2__)
#define WIDTH 8
#else
#define WIDTH 4
#endif
#endif

#define PRIMITIVE static inline __attribute__((always_inline))

typedef float floats __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef int32_t ints __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef float quad __attribute__((vector_size(16), aligned(4)));

PRIMITIVE floats load_floats(const float *from) { return *(const floats *)from; }
PRIMITIVE ints load_ints(const int32_t *from) { return *(const ints *)from; }
PRIMITIVE void store_floats(float *to, floats value) { *(floats *)to = value; }
PRIMITIVE void store_ints(int32_t *to, ints value) { *(ints *)to = value; }
PRIMITIVE floats splat_float(float value) { return value - (floats){0}; }
PRIMITIVE ints splat_int(int32_t value) { return value - (ints){0}; }

/* A comparison gives a mask: all bits are set in the elements where it is true. */
PRIMITIVE ints compare_greater(floats a, floats b) { return a > b; }
PRIMITIVE ints compare_greater_ints(ints a, ints b) { return a > b; }
PRIMITIVE ints compare_equal(ints a, ints b) { return a == b; }
PRIMITIVE ints select_ints(ints mask, ints if_true, ints if_false) {
    return (mask & if_true) | (~mask & if_false);
}
PRIMITIVE floats select_floats(ints mask, floats if_true, floats if_false) {
    return (floats)select_ints(mask, (ints)if_true, (ints)if_false);
}
PRIMITIVE ints mask_first_elements(int32_t count) {
    static const int32_t index[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_ints(index) < splat_int(count);
}

/* Returns one bit for each element of a mask. */
PRIMITIVE uint64_t pack_mask(ints mask) {
#if WIDTH == 16 && defined(__AVX512DQ__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif WIDTH == 8 && defined(__AVX2__)
    return _mm256_movemask_ps((__m256)mask);
#elif WIDTH == 4 && defined(__SSE2__)
    return _mm_movemask_ps((__m128)mask);
#else
    uint64_t bits = 0;
    for (int i = 0; i < WIDTH; i++) bits |= (uint64_t)(mask[i] & 1) << i;
    return bits;
#endif
}

PRIMITIVE floats compute_magnitude(floats value) { return (floats)((ints)value & 0x7FFFFFFF); }
PRIMITIVE ints truncate_to_ints(floats value) { return __builtin_convertvector(value, ints); }
PRIMITIVE floats convert_to_floats(ints value) { return __builtin_convertvector(value, floats); }
PRIMITIVE floats compute_power_of_two(ints exponent) { return (floats)((exponent + 127) << 23); }

PRIMITIVE quad fold_to_quad(floats value) {
    union { floats whole; quad part[WIDTH / 4]; } split = {value};
    quad sum = split.part[0];
    for (int i = 1; i < WIDTH / 4; i++) sum += split.part[i];
    return sum;
}

PRIMITIVE float sum_elements(floats value) {
    quad sum = fold_to_quad(value);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Selects elements i, j of a and k, l of b within every group of four. */
#define PICK4(at, i, j, k, l) at + i, at + j, WIDTH + at + k, WIDTH + at + l
#if WIDTH == 4
#define PICKS(...) PICK4(0, __VA_ARGS__)
#elif WIDTH == 8
#define PICKS(...) PICK4(0, __VA_ARGS__), PICK4(4, __VA_ARGS__)
#else
#define PICKS(...) PICK4(0, __VA_ARGS__), PICK4(4, __VA_ARGS__), PICK4(8, __VA_ARGS__), PICK4(12, __VA_ARGS__)
#endif
#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, PICKS(__VA_ARGS__))
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (ints){PICKS(__VA_ARGS__)})
#endif

/* Stores the element sums of four vectors, which is faster than four calls of sum_elements. */
PRIMITIVE void store_element_sums(float *to, floats a, floats b, floats c, floats d, float scale) {
    floats ab = PICK(a, b, 0, 1, 0, 1) + PICK(a, b, 2, 3, 2, 3);
    floats cd = PICK(c, d, 0, 1, 0, 1) + PICK(c, d, 2, 3, 2, 3);
    *(quad *)to = fold_to_quad(PICK(ab, cd, 0, 2, 0, 2) + PICK(ab, cd, 1, 3, 1, 3)) * scale;
}

/* Arithmetic on a part of a row. If `is_packed`, `floats` only carries the bits of 16-bit integers. */
typedef uint16_t shorts __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef int16_t signed_shorts __attribute__((vector_size(4 * WIDTH), aligned(4)));
#if WIDTH == 16 && defined(__AVX512BW__)
#define PACKED(name, a, b) (floats)_mm512_##name((__m512i)(a), (__m512i)(b))
#elif WIDTH == 8 && defined(__AVX2__)
#define PACKED(name, a, b) (floats)_mm256_##name((__m256i)(a), (__m256i)(b))
#endif
#ifdef PACKED
#define HAS_PACKED_ROWS 1
/* For running totals. With an intrinsic, GCC keeps a total in two registers, one for each type. */
#define ACCUMULATE(name, a, b) \
    ({ floats result; __asm__(#name " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b)); result; })
#else
#define HAS_PACKED_ROWS 0
#define PACKED(name, a, b) (__builtin_trap(), (floats)(a))
#define ACCUMULATE PACKED
#endif

/* A packed factor is an integer in units of 2^-15, and saturates at -1 and 1. */
PRIMITIVE floats convert_factor(floats value, int is_packed) {
    return is_packed ? PACKED(packs_epi32, truncate_to_ints(value), truncate_to_ints(value)) : value;
}
/* Converts each element on its own. Its `splat_float` is then a factor for `scale_part`. */
PRIMITIVE floats convert_factors(floats values, int is_packed) {
    floats factors = convert_factor(values, is_packed);
    return is_packed ? PACKED(unpacklo_epi16, factors, factors) : values;
}
PRIMITIVE floats scale_part(floats part, floats factor, int is_packed) {
    return is_packed ? PACKED(mulhrs_epi16, part, factor) : part * factor;
}
PRIMITIVE floats repeat_part(floats part, int count, int is_packed) {
    return is_packed ? (floats)((shorts)part * (uint16_t)count) : part * (float)count;
}
/* Packed sums wrap around, so only their final values must be in range. */
PRIMITIVE floats add_parts(floats a, floats b, int is_packed) {
    return is_packed ? ACCUMULATE(vpaddw, a, b) : a + b;
}
PRIMITIVE floats subtract_parts(floats a, floats b, int is_packed) {
    return is_packed ? ACCUMULATE(vpsubw, a, b) : a - b;
}
PRIMITIVE floats add_saturated(floats a, floats b, int is_packed) {
    return is_packed ? PACKED(adds_epi16, a, b) : a + b;
}
/* The products of packed parts accumulate as 32-bit integers, until `finish_products` converts them. */
PRIMITIVE floats multiply_parts(floats a, floats b, int is_packed) {
    return is_packed ? PACKED(madd_epi16, a, b) : a * b;
}
PRIMITIVE floats add_products(floats a, floats b, int is_packed) {
    return is_packed ? ACCUMULATE(vpaddd, a, b) : a + b;
}
PRIMITIVE floats finish_products(floats sums, int is_packed) {
    return is_packed ? convert_to_floats((ints)sums) : sums;
}
/* Steps each 16-bit element by the golden section of its range, so that it visits all values evenly. */
PRIMITIVE floats advance_noise(floats noise) { return (floats)((shorts)noise + 40503); }
PRIMITIVE floats quarter_noise(floats noise) { return (floats)((signed_shorts)noise >> 2); }

/* Without this barrier, the compiler uses one register for each offset from the pointer. */
PRIMITIVE const float *hide_pointer_origin(const float *pointer) {
    __asm__ volatile("" : "+r"(pointer));
    return pointer;
}

PRIMITIVE void prefetch_to_read(const void *line) { __builtin_prefetch(line); }
PRIMITIVE void prefetch_to_write(const void *line) { __builtin_prefetch(line, 1); }
