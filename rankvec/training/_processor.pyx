"""Detects the SIMD instruction sets that both the processor and the operating system support."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define supports(feature) __builtin_cpu_supports(feature)
    #else
    #define supports(feature) 0
    #endif
    """
    bint AVX2 '(supports("avx2") && supports("fma") && supports("bmi") && supports("bmi2"))'
    bint AVX512 '(supports("avx512dq") && supports("avx512vl") && supports("avx512bw"))'


def get_supported_builds() -> list:
    """Returns the names of the builds, in ascending order of SIMD width."""
    builds = {"baseline": True, "avx2": AVX2, "avx512": AVX2 and AVX512}
    return [name for name, is_supported in builds.items() if is_supported]
