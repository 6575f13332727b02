"""Writes floret's table as spaCy reads it, and computes the rows that spaCy averages for a word."""

from dataclasses import dataclass
from typing import BinaryIO

import mmh3
import numpy as np
from numpy.typing import NDArray

from rankvec.formats.vector_writer import write_rows

_HASH_SEED = 2166136261
_BEGIN_MARK, _END_MARK = "<>"


@dataclass(frozen=True)
class FloretLayout:
    """Each string of a word selects `hash_count` (1 to 4) of the table's `row_count` rows."""

    row_count: int
    min_length: int
    max_length: int
    hash_count: int

    def compute_row_indices(self, words: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Returns the offsets and the indices of the rows of `words`, in CSR form. Indices may repeat."""
        keys = bytearray()
        offsets = np.zeros(len(words) + 1, np.int64)
        for index, word in enumerate(words, 1):
            for string in self._list_strings(word):
                digest = mmh3.mmh3_x64_128_digest(string.encode(errors="surrogateescape"), _HASH_SEED)
                keys += digest[: 4 * self.hash_count]
            offsets[index] = len(keys) // 4
        indices = np.frombuffer(keys, "<u4")
        indices %= self.row_count
        return offsets, indices.view("<i4")  # row_count is below 2**31

    def _list_strings(self, word: str) -> list[str]:
        """Returns the marked word and its n-grams. As in spaCy, a lone mark is an n-gram of length 1."""
        marked = f"{_BEGIN_MARK}{word}{_END_MARK}"
        lengths = range(self.min_length, min(self.max_length, len(marked)) + 1)
        return [
            marked,
            *(
                marked[start : start + length]
                for length in lengths
                for start in range(len(marked) - length + 1)
            ),
        ]


def write_floret_file(
    stream: BinaryIO, layout: FloretLayout, table: NDArray[np.float32], thread_count: int
) -> None:
    fields = (*table.shape, layout.min_length, layout.max_length, layout.hash_count, _HASH_SEED)
    stream.write(f"{' '.join(map(str, fields))} {_BEGIN_MARK} {_END_MARK}\n".encode())
    write_rows(stream, list(map(str, range(len(table)))), table, binary=False, thread_count=thread_count)
