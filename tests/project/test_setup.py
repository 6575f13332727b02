"""The kernel builds that setup.py declares for each platform. Nothing is compiled."""

import runpy
import sys
import sysconfig
from pathlib import Path
from unittest.mock import Mock

import pytest


def get_kernel_flags(monkeypatch, platform):
    """Returns the compiler flags of each build of the training kernel."""
    setuptools = Mock()
    monkeypatch.setitem(sys.modules, "setuptools", setuptools)
    monkeypatch.setitem(sys.modules, "Cython.Build", Mock(cythonize=lambda module, **_: [module]))
    monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
    monkeypatch.chdir(Path(__file__).parents[2])
    runpy.run_path("setup.py")
    return {
        call.args[0].rpartition("_")[2]: call.kwargs["extra_compile_args"]
        for call in setuptools.Extension.call_args_list
        if "._kernels_" in call.args[0]
    }


@pytest.mark.parametrize("platform", ["linux-x86_64", "macosx-11.0-x86_64", "freebsd-14.1-RELEASE-amd64"])
def test_every_name_of_x86_64_gets_the_avx_kernels(monkeypatch, platform):
    flags = get_kernel_flags(monkeypatch, platform)
    assert set(flags) == {"baseline", "avx2", "avx512"}
    assert "-mavx2" in flags["avx2"] and "-mavx2" not in flags["baseline"]


def test_a_universal_binary_gets_avx_flags_for_x86_64_only(monkeypatch):
    flags = get_kernel_flags(monkeypatch, "macosx-10.15-universal2")["avx512"]
    assert "-mavx512f" in flags
    assert {flags[index - 1] for index, flag in enumerate(flags) if flag.startswith("-m")} == {
        "-Xarch_x86_64"
    }


@pytest.mark.parametrize("platform", ["linux-aarch64", "macosx-14.0-arm64", "linux-ppc64le"])
def test_other_architectures_get_the_baseline_kernel(monkeypatch, platform):
    assert set(get_kernel_flags(monkeypatch, platform)) == {"baseline"}
