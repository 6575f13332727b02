"""Reads and writes the `.bin` file of an unsupervised fastText model.

The file is little-endian and has no padding or checksum. It contains the arguments of training, the
dictionary, the input matrix (one row per word, then one per n-gram bucket) and the output matrix.
"""

import io
import mmap
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.formats.read_buffer import ReadBuffer
from rankvec.formats.signatures import FASTTEXT_MAGIC
from rankvec.io.location import Location
from rankvec.rows import iterate_row_blocks

_VERSION = 12
_READABLE_VERSIONS = (11, _VERSION)
_NEGATIVE_SAMPLING_LOSS = 2
_SKIP_GRAM_MODEL = 2
_SUPERVISED_MODEL = 3
_WORD_ENTRY = 0
_NOT_PRUNED = -1  # fastText refuses an unquantised file with 0 here
_PRUNE_PAIR_BYTES = 8
_FLORET_EXTRA_BYTES = 8  # floret inserts its mode and hash count into the arguments
_VALUE_TYPE = np.dtype("<f4")

_ARGUMENTS = struct.Struct("<4s13id")
_DICTIONARY_HEADER = struct.Struct("<3i2q")
_ENTRY_SUFFIX = struct.Struct("<xqb")  # the word's terminating NUL, its count and the entry type
_ENTRY = re.compile(rb"([^\0]*+)\0.{9}", re.DOTALL)
_MATRIX_HEADER = struct.Struct("<?2q")  # whether the matrix is quantised, and its shape


class _Arguments(NamedTuple):
    """The defaults are fastText's. They affect only further training."""

    magic: bytes = FASTTEXT_MAGIC
    version: int = _VERSION
    size: int = 100
    window: int = 5
    epoch_count: int = 5
    min_count: int = 5
    negative_count: int = 5
    word_ngram_length: int = 1
    loss: int = _NEGATIVE_SAMPLING_LOSS
    model: int = _SKIP_GRAM_MODEL
    bucket_count: int = 2_000_000
    min_length: int = 3
    max_length: int = 6
    rate_update_interval: int = 100
    sample: float = 1e-4


class _DictionaryHeader(NamedTuple):
    entry_count: int
    word_count: int
    label_count: int
    token_count: int
    prune_pair_count: int

    def is_consistent(self) -> bool:
        counts = (self.word_count, self.label_count, self.token_count, self.prune_pair_count - _NOT_PRUNED)
        return min(counts) >= 0 and self.entry_count == self.word_count + self.label_count > 0


class NgramParameters(NamedTuple):
    """The range of n-gram lengths and the modulus of their hashes. All are 0 without n-grams."""

    min_length: int = 0
    max_length: int = 0
    bucket_count: int = 0


@dataclass(frozen=True)
class FastTextContent:
    """A word's vector is the mean of its row in `word_rows` and its n-grams' rows in `bucket_rows`.

    For a local file, both matrices are read-only memory maps, whose addresses may not be multiples of 4.
    """

    words: list[str]
    ngrams: NgramParameters
    word_rows: NDArray[np.float32]
    bucket_rows: NDArray[np.float32]


def write_fasttext_file(
    stream: BinaryIO,
    words: list[str],
    counts: NDArray[np.int64],
    size: int,
    ngrams: NgramParameters,
    input_blocks: Iterable[NDArray[np.float32]],
) -> None:
    """`input_blocks` yields the words' rows, then the buckets' rows. The output matrix is zero."""
    stream.write(_ARGUMENTS.pack(*_Arguments(size=size, **ngrams._asdict())))
    stream.write(_DICTIONARY_HEADER.pack(len(words), len(words), 0, int(counts.sum()), _NOT_PRUNED))
    zero_rows = np.broadcast_to(_VALUE_TYPE.type(0), (len(words), size))
    for block in iterate_row_blocks(zero_rows):
        stream.write(b"".join(map(_encode_entry, words[block], counts[block].tolist(), strict=True)))
    _write_matrix(stream, (len(words) + ngrams.bucket_count, size), input_blocks)
    _write_matrix(stream, zero_rows.shape, (zero_rows[block] for block in iterate_row_blocks(zero_rows)))


def _encode_entry(word: str, count: int) -> bytes:
    if "\0" in word:
        raise RankvecError(f"cannot write the word {word[:40]!r}: fastText's format does not allow NUL")
    # gensim drops words whose count is 0.
    return word.encode(errors="surrogateescape") + _ENTRY_SUFFIX.pack(max(count, 1), _WORD_ENTRY)


def _write_matrix(stream: BinaryIO, shape: tuple[int, ...], blocks: Iterable[NDArray[np.float32]]) -> None:
    stream.write(_MATRIX_HEADER.pack(False, *shape))
    for rows in blocks:
        stream.write(np.ascontiguousarray(rows, _VALUE_TYPE).data.cast("B"))


def read_fasttext_file(stream: io.BufferedReader, location: Location) -> FastTextContent:
    """Reads `stream`, which was opened from `location` and starts with FASTTEXT_MAGIC."""
    reader = _SectionReader(stream, location)
    arguments, dictionary = _read_header(reader)
    # Labels follow the words, and have no input rows.
    words = reader.read_entries(dictionary.entry_count)[: dictionary.word_count]
    reader.skip_bytes(max(dictionary.prune_pair_count, 0) * _PRUNE_PAIR_BYTES, "dictionary")
    is_quantised, *shape = reader.read_fields(_MATRIX_HEADER, "input matrix")
    if is_quantised:
        raise RankvecError(
            f"{location.name} is a quantised fastText model (.ftz), which is not supported; "
            "use a .vec file or an unsupervised .bin file"
        )
    if arguments.model == _SUPERVISED_MODEL:
        raise RankvecError(
            f"{location.name} is a supervised fastText model (a classifier), which is not supported; "
            "use its .vec file"
        )
    expected_shape = [len(words) + arguments.bucket_count, arguments.size]
    if shape != expected_shape or not words:
        raise reader.create_corruption_error(
            f"its input matrix has the shape {shape}, with {len(words)} words, "
            f"{arguments.bucket_count} buckets and size {arguments.size}"
        )
    matrix = reader.read_matrix(*shape)
    _, row_count, size = reader.read_fields(_MATRIX_HEADER, "output matrix")
    if min(row_count, size) < 0:
        raise reader.create_corruption_error(f"its output matrix has the shape {[row_count, size]}")
    reader.skip_bytes(row_count * size * _VALUE_TYPE.itemsize, "output matrix")
    if not reader.is_at_end():
        raise reader.create_corruption_error("it continues after its output matrix")
    ngrams = NgramParameters(max(arguments.min_length, 1), arguments.max_length, arguments.bucket_count)
    if not ngrams.bucket_count or ngrams.max_length < ngrams.min_length:
        ngrams = NgramParameters()
    return FastTextContent(words, ngrams, matrix[: len(words)], matrix[len(words) :])


def _read_header(reader: _SectionReader) -> tuple[_Arguments, _DictionaryHeader]:
    arguments = _Arguments(*reader.read_fields(_ARGUMENTS, "header"))
    if arguments.version not in _READABLE_VERSIONS:
        raise RankvecError(
            f"{reader.name} has version {arguments.version} of fastText's format; "
            f"the supported versions are {' and '.join(map(str, _READABLE_VERSIONS))}"
        )
    data = reader.peek_bytes(_FLORET_EXTRA_BYTES + _DICTIONARY_HEADER.size, "header")
    dictionary = _DictionaryHeader(*reader.read_fields(_DICTIONARY_HEADER, "header"))
    if dictionary.is_consistent() and arguments.size > 0 and arguments.bucket_count >= 0:
        return arguments, dictionary
    if _DictionaryHeader(*_DICTIONARY_HEADER.unpack_from(data, _FLORET_EXTRA_BYTES)).is_consistent():
        raise RankvecError(
            f"{reader.name} is a floret model, whose .bin format differs from fastText's and is not "
            "supported; use its .vec file"
        )
    raise reader.create_corruption_error(
        f"its header specifies size {arguments.size}, {arguments.bucket_count} buckets and "
        f"{dictionary.entry_count} entries for {dictionary.word_count} words and "
        f"{dictionary.label_count} labels"
    )


class _SectionReader:
    """Reads consecutive sections of a file. It maps or skips the matrices of an uncompressed local file."""

    def __init__(self, stream: io.BufferedReader, location: Location) -> None:
        self.name = location.name
        self._buffer = ReadBuffer(stream, location.name)
        self._is_mapped = False
        if location.is_uncompressed_file():
            with location.wrap_errors(), open(str(location.path), "rb") as file:
                self._buffer.data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            self._buffer.is_at_eof = self._is_mapped = True

    def create_corruption_error(self, cause: str) -> RankvecError:
        return RankvecError(f"{self.name} is a corrupt fastText model: {cause}")

    def is_at_end(self) -> bool:
        return not (self._buffer.data or self._buffer.read_more())

    def peek_bytes(self, byte_count: int, section: str) -> bytes:
        while len(self._buffer.data) < byte_count:
            self._read_more(section)
        return bytes(self._buffer.data[:byte_count])

    def read_fields(self, layout: struct.Struct, section: str) -> tuple[Any, ...]:
        fields = layout.unpack(self.peek_bytes(layout.size, section))
        self._buffer.consume_bytes(layout.size, binary=True)
        return fields

    def read_entries(self, entry_count: int) -> list[str]:
        words: list[str] = []
        while True:
            data, offset = self._buffer.data, 0
            while len(words) < entry_count and (entry := _ENTRY.match(data, offset)):
                words.append(entry[1].decode(errors="surrogateescape"))
                offset = entry.end()
            self._buffer.consume_bytes(offset, binary=True)
            if len(words) == entry_count:
                return words
            self._read_more("dictionary")

    def read_matrix(self, row_count: int, size: int) -> NDArray[np.float32]:
        chunks = self._read_chunks(row_count * size * _VALUE_TYPE.itemsize, "input matrix")
        if self._is_mapped:
            (data,) = chunks
            return np.frombuffer(data, _VALUE_TYPE).reshape(row_count, size)
        # The buffer grows as data arrives, because a stream's length cannot validate the header.
        copied_data = bytearray()
        for chunk in chunks:
            copied_data += chunk
        return np.frombuffer(copied_data, _VALUE_TYPE).reshape(row_count, size)

    def skip_bytes(self, byte_count: int, section: str) -> None:
        for _ in self._read_chunks(byte_count, section):
            pass

    def _read_chunks(self, byte_count: int, section: str) -> Iterator[memoryview]:
        while byte_count:
            if not self._buffer.data:
                self._read_more(section)
            chunk = self._buffer.data[:byte_count]
            self._buffer.consume_bytes(len(chunk), binary=True)
            byte_count -= len(chunk)
            yield chunk

    def _read_more(self, section: str) -> None:
        if not self._buffer.read_more():
            raise RankvecError(
                f"{self.name} is a truncated fastText model: "
                f"it ends at byte {self._buffer.offset + len(self._buffer.data)}, in its {section}"
            )
