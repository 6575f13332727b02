"""Compresses streams, and decompresses them to their last byte."""

import io
import re
from collections.abc import Callable
from typing import BinaryIO
lazy from compression import bz2, gzip, lzma, zstd

MAGIC_BY_SUFFIX = {".gz": b"\x1f\x8b", ".bz2": b"BZh", ".xz": b"\xfd7zXZ\0", ".zst": b"\x28\xb5\x2f\xfd"}
COMPRESSION_SUFFIXES = tuple(MAGIC_BY_SUFFIX)
GZIP_LEVEL = 6  # the default of the gzip program
XZ_PADDING_ALIGNMENT = 4
READ_BYTES = 1 << 16


def open_compressor(stream: BinaryIO, suffix: str) -> io.BufferedIOBase:
    """Every format is written with a checksum and without a timestamp. Closing leaves `stream` open."""
    match suffix:
        case ".gz":
            return gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0)
        case ".bz2":
            return bz2.BZ2File(stream, "wb")
        case ".xz":
            return lzma.LZMAFile(stream, "wb")
        case _:
            compressor = zstd.ZstdFile(stream, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
            compressor.write(b"")  # starts a frame, without which empty data would give an invalid file
            return compressor


def open_decompressor(stream: io.BufferedReader, suffix: str) -> io.BufferedIOBase | io.RawIOBase:
    """Reading fails unless all of `stream` is valid in the format. Closing leaves `stream` open."""
    if not (head := stream.peek(1)):
        raise EOFError(f"it has 0 bytes, which is not a valid {suffix} file")
    if not head.startswith(MAGIC_BY_SUFFIX[suffix]) and (text := re.match(rb"[ -~]{12,80}", head)):
        raise OSError(f"it is not a {suffix} file, but text that starts with {text[0].decode()!r}")
    match suffix:
        case ".gz":
            return gzip.GzipFile(fileobj=stream, mode="rb")
        case ".bz2":
            return _MultiStreamReader(stream, bz2.BZ2Decompressor)
        case ".xz":
            return _MultiStreamReader(stream, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), has_padding=True)
        case _:
            return zstd.ZstdFile(stream)


class _MultiStreamReader(io.RawIOBase):
    """Replaces BZ2File and LZMAFile, which report end of file at xz padding or a corrupt stream header."""

    def __init__(
        self,
        source: io.BufferedReader,
        create_decompressor: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor],
        has_padding: bool = False,
    ) -> None:
        self._source = source
        self._create_decompressor = create_decompressor
        self._has_padding = has_padding
        self._decompressor = create_decompressor()
        self._is_at_end = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = b""
        while not data and not self._is_at_end:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._find_next_stream()
                self._is_at_end = not compressed
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input and not (compressed := self._source.read(READ_BYTES)):
                raise EOFError("the compressed data ends before its end-of-stream marker")
            data = self._decompressor.decompress(compressed, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _find_next_stream(self) -> bytes:
        """Skips any padding. Returns the first bytes of the next stream, or none at end of file."""
        compressed = self._decompressor.unused_data or self._source.read(READ_BYTES)
        padding_size = 0
        while self._has_padding and compressed.startswith(b"\0"):
            remainder = compressed.lstrip(b"\0")
            padding_size += len(compressed) - len(remainder)
            compressed = remainder or self._source.read(READ_BYTES)
        if padding_size % XZ_PADDING_ALIGNMENT:
            raise OSError(f"the padding after an xz stream has {padding_size} bytes, not a multiple of 4")
        return compressed
