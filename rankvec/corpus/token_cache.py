"""The temporary file that stores a corpus as word ids; page_format.pxd defines its layout."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from rankvec.corpus._pages import read_scattered_pages
from rankvec.corpus._tokenizer import CACHE_PAGE_BYTES
from rankvec.io.scratch import ScratchDirectory

PAGES_PER_BATCH = 128
PAGES_PER_MEMORY_CHECK = 512


class TokenCache:
    def __init__(self) -> None:
        self.page_count = 0
        self.directory = ScratchDirectory("the token cache")
        self._file = self.directory.create_file()

    def append_pages(self, pages: bytes) -> None:
        page_count = self.page_count + len(pages) // CACHE_PAGE_BYTES
        if page_count // PAGES_PER_MEMORY_CHECK > self.page_count // PAGES_PER_MEMORY_CHECK:
            self.directory.check_memory(page_count * CACHE_PAGE_BYTES)
        with self.directory.wrap_errors():
            self._file.write(pages)
            self._file.flush()
        self.page_count = page_count

    def read_pages(self, page_indices: Sequence[int]) -> bytes:
        """Returns the concatenated pages. Any number of threads may call this concurrently."""
        return read_scattered_pages(self._file.fileno(), page_indices)

    @property
    def batch_count(self) -> int:
        return -(-self.page_count // PAGES_PER_BATCH)

    def read_batch(self, index: int) -> bytes:
        """Returns up to PAGES_PER_BATCH consecutive pages. This too is thread-safe."""
        batch_bytes = PAGES_PER_BATCH * CACHE_PAGE_BYTES
        return os.pread(self._file.fileno(), batch_bytes, index * batch_bytes)

    def iterate_pages(self) -> Iterator[bytes]:
        return map(self.read_batch, range(self.batch_count))

    def close(self) -> None:
        with suppress(OSError):  # a full disk has been reported already
            self._file.close()
