"""Reads a text in batches of whole lines, after a first pass that counts them."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.reader import BLOCK_BYTES, read_text
from rankvec.errors import RankvecError
from rankvec.io.inputs import list_files
from rankvec.io.location import Location
from rankvec.io.scratch import ScratchDirectory

BATCH_BYTES = 1 << 20


class CountedLines:
    """The lines of a file, directory, URL or pipe. As in training, LF, CRLF and CR each end a line.

    Anything but uncompressed local files is copied to a temporary file, which `close` deletes.
    """

    def __init__(self, path: str, encoding: str | None) -> None:
        self.name = Location(path).name
        self._files, self._encoding = list_files(path), encoding
        self._directory = ScratchDirectory(self.name)
        is_rereadable = all(Location(file).is_uncompressed_file() for file in self._files)
        self._copy = None if is_rereadable else self._directory.create_file()
        self.line_count = 0
        for block in self._read_source():
            self.line_count += len(_find_line_ends(block))
            if self._copy is not None:
                with self._directory.wrap_errors():
                    self._copy.write(block)
                    self._copy.flush()
                self._directory.check_memory(self._copy.tell())

    def close(self) -> None:
        if self._copy is not None:
            self._copy.close()

    def iterate_batches(self, max_line_count: int) -> Iterator[bytes]:
        """Yields up to `max_line_count` lines at a time, or about BATCH_BYTES. Each line ends with LF."""
        pending, remaining_count = bytearray(), self.line_count
        for block in self._read_source() if self._copy is None else self._read_copy():
            pending += block
            if (block_line_count := len(_find_line_ends(block))) > remaining_count:
                raise RankvecError(f"{self.name} changed while it was read")
            remaining_count -= block_line_count
            if block_line_count and (len(pending) >= BATCH_BYTES or not remaining_count):
                ends = _find_line_ends(pending)
                bounds = [0, *ends[max_line_count - 1 : -1 : max_line_count].tolist(), int(ends[-1])]
                yield from (bytes(pending[start:stop]) for start, stop in pairwise(bounds))
                del pending[: bounds[-1]]
        if remaining_count or pending:
            raise RankvecError(f"{self.name} changed while it was read")

    def _read_copy(self) -> Iterator[bytes]:
        assert self._copy is not None
        self._copy.seek(0)
        return iter(partial(self._copy.read, BLOCK_BYTES), b"")

    def _read_source(self) -> Iterator[bytes]:
        for file in self._files:
            newlines, last_byte = io.IncrementalNewlineDecoder(None, translate=True), b"\n"
            for index, block in enumerate(chain(read_text(file, self._encoding), [b""])):
                # Latin-1 maps each byte to one character and back, whatever the text's encoding.
                text = (block if index else block.removeprefix(codecs.BOM_UTF8)).decode("latin-1")
                if data := newlines.decode(text, final=not block).encode("latin-1"):
                    last_byte = data[-1:]
                    yield data
            if last_byte != b"\n":
                yield b"\n"


def _find_line_ends(data: bytes | bytearray) -> NDArray[np.intp]:
    """Returns the offset after each LF. It is several times faster than `bytes.count`."""
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
