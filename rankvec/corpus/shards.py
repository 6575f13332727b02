"""Partitions a corpus among the processes, so that each token is read by exactly one."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

from rankvec.corpus.read_ahead import Blocks
from rankvec.corpus.reader import BLOCK_BYTES, read_text
from rankvec.errors import RankvecError
from rankvec.io.location import Location

INVERSE_GOLDEN_RATIO = 0.6180339887498949  # its multiples modulo 1 are evenly distributed
MAX_SEARCH_BYTES = 1 << 21  # from an offset to the next space; a longer word is refused when it is read
_LINE_END = re.compile(rb"\n")
_SPACE = re.compile(rb"[ \t\n]")


class Shard:
    """One process's equal part of the concatenated files.

    Part of an uncompressed local file is a byte range. Any other file is read whole by each process that has
    a part of it, and each keeps a fraction of its blocks.
    """

    def __init__(self, files: list[str], encoding: str | None, rank: int, process_count: int) -> None:
        self.sizes = [_get_file_size(Location(path)) for path in files]
        self.split_line_count = 0  # each split adds a newline that the corpus does not have
        self._encoding = encoding
        total_size = sum(self.sizes)
        start, stop = total_size * rank / process_count, total_size * (rank + 1) / process_count
        self._fractions_by_path = {
            path: (max(0, (start - offset) / size), min(1, (stop - offset) / size))
            for path, size, offset in zip(files, self.sizes, accumulate(self.sizes, initial=0), strict=False)
            if size and offset < stop and start < offset + size
        }
        self.files = list(self._fractions_by_path)

    def read_blocks(self, path: str) -> Blocks:
        location = Location(path)
        start, stop = self._fractions_by_path[path]
        if (start, stop) == (0, 1):
            yield from read_text(path, self._encoding)
        elif self._encoding or location.compression or location.path is None:
            for index, (block, splits_line) in enumerate(_align_blocks(read_text(path, self._encoding))):
                if start <= index * INVERSE_GOLDEN_RATIO % 1 < stop:
                    yield self._terminate_block(block, splits_line)
        else:
            if start == 0:
                next(read_text(path))  # refuses binary data
            with location.wrap_errors(OSError), open(location.path, "rb") as stream:
                yield from self._read_range(stream, start, stop)

    def _read_range(self, stream: io.BufferedReader, *fractions: float) -> Iterator[bytes]:
        size = os.fstat(stream.fileno()).st_size
        start, stop = (_find_boundary(stream, round(fraction * size), size) for fraction in fractions)
        stream.seek(start)
        for offset in range(start, stop, BLOCK_BYTES):
            block = stream.read(min(BLOCK_BYTES, stop - offset))
            yield self._terminate_block(
                block, offset + len(block) == stop < size and not block.endswith(b"\n")
            )

    def _terminate_block(self, block: bytes, splits_line: bool) -> bytes:
        self.split_line_count += splits_line
        return block + b"\n" if splits_line else block


def _get_file_size(location: Location) -> int:
    """A URL counts as 1 byte. So does an empty compressed file, so that a process reads and refuses it."""
    if location.url is not None:
        return 1
    if location.path is None or not location.is_regular_file():
        raise RankvecError(f"-distributed 1 needs a corpus that every process can open, not {location}")
    return os.path.getsize(location.path) or int(location.compression is not None)


def _find_boundary(stream: io.BufferedReader, offset: int, size: int) -> int:
    """Returns the end of the line at `offset` or, if that is over 64 KiB away, the end of the word."""
    if offset == 0:
        return 0
    stream.seek(offset)
    text = stream.read(MAX_SEARCH_BYTES)
    match = _LINE_END.search(text, 0, 1 << 16) or _SPACE.search(text)
    return offset + match.end() if match else min(size, offset + len(text))


def _align_blocks(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Yields blocks that end with a line or else with a word, each with whether it splits a line."""
    remainder = b""
    for block in chain(blocks, [b""]):
        text = remainder + block
        end = text.rfind(b"\n") + 1 or max(text.rfind(b" "), text.rfind(b"\t")) + 1
        if not block or (not end and len(text) > MAX_SEARCH_BYTES):
            end = len(text)
        if end:
            yield text[:end], bool(block) and text[end - 1 : end] != b"\n"
        remainder = text[end:]
