"""Selects the build of the kernels for this processor's SIMD instruction set."""

import importlib
import os
from types import ModuleType

from rankvec.errors import SettingError
from rankvec.training._processor import get_supported_builds


def select_simd_build() -> str:
    """Returns the build that RANKVEC_SIMD names, or else the widest that this processor supports."""
    builds = get_supported_builds()
    build = os.environ.get("RANKVEC_SIMD") or builds[-1]
    if build not in builds:
        raise SettingError(
            f"RANKVEC_SIMD={build} is not supported; this processor supports {', '.join(builds)}"
        )
    return build


def load_kernels(package: str = "rankvec") -> ModuleType:
    """Imports the selected build of `package`'s _kernels.pyx."""
    return importlib.import_module(f"{package}._kernels_{select_simd_build()}")
