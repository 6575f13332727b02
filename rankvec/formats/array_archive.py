"""An uncompressed zip archive of `.npy` arrays, which can be memory-mapped and verified in blocks.

`numpy.load` opens such an archive. Each array's data starts at a multiple of ALIGNMENT_BYTES in the file. The
optional member `NAME.crc32.npy` holds a CRC-32 for each CHECKSUM_BLOCK_BYTES of the data of `NAME.npy`, so
that reading a few rows does not require the CRC-32 of the whole member.
"""

import io
import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, BinaryIO, Protocol, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from rankvec.errors import RankvecError, describe_error, wrap_errors
from rankvec.rows import iterate_row_blocks

ALIGNMENT_BYTES = 64  # NumPy pads an array's header to a multiple of this
CHECKSUM_BLOCK_BYTES = 1 << 18
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the member's name and extra field
_ZIP64_FIELD_BYTES = 20
_END_RECORD_MAGIC, _END_RECORD_BYTES = b"PK\x05\x06", 22
_PADDING_FIELD = struct.Struct("<HHH")  # field id, field length and alignment, followed by zeros
_PADDING_FIELD_ID = 0xD935  # registered in the zip specification for alignment

type Shape = tuple[int, ...]


@dataclass(frozen=True)
class ArrayBlocks:
    """An array that is written as consecutive blocks of rows, so that it is never in memory whole."""

    shape: Shape
    blocks: Iterable[NDArray[Any]]


class RowSource(Protocol):
    """An array in memory or in a file. Indexing returns the selected rows."""

    @property
    def shape(self) -> Shape: ...
    def __getitem__(self, rows: int | list[int] | slice, /) -> NDArray[Any]: ...


def split_into_blocks(array: RowSource) -> ArrayBlocks:
    blocks = iterate_row_blocks(np.broadcast_to(0, (array.shape[0], math.prod(array.shape[1:]))))
    return ArrayBlocks(array.shape, (array[block] for block in blocks))


class ArchiveWriter:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = _SequentialWriter(stream)
        self._archive = zipfile.ZipFile(cast(BinaryIO, self._stream), "w")

    def close(self) -> None:
        self._archive.close()

    def write_bytes(self, name: str, data: bytes) -> None:
        # A ZipInfo has a fixed date. A name alone would use SOURCE_DATE_EPOCH, which may precede 1980.
        self._archive.writestr(zipfile.ZipInfo(name), data)

    def write_array(self, name: str, dtype: str, array: ArrayBlocks, block_checksums: bool = False) -> None:
        info = zipfile.ZipInfo(f"{name}.npy")
        header_bytes = _LOCAL_HEADER.size + len(info.filename) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
        padding = bytes(-(self._stream.tell() + header_bytes) % ALIGNMENT_BYTES)
        info.extra = _PADDING_FIELD.pack(_PADDING_FIELD_ID, 2 + len(padding), ALIGNMENT_BYTES) + padding
        checksums: list[int] = []
        offset = 0
        with self._archive.open(info, "w", force_zip64=True) as member:
            npy.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": array.shape})
            for rows in array.blocks:
                data = np.ascontiguousarray(rows, dtype).data.cast("B")
                member.write(data)
                if block_checksums:
                    _extend_checksums(checksums, offset, data)
                offset += len(data)
        if block_checksums:
            self.write_array(f"{name}.crc32", "<u4", split_into_blocks(np.array(checksums, np.uint32)))


def _extend_checksums(checksums: list[int], offset: int, data: memoryview) -> None:
    """Adds `data`, which starts `offset` bytes into its array, to the block checksums."""
    while data:
        used_bytes = offset % CHECKSUM_BLOCK_BYTES
        part, data = data[: CHECKSUM_BLOCK_BYTES - used_bytes], data[CHECKSUM_BLOCK_BYTES - used_bytes :]
        checksums.append(zlib.crc32(part, checksums.pop() if used_bytes else 0))
        offset += len(part)


class _SequentialWriter:
    """Hides `seek` from zipfile, so that files, pipes and compressors all receive the same bytes."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._offset = 0

    def write(self, data: bytes) -> int:
        self._stream.write(data)
        self._offset += len(data)
        return len(data)

    def tell(self) -> int:
        return self._offset

    def flush(self) -> None:
        pass  # the owner of the stream flushes it


class ArchiveReader:
    """Reads the archive in `file`, which the caller closes. `description` names it in error messages."""

    def __init__(self, file: BinaryIO, description: str) -> None:
        self.description = description
        self._file = file
        self._mapping: memoryview | None = None
        with report_corruption(description):
            self._archive = zipfile.ZipFile(file)
            # zipfile ignores bytes around an archive, and so would read only one of two concatenated files.
            file.seek(-_END_RECORD_BYTES - len(self._archive.comment), io.SEEK_END)
            has_prefix = min((info.header_offset for info in self._archive.infolist()), default=0) > 0
            if has_prefix or file.read(len(_END_RECORD_MAGIC)) != _END_RECORD_MAGIC:
                raise ValueError("it has other data before or after its zip archive")

    def has_member(self, name: str) -> bool:
        return name in self._archive.namelist()

    def read_bytes(self, name: str) -> bytes:
        with report_corruption(self.description):
            return self._archive.read(name)

    def read_array(self, name: str, dtype: str, shape: Shape) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        self.read_into(name, dtype, array)
        return array

    def read_into(
        self, name: str, dtype: str, target: NDArray[Any], rows: NDArray[np.int64] | None = None
    ) -> None:
        """Copies an array into `target`, or into these `rows` of it, without mapping the file."""
        shape = (len(target if rows is None else rows), *target.shape[1:])
        row_size = math.prod(shape[1:])
        with report_corruption(self.description), self._archive.open(f"{name}.npy") as member:
            _read_header(member, name, dtype, shape)
            for block in iterate_row_blocks(target[: shape[0]].reshape(shape[0], row_size)):
                data = member.read(np.dtype(dtype).itemsize * row_size * (block.stop - block.start))
                values = np.frombuffer(data, dtype).reshape(block.stop - block.start, *shape[1:])
                target[block if rows is None else rows[block]] = values
            if member.read(1):  # reaching the end also verifies the member's CRC-32
                raise ValueError(f"{name}.npy is longer than its shape {shape}")

    def map_array(self, name: str, dtype: str, shape: Shape) -> MappedArray:
        """Maps an array without reading its data. It remains valid after the file is closed."""
        with report_corruption(self.description):
            info = self._archive.getinfo(f"{name}.npy")
            member = self._map_member(info)
            header = io.BytesIO(member[: 1 << 16])
            _read_header(header, name, dtype, shape)
            data = member[header.tell() :]
            values = np.frombuffer(data, dtype).reshape(shape)
        if self.has_member(f"{name}.crc32.npy"):
            checksums = self.read_array(
                f"{name}.crc32", "<u4", (math.ceil(len(data) / CHECKSUM_BLOCK_BYTES),)
            )
            blocks = _ChecksumBlocks(data, CHECKSUM_BLOCK_BYTES, checksums.tolist())
        else:
            blocks = _ChecksumBlocks(member, len(member), [info.CRC])
        return MappedArray(values, blocks, self.description, info.filename)

    def _map_member(self, info: zipfile.ZipInfo) -> memoryview:
        if info.compress_type != zipfile.ZIP_STORED:  # another program has repacked the archive
            return memoryview(self._archive.read(info))
        if self._mapping is None:
            with wrap_errors(f"memory-map {self.description}", OSError):
                mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
            self._mapping = memoryview(mapping)
        lengths = _LOCAL_HEADER.unpack_from(self._mapping, info.header_offset)
        start = info.header_offset + _LOCAL_HEADER.size + sum(lengths)
        return self._mapping[start : start + info.file_size]


def _read_header(member: IO[bytes], name: str, dtype: str, shape: Shape) -> None:
    npy.read_magic(member)
    if npy.read_array_header_1_0(member) != (shape, False, np.dtype(dtype)):
        raise ValueError(f"{name}.npy does not have the shape {shape} and the type {np.dtype(dtype)}")


@dataclass(frozen=True)
class _ChecksumBlocks:
    data: memoryview
    block_bytes: int
    checksums: list[int]


class MappedArray:
    """A read-only array in a file. Indexing verifies the checksums of the selected rows, once for each."""

    def __init__(self, values: NDArray[Any], blocks: _ChecksumBlocks, description: str, name: str) -> None:
        self.shape = values.shape
        self._values = values
        self._blocks = blocks
        self._description = description
        self._name = name
        self._unverified_blocks = set(range(len(blocks.checksums)))

    def __getitem__(self, rows: int | list[int] | slice) -> NDArray[Any]:
        """`rows` are non-negative indices, or a slice without a stride."""
        if self._unverified_blocks:
            if isinstance(rows, slice):
                self._verify_rows(*rows.indices(len(self._values))[:2])
            else:
                for row in self._select_representative_rows(rows) if isinstance(rows, list) else [rows]:
                    self._verify_rows(row, row + 1)
        values: NDArray[Any] = self._values[rows]
        if not values.flags.aligned:  # rankvec 0.1.0 did not align arrays
            values = values.copy()
            values.flags.writeable = False
        return values

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A mapping cannot be pickled, so another process receives an ordinary array."""
        return self[:].__reduce__()

    def _select_representative_rows(self, rows: list[int]) -> list[int]:
        """Returns one of `rows` for each distinct range of checksum blocks."""
        row_bytes, block_bytes = self._values.strides[0], self._blocks.block_bytes
        offsets = np.array(rows, np.int64) * row_bytes
        keys = offsets // block_bytes + (offsets + row_bytes - 1) // block_bytes
        return [rows[index] for index in np.unique(keys, return_index=True)[1]]

    def _verify_rows(self, start: int, stop: int) -> None:
        row_bytes, block_bytes = self._values.strides[0], self._blocks.block_bytes
        for index in range(start * row_bytes // block_bytes, math.ceil(stop * row_bytes / block_bytes)):
            if index in self._unverified_blocks:
                data = self._blocks.data[index * block_bytes : (index + 1) * block_bytes]
                if zlib.crc32(data) != self._blocks.checksums[index]:
                    raise RankvecError(f"{self._description} is damaged: bad CRC-32 in {self._name}")
                self._unverified_blocks.discard(index)


@contextmanager
def report_corruption(description: str) -> Iterator[None]:
    try:
        yield
    except RankvecError, MemoryError:
        raise
    except Exception as error:  # the zip, JSON and array parsers raise many types on corrupt data
        raise RankvecError(f"{description} is damaged: {describe_error(error)}") from error
