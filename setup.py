"""Builds the Cython extensions; pyproject.toml holds everything else."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

AVX2_FLAGS = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mprfchw"]
AVX512_FLAGS = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", *AVX2_FLAGS]
# Register tiles exist only if their size is a constant at each call, so the source decides all inlining.
INLINING_FLAGS = ["-fno-inline", "-DCYTHON_INLINE=inline __attribute__((always_inline))"]
KERNEL_FLAGS = ["-ffp-contract=fast", "-fno-wrapv", *INLINING_FLAGS]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    # No module has mutable state, and the objects that threads share are already used without the GIL.
    "freethreading_compatible": True,
}


def get_simd_flags(platform: str) -> dict[str, list[str]]:
    """Returns the compiler flags of each kernel build for the target `platform`, a sysconfig name."""
    x86_flags = {"avx2": AVX2_FLAGS, "avx512": AVX512_FLAGS}
    architecture = platform.rpartition("-")[2].lower()
    if architecture == "universal2":  # Clang compiles for arm64 too, where it rejects these flags
        x86_flags = {
            build: [argument for flag in flags for argument in ("-Xarch_x86_64", flag)]
            for build, flags in x86_flags.items()
        }
    elif architecture not in ("x86_64", "amd64"):
        x86_flags = {}
    return {"baseline": [], **x86_flags}


def create_extension(source: Path, suffix: str, flags: list[str]) -> Extension:
    name = ".".join(source.with_suffix("").parts) + suffix
    module = Extension(
        name,
        [str(source)],
        include_dirs=["rankvec/kernels"],
        depends=["rankvec/kernels/simd.h"],
        extra_compile_args=["-O3", "-g0", *flags],
    )
    return cythonize(module, build_dir=f"build/cython/{name}", compiler_directives=DIRECTIVES)[0]


sources = sorted(Path("rankvec").rglob("*.pyx"))
plain = [create_extension(path, "", []) for path in sources if path.stem != "_kernels"]
kernels = [
    create_extension(path, f"_{build}", KERNEL_FLAGS + flags)
    for path in sources
    if path.stem == "_kernels"
    for build, flags in get_simd_flags(sysconfig.get_platform()).items()
]
setup(ext_modules=kernels + plain, options={"build_ext": {"parallel": os.cpu_count()}})
