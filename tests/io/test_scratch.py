"""The choice of the token cache's directory, and the limit on a directory in memory."""

import os
import tempfile
from contextlib import closing

import pytest

from rankvec import resources
from rankvec.corpus._tokenizer import CACHE_PAGE_BYTES
from rankvec.corpus.token_cache import TokenCache
from rankvec.errors import RankvecError
from rankvec.io import scratch

MEBIBYTE = 1 << 20


def mock_mount(directory, fs_type, monkeypatch):
    device = os.stat(directory).st_dev
    (directory / "mounts").write_text(
        "21 1 999:1 / /other rw - tmpfs tmpfs rw\n"
        f"22 1 {os.major(device)}:{os.minor(device)} / /a\\040tmpfs rw shared:5 - {fs_type} source rw\n"
    )
    monkeypatch.setattr(resources, "MOUNTS", directory / "mounts")


def fill_token_cache(monkeypatch, directory, size_mib, memory_mib):
    """Appends to a token cache while the free memory shrinks by its size. Returns that size."""
    monkeypatch.setenv("TMPDIR", str(directory))
    with closing(TokenCache()) as token_cache:
        monkeypatch.setattr(
            scratch,
            "get_usable_memory",
            lambda: memory_mib * MEBIBYTE - token_cache.page_count * CACHE_PAGE_BYTES,
        )
        for _ in range(size_mib):
            token_cache.append_pages(bytes(MEBIBYTE))
        return token_cache.page_count * CACHE_PAGE_BYTES


def test_a_token_cache_in_memory_stops_at_half_of_it(tmp_path, monkeypatch):
    mock_mount(tmp_path, "tmpfs", monkeypatch)
    assert fill_token_cache(monkeypatch, tmp_path, 9, memory_mib=20) == 9 * MEBIBYTE
    with pytest.raises(RankvecError, match=r"is in memory.*set TMPDIR to a directory on disk$"):
        fill_token_cache(monkeypatch, tmp_path, 12, memory_mib=20)


def test_a_token_cache_on_disk_may_exceed_memory(tmp_path, monkeypatch):
    mock_mount(tmp_path, "ext4", monkeypatch)
    assert fill_token_cache(monkeypatch, tmp_path, 12, memory_mib=5) == 12 * MEBIBYTE


@pytest.mark.parametrize(
    ("variable", "in_memory", "directories", "expected"),
    [
        ("", [], ["default", "large"], "default"),
        ("", ["default"], ["default", "large"], "large"),
        ("", ["default"], ["default"], "default"),
        ("", ["default", "large"], ["default", "large"], "default"),
        ("default", ["default"], ["default", "large"], "default"),
    ],
)
def test_the_default_directory_is_on_disk_if_possible(
    working_directory, monkeypatch, variable, in_memory, directories, expected
):
    for directory in directories:
        os.mkdir(directory)
    monkeypatch.setenv("TMPDIR", variable)
    monkeypatch.setattr(tempfile, "tempdir", "default")
    monkeypatch.setattr(scratch, "DEFAULT_DIRECTORY", "default")
    monkeypatch.setattr(scratch, "LARGE_FILE_DIRECTORY", "large")
    monkeypatch.setattr(scratch, "is_in_memory", in_memory.__contains__)
    assert scratch.ScratchDirectory().path == expected
