"""Anonymous temporary files, which are deleted however the process ends, and their directory."""

import os
import shutil
import tempfile
from contextlib import AbstractContextManager
from typing import BinaryIO

from rankvec.errors import RankvecError, wrap_errors
from rankvec.resources import get_usable_memory, is_in_memory

DEFAULT_DIRECTORY = "/tmp"
LARGE_FILE_DIRECTORY = "/var/tmp"  # on disk even where /tmp is in memory


class ScratchDirectory:
    def __init__(self, content: str = "temporary data") -> None:
        """`content` describes the files in error messages."""
        self._content = content
        self.path = os.environ.get("TMPDIR") or _choose_default_directory()
        self.is_in_memory = is_in_memory(self.path)

    def create_file(self) -> BinaryIO:
        with self.wrap_errors():
            return tempfile.TemporaryFile(dir=self.path)

    def get_free_bytes(self) -> int:
        with self.wrap_errors():
            free_bytes = shutil.disk_usage(self.path).free
        return min(free_bytes, get_usable_memory()) if self.is_in_memory else free_bytes

    def check_memory(self, used_bytes: int) -> None:
        """Refuses to use more memory than remains free, before the kernel kills a process to reclaim it."""
        if self.is_in_memory and used_bytes > get_usable_memory():
            raise RankvecError(
                f"{self.path} is in memory, and {self._content} uses half of the memory that was free "
                f"({used_bytes / 1e6:,.0f} MB); set TMPDIR to a directory on disk"
            )

    def wrap_errors(self) -> AbstractContextManager[None]:
        return wrap_errors(
            f"store {self._content} in {self.path}", OSError, "set TMPDIR to another directory"
        )


def _choose_default_directory() -> str:
    directory = tempfile.gettempdir()
    has_disk = os.access(LARGE_FILE_DIRECTORY, os.W_OK | os.X_OK) and not is_in_memory(LARGE_FILE_DIRECTORY)
    is_replaced = directory == DEFAULT_DIRECTORY and is_in_memory(directory) and has_disk
    return LARGE_FILE_DIRECTORY if is_replaced else directory
